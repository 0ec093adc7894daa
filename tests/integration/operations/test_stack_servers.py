import asyncio
import os
import signal
import socket

import asyncpg
import psutil
import pytest
from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
from temporalio.client import Client

from domain.errors import Unavailable
from stack.cache import build_once
from stack.ports import reserved_port
from stack.postgres import answers, running_postgres
from stack.supervisor import ChildProcess
from tests.deployment import running_temporal
from tests.stack import eventually


async def query(url, sql):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


async def test_postgres_in_an_awkward_folder_is_private_reads_russian_and_survives_a_kill(tmp_path):
    folder = tmp_path / ("deep" * 30) / "мои данные, old"
    async with running_postgres(folder) as server:
        pid_file = folder / "run/postgres.pid"
        pid = int(pid_file.read_text())
        assert str(pid) == (folder / "postgres/postmaster.pid").read_text().split()[0]
        assert psutil.Process(pid).net_connections("inet") == []
        assert await query(
            server.url, "SELECT to_tsvector('russian', '«КОШКИ»—звери') @@ to_tsquery('russian', 'кошка')"
        )
        await query(server.url, "CREATE TABLE kept AS SELECT 7 AS number")

        # A backend that is computing does not notice the server's death, and would block its restart.
        busy = await asyncpg.connect(server.url)
        endless = asyncio.create_task(busy.execute("DO $$ BEGIN LOOP END LOOP; END $$"))
        while not await query(server.url, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'DO%'"):
            await asyncio.sleep(0.02)
        os.kill(pid, signal.SIGKILL)
        assert isinstance((await asyncio.gather(endless, return_exceptions=True))[0], Exception)
        await server.until(lambda: answers(folder))
        assert await query(server.url, "SELECT number FROM kept") == 7
        restarted = int(pid_file.read_text())
    assert not psutil.pid_exists(restarted)


async def test_temporal_mends_an_interrupted_first_start_and_keeps_workflows(tmp_path):
    (tmp_path / "temporal").mkdir()
    (tmp_path / "temporal/temporal.db").touch()
    async with running_temporal(tmp_path) as server:
        client = await Client.connect(server.address)
        await client.start_workflow("Anything", id="kept", task_queue="nobody")
    async with running_temporal(tmp_path) as server:
        client = await Client.connect(server.address)
        assert (await client.get_workflow_handle("kept").describe()).workflow_type == "Anything"
        found = await client.operator_service.list_search_attributes(
            ListSearchAttributesRequest(namespace="default")
        )
        assert {"AgentId", "AgentVersion"} <= set(found.custom_attributes)


async def test_a_child_that_keeps_dying_is_given_up_with_its_last_words(tmp_path):
    async with ChildProcess(
        "frail", tmp_path, ["sh", "-c", "echo no such setting; exit 1"], os.environ
    ) as child:
        with pytest.raises(Unavailable, match=r"(?s)frail keeps stopping.*no such setting"):
            await child.watch()


async def test_a_log_is_rotated_while_its_process_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("stack.supervisor.LOG_BYTES", 10)
    monkeypatch.setattr("stack.supervisor.LOG_CHECK_SECONDS", 0.01)
    script = 'echo a long first line; while [ -s "$0" ]; do sleep 0.01; done; echo next; sleep 300'
    log = tmp_path / "logs/talker.log"
    async with ChildProcess("talker", tmp_path, ["sh", "-c", script, log], os.environ):
        await asyncio.to_thread(eventually, lambda: log.read_text() == "next\n")
    assert log.with_suffix(".log.1").read_text() == "a long first line\n"


async def test_a_cache_folder_is_built_once_and_anew_after_an_interruption(tmp_path):
    folder = tmp_path / "tool"
    folder.mkdir()
    (folder / "half-written").touch()
    builds = []

    async def build(_):
        builds.append(folder.exists())
        await asyncio.sleep(0)
        folder.mkdir()

    await asyncio.gather(*(build_once(folder, build) for _ in range(3)))
    assert builds == [False]


def test_a_reserved_port_is_not_handed_to_a_stack_with_another_cache(tmp_path, monkeypatch):
    with reserved_port() as first:
        monkeypatch.setenv("EVALUABLE_CACHE_DIR", str(tmp_path))
        with reserved_port(first) as second:
            assert first != second


async def test_another_programs_port_is_not_taken_for_a_childs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        async with ChildProcess("idle", tmp_path, ["sleep", "300"], os.environ) as child:
            assert not await child.listens(other.getsockname()[1])
