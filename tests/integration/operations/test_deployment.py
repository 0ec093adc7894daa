"""Two API processes and two workers, started as docker-compose.yml starts them, on servers of their own."""

import json
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from temporalio.client import Client

from stack.postgres import running_postgres
from stack.programs import program
from tests.conftest import API_KEY
from tests.deployment import SERVICES, Deployment, running_temporal
from tests.events import listening
from tests.runs import finished
from tests.scripted_model import Crowd, refusal
from tests.stack import Api, cases, eventually, ok

NAMESPACE = "production"
DATABASE_PASSWORD = "password-that-must-stay-secret"
DRAFT = {
    "name": "Echo",
    "description": "Repeats.",
    "constraints": ["Be brief."],
    "completion": ["It is said."],
}


class Collector(BaseHTTPRequestHandler):
    """Takes traces, and for the doctor stands in for a provider's list of models."""

    def do_GET(self):
        self.send_response(200 if self.headers["authorization"] == f"Bearer {API_KEY}" else 401)
        self.end_headers()

    def do_POST(self):
        self.server.received.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
async def deployment(tmp_path_factory, stack_env, collector):
    folder = tmp_path_factory.mktemp("deployment")
    async with running_postgres(folder) as postgres, running_temporal(folder) as temporal:
        env = stack_env | {
            "DATABASE_URL": postgres.url.replace("evaluable@", f"evaluable:{DATABASE_PASSWORD}@"),
            "TEMPORAL_ADDRESS": temporal.address,
            "TEMPORAL_NAMESPACE": NAMESPACE,
            "EVALUABLE_BWRAP": str(await program("bwrap")),
            "EVALUABLE_LOG_LEVEL": "debug",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
        }
        with Deployment(folder, env) as running:
            running.apis = [running.start("api") for _ in range(2)]
            for _ in range(2):
                running.script("temporal-namespace", (await program("temporal")).parent)
            assert "evaluable migrate" in running.cli("create-admin", "first-admin").stderr
            assert running.cli(*SERVICES["migrate"]["command"]).returncode == 0
            running.token = running.cli("create-admin", "first-admin").stdout.strip()
            running.until_healthy()
            running.without_workers = probe(running.apis[0], "/readyz?whole=true")
            running.workers = [running.start("worker") for _ in range(2)]
            running.until_healthy()
            running.temporal = await Client.connect(temporal.address, namespace=NAMESPACE)
            yield running


@pytest.fixture(scope="module")
def apis(deployment):
    return [Api(server.url, deployment.token, "first-admin") for server in deployment.apis]


def probe(server, path):
    return httpx2.get(server.url + path, trust_env=False)


def samples(response):
    assert response.status_code == 200
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def total(found, name, **labels):
    return sum(each.value for each in found if each.name == name and labels.items() <= each.labels.items())


def test_the_file_publishes_only_the_api_on_loopback_and_has_no_password():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert ports == {"api": ["127.0.0.1:${API_PORT:-8700}:8700"]}
    settings = [item for service in SERVICES.values() for item in service["environment"].items()]
    passwords = {value for name, value in settings if name.endswith(("PASSWORD", "PWD"))}
    assert passwords == {"${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}"}


def test_an_api_is_ready_without_workers_though_the_whole_is_not(deployment):
    assert ok(deployment.without_workers, 503)["code"] == "no_worker"
    eventually(lambda: probe(deployment.apis[0], "/readyz?whole=true").is_success)
    assert probe(deployment.apis[0], "/healthz").is_success


async def test_the_main_job_across_two_apis_and_two_workers(deployment, apis, model):
    one, other = apis
    drafter = model.script(lambda call: json.dumps(DRAFT))
    obedient = model.script(lambda call: call.input if "Repeat the request." in call.system else "No.")
    with listening(other, type="agent.definition.") as messages:
        next(messages)
        draft = ok(one.post("/agents/draft", json={"description": "Repeat things", "model": drafter}), 200)
        rules = {"constraints": draft["constraints"], "completion": draft["completion"]}
        agent_id = other.new_agent(cases(6), definition=rules, draft_id=draft["id"], model=obedient)
        assert one.evaluate(agent_id)["pass_rate"] == 0

        proposal = one.propose(agent_id, definition={"constraints": ["Repeat the request."]})
        comparison = ok(other.get(f"/agents/{agent_id}/comparisons/{proposal['comparison_id']}?wait=150"))
        assert comparison["verdict"] == "improved"
        review = deployment.temporal.get_workflow_handle(proposal["workflow_id"])
        await review.signal("apply", {"decided_by": "first-admin"})
        assert (await review.result())["status"] == "applied"
        assert [next(messages)["data"]["type"].rpartition(".")[2] for _ in range(2)] == [
            "proposed",
            "applied",
        ]

    for api in apis:
        assert "Repeat the request." in ok(api.get(f"/agents/{agent_id}/prompt"))["prompt"]
    assert other.evaluate(agent_id, confirm=False)["pass_rate"] == 1
    assert finished(one, agent_id)["answer"] == "Go."


def test_metrics_cover_requests_spending_and_both_workers(deployment, apis):
    api = apis[0]
    agent_id = api.new_agent(cases(2))
    before = samples(api.get(f"{api.url}/metrics"))

    def both_have_worked():
        api.evaluate(agent_id)
        each = [samples(probe(worker, "/metrics")) for worker in deployment.workers]
        return all(total(found, "temporal_activity_execution_latency_seconds_count") for found in each)

    eventually(both_have_worked)
    api.get("/agents/made-up-name")
    api.propose(api.new_agent())
    response = api.get(f"{api.url}/metrics")
    after = samples(response)
    assert total(after, "evaluable_workers") == 2
    assert total(after, "evaluable_open_jobs", workflow="ReviewProposal") == 1
    calls = total(after, "evaluable_model_calls_total") - total(before, "evaluable_model_calls_total")
    assert calls >= 2
    requests = "evaluable_http_request_duration_seconds_count"
    assert total(after, requests, method="GET", route="/v1/workspace/agents/{agent_id}", status="404") == 1
    assert "made-up-name" not in response.text
    ok(probe(deployment.apis[0], "/metrics"), 401)
    samples(api.new_user("reader").get(f"{api.url}/metrics"))
    ok(api.new_user("operator", org_unit_id=api.new_unit()).get(f"{api.url}/metrics"), 403)


def test_a_trace_leads_from_the_request_to_each_case(apis, collector):
    api, trace_id = apis[0], "ab" * 16
    route = f"/agents/{api.new_agent(cases(3))}/evaluations?wait=100"
    ok(api.post(route, headers={"traceparent": f"00-{trace_id}-{'cd' * 8}-01"}), 200)

    def is_whole():
        batches = [ExportTraceServiceRequest.FromString(body) for _, body in collector.received]
        scopes = [scope for batch in batches for part in batch.resource_spans for scope in part.scope_spans]
        names = Counter(
            span.name for each in scopes for span in each.spans if span.trace_id.hex() == trace_id
        )
        return (
            names["RunActivity:evaluate_case"] == 3
            and names["POST /v1/workspace/agents/{agent_id}/evaluations"]
        )

    eventually(is_whole)
    assert "Say word" not in str(collector.received)
    assert {path for path, _ in collector.received} == {"/v1/traces"}


def test_the_doctor_names_what_is_wrong(deployment, apis, collector):
    def examine(**env):
        provider = {"OPENAI_BASE_URL": f"http://127.0.0.1:{collector.server_port}", "EVALUABLE_PROVIDERS": ""}
        done = deployment.cli("doctor", **provider, **env)
        return done.returncode, {each["check"]: each for each in json.loads(done.stdout)["checks"]}

    status, checks = examine(EVALUABLE_URL=apis[0].url, EVALUABLE_TOKEN=deployment.token)
    assert (status, {each["status"] for each in checks.values()}) == (0, {"ok"})
    assert {"api", "database", "temporal", "workers", "sandbox", "provider default"} <= set(checks)

    status, checks = examine(
        DATABASE_URL=deployment.env["DATABASE_URL"].replace("/evaluable?", "/misspelt?"),
        TEMPORAL_NAMESPACE="absent",
        OPENAI_API_KEY="mistyped",
        EVALUABLE_BWRAP="/no/such/program",
    )
    assert status == 1
    assert "misspelt" in checks["database"]["detail"]
    assert "absent" in checks["temporal"]["detail"]
    assert "401" in checks["provider default"]["detail"]
    assert checks["sandbox"]["status"] == "warning"


async def test_no_key_or_token_reaches_a_log_an_error_an_event_a_trace_or_a_history(
    deployment, apis, model, collector
):
    api, user = apis[0], apis[0].new_user()
    server_key, answers = "mcp-key-that-must-stay-secret", []
    leaky = model.script(lambda call: refusal(401, f"Wrong key: {call.headers['Authorization']}"))
    agent_id = user.new_agent(cases(2), model=leaky)
    evaluation = user.evaluate(agent_id)
    assert "Wrong key" in evaluation["error"]
    answers += [evaluation, user.results(evaluation), finished(user, agent_id)]
    answers.append(ok(user.post("/agents/draft", json={"description": "Anything", "model": leaky}), 502))

    server = {
        "name": "leaky",
        "command": ["sh", "-c", "echo $KEY; echo $KEY >&2"],
        "env": {"KEY": server_key},
    }
    answers.append(ok(api.post("/mcp-servers", json=server | {"url": "nonsense"}), 422))
    answers.append(ok(api.post("/mcp-servers", json=server | {"needs": []})))
    answers.append(finished(user, user.new_agent(mcp_servers=["leaky"])))
    answers.append(ok(api.get("/me", headers={"Authorization": f"Bearer {user.token}x"}), 401))
    answers += [api.every(f"/{name}", name.replace("-", "_")) for name in ("events", "users", "mcp-servers")]

    payloads = [
        event.SerializeToString().decode(errors="replace")
        async for each in deployment.temporal.list_workflows().map_histories()
        for event in each.events
    ]
    assert any("Wrong key" in payload for payload in payloads)
    eventually(lambda: any("sh: [hidden]" in worker.log for worker in deployment.workers))
    places = {
        "answers": json.dumps(answers),
        "histories": "".join(payloads),
        "traces": str(collector.received),
        **{server.log_file.name: server.log for server in deployment.servers},
    }
    secrets = API_KEY, DATABASE_PASSWORD, server_key, deployment.token, user.token
    assert [(place, secret) for place, text in places.items() for secret in secrets if secret in text] == []


def test_every_line_of_a_log_is_json_and_says_who_did_what(deployment, apis):
    writer = apis[0].new_user()
    writer.new_agent()
    entries = [json.loads(line) for server in deployment.servers for line in server.log.splitlines()]
    assert not [entry for entry in entries if entry["logger"] == "py.warnings"]
    (created,) = [entry for entry in entries if entry.get("subject") == writer.subject]
    assert (created["method"], created["route"], created["status"]) == ("POST", "/v1/workspace/agents", 201)


def test_a_rolling_stop_answers_everyone_and_repeats_no_call(deployment, apis, model):
    leaving, staying = apis
    name = model.script(Crowd(0.3))
    route = staying.start_evaluation(staying.new_agent(cases(100), model=name), concurrency=4)
    with listening(leaving, type="none") as messages, ThreadPoolExecutor() as pool:
        waiting = pool.submit(leaving.get, f"{route}?wait=150")
        eventually(lambda: len(model.calls[name]) >= 12)
        for server in deployment.apis[0], deployment.workers[0]:
            server.process.send_signal(signal.SIGTERM)
        assert len(list(messages)) == 1
        assert ok(waiting.result())["status"] == "running"
    assert (deployment.apis[0].process.wait(60), deployment.workers[0].process.wait(60)) == (0, 0)
    assert ok(staying.get(f"{route}?wait=150"))["passed"] == 100
    assert len(model.calls[name]) == 100
