"""A comparison's record, from its start to its end. resampling.py has what happens in between."""

import asyncio
from collections.abc import Mapping, Sequence

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant, unsaved_variant
from domain.base import replace
from domain.errors import Conflict
from domain.evaluations.judge import judge_digest
from domain.jobs import Identity, WaitingOn
from domain.messages import phrase
from domain.paging import Page, Paging
from domain.proposals.proposals import Proposal
from domain.suites.suites import SuiteSummary, prepare, require_tools
from domain.verdicts.comparisons import (
    COMPARE_VERSIONS,
    Basis,
    Comparison,
    ComparisonKind,
    ComparisonOptions,
    NewComparison,
    NewSide,
    Side,
    Verdict,
)
from domain.verdicts.evidence import default_budget
from services.access import events
from services.agents import agents, variants
from services.agents.pinning import require_skills
from services.evaluations import evaluations, relay
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.suites import applying
from services.verdicts import freshness
from store.suites import suites as suite_store
from store.verdicts import comparisons


class _Lifecycle(Lifecycle[Comparison]):
    workflow, table = COMPARE_VERSIONS, comparisons.table
    noun, event_prefix = "comparison", "agent.comparison"
    missing = phrase("There is no comparison “{id}”.")
    already_ended = phrase("The comparison has already ended.")

    def describe(self, job: Comparison) -> tuple[str, int | None]:
        return f"Compare {job.candidate.title} of {job.agent_id} with {job.base.title}", job.candidate.version

    async def is_visible(self, tx: Tx, actor: Actor, job: Comparison, agent: Agent) -> bool:
        if job.kind == "proposal":
            return actor.sees_proposal(job.org_unit_id, agent.org_unit_id)
        return job.kind == "version" or actor.sees(job.org_unit_id)

    async def event_data(self, tx: Tx, job: Comparison) -> Mapping[str, object] | None:
        if job.kind != "version":
            return None
        return _findings(job)

    async def announce(self, tx: Tx, job_id: str) -> Comparison:
        """Verdicts have their own types, as readers of `agent.comparison.*` expect only saved versions."""
        job = await super().announce(tx, job_id)
        if job.status in ("completed", "failed"):
            # The journal shows each kind to those whom `is_visible` admits.
            unit = None if job.kind == "version" else job.org_unit_id
            data = _findings(job) | job.model_dump(include={"proposal_id", "status", "measured", "headline"})
            await events.record(tx, job.author, f"agent.verdict.{job.kind}", job.agent_id, unit, **data)
        return job

    async def waiting_on(self, tx: Tx, job: Comparison) -> WaitingOn | None:
        return await evaluations.children_waiting_on(tx, job.id)

    async def wind_up(self, tx: Tx, job: Comparison) -> Comparison:
        await evaluations.end_children(tx, job)
        if job.has_target:
            await relay.close(tx, job.id)
        return replace(job, verdict=job.verdict or "incomplete")


def _findings(job: Comparison) -> dict[str, object]:
    about = {"comparison_id": job.id, "base_version": job.base.version, "version": job.candidate.version}
    return about | job.model_dump(include={"verdict", "cases", "counts"})


lifecycle = _Lifecycle()
load, end, cancel = lifecycle.load, lifecycle.end, lifecycle.cancel
is_running = comparisons.table.is_running


@lifecycle.starts
async def _start(tx: Tx, actor: Actor, agent: Agent, new: NewComparison, identity: Identity) -> Comparison:
    sides = [await _pinned(tx, agent, side, identity["id"]) for side in (new.base, new.candidate)]
    if new.suite:
        rows = await asyncio.to_thread(prepare, new.suite)
        require_tools(rows, *sides)
        suite = await applying.unsaved(tx, agent.id, rows, new.prune)
    else:
        suite = await suite_store.current(tx, agent.id)
    is_saved = new.base.is_as_saved and new.candidate.is_as_saved and not new.suite
    basis = Basis(
        base=new.base,
        candidate=new.candidate,
        judge=new.judge,
        suite_revision=None if new.suite else suite.revision,
        branch=new.branch,
    )
    return await create(tx, identity, sides, suite, "version" if is_saved else "check", new, basis)


start = relay.for_targets(lifecycle, lambda new: [new.base.target, new.candidate.target], _start)


async def _pinned(tx: Tx, agent: Agent, side: NewSide, comparison_id: str) -> Variant:
    variant = require_skills(await variants.of_side(tx, agent, side))
    return replace(variant, target=side.target.pinned(comparison_id)) if side.target else variant


async def measure(tx: Tx, actor: Actor, agent: Agent, proposed: AgentFields, proposal_id: str) -> str | None:
    """Starts comparing a proposal with the agent as it is. None if there is no suite to do it with."""
    suite = await suite_store.current(tx, agent.id)
    if not suite.size:
        return None
    base = await variants.numbered(tx, agent, 0)
    sides = base, replace(unsaved_variant(agent.id, proposed, proposal_id), skill_texts=base.skill_texts)
    basis = Basis(base=NewSide(), suite_revision=suite.revision)
    comparison = await create(
        tx, lifecycle.identity(actor, agent.id), sides, suite, "proposal", ComparisonOptions(), basis
    )
    return (await lifecycle.enqueue(tx, comparison, None)).id


@lifecycle.starts
async def repeat(tx: Tx, actor: Actor, agent: Agent, comparison_id: str, identity: Identity) -> Comparison:
    """Asks the same question about today's sides, suite and judge."""
    earlier, pinned = (
        await get(tx, actor, agent.id, comparison_id),
        await comparisons.pinned(tx, comparison_id),
    )
    if earlier.kind == "proposal":
        raise Conflict("To measure a proposal again, rebase it.", code="proposal_comparison")
    if earlier.has_target:
        raise Conflict("To measure a target again, run its command again.", code="target_comparison")
    basis, sides = pinned.basis, pinned.variants
    if basis.candidate:
        sides["candidate"] = await _today(tx, agent, earlier, basis.candidate, earlier.candidate)
        sides["base"] = replace(sides["base"], **vars(sides["candidate"].settings))
    if basis.base:
        sides["base"] = await _today(tx, agent, earlier, basis.base, earlier.base)
    if basis.suite_revision:
        suite = await suite_store.current(tx, agent.id)
        basis = replace(basis, suite_revision=suite.revision)
    else:
        suite = await suite_store.summary(tx, agent.id, earlier.suite_revision)
    budget = max(earlier.budget, default_budget(suite.size))
    options = ComparisonOptions(
        repeats=earlier.repeats, concurrency=earlier.concurrency, judge=basis.judge, budget=budget
    )
    return await create(tx, identity, list(sides.values()), suite, earlier.kind, options, basis)


async def _today(tx: Tx, agent: Agent, earlier: Comparison, asked: NewSide, measured: Side) -> Variant:
    variant = await variants.of_side(tx, agent, asked)
    # "Live" and "the latest" move on, and a verdict between two saved versions stays about those.
    if earlier.kind == "version" and variant.version != measured.version:
        variant = await variants.of_side(tx, agent, replace(asked, version=measured.version or 0))
    return require_skills(variant)


async def adopt(tx: Tx, comparison: Comparison, proposal_id: str) -> None:
    """For a change that was measured before it was proposed."""
    await comparisons.table.save(tx, comparison, replace(comparison, proposal_id=proposal_id))


async def get(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> Comparison:
    return (await freshness.marked(tx, [await lifecycle.get(tx, actor, agent_id, comparison_id)]))[0]


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Comparison]:
    await agents.find(tx, actor, agent_id)
    found = await comparisons.page(tx, actor, agent_id, paging)
    return Page([each.summary() for each in await freshness.marked(tx, found.items)], found.next_cursor)


async def verdict_on(tx: Tx, proposal: Proposal) -> Verdict | None:
    """The last that was reached. Starting or stopping another comparison does not take it back."""
    if proposal.comparison_id:
        await load(tx, proposal.comparison_id, lock=True)
    return await comparisons.last_conclusive_verdict(tx, proposal.agent_id, proposal.id)


async def latest_verdict(tx: Tx, agent: Agent, base: Variant, candidate: Variant) -> Comparison | None:
    """The latest comparison that measured these very variants on today's suite.

    One that asked for another judge does not overrule the usual judge's.
    """
    today = await freshness.Today.of(tx, agent)
    base, candidate = today.defaults.resolve(base), today.defaults.resolve(candidate)
    usual, other = judge_digest(today.defaults.resolve_judge(ModelSettings(), base)), None
    for comparison_id in await comparisons.completed_between(
        tx, agent.id, base.version, candidate.version, today.suite_revision
    ):
        pinned, comparison = await comparisons.pinned(tx, comparison_id), await load(tx, comparison_id)
        is_same = base.acts_like(pinned.base_variant) and candidate.acts_like(pinned.candidate_variant)
        if is_same and today.has_same_judge(pinned) and comparison.measured:
            if judge_digest(pinned.judge) == usual:
                return comparison
            other = other or comparison
    return other


async def create(
    tx: Tx,
    identity: Identity,
    sides: Sequence[Variant],
    suite: SuiteSummary,
    kind: ComparisonKind,
    options: ComparisonOptions,
    basis: Basis,
    evaluation_ids: tuple[str | None, str | None] = (None, None),
) -> Comparison:
    """Adds the record. The caller enqueues it, or starts it as a child workflow."""
    evaluations.require_cases(suite)
    base, candidate = sides
    comparison = Comparison(
        **options.model_dump(include={"repeats", "concurrency", "judge"}),
        budget=default_budget(suite.size) if options.budget is None else options.budget,
        **identity,
        kind=kind,
        agent_id=suite.agent_id,
        proposal_id=candidate.proposal_id,
        base=Side(**dict(base), evaluation_id=evaluation_ids[0]),
        candidate=Side(**dict(candidate), evaluation_id=evaluation_ids[1]),
        suite_revision=str(suite.revision),
        skipped_checks=suite.skipped_checks,
        cases=suite.size,
    )
    await comparisons.add(tx, comparison, base, candidate, basis)
    return await lifecycle.announce(tx, comparison.id)
