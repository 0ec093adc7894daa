"""Giving, reading and taking back labels, and drawing the answers that have none."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing

from domain.access.actors import Actor
from domain.errors import Conflict, NotFound
from domain.evaluations.evaluations import LISTED_KINDS, Evaluation
from domain.evaluations.results import Result
from domain.judges.labels import (
    LABELS_OF_AN_AGENT,
    Judged,
    Label,
    NewLabel,
    Place,
    Unlabelled,
    judged_in,
    may_label,
)
from domain.paging import Page, Paging
from domain.suites.cases import Case
from services.access import events
from services.agents import agents
from services.evaluations import evaluations
from services.runtime.backend import Tx
from store.evaluations import results
from store.judges import labels
from store.suites import suites

Answered = tuple[str, Case, Result]
"""A result, after its evaluation's id and its case."""

_RESULTS_AT_ONCE, _KEYS_AT_ONCE = 50, 5_000
# A draw's cursor is a sample's key times this, plus the position of the check.
_CHECKS = 100_000


async def load(tx: Tx, agent_id: str, evaluation_id: str, samples: Sequence[int]) -> list[Answered]:
    found = await results.by_samples(tx, evaluation_id, samples)
    cases = await suites.by_ids(tx, agent_id, [each.case_id for each in found.values()])
    return [(evaluation_id, cases[found[each].case_id], found[each]) for each in samples if each in found]


async def of_results(
    tx: Tx, actor: Actor, agent_id: str, answered: Iterable[Answered]
) -> dict[tuple[str, int], list[Judged]]:
    """By evaluation and sample. The results are ones that the actor was allowed to read."""
    judged = {(each[0], each[2].sample): judged_in(*each) for each in answered}
    by_answer = defaultdict[str, list[Label]](list)
    if digests := {each.answer_digest for checks in judged.values() for each in checks}:
        for label in await labels.of_answers(tx, actor, agent_id, digests):
            by_answer[label.answer_digest].append(label)
    return {
        key: [each.with_labels(by_answer[each.answer_digest]) for each in checks]
        for key, checks in judged.items()
    }


async def of_sample(
    tx: Tx, actor: Actor, agent_id: str, evaluation_id: str, sample: int
) -> tuple[Result, list[Judged]]:
    await evaluations.get(tx, actor, agent_id, evaluation_id)
    if not (answered := await load(tx, agent_id, evaluation_id, [sample])):
        raise NotFound("The evaluation has no result for the sample {sample}.", sample=sample)
    return answered[0][2], (await of_results(tx, actor, agent_id, answered))[evaluation_id, sample]


async def get(tx: Tx, actor: Actor, agent_id: str, place: Place) -> Judged:
    _, judged = await of_sample(tx, actor, agent_id, place.evaluation_id, place.sample)
    if place.check >= len(judged):
        raise NotFound(
            "No judge graded a check {check} of this result. Its judged checks, counted from 0: {count}.",
            check=place.check,
            count=len(judged),
            code="not_judged",
        )
    return judged[place.check]


async def give(tx: Tx, actor: Actor, agent_id: str, place: Place, new: NewLabel) -> Judged:
    """It replaces what the same person said of the same answer."""
    evaluation = await _to_label(tx, actor, agent_id, place.evaluation_id)
    before = await labels.lock_and_count(tx, agent_id)
    judged = await get(tx, actor, agent_id, place)
    is_known = any(each.author == actor.subject for each in judged.labels)
    if before >= LABELS_OF_AN_AGENT and not is_known:
        raise Conflict(
            "An agent holds at most {limit} labels. Take back some old ones first.",
            limit=LABELS_OF_AN_AGENT,
            code="too_many_labels",
        )
    await labels.put(tx, agent_id, actor.subject, judged, new)
    await _announce(tx, actor, "given", evaluation, place, meets=new.meets, judge_meets=judged.judge_meets)
    return await get(tx, actor, agent_id, place)


async def withdraw(tx: Tx, actor: Actor, agent_id: str, place: Place) -> Judged:
    """The actor's own label of this answer, wherever they gave it. It is idempotent."""
    evaluation = await _to_label(tx, actor, agent_id, place.evaluation_id)
    judged = await get(tx, actor, agent_id, place)
    if await labels.remove(tx, agent_id, actor.subject, judged.answer_digest):
        await _announce(tx, actor, "withdrawn", evaluation, place)
    return judged.with_labels(each for each in judged.labels if each.author != actor.subject)


async def _to_label(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> Evaluation:
    evaluation = await evaluations.get(tx, actor, agent_id, evaluation_id)
    require_may_label(actor, evaluation, (await agents.find(tx, actor, agent_id)).org_unit_id)
    return evaluation


def require_may_label(actor: Actor, evaluation: Evaluation, agents_unit: str | None) -> None:
    if not may_label(actor, evaluation, agents_unit):
        is_own = actor.owns(evaluation.org_unit_id)
        actor.require_may_decide(evaluation.org_unit_id if is_own else agents_unit)


async def _announce(
    tx: Tx, actor: Actor, what: str, evaluation: Evaluation, place: Place, **data: object
) -> None:
    unit = None if evaluation.kind in LISTED_KINDS else evaluation.org_unit_id
    about = place._asdict() | data
    await events.record(tx, actor.subject, f"agent.label.{what}", evaluation.agent_id, unit, **about)


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Label]:
    await agents.find(tx, actor, agent_id)
    return await labels.page(tx, actor, agent_id, paging)


async def draw(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str, paging: Paging) -> Page[Unlabelled]:
    """In an order that is blind to the grade, and differs by person, so that two can share the work."""
    await evaluations.get(tx, actor, agent_id, evaluation_id)
    after, found = int(paging.cursor or -1), dict[str, tuple[int, Unlabelled]]()
    async with aclosing(_in_random_order(tx, actor, agent_id, evaluation_id, after)) as drawn:
        async for key, each in drawn:
            if key > after and not each.judged.labels and each.judged.answer_digest not in found:
                if len(found) == paging.limit:
                    keys, items = zip(*found.values(), strict=True)
                    return Page(list(items), str(keys[-1]))
                found[each.judged.answer_digest] = key, each
    return Page([each for _, each in found.values()], None)


async def _in_random_order(
    tx: Tx, actor: Actor, agent_id: str, evaluation_id: str, after: int
) -> AsyncGenerator[tuple[int, Unlabelled]]:
    seed, start = f"{evaluation_id} {actor.subject} ", after // _CHECKS
    while order := await labels.shuffled(tx, evaluation_id, seed, start, _KEYS_AT_ONCE):
        for first in range(0, len(order), _RESULTS_AT_ONCE):
            keys = {sample: key for key, sample in order[first : first + _RESULTS_AT_ONCE]}
            answered = await load(tx, agent_id, evaluation_id, list(keys))
            judged = await of_results(tx, actor, agent_id, answered)
            for _, case, result in answered:
                for each in judged[evaluation_id, result.sample]:
                    key = keys[result.sample] * _CHECKS + each.check
                    yield key, Unlabelled(judged=each, case=case, result=result)
        start = order[-1][0] + 1


async def labelled_in(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> list[Judged]:
    """The evaluation's judged checks that have labels, wherever those were given."""
    samples, found = await labels.maybe_labelled(tx, agent_id, evaluation_id), list[Judged]()
    for first in range(0, len(samples), 4 * _RESULTS_AT_ONCE):
        answered = await load(tx, agent_id, evaluation_id, samples[first : first + 4 * _RESULTS_AT_ONCE])
        judged = await of_results(tx, actor, agent_id, answered)
        found += [each for checks in judged.values() for each in checks if each.labels]
    return found
