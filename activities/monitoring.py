from temporalio import activity

from activities.base import Activities, implements
from activities.llm.faults import CallFailed, ProviderGone, ProviderRefused, RequestRefused
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.errors import Conflict
from domain.evaluations.usage import Account
from domain.messages import Message
from domain.monitoring.monitoring import DRAW_RUNS, JUDGE_RUN, Drawn, workflow_id
from services.monitoring import monitoring

# A provider's words about one call may quote the run, which not all who see the agent may read.
_GONE = Message("No call to the judge got through.", ProviderGone.code)
_REFUSED = Message(
    "The judge's provider refused a run. It may be too long for the model.", RequestRefused.code
)
_UNUSABLE = Message("The judge gave no usable reply for a run.", CallFailed.code)


class MonitoringActivities(Activities):
    @implements(DRAW_RUNS)
    async def draw(self, agent_id: str) -> Drawn:
        if activity.info().workflow_id != workflow_id(agent_id):
            raise Conflict("This workflow's id must be {id}.", id=workflow_id(agent_id))
        async with self._backend.transaction() as tx:
            return Drawn(run_ids=await monitoring.next_round(tx, agent_id))

    @implements(JUDGE_RUN)
    async def judge(self, run_id: str) -> bool:
        async with self._backend.reading() as tx:
            task = await monitoring.task(tx, run_id)
        if task is None:
            return False
        run, question = task.run, task.question
        account = Account("judge", run.agent_id, run.org_unit_id)
        try:
            judge = self._models.resolve_judge(task.judge, task.judged)
            request = Request(
                judge, question.messages, account, workflow_id(run.agent_id), (), question.schema
            )
            reply, _ = await ask_for(question.shape, self._models, request)
        except (ProviderRefused, ProviderGone) as fault:
            async with self._backend.transaction() as tx:
                await monitoring.pause(tx, run, _GONE if isinstance(fault, ProviderGone) else fault.message)
            return False
        except CallFailed as fault:
            async with self._backend.transaction() as tx:
                cause = _REFUSED if isinstance(fault, RequestRefused) else _UNUSABLE
                await monitoring.give_up(tx, run.agent_id, run.id, cause)
            return False
        async with self._backend.transaction() as tx:
            return await monitoring.save(tx, task, question.broken(reply))
