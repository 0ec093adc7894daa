"""A case: one input, and what a good answer to it must satisfy."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from domain import limits
from domain.agents.definitions import TOOL_CAPABILITY
from domain.agents.functions import Functions
from domain.base import JsonObject, Model, Name, Text, Trimmed, digest, replace
from domain.errors import Invalid
from domain.runs.transcripts import ChatMessage, as_entries
from domain.suites.calls import Calls, Mock
from domain.suites.checks import JUDGED_CHECKS, OF_THE_EXPECTED, STORED, Check, CheckType
from domain.suites.numbers import last_number
from domain.suites.trajectories import Files, Trajectory
from domain.suites.users import User

ALTERNATIVES = 1_000
_LABELS = {"name", "tags", "rule", "skipped_checks"}


def as_messages(text_or_messages: str | list[ChatMessage]) -> list[ChatMessage]:
    if isinstance(text_or_messages, str):
        return [ChatMessage(role="user", content=text_or_messages)]
    return text_or_messages


def _text_of(message: ChatMessage) -> str:
    return message.content + "".join(each.call.arguments for each in message.tool_calls)


def _usable_input(value: str | list[ChatMessage]) -> str | list[ChatMessage]:
    text = value if isinstance(value, str) else "".join(map(_text_of, value))
    if not text.strip():
        raise Invalid("an input cannot be empty")
    if len(text.encode()) > limits.INPUT_BYTES:
        raise Invalid("one input is limited to {limit} KiB", limit=limits.INPUT_BYTES // limits.KIB)
    if not isinstance(value, str):
        as_entries(value)
    return value


def _usable_expected(given: Any) -> Any:
    """A number may go without quotes."""
    listed = given if isinstance(given, list) else ["" if given is None else given]
    texts = [str(each) if type(each) in (int, float) else each for each in listed]
    if not all(isinstance(each, str) for each in texts):
        raise Invalid("give a text, or a list of texts")
    if sum(map(len, texts)) > limits.PROMPT_CHARACTERS or len(texts) > ALTERNATIVES:
        raise Invalid(
            "a case may expect {count} answers, of {limit} characters in all",
            count=ALTERNATIVES,
            limit=limits.PROMPT_CHARACTERS,
        )
    return texts if isinstance(given, list) else texts[0]


Input = Annotated[Text | list[ChatMessage], AfterValidator(_usable_input)]
# A blank phrase is in every answer, so it would be a check that cannot fail.
Phrases = Annotated[list[Text], AfterValidator(lambda phrases: [each for each in phrases if each.strip()])]
Vars = dict[Name, Text]


class Case(Model):
    name: Annotated[Trimmed, StringConstraints(max_length=limits.NAME_CHARACTERS)] = ""
    """Made from the input when absent."""
    kind: Literal["answer", "trajectory"] = "answer"
    """An answer's tools are mocked. A trajectory is a whole run, with real tools, in a fresh workspace."""
    input: Input
    vars: Vars = Field(default_factory=dict)
    expected: Annotated[Text | list[Text], BeforeValidator(_usable_expected)] = ""
    """A reference answer, or several of which any will do."""
    user: User | None = None
    """Who goes on after the agent's first answer."""
    functions: Functions = Field(default_factory=list)
    """Beside the agent's, or in the place of those with the same name."""
    mocks: Annotated[list[Mock], Field(max_length=limits.MOCKS)] = Field(default_factory=list)
    calls: Calls | None = None
    must_contain: Phrases = Field(default_factory=list)
    must_not_contain: Phrases = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    files: Files = Field(default_factory=dict)
    """What a trajectory's workspace starts with: each file's path and text."""
    trajectory: Trajectory | None = None
    critical: bool = False
    """A verdict also holds it to the prompt's exact text, and not only to how it fares under any wording."""
    tags: list[Name] = Field(default_factory=list)
    rule: Annotated[Trimmed, StringConstraints(max_length=limits.RULE_CHARACTERS)] = ""
    """The agent's rule that it was written to test."""
    metadata: JsonObject = Field(default_factory=dict)
    """Whatever else its source says about it."""
    skipped_checks: list[Text] = Field(default_factory=list)
    """What an import left out because it cannot be honoured."""

    @property
    def substance(self) -> str:
        """Equal for cases that differ only in how they are labelled."""
        # Only a python check reads the metadata.
        return digest(
            self.model_dump(exclude=_LABELS if self.checks_of("python") else {*_LABELS, "metadata"})
        )

    @model_validator(mode="after")
    def _has_a_check(self, info: ValidationInfo) -> Self:
        if self.kind == "answer" and (self.files or self.trajectory):
            raise Invalid('files and trajectory need kind: "trajectory"')
        checks_trajectory = self.trajectory and self.trajectory != Trajectory()
        checks_calls = self.calls and self.calls.tools
        if not (
            self.must_contain or self.must_not_contain or self.checks or checks_trajectory or checks_calls
        ):
            if self.kind == "trajectory":
                raise Invalid("a trajectory case needs at least one check, of its trajectory or its answer")
            if self.expected_answers:
                raise Invalid("an expected answer needs a check: reference, equals, contains or number")
            raise Invalid("a case needs at least one of must_contain, must_not_contain, checks and calls")
        for check in () if info.context == STORED else self.checks:
            if check.value is None and check.type in OF_THE_EXPECTED:
                if not self.expected_answers:
                    raise Invalid("{type} needs a value, or a case with an expected answer", type=check.type)
                if check.type == "number" and not self._expected_for(check):
                    raise Invalid("number needs a value, or an expected answer that has a number")
        return self

    def checks_of(self, *types: CheckType) -> list[Check]:
        return [check for check in self.checks if check.type in types]

    @property
    def judged_checks(self) -> list[Check]:
        """In the order of their results."""
        return [self.filled(check) for check in self.checks_of(*JUDGED_CHECKS)]

    def filled(self, check: Check) -> Check:
        """With the expected answer as its value, if that is what it takes. Several make a list."""
        if check.value is not None or check.type not in OF_THE_EXPECTED:
            return check
        values = self._expected_for(check)
        return replace(check, value=values[0] if len(values) == 1 else values)

    def _expected_for(self, check: Check) -> list[Any]:
        if check.type == "number":
            return [number for number in map(last_number, self.expected_answers) if number is not None]
        return [each.strip() for each in self.expected_answers]

    @property
    def expected_answers(self) -> list[str]:
        given = [self.expected] if isinstance(self.expected, str) else self.expected
        return [each for each in given if each.strip()]

    @property
    def borrowed_tools(self) -> set[str]:
        """Those that it names, and that the agent has to have."""
        named = self.mocked_tools | (self.calls.tools if self.calls else set())
        built_in = TOOL_CAPABILITY.keys() & (named if self.kind == "trajectory" else self.mocked_tools)
        return named - built_in - {each.name for each in self.functions}

    @property
    def mocked_tools(self) -> set[str]:
        return {mock.tool for mock in self.mocks}

    @property
    def question(self) -> str:
        """The last message of the input."""
        return self.input if isinstance(self.input, str) else self.input[-1].content
