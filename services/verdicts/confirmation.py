"""The comparisons that follow an evaluation of a version."""

from domain.access.actors import UNNAMED
from domain.agents.definitions import ModelSettings
from domain.base import replace
from domain.evaluations.evaluations import Evaluation
from domain.verdicts.comparisons import Basis, ComparisonOptions, NewSide
from services.evaluations import evaluations
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store import workers
from store.base import lock
from store.evaluations import evaluations as evaluation_store
from store.suites import suites
from store.verdicts import baselines


async def confirm(tx: Tx, finished: Evaluation) -> None:
    """Compares it with the nearest earlier version that is comparable, and with its own last evaluation."""
    if finished.kind != "version":
        return
    # A later version's evaluation may have finished first and found no baseline. Compare it now too.
    await lock(tx, f"confirm {finished.agent_id}")
    for evaluation_id in [finished.id, *await baselines.overtakers_of(tx, finished)]:
        evaluation = await evaluations.load(tx, evaluation_id)
        # One that was cut short has an `error`, and its provider would fail the resamples too.
        if not evaluation.confirm or evaluation.error or evaluation.pass_rate is None:
            continue
        followed = evaluation
        if not evaluation.comparison_id and (earlier := await baselines.of_earlier_version(tx, evaluation)):
            followed = replace(followed, comparison_id=await _compare(tx, earlier, evaluation))
        if evaluation_id == finished.id and evaluation.failed:
            followed = await _explain_failures(tx, followed)
        await evaluation_store.table.save(tx, evaluation, followed)


async def _explain_failures(tx: Tx, evaluation: Evaluation) -> Evaluation:
    """A change of the suite must hide neither drift, nor a regression that came with it."""
    last = await baselines.latest_beside(tx, evaluation)
    if not (last and await baselines.has_lost_a_case(tx, last.id, evaluation.id)):
        return evaluation
    base, candidate = [await evaluation_store.variant_of(tx, each) for each in (last.id, evaluation.id)]
    # Drift is in the cases that both have. A change has to be measured on all of them.
    afresh = last.comparable_key != evaluation.comparable_key and not base.acts_like(candidate)
    if base.version != candidate.version:
        comparison_id = evaluation.comparison_id or await _compare(tx, last.id, evaluation, afresh=afresh)
        return replace(evaluation, comparison_id=comparison_id)
    return replace(evaluation, drift_check_id=await _compare(tx, last.id, evaluation, afresh=afresh))


async def _compare(tx: Tx, baseline_id: str, evaluation: Evaluation, *, afresh: bool = False) -> str:
    sides = [await evaluation_store.variant_of(tx, each) for each in (baseline_id, evaluation.id)]
    candidate = NewSide(version=evaluation.agent_version or 0)
    if evaluation.experiment:
        candidate = replace(candidate, provider=evaluation.provider, model=evaluation.model)
    # The record has the judge that the defaults gave, if none was named.
    is_default = evaluation.judge == (await workers.defaults(tx)).resolve_judge(ModelSettings(), sides[1])
    judge = ModelSettings() if is_default else evaluation.judge
    author = replace(UNNAMED, subject=evaluation.author, org_unit_id=evaluation.org_unit_id)
    comparison = await comparisons.create(
        tx,
        comparisons.lifecycle.identity(author, evaluation.agent_id),
        sides,
        await suites.summary(tx, evaluation.agent_id, evaluation.suite_revision),
        "version",
        ComparisonOptions(**evaluation.model_dump(include=set(ComparisonOptions.model_fields))),
        Basis(candidate=candidate, judge=judge, suite_revision=evaluation.suite_revision),
        (None if afresh else baseline_id, evaluation.id),
    )
    return (await comparisons.lifecycle.enqueue(tx, comparison, None)).id
