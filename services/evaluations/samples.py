"""What workers read and write while an evaluation runs."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import LISTED_KINDS, Evaluation, comparable_key
from domain.evaluations.judge import judge_digest
from domain.evaluations.results import Result
from domain.suites.cases import Case
from services.runtime.backend import Tx
from store.evaluations import evaluations, results
from store.proposals import improvements
from store.suites import suites

is_running = evaluations.table.is_running
variant_of = evaluations.variant_of
latest_answers = results.latest_answers


@dataclass(frozen=True)
class Plan:
    """What does not change while an evaluation runs."""

    evaluation: Evaluation
    variant: Variant
    case_ids: Sequence[int]
    improvement_id: str | None
    """The improvement whose budget pays for it."""

    def case_id(self, sample: int) -> int:
        return self.case_ids[sample // self.evaluation.repeats]

    def blank_result(self, sample: int, case: Case) -> Result:
        repeat = sample % self.evaluation.repeats
        return Result(sample=sample, case_id=self.case_id(sample), name=case.name, repeat=repeat)


async def pin_models(tx: Tx, evaluation: Evaluation, variant: Variant, judge: ModelSettings) -> None:
    """Stores the provider and model that the defaults resolve to. Only a worker knows them."""
    answered_by = evaluation if evaluation.kind == "external" else variant
    key = comparable_key(evaluation.suite_revision, variant, evaluation.repeats, judge)
    pinned = replace(
        evaluation, provider=answered_by.provider, model=answered_by.model, judge=judge, comparable_key=key
    )
    await evaluations.table.save(tx, evaluation, replace(pinned, judge_digest=judge_digest(judge)))
    await evaluations.set_variant(tx, evaluation.id, variant)


async def plan(tx: Tx, evaluation: Evaluation) -> Plan:
    case_ids = await suites.case_ids(tx, evaluation.agent_id, evaluation.suite_revision)
    payer = None if evaluation.kind in LISTED_KINDS else await improvements.paying_for(tx, evaluation.id)
    return Plan(evaluation, await variant_of(tx, evaluation.id), array("q", case_ids), payer)


async def load(tx: Tx, plan: Plan, samples: Sequence[int]) -> list[tuple[Case, Result]]:
    """Each sample's case, and what is stored of its result so far."""
    cases = await suites.by_ids(tx, plan.evaluation.agent_id, [plan.case_id(each) for each in samples])
    stored = await results.by_samples(tx, plan.evaluation.id, samples)
    paired = [(sample, cases[plan.case_id(sample)]) for sample in samples]
    return [(case, stored.get(sample) or plan.blank_result(sample, case)) for sample, case in paired]


async def save(tx: Tx, evaluation_id: str, batch: Sequence[Result]) -> bool:
    """False, and nothing is stored, once the evaluation has ended."""
    if not await evaluations.table.lock(tx, evaluation_id):
        return False
    stored = await results.save(tx, evaluation_id, batch)
    if graded := [result for result in stored if result.status]:
        await evaluations.advance(tx, evaluation_id, graded)
    return True


async def take_over(tx: Tx, evaluation_id: str, earlier: Evaluation) -> None:
    """The earlier evaluation's grades, and its answers that only lack one."""
    for start in range(0, earlier.total, 1000):
        found = await results.by_samples(tx, earlier.id, range(start, start + 1000))
        await save(tx, evaluation_id, [kept for each in found.values() if (kept := each.for_a_retry())])


async def fail_the_rest(tx: Tx, evaluation: Evaluation, error: str) -> None:
    if evaluation.done == evaluation.total:
        return
    graded, pinned = await results.graded_samples(tx, evaluation.id), await plan(tx, evaluation)
    rest = [sample for sample in range(evaluation.total) if sample not in graded]
    for start in range(0, len(rest), 1000):
        loaded = await load(tx, pinned, rest[start : start + 1000])
        await save(tx, evaluation.id, [replace(result, status="error", error=error) for _, result in loaded])
