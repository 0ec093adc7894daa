"""An improvement's record, from its start to its end. services/stages.py has what happens in between."""

from math import ceil
from statistics import fmean

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import replace
from domain.errors import Conflict, Invalid, NotFound
from domain.evaluations.usage import Usage
from domain.jobs import Ending, Origin, OutboxEntry
from domain.paging import Page, Paging
from domain.proposals.improvements import (
    FEWEST_CASES,
    IMPROVE_AGENT,
    Improvement,
    ImprovementState,
    NewImprovement,
    Split,
)
from domain.suites.cases import Case
from domain.suites.suites import SuiteSummary
from services.access import events
from services.agents import agents
from services.evaluations import evaluations
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store import suites
from store.evaluations import evaluations as evaluation_store
from store.proposals import improvements

spend = improvements.spend

# Enough to measure the smallest suite, try a change, and confirm one held-back case.
_FEWEST_ANSWERS = 60
_CASES_TO_ESTIMATE_BY = 100


async def start(tx: Tx, actor: Actor, agent_id: str, new: NewImprovement, origin: Origin) -> Improvement:
    agent = await agents.find(tx, actor, agent_id, "writer")
    improvement_id, is_new = await outbox.claim(tx, actor, origin, IMPROVE_AGENT, agent_id, new)
    if not is_new:
        return (await load(tx, improvement_id)).record
    suite = await suites.current(tx, agent_id)
    _require_improvable(agent, suite)
    some = sorted(await suites.case_ids(tx, agent_id, suite.revision))[:_CASES_TO_ESTIMATE_BY]
    calls_per_case = fmean(_calls(case, agent) for case in (await suites.by_ids(tx, agent_id, some)).values())
    if new.budget < (needed := ceil(_FEWEST_ANSWERS * calls_per_case)):
        raise Invalid(
            "budget: a verdict on this suite takes at least {needed} model calls.",
            needed=needed,
            code="budget_too_small",
        )
    workflow_id = origin.workflow_id or f"improvement-{agent_id}-{improvement_id}"
    await improvements.add(
        tx,
        {
            **new.model_dump(include=set(NewImprovement.model_fields)),
            "id": improvement_id,
            "workflow_id": workflow_id,
            "author": actor.subject,
            "org_unit_id": actor.org_unit_id,
            "agent_id": agent_id,
            "agent_version": agent.definition_version,
            "agent": agent.settable(),
            "suite_revision": suite.revision,
            "cases": suite.size,
            "calls_per_case": calls_per_case,
            "stage": "measuring",
            "split": Split(),
            "shown": [],
            "candidates": [],
            "usage": Usage(),
        },
    )
    job = OutboxEntry(
        workflow=IMPROVE_AGENT,
        workflow_id=workflow_id,
        record_id=improvement_id,
        input={"agent_id": agent_id, "improvement_id": improvement_id},
        summary=f"Improve version {agent.definition_version} of {agent_id}",
        agent_id=agent_id,
        agent_version=agent.definition_version,
    )
    await outbox.start(tx, job, origin)
    return await _announce(tx, improvement_id, "started")


async def load(tx: Tx, improvement_id: str, *, lock: bool = False) -> ImprovementState:
    if improvement := await improvements.get(tx, improvement_id, lock=lock):
        return improvement
    raise NotFound("There is no improvement “{id}”.", id=improvement_id)


async def get(tx: Tx, actor: Actor, agent_id: str, improvement_id: str) -> Improvement:
    agent = await agents.find(tx, actor, agent_id)
    improvement = (await load(tx, improvement_id)).record
    if improvement.agent_id != agent_id or not actor.sees_proposal(
        improvement.org_unit_id, agent.org_unit_id
    ):
        raise NotFound("There is no improvement “{id}”.", id=improvement_id)
    if improvement.status == "running":
        parts = await evaluation_store.children(tx, improvement.comparison_id or improvement_id)
        stall = next((each.waiting_on for each in parts if each.waiting_on), None)
        improvement = replace(improvement, waiting_on=stall)
    return await outbox.with_waiting_on(tx, improvement)


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Improvement]:
    await agents.find(tx, actor, agent_id)
    return await improvements.page(tx, actor, agent_id, paging)


async def cancel(tx: Tx, actor: Actor, agent_id: str, improvement_id: str) -> Improvement:
    agent = await agents.find(tx, actor, agent_id, "writer")
    improvement = await get(tx, actor, agent_id, improvement_id)
    actor.require_may_cancel(improvement.org_unit_id, agent.org_unit_id)
    if improvement.status != "running":
        raise Conflict("The improvement has already ended.", code="already_ended")
    cancelled = await abandon(tx, improvement_id, "cancelled", f"Cancelled by {actor.subject}.")
    await outbox.stop(tx, improvement_id)
    return cancelled


async def abandon(tx: Tx, improvement_id: str, ending: Ending, error: str) -> Improvement:
    """Ends the record and all that it started, unless it has ended before."""
    improvement = await load(tx, improvement_id, lock=True)
    if improvement.status != "running":
        return improvement.record
    await evaluations.finish_children(tx, improvement_id, ending, error)
    if improvement.comparison_id:
        await comparisons.abandon(tx, improvement.comparison_id, ending, error)
    return await close(tx, improvement, ending, error=error)


async def close(tx: Tx, improvement: ImprovementState, status: str, **values: object) -> Improvement:
    used = [each.usage for each in await evaluation_store.children(tx, improvement.id)]
    if improvement.comparison_id:
        used.append((await comparisons.load(tx, improvement.comparison_id)).usage)
    await improvements.close(tx, improvement.id, status=status, usage=sum(used, improvement.usage), **values)
    return await _announce(tx, improvement.id, status)


def _require_improvable(agent: Agent, suite: SuiteSummary) -> None:
    if agent.is_hand_written:
        raise Conflict(
            "This agent's prompt is written by hand, so new rules would have no effect. "
            "Rebuild it into a definition, or clear the hand-written text.",
            code="prompt_is_hand_written",
        )
    if suite.size < FEWEST_CASES:
        raise Invalid(
            "The suite is too small to hold cases back: it has {size}, and needs at least {needed}.",
            size=suite.size,
            needed=FEWEST_CASES,
            code="suite_too_small",
        )


def _calls(case: Case, agent: Agent) -> int:
    turns = agent.max_turns if case.kind == "trajectory" else 1
    return turns + sum(check.type == "judge" for check in case.checks)


async def _announce(tx: Tx, improvement_id: str, what: str) -> Improvement:
    improvement = (await load(tx, improvement_id)).record
    await events.record(
        tx,
        improvement.author,
        f"agent.improvement.{what}",
        improvement.agent_id,
        improvement.org_unit_id,
        improvement_id=improvement_id,
        version=improvement.agent_version,
        **improvement.model_dump(include={"outcome", "proposal_id"}),
    )
    return improvement
