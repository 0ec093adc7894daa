"""In the real sandbox. Every server and file that a check aims at is the test's own."""

import socket
import sysconfig
from pathlib import Path

import pytest

from activities.graders.python import run_python_checks
from domain.errors import Invalid, Unavailable
from domain.evaluations.results import Answer
from domain.suites.cases import Case
from services.runs.workspaces import private_folders, require_usable
from stack.programs import program

REACH = """
import os, socket

def connects(port):
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", port)) == 0

def check(answer, case):
    own = case["metadata"]
    found = [connects(own["port"]), os.path.exists(own["file"]), "CHECK_SECRET" in os.environ]
    return any(found), repr(found)
"""


@pytest.fixture(autouse=True)
async def bubblewrap(monkeypatch):
    monkeypatch.setenv("EVALUABLE_BWRAP", str(await program("bwrap")))


async def run(*sources, answer="Lima", seconds=60, **fields):
    case = Case(input="Well?", checks=[{"type": "python", "value": each} for each in sources], **fields)
    private = private_folders("postgresql://localhost/evaluable")
    return [
        (each.passed, each.reason)
        for each in await run_python_checks(case, Answer(answer=answer), private, seconds)
    ]


async def test_each_function_gets_the_whole_answer_and_its_own_copy_of_the_case():
    imports = "import dataclasses, decimal, hashlib, sqlite3, zlib\n"
    outcomes = await run(
        imports + "def check(answer): print('[[true, \"\"]]'); return len(answer) < 1_000_000",
        "def check(answer, case): return case['vars'].pop('city') == answer[:4], 'é' * 1000",
        "def check(answer, case): return True, case['vars']['city'] + case['expected']",
        answer="Лима" * 250_000,
        vars={"city": "Лима"},
        expected="!",
    )
    assert outcomes == [(False, ""), (True, "é" * 600), (True, "Лима!")]


async def test_a_check_reaches_neither_the_network_nor_the_hosts_files(tmp_path, monkeypatch):
    (file := tmp_path / "secret").write_text("secret")
    monkeypatch.setenv("CHECK_SECRET", "secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        own = {"port": server.getsockname()[1], "file": str(file)}
        assert await run(REACH, metadata=own) == [(False, "[False, False, False]")]
        # Outside the sandbox the same function finds all three.
        exec(REACH, outside := {})
        assert outside["check"]("", {"metadata": own}) == (True, "[True, True, True]")


def test_the_standard_library_is_no_workspace_and_is_not_hidden():
    """In the Docker image it is also that of the `python3` which commands run."""
    library, private = (
        Path(sysconfig.get_path("stdlib")).resolve(),
        private_folders("postgresql:///evaluable"),
    )
    assert not any(map(library.is_relative_to, private))
    with pytest.raises(Invalid, match="overlaps"):
        require_usable(library, private)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", "line 3: ZeroDivisionError"),
        ("return 'no'", "must return a bool.*'no'"),
        ("return", "returned None"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(0)", "Exit status 0"),
        ("os.abort()", "Exit status 134"),
        ("return bool(bytearray(2**30))", "MemoryError"),
    ],
)
async def test_a_check_that_gives_no_verdict_is_an_error(body, cause):
    with pytest.raises(Invalid, match=cause):
        await run("def check(answer): return True", f"import os, sys\ndef check(answer):\n    {body}")


async def test_a_check_that_hangs_is_an_error():
    with pytest.raises(Invalid, match=r"more than 0\.3 seconds"):
        await run("def check(answer):\n    while True: pass", seconds=0.3)


async def test_nothing_runs_without_a_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALUABLE_BWRAP", str(tmp_path / "absent"))
    with pytest.raises(Unavailable, match="no bubblewrap"):
        await run(f"def check(answer): return bool(open({str(tmp_path / 'ran')!r}, 'w'))")
    assert not (tmp_path / "ran").exists()
