"""`--target`: a command makes an evaluation's calls to the user's own code."""

import json
import re
import shutil
import signal
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg
import psutil
import pytest

from tests.conftest import API_KEY
from tests.integration.access.test_sign_in import Visitor, new_link
from tests.scripted_model import completion, tool_calls
from tests.shop import FUNCTIONS, MISTAKES, REFUND, clerk
from tests.stack import cases, eventually, ok
from tests.targets import command, refunds
from tests.verdicts import compare, evolution, rules

EXAMPLE = Path(__file__).parents[3] / "examples" / "shop"
ODD_BACKEND = """
import time

def answer(request):
    said = request["messages"][-1]["content"]
    print("This is no part of the command's output.")
    if said == "raise":
        raise LookupError("No such thing.")
    time.sleep(600 * (said == "hang"))
    return {"nonsense": [1], "huge": "x" * 2**23}.get(said, said)
"""


@pytest.fixture(scope="module")
def writer(api):
    return api.new_user("writer", "service")


def run(stack, writer, *arguments, **options):
    done = stack.cli("agent", *arguments, "--json", token=writer.token, **options)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def fetch(api, job, holding=()):
    body = {"job_id": job["id"], "holding": list(holding)}
    return api.post(f"/agents/{job['agent_id']}/target-calls", json=body)


def answer(api, job, call, text):
    given = {"id": call["id"], "status": 200, "body": json.dumps(completion(text))}
    return api.post(f"/agents/{job['agent_id']}/target-answers", json={"answers": [given]})


def test_each_mistake_fails_through_a_target_and_the_right_refund_passes(stack, api, writer, model):
    # A case's `vars` reach a target, and here choose the mistake.
    def backend(call):
        call.body["messages"][0]["content"] = json.loads(call.body["metadata"]["vars"])["rule"]
        return clerk(call)

    suite = [REFUND | {"name": rule, "vars": {"rule": rule}} for rule in ("Be right.", *MISTAKES)]
    agent = api.new_agent(
        suite, model=(name := model.script(backend)), functions=FUNCTIONS, provider="absent"
    )
    options = "--target", f"{model.base_url}?key=private", "--revision", "abc", "--min-pass-rate", 1
    status, evaluation = run(stack, writer, "eval-run", agent, *options)
    assert (status, evaluation["kind"], evaluation["passed"], evaluation["failed"]) == (1, "target", 1, 4)
    assert (evaluation["target"]["name"], evaluation["target"]["revision"]) == (model.base_url, "abc")
    for result, fault in zip(api.results(evaluation)[1:], MISTAKES.values(), strict=True):
        assert fault in [(each["type"], each["reason"]) for each in result["checks"] if not each["passed"]]
    # The command's environment has the key too.
    assert not any(API_KEY in str((call.headers, call.body)) for call in model.calls[name])


def test_a_regression_in_the_examples_code_alone_fails_the_check(stack, api, writer, model, tmp_path):
    def trusting(call):
        """Refunds what the lookup said."""
        if order := re.search(r"order (\d+)", call.input):
            return tool_calls(("lookup_order", {"order_id": order[1]}))
        if call.input == "Yes, please.":
            found = next(each["content"] for each in call.body["messages"] if each["role"] == "tool")
            return tool_calls(("refund_order", {"order_id": "17", "amount": json.loads(found)["total"]}))
        return completion(f"I see: {call.input}")

    def with_every_field(call):
        """Pydantic AI insists on them."""
        [choice] = trusting(call)["choices"]
        return {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice | {"index": 0}]}

    for checkout in ("main", "branch"):
        shutil.copytree(EXAMPLE, tmp_path / checkout)
    code = tmp_path / "branch" / "shop.py"
    code.write_text(code.read_text().replace("/ 100", "/ 10"))
    agent, files = (
        api.new_agent(model=model.script(with_every_field)),
        ("-f", "agent.yaml", "--suite", "cases.yaml"),
    )
    run(stack, writer, "apply", agent, *files, cwd=code.parent)

    targets = "--target", "shop:answer", "--base-target", "../main/shop:answer", "--revision", "abc"
    done = stack.cli("agent", "check", agent, *files, *targets, token=writer.token, cwd=code.parent)
    assert done.returncode == 1, done.stdout + done.stderr
    for said in (
        "regressed (1 broken of 3",
        "amount is 490",
        "`shop:answer @ abc`",
        "The prompt is the same",
    ):
        assert said in done.stdout
    [comparison] = ok(api.get(f"/agents/{agent}/comparisons"))["comparisons"]
    assert (comparison["base"]["pass_rate"], comparison["outdated"]) == (1, False)
    assert ok(api.post(f"/agents/{agent}/comparisons/{comparison['id']}/repeat"), 409)


def test_a_targets_answers_are_never_taken_for_the_providers(stack, api, writer, model):
    name = model.script(lambda call: call.input if "metadata" in call.body else "No.")
    agent = api.new_agent(cases(1), model=name, protected=True)
    api.edit(agent, **rules("Be brief."))
    target = "--target", model.base_url, "--revision", "abc"
    assert run(stack, writer, "eval-run", agent, *target)[1]["passed"] == 1
    _, comparison = run(stack, writer, "compare", agent, "live", 0, *target, "--base-target", "live")
    assert (comparison["verdict"], comparison["kind"], comparison["base"]["target"]) == (
        "improved",
        "check",
        None,
    )

    with Visitor(api) as visitor:
        visitor.sign_in(new_link(api))
        of_candidate = f"evaluations/{comparison['candidate']['evaluation_id']}"
        for page in ("evaluations", of_candidate, f"comparisons/{comparison['id']}"):
            assert f"Target: {model.base_url}" in visitor.get(f"/agents/{agent}/{page}").text
    assert [step["pass_rate"] for step in evolution(api, agent).values()] == [None, None]
    assert ok(api.post(f"/agents/{agent}/releases", json={"version": 2}), 409)["code"] == "reason_required"
    assert api.evaluate(agent, reuse=True, confirm=False)["passed"] == 0
    assert compare(api, agent, base=2, candidate=2)["verdict"] == "no_change"


def test_a_target_that_is_down_slow_or_wrong_makes_errors(stack, api, writer, tmp_path):
    (tmp_path / "services.py").write_text(ODD_BACKEND)  # The name of a package of Evaluable's own.

    def evaluate(target, said):
        agent = api.new_agent([{"input": said, "must_contain": ["fine"]}])
        # The others end by themselves, and must not time out on a busy machine.
        options = "--target", target, "--target-timeout", {"hang": 2, "fine": 6}.get(said, 100)
        status, evaluation = run(stack, writer, "eval-run", agent, *options, cwd=tmp_path)
        assert (status, evaluation["failed"]) == (3, 0)
        return api.results(evaluation)[0]["error"]

    with socket.socket() as closed, ThreadPoolExecutor(5) as pool:
        closed.bind(("127.0.0.1", 0))
        down = pool.submit(evaluate, f"http://127.0.0.1:{closed.getsockname()[1]}/v1", "fine")
        causes = {
            "raise": "No such thing",
            "hang": "no answer in 2 s",
            "nonsense": "no choices",
            "huge": "8 MiB",
        }
        errors = {said: pool.submit(evaluate, "services:answer", said) for said in causes}
        assert "cannot be reached" in down.result()
        for said, cause in causes.items():
            assert cause in errors[said].result()


def test_a_target_that_cannot_be_loaded_starts_nothing(stack, api):
    agent = api.new_agent(cases(1))
    done = stack.cli("agent", "eval-run", agent, "--target", "json:missing")
    assert (done.returncode, "json has no function missing" in done.stderr) == (2, True)
    assert not ok(api.get(f"/agents/{agent}/evaluations"))["runs"]


def test_only_its_author_fetches_and_answers_a_jobs_calls(api):
    author, other, reader = (api.new_user(role) for role in ("writer", "writer", "reader"))
    route = f"/agents/{api.new_agent(cases(1))}/evaluations"
    job, others = (ok(each.post(route, json={"target": {"name": "mine"}})) for each in (author, other))
    assert job["id"] != others["id"]
    ok(other.post(f"{route}/{others['id']}/cancel"))

    assert ok(fetch(other, job)) == {"status": "ended", "calls": [], "withdrawn": []}
    [call] = eventually(lambda: ok(fetch(author, job))["calls"])
    assert [each.status_code for each in (fetch(reader, job), answer(reader, job, call, "No."))] == [403, 403]
    ok(answer(other, job, call, "No."))
    ok(answer(author, job, call, "word-0."))
    assert ok(api.get(f"{route}/{job['id']}?wait=100"))["passed"] == 1
    assert ok(fetch(author, job))["status"] == "ended"


async def test_a_job_gives_up_on_a_command_that_stays_away(stack, api):
    route = api.start_evaluation(api.new_agent(cases(1)), target={"name": "gone"})
    database = await asyncpg.connect(stack.client["database_url"])
    query = "UPDATE relays SET fetched_at = now() - interval '10 minutes' WHERE job_id = $1"
    await database.execute(query, route.rpartition("/")[2])
    await database.close()
    ended = ok(api.get(f"{route}?wait=100"))
    assert (ended["status"], ended["errors"], "10 minutes" in ended["error"]) == ("incomplete", 1, True)


def test_the_same_command_takes_over_from_one_that_was_killed(stack, api, model):
    agent, script, calls = refunds(api, model)
    with command(stack, agent, model.base_url):
        eventually(lambda: script.held == 3)
    [started] = ok(api.get(f"/agents/{agent}/evaluations"))["runs"]
    eventually(lambda: ok(api.get(f"/agents/{agent}/evaluations/{started['id']}"))["waiting_on"] == "target")
    script.is_open = True
    with command(stack, agent, model.base_url) as second:
        ended = json.load(second.stdout)
    assert (ended["id"], ended["passed"]) == (started["id"], 3)
    assert sorted(Counter(call.input for call in calls).values()) == [3, 3, 3, 3, 6]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_function_ends_with_its_command_and_ctrl_c_cancels(stack, api, tmp_path, ending):
    (tmp_path / "odd.py").write_text(ODD_BACKEND)
    agent = api.new_agent([{"input": "hang", "must_contain": ["fine"]}])
    with command(stack, agent, "odd:answer", cwd=tmp_path, stderr=subprocess.PIPE) as process:
        assert b"no part of" in process.stderr.readline()
        [host] = psutil.Process(process.pid).children()
        process.send_signal(ending)
        said = process.stderr.read()
    assert (b"Cancelled" in said, b"goes on" in said) == (ending == signal.SIGINT, False)
    eventually(lambda: not host.is_running() or host.status() == psutil.STATUS_ZOMBIE)
    [job] = ok(api.get(f"/agents/{agent}/evaluations"))["runs"]
    assert job["status"] == ("cancelled" if ending == signal.SIGINT else "running")
    api.post(f"/agents/{agent}/evaluations/{job['id']}/cancel")


def test_a_trajectory_case_is_not_passed_off_as_the_targets(api):
    evaluation = api.evaluate(api.new_agent(cases(1, kind="trajectory")), target={"name": "mine"})
    assert "a target cannot answer it" in api.results(evaluation)[0]["error"]


def test_requests_without_a_revision_share_no_job(api):
    agent = api.new_agent(cases(1))
    routes = {api.start_evaluation(agent, target={"name": "mine"}) for _ in range(2)}
    assert len(routes) == 2
    for route in routes:
        ok(api.post(f"{route}/cancel"))
