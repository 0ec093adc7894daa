"""A backup holds no Temporal history, and yet nothing that was waiting is lost or done twice."""

import asyncio
import threading

from temporalio.service import RPCError

from stack.postgres import running_postgres
from store.migrate import migrate
from tests.receiver import log, subscribe
from tests.runs import agent_with, ended, playing, register, shell, start
from tests.stack import Api, Stack, cases, eventually, mode, ok, refused


def everything(api):
    found = {"users": api.every("/users", "users"), "agents": api.every("/agents", "agents")}
    found["proposals"] = api.every("/proposals", "proposals")
    for agent in found["agents"]:
        evaluations = api.every(f"/agents/{agent['id']}/evaluations", "runs")
        versions = api.every(f"/agents/{agent['id']}/versions", "versions")
        found[agent["id"]] = versions, evaluations, [api.results(each) for each in evaluations]
    return found


def versions(api):
    return sorted(each["definition_version"] for each in api.every("/agents", "agents"))


async def signal_once_it_is_back(handle, *signal):
    async with asyncio.timeout(60):
        while True:
            try:
                return await handle.signal(*signal)
            except RPCError:
                await asyncio.sleep(0.1)


async def test_in_a_copy_beside_the_first_proposals_can_be_decided_and_no_run_goes_on(
    tmp_path, stack_env, model, receiver
):
    dump, restored = tmp_path / "backup.dump", Stack(tmp_path / "new", stack_env)
    with Stack(tmp_path / "old", stack_env) as old:
        user = old.http.new_user(org_unit_id=old.http.new_unit())
        inbox = receiver.inbox((503, {"Retry-After": "3600"}))
        webhook = subscribe(old.http, inbox, "agent.suite.updated")
        measured = user.new_agent(cases(3), name="Хранитель")
        user.edit(measured, description="Repeats.")
        user.evaluate(measured)
        by_api, by_signal = (user.propose(user.new_agent()) for _ in range(2))
        gate = threading.Event()
        script = model.script(playing(gate, shell("echo paid >> ledger")))
        workspace = register(old.http, tmp_path / "workspace")
        run = start(old.http, agent_with(old.http, script), workspace=workspace)
        eventually(lambda: model.calls[script])
        eventually(lambda: any(each["attempts"] for each in log(old.http, webhook)))
        before = everything(old.http)
        assert old.cli("backup", dump).returncode == 0
        assert mode(dump) == 0o600
        gate.set()
        assert ended(old.http, run)["status"] == "completed"
        assert restored.cli("restore", dump).returncode == 0

        with restored, Api(restored.client["url"], user.token) as returning:
            assert everything(Api(restored.client["url"], old.client["token"])) == before
            ok(returning.post(f"/agents/{by_api['agent_id']}/proposals/{by_api['id']}/apply"))
            review = (await restored.temporal()).get_workflow_handle(by_signal["workflow_id"])
            await signal_once_it_is_back(review, "apply", {"decided_by": user.subject})
            assert (await review.result())["status"] == "applied"
            assert (versions(returning), versions(user)) == ([1, 2, 2, 2], [1, 1, 1, 2])

            run = ended(restored.http, run)
            assert (run["status"], run["error_code"]) == ("failed", "restored")
            assert (tmp_path / "workspace/ledger").read_text() == "paid\n"
            eventually(lambda: log(restored.http, webhook)[0]["error_code"] == "restored")
            assert len(inbox.received) == 1


async def test_a_stopped_stack_and_an_external_database_are_backed_up_and_nothing_is_overwritten(tmp_path):
    stopped, dump, truncated = (
        Stack(tmp_path / "stopped"),
        tmp_path / "whole.dump",
        tmp_path / "truncated.dump",
    )
    async with running_postgres(stopped.data_dir) as server:
        await migrate(server.url)
    assert stopped.cli("backup", dump).returncode == 0
    assert "already exists" in refused(stopped.cli("backup", dump))
    assert "not empty" in refused(stopped.cli("restore", dump))

    truncated.write_bytes(dump.read_bytes()[:-100])
    async with running_postgres(tmp_path / "external") as server:
        external = Stack(tmp_path / "unused", {"DATABASE_URL": f"{server.url}&password=unused"})
        assert "pg_restore failed" in refused(external.cli("restore", truncated))
        assert "no Evaluable data" in refused(external.cli("backup", tmp_path / "external.dump"))
        assert external.cli("restore", dump).returncode == 0
        assert external.cli("backup", tmp_path / "external.dump").returncode == 0
