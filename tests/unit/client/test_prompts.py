"""The client's prompt cache and feedback, against a server that fails on demand."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from evaluable import AsyncClient, Client, MissingVariable, Refused, Unavailable, cache
from evaluable.connection import Connection
from tests.prompt_server import PromptServer
from tests.stack import eventually

TOKEN = "secret-token"
OUTAGES = [
    (503, '{"error": "No database.", "code": "database_unavailable"}'),
    (500, '{"error": "A bug.", "code": "internal"}'),
    (404, "<h1>No such upstream</h1>"),
    (403, '{"message": "Blocked by the gateway."}'),
    (302, ""),
    (200, "<h1>Maintenance</h1>"),
    (200, "[]"),
]
FORKING = """
import atexit, os, sys, time
from evaluable import Client

client = Client(sys.argv[1], "t", refresh=0.2, cache_dir=False)
client.prompt("support")
if child := os.fork():
    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
print("forked", flush=True)
input()
print(client.prompt("support").version, flush=True)
deadline = time.monotonic() + 10
while client.prompt("support").version < 3 and time.monotonic() < deadline:
    time.sleep(0.01)
atexit.register(lambda: print(client.prompt("support").version, client.prompt("other").version))
"""


@pytest.fixture
def server():
    with PromptServer() as running:
        yield running


@pytest.fixture
def connect(server, tmp_path):
    clients = []

    def connect(token=TOKEN, kind=Client, **options):
        clients.append(kind(server.url, token, **{"cache_dir": tmp_path / "prompts"} | options))
        return clients[-1]

    yield connect
    for each in clients:
        each.close()


def after_checks(server, number=2):
    seen = len(server.statuses)
    eventually(lambda: len(server.statuses) >= seen + number)


def test_many_threads_make_one_request_and_each_read_is_its_own(server, connect):
    server.prompt |= {"prompt": "In {{city}}, {{other}}.", "variables": ["city"]}
    client = connect()
    with ThreadPoolExecutor(8) as pool:
        prompts = list(pool.map(lambda n: client.prompt("support", {"city": f"{n}"}), range(200)))
    assert [each.text for each in prompts] == [f"In {n}, {{{{other}}}}." for n in range(200)]
    assert server.statuses.count(200) == 1
    prompts[0].functions.append("mine")
    assert prompts[1].functions == []
    with pytest.raises(MissingVariable, match="city"):
        client.prompt("support")
    with pytest.raises(TypeError, match="city"):
        client.prompt("support", {"city": None})


def test_a_new_version_arrives_in_the_background_and_reaches_the_disk(server, connect):
    client = connect(refresh=0.01)
    first = client.prompt("support")
    after_checks(server)
    assert server.statuses[:3] == [200, 304, 304]
    server.prompt["version"] = 2
    eventually(lambda: client.prompt("support").version == 2)
    server.fault = OUTAGES[0]
    assert (first.version, connect().prompt("support").version) == (1, 2)


@pytest.mark.parametrize("fault", OUTAGES)
def test_an_outage_keeps_the_last_prompt(server, connect, fault, caplog):
    running = connect(refresh=0.01)
    running.prompt("support")
    server.fault = fault
    after_checks(server, 3)
    assert (running.prompt("support").text, caplog.text.count("last known prompt")) == ("Help.", 1)
    assert connect().prompt("support").text == "Help."
    with pytest.raises(Unavailable if fault[0] == 503 else Refused):
        connect("another token").prompt("support")
    server.prompt["version"], server.fault = 2, None
    eventually(lambda: running.prompt("support").version == 2)


async def test_a_restart_gets_the_last_prompt_from_a_service_that_hangs_or_is_down(
    server, connect, monkeypatch
):
    connect().prompt("support")
    monkeypatch.setattr(cache, "_PATIENCE_SECONDS", 0.05)
    server.answering.clear()
    server.prompt["version"] = 2
    restarted = connect(kind=AsyncClient, timeout=1000, refresh=1000)
    assert (await restarted.prompt("support")).version == 1
    with pytest.raises(Unavailable):
        connect(timeout=0.05).prompt("support", version=7)
    server.__exit__()
    # The answer that came late was kept.
    eventually(lambda: connect().prompt("support").version == 2)


@pytest.mark.parametrize(("status", "code"), [(401, "unauthorized"), (404, "not_found")])
def test_a_refusal_ends_the_prompt_in_memory_and_on_disk(server, connect, tmp_path, status, code):
    client = connect(refresh=0.01)
    client.prompt("support")
    server.fault = status, json.dumps({"error": "Gone.", "code": code})
    eventually(lambda: not client._cache.peek(("support", None)))
    with pytest.raises(Refused, match="Gone") as refusal:
        client.prompt("support")
    assert (refusal.value.status, refusal.value.code, [*(tmp_path / "prompts").iterdir()]) == (
        status,
        code,
        [],
    )


def test_the_copy_is_private_and_a_bad_one_is_replaced(server, connect, tmp_path, monkeypatch):
    connect().prompt("support")
    [file] = (tmp_path / "prompts").iterdir()
    good = file.read_bytes()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert TOKEN not in f"{file}{good}"
    for bad in (b"", good[:20], b"\xff\xfe\x00", b"[]", b'{"body": "{}", "etag": ""}'):
        file.write_bytes(bad)
        assert (connect().prompt("support").text, file.read_bytes()) == ("Help.", good)
    server.fault = OUTAGES[0]
    monkeypatch.setattr(os, "geteuid", lambda: file.stat().st_uid + 1)
    with pytest.raises(Unavailable):
        connect().prompt("support")


def test_a_cache_that_cannot_be_written_is_only_a_warning(connect, tmp_path, caplog):
    (tmp_path / "prompts").write_text("A file, where the folder should be.")
    assert connect().prompt("support").text == "Help."
    assert "cannot be saved" in caplog.text


def test_a_forked_child_begins_with_todays_prompt_goes_on_refreshing_and_exits(server):
    command, pipe = [sys.executable, "-c", FORKING, server.url], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "forked\n"
        server.prompt["version"] = 2
        print(file=process.stdin, flush=True)
        first = process.stdout.readline()
        server.prompt["version"] = 3
        assert (first, process.stdout.read(), process.wait()) == ("2\n", "3 3\n", 0)


def test_a_fork_that_runs_no_hooks_is_noticed_and_keeps_its_prompts_for_an_outage(
    server, connect, monkeypatch
):
    """As uWSGI's, which forks from C."""
    client = connect(refresh=1000, cache_dir=False)
    client.prompt("support")
    server.prompt["version"] = 2
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert client.prompt("support").version == 2
    server.fault = OUTAGES[0]
    monkeypatch.setattr(os, "getpid", lambda: -2)
    assert client.prompt("support").version == 2


def test_a_closed_client_asks_at_each_read(server, connect):
    with connect() as client:
        client.prompt("support")
    for version in (2, 3):
        server.prompt["version"] = version
        assert client.prompt("support").version == version


def test_refreshing_is_no_part_of_the_first_readers_trace(server, connect, monkeypatch):
    span, seen, send = ContextVar("span", default=None), [], Connection.open
    monkeypatch.setattr(Connection, "open", lambda *a, **k: seen.append(span.get()) or send(*a, **k))
    span.set("request")
    client = connect(refresh=0.01)
    client.prompt("support")
    after_checks(server)
    assert seen.count("request") == 1


async def test_tasks_that_wait_for_a_service_that_hangs_share_their_threads(server, connect):
    server.answering.clear()
    client, before = connect(kind=AsyncClient), threading.active_count()
    reads = [asyncio.create_task(client.prompt("support")) for _ in range(200)]
    await asyncio.sleep(0)
    threads = threading.active_count() - before
    reads.pop().cancel()
    server.answering.set()
    assert {each.text for each in await asyncio.gather(*reads)} == {"Help."}
    assert threads < 10


def test_a_client_that_is_dropped_leaves_no_thread(server):
    before = set(threading.enumerate())
    Client(server.url, TOKEN, refresh=1000, cache_dir=False).prompt("support")
    eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize(
    ("url", "token"),
    [("host:8700", "t"), ("http://127.0.0.1", "se\ncret"), ("", "t"), ("http://me:secret@127.0.0.1", "t")],
)
def test_bad_credentials_are_refused_without_quoting_the_token(url, token):
    with pytest.raises(ValueError, match=r"URL|token") as error:
        Client(url, token)
    assert "cret" not in str(error.value)


async def test_feedback_names_a_trace_or_a_run(server, connect):
    client = connect()
    client.feedback("a/b", trace_id=0xABC, good=False, comment="Wrong.")
    await connect(kind=AsyncClient).feedback("a/b", run_id="r1", good=True)
    for wrong in ({}, {"trace_id": "a", "run_id": "b"}, {"trace_id": 0}, {"trace_id": 2**128}):
        with pytest.raises(ValueError, match="trace_id"):
            client.feedback("a/b", good=True, **wrong)
    sent = "/v1/workspace/agents/a%2Fb/feedback", f"Bearer {TOKEN}"
    assert server.posts == [
        (*sent, {"trace_id": "0" * 29 + "abc", "good": False, "comment": "Wrong."}),
        (*sent, {"run_id": "r1", "good": True}),
    ]
    server.fault = OUTAGES[0]
    with pytest.raises(Unavailable, match="No database"):
        client.feedback("a/b", run_id="r1", good=True)
