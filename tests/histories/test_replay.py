"""A worker of today's code must be able to carry on each workflow that an earlier one began."""

import json
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from services.runtime.temporal import DATA_CONVERTER
from worker import registry

FILES = sorted(Path(__file__).parent.glob("*.json"))


def beginning(file):
    return json.loads(file.read_text())["events"][0]["workflowExecutionStartedEventAttributes"]


async def replay(file, workflows=registry.WORKFLOWS, runner=registry.WORKFLOW_RUNNER):
    history = WorkflowHistory.from_json(beginning(file)["workflowId"], file.read_text())
    replayer = Replayer(workflows=workflows, workflow_runner=runner, data_converter=DATA_CONVERTER)
    await replayer.replay_workflow(history)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
async def test_a_history_replays(file):
    await replay(file)


def test_every_workflow_has_a_history():
    """If this fails, add a scene to record.py and run it."""
    recorded = {beginning(file)["workflowType"]["name"] for file in FILES}
    assert recorded == {getattr(each, "__temporal_workflow_definition").name for each in registry.WORKFLOWS}


@workflow.defn(name="ReviewProposal")
class Rewritten:
    @workflow.run
    async def run(self, request):
        await workflow.sleep(1)


async def test_a_changed_workflow_is_caught():
    with pytest.raises(workflow.NondeterminismError):
        await replay(
            Path(__file__).with_name("review_pending.json"), [Rewritten], UnsandboxedWorkflowRunner()
        )
