"""Skills, notes, MCP servers and workspaces."""

import json
import threading
from pathlib import Path

import pytest

from domain.base import new_id
from tests.runs import agent_with, ended, finished, offered, playing, register, results, start, statuses
from tests.stack import eventually, ok
from tests.tool_servers import MCP_COMMAND, mcp_over_http


@pytest.mark.parametrize(
    ("route", "plural", "role"),
    [
        ("skills", "skills", "writer"),
        ("knowledge", "notes", "writer"),
        ("mcp-servers", "mcp_servers", "admin"),
        ("workspaces", "workspaces", "admin"),
    ],
)
def test_each_is_seen_by_its_unit_and_changed_by_its_role(api, tmp_path, route, plural, role):
    unit = api.new_unit()
    owner, below = api.new_user(role, org_unit_id=unit), api.new_user(org_unit_id=api.new_unit(unit))
    outsider, reader = api.new_user(org_unit_id=api.new_unit()), api.new_user("reader", org_unit_id=unit)
    new = {
        "skills": {"name": new_id(), "content": "Text."},
        "knowledge": {"text": "Text."},
        "mcp-servers": {"name": new_id(), "command": ["program"]},
        "workspaces": {"name": new_id(), "path": str(tmp_path)},
    }[route]
    ok((reader if role == "writer" else below).post(f"/{route}", json=new), 403)
    item = ok(owner.post(f"/{route}", json=new), 201)
    key = item.get("id") or item["name"]
    assert item["org_unit_id"] == unit
    for user, sees in ((below, True), (outsider, False)):
        assert (item in user.every(f"/{route}", plural)) == sees
        assert (
            any(key in event["data"].values() for event in user.every("/events", "events", type=plural[:-1]))
            == sees
        )
        ok(user.get(f"/{route}/{key}"), 200 if sees else 404)
        ok(user.delete(f"/{route}/{key}"), 403 if sees else 404)
    if "name" in new:
        ok(owner.post(f"/{route}", json=new), 409)
    if role == "writer":
        assert ok(owner.put(f"/{route}/{key}", json=item)) == item
        ok(owner.put(f"/{route}/{key}", json={"org_unit_id": None}), 403)
    ok(owner.delete(f"/{route}/{key}"), 204)
    ok(owner.get(f"/{route}/{key}"), 404)


def test_a_skill_file_is_added_replaced_and_taught(stack, api, model, tmp_path):
    (file := tmp_path / "SKILL.md").write_text(
        f"---\nname: {(name := new_id())}\ndescription: Tidy.\n---\nOld."
    )
    agent = api.new_agent(skills=[name])
    assert "no skill" in ok(api.post(f"/agents/{agent}/runs", json={"prompt": "Go."}), 422)["error"]
    assert stack.cli("skill", "add", file).returncode == 0
    file.write_text("New.")
    assert stack.cli("skill", "add", file, "--name", name, "--replace").returncode == 0
    assert finished(api, agent)["transcript"][1]["content"] == f"# Skill: {name}\n\nTidy.\n\nNew."


def test_hints_are_the_most_relevant_notes_that_the_run_can_see(api):
    ours, theirs = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    texts = ["Quokka deployments need a canary.", "Кварцевые серверы перезапускают ночью.", "Unrelated."]
    for text in [*texts, *(f"Quokka fact {number}." for number in range(3))]:
        ok(ours.post("/knowledge", json={"text": text}))
    ok(theirs.post("/knowledge", json={"text": "Secret quokka deployment canary."}))
    agent = api.new_agent()

    def hints(user, prompt):
        entries = finished(user, agent, prompt=prompt)["transcript"]
        return [
            line
            for each in entries
            if each["role"] == "knowledge"
            for line in each["content"].split("\n- ")[1:]
        ]

    assert hints(ours, "How is a quokka deployed? A deployment's canary & 'x' | !(") == [
        texts[0],
        "Quokka fact 2.",
        "Quokka fact 1.",
    ]
    assert hints(ours, "Что с кварцевым сервером?") == [texts[1]]
    assert hints(ours, "the") == hints(api, "quokka") == []


def test_a_workspace_overlaps_neither_the_service_nor_another(stack, api, tmp_path):
    register(api, tmp_path / "taken")
    (tmp_path / "taken/inner").mkdir()
    (tmp_path / "link").symlink_to(stack.data_dir)
    own = [stack.data_dir, stack.data_dir / "logs", tmp_path / "link", Path(__file__).parent, "/"]
    refused = {
        **dict.fromkeys([*own, tmp_path / "absent", "relative"], 422),
        tmp_path: 409,
        tmp_path / "taken/inner": 409,
    }
    for path, status in refused.items():
        ok(api.post("/workspaces", json={"name": new_id(), "path": str(path)}), status)


@pytest.mark.parametrize("change", ["unregistered", "replaced by a link"])
def test_a_workspace_is_checked_at_each_use(api, model, tmp_path, change):
    gate, folder = threading.Event(), tmp_path / "work"
    name, workspace = (
        model.script(playing(gate, ("write_file", {"path": "f", "content": ""}))),
        register(api, folder),
    )
    run = start(api, api.new_agent(model=name), workspace=workspace)
    if change == "unregistered":
        ok(api.delete(f"/workspaces/{workspace}"))
    else:
        folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    gate.set()
    assert statuses(ended(api, run)) == ["error"]
    assert not list(folder.iterdir())


def test_mcp_servers_work_over_stdio_and_http_and_may_fail(stack, api, model):
    local, remote, broken = (f"{kind}-{new_id()}" for kind in ("local", "remote", "broken"))
    added = stack.cli("mcp-server", "add", local, "--env", "KEY=private", "--", *MCP_COMMAND)
    assert json.loads(added.stdout)["transport"] == "stdio"
    ok(api.post("/mcp-servers", json={"name": broken, "command": ["false"]}))
    calls = [(f"{server}__add", {"amount": 2}) for server in (local, local, remote)]
    calls += [(f"{local}__variable", {"name": "KEY"}), (f"{local}__crash", {}), (f"{remote}__add", "[]")]
    with mcp_over_http() as url:
        ok(api.post("/mcp-servers", json={"name": remote, "url": url, "headers": {"X-Key": "private"}}))
        run = finished(
            api, agent_with(api, model.script(playing(calls)), mcp_servers=[local, remote, broken])
        )
    assert [result["content"] for result in results(run)[:4]] == ["2", "4", "2", "private"]
    assert (run["status"], statuses(run)[4:]) == ("completed", ["error", "error"])
    [notice] = [entry["content"] for entry in run["transcript"] if entry["role"] == "notice"]
    assert notice.startswith(f"MCP server {broken} failed")
    assert "private" not in api.get("/mcp-servers").text + api.get("/events", params={"type": "mcp"}).text


@pytest.mark.parametrize(
    "revocation", [{"definition": {"capabilities": {"network": False}}}, {"mcp_servers": []}]
)
def test_an_mcp_server_is_only_for_runs_that_have_what_it_needs(api, model, revocation):
    gate, server = threading.Event(), new_id()
    name = model.script(playing(gate, (f"{server}__add", {"amount": 1})))
    with mcp_over_http() as url:
        ok(api.post("/mcp-servers", json={"name": server, "url": url, "needs": ["network"]}))
        revoked, allowed = (agent_with(api, name, mcp_servers=[server]) for _ in range(2))
        run = start(api, revoked)
        eventually(lambda: model.calls[name])
        api.edit(revoked, **revocation)
        gate.set()
        assert statuses(ended(api, run)) == ["denied"]
        assert statuses(finished(api, revoked)) == ["error"]
        assert [f"{server}__add" in offered(call) for call in model.calls[name]] == [
            True,
            False,
            False,
            False,
        ]
        assert results(finished(api, allowed))[0]["content"] == "1"
