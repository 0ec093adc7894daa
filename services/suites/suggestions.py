"""Reading, editing, accepting and dropping suggestions. The agent's lock makes the changes take turns."""

from domain.access.actors import Actor
from domain.errors import Conflict, NotFound
from domain.paging import Page
from domain.suites.cases import Case
from domain.suites.suggestions import (
    Decided,
    Selection,
    Suggestion,
    SuggestionQuery,
    SuggestionStatus,
    as_accepted,
)
from domain.suites.suites import prepare, require_tools
from services.access import events
from services.agents import agents
from services.runtime.backend import Tx
from services.suites import generations, suites
from store.suites import suggestions
from store.suites import suites as suite_store


async def page(tx: Tx, actor: Actor, agent_id: str, query: SuggestionQuery) -> Page[Suggestion]:
    await agents.find(tx, actor, agent_id)
    return await suggestions.page(tx, agent_id, query)


async def count_pending(tx: Tx, actor: Actor, agent_id: str) -> int:
    await agents.find(tx, actor, agent_id)
    return await suggestions.count_pending(tx, agent_id)


async def get(tx: Tx, actor: Actor, agent_id: str, suggestion_id: str) -> Suggestion:
    await agents.find(tx, actor, agent_id)
    if found := await suggestions.get(tx, agent_id, suggestion_id):
        return found
    raise _missing(suggestion_id)


async def edit(
    tx: Tx, actor: Actor, agent_id: str, suggestion_id: str, case: Case, if_match: str | None = None
) -> Suggestion:
    agent = await agents.find_to_change(tx, actor, agent_id)
    suggestion = await get(tx, actor, agent_id, suggestion_id)
    if suggestion.status != "pending":
        raise Conflict(
            "{subject} has already accepted or dropped this suggestion.",
            subject=suggestion.decided_by,
            code="already_decided",
        )
    agents.require_match(if_match, suggestion.revision)
    require_tools(prepare([case]), agent)
    if case != suggestion.case:
        await suggestions.set_case(tx, suggestion_id, case)
        await events.record(tx, actor.subject, "agent.suggestions.edited", agent_id, ids=[suggestion_id])
    return await get(tx, actor, agent_id, suggestion_id)


async def accept(tx: Tx, actor: Actor, agent_id: str, selection: Selection) -> Decided:
    await agents.find_to_change(tx, actor, agent_id)
    actor.require_human()
    pending, already = await _decide(tx, actor, agent_id, selection, "accepted")
    suite = await suites.summary(tx, actor, agent_id)
    if pending:
        names = await suite_store.names(
            tx, agent_id, await suite_store.case_ids(tx, agent_id, suite.revision)
        )
        cases = list(as_accepted((each.case for each in pending), names))
        await suites.merge_cases(tx, actor, agent_id, prepare(cases))
        suite = await suites.summary(tx, actor, agent_id)
    return Decided(ids=[each.id for each in pending], already=already, suite=suite)


async def drop(tx: Tx, actor: Actor, agent_id: str, selection: Selection) -> Decided:
    await agents.find_to_change(tx, actor, agent_id)
    pending, already = await _decide(tx, actor, agent_id, selection, "dropped")
    suite = await suites.summary(tx, actor, agent_id)
    return Decided(ids=[each.id for each in pending], already=already, suite=suite)


async def _decide(
    tx: Tx, actor: Actor, agent_id: str, selection: Selection, status: SuggestionStatus
) -> tuple[list[Suggestion], dict[str, SuggestionStatus]]:
    """Marks those that are pending. Returns them, and the status of the others."""
    if selection.generation_id:
        await generations.get(tx, actor, agent_id, selection.generation_id)
    found = await suggestions.selected(tx, agent_id, selection)
    if unknown := set(selection.ids) - {each.id for each in found}:
        raise _missing(min(unknown))
    pending = [each for each in found if each.status == "pending"]
    if ids := [each.id for each in pending]:
        await suggestions.decide(tx, ids, status, actor.subject)
        await events.record(tx, actor.subject, f"agent.suggestions.{status}", agent_id, ids=ids)
    return pending, {each.id: each.status for each in found if each.status != "pending"}


def _missing(suggestion_id: str) -> NotFound:
    return NotFound("There is no suggestion “{id}”.", id=suggestion_id)
