"""A comparison of models, from its start to its end. Each model has an evaluation of its own."""

import asyncio
from collections.abc import Mapping

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.base import clip, replace
from domain.errors import Conflict, Invalid
from domain.evaluations.evaluations import Evaluation, EvaluationOptions
from domain.evaluations.model_comparisons import (
    COMPARE_MODELS,
    ModelBasis,
    ModelComparison,
    ModelComparisonOptions,
    ModelRow,
    ModelsPlan,
    NewModelComparison,
    title_of,
    with_model,
)
from domain.evaluations.ranking import ranked
from domain.evaluations.results import ResultQuery
from domain.jobs import Identity, Job, WaitingOn
from domain.messages import Message, phrase
from domain.paging import Page, Paging
from services.agents import agents, variants
from services.agents.pinning import require_skills
from services.evaluations import evaluations
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from services.suites import suites
from store import workers
from store.evaluations import evaluations as evaluation_store
from store.evaluations import model_comparisons, results
from store.suites import suites as suite_store


class _Lifecycle(Lifecycle[ModelComparison]):
    workflow, table = COMPARE_MODELS, model_comparisons.table
    noun, event_prefix = "model_comparison", "agent.model_comparison"
    missing = phrase("There is no comparison “{id}”.")
    already_ended = phrase("The comparison has already ended.")

    def describe(self, job: ModelComparison) -> tuple[str, int | None]:
        return f"Compare {len(job.models)} models for {job.agent_id} on {job.cases} cases", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: ModelComparison, agent: Agent) -> bool:
        return True

    async def event_data(self, tx: Tx, job: ModelComparison) -> Mapping[str, object]:
        about = {"model_comparison_id": job.id, "version": job.agent_version}
        found = job.model_dump(include={"status", "best", "recommended"})
        return about | found | {"models": [row.title for row in job.models]}

    async def waiting_on(self, tx: Tx, job: ModelComparison) -> WaitingOn | None:
        return await evaluations.children_waiting_on(tx, job.id)

    async def wind_up(self, tx: Tx, job: ModelComparison) -> ModelComparison:
        if job.status == "completed":
            await evaluations.ended_children(tx, job.id)
        else:
            await evaluations.end_children(tx, job)
        job = replace(job, models=[await _with_cost_and_latency(tx, row) for row in await _rows(tx, job)])
        return await _concluded(tx, job) if job.status == "completed" else job


lifecycle = _Lifecycle()
load, end = lifecycle.load, lifecycle.end


async def _create(
    tx: Tx, actor: Actor, agent: Agent, new: NewModelComparison, identity: Identity
) -> ModelComparison:
    own = require_skills(await variants.numbered(tx, agent, new.version))
    whole = await suite_store.current(tx, agent.id)
    suite = await suites.tagged(tx, whole, new.tags) if new.tags else whole
    comparison = ModelComparison(
        **new.model_dump(include=set(ModelComparisonOptions.model_fields)),
        **identity,
        agent_id=agent.id,
        agent_version=new.version or agent.definition_version,
        suite_revision=str(suite.revision),
        cases=suite.size,
        skipped_checks=suite.skipped_checks,
        models=[],
    )
    defaults, rows = await workers.defaults(tx), dict[ModelSettings, ModelRow]()
    concurrency = new.concurrency and max(1, new.concurrency // len(new.models))
    options = EvaluationOptions(repeats=new.repeats, concurrency=concurrency, judge=new.judge, confirm=False)
    for number, asked in enumerate(new.models, 1):
        variant, part = with_model(own, asked), comparison.part(f"model-{number}")
        settings = defaults.resolve(variant.settings)
        title, is_current = title_of(settings, asked), settings == defaults.resolve(own.settings)
        if settings in rows:
            raise Invalid("models: “{model}” is named twice.", model=title)
        rows[settings] = ModelRow(title=title, evaluation_id=part["id"], is_current=is_current)
        await evaluations.create(
            tx, part, variant, suite, "model", options, comparison.id, experiment=not is_current
        )
    basis = ModelBasis(asked=new, variant=own, suite_revision=whole.revision)
    await model_comparisons.add(tx, replace(comparison, models=list(rows.values())), basis)
    return await lifecycle.announce(tx, comparison.id)


start = lifecycle.starts(_create)


@lifecycle.starts
async def repeat(
    tx: Tx, actor: Actor, agent: Agent, comparison_id: str, identity: Identity
) -> ModelComparison:
    """Asks the same of today's agent and suite."""
    await lifecycle.get(tx, actor, agent.id, comparison_id)
    return await _create(
        tx, actor, agent, (await model_comparisons.basis_of(tx, comparison_id)).asked, identity
    )


@lifecycle.starts
async def retry(
    tx: Tx, actor: Actor, agent: Agent, comparison_id: str, identity: Identity
) -> ModelComparison:
    """The same prompt, models, cases and judge. Only what has no grade is asked again."""
    earlier = await lifecycle.get(tx, actor, agent.id, comparison_id)
    if not earlier.is_worth_retrying:
        raise Conflict(
            "Only a comparison that ended with cases ungraded can be retried.", code="nothing_to_retry"
        )
    kept = earlier.model_dump(exclude={*Job.model_fields, "models"}, exclude_computed_fields=True)
    comparison, rows = ModelComparison(**kept, **identity, agent_id=agent.id, models=[]), []
    for number, row in enumerate(earlier.models, 1):
        part = comparison.part(f"model-{number}")
        await evaluations.resume(tx, part, await evaluations.load(tx, row.evaluation_id), comparison.id)
        rows.append(ModelRow(title=row.title, evaluation_id=part["id"], is_current=row.is_current))
    basis = await model_comparisons.basis_of(tx, comparison_id)
    await model_comparisons.add(tx, replace(comparison, models=rows), basis)
    return await lifecycle.announce(tx, comparison.id)


async def get(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> ModelComparison:
    comparison = await lifecycle.get(tx, actor, agent_id, comparison_id)
    outdated = await _is_outdated(tx, await agents.find(tx, actor, agent_id), comparison_id)
    return replace(comparison, models=await _rows(tx, comparison), outdated=outdated)


async def cancel(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> ModelComparison:
    await lifecycle.cancel(tx, actor, agent_id, comparison_id)
    return await get(tx, actor, agent_id, comparison_id)


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[ModelComparison]:
    await agents.find(tx, actor, agent_id)
    return await model_comparisons.page(tx, agent_id, paging)


async def possible_judges(tx: Tx, comparison: ModelComparison) -> list[ModelSettings]:
    """For workers that have no judge of their own: the agent's model, then those being compared."""
    own = (await model_comparisons.basis_of(tx, comparison.id)).variant
    named = await evaluation_store.children(tx, comparison.id)
    return [own.settings, *(ModelSettings(provider=each.provider, model=each.model) for each in named)]


async def pin_judge(tx: Tx, comparison: ModelComparison, judge: ModelSettings) -> None:
    await model_comparisons.table.save(tx, comparison, replace(comparison, judge=judge))
    for each in await evaluation_store.children(tx, comparison.id):
        await evaluation_store.table.save(tx, each, replace(each, judge=judge))


async def plan(tx: Tx, comparison: ModelComparison) -> ModelsPlan:
    """With less concurrency than models, they take turns."""
    due = await evaluations.due_children(tx, comparison.id)
    at_once = comparison.concurrency or len(comparison.models)
    return ModelsPlan(
        model_comparison_id=comparison.id,
        agent_id=comparison.agent_id,
        agent_version=comparison.agent_version,
        rounds=[due[first : first + at_once] for first in range(0, len(due), at_once)],
    )


async def _concluded(tx: Tx, comparison: ModelComparison) -> ModelComparison:
    passes = {
        row.evaluation_id: await results.passes_by_case(tx, row.evaluation_id, comparison.repeats)
        for row in comparison.models
        if row.status == "completed"
    }
    judged = await asyncio.to_thread(ranked, comparison, passes)
    return replace(judged, status="completed" if len(passes) == len(comparison.models) else "incomplete")


async def _rows(tx: Tx, comparison: ModelComparison) -> list[ModelRow]:
    """With what their evaluations say now."""
    children = {each.id: each for each in await evaluation_store.children(tx, comparison.id)}
    return [await _row(tx, row, children[row.evaluation_id]) for row in comparison.models]


async def _row(tx: Tx, row: ModelRow, evaluation: Evaluation) -> ModelRow:
    shared = ModelRow.model_fields.keys() & Evaluation.model_fields.keys()
    return replace(
        replace(row, **{name: getattr(evaluation, name) for name in shared}),
        error=evaluation.error or await _first_error(tx, evaluation),
        pass_rate=evaluation.pass_rate,
        judge_cost=evaluation.judge_usage.cost,
    )


async def _first_error(tx: Tx, evaluation: Evaluation) -> Message | None:
    if evaluation.status != "incomplete":
        return None
    [first] = (await results.page(tx, evaluation.id, ResultQuery(status="error", limit=1))).items
    return Message(
        "Not graded: {errors} of {total}. The first, “{name}”: {cause}",
        "not_graded",
        errors=evaluation.errors,
        total=evaluation.total,
        name=first.name,
        cause=clip(first.error or "", 1000),
    )


async def _with_cost_and_latency(tx: Tx, row: ModelRow) -> ModelRow:
    """From the answers: an evaluation's usage lacks those that it took over from an earlier one."""
    cost, median, p95 = await results.cost_and_latencies(tx, row.evaluation_id)
    return replace(row, cost=cost, median_latency_ms=median, p95_latency_ms=p95)


async def _is_outdated(tx: Tx, agent: Agent, comparison_id: str) -> bool:
    """Changing the agent's model is what the comparison is for, so that does not count."""
    basis = await model_comparisons.basis_of(tx, comparison_id)
    then, today = basis.variant, await variants.numbered(tx, agent, basis.asked.version)
    is_same_agent = then.acts_like(replace(today, provider=then.provider, model=then.model))
    return not is_same_agent or basis.suite_revision != (await suite_store.current(tx, agent.id)).revision
