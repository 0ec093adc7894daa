"""A comparison's record, from its start to its end. services/rounds.py has what happens in between."""

import asyncio

from domain.access.actors import Actor
from domain.agents.agents import Agent, AgentFields
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant, latest_variant, unsaved_variant
from domain.base import new_id, replace
from domain.errors import Conflict, Invalid, NotFound
from domain.evaluations.evaluations import Evaluation
from domain.jobs import Ending, Origin, OutboxEntry
from domain.paging import Page, Paging
from domain.suites.suites import SuiteSummary, prepare
from domain.verdicts.comparisons import (
    COMPARE_VERSIONS,
    FINDINGS,
    Comparison,
    ComparisonKind,
    ComparisonOptions,
    NewComparison,
    NewSide,
    Side,
    SideName,
)
from domain.verdicts.evidence import default_budget
from services.access import events
from services.agents import agents, variants
from services.evaluations import evaluations
from services.runtime import outbox
from services.runtime.backend import Tx
from services.suites import suites
from store import suites as suite_store
from store.base import lock
from store.evaluations import evaluations as evaluation_store
from store.verdicts import comparisons, evolution


async def start(tx: Tx, actor: Actor, agent_id: str, new: NewComparison, origin: Origin) -> Comparison:
    agent = await agents.find(tx, actor, agent_id, "writer")
    comparison_id, is_new = await outbox.claim(tx, actor, origin, COMPARE_VERSIONS, agent_id, new)
    if not is_new:
        return await load(tx, comparison_id)
    sides = await _variant(tx, agent, new.base), await _variant(tx, agent, new.candidate)
    if new.suite:
        suite = await suites.unsaved(tx, agent_id, await asyncio.to_thread(prepare, new.suite))
    else:
        suite = await suite_store.current(tx, agent_id)
    if not suite.size:
        raise Invalid("The agent's suite has no cases.", code="empty_suite")
    is_saved = new.base.is_as_saved and new.candidate.is_as_saved and not new.suite
    kind: ComparisonKind = "version" if is_saved else "check"
    comparison = await create(tx, actor, sides, suite, kind, new, comparison_id, origin.workflow_id)
    await outbox.start(tx, job_for(comparison), origin)
    return comparison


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
    comparison = await create(
        tx,
        evaluations.author_of(evaluation),
        (
            await evaluation_store.variant_of(tx, earlier),
            await evaluation_store.variant_of(tx, evaluation.id),
        ),
        await suite_store.summary(tx, evaluation.agent_id, evaluation.suite_revision),
        "version",
        ComparisonOptions(**evaluation.model_dump(include=set(ComparisonOptions.model_fields))),
        evaluation_ids=(earlier, evaluation.id),
    )
    await evaluation_store.change(tx, evaluation.id, comparison_id=comparison.id)
    await outbox.start(tx, job_for(comparison, incidental=True), Origin())


async def measure(tx: Tx, actor: Actor, agent: Agent, proposed: AgentFields, proposal_id: str) -> str | None:
    """Starts comparing a proposal with the agent as it is. None if there is no suite to do it with."""
    suite = await suite_store.current(tx, agent.id)
    if not suite.size:
        return None
    sides = latest_variant(agent), unsaved_variant(agent.id, proposed, proposal_id)
    comparison = await create(tx, actor, sides, suite, "proposal", ComparisonOptions())
    await outbox.start(tx, job_for(comparison, incidental=True), Origin())
    return comparison.id


async def adopt(tx: Tx, comparison_id: str, proposal_id: str) -> None:
    """For a change that was measured before it was proposed."""
    await comparisons.change(tx, comparison_id, proposal_id=proposal_id)


async def load(tx: Tx, comparison_id: str, *, lock: bool = False) -> Comparison:
    if comparison := await comparisons.get(tx, comparison_id, lock=lock):
        return comparison
    raise NotFound("There is no comparison “{id}”.", id=comparison_id)


async def get(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> Comparison:
    agent = await agents.find(tx, actor, agent_id)
    comparison = await load(tx, comparison_id)
    is_private = comparison.kind == "check" and not actor.sees(comparison.org_unit_id)
    if comparison.kind == "proposal":
        is_private = not actor.sees_proposal(comparison.org_unit_id, agent.org_unit_id)
    if comparison.agent_id != agent_id or is_private:
        raise NotFound("There is no comparison “{id}”.", id=comparison_id)
    if comparison.status == "running":
        stalls = [each.waiting_on for each in await evaluation_store.children(tx, comparison_id)]
        comparison = replace(comparison, waiting_on=next(filter(None, stalls), None))
    return await outbox.with_waiting_on(tx, comparison)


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


async def cancel(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> Comparison:
    agent = await agents.find(tx, actor, agent_id, "writer")
    comparison = await get(tx, actor, agent_id, comparison_id)
    actor.require_may_cancel(comparison.org_unit_id, agent.org_unit_id)
    if comparison.status != "running":
        raise Conflict("The comparison has already ended.", code="already_ended")
    return await stop(tx, comparison_id, f"Cancelled by {actor.subject}.")


async def stop(tx: Tx, comparison_id: str, cause: str) -> Comparison:
    comparison = await abandon(tx, comparison_id, "cancelled", cause)
    await outbox.stop(tx, comparison_id)
    return comparison


async def abandon(tx: Tx, comparison_id: str, ending: Ending, error: str) -> Comparison:
    """Ends the record and its evaluations, unless it has ended before."""
    if (await load(tx, comparison_id, lock=True)).status == "running":
        await evaluations.finish_children(tx, comparison_id, ending, error)
        await close(tx, comparison_id, status=ending, verdict="incomplete", error=error)
    return await load(tx, comparison_id)


async def close(tx: Tx, comparison_id: str, **values: object) -> None:
    await comparisons.close(tx, comparison_id, **values)
    comparison = await load(tx, comparison_id)
    await _announce(tx, comparison, comparison.status)


async def _announce(tx: Tx, comparison: Comparison, what: str) -> None:
    if comparison.kind == "version":
        await events.record(
            tx,
            comparison.author,
            f"agent.comparison.{what}",
            comparison.agent_id,
            comparison_id=comparison.id,
            base_version=comparison.base.version,
            version=comparison.candidate.version,
            **comparison.model_dump(include={"verdict", "cases", "counts"}),
        )


async def _variant(tx: Tx, agent: Agent, side: NewSide) -> Variant:
    if side.agent is not None:
        variant = unsaved_variant(agent.id, agent.edited(side.agent))
    elif side.version == "live":
        variant = await variants.live(tx, agent)
    else:
        variant = await variants.numbered(tx, agent, side.version)
    changes = side.model_dump(include=set(ModelSettings.model_fields), exclude_none=True)
    if side.prompt:
        changes |= {"prompt": side.prompt, "source": "override", "version": None}
    return variant.model_copy(update=changes)


async def create(
    tx: Tx,
    actor: Actor,
    sides: tuple[Variant, Variant],
    suite: SuiteSummary,
    kind: ComparisonKind,
    options: ComparisonOptions,
    comparison_id: str | None = None,
    workflow_id: str | None = None,
    evaluation_ids: tuple[str | None, str | None] = (None, None),
) -> Comparison:
    """Pins a record. Its workflow is the caller's to start."""
    comparison_id, (base, candidate) = comparison_id or new_id(), sides
    await comparisons.add(
        tx,
        {
            **options.model_dump(include=set(ComparisonOptions.model_fields)),
            "budget": default_budget(suite.size) if options.budget is None else options.budget,
            "id": comparison_id,
            "workflow_id": workflow_id or f"comparison-{suite.agent_id}-{comparison_id}",
            "kind": kind,
            "author": actor.subject,
            "org_unit_id": actor.org_unit_id,
            "agent_id": suite.agent_id,
            "proposal_id": candidate.proposal_id,
            "base": Side(**dict(base), evaluation_id=evaluation_ids[0]),
            "candidate": Side(**dict(candidate), evaluation_id=evaluation_ids[1]),
            "base_variant": base,
            "candidate_variant": candidate,
            "suite_revision": suite.revision,
            "skipped_checks": suite.skipped_checks,
            "cases": suite.size,
            "counts": dict.fromkeys(FINDINGS, 0),
        },
    )
    comparison = await load(tx, comparison_id)
    await _announce(tx, comparison, "started")
    return comparison


def job_for(comparison: Comparison, *, incidental: bool = False) -> OutboxEntry:
    return OutboxEntry(
        workflow=COMPARE_VERSIONS,
        workflow_id=comparison.workflow_id,
        record_id=comparison.id,
        input={"agent_id": comparison.agent_id, "comparison_id": comparison.id},
        summary=f"Compare {comparison.candidate.title} of {comparison.agent_id} with {comparison.base.title}",
        agent_id=comparison.agent_id,
        agent_version=comparison.candidate.version,
        incidental=incidental,
    )
