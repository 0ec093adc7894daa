"""A generation: a model writes suggestions for an agent. Its record, and its workflow's payloads."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from domain import limits
from domain.agents.agents import AgentFields
from domain.agents.definitions import ModelSettings, Rule
from domain.agents.sentences import sentences
from domain.base import Record, Slug, Translatable, clip, replace
from domain.errors import Invalid
from domain.evaluations.usage import Usage
from domain.jobs import FEW_QUERIES, MODEL_CALLS, Activity, AgentWorkflowInput, Ending, Job
from domain.messages import Message

GENERATE_CASES = "GenerateCases"

PURPOSE = ""
"""In the place of a rule, for cases that test the agent's purpose."""
MOST_CASES = 500
TRIES_PER_CASE = 3

_USUAL_COUNT = 20
_PASSAGES = 24
_NO_INSTRUCTION = re.compile(r"^(?:#|you are (?:an?|the) |(?:ты|вы) [—-])|:$", re.IGNORECASE)
_COMMANDING = re.compile(
    r"n['’]t\b|\b(?:not|never|always|must|only|should|if|не|нельзя|всегда|только|если)\b", re.IGNORECASE
)


class NewGeneration(ModelSettings):
    """The settings are those of the model that writes, by default the agent's own."""

    count: Annotated[int, Field(ge=1, le=MOST_CASES)] | None = None
    """By default two for each rule and at least 20, or four for each when the purpose is left out."""
    rules: Annotated[list[Rule], Field(min_length=1, max_length=2 * limits.RULES + 1)] | None = None
    """Write only for these. An empty text stands for the purpose."""


class GenerateCasesInput(NewGeneration, AgentWorkflowInput):
    generation_id: Slug | None = None
    """Set by the service for a record that it has already made."""


class Topic(Record):
    rule: str
    """Empty for the purpose."""
    written: int = 0


class Generation(Job):
    status: Literal["running", "incomplete"] | Ending = "running"
    """`incomplete` if it wrote some of its cases. `error` then says why not all."""
    agent_id: str
    agent_version: int
    writer: ModelSettings
    count: int
    written: int = 0
    topics: list[Topic]
    usage: Usage = Usage()


class Brief(Record):
    """What the writer is told about the agent."""

    name: str
    purpose: str
    instructions: str
    is_hand_written: bool = False
    variables: list[str]


class Slot(NamedTuple):
    rule: str
    variation: int
    """Tells a topic's cases apart. The odd ones are to be hard."""


class Attempt(Record):
    generation_id: str
    number: int
    """Which of the generation's cases, from 0."""
    earlier_tries: int

    @property
    def suggestion_id(self) -> str:
        """The same for every try, so that a retried activity cannot write a second case."""
        return f"{self.generation_id}-{self.number + 1}"


class GenerationState(Generation):
    brief: Brief = Field(exclude=True)
    trouble: Translatable | None = Field(default=None, exclude=True)
    """Why a try gave no case."""

    def slot(self, attempt: Attempt) -> Slot:
        """Topics take turns, so that a generation which ends early has some cases for each."""
        turn, position = divmod(attempt.number, len(self.topics))
        return Slot(self.topics[position].rule, turn + 2 * (position + attempt.earlier_tries))

    def with_one_more(self, rule: str) -> "GenerationState":
        topics = [replace(each, written=each.written + (each.rule == rule)) for each in self.topics]
        return replace(self, topics=topics, written=self.written + 1)

    def concluded(self) -> "GenerationState":
        if self.written == self.count:
            return replace(self, status="completed")
        code, cause = getattr(self.trouble, "code", "call_failed"), self.trouble or ""
        if not self.written:
            error = Message("No case was written. {cause}", code, cause=cause)
            return replace(self, status="failed", error=error)
        error = Message(
            "Cases written: only {written} of {count}. They are kept. {cause}",
            code,
            written=self.written,
            count=self.count,
            cause=cause,
        )
        return replace(self, status="incomplete", error=error)


class GenerationPlan(Record):
    generation_id: str
    agent_version: int
    count: int


Outcome = Literal["written", "missed", "hopeless"]

BEGIN_GENERATION = Activity[GenerateCasesInput, GenerationPlan]("begin_generation", FEW_QUERIES)
WRITE_CASE = Activity[Attempt, Outcome]("write_case", MODEL_CALLS)
END_GENERATION = Activity[str, Generation]("end_generation", FEW_QUERIES)
CANCEL_GENERATION = Activity[str, str]("cancel_generation", FEW_QUERIES)


def topics_of(agent: AgentFields) -> list[str]:
    """All that cases can be written for. Nothing, if the agent has only a name."""
    definition = agent.definition
    rules = [*definition.constraints, *definition.completion]
    if agent.is_hand_written:
        rules = _passages(agent.prompt.text)
    return [PURPOSE, *dict.fromkeys(rules)] if rules or agent.description or agent.is_hand_written else []


def find_rules(agent: AgentFields, texts: Sequence[str]) -> dict[str, str | None]:
    """Each text as the agent spells it, or None. Any part of a hand-written prompt counts as a rule."""
    known = {_one_line(rule): rule for rule in topics_of(agent)}
    prompt = _one_line(agent.prompt.text) if agent.is_hand_written else None
    return {
        text: known.get(_one_line(text), text if prompt and _one_line(text) in prompt else None)
        for text in texts
    }


def chosen_topics(agent: AgentFields, asked: Sequence[str] | None) -> list[str]:
    if not (topics := topics_of(agent)):
        raise Invalid("The agent has no purpose and no rules to write cases for.", code="nothing_to_test")
    chosen = []
    for text, rule in find_rules(agent, topics if asked is None else asked).items():
        if rule is None:
            raise Invalid("rules: the agent has no rule “{rule}”.", rule=clip(text, 200), code="unknown_rule")
        chosen.append(rule)
    return list(dict.fromkeys(chosen))


def usual_count(topics: Sequence[str]) -> int:
    """Enough for each to get an ordinary case and a hard one."""
    return min(MOST_CASES, max(_USUAL_COUNT, 2 * len(topics)) if PURPOSE in topics else 4 * len(topics))


def _passages(prompt: str) -> list[str]:
    """The sentences of a hand-written prompt. Of a long one, those that sound most like rules."""
    found = dict.fromkeys(
        part
        for part in sentences(prompt)
        if 10 <= len(part) <= limits.RULE_CHARACTERS and not _NO_INSTRUCTION.search(part)
    )
    kept = set(sorted(found, key=lambda part: not _COMMANDING.search(part))[:_PASSAGES])
    return [part for part in found if part in kept]


def _one_line(text: str) -> str:
    return " ".join(text.split())
