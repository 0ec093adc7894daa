"""Answers that were produced elsewhere, to be graded here."""

from collections import Counter
from typing import Annotated, Self

from pydantic import Field, model_validator

from domain import limits
from domain.agents.definitions import ModelSettings
from domain.base import Model, Name, Note, Number, Text
from domain.errors import Invalid


class ExternalAnswer(Model):
    name: Name
    """The case's."""
    answer: Text | None = None
    error: Note | None = None
    """Why there is no answer."""
    finish_reason: Name | None = None
    latency_ms: Number | None = None
    cost: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _answer_or_error(self) -> Self:
        if (self.answer is None) == (self.error is None):
            raise Invalid("give either an answer or an error")
        return self


class ExternalRun(Model):
    answers: Annotated[list[ExternalAnswer], Field(min_length=1, max_length=limits.SUITE_CASES)]
    """A case that has none counts as an error."""
    version: Number = 0
    """The version that gave the answers. 0 means the latest."""
    model: Name = "external"
    """What to call the model that gave them."""
    judge: ModelSettings = ModelSettings()

    @model_validator(mode="after")
    def _one_answer_a_case(self) -> Self:
        name, count = Counter(each.name for each in self.answers).most_common(1)[0]
        if count > 1:
            raise Invalid("answers: the case “{name}” has more than one", name=name)
        return self
