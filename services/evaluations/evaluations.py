"""An evaluation's record, from its start to its end."""

from collections.abc import Mapping

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.errors import Conflict, Invalid, NotFound
from domain.evaluations.evaluations import (
    EVALUATE_AGENT,
    LISTED_KINDS,
    Evaluation,
    EvaluationKind,
    EvaluationOptions,
    EvaluationQuery,
    NewEvaluation,
)
from domain.evaluations.intervals import interval_of, pass_k
from domain.evaluations.results import ResultQuery, ResultWithCase
from domain.evaluations.tags import TagBreakdown
from domain.jobs import Ending, Identity, Job, OutboxEntry, WaitingOn
from domain.messages import Message, phrase
from domain.paging import Page
from domain.suites.suites import SuiteSummary
from services.agents import agents, variants
from services.agents.pinning import require_skills
from services.evaluations import relay, samples, trajectories
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.suites import suites
from store.agents import agents as agent_store
from store.evaluations import evaluations, results, tags
from store.suites import suites as suite_store


class _Lifecycle(Lifecycle[Evaluation]):
    workflow, table = EVALUATE_AGENT, evaluations.table
    noun, event_prefix = "evaluation", "agent.evaluation"
    missing = phrase("There is no evaluation “{id}”.")
    already_ended = phrase("The evaluation has already ended.")

    def describe(self, job: Evaluation) -> tuple[str, int | None]:
        subject = f"version {job.agent_version}" if job.agent_version else "an unsaved change"
        return f"Evaluate {subject} of {job.agent_id} on {job.cases} cases", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: Evaluation, agent: Agent) -> bool:
        return job.is_seen_by(actor, agent.org_unit_id)

    async def get(self, tx: Tx, actor: Actor, agent_id: str, job_id: str) -> Evaluation:
        if (evaluation := await super().get(tx, actor, agent_id, job_id)).deleted_at:
            raise NotFound(
                "This evaluation was deleted. Which cases passed still counts in verdicts.", code="deleted"
            )
        return evaluation

    async def event_data(self, tx: Tx, job: Evaluation) -> Mapping[str, object] | None:
        if job.kind != "version":
            return None
        name = await agent_store.name_of(tx, job.agent_id)
        counts = job.model_dump(include={"status", "passed", "failed", "errors"})
        return {"agent_name": name, "version": job.agent_version, "evaluation_id": job.id} | counts

    async def waiting_on(self, tx: Tx, job: Evaluation) -> WaitingOn | None:
        return job.waiting_on

    async def wind_up(self, tx: Tx, job: Evaluation) -> Evaluation:
        """When it completes, samples that have no result become errors."""
        if job.target:
            await relay.close(tx, job.id)
        if job.done < job.total:
            await trajectories.stop_all(tx, job.id)
        if job.status == "completed" and job.passed + job.failed < job.total:
            await samples.fail_the_rest(tx, job, job.error or _NOT_FINISHED)
            job = replace(job, status="incomplete")
        if job.kind in LISTED_KINDS:
            await tags.save(tx, job.id, await tags.count(tx, job.id))
        counts = await results.pass_counts(tx, job.id)
        return replace(job, interval=interval_of(counts), pass_k=pass_k(counts) if job.repeats > 1 else None)


_NOT_FINISHED = Message("No worker finished this case.", "not_finished")
lifecycle = _Lifecycle()
load, get, end, cancel = lifecycle.load, lifecycle.get, lifecycle.end, lifecycle.cancel


@lifecycle.starts
async def _start(tx: Tx, actor: Actor, agent: Agent, new: NewEvaluation, identity: Identity) -> Evaluation:
    own = require_skills(await variants.numbered(tx, agent, new.version))
    variant = own.overridden_by(ModelSettings(provider=new.provider, model=new.model))
    suite = await suite_store.current(tx, agent.id)
    if new.tags:
        suite = await suites.tagged(tx, suite, new.tags)
    kind: EvaluationKind = "tagged" if new.tags else "version"
    experiment = variant != own
    if new.target:
        variant, kind = replace(variant, target=new.target.pinned(identity["id"])), "target"
    return await create(tx, identity, variant, suite, kind, new, experiment=experiment)


start = relay.for_targets(lifecycle, lambda new: [new.target], _start)


@lifecycle.starts
async def retry(tx: Tx, actor: Actor, agent: Agent, evaluation_id: str, identity: Identity) -> Evaluation:
    earlier = await get(tx, actor, agent.id, evaluation_id)
    if not earlier.is_worth_retrying:
        raise Conflict(
            "Only an evaluation of a version that ended with cases ungraded can be retried.",
            code="nothing_to_retry",
        )
    return await resume(tx, identity, earlier)


async def resume(tx: Tx, identity: Identity, earlier: Evaluation, parent_id: str | None = None) -> Evaluation:
    """A new evaluation of the same variant and cases, which takes over every answer that there is."""
    variant = await evaluations.variant_of(tx, earlier.id)
    suite = await suite_store.summary(tx, earlier.agent_id, earlier.suite_revision)
    evaluation = await create(
        tx, identity, variant, suite, earlier.kind, earlier, parent_id, experiment=earlier.experiment
    )
    await samples.take_over(tx, evaluation.id, earlier)
    return await load(tx, evaluation.id)


def require_cases(suite: SuiteSummary) -> None:
    if not suite.size:
        raise Invalid("The agent's suite has no cases.", code="empty_suite")


async def create(
    tx: Tx,
    identity: Identity,
    variant: Variant,
    suite: SuiteSummary,
    kind: EvaluationKind,
    options: EvaluationOptions,
    parent_id: str | None = None,
    *,
    experiment: bool = False,
    is_baseline: bool = True,
    wording_seed: str | None = None,
) -> Evaluation:
    require_cases(suite)
    evaluation = Evaluation(
        **options.model_dump(include=set(EvaluationOptions.model_fields)),
        **identity,
        kind=kind,
        agent_id=variant.agent_id,
        agent_version=variant.version,
        provider=variant.provider,
        model=variant.model,
        target=variant.target,
        suite_revision=str(suite.revision),
        skipped_checks=suite.skipped_checks,
        cases=suite.size,
        total=suite.size * options.repeats,
        experiment=experiment,
        is_baseline=is_baseline,
        wording_seed=wording_seed,
    )
    await evaluations.add(tx, evaluation, variant, parent_id)
    return await lifecycle.announce(tx, evaluation.id)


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


async def by_tag(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> TagBreakdown:
    return await tags_of(tx, await get(tx, actor, agent_id, evaluation_id))


async def tags_of(tx: Tx, evaluation: Evaluation) -> TagBreakdown:
    """Stored when a listed evaluation ends. Any other, or an older release's, is counted now."""
    return await tags.stored(tx, evaluation.id) or await tags.count(tx, evaluation.id)


async def due_children(tx: Tx, parent_id: str) -> list[OutboxEntry]:
    """The child workflows that the parent is to run."""
    children = await evaluations.children(tx, parent_id)
    return [lifecycle.entry(each) for each in children if each.status == "running"]


def ending_of_parts(parent: Job) -> Ending:
    return "failed" if parent.status == "failed" else "cancelled"


async def end_children(tx: Tx, parent: Job) -> list[Evaluation]:
    """As the parent ends. Returns them all."""
    return await _end_children(tx, parent.id, ending_of_parts(parent), parent.error)


async def ended_children(tx: Tx, parent_id: str) -> list[Evaluation]:
    """After their workflows have closed. One that is still running was terminated, or failed."""
    lost = Message("An evaluation's workflow ended early.", "workflow_lost")
    return await _end_children(tx, parent_id, "cancelled", lost)


async def _end_children(tx: Tx, parent_id: str, ending: Ending, error: str | None) -> list[Evaluation]:
    children = await evaluations.children(tx, parent_id)
    return [await end(tx, each.id, ending, error) if each.status == "running" else each for each in children]


async def children_waiting_on(tx: Tx, parent_id: str) -> WaitingOn | None:
    return next(
        (each.waiting_on for each in await evaluations.children(tx, parent_id) if each.waiting_on), None
    )
