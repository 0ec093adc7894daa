"""How often a judge says what people say."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import Field, computed_field

from domain.agents.definitions import ModelSettings
from domain.base import Record, digest
from domain.evaluations.intervals import interval
from domain.evaluations.judge import judge_digest
from domain.judges.labels import Judged, majority

OVERRULED_LISTED = 100


class Vote(NamedTuple):
    answer_digest: str
    author: str
    meets: bool


class Share(Record):
    checked: int = 0
    agreed: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        return self.agreed / self.checked if self.checked else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float] | None:
        """95%. An answer counts once, however many people labelled it and however often it was given."""
        return interval(self.checked, self.agreed, self.agreed)


class Agreement(Share):
    judge: ModelSettings
    judge_digest: str
    """Of its model, settings and prompt."""
    met: Share
    """Of the answers that the judge said meet their rubric: its passes, unless the check is negated."""
    unmet: Share
    """Of the others. Apart, the two are not skewed by people who label only failures."""
    disputed: int
    """Labelled answers on which people are split evenly. They count for no judge."""
    errors: int
    """Labelled answers that it was asked about, and could not grade."""
    ungraded: int
    """Labelled answers for which no grade of this judge is known, `errors` included."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def has_earlier_prompt(self) -> bool:
        """Today's release asks its model in other words, which makes another judge."""
        return self.judge_digest != judge_digest(self.judge)


class Reliance(Record):
    """How far an evaluation or a comparison can rely on its judge."""

    agreement: Agreement | None = None
    """None while it runs, and if no judge graded any of it."""
    overruled: int = 0
    """Its distinct answers on which people overruled the judge. Its figures and verdict do not change."""
    overruled_checks: list[Judged] = Field(default_factory=list)
    """The first of those."""


def pinned_digest(judge: ModelSettings, stored: str | None) -> str:
    """A record that stored none was graded under format 1's prompt."""
    return stored or digest(judge.identity)


def consensus(votes: Iterable[Vote]) -> dict[str, bool | None]:
    """By answer, what most people say. Each has one vote, wherever they met the answer."""
    by_answer = defaultdict[str, dict[str, bool]](dict)
    for vote in votes:
        by_answer[vote.answer_digest][vote.author] = vote.meets
    return {answer: majority(said.values()) for answer, said in by_answer.items()}


def agreement(
    judge: ModelSettings,
    its_digest: str,
    grades: Mapping[str, bool | None],
    people: Mapping[str, bool | None],
) -> Agreement:
    """Both are by answer. A grade of None is an error, which neither agrees nor disagrees."""
    settled = {answer: meets for answer, meets in people.items() if meets is not None}
    pairs = [(grades[answer], meets) for answer, meets in settled.items() if answer in grades]
    met, unmet = (
        Share(checked=sum(grade is said for grade, _ in pairs), agreed=pairs.count((said, said)))
        for said in (True, False)
    )
    checked = met.checked + unmet.checked
    return Agreement(
        judge=judge,
        judge_digest=its_digest,
        checked=checked,
        agreed=met.agreed + unmet.agreed,
        met=met,
        unmet=unmet,
        disputed=len(people) - len(settled),
        errors=len(pairs) - checked,
        ungraded=len(settled) - checked,
    )
