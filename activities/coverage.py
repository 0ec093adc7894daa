from activities.base import Activities, implements, own_job
from activities.llm.faults import ProviderRefused
from domain.verdicts.coverage import (
    BEGIN_COVERAGE,
    CANCEL_COVERAGE,
    PLAN_COVERAGE_ROUND,
    CoveragePlan,
    CoverageRound,
    MeasureCoverageInput,
)
from services.verdicts import coverage, coverage_rounds


class CoverageActivities(Activities):
    lifecycle = coverage.lifecycle

    @implements(BEGIN_COVERAGE)
    async def begin(self, request: MeasureCoverageInput) -> CoveragePlan:
        async with self._backend.transaction() as tx:
            state = await own_job(tx, coverage.lifecycle, coverage.start, request, request.coverage_id)
            try:
                if state.status == "running" and state.judge_digest is None:
                    base = self._models.resolve(state.base)
                    await coverage_rounds.pin(tx, state, base, self._models.resolve_judge(state.judge, base))
            except ProviderRefused as error:
                await coverage.end(tx, state.id, "failed", error.message)
            return await coverage_rounds.plan(tx, CoverageRound(coverage_id=state.id, number=1))

    @implements(PLAN_COVERAGE_ROUND)
    async def plan_round(self, round_: CoverageRound) -> CoveragePlan:
        async with self._backend.transaction() as tx:
            return await coverage_rounds.plan(tx, round_)

    @implements(CANCEL_COVERAGE)
    async def cancel(self, coverage_id: str) -> str:
        return await self._record_cancellation(coverage.lifecycle, coverage_id)
