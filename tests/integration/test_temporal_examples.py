"""Runs the commands in docs/temporal.md, as they are written there."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

from stack.programs import program
from tests.stack import Stack, cases, ok
from tests.things import DRAFT
from worker import registry

PAGE = (Path(__file__).parents[2] / "docs/temporal.md").read_text()
COMMANDS = [each for block in re.findall(r"```sh\n(.*?)```", PAGE, re.S) for each in block.split("\n\n")]


def test_every_workflow_is_described():
    assert [each for each in registry.WORKFLOWS if f"`{each.__name__}`" not in PAGE] == []


def test_each_example_works(tmp_path, stack_env, model):
    name = model.script(lambda call: DRAFT if "response_format" in call.body else call.input)
    folder = asyncio.run(program("temporal")).parent
    with Stack(tmp_path, stack_env | {"EVALUABLE_MODEL": name}) as stack:
        api = stack.http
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
            assert set(re.findall(r"`(\w+)`", promised[re.search(r"--type (\w+)", command)[1]])) <= set(
                result
            )
        assert ok(api.get("/agents/support/proposals/shorter"))["status"] == "applied"
        assert ok(api.get("/agents/support/proposals/longer"))["status"] == "rejected"
        assert "nightly-support" in said[-2]
        assert "4 of 4 done" in said[-1]
