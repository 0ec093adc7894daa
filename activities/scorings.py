from activities.base import Activities, implements, own_job
from activities.llm.faults import CallFailed, ProviderGone, ProviderRefused
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.base import storable
from domain.errors import NotFound
from domain.evaluations.judge import SCHEMA, JudgeReply
from domain.evaluations.usage import Account
from domain.judges.scorings import (
    BEGIN_SCORING,
    CANCEL_SCORING,
    FINISH_SCORING,
    GRADE_LABELLED,
    ScoredAnswer,
    ScoreJudgeInput,
    Scoring,
    ScoringPlan,
)
from services.judges import scorings


class ScoringActivities(Activities):
    lifecycle = scorings.lifecycle

    @implements(BEGIN_SCORING)
    async def begin(self, request: ScoreJudgeInput) -> ScoringPlan:
        async with self._backend.transaction() as tx:
            scoring = await own_job(tx, scorings.lifecycle, scorings.start, request, request.scoring_id)
            try:
                if scoring.status == "running" and scoring.judge_digest is None:
                    judge = self._models.resolve_judge(
                        scoring.judge, await scorings.judged_model(tx, scoring)
                    )
                    scoring = await scorings.pin(tx, scoring, judge)
            except (ProviderRefused, NotFound) as error:
                scoring = await scorings.end(tx, scoring.id, "failed", error.message)
        return ScoringPlan(scoring_id=scoring.id, agent_id=scoring.agent_id, answers=scoring.total)

    @implements(GRADE_LABELLED)
    async def grade(self, task: ScoredAnswer) -> bool:
        async with self._backend.reading() as tx:
            scoring = await scorings.load(tx, task.scoring_id)
            messages = await scorings.question(tx, scoring, task)
        if scoring.status != "running" or not messages:
            return scoring.status == "running"
        account = Account("judge", scoring.agent_id, scoring.org_unit_id)
        request = Request(
            scoring.judge, messages, account, scoring.id, schema=SCHEMA, evaluation_id=scoring.id
        )
        meets, error = None, None
        try:
            reply, _ = await ask_for(JudgeReply, self._models, request)
            meets = reply.verdict == "pass"
        except (ProviderRefused, ProviderGone) as fault:
            async with self._backend.transaction() as tx:
                await scorings.end(tx, scoring.id, "failed", fault.message)
            return False
        except CallFailed as fault:
            error = storable(str(fault))
        async with self._backend.transaction() as tx:
            return await scorings.save(tx, task, meets, error)

    @implements(FINISH_SCORING)
    async def finish(self, scoring_id: str) -> Scoring:
        async with self._backend.transaction() as tx:
            return await scorings.finish(tx, scoring_id)

    @implements(CANCEL_SCORING)
    async def cancel(self, scoring_id: str) -> str:
        return await self._record_cancellation(scorings.lifecycle, scoring_id)
