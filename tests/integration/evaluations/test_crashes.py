"""`kill -9` of each part in mid-run loses no case, and repeats only the calls that were in flight."""

import json
import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress

import httpx2
import psutil
import pytest
from standardwebhooks.webhooks import Webhook

from domain.base import new_id
from tests import receiver as webhooks
from tests import traffic
from tests.runs import agent_with, ended, playing, register, results, shell, start, statuses
from tests.scripted_model import Crowd
from tests.stack import Stack, cases, eventually, ok
from tests.targets import command, refunds
from tests.tool_servers import MCP_COMMAND

CASES, CONCURRENCY = 200, 8


@pytest.fixture(scope="module")
def stack(stack_env, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("crashes"), stack_env) as running:
        yield running


@pytest.fixture(autouse=True)
def _ready(stack):
    eventually(lambda: stack.http.get(f"{stack.http.url}/readyz?whole=true").is_success)


@contextmanager
def frozen(stack, name):
    pid = stack.pid(name)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def survives(stack, model, kill, starting=None):
    api, name = stack.http, model.script(Crowd(0.1))
    agent_id = api.new_agent(cases(CASES), model=name)
    with starting or nullcontext():
        started = ok(api.post(f"/agents/{agent_id}/evaluations", json={"concurrency": CONCURRENCY}))
        route = f"/agents/{agent_id}/evaluations/{started['id']}"
        stored = eventually(lambda: len(found := api.results(started)) >= 40 and found)
    assert len(model.calls[name]) < CASES
    kill()
    eventually(lambda: api.get(f"{route}?wait=5").json().get("status") == "completed", 150)
    assert [each["name"] for each in api.results(started)] == [f"case-{n}" for n in range(CASES)]
    assert ok(api.get(route))["passed"] == CASES
    asked = Counter(call.input for call in model.calls[name])
    assert all(asked[each["case"]["input"]] == 1 for each in stored)
    return asked.total() - CASES


@pytest.mark.parametrize(("part", "most_repeated"), [("worker", 20), ("temporal", 0), ("postgres", 0)])
def test_an_evaluation_finishes_by_itself(stack, model, part, most_repeated):
    # 20 is the window: the calls at the provider, and the answers on their way to the database.
    assert survives(stack, model, lambda: os.kill(stack.pid(part), signal.SIGKILL)) <= most_repeated


def test_a_conversation_goes_on_from_its_last_turn_with_mocks_and_with_a_target(stack, model):
    mocked, direct, direct_calls = refunds(stack.http, model)
    agent, relayed, relayed_calls = refunds(stack.http, model)
    route = stack.http.start_evaluation(mocked)
    with command(stack, agent, model.base_url) as process:
        eventually(lambda: direct.held == relayed.held == 3)
        os.kill(stack.pid("worker"), signal.SIGKILL)
        direct.is_open = relayed.is_open = True
        assert json.load(process.stdout)["passed"] == 3
    assert ok(stack.http.get(f"{route}?wait=100"))["passed"] == 3
    # Each takes five calls. The command's went on, and the next worker found their answers.
    assert (len(direct_calls), len(relayed_calls)) == (3 * 5 + 3, 3 * 5)


def test_a_trace_on_both_sides_of_a_killed_api_makes_one_whole_run(stack):
    api = stack.http
    agent_id, prompt = traffic.new_agent(api)
    first, tool, *rest = traffic.conversation(prompt)
    traffic.send(api, [first, tool])
    killed = stack.pid("api")
    os.kill(killed, signal.SIGKILL)

    def exported():
        with suppress(httpx2.TransportError):
            return api.post(f"{api.url}/v1/traces", json=traffic.request([tool, *rest])).is_success

    eventually(exported)
    run = traffic.only_run(api, agent_id)
    assert (traffic.spoken(run), run["turns"], stack.pid("api") != killed) == (traffic.WHOLE, 2, True)


def test_without_a_worker_the_record_says_so(stack):
    api = stack.http
    agent_id = api.new_agent(cases(1))
    with frozen(stack, "worker"):
        route = api.start_evaluation(agent_id)
        eventually(lambda: ok(api.get(route))["waiting_on"] == "no worker")
    assert ok(api.get(f"{route}?wait=100"))["status"] == "completed"


def test_without_temporal_the_user_is_told_and_the_request_starts_later(stack):
    api = stack.http
    agent_id = api.new_agent(cases(1))
    with frozen(stack, "temporal"):
        assert ok(api.post(f"/agents/{agent_id}/evaluations"), 503)["code"] == "temporal_unavailable"
        assert api.edit(agent_id, name="Still editable")["definition_version"] == 2
    eventually(lambda: ok(api.get(f"/agents/{agent_id}/evaluations"))["runs"][0]["status"] == "completed")


def test_without_the_database_the_user_is_told(stack):
    os.kill(stack.pid("postgres"), signal.SIGKILL)
    refused = eventually(lambda: [each for each in [stack.http.get("/agents")] if each.is_error])[0]
    assert ok(refused, 503)["code"] == "database_unavailable"
    eventually(lambda: stack.http.get("/agents").is_success)


@contextmanager
def a_webhook_whose_receiver_is_down(api, receiver):
    """One delivery has failed before the block, and another event comes after it. Both must arrive."""
    inbox = receiver.inbox()
    webhook = webhooks.subscribe(api, inbox, "org_unit.created")
    with receiver.down():
        api.new_unit()
        [tried] = eventually(lambda: [each for each in webhooks.log(api, webhook) if each["attempts"]])
        yield
        api.new_unit()
    assert (tried["status"], tried["error_code"]) == ("running", "unreachable")
    eventually(lambda: [each["status"] for each in webhooks.log(api, webhook)] == ["completed"] * 2)
    sent = {
        each.headers["webhook-id"]: Webhook(webhook["secret"]).verify(each.body, each.headers)["type"]
        for each in inbox.received
    }
    assert sent == {each["id"]: "org_unit.created" for each in webhooks.log(api, webhook)}


def test_a_killed_worker_loses_no_trajectory_and_no_delivery_of_a_webhook(stack, model, receiver):
    """Together, as each waits for Temporal to miss the worker."""
    gate = threading.Event()
    name = model.script(playing(shell("echo fixed >> log"), gate))
    once = {
        "kind": "trajectory",
        "input": "Go.",
        "trajectory": {"verify": {"command": ["sh", "-c", "test $(wc -l < log) = 1"]}},
    }
    route = stack.http.start_evaluation(stack.http.new_agent([once], model=name))
    with a_webhook_whose_receiver_is_down(stack.http, receiver):
        eventually(lambda: len(model.calls[name]) == 2)
        psutil.Process(stack.pid("worker")).kill()
        gate.set()
    assert ok(stack.http.get(f"{route}?wait=120"))["passed"] == 1


def test_a_killed_worker_resumes_the_run_without_repeating_the_command(stack, model, tmp_path):
    log = tmp_path / "work" / "log"
    name = model.script(
        playing([shell("echo one >> log"), shell("echo two >> log; sleep 600"), shell("echo three >> log")])
    )
    api = stack.http
    run = start(api, agent_with(api, name), workspace=register(api, log.parent))
    eventually(lambda: log.exists() and "two" in log.read_text())
    worker = psutil.Process(stack.pid("worker"))
    commands = worker.children(recursive=True)
    worker.kill()
    run = ended(api, run)
    assert (run["status"], statuses(run)) == ("completed", ["ok", "unknown", "ok"])
    assert (log.read_text().split(), len(model.calls[name])) == (["one", "two", "three"], 2)
    assert "outcome is unknown" in model.calls[name][1].body["messages"][-2]["content"]
    assert commands
    assert not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in commands)


async def test_mcp_calls_follow_their_session_and_the_model_is_told_of_its_loss(stack, model):
    api, server, gate = stack.http, new_id(), threading.Event()
    ok(api.post("/mcp-servers", json={"name": server, "command": MCP_COMMAND}))
    add = (f"{server}__add", {"amount": 2})
    name = model.script(playing([add, add], gate, [add, add]))
    run = start(api, agent_with(api, name, mcp_servers=[server]))
    eventually(lambda: len(model.calls[name]) == 2)
    psutil.Process(stack.pid("worker")).kill()
    gate.set()
    totals = [result["content"] for result in results(ended(api, run))]
    assert [total.splitlines()[-1] for total in totals] == ["2", "4", "2", "4"]
    assert ["state may be gone" in total for total in totals] == [False, False, True, False]
    history = await (await stack.temporal()).get_workflow_handle(run["workflow_id"]).fetch_history()
    tasks = [event.activity_task_scheduled_event_attributes for event in history.events]
    *_, last = queues = [task.task_queue.name for task in tasks if task.activity_type.name == "call_tool"]
    assert queues == [*[queues[0]] * 3, "evaluable", last]
    assert len(set(queues)) == 3


@pytest.fixture(scope="class")
def second_worker(stack):
    with stack.another_worker() as worker:
        yield worker


@pytest.mark.usefixtures("second_worker")
class TestTwoWorkers:
    def test_a_ceiling_holds_for_both_together(self, stack, model):
        crowd = Crowd(0.05)
        name, api = model.script(crowd), stack.http
        agents = [api.new_agent(cases(25), provider="narrow", model=name) for _ in range(6)]
        with ThreadPoolExecutor(6) as pool:
            assert [each["passed"] for each in pool.map(api.evaluate, agents)] == [25] * 6
        assert crowd.peak == 3

    def test_they_share_a_limit_and_a_budget(self, stack, model):
        api, crowd = stack.http, Crowd(0.1, cap=6)
        capped = api.new_agent(cases(20), model=model.script(crowd))
        paid = api.new_agent(
            cases(20), provider="thrifty", model=model.script(paying := Crowd(0.1), "thrifty")
        )
        before = len(model.calls["thrifty"])
        routes = [api.start_evaluation(agent) for agent in (capped, paid) for _ in range(6)]
        ended = [ok(api.get(f"{route}?wait=100")) for route in routes]
        assert ([each["passed"] for each in ended[:6]], crowd.refused < 40) == ([20] * 6, True)
        assert (len(model.calls["thrifty"]) - before, paying.peak) == (5, 1)

    def test_the_other_takes_over(self, stack, model, second_worker):
        """Last, as it kills the second."""
        assert survives(stack, model, second_worker.kill, starting=frozen(stack, "worker")) <= 20
