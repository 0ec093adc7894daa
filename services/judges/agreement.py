"""Each judge's agreement with the labels that an actor sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from domain.access.actors import Actor
from domain.agents.definitions import ModelSettings
from domain.evaluations.evaluations import Evaluation
from domain.judges.agreement import (
    OVERRULED_LISTED,
    Agreement,
    Reliance,
    Vote,
    agreement,
    consensus,
    pinned_digest,
)
from domain.judges.labels import Judged, Place
from services.agents import agents, releases
from services.evaluations import evaluations, model_comparisons
from services.judges import labels
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.evaluations import evaluations as evaluation_store
from store.judges import labels as label_store
from store.judges import scorings


@dataclass(frozen=True)
class Labelled:
    """An agent's labelled answers, by their digests, and what people and judges said of them."""

    places: dict[str, Place]
    people: dict[str, bool | None]
    judges: dict[str, ModelSettings] = field(default_factory=dict)
    grades: dict[str, dict[str, bool | None]] = field(default_factory=dict)

    def note(self, judge: ModelSettings, judge_digest: str, answer: str, meets: bool | None) -> None:
        """A later grade replaces an earlier one, and an error replaces none."""
        if answer in self.people:
            self.judges[judge_digest] = judge
            grades = self.grades.setdefault(judge_digest, {})
            grades[answer] = grades.get(answer) if meets is None else meets

    def agreement(self, judge: ModelSettings, judge_digest: str) -> Agreement:
        return agreement(judge, judge_digest, self.grades.get(judge_digest, {}), self.people)

    def ungraded(self, judge_digest: str) -> list[str]:
        """Those that it was never asked about come first, so that errors cannot hold up the rest."""
        grades = self.grades.get(judge_digest, {})
        settled = (answer for answer, meets in self.people.items() if meets is not None)
        return sorted((each for each in settled if grades.get(each) is None), key=grades.__contains__)


async def labelled(tx: Tx, actor: Actor, agent_id: str) -> Labelled:
    if not (given := await label_store.given(tx, actor, agent_id)):
        return Labelled({}, {})
    found = Labelled(
        {each.answer_digest: each.place for each in given},
        consensus(Vote(each.answer_digest, each.author, each.meets) for each in given),
    )
    for scored in await scorings.scored(tx, actor, agent_id):
        for answer, meets in scored.grades:
            found.note(scored.judge, scored.judge_digest, answer, meets)
    # These come last: a grade that a person confirmed or overruled is the one that decided something.
    stored = await label_store.judges_of(tx, {each.evaluation_id for each in given})
    judges = {key: (judge, pinned_digest(judge, digest)) for key, (judge, digest) in stored.items()}
    for each in given:
        found.note(*judges[each.evaluation_id], each.answer_digest, each.judge_meets)
    return found


async def of_judges(tx: Tx, actor: Actor, agent_id: str) -> list[Agreement]:
    """Best first, by the interval's lower end, so that a few lucky grades do not lead."""
    await agents.find(tx, actor, agent_id)
    found = await labelled(tx, actor, agent_id)
    rows = [found.agreement(judge, judge_digest) for judge_digest, judge in found.judges.items()]
    return sorted(rows, key=lambda row: (-(row.interval or (-1,))[0], row.judge_digest))


async def of_evaluation(tx: Tx, actor: Actor, agent_id: str, evaluation_id: str) -> Reliance:
    evaluation = await evaluations.get(tx, actor, agent_id, evaluation_id)
    if evaluation.status == "running":
        return Reliance()
    return await _reliance(tx, actor, [evaluation], [evaluation])


async def of_comparison(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> Reliance:
    """Both sides, and every resample, have the same judge."""
    comparison = await comparisons.lifecycle.get(tx, actor, agent_id, comparison_id)
    if comparison.status == "running":
        return Reliance()
    parts = {each.id: each for each in await evaluation_store.children(tx, comparison.id)}
    for side in comparison.sides.values():
        if side.evaluation_id and side.evaluation_id not in parts:
            parts[side.evaluation_id] = await evaluations.load(tx, side.evaluation_id)
    unit = (await agents.find(tx, actor, agent_id)).org_unit_id
    graded = [each for each in parts.values() if each.passed + each.failed]
    return await _reliance(tx, actor, graded, [each for each in graded if each.is_seen_by(actor, unit)])


async def of_model_comparison(tx: Tx, actor: Actor, agent_id: str, comparison_id: str) -> Reliance:
    comparison = await model_comparisons.lifecycle.get(tx, actor, agent_id, comparison_id)
    if comparison.status == "running":
        return Reliance()
    graded = [
        each for each in await evaluation_store.children(tx, comparison.id) if each.passed + each.failed
    ]
    return await _reliance(tx, actor, graded, graded)


async def of_promotion(tx: Tx, actor: Actor, agent_id: str, number: int) -> Reliance:
    """Of the judge behind the verdict that promoting this version would rest on."""
    agent = await agents.find(tx, actor, agent_id)
    if not agent.protected or not (comparison := await releases.verdict_on(tx, agent, number)):
        return Reliance()
    # The dialog lets one choose another version, which has other overruled answers.
    return Reliance(agreement=(await of_comparison(tx, actor, agent_id, comparison.id)).agreement)


async def _reliance(
    tx: Tx, actor: Actor, parts: Sequence[Evaluation], seen: Sequence[Evaluation]
) -> Reliance:
    if not (parts and await label_store.any_judged(tx, [each.id for each in parts])):
        return Reliance()
    agent_id, judge = parts[0].agent_id, parts[0].judge
    judge_digest = pinned_digest(judge, parts[0].judge_digest)
    found, here = await labelled(tx, actor, agent_id), list[Judged]()
    for part in seen if found.people else ():
        here += await labels.labelled_in(tx, actor, agent_id, part.id)
    # An answer that was labelled under another judge, and came up again, checks this one too.
    unknown = set(found.ungraded(judge_digest))
    for each in here:
        if each.answer_digest in unknown:
            found.note(judge, judge_digest, each.answer_digest, each.judge_meets)
    overruled = list({each.answer_digest: each for each in here if each.overruled}.values())
    return Reliance(
        agreement=found.agreement(judge, judge_digest),
        overruled=len(overruled),
        overruled_checks=overruled[:OVERRULED_LISTED],
    )
