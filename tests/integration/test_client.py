"""The client library against the real service."""

import asyncio
import json
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import pytest

from evaluable import AsyncClient, Client, Refused, Target, TargetNotLoaded, workflows
from tests import traffic
from tests.stack import cases, eventually, ok

ROOT = Path(__file__).parents[2]
APPLICATION = """
import importlib.metadata, json, sys
from evaluable import Client

client = Client(sys.argv[1], sys.argv[2], cache_dir="cache")
version = client.prompt(sys.argv[3]).version
heavy = [name for name in ("asyncio", "subprocess") if name in sys.modules]
import api, evaluable.workflows
passed = client.evaluate(sys.argv[3], "api:answer")["passed"]
files = [file for each in importlib.metadata.distributions() for file in each.files]
installed = {file.parts[0].partition("-")[0] for file in files}
print(json.dumps([version, heavy, passed, sorted(installed)]))
"""


def echo(request):
    return request["messages"][-1]["content"]


@pytest.fixture
def client(api):
    with Client(api.url, api.token, cache_dir=False) as client:
        yield client


def test_a_prompt_is_what_an_evaluation_sends(api, client):
    skill = ok(api.post("/skills", json={"name": "client-greeting", "content": "Greet {{city}}."}))["name"]
    values, sent = {"city": r"{{city}} \1"}, []
    agent = api.new_agent(
        cases(1, vars=values),
        description="Helps in {{ city }}, not {{town}}.",
        variables=["city"],
        skills=[skill],
        model="any",
        temperature=0,
        functions=[{"name": "look_up"}],
    )
    assert client.evaluate(agent, lambda request: sent.append(request) or echo(request))["passed"] == 1
    prompt = client.prompt(agent, vars=values)
    assert prompt.text.count(r"Helps in {{city}} \1, not {{town}}.") == 1
    assert prompt.text != prompt.system_message == sent[0]["messages"][0]["content"]
    assert prompt.settings == {"model": "any", "temperature": 0}
    assert prompt.functions == [each["function"] | {"description": ""} for each in sent[0]["tools"]]
    assert prompt.attributes == {"gen_ai.agent.id": agent, "gen_ai.agent.version": "1"}


def test_edits_arrive_and_deletion_or_revocation_ends_a_prompt(api, tmp_path):
    def refusal(agent):
        try:
            client.prompt(agent)
        except Refused as error:
            return error.status

    reader, kept, deleted = api.new_user("reader", "service"), api.new_agent(), api.new_agent()
    with Client(api.url, reader.token, refresh=0.05, cache_dir=tmp_path) as client:
        assert client.prompt(kept).version == client.prompt(deleted).version == 1
        api.edit(kept, description="Sells books.")
        eventually(lambda: "Sells books." in client.prompt(kept).text)
        assert client.prompt(kept, version=1).version == 1
        ok(api.delete(f"/agents/{deleted}"))
        assert eventually(lambda: refusal(deleted)) == 404
        ok(api.delete(f"/users/{reader.subject}/tokens"))
        assert eventually(lambda: refusal(kept)) == 401
        eventually(lambda: not any(tmp_path.iterdir()))


def test_two_functions_of_one_name_are_compared(api, client):
    async def answer(broken, request):
        return "No." if broken in echo(request) else echo(request)

    comparison = client.compare(api.new_agent(cases(2)), partial(answer, "none"), partial(answer, "word-1"))
    assert (comparison["verdict"], comparison["broken"]) == ("regressed", ["case-1"])


async def test_a_function_never_answers_in_the_job_of_another_with_its_name(api):
    """The base's revision would let the same request take a running job over."""

    async def hang(request):
        await asyncio.Event().wait()

    def jobs():
        return ok(api.get(f"/agents/{agent}/comparisons"))["comparisons"]

    agent, client = api.new_agent(cases(1)), AsyncClient(api.url, api.token, cache_dir=False)
    base = Target(hang, revision="abc")
    tasks = [asyncio.create_task(client.compare(agent, base, partial(hang))) for _ in range(2)]
    try:
        await asyncio.to_thread(eventually, lambda: len(jobs()) == 2, 20)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def test_feedback_reaches_a_trace_that_comes_later_and_a_run(api, client):
    agent, prompt = traffic.new_agent(api)
    early = client.feedback(agent, trace_id=0xABC, good=False, comment="Wrong.")
    traffic.send(api, traffic.conversation(prompt, early["trace_id"]))
    run = traffic.only_run(api, agent)
    assert (early["run_id"], run["good"], run["comment"]) == (None, False, "Wrong.")
    assert client.feedback(agent, run_id=run["id"], good=True)["trace_id"] == early["trace_id"]
    assert traffic.only_run(api, agent)["good"]


async def test_an_async_function_runs_on_the_callers_loop_and_cancelling_ends_the_job(api):
    loop, called, withdrawn = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    async def answer(request):
        return echo(request) if asyncio.get_running_loop() is loop else "Elsewhere."

    async def hang(request):
        called.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    agent = api.new_agent(cases(1))
    async with AsyncClient(api.url, api.token, cache_dir=False) as client:
        evaluation = await client.evaluate(agent, Target(answer, revision="abc"), repeats=2)
        assert (evaluation["passed"], evaluation["target"]["revision"]) == (2, "abc")
        task = asyncio.create_task(client.compare(agent, hang, hang))
        await called.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    await withdrawn.wait()
    assert [each["status"] for each in ok(api.get(f"/agents/{agent}/comparisons"))["comparisons"]] == [
        "cancelled"
    ]


def test_a_mistake_starts_nothing(api, client):
    agent = api.new_agent(cases(1))
    with pytest.raises(Refused, match="repeat"):
        client.evaluate(agent, echo, repeat=2)
    with pytest.raises(TargetNotLoaded, match="no Python"):
        client.evaluate(agent, Target("json:dumps", python="no/such/python"))
    assert not ok(api.get(f"/agents/{agent}/evaluations"))["runs"]


async def test_a_backend_starts_a_workflow_with_the_clients_types(stack, api):
    agent = api.new_agent(cases(1))
    evaluation = await (await stack.temporal()).execute_workflow(
        workflows.EVALUATE_AGENT,
        workflows.EvaluateAgentInput(agent_id=agent),
        id=f"typed-{agent}",
        task_queue=workflows.TASK_QUEUE,
        result_type=workflows.Evaluation,
    )
    assert (evaluation["status"], set(evaluation)) == ("completed", workflows.Evaluation.__required_keys__)


def test_the_client_alone_works_beside_a_project_with_its_own_api_and_domain(stack, api, tmp_path):
    def run(*command, **options):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    venv.create(tmp_path / "env", symlinks=True)
    offline = "--isolated", "install", "--no-index", "--no-build-isolation", "--ignore-installed"
    run(sys.executable, "-m", "pip", *offline, "--prefix", tmp_path / "env", ROOT / "client")
    (tmp_path / "domain.py").write_text("def reply(text): return text")
    (tmp_path / "api.py").write_text(
        "import domain, sys\n"
        "assert sys.prefix.endswith('/env')\n"
        "def answer(request): return domain.reply(request['messages'][-1]['content'])"
    )
    agent = api.new_agent(cases(2))
    said = run("env/bin/python", "-c", APPLICATION, api.url, api.token, agent, env={})
    assert json.loads(said) == [1, [], 2, ["evaluable", "evaluable_client"]]

    target = "--target", "api:answer", "--target-python", "env/bin/python"
    done = stack.cli("agent", "eval-run", agent, *target, "--min-pass-rate", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
