import asyncio
import os
import socket

import psutil
import pytest

from activities.tools.memory import MemoryPool
from activities.tools.network import Network
from activities.tools.sandbox import SYSTEM_PATHS, Sandbox
from domain.base import new_id
from domain.errors import Forbidden, Invalid, Unavailable
from domain.limits import MIB
from domain.runs.tools import FetchUrl, RunCommand
from stack.programs import program
from tests.tool_servers import GET, website

TUNNEL = """
import http.client, os, sys
link = http.client.HTTPConnection(os.environ["https_proxy"].removeprefix("http://"))
link.set_tunnel(sys.argv[1])
link.request("POST", "/tunnel", "sent")
print(link.getresponse().read().decode())
"""
DIRECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])))"


@pytest.fixture(autouse=True)
async def bubblewrap(monkeypatch):
    monkeypatch.setenv("EVALUABLE_BWRAP", str(await program("bwrap")))


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    (folder / "given").write_text("content")
    return folder


async def shell(sandbox, script, **options):
    return await sandbox.run(RunCommand(command=["sh", "-c", script], **options))


async def python(sandbox, script, *arguments):
    return await sandbox.run(RunCommand(command=["python3", "-c", script, *map(str, arguments)]))


def processes(mark):
    return [each for each in psutil.process_iter(["cmdline"]) if mark in " ".join(each.info["cmdline"] or [])]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


async def test_a_command_works_in_its_workspace(workspace):
    result = await shell(
        Sandbox(workspace, writable=True), "cat given; echo made > new; yes | head -1; exit 3"
    )
    assert (result.status, result.content) == ("error", "Exit status 3.\ncontenty\n")
    assert (workspace / "new").read_text() == "made\n"


async def test_a_read_only_workspace_cannot_be_changed(workspace):
    result = await shell(Sandbox(workspace), "cat given; touch new; rm given; chmod 0 given; echo x > /tmp/x")
    assert result.content.count("Read-only file system") == 3
    assert (result.status, [path.name for path in workspace.iterdir()]) == ("ok", ["given"])


async def test_without_a_workspace_the_folder_is_empty():
    assert (await shell(Sandbox(None), "pwd; ls -A")).content == "Exit status 0.\n/workspace\n"


async def test_the_worker_is_out_of_sight(workspace, monkeypatch):
    monkeypatch.setenv("WORKER_KEY", secret := new_id())
    (workspace.parent / "beside").write_text(secret)
    result = await shell(Sandbox(workspace), f"env; cat /proc/*/environ {workspace.parent}/beside ../beside")
    assert secret not in result.content
    assert "HOME=/tmp" in result.content
    assert (await shell(Sandbox(workspace), "ls /proc/self/fd")).content.split()[3:] == ["0", "1", "2", "3"]


async def test_it_has_no_privileges_and_writes_only_where_it_should(workspace):
    result = await shell(
        Sandbox(workspace, writable=True), "grep Cap[EPA] /proc/self/status; cat /proc/mounts"
    )
    lines = [line.split() for line in result.content.splitlines()[1:]]
    assert [int(line[1], 16) for line in lines[:3]] == [0, 0, 0]
    writable = {line[1] for line in lines[3:] if line[3].startswith("rw")}
    assert writable == {"/workspace", "/tmp", "/dev/shm", "/dev/pts"}


async def test_private_folders_are_covered_even_under_a_system_folder(workspace, tmp_path):
    system = tmp_path / "system"
    for name in ("tools/public", "data/record", "data/deeper/record"):
        (system / name).parent.mkdir(parents=True)
        (system / name).touch()
    (alias := tmp_path / "alias").symlink_to(system)
    with socket.socket(socket.AF_UNIX) as database:
        database.bind(str(system / "data/s"))
        sandbox = Sandbox(
            workspace,
            system_paths=[*SYSTEM_PATHS, str(system), str(alias)],
            hidden=[alias / "data", system / "data/deeper", tmp_path / "absent"],
        )
        result = await shell(sandbox, f"find {system} {alias} ! -type d")
    assert result.content.splitlines()[1:] == [f"{system}/tools/public", f"{alias}/tools/public"]


@pytest.mark.parametrize("ending", ["timeout", "exit", "cancellation"])
async def test_children_end_with_the_command(workspace, ending):
    mark = f"600.{int(new_id(), 16)}"
    script = f"setsid sh -c 'touch started; sleep {mark}' & until [ -e go ]; do sleep 0.02; done"
    sandbox = Sandbox(workspace, writable=True)
    run = asyncio.create_task(shell(sandbox, script, timeout_seconds=2 if ending == "timeout" else 60))
    await until((workspace / "started").exists)
    if ending == "timeout":
        assert (await run).content.startswith("Stopped: it ran for more than 2 seconds")
    elif ending == "exit":
        assert processes(mark)
        (workspace / "go").touch()
        assert (await run).status == "ok"
    else:
        run.cancel()
        await asyncio.wait([run])
    await until(lambda: not processes(mark))


async def test_memory_is_limited_for_one_process_and_for_all(workspace):
    sandbox = Sandbox(workspace, memory_bytes=128 * MIB)
    assert "MemoryError" in (await python(sandbox, "bytearray(200 << 20)")).content
    each = "python3 -c \"import time; kept = b'x' * (60 << 20); time.sleep(60)\""
    assert "more than 128 MiB" in (await shell(sandbox, f"{each} & {each} & {each} & wait")).content


@pytest.mark.parametrize("greed", ["kept = b'x' * (80 << 20)", "open('/tmp/x', 'wb').write(bytes(80 << 20))"])
async def test_commands_take_turns_at_memory_and_the_wait_is_not_their_time(workspace, greed):
    sandbox, mark = Sandbox(workspace, writable=True, pool=MemoryPool(64 * MIB)), new_id()
    oldest = asyncio.create_task(shell(sandbox, "touch began; until [ -e go ]; do sleep 0.02; done"))
    await until((workspace / "began").exists)
    script = f"import os, time\n{greed}\nwhile not os.path.exists('go'): time.sleep(0.02) # {mark}"
    greedy = asyncio.create_task(
        sandbox.run(RunCommand(command=["python3", "-c", script], timeout_seconds=3))
    )
    await until(lambda: any(each.status() == psutil.STATUS_STOPPED for each in processes(mark)))
    last = asyncio.create_task(shell(sandbox, "test -e go"))
    await asyncio.wait([greedy, last], timeout=3 if "kept" in greed else 0.3)
    (workspace / "go").touch()
    assert [result.status for result in await asyncio.gather(oldest, greedy, last)] == ["ok"] * 3


async def test_the_wait_for_memory_has_a_deadline(workspace):
    sandbox = Sandbox(workspace, writable=True, pool=MemoryPool(0, patience=0.2))
    with sandbox.pool.share(None), pytest.raises(Unavailable, match=r"waited 0\.2 s for memory"):
        await shell(sandbox, "touch new")
    assert (await shell(sandbox, "test ! -e new")).status == "ok"


async def test_disk_cannot_be_taken_without_writing_it(workspace):
    script = """
import fcntl, os, struct
file = os.open("taken", os.O_RDWR | os.O_CREAT)
try:
    fcntl.ioctl(file, 0x4030582A, struct.pack("hhqqiI16x", 0, 0, 0, 1 << 20, 0, 0))
except OSError as error:
    print(error.strerror)
os.system("fallocate --keep-size --length 1M taken 2> /dev/null")
print(os.fstat(file).st_blocks)
os.posix_fallocate(file, 0, 4096)
"""
    result = await python(Sandbox(workspace, writable=True), script)
    assert result.content == "Exit status 0.\nOperation not supported\n0\n"


async def test_no_file_becomes_set_user_id_or_set_group_id(workspace):
    script = """
import os
file, here = os.open("plain", os.O_RDWR | os.O_CREAT), os.open(".", os.O_RDONLY, 0o4755)
for mode in (0o4755, 0o2755, 0o755):
    for change in (
        lambda: os.chmod("plain", mode),
        lambda: os.chmod("plain", mode, dir_fd=here),
        lambda: os.fchmod(file, mode),
        lambda: os.open("opened", os.O_CREAT, mode),
        lambda: os.mknod("node", mode),
    ):
        try:
            change()
        except PermissionError:
            print(end="-")
        else:
            print(end="+")
"""
    result = await python(Sandbox(workspace, writable=True), script)
    assert result.content == "Exit status 0.\n----------+++++"


async def test_processes_are_limited(workspace):
    result = await shell(Sandbox(workspace, tasks=20), "for _ in $(seq 40); do sleep 60 & done; wait")
    assert ("more than 20 processes" if os.geteuid() == 0 else "fork") in result.content


async def test_output_keeps_its_ends_and_is_limited(workspace):
    content = (await shell(Sandbox(workspace), "echo first; seq 100000; echo last")).content
    assert content.startswith("Exit status 0.\nfirst\n")
    assert content.endswith("100000\nlast\n")
    assert len(content) < 32_100
    assert (await shell(Sandbox(workspace), "yes")).content.startswith("Stopped: it printed more than 16 MiB")


async def test_an_unknown_program_is_named(workspace):
    with pytest.raises(Unavailable, match="--help: No such file"):
        await Sandbox(workspace).run(RunCommand(command=["--help"]))


async def test_without_bubblewrap_nothing_runs(workspace, monkeypatch):
    monkeypatch.setenv("EVALUABLE_BWRAP", str(workspace / "absent"))
    with pytest.raises(Unavailable, match="no bubblewrap"):
        await shell(Sandbox(workspace, writable=True), "touch new")
    assert not (workspace / "new").exists()


async def test_an_allowed_server_is_reached_but_only_through_the_proxy():
    with website() as site:
        network = Network(allowed=[site.place])
        online = Sandbox(None, network=network)
        assert (await network.fetch_url(FetchUrl(url=f"{site.url}/a?to=/b"))).content == "HTTP 200\npage /b "
        assert "page /c" in (await python(online, GET, f"{site.url}/c")).content
        assert "page /tunnel sent" in (await python(online, TUNNEL, site.place)).content
        assert "ConnectionRefusedError" in (await python(online, DIRECT, site.port)).content
        assert "Connection refused" in (await python(Sandbox(None), GET, f"{site.url}/d")).content
        assert site.visits == ["/a", "/b", "/c", "/tunnel"]


@pytest.mark.parametrize("is_own", [False, True])
async def test_a_closed_server_is_not_reached_directly_by_name_or_by_redirect(is_own):
    with website() as site, website() as closed:
        own = [f"localhost:{closed.port}"] if is_own else []
        network = Network(allowed=[site.place, "127.0.0.0/8", *own], own=own)
        online = Sandbox(None, network=network)
        for url in (closed.url, f"http://localhost:{closed.port}", f"{site.url}/?to={closed.url}"):
            with pytest.raises(Forbidden, match="belongs to this service" if is_own else "internal address"):
                await network.fetch_url(FetchUrl(url=url))
            assert "403" in (await python(online, GET, url)).content
        assert "403" in (await python(online, TUNNEL, closed.place)).content
        assert (len(site.visits), closed.visits) == (2, [])


async def test_fetching_is_bounded_and_only_for_http(workspace):
    with website() as site:
        network = Network(allowed=[site.place])
        assert len((await network.fetch_url(FetchUrl(url=f"{site.url}/?times=500000"))).content) < 32_100
        for url in (f"file://{workspace}/given", f"{site.url}/?to=file://{workspace}/given", "no url"):
            with pytest.raises(Invalid, match="could not be fetched"):
                await network.fetch_url(FetchUrl(url=url))
