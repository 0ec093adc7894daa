"""A run's turn: one model call, whose reply or failure goes on record, and what a case's user says to it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from activities.llm.classification import ToolsUnsupported
from activities.llm.client import Models
from activities.llm.faults import CallFailed, ProviderGone, ProviderRefused
from activities.llm.request import Request
from activities.sampler import stop_evaluation
from activities.simulated_user import users_turn
from domain.agents.definitions import ModelSettings
from domain.base import replace
from domain.errors import Forbidden
from domain.evaluations.providers import CallContext
from domain.evaluations.replies import Reply, ToolCall
from domain.evaluations.usage import Account, Purpose, Usage
from domain.runs.runs import RunState
from domain.runs.tools import Grant
from domain.runs.transcripts import Entry, NewEntry, model_messages
from services.runs import runs, tools, transcripts
from services.runtime.backend import Backend

_NO_TOOLS = NewEntry(role="notice", content="This model cannot call tools, so this run has none.")


class Turns:
    def __init__(self, backend: Backend, models: Models) -> None:
        self._backend, self._models = backend, models

    async def take(self, run: RunState, entries: list[Entry], position: int) -> list[ToolCall]:
        """The calls to make, which are none if the run has ended or a case's user went on."""
        earlier, stored = entries[:position], entries[position:]
        try:
            said = stored[0] if stored else await self._ask_model(run, earlier)
            if said is None or said.tool_calls or len(stored) > 1:
                return said.tool_calls if said else []
            message, used = await self._ask_user(run, earlier, said)
        except (CallFailed, Forbidden) as error:
            async with self._backend.transaction() as tx:
                await runs.end(tx, run.id, "failed", error.message)
            if run.setting.evaluation_id and isinstance(error, ProviderRefused | ProviderGone):
                await stop_evaluation(self._backend, run.setting.evaluation_id, error)
            return []
        async with self._backend.transaction() as tx:
            await transcripts.record_user(tx, run, position + 1, said.content, message, used)
        return []

    async def _ask_model(self, run: RunState, entries: list[Entry]) -> NewEntry | None:
        async with self._backend.reading() as tx:
            grant = await tools.grant(tx, run)
        notices, reply = await self._reply(run, grant, entries)
        user = run.setting.staging.user
        awaits_user = user is not None and user.may_go_on(run.steps(entries))
        async with self._backend.transaction() as tx:
            return await transcripts.record_reply(
                tx, run, len(entries), reply, notices, awaits_user=awaits_user
            )

    async def _ask_user(
        self, run: RunState, earlier: list[Entry], answer: NewEntry
    ) -> tuple[str | None, Usage]:
        user, judge = run.setting.staging.user, run.setting.staging.judge
        assert user
        request = partial(_request, run, "judge", judge)
        return await users_turn(
            user, run.opening(earlier), [*run.steps(earlier), answer], self._models, request
        )

    async def _reply(self, run: RunState, grant: Grant, entries: list[Entry]) -> tuple[list[NewEntry], Reply]:
        try:
            return [], await self._models.ask(_agents_request(run, grant, entries))
        except ToolsUnsupported:
            # The model can still answer, unless it was given things to work on.
            if run.workspace or run.mcp_tools or run.setting.trial:
                raise
        reply = await self._models.ask(replace(_agents_request(run, grant, [*entries, _NO_TOOLS]), tools=()))
        return [_NO_TOOLS], replace(reply, tool_calls=[])


def _agents_request(run: RunState, grant: Grant, entries: Sequence[NewEntry]) -> Request:
    offered = {name: tool for name, tool in run.tools.items() if not grant.denial(tool)} | run.mocked_tools
    purpose: Purpose = "evaluation" if run.setting.evaluation_id else "run"
    return replace(
        _request(run, purpose, run.variant.settings, model_messages(entries, grant.capabilities)),
        tools=[tool.as_offered() for tool in offered.values()],
        context=CallContext(agent_id=run.agent_id, version=run.agent_version, vars=run.setting.vars),
    )


def _request(
    run: RunState, purpose: Purpose, settings: ModelSettings, messages: Sequence[dict[str, Any]]
) -> Request:
    return Request(
        settings,
        messages,
        Account(purpose, run.agent_id, run.org_unit_id),
        run.id,
        evaluation_id=run.setting.evaluation_id,
        improvement_id=run.setting.improvement_id,
    )
