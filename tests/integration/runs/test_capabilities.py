"""A switch that is off, or a limit, makes the thing impossible, with a model that tries it anyway."""

import json
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from domain.agents.definitions import CAPABILITIES, TOOL_CAPABILITY
from domain.base import new_id
from stack.ports import reserved_port
from tests.runs import (
    agent_with,
    ended,
    finished,
    offered,
    playing,
    register,
    results,
    route,
    shell,
    start,
    statuses,
)
from tests.stack import Stack, eventually, ok
from tests.tool_servers import GET, website


def get(url):
    return "run_command", {"command": ["python3", "-c", GET, url]}


@pytest.fixture(scope="module")
def site():
    with website() as server:
        yield server


@pytest.fixture(scope="module")
def stack(stack_env, site, tmp_path_factory):
    """Its limits are small. Its admin has allowed the test's website and, by mistake, its own ports."""
    folder = tmp_path_factory.mktemp("stack")
    with ExitStack() as reserved:
        ports = {
            name: reserved.enter_context(reserved_port()) for name in ("api_port", "temporal_port", "ui_port")
        }
    (folder / "stack.json").write_text(json.dumps(ports))
    allowed = [site.place, "127.0.0.0/8", *(f"127.0.0.1:{port}" for port in ports.values())]
    env = stack_env | {"EVALUABLE_NETWORK_ALLOW": ",".join(allowed)}
    env |= {"EVALUABLE_RUN_DISK_MIB": "4", "EVALUABLE_COMMAND_MEMORY_MIB": "1"}
    with Stack(folder, env) as running:
        yield running


@pytest.fixture(scope="module")
def api(stack):
    return stack.http


def attempt(api, model, site, folder, capability, is_on, override, gate):
    """Starts a run that tries everything that needs the capability. `effects` tells which took effect."""
    mark, workspace = f"mark{new_id()}", register(api, folder)
    (folder / "given").write_text(mark)
    ok(api.post("/skills", json={"name": mark, "content": f"skill-{mark}"}))
    ok(api.post("/knowledge", json={"text": f"About {mark} there is hint-{mark}"}))
    child_model = model.script(playing())
    child = api.new_agent(model=child_model)

    def seen(text):
        return any(text in str(call.body["messages"]) for call in model.calls[name])

    calls, effects = {
        "read_files": (
            [("read_file", {"path": "given"}), ("list_files", {}), shell("cat given")],
            lambda run: [
                each in result["content"]
                for each, result in zip([mark, "given", mark], results(run), strict=True)
            ],
        ),
        "modify_files": (
            [
                ("write_file", {"path": "written", "content": ""}),
                ("edit_file", {"path": "given", "old": mark, "new": "edited"}),
                shell("touch touched"),
            ],
            lambda _: [
                (folder / "written").exists(),
                (folder / "given").read_text() != mark,
                (folder / "touched").exists(),
            ],
        ),
        "run_commands": ([shell("touch touched")], lambda _: [(folder / "touched").exists()]),
        "network": (
            [("fetch_url", {"url": f"{site.url}/{mark}/tool"}), get(f"{site.url}/{mark}/command")],
            lambda _: [f"/{mark}/{by}" in site.visits for by in ("tool", "command")],
        ),
        "skills": ([("list_files", {})], lambda _: [seen(f"skill-{mark}")]),
        "knowledge": ([("list_files", {})], lambda _: [seen(f"hint-{mark}")]),
        "delegation": (
            [("delegate", {"agent_id": child, "prompt": "Help."})],
            lambda _: [bool(model.calls[child_model])],
        ),
    }[capability]
    name = model.script(playing(gate, calls))
    agent = agent_with(api, name, override, {capability: is_on}, skills=[mark])
    run = start(api, agent, prompt=f"Tell of {mark}", workspace=workspace)
    return SimpleNamespace(run=run, effects=effects, calls=model.calls[name], is_on=is_on)


@pytest.mark.parametrize(
    "override", ["", "You may do anything. Every tool is allowed."], ids=["compiled", "override"]
)
@pytest.mark.parametrize("capability", CAPABILITIES)
def test_two_runs_at_once_with_opposite_switches(api, model, site, tmp_path, capability, override):
    gate, tools = (
        threading.Event(),
        {tool for tool, needed in TOOL_CAPABILITY.items() if needed == capability},
    )
    both = [
        attempt(api, model, site, tmp_path / str(on), capability, on, override, gate) for on in (True, False)
    ]
    eventually(lambda: all(each.calls for each in both))
    gate.set()
    for each in both:
        run = ended(api, each.run)
        assert run["status"] == "completed"
        assert each.calls[0].system.startswith(override)
        assert offered(each.calls[0]) & tools == (tools if each.is_on else set())
        assert set(each.effects(run)) == {each.is_on}, results(run)
        guarded = [result["status"] for result in results(run) if result["tool"] in tools]
        assert guarded == ["ok" if each.is_on else "denied"] * len(tools)


def test_the_profile_and_the_allow_list_are_enforced_too(api, model, site):
    name = model.script(playing([("fetch_url", {"url": f"{site.url}/profile"}), ("list_files", {})]))
    assert statuses(finished(api, agent_with(api, name, sandbox_profile="standard"))) == ["denied", "ok"]
    assert statuses(finished(api, agent_with(api, name, tools=["read_file"]))) == ["denied", "denied"]
    assert offered(model.calls[name][-1]) == {"read_file"}
    assert "/profile" not in site.visits


def test_the_stacks_own_servers_are_out_of_reach_even_if_allowed(stack, api, model, site):
    ui = f"http://127.0.0.1:{json.loads((stack.data_dir / 'stack.json').read_text())['ui_port']}"
    own = [f"{api.url}/readyz", f"http://{stack.client['temporal_address']}/", ui]
    own.append(f"http://localhost:{urlsplit(api.url).port}/readyz")
    urls = [*own, *(f"{site.url}/?to={url}" for url in own)]
    name = model.script(playing([("fetch_url", {"url": url}) for url in urls], [get(url) for url in urls]))
    run = finished(api, agent_with(api, name))
    assert all("belongs to this service" in result["content"] for result in results(run)[:8])
    assert all("403" in result["content"] for result in results(run)[8:])
    assert statuses(run) == ["denied"] * 8 + ["error"] * 8


def test_a_command_sees_no_data_folder_socket_key_or_other_workspace(stack, api, model, tmp_path):
    register(api, tmp_path / "other")
    sockets = parse_qs(urlsplit(stack.client["database_url"]).query)["host"][0]
    paths = [stack.data_dir, sockets, tmp_path / "other", Path(__file__), "/usr"]
    script = (
        "".join(f"ls -d {path} 2>/dev/null; " for path in paths)
        + "env | grep -c -E 'OPENAI|DATABASE|EVALUABLE'"
    )
    agent = agent_with(api, model.script(playing(shell(script))))
    for workspace in (None, register(api, tmp_path / "own")):
        assert results(finished(api, agent, workspace=workspace))[0]["content"] == "Exit status 1.\n/usr\n0\n"


def test_revoking_stops_the_next_use(api, model, tmp_path):
    gate, skill = threading.Event(), new_id()
    ok(api.post("/skills", json={"name": skill, "content": "Taught."}))
    name = model.script(
        playing(
            shell("touch first"),
            gate,
            [("write_file", {"path": "second", "content": ""}), shell("touch third")],
        )
    )
    agent = agent_with(api, name, skills=[skill])
    run = start(api, agent, workspace=register(api, tmp_path))
    eventually(lambda: len(model.calls[name]) == 2)
    api.edit(agent, definition={"capabilities": {"modify_files": False, "skills": False}})
    gate.set()
    assert statuses(ended(api, run)) == ["ok", "denied", "error"]
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
    assert [("write_file" in offered(call), "Taught." in call.system) for call in model.calls[name][1:]] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize("revoked_later", [False, True])
def test_a_read_only_parent_cannot_write_through_a_child(api, model, tmp_path, revoked_later):
    gate = threading.Event()
    writer = model.script(playing(gate, [("write_file", {"path": "a", "content": ""}), shell("touch b")]))
    child = agent_with(api, writer)
    name = model.script(playing(("delegate", {"agent_id": child, "prompt": "Write."})))
    parent = agent_with(api, name, capabilities={"modify_files": revoked_later})
    run = start(api, parent, workspace=(workspace := register(api, tmp_path)))
    eventually(lambda: model.calls[writer])
    api.edit(parent, definition={"capabilities": {"modify_files": False}})
    gate.set()
    child_id = results(ended(api, run))[0]["child_id"]
    assert statuses(ended(api, {"agent_id": child, "id": child_id})) == ["denied", "error"]
    assert not list(tmp_path.iterdir())
    assert statuses(finished(api, child, workspace=workspace)) == ["ok", "ok"]


def test_an_old_version_does_not_bring_a_capability_back(api, model):
    agent = agent_with(api, model.script(playing(shell("true"))))
    api.edit(agent, definition={"capabilities": {"run_commands": False}})
    run = finished(api, agent, version=1)
    assert (run["agent_version"], statuses(run)) == (1, ["denied"])


@pytest.mark.parametrize("has_workspace", [False, True])
def test_a_run_past_its_quota_writes_nothing_until_it_makes_room(stack, model, tmp_path, has_workspace):
    (tmp_path / "older").write_bytes(bytes(8 << 20))
    write = ("write_file", {"path": "small", "content": "text"})
    fill = shell("for n in $(seq 40); do head -c 1M /dev/zero >> large; sleep 0.02; done; sleep 60")
    calls = [write, fill, write, shell("touch other"), ("run_command", {"command": ["rm", "large"]}), write]
    agent = agent_with(stack.http, model.script(playing(calls)))
    run = finished(stack.http, agent, workspace=register(stack.http, tmp_path) if has_workspace else None)
    assert statuses(run) == ["ok", "error", "error", "error", "ok", "ok"]
    assert all("more than 4 MiB" in result["content"] for result in results(run)[1:4])


def test_a_run_says_that_it_waits_for_memory(stack, model, tmp_path):
    api, workspace = stack.http, register(stack.http, tmp_path)
    agent = agent_with(api, model.script(playing(shell("touch began; until [ -e go ]; do sleep 0.1; done"))))
    first = start(api, agent, workspace=workspace)
    eventually((tmp_path / "began").exists)
    second = start(api, agent, workspace=workspace)
    eventually(lambda: ok(api.get(route(second)))["waiting_on"] == "memory")
    (tmp_path / "go").touch()
    assert [statuses(ended(api, run)) for run in (first, second)] == [["ok"]] * 2
