"""`evaluable up`, run as a user runs it."""

import signal
import socket
import subprocess
from contextlib import suppress

import httpx2
import psutil
import pytest

from tests import runs
from tests.scripted_model import DEFAULT_MODEL
from tests.stack import Stack, cases, eventually, mode, ok, refused
from tests.verdicts import compare, ended, promote, repeat, rules

CHILDREN = ["postgres", "temporal", "worker", "api"]
USERS_OWN_TEMPORAL = """
[profile.default]
namespace = "production"
api_key = "for-another-cluster"
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_ready(stack):
    with suppress(httpx2.TransportError):
        return stack.http.get(f"{stack.client['url']}/readyz?whole=true").is_success
    return False


def measured_on_the_default_model(api):
    agent = api.new_agent(cases(2), protected=True)
    api.edit(agent, **rules("Be brief."))
    return compare(api, agent)


def assert_the_release_has_kept_its_model(api, comparison):
    agent = comparison["agent_id"]
    assert ok(api.get(f"/agents/{agent}/prompt"))["model"] == DEFAULT_MODEL
    assert runs.finished(api, agent)["answer"] == "Go."
    assert ended(api, agent, comparison["id"])["changed"] == ["candidate", "judge"]
    assert ok(promote(api, agent), 409)["code"] == "reason_required"
    assert repeat(api, comparison)["verdict"] == "regressed"


def test_a_stack_outlives_each_childs_death_and_its_own_and_a_new_default_model(tmp_path, stack_env, model):
    folder = tmp_path / "data"
    for package in "api", "cli", "worker":
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    (tmp_path / "temporalio").mkdir()
    (tmp_path / "temporalio/temporal.toml").write_text(USERS_OWN_TEMPORAL)
    foreign = {"TEMPORAL_NAMESPACE": "elsewhere", "XDG_CONFIG_HOME": str(tmp_path), "PGPORT": "1"}

    with Stack(folder, stack_env | foreign, cwd=tmp_path) as first:
        assert mode(folder / "client.json") == mode(folder / "stack.json") == 0o600
        assert ok(first.http.get("/agents"))["agents"] == []
        agent = first.http.new_agent(cases(2), model=DEFAULT_MODEL)
        comparison = measured_on_the_default_model(first.http)
        assert "is in use" in refused(first.cli("up"))
        assert (folder / "client.json").exists()

        for name in CHILDREN:
            psutil.Process(first.pid(name)).kill()
        eventually(lambda: is_ready(first))
        assert first.http.evaluate(agent)["status"] == "completed"

        orphans = [psutil.Process(first.pid(name)) for name in CHILDREN]
        orphans.append(psutil.Process(first.pid("temporal")).parent())
        first.process.kill()
        assert first.http.evaluate(agent)["status"] == "completed"

    # The system has given a recorded pid to somebody else.
    bystander = subprocess.Popen(["sleep", "300"], cwd=folder / "postgres")
    (folder / "run/worker.pid").write_text(str(bystander.pid))
    with Stack(folder, stack_env | {"EVALUABLE_MODEL": model.script(lambda call: "No.")}) as second:
        assert not any(map(alive, orphans))
        assert bystander.poll() is None
        bystander.kill()
        bystander.wait()
        assert second.client["token"] == first.client["token"]
        assert second.client["temporal_address"] == first.client["temporal_address"]
        assert second.http.evaluate(agent)["status"] == "completed"
        assert len(second.http.every(f"/agents/{agent}/evaluations", "runs")) == 3
        assert_the_release_has_kept_its_model(second.http, comparison)

        everything = psutil.Process(second.process.pid).children(recursive=True)
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait() == 0
        assert not any(map(alive, everything))
        assert not (folder / "client.json").exists()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in refused(Stack(tmp_path).cli("up", "--port", port))


@pytest.mark.parametrize(
    ("line", "field"),
    [('base_url = "example"', "base_url"), ('model = "large"', "base_url"), ("timeout = 0", "timeout")],
)
def test_a_mistake_in_the_providers_is_named(tmp_path, line, field):
    (tmp_path / "providers.toml").write_text(f"[default]\n{line}\n")
    assert f"default.{field}" in refused(Stack(tmp_path).cli("up"))


def test_an_unknown_local_model_is_refused_with_the_choices(tmp_path):
    done = Stack(tmp_path, {"EVALUABLE_LOCAL_MODEL": "huge"}).cli("up", timeout=60)
    assert done.returncode != 0
    assert "EVALUABLE_LOCAL_MODEL: Input should be 'small' or 'large'" in done.stderr
