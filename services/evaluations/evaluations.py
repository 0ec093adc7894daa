"""An evaluation's record, from its start to its end."""

from domain.access.actors import UNNAMED, Actor
from domain.agents.variants import Variant
from domain.base import new_id, replace
from domain.errors import Conflict, Invalid, NotFound
from domain.evaluations.evaluations import (
    EVALUATE_AGENT,
    Evaluation,
    EvaluationKind,
    EvaluationOptions,
    EvaluationQuery,
    NewEvaluation,
)
from domain.evaluations.intervals import interval
from domain.evaluations.results import ResultQuery, ResultWithCase
from domain.jobs import Ending, Origin, OutboxEntry
from domain.paging import Page
from domain.proposals.improvements import Improvement
from domain.suites.suites import SuiteSummary
from domain.verdicts.comparisons import Comparison
from services.access import events
from services.agents import agents, variants
from services.evaluations import samples, trajectories
from services.runtime import outbox
from services.runtime.backend import Tx
from services.suites import suites
from store import suites as suite_store
from store.agents import agents as agent_store
from store.evaluations import evaluations, results


async def start(tx: Tx, actor: Actor, agent_id: str, new: NewEvaluation, origin: Origin) -> Evaluation:
    agent = await agents.find(tx, actor, agent_id, "writer")
    evaluation_id, is_new = await outbox.claim(tx, actor, origin, EVALUATE_AGENT, agent_id, new)
    if not is_new:
        return await load(tx, evaluation_id)
    variant = await variants.numbered(tx, agent, new.version)
    variant = variant.model_copy(update=new.model_dump(include={"provider", "model"}, exclude_none=True))
    suite = await suite_store.current(tx, agent_id)
    if new.tags:
        suite = await suites.tagged(tx, suite, new.tags)
    kind: EvaluationKind = "tagged" if new.tags else "version"
    evaluation = await create(
        tx, actor, variant, suite, kind, new, evaluation_id=evaluation_id, workflow_id=origin.workflow_id
    )
    await outbox.start(tx, job_for(evaluation), origin)
    return evaluation


async def create(
    tx: Tx,
    actor: Actor,
    variant: Variant,
    suite: SuiteSummary,
    kind: EvaluationKind,
    options: EvaluationOptions,
    *,
    evaluation_id: str | None = None,
    workflow_id: str | None = None,
    parent_id: str | None = None,
) -> Evaluation:
    """Pins a record. Its workflow is the caller's to start: as a job, or as a child of `parent_id`'s."""
    if not suite.size:
        raise Invalid("The agent's suite has no cases.", code="empty_suite")
    evaluation_id = evaluation_id or new_id()
    await evaluations.add(
        tx,
        {
            **options.model_dump(include=set(EvaluationOptions.model_fields)),
            "id": evaluation_id,
            "workflow_id": workflow_id or f"evaluation-{variant.agent_id}-{evaluation_id}",
            "parent_id": parent_id,
            "kind": kind,
            "author": actor.subject,
            "org_unit_id": actor.org_unit_id,
            "agent_id": variant.agent_id,
            "agent_version": variant.version,
            "variant": variant,
            "provider": variant.provider,
            "model": variant.model,
            "suite_revision": suite.revision,
            "skipped_checks": suite.skipped_checks,
            "cases": suite.size,
            "total": suite.size * options.repeats,
        },
    )
    evaluation = await load(tx, evaluation_id)
    await _announce(tx, evaluation, "started")
    return evaluation


def author_of(record: Evaluation | Comparison | Improvement) -> Actor:
    """Whom work that follows from a record is put down to. It is not for checking access."""
    return replace(UNNAMED, subject=record.author, org_unit_id=record.org_unit_id)


def job_for(evaluation: Evaluation) -> OutboxEntry:
    subject = f"version {evaluation.agent_version}" if evaluation.agent_version else "an unsaved change"
    return OutboxEntry(
        workflow=EVALUATE_AGENT,
        workflow_id=evaluation.workflow_id,
        record_id=evaluation.id,
        input={"agent_id": evaluation.agent_id, "evaluation_id": evaluation.id},
        summary=f"Evaluate {subject} of {evaluation.agent_id} on {evaluation.cases} cases",
        agent_id=evaluation.agent_id,
        agent_version=evaluation.agent_version,
    )


async def load(tx: Tx, evaluation_id: str, *, lock: bool = False) -> Evaluation:
    if evaluation := await evaluations.get(tx, evaluation_id, lock=lock):
        return evaluation
    raise NotFound("There is no evaluation “{id}”.", id=evaluation_id)


async def get(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> Evaluation:
    agent = await agents.find(tx, actor, agent_id)
    evaluation = await load(tx, evaluation_id)
    if evaluation.agent_id != agent_id or not evaluation.is_seen_by(actor, agent.org_unit_id):
        raise NotFound("There is no evaluation “{id}”.", id=evaluation_id)
    return await outbox.with_waiting_on(tx, evaluation)


async def page(tx: Tx, actor: Actor, agent_id: str, query: EvaluationQuery) -> Page[Evaluation]:
    await agents.find(tx, actor, agent_id)
    return await evaluations.page(tx, agent_id, query)


async def result_page(
    tx: Tx, actor: Actor, agent_id: str, evaluation_id: str, query: ResultQuery
) -> Page[ResultWithCase]:
    await get(tx, actor, agent_id, evaluation_id)
    found = await results.page(tx, evaluation_id, query)
    cases = await suite_store.by_ids(tx, agent_id, [result.case_id for result in found.items])
    items = [ResultWithCase(**vars(result), case=cases[result.case_id]) for result in found.items]
    return Page(items, found.next_cursor)


async def cancel(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> Evaluation:
    agent = await agents.find(tx, actor, agent_id, "writer")
    evaluation = await get(tx, actor, agent_id, evaluation_id)
    actor.require_may_cancel(evaluation.org_unit_id, agent.org_unit_id)
    if evaluation.status != "running":
        raise Conflict("The evaluation has already ended.", code="already_ended")
    cancelled = await finish(tx, evaluation_id, "cancelled", f"Cancelled by {actor.subject}.")
    await outbox.stop(tx, evaluation_id)
    return cancelled


async def finish(
    tx: Tx, evaluation_id: str, ending: Ending | None = None, error: str | None = None
) -> Evaluation:
    """Ends the record, once. Without an `ending`, samples that have no result become errors."""
    evaluation = await load(tx, evaluation_id, lock=True)
    if evaluation.status != "running":
        return evaluation
    if evaluation.done < evaluation.total:
        await trajectories.stop_all(tx, evaluation_id)
    if ending is None and evaluation.done < evaluation.total:
        await samples.fail_the_rest(tx, evaluation, error or "No worker finished this case.")
        evaluation = await load(tx, evaluation_id)
    await evaluations.close(
        tx,
        evaluation_id,
        status=ending or ("incomplete" if evaluation.errors else "completed"),
        error=error,
        interval=interval(*await results.pass_fraction_moments(tx, evaluation_id)),
    )
    evaluation = await load(tx, evaluation_id)
    await _announce(tx, evaluation, ending or "completed")
    return evaluation


async def finish_children(tx: Tx, parent_id: str, ending: Ending, error: str) -> None:
    for child in await evaluations.children(tx, parent_id):
        await finish(tx, child.id, ending, error)


async def _announce(tx: Tx, evaluation: Evaluation, what: str) -> None:
    if evaluation.kind == "version":
        await events.record(
            tx,
            evaluation.author,
            f"agent.evaluation.{what}",
            evaluation.agent_id,
            agent_name=await agent_store.name_of(tx, evaluation.agent_id),
            version=evaluation.agent_version,
            evaluation_id=evaluation.id,
            **evaluation.model_dump(include={"status", "passed", "failed", "errors"}),
        )
