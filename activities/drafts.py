from activities.base import Activities, implements, this_workflow
from activities.llm.faults import CallFailed, ProviderRefused, RequestRefused
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.agents.definitions import ModelSettings
from domain.agents.drafting import SCHEMA, DraftReply, messages
from domain.agents.drafts import BEGIN_DRAFT, WRITE_DRAFT, Draft, DraftAgentInput
from domain.base import replace
from domain.evaluations.usage import Account
from services.access import users
from services.agents import drafts


class DraftActivities(Activities):
    lifecycle = drafts.lifecycle

    @implements(BEGIN_DRAFT)
    async def begin(self, request: DraftAgentInput) -> str:
        async with self._backend.transaction() as tx:
            actor = await users.actor_named(tx, request.actor)
            return (await drafts.start(tx, actor, request, this_workflow())).id

    @implements(WRITE_DRAFT)
    async def write(self, draft_id: str) -> Draft:
        async with self._backend.reading() as tx:
            draft = await drafts.lifecycle.load(tx, draft_id)
        if draft.status != "running":
            return draft
        asked = draft.request
        try:
            settings = self._models.resolve(ModelSettings(provider=asked.provider, model=asked.model))
            try:
                # Left to itself, Ollama samples at 1.0, where a small model strays from the description.
                reply = await self._ask(draft, replace(settings, temperature=0))
            except (ProviderRefused, RequestRefused):  # Reasoning models take no temperature.
                reply = await self._ask(draft, settings)
        except CallFailed as error:
            async with self._backend.transaction() as tx:
                return await drafts.lifecycle.end_with_workflow(tx, draft_id, "failed", error.message)
        async with self._backend.transaction() as tx:
            return await drafts.complete(
                tx, draft, reply.tidied(draft.brief, asked.final, str(settings.model), asked.answers)
            )

    async def _ask(self, draft: Draft, settings: ModelSettings) -> DraftReply:
        account = Account("draft", draft.request.agent_id, draft.org_unit_id)
        request = Request(
            settings,
            messages(draft.brief, draft.request.final, draft.request.answers),
            account,
            draft.id,
            schema=SCHEMA,
        )
        return (await ask_for(DraftReply, self._models, request))[0]
