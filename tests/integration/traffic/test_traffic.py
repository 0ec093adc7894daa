import gzip
import json
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest
from google.rpc.status_pb2 import Status

from domain.traffic.traffic import REQUEST_BYTES, TRACE_SPANS
from services.runtime.backend import Backend
from services.traffic import traces
from tests.stack import EVALUABLE, Api, eventually, ok
from tests.traffic import (
    WHOLE,
    chat,
    conversation,
    found,
    new_agent,
    only_run,
    request,
    said,
    send,
    span,
    spoken,
)


@pytest.fixture
async def backend(stack):
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as connected:
        yield connected


@pytest.fixture
def sender(api):
    return api.new_user(kind="service", org_unit_id=api.new_unit())


@pytest.fixture
def second_api(stack):
    """The URL of another API process on the same database."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = stack.env | {
        "DATABASE_URL": stack.client["database_url"],
        "TEMPORAL_ADDRESS": stack.client["temporal_address"],
    }
    command = [*EVALUABLE, "api", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("listening" in line for line in process.stderr)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
            process.communicate()


def rate(api, agent_id, status=200, **fields):
    return ok(api.post(f"/agents/{agent_id}/feedback", json=fields), status)


def unmatched(api):
    return {each["reason"]: each["traces"] for each in ok(api.get("/traffic"))["unmatched"]}


def test_spans_that_come_reversed_and_twice_make_one_run_like_any_other(sender):
    agent_id, prompt = new_agent(sender)
    spans = conversation(prompt, root={"user.id": "u-1", "session.id": "s-1"})
    events = ok(sender.get("/events"))
    for each in [*reversed(spans), *spans]:
        assert send(sender, [each]) == {}
    run = only_run(sender, agent_id)
    assert (spoken(run), run["turns"], run["latency_ms"], run["request"]) == (WHOLE, 2, 10, WHOLE[0][1])
    assert (run["trace_id"], run["user_id"], run["session_id"]) == (spans[0]["traceId"], "u-1", "s-1")
    assert run["usage"]["cost"] == pytest.approx((20 * 0.15 + 10 * 0.6) / 1e6)
    assert ok(sender.get("/events")) == events
    route = f"/agents/{agent_id}/runs/{run['id']}"
    assert ok(sender.post(f"{route}/cancel"), 409)["code"] == "already_ended"
    case = ok(sender.post(f"{route}/case/preview"))["case"]
    assert (case["input"], case["vars"]) == (WHOLE[0][1], {"city": "Oslo"})
    assert ok(sender.get(f"/agents/{agent_id}/evolution"))["versions"][0]["runs"]["completed"] == 1


def test_spans_and_feedback_that_come_to_two_processes_at_once_are_all_kept(sender, second_api):
    senders = [sender, Api(second_api, sender.token)] * 2
    agent_id, prompt = new_agent(sender)
    sent = [conversation(prompt) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        work = []
        for one, other in zip(sent, reversed(sent), strict=True):
            work += [pool.submit(send, by, pair) for by, *pair in zip(senders, one, other, strict=True)]
            work.append(pool.submit(rate, sender, agent_id, trace_id=one[0]["traceId"], good=False))
        assert all(each.result() is not None for each in work)
    runs = found(sender, agent_id)
    assert [(each["turns"], each["answer"], each["good"]) for each in runs] == [(2, WHOLE[3][1], False)] * 8


def test_one_units_spans_and_feedback_leave_anothers_run_alone(api, sender):
    (agent_id, prompt), (private_id, private_prompt) = new_agent(api), new_agent(sender)
    other, trace_id = api.new_user(org_unit_id=api.new_unit()), secrets.token_hex(16)
    send(sender, conversation(prompt, trace_id))
    before = only_run(sender, agent_id)
    send(other, conversation(prompt, trace_id, "Another question."))
    send(other, conversation(private_prompt, root={"gen_ai.agent.id": private_id}))
    rate(other, agent_id, trace_id=trace_id, good=False)
    rate(other, agent_id, 404, run_id=before["id"], good=False)
    assert (only_run(sender, agent_id), only_run(other, agent_id)["good"]) == (before, False)
    assert (found(other, agent_id, search="where"), found(api, private_id)) == ([], [])
    assert unmatched(other)["unknown_agent"] == unmatched(sender).get("unknown_agent", 0) + 1


def test_feedback_may_come_first_and_be_changed(api, sender):
    (agent_id, prompt), trace_id = new_agent(sender), secrets.token_hex(16)
    rate(sender, agent_id, trace_id=trace_id, good=True)
    assert rate(sender, agent_id, trace_id=trace_id.upper(), good=False, comment="Late.")["run_id"] is None
    assert rate(sender, agent_id, trace_id=trace_id, good=False)["comment"] == "Late."
    for each in conversation(prompt, trace_id):
        send(sender, [each])
    run = only_run(sender, agent_id)
    assert (run["good"], run["comment"]) == (False, "Late.")
    for given, stored in ((None, "Late."), ("", None), ("Slow.", "Slow.")):
        assert rate(sender, agent_id, run_id=run["id"], good=False, comment=given)["comment"] == stored
    assert rate(api, agent_id, trace_id=trace_id, good=True)["run_id"] == run["id"]
    assert [(each["good"], each["comment"]) for each in found(sender, agent_id)] == [(True, None)]
    assert "either" in rate(sender, agent_id, 422, good=True)["error"]


def test_a_late_root_moves_the_run_to_the_agent_that_it_names(sender):
    (first, prompt), (second, _) = new_agent(sender), new_agent(sender)
    *calls, root = conversation(prompt)
    send(sender, calls)
    rate(sender, first, trace_id=root["traceId"], good=False, comment="Slow.")
    sender.edit(second, definition={"prompt_override": prompt.replace("Oslo", "{{city}}")})
    send(sender, [span(root["traceId"], 1, {"gen_ai.agent.id": second}, error="Timed out.")])
    run = only_run(sender, second)
    assert (run["agent_version"], run["status"], run["error"]) == (2, "failed", "Timed out.")
    assert (run["good"], run["comment"]) == (False, "Slow.")
    assert found(sender, first) == []


async def test_raw_spans_go_and_a_span_that_comes_after_that_still_joins_its_run(stack, sender, backend):
    agent_id, prompt = new_agent(sender)
    spans, before = conversation(prompt), unmatched(sender).get("unknown_prompt", 0)
    send(sender, [spans[0], *conversation("Nobody's prompt.")])
    assert unmatched(sender)["unknown_prompt"] == before + 1
    for late in spans:
        await traces.tidy(backend, timedelta())
        async with backend.reading() as tx:
            kept = "SELECT count(*) FROM traces WHERE spans IS NOT NULL OR agent_ids = '{}'"
            assert (await tx.exec_driver_sql(kept)).scalar() == 0
        send(sender, [late])
    run = only_run(sender, agent_id)
    assert (spoken(run), run["turns"], run["usage"]["input_tokens"]) == (WHOLE, 2, 20)
    assert unmatched(sender)["unknown_prompt"] == before + 1
    assert "unknown_prompt" in stack.cli("traffic", token=sender.token).stdout


async def test_a_workflow_gives_its_run_a_user_and_a_session(stack, api):
    agent_id, temporal = api.new_agent(), await stack.temporal()
    new = {"agent_id": agent_id, "prompt": "Hello.", "user_id": "u-1", "session_id": "s-1"}
    run = await temporal.execute_workflow("RunAgent", new, id=secrets.token_hex(8), task_queue="evaluable")
    assert [each["id"] for each in found(api, agent_id, user_id="u-1", session_id="s-1")] == [run["id"]]


def test_refusals_are_in_otlps_own_form(api, sender):
    url, as_json = f"{api.url}/v1/traces", {"Content-Type": "application/json"}
    zipped = as_json | {"Content-Encoding": "gzip"}
    for caller, body, headers, status, cause in [
        (Api(api.url, None), b"{}", as_json, 401, "token"),
        (api.new_user("reader"), b"{}", as_json, 403, "writer"),
        (sender, b"{}", {"Content-Type": "text/plain"}, 415, "protobuf"),
        (sender, b"[1]", as_json, 400, "not OTLP"),
        (sender, json.dumps(request([{"traceId": "not hex"}])), as_json, 400, "not OTLP"),
        (sender, b"{}", zipped, 400, "not gzip"),
        (sender, gzip.compress(b" " * 2**20) * 4096, zipped, 413, "32 MiB"),
        (sender, b" " * (REQUEST_BYTES + 1), as_json, 413, "32 MiB"),
    ]:
        assert cause in ok(caller.post(url, content=body, headers=headers), status)["message"]
    refused = sender.post(url, content=b"\xff", headers={"Content-Type": "application/x-protobuf"})
    assert (refused.status_code, "not OTLP" in Status.FromString(refused.content).message) == (400, True)
    assert send(sender, []) == {}


def test_a_trace_without_end_is_refused_and_its_neighbours_are_not(sender):
    agent_id, prompt = new_agent(sender)
    endless = [span("e" * 32, number, {}) for number in range(1, TRACE_SPANS + 2)]
    reply = send(sender, [*endless, span("0" * 32, 1, {}), *conversation(prompt)])
    assert reply["partialSuccess"]["rejectedSpans"] == str(TRACE_SPANS + 2)
    assert spoken(only_run(sender, agent_id)) == WHOLE


def test_overload_is_refused_and_passes(sender):
    (agent_id, prompt), url = new_agent(sender), sender.base_url
    traces_url, body = f"{sender.url}/v1/traces", request(conversation(prompt))
    head = (
        f"POST /v1/traces HTTP/1.1\r\nHost: {url.host}:{url.port}\r\nAuthorization: Bearer {sender.token}\r\n"
        "Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    )
    with ExitStack() as slow:
        for _ in range(32):
            connection = slow.enter_context(socket.create_connection((url.host, url.port), 20))
            connection.sendall(head.encode())
            assert b"100 Continue" in connection.recv(100)
        refused = sender.post(traces_url, json=body)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert found(sender, agent_id) == []
    eventually(lambda: sender.post(traces_url, json=body).status_code == 200)
    assert spoken(only_run(sender, agent_id)) == WHOLE


async def test_a_call_from_the_middle_that_comes_after_the_spans_are_dropped_is_not_told_twice(
    sender, backend
):
    (agent_id, prompt), trace_id, history, spans = new_agent(sender), secrets.token_hex(16), [], []
    for number in (2, 3, 4):
        history.append(said("user", f"Question {number}"))
        spans.append(span(trace_id, number, chat(prompt, history, f"Answer {number}")))
        history.append(said("assistant", f"Answer {number}"))
    send(sender, spans[::2])
    before = only_run(sender, agent_id)
    await traces.tidy(backend, timedelta())
    send(sender, [spans[1]])
    run = only_run(sender, agent_id)
    assert (spoken(run), run["answer"], run["turns"]) == (spoken(before), "Answer 4", 3)


def test_a_new_rating_is_one_event_for_its_unit_with_no_text(api, sender):
    (agent_id, prompt), trace_id = new_agent(api), secrets.token_hex(16)
    other, query = api.new_user(org_unit_id=api.new_unit()), {"agent_id": agent_id, "type": "agent.feedback."}
    rate(sender, agent_id, trace_id=trace_id, good=False, comment="Rude.")
    send(sender, conversation(prompt, trace_id))
    run_id = rate(sender, agent_id, trace_id=trace_id, good=False, comment="Very rude.")["run_id"]
    rate(sender, agent_id, run_id=run_id, good=True)
    about = {"agent_id": agent_id, "run_id": run_id, "agent_version": 1, "trace_id": trace_id}
    events = [(each["type"], each["data"]) for each in sender.every("/events", "events", **query)]
    assert events == [("agent.feedback.good", about), ("agent.feedback.bad", about)]
    assert other.every("/events", "events", **query) == []
    send(other, conversation(prompt, trace_id))
    assert rate(api, agent_id, 409, trace_id=trace_id, good=False)["code"] == "ambiguous_trace"


async def test_runs_are_found_by_words_and_facets_across_blocks(stack, sender, backend):
    agent_id, prompt = new_agent(sender)
    for number, question in enumerate(["Где мой ЗАКАЗ?", "A refund, please: ann@example.com", "退款 refund"]):
        send(sender, conversation(prompt, question=question, root={"user.id": f"u-{number}"}))
        async with backend.transaction() as tx:
            await tx.exec_driver_sql("SELECT setval('runs_seq_seq', nextval('runs_seq_seq') + 20000)")
    new = {"prompt": "No refund.", "vars": {"city": "Oslo"}, "user_id": "u-3", "session_id": "s-3"}
    executed = ok(sender.post(f"/agents/{agent_id}/runs?wait=60", json=new), 200)
    arguments = ["agent", "feedback", agent_id, "bad", "--run", executed["id"], "--comment", "Rude."]
    assert stack.cli(*arguments, token=sender.token).returncode == 0
    async with backend.transaction() as tx:
        await tx.exec_driver_sql(
            "UPDATE runs SET broken_rules = CASE user_id WHEN 'u-0' THEN ARRAY['Не груби.'] ELSE '{}' END "
            f"WHERE agent_id = '{agent_id}' AND user_id < 'u-2'"
        )
    for query, users in [
        ({"search": "заказ"}, [0]),
        ({"search": "REFUND", "limit": 1}, [3, 2, 1]),
        ({"search": "ann@example.com refund"}, [1]),
        ({"search": "款"}, [2]),
        ({"search": "monday", "version": 1}, [2, 1, 0]),
        ({"search": "customers"}, []),
        ({"search": "%"}, []),
        ({"search": "refund", "source": "traffic"}, [2, 1]),
        ({"good": False, "session_id": "s-3", "status": "completed"}, [3]),
        ({"good": True}, []),
        ({"user_id": "u-1"}, [1]),
        ({"broken_rule": "Не груби.", "broken": True}, [0]),
        ({"broken": False}, [1]),
        ({"version": 2}, []),
    ]:
        assert [each["user_id"] for each in found(sender, agent_id, **query)] == [f"u-{n}" for n in users]
    listed = stack.cli("agent", "runs", agent_id, "--bad", "--search", "refund", "--json", token=sender.token)
    assert [each["comment"] for each in json.loads(listed.stdout)["runs"]] == ["Rude."]
