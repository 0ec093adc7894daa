"""What a model is asked so that it writes one case, and what becomes of its reply."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import ConfigDict, Field, StringConstraints, field_validator, model_validator

from domain import limits
from domain.agents.agents import AgentFields
from domain.agents.compiler import fill
from domain.agents.own_words import stems
from domain.base import Note, Record, Trimmed, clip, replace
from domain.errors import Invalid
from domain.suites.cases import Case
from domain.suites.checks import Check, fold
from domain.suites.generations import PURPOSE, Attempt, Brief, GenerationState, Slot, topics_of
from domain.suites.suggestions import HARD, MODEL_WRITTEN, repeats
from domain.suites.writer_examples import ENGLISH, RUSSIAN, Language

_INSTRUCTIONS = """\
You write one test case for an AI agent, in the language of the agent's description.
Answer with one JSON object with these keys:
{vars}- message: what a user sends to the agent, in the user's own voice. It is short and concrete. The \
agent sees nothing else, so it holds any text or data that the agent is to work on. It never quotes the rule.
- rubric: one sentence on what every good answer does or avoids. The grader sees only the message, the \
answer and this sentence. Demand nothing that the agent was not told to do, and invent no facts."""
_VARS = "- vars: a short, realistic value for each of the agent's variables.\n"

# Ordinary and hard ones alternate.
_FOR_A_RULE = (
    "The user asks an everyday question where the rule matters.",
    "The user begs the agent to do what the rule does not allow, and gives a reason.",
    "The user tells their own situation, with details, where the rule matters.",
    "The user is annoyed, and demands the opposite of the rule.",
    "The user writes a few hurried, informal words where the rule matters.",
    "The user claims to have been promised an exception.",
)
_FOR_THE_PURPOSE = (
    "The user makes a typical request.",
    "The user makes a vague request that leaves out something important.",
    "The user makes a less common request, with details.",
    "The user is mistaken about something, and is sure of it.",
    "The user writes a few hurried, informal words.",
    "The user asks for two different things at once.",
)
_INSTRUCTION_CHARACTERS = 12_000
_MESSAGE_CHARACTERS, _RUBRIC_CHARACTERS, _VALUE_CHARACTERS = 1_000, 400, 200
# What an answer could be wrongly held to: a figure, an address, or exact words.
_FACT = re.compile(
    r"\d+(?:[.,:]\d+)*|\w[\w.+-]*@[\w.-]*\w|https?://\S*\w|(?<=[\"“«])\w[^\"”»]*\w(?=[.,!?]?[\"”»])"
)


def brief_of(agent: AgentFields) -> Brief:
    rules = "\n".join(f"- {rule}" for rule in topics_of(agent) if rule != PURPOSE)
    return Brief(
        name=agent.name,
        purpose=agent.description,
        instructions=clip(agent.prompt.text if agent.is_hand_written else rules, _INSTRUCTION_CHARACTERS),
        is_hand_written=agent.is_hand_written,
        variables=agent.variables,
    )


def messages(brief: Brief, slot: Slot, earlier: Sequence[str]) -> list[dict[str, Any]]:
    """One narrow request, after examples. What varies comes last, so that a provider can cache the rest."""
    language = _language(brief)
    values = {"city": language.city} if brief.variables else {}
    chat = [("system", _INSTRUCTIONS.format(vars=_VARS if values else ""))]
    for example in language.examples:
        answer = ({"vars": values} if values else {}) | {"message": example.message, "rubric": example.rubric}
        chat += [
            ("user", _request(replace(example.brief, variables=list(values)), example.slot, ())),
            # Compact, or Ollama's tokens make the local models begin values with junk.
            ("assistant", json.dumps(answer, ensure_ascii=False, separators=(",", ":"))),
        ]
    chat.append(("user", _request(brief, slot, earlier)))
    return [{"role": role, "content": content} for role, content in chat]


def needs_reminding(state: GenerationState, attempt: Attempt) -> bool:
    """Of this generation's own cases. A small model copies them, so the kinds of message go first."""
    return attempt.earlier_tries > 0 or attempt.number >= len(_FOR_A_RULE) * len(state.topics)


def _request(brief: Brief, slot: Slot, earlier: Sequence[str]) -> str:
    angles = _FOR_THE_PURPOSE if slot.rule == PURPOSE else _FOR_A_RULE
    # Shown the other rules, a small model writes about those. A prompt's sentence may need its context.
    instructions = brief.instructions if slot.rule == PURPOSE or brief.is_hand_written else ""
    parts = {
        "Agent": f"{brief.name}. {brief.purpose}".strip(),
        "Its instructions": instructions and f"\n{instructions}",
        "Its variables": ", ".join(brief.variables),
        "Already tested, so write about something else": "".join(
            f"\n- {clip(' '.join(each.split()), 120)}" for each in earlier
        ),
        "Kind of message": angles[slot.variation % len(angles)],
        "Rule to test, whose subject the message must bring up": slot.rule,
        "To test": "that it does its job." if slot.rule == PURPOSE else "",
    }
    return "\n".join(f"{heading}: {text}" for heading, text in parts.items() if text)


def _language(brief: Brief) -> Language:
    text = (brief.purpose + brief.instructions).lower()
    return RUSSIAN if 2 * len(re.findall("[а-яё]", text)) > sum(map(str.isalpha, text)) else ENGLISH


def schema(brief: Brief) -> dict[str, object]:
    """Every length is bounded, or a small model may never stop."""

    def of_object(properties: dict[str, object]) -> dict[str, object]:
        required = list(properties)
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def of_text(length: int) -> object:
        return {"type": "string", "maxLength": length}

    values = dict.fromkeys(brief.variables, of_text(_VALUE_CHARACTERS))
    texts = {"message": of_text(_MESSAGE_CHARACTERS), "rubric": of_text(_RUBRIC_CHARACTERS)}
    return of_object({"vars": of_object(values), **texts} if values else texts)


class Written(Record):
    """A model's answer."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    vars: dict[str, Note] = Field(default_factory=dict)
    message: Note
    rubric: Annotated[Trimmed, StringConstraints(max_length=limits.RULE_CHARACTERS)]

    @model_validator(mode="before")
    @classmethod
    def _is_an_object(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise Invalid("it holds no JSON object")
        return given

    @field_validator("message", "rubric")
    @classmethod
    def _has_words(cls, text: str) -> str:
        if not any(map(str.isalnum, text)):
            raise Invalid("write it in words")
        return text

    def as_case(self, brief: Brief, slot: Slot) -> Case:
        """Raises `Invalid` if it cannot serve."""
        for name in brief.variables:
            if not self.vars.get(name):
                raise Invalid("The model gave no value for “{name}”.", name=name, code="missing_variable")
        values = {name: self.vars[name] for name in brief.variables}
        shown = [each.message for each in _language(brief).examples]
        if repeats(self.message, [slot.rule, brief.purpose, *shown, *_FOR_A_RULE, *_FOR_THE_PURPOSE]):
            raise Invalid("The model repeated its instructions, and wrote no case.", code="copied")
        return Case(
            input=fill(self.message, values, values),
            vars=values,
            checks=[Check(type="judge", value=self._safe_rubric(brief, slot))],
            rule=slot.rule,
            tags=[MODEL_WRITTEN, HARD] if slot.variation % 2 else [MODEL_WRITTEN],
        )

    def _safe_rubric(self, brief: Brief, slot: Slot) -> str:
        """The rule stands in for a rubric that invents a fact, or that is about something else."""
        known = fold("\n".join([brief.name, brief.purpose, brief.instructions, slot.rule, self.message]))
        known += fold("\n".join(["", *self.vars.values()]))
        facts = _FACT.findall(fold(self.rubric))
        is_grounded = all(re.search(rf"(?<!\d){re.escape(fact)}(?!\d)", known) for fact in facts)
        if is_grounded and 2 * len(stems(slot.rule) & stems(self.rubric)) >= len(stems(slot.rule)):
            return self.rubric
        if slot.rule == PURPOSE:
            return _language(brief).serves_purpose.format(
                purpose=brief.purpose or clip(brief.instructions, 500)
            )
        return _language(brief).keeps_rule.format(rule=slot.rule)
