"""Runs the commands in docs/temporal.md, as they are written there."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest

from stack.programs import program
from tests.scripted_model import DEFAULT_MODEL, echo
from tests.stack import cases, ok
from tests.things import DRAFT
from worker import registry

PAGE = (Path(__file__).parents[2] / "docs/temporal.md").read_text()
COMMANDS = [each for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S) for each in block.split("\n\n")]


def test_every_workflow_is_described():
    assert [each for each in registry.WORKFLOWS if f"`{each.__name__}`" not in PAGE] == []


@pytest.fixture
def _default_model_drafts(model):
    model.script(lambda call: DRAFT if "response_format" in call.body else echo(call), DEFAULT_MODEL)
    yield
    model.script(echo, DEFAULT_MODEL)


@pytest.mark.usefixtures("_default_model_drafts")
def test_each_example_works(api, stack, tmp_path):
    folder = asyncio.run(program("temporal")).parent
    api.edit(api.new_agent(cases(4), id="support"), description="Helps customers.")
    env = {
        "PATH": f"{folder}:{stack.env['PATH']}",
        "HOME": str(tmp_path),
        "TEMPORAL_ADDRESS": stack.client["temporal_address"],
    }
    said = []
    for command in COMMANDS:
        done = subprocess.run(["sh", "-c", command], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        said.append(done.stdout)

    promised = dict(re.findall(r"^\| \[`(\w+)`\].*\|(.*)\|$", PAGE, re.M))
    for command, output in zip(COMMANDS[:6], said, strict=False):
        result = json.loads(re.search(r"Result +({.*})", output)[1])
        assert result["status"] == "completed"
        assert set(re.findall(r"`(\w+)`", promised[re.search(r"--type (\w+)", command)[1]])) <= set(result)
    assert ok(api.get("/agents/support/proposals/shorter"))["status"] == "applied"
    assert ok(api.get("/agents/support/proposals/longer"))["status"] == "rejected"
    assert "nightly-support" in said[-2]
    assert "4 of 4 done" in said[-1]
