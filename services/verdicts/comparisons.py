"""A comparison's record, from its start to its end. resampling.py has what happens in between."""

import asyncio
from collections.abc import Mapping

from domain.access.actors import UNNAMED, Actor
from domain.agents.agents import Agent, AgentFields
from domain.agents.variants import Variant, latest_variant, unsaved_variant
from domain.base import replace
from domain.errors import Invalid
from domain.evaluations.evaluations import Evaluation
from domain.jobs import Identity, WaitingOn
from domain.messages import phrase
from domain.paging import Page, Paging
from domain.suites.suites import SuiteSummary, prepare
from domain.verdicts.comparisons import (
    COMPARE_VERSIONS,
    Comparison,
    ComparisonKind,
    ComparisonOptions,
    NewComparison,
    NewSide,
    Side,
    SideName,
)
from domain.verdicts.evidence import default_budget
from services.agents import agents, variants
from services.evaluations import evaluations
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.suites import suites
from store import suites as suite_store
from store.base import lock
from store.evaluations import evaluations as evaluation_store
from store.verdicts import comparisons, evolution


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
        about = {"comparison_id": job.id, "base_version": job.base.version, "version": job.candidate.version}
        return about | job.model_dump(include={"verdict", "cases", "counts"})

    async def waiting_on(self, tx: Tx, job: Comparison) -> WaitingOn | None:
        return await evaluations.children_waiting_on(tx, job.id)

    async def wind_up(self, tx: Tx, job: Comparison) -> Comparison:
        await evaluations.end_children(
            tx, job.id, "failed" if job.status == "failed" else "cancelled", job.error
        )
        return replace(job, verdict=job.verdict or "incomplete")


lifecycle = _Lifecycle()
load, get, end, cancel = lifecycle.load, lifecycle.get, lifecycle.end, lifecycle.cancel


@lifecycle.starts
async def start(tx: Tx, actor: Actor, agent: Agent, new: NewComparison, identity: Identity) -> Comparison:
    sides = await _variant(tx, agent, new.base), await _variant(tx, agent, new.candidate)
    if new.suite:
        suite = await suites.unsaved(tx, agent.id, await asyncio.to_thread(prepare, new.suite))
    else:
        suite = await suite_store.current(tx, agent.id)
    if not suite.size:
        raise Invalid("The agent's suite has no cases.", code="empty_suite")
    is_saved = new.base.is_as_saved and new.candidate.is_as_saved and not new.suite
    kind: ComparisonKind = "version" if is_saved else "check"
    return await create(tx, identity, sides, suite, kind, new)


async def confirm(tx: Tx, finished: Evaluation) -> None:
    """Compares an evaluation with the nearest earlier version's that is comparable, if any is."""
    if finished.kind != "version":
        return
    # Of two that ran side by side, the later version's may have finished first, with nothing to compare with.
    await lock(tx, f"confirm {finished.agent_id}")
    for evaluation_id in [finished.id, *await evolution.overtakers_of(tx, finished)]:
        await _confirm(tx, await evaluations.load(tx, evaluation_id))


async def _confirm(tx: Tx, evaluation: Evaluation) -> None:
    # One that was cut short has an `error`, and its provider would fail the resamples too.
    if not evaluation.confirm or evaluation.comparison_id or evaluation.error or evaluation.pass_rate is None:
        return
    if (earlier := await evolution.baseline_of(tx, evaluation)) is None:
        return
    author = replace(UNNAMED, subject=evaluation.author, org_unit_id=evaluation.org_unit_id)
    comparison = await create(
        tx,
        lifecycle.identity(author, evaluation.agent_id),
        (
            await evaluation_store.variant_of(tx, earlier),
            await evaluation_store.variant_of(tx, evaluation.id),
        ),
        await suite_store.summary(tx, evaluation.agent_id, evaluation.suite_revision),
        "version",
        ComparisonOptions(**evaluation.model_dump(include=set(ComparisonOptions.model_fields))),
        evaluation_ids=(earlier, evaluation.id),
    )
    await evaluation_store.table.save(tx, evaluation, replace(evaluation, comparison_id=comparison.id))
    await lifecycle.enqueue(tx, comparison, None)


async def measure(tx: Tx, actor: Actor, agent: Agent, proposed: AgentFields, proposal_id: str) -> str | None:
    """Starts comparing a proposal with the agent as it is. None if there is no suite to do it with."""
    suite = await suite_store.current(tx, agent.id)
    if not suite.size:
        return None
    sides = latest_variant(agent), unsaved_variant(agent.id, proposed, proposal_id)
    comparison = await create(
        tx, lifecycle.identity(actor, agent.id), sides, suite, "proposal", ComparisonOptions()
    )
    await lifecycle.enqueue(tx, comparison, None)
    return comparison.id


async def adopt(tx: Tx, comparison: Comparison, proposal_id: str) -> None:
    """For a change that was measured before it was proposed."""
    await comparisons.table.save(tx, comparison, replace(comparison, proposal_id=proposal_id))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Comparison]:
    await agents.find(tx, actor, agent_id)
    found = await comparisons.page(tx, actor, agent_id, paging)
    return Page([each.summary() for each in found.items], found.next_cursor)


async def latest_verdict(tx: Tx, base: Variant, candidate: Variant) -> Comparison | None:
    """The latest completed comparison of these two versions, with these bindings, on today's suite."""
    suite = await suite_store.current(tx, base.agent_id)
    versions = base.version, candidate.version
    for comparison_id in await comparisons.completed_between(tx, base.agent_id, *versions, suite.revision):
        comparison = await load(tx, comparison_id)
        if await _measured(tx, comparison, "base", base) and await _measured(
            tx, comparison, "candidate", candidate
        ):
            return comparison
    return None


async def _measured(tx: Tx, comparison: Comparison, side: SideName, variant: Variant) -> bool:
    return comparison.sides[side].stands_for(variant) and variant.acts_like(
        await comparisons.variant_of(tx, comparison.id, side)
    )


async def _variant(tx: Tx, agent: Agent, side: NewSide) -> Variant:
    if side.agent is not None:
        variant = unsaved_variant(agent.id, agent.edited(side.agent))
    elif side.version == "live":
        variant = await variants.live(tx, agent)
    else:
        variant = await variants.numbered(tx, agent, side.version)
    if side.prompt:
        variant = replace(variant, prompt=side.prompt, source="override", version=None)
    return variant.overridden_by(side)


async def create(
    tx: Tx,
    identity: Identity,
    sides: tuple[Variant, Variant],
    suite: SuiteSummary,
    kind: ComparisonKind,
    options: ComparisonOptions,
    evaluation_ids: tuple[str | None, str | None] = (None, None),
) -> Comparison:
    """Adds the record. The caller enqueues it, or starts it as a child workflow."""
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
    await comparisons.add(tx, comparison, base, candidate)
    return await lifecycle.announce(tx, comparison.id)
