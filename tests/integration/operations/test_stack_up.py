"""`evaluable up`, `backup` and `restore`, run as a user runs them."""

import signal
import socket
import stat
import subprocess
from contextlib import suppress

import httpx2
import psutil
import pytest

from stack.postgres import running_postgres
from tests.stack import Api, Stack, cases, eventually, ok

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


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def succeeds(finished):
    assert finished.returncode == 0, finished.stderr


def refusal(finished):
    assert finished.returncode == 2, finished.stderr
    return finished.stderr


def test_a_stack_outlives_the_death_of_each_child_and_its_own(tmp_path, stack_env):
    folder = tmp_path / "data"
    for package in "api", "cli", "worker":
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    (tmp_path / "temporalio").mkdir()
    (tmp_path / "temporalio/temporal.toml").write_text(USERS_OWN_TEMPORAL)
    foreign = {"TEMPORAL_NAMESPACE": "elsewhere", "XDG_CONFIG_HOME": str(tmp_path), "PGPORT": "1"}

    with Stack(folder, stack_env | foreign, cwd=tmp_path) as first:
        assert mode(folder / "client.json") == mode(folder / "stack.json") == 0o600
        agent = first.http.new_agent(cases(2))
        assert "is in use" in refusal(first.cli("up"))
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
    with Stack(folder, stack_env) as second:
        assert not any(map(alive, orphans))
        assert bystander.poll() is None
        bystander.kill()
        bystander.wait()
        assert second.client["token"] == first.client["token"]
        assert second.client["temporal_address"] == first.client["temporal_address"]
        assert second.http.evaluate(agent)["status"] == "completed"
        assert len(second.http.every(f"/agents/{agent}/evaluations", "runs")) == 3

        everything = psutil.Process(second.process.pid).children(recursive=True)
        second.process.send_signal(signal.SIGINT)
        assert second.process.wait() == 0
        assert not any(map(alive, everything))
        assert not (folder / "client.json").exists()


async def test_a_backup_comes_back_whole_in_a_stack_beside_the_first(tmp_path, stack_env):
    source, copy = Stack(tmp_path / "old", stack_env), Stack(tmp_path / "new", stack_env)
    dump = tmp_path / "running.dump"
    with source:
        agent = source.http.new_agent(cases(3), name="Хранитель")
        evaluation = source.http.evaluate(agent)
        proposal = source.http.propose(agent)
        succeeds(source.cli("backup", dump))
        assert mode(dump) == 0o600
        succeeds(copy.cli("restore", dump))

        with copy, Api(copy.client["url"], source.client["token"]) as with_old_token:
            assert with_old_token.results(evaluation) == source.http.results(evaluation) != []
            ok(with_old_token.post(f"/agents/{agent}/proposals/{proposal['id']}/apply", json={}))
            assert len(copy.http.every(f"/agents/{agent}/versions", "versions")) == 2
            assert len(source.http.every(f"/agents/{agent}/versions", "versions")) == 1

    assert "already exists" in refusal(source.cli("backup", dump))
    assert "not empty" in refusal(source.cli("restore", dump))

    stopped, truncated = tmp_path / "stopped.dump", tmp_path / "truncated.dump"
    succeeds(source.cli("backup", stopped))
    truncated.write_bytes(stopped.read_bytes()[:-100])
    async with running_postgres(tmp_path / "external") as server:
        external = Stack(tmp_path / "unused", {"DATABASE_URL": server.url})
        assert "pg_restore failed" in refusal(external.cli("restore", truncated))
        assert "no Evaluable data" in refusal(external.cli("backup", tmp_path / "external.dump"))
        succeeds(external.cli("restore", stopped))
        succeeds(external.cli("backup", tmp_path / "external.dump"))


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in refusal(Stack(tmp_path).cli("up", "--port", port))


@pytest.mark.parametrize(
    ("line", "field"),
    [('base_url = "example"', "base_url"), ('model = "large"', "base_url"), ("timeout = 0", "timeout")],
)
def test_a_mistake_in_the_providers_is_named(tmp_path, line, field):
    (tmp_path / "providers.toml").write_text(f"[default]\n{line}\n")
    assert f"default.{field}" in refusal(Stack(tmp_path).cli("up"))


def test_an_unknown_local_model_is_refused_with_the_choices(tmp_path):
    done = Stack(tmp_path, {"EVALUABLE_LOCAL_MODEL": "huge"}).cli("up", timeout=60)
    assert done.returncode != 0
    assert "EVALUABLE_LOCAL_MODEL: Input should be 'small' or 'large'" in done.stderr
