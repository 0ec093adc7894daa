"""An improvement's record, from its start to its end. improvement_steps.py has what happens in between."""

from collections.abc import Mapping
from math import ceil
from statistics import fmean

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.base import replace
from domain.errors import Invalid
from domain.jobs import Identity, WaitingOn
from domain.messages import phrase
from domain.paging import Page, Paging
from domain.proposals.improvements import (
    FEWEST_CASES,
    IMPROVE_AGENT,
    Improvement,
    ImprovementState,
    NewImprovement,
)
from domain.suites.cases import Case
from domain.suites.checks import JUDGED_CHECKS
from services.agents import agents, variants
from services.agents.pinning import require_skills
from services.evaluations import evaluations
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.verdicts import comparisons
from store.proposals import improvements
from store.suites import suites

spend = improvements.spend

# Enough to measure the smallest suite, try a change, and confirm one held-back case.
_FEWEST_ANSWERS = 60
_CASES_TO_ESTIMATE_BY = 100


class _Lifecycle(Lifecycle[ImprovementState]):
    workflow, table = IMPROVE_AGENT, improvements.table
    noun, event_prefix = "improvement", "agent.improvement"
    missing = phrase("There is no improvement “{id}”.")
    already_ended = phrase("The improvement has already ended.")
    events_are_private = True

    def describe(self, job: Improvement) -> tuple[str, int | None]:
        return f"Improve version {job.agent_version} of {job.agent_id}", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: Improvement, agent: Agent) -> bool:
        return actor.sees_proposal(job.org_unit_id, agent.org_unit_id)

    async def event_data(self, tx: Tx, job: Improvement) -> Mapping[str, object]:
        about = {"improvement_id": job.id, "version": job.agent_version}
        return about | job.model_dump(include={"outcome", "proposal_id"})

    async def waiting_on(self, tx: Tx, job: ImprovementState) -> WaitingOn | None:
        own = await super().waiting_on(tx, job)
        return own or await evaluations.children_waiting_on(tx, job.comparison_id or job.id)

    async def wind_up(self, tx: Tx, job: ImprovementState) -> ImprovementState:
        used = [each.usage for each in await evaluations.end_children(tx, job)]
        if job.comparison_id:
            used.append(
                (
                    await comparisons.end(tx, job.comparison_id, evaluations.ending_of_parts(job), job.error)
                ).usage
            )
        return replace(job, usage=sum(used, job.usage))


lifecycle = _Lifecycle()
load, get, end, cancel = lifecycle.load, lifecycle.get, lifecycle.end, lifecycle.cancel


@lifecycle.starts
async def start(
    tx: Tx, actor: Actor, agent: Agent, new: NewImprovement, identity: Identity
) -> ImprovementState:
    suite = await suites.current(tx, agent.id)
    if suite.size < FEWEST_CASES:
        raise Invalid(
            "The suite is too small to hold cases back: it has {size}, and needs at least {needed}.",
            size=suite.size,
            needed=FEWEST_CASES,
            code="suite_too_small",
        )
    some = sorted(await suites.case_ids(tx, agent.id, suite.revision))[:_CASES_TO_ESTIMATE_BY]
    calls_per_case = fmean(_calls(case, agent) for case in (await suites.by_ids(tx, agent.id, some)).values())
    if new.budget < (needed := ceil(_FEWEST_ANSWERS * calls_per_case)):
        raise Invalid(
            "budget: a verdict on this suite takes at least {needed} model calls.",
            needed=needed,
            code="budget_too_small",
        )
    improvement = ImprovementState(
        **new.model_dump(include=set(NewImprovement.model_fields)),
        **identity,
        agent_id=agent.id,
        agent_version=agent.definition_version,
        agent=AgentFields(**agent.settable()),
        skill_texts=require_skills(await variants.numbered(tx, agent, 0)).skill_texts,
        suite_revision=str(suite.revision),
        cases=suite.size,
        calls_per_case=calls_per_case,
    )
    await improvements.table.add(tx, improvement, {})
    return await lifecycle.announce(tx, improvement.id)


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Improvement]:
    await agents.find(tx, actor, agent_id)
    found = await improvements.page(tx, actor, agent_id, paging)
    items = [
        await lifecycle.with_waiting_on(tx, await load(tx, each.id)) if each.status == "running" else each
        for each in found.items
    ]
    return Page(items, found.next_cursor)


def _calls(case: Case, agent: Agent) -> int:
    turns = agent.max_turns if case.kind == "trajectory" else 1
    return turns + len(case.checks_of(*JUDGED_CHECKS))
