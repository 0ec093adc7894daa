"""Records the histories that are missing here, on a real stack: `python -m tests.histories.record`.

A history that is here stands for workflows in flight, so it is never replaced. For a new path through a
workflow, add a scene.
"""

import asyncio
import json
import re
import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from temporalio.client import WorkflowUpdateFailedError

from domain.evaluations.evaluations import EVALUATE_SAMPLES
from tests.runs import agent_with, playing, start
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel, refusal
from tests.stack import Stack, cases, eventually, ok
from tests.suggestions import written
from tests.things import DRAFT
from workflows.evaluations import SAMPLES_PER_WORKFLOW

FOLDER = Path(__file__).parent
RULE = "Repeat the request."


class Scenes:
    """Each public method plays one, and returns the id of its workflow."""

    def __init__(self, api, model, temporal):
        self._api, self._model, self._temporal = api, model, temporal
        self._obedient = model.script(lambda call: call.input if RULE in call.system else "No.")

    async def draft(self):
        request = {"description": "Review pull requests", "model": self._model.script(lambda call: DRAFT)}
        return await self._started("DraftAgent", request)

    async def evaluation(self):
        faults = iter([refusal(500)])
        name = self._model.script(lambda call: next(faults, call.input))
        return await self._started("EvaluateAgent", {"agent_id": self._api.new_agent(cases(4), model=name)})

    async def evaluation_cancelled(self):
        return await self._cancelled("evaluations", {})

    async def evaluation_in_parts(self):
        return self._api.evaluate(self._api.new_agent(cases(SAMPLES_PER_WORKFLOW + 3)))["workflow_id"]

    async def evaluation_last_part(self):
        await self.evaluation_in_parts()
        parts = self._temporal.list_workflows(f"WorkflowType = '{EVALUATE_SAMPLES}'")
        return min([part async for part in parts], key=lambda part: part.history_length or 10**6).id

    async def evaluation_of_trajectories(self):
        agent_id = agent_with(self._api, DEFAULT_MODEL, suite=cases(2, kind="trajectory"))
        return self._api.evaluate(agent_id)["workflow_id"]

    async def comparison(self):
        agent_id = self._api.new_agent(cases(3), model=self._obedient)
        self._api.edit(agent_id, definition={"constraints": [RULE]})
        return await self._started("CompareVersions", {"agent_id": agent_id, "base": 1, "candidate": 2})

    async def comparison_cancelled(self):
        return await self._cancelled("comparisons", {"candidate": {"prompt": "Else."}})

    async def model_comparison(self):
        request = {
            "agent_id": self._api.new_agent(cases(2)),
            "models": [DEFAULT_MODEL, self._obedient, "none"],
        }
        return await self._started("CompareModels", request | {"concurrency": 2})

    async def model_comparison_cancelled(self):
        return await self._cancelled("model-comparisons", {"models": [{}, {"temperature": 1}]})

    async def review_pending(self):
        return self._api.propose(self._api.new_agent())["workflow_id"]

    async def review_applied_after_unfit_signals(self):
        handle = self._temporal.get_workflow_handle(await self.review_pending())
        for decision in "nonsense", {"decided_by": "nobody"}, {"decided_by": self._api.subject}:
            await handle.signal("apply", decision)
        return handle.id

    async def review_applied_by_update(self):
        handle = self._temporal.get_workflow_handle(await self.review_pending())
        with suppress(WorkflowUpdateFailedError):
            await handle.execute_update("apply", {"decided_by": "nobody"})
        await handle.execute_update("apply", {"decided_by": self._api.subject})
        return handle.id

    async def run_cleaned_up(self):
        return start(self._api, self._api.new_agent())["workflow_id"]

    async def review_rejected_by_the_api(self):
        proposal = self._api.propose(self._api.new_agent())
        ok(self._api.post(f"/agents/{proposal['agent_id']}/proposals/{proposal['id']}/reject"))
        return proposal["workflow_id"]

    async def run_with_tools_and_delegation(self):
        task = "delegate", {"agent_id": self._api.new_agent(), "prompt": "Help."}
        script = playing([("write_file", {"path": "a", "content": "b"}), ("list_files", {})], [task, task])
        return start(self._api, agent_with(self._api, self._model.script(script)))["workflow_id"]

    async def run_cancelled(self):
        return await self._cancelled("runs", {"prompt": "Go."})

    async def improvement(self):
        changes = json.dumps({"changes": [{"problem": "It refuses.", "rule": RULE}]})
        agent_id = self._api.new_agent(cases(8), model=self._obedient)
        request = {"agent_id": agent_id, "proposer": {"model": self._model.script(lambda call: changes)}}
        return await self._started("ImproveAgent", request)

    async def improvement_cancelled(self):
        return await self._cancelled("improvements", {})

    async def coverage(self):
        agent_id = self._api.new_agent(cases(2), model=self._obedient, definition={"constraints": [RULE]})
        return await self._started("MeasureCoverage", {"agent_id": agent_id})

    async def coverage_cancelled(self):
        return await self._cancelled("coverage", {}, definition={"constraints": [RULE]})

    async def scoring(self):
        judge = self._model.script(lambda call: "pass")
        agent_id = self._api.new_agent(cases(2, checks=[{"type": "judge", "value": "It is polite."}]))
        route = f"/agents/{agent_id}/evaluations/{self._api.evaluate(agent_id, judge={'model': judge})['id']}"
        for sample in range(2):
            ok(self._api.put(f"{route}/cases/{sample}/labels/0", json={"meets": True}))
        request = {"agent_id": agent_id, "judge": {"model": judge, "temperature": 0}}
        return await self._started("ScoreJudge", request)

    async def generation(self):
        replies = iter([written("The same.")] * 2)
        agent_id = self._api.new_agent(model=self._model.script(lambda call: next(replies, written())))
        return await self._started("GenerateCases", {"agent_id": agent_id, "count": 5})

    async def generation_cancelled(self):
        return await self._cancelled("suggestions", {})

    async def webhook(self):
        """To the stack itself, which the network rules keep closed."""
        made = ok(self._api.post("/webhooks", json={"url": self._api.url, "types": ["note.*"]}))
        return ok(self._api.post(f"/webhooks/{made['id']}/test?wait=60"))["workflow_id"]

    async def erasure(self):
        return ok(self._api.post("/erasures?wait=60", json={"text": "nobody@example.com"}))["workflow_id"]

    async def judged_runs(self):
        agent_id = self._api.new_agent(definition={"constraints": [RULE]})
        judge = {"model": self._model.script(lambda call: '{"broken": [1]}')}
        ok(self._api.put(f"/agents/{agent_id}/monitoring", json={"share": 1, "judge": judge}))
        start(self._api, agent_id)
        eventually(lambda: self._api.every(f"/agents/{agent_id}/runs", "runs", broken=True))
        return f"judge-runs-{agent_id}"

    async def _started(self, workflow, request):
        workflow_id = f"{workflow}-started-directly"
        await self._temporal.start_workflow(workflow, request, id=workflow_id, task_queue="evaluable")
        return workflow_id

    async def _cancelled(self, collection, request, **fields):
        name = self._model.script(playing(threading.Event()))
        agent_id = self._api.new_agent(cases(8), model=name, **fields)
        workflow_id = ok(self._api.post(f"/agents/{agent_id}/{collection}", json=request))["workflow_id"]
        eventually(lambda: self._model.calls[name])
        await self._temporal.get_workflow_handle(workflow_id).cancel()
        return workflow_id


async def _history(handle, is_pending):
    while True:
        state = await handle.describe()
        busy = state.raw_description.pending_activities or state.raw_description.HasField(
            "pending_workflow_task"
        )
        if state.close_time or (is_pending and not busy):
            return await handle.fetch_history()
        await asyncio.sleep(0.05)


def _as_text(history):
    """One event a line, and nothing of the machine that recorded it."""
    events = ",\n".join(json.dumps(event) for event in history.to_json_dict()["events"])
    events = re.sub(rf"\d+@{re.escape(socket.gethostname())}", "process@host", events)
    events = re.sub(r'"stackTrace": "(?:[^"\\]|\\.)*"', '"stackTrace": ""', events)
    return f'{{"events": [\n{events}\n]}}\n'


async def _record(stack, model):
    temporal = await stack.temporal()
    scenes = Scenes(stack.http, model, temporal)
    for name in vars(Scenes):
        if not name.startswith("_") and not (file := FOLDER / f"{name}.json").exists():
            handle = temporal.get_workflow_handle(await getattr(scenes, name)())
            history = await _history(handle, is_pending=name.endswith("pending"))
            file.write_text(_as_text(history))
            print(f"{name}: {len(history.events)} events, {(await handle.describe()).status.name}")


def main():
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url}
        with Stack(folder, env) as stack:
            asyncio.run(_record(stack, model))


if __name__ == "__main__":
    main()
