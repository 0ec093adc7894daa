from activities.base import Activities, implements, own_job
from activities.llm.faults import CallFailed, ProviderGone, ProviderRefused
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.errors import Invalid
from domain.evaluations.usage import Account
from domain.suites import writer
from domain.suites.generations import (
    BEGIN_GENERATION,
    CANCEL_GENERATION,
    END_GENERATION,
    WRITE_CASE,
    Attempt,
    GenerateCasesInput,
    Generation,
    GenerationPlan,
    Outcome,
)
from services.suites import generations


class GenerationActivities(Activities):
    lifecycle = generations.lifecycle

    @implements(BEGIN_GENERATION)
    async def begin(self, request: GenerateCasesInput) -> GenerationPlan:
        async with self._backend.transaction() as tx:
            state = await own_job(
                tx, generations.lifecycle, generations.start, request, request.generation_id
            )
            await generations.pin(tx, state, self._models.defaults.resolve(state.writer))
        return GenerationPlan(generation_id=state.id, agent_version=state.agent_version, count=state.count)

    @implements(WRITE_CASE)
    async def write(self, attempt: Attempt) -> Outcome:
        async with self._backend.reading() as tx:
            state = await generations.load(tx, attempt.generation_id)
            if outcome := await generations.settled(tx, state, attempt):
                return outcome
            slot = state.slot(attempt)
            earlier = await generations.inputs_to_avoid(tx, state, attempt)
        request = Request(
            state.writer,
            writer.messages(state.brief, slot, earlier),
            Account("generation", state.agent_id, state.org_unit_id),
            state.id,
            schema=writer.schema(state.brief),
            evaluation_id=state.id,
        )
        try:
            written, _ = await ask_for(writer.Written, self._models, request, tries=2)
            case = written.as_case(state.brief, slot)
        except (CallFailed, Invalid) as error:
            async with self._backend.transaction() as tx:
                await generations.note_trouble(tx, state.id, error.message)
            return "hopeless" if isinstance(error, ProviderRefused | ProviderGone) else "missed"
        async with self._backend.transaction() as tx:
            return await generations.keep(tx, attempt, case)

    @implements(END_GENERATION)
    async def end(self, generation_id: str) -> Generation:
        async with self._backend.transaction() as tx:
            return await generations.conclude(tx, generation_id)

    @implements(CANCEL_GENERATION)
    async def cancel(self, generation_id: str) -> str:
        return await self._record_cancellation(generations.lifecycle, generation_id)
