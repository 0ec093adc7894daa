"""A coverage record, from its start to its end. coverage_rounds.py has what happens in between."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.base import replace
from domain.errors import Conflict, Invalid
from domain.evaluations.judge import judge_digest
from domain.jobs import Identity, WaitingOn
from domain.messages import phrase
from domain.paging import Page, Paging
from domain.verdicts.comparisons import NewSide
from domain.verdicts.coverage import (
    MEASURE_COVERAGE,
    Changed,
    Coverage,
    CoverageState,
    NewCoverage,
    RuleCoverage,
    default_budget,
    rules_of,
)
from services.agents import agents, variants
from services.agents.pinning import require_skills
from services.evaluations import evaluations
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.verdicts.freshness import Today
from store.suites import suggestions, suites
from store.verdicts import coverage


class _Lifecycle(Lifecycle[CoverageState]):
    workflow, table = MEASURE_COVERAGE, coverage.table
    noun, event_prefix = "coverage", "agent.coverage"
    missing = phrase("There is no measurement of coverage “{id}”.")

    def describe(self, job: Coverage) -> tuple[str, int | None]:
        return f"Leave out each rule of version {job.agent_version} of {job.agent_id}", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: Coverage, agent: Agent) -> bool:
        """It holds only a saved version and the agent's own suite."""
        return True

    async def event_data(self, tx: Tx, job: Coverage) -> Mapping[str, object]:
        return {"coverage_id": job.id, "version": job.agent_version, "counts": job.counts}

    async def waiting_on(self, tx: Tx, job: Coverage) -> WaitingOn | None:
        return await evaluations.children_waiting_on(tx, job.id)

    async def wind_up(self, tx: Tx, job: CoverageState) -> CoverageState:
        await evaluations.end_children(tx, job)
        rules = [
            replace(each, status="unmeasured", cause="stopped") if each.status == "pending" else each
            for each in job.rules
        ]
        return replace(job, rules=rules)


lifecycle = _Lifecycle()
load, end, cancel = lifecycle.load, lifecycle.end, lifecycle.cancel


class Standing(NamedTuple):
    """What an agent's page shows."""

    latest: Coverage | None
    results: Coverage | None
    """The same, unless that left rules unmeasured and the last complete one tells more."""
    rules: list[str]
    budget: int
    """The default for another."""
    is_generating: bool = False
    """Whether cases are being written, so that no more can be asked for."""


@lifecycle.starts
async def start(tx: Tx, actor: Actor, agent: Agent, new: NewCoverage, identity: Identity) -> CoverageState:
    rules, suite = rules_of(agent), await suites.current(tx, agent.id)
    if agent.is_hand_written:
        raise Conflict(
            "This agent's prompt is written by hand, so no rule can be left out of it. "
            "Rebuild it into a definition, or clear the hand-written text.",
            code="prompt_is_hand_written",
        )
    if not rules:
        raise Invalid("The agent has no rules: no constraints and no completion criteria.", code="no_rules")
    evaluations.require_cases(suite)
    state = CoverageState(
        **identity,
        agent_id=agent.id,
        agent_version=agent.definition_version,
        agent=AgentFields(**agent.settable()),
        base=require_skills(await variants.numbered(tx, agent, 0)),
        judge=new.judge,
        asked_judge=new.judge,
        suite_revision=str(suite.revision),
        cases=suite.size,
        budget=new.budget or default_budget(len(rules), suite.size),
        rules=[RuleCoverage(rule=rule) for rule in rules],
    )
    await coverage.table.add(tx, state, {})
    return await lifecycle.announce(tx, state.id)


async def get(tx: Tx, actor: Actor, agent_id: str, coverage_id: str) -> CoverageState:
    state = await lifecycle.get(tx, actor, agent_id, coverage_id)
    return (await _marked(tx, await agents.find(tx, actor, agent_id), [state]))[0]


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Coverage]:
    agent, found = await agents.find(tx, actor, agent_id), await coverage.page(tx, agent_id, paging)
    return Page([*await _marked(tx, agent, found.items)], found.next_cursor)


async def standing(tx: Tx, actor: Actor, agent_id: str) -> Standing:
    agent = await agents.find(tx, actor, agent_id)
    rules = [] if agent.is_hand_written else rules_of(agent)
    budget = default_budget(len(rules), (await suites.current(tx, agent.id)).size)
    if not (rules and (found := (await coverage.page(tx, agent.id, Paging(limit=1))).items)):
        return Standing(None, None, rules, budget)
    latest = results = await lifecycle.with_waiting_on(tx, found[0])
    if latest.status != "running" and latest.measured < len(latest.rules):
        whole = await coverage.last_completed(tx, agent.id)
        if whole and not (latest.measured and (await _marked(tx, agent, [whole]))[0].outdated):
            results = whole
    is_generating = bool(await suggestions.running_generation(tx, agent.id))
    return Standing(latest, (await _marked(tx, agent, [results]))[0], rules, budget, is_generating)


async def _marked(tx: Tx, agent: Agent, found: Sequence[CoverageState]) -> list[CoverageState]:
    today = await Today.of(tx, agent)
    return [replace(each, changed=await _changes(today, each)) for each in found]


async def _changes(today: Today, state: CoverageState) -> list[Changed]:
    if state.judge_digest is None:
        return []
    # An edit that was taken back makes a version, and changes nothing.
    latest = replace(await today.variant(NewSide()), version=state.base.version)
    judge = today.defaults.resolve_judge(state.asked_judge, state.base)
    is_current: dict[Changed, bool] = {
        "agent": state.base.acts_like(latest),
        "suite": state.suite_revision == today.suite_revision,
        "judge": state.judge_digest == judge_digest(judge),
    }
    return [part for part, is_same in is_current.items() if not is_same]
