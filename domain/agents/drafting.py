"""The prompt that turns a description into a draft, and the clean-up of the model's reply."""

import json
import re
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import Field, field_validator
from pydantic_core import PydanticUseDefault

from domain import limits
from domain.agents import own_words
from domain.agents.agents import AgentFields, MeaningField
from domain.agents.definitions import CAPABILITIES, Capabilities, Capability, Rules, SandboxProfile
from domain.agents.draft_examples import ENGLISH, RUSSIAN
from domain.agents.drafts import MEANING_FIELDS, Answer, DraftContent, Provenance, Question, Suggested
from domain.base import Note, Record, clip, replace
from domain.errors import Invalid

_PROFILES: tuple[SandboxProfile, ...] = get_args(SandboxProfile)
_DRAFTED_CAPABILITIES = [name for name in CAPABILITIES if name != "delegation"]
_RISKY: tuple[Capability, ...] = ("modify_files", "run_commands", "network")
_INSTRUCTIONS = """\
Turn the user's description of an AI agent into its definition. Write in the language of the description, \
and keep to its words.
Answer with one JSON object with these keys:
- description: one sentence on what the agent is responsible for.
- constraints: up to five short, unambiguous rules. Include every limit that the user states.
- completion: one to three things that it can check before it says the work is done.
- name: two or three words.
- capabilities: read_files, modify_files, run_commands, network, skills and knowledge, each true or false. \
False for what the description rules out or the job does not need.
- sandbox: "restricted" (only reads), "standard" (writes and runs commands) or "privileged" (network too).
- questions: {questions}
Use few words. No steps, no tool names, no adjectives of style, nothing contradictory, nothing that a \
language model cannot do."""
_ASK = (
    "up to three {field, question} objects, only where the description leaves something important open. "
    "The field is one of the first five keys."
)
_ANSWERED = (
    "\nThe description is followed by your earlier questions and the user's answers. "
    "Follow each answer. A question alone states nothing."
)


def messages(brief: str, final: bool, answers: Sequence[Answer] = ()) -> list[dict[str, Any]]:
    """A small model follows examples far better than rules, and answers in the language that they are in."""
    is_russian = 2 * len(re.findall("[а-яё]", brief.lower())) > sum(map(str.isalpha, brief))
    instructions = _INSTRUCTIONS.format(questions="an empty list." if final else _ASK)
    chat = [("system", instructions + _ANSWERED * bool(answers))]
    for description, draft in RUSSIAN if is_russian else ENGLISH:
        answer = draft | {"questions": []} if final else draft
        # Ollama splits a space from the quote after it. That makes the local models begin values with junk.
        compact = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
        chat += [("user", description), ("assistant", compact)]
    pair = "Вопрос: {}\nОтвет: {}" if is_russian else "Question: {}\nAnswer: {}"
    chat.append(
        ("user", "\n\n".join([brief, *(pair.format(each.question, each.answer) for each in answers)]))
    )
    return [{"role": role, "content": content} for role, content in chat]


def _object(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _text(length: int) -> dict[str, object]:
    return {"type": "string", "maxLength": length}


# Every length is bounded, or a small model may never stop. Fields based on the user's words come first.
SCHEMA = _object(
    description=_text(400),
    constraints={"type": "array", "items": _text(240), "maxItems": 5},
    completion={"type": "array", "items": _text(240), "minItems": 1, "maxItems": 3},
    name=_text(60),
    capabilities=_object(**{name: {"type": "boolean"} for name in _DRAFTED_CAPABILITIES}),
    sandbox={"type": "string", "enum": list(_PROFILES)},
    questions={
        "type": "array",
        "items": _object(field={"type": "string", "enum": list(MEANING_FIELDS)}, question=_text(200)),
        "maxItems": 3,
    },
)


class DraftReply(Record):
    """A model's answer. Only the purpose is indispensable."""

    name: Note = ""
    description: Note
    capabilities: dict[str, bool] = Field(default_factory=dict)
    constraints: Rules = Field(default_factory=list)
    completion: Rules = Field(default_factory=list)
    sandbox: Note = ""
    questions: list[dict[str, Note]] = Field(default_factory=list)

    @field_validator(
        "name", "capabilities", "constraints", "completion", "sandbox", "questions", mode="before"
    )
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        if value is None:
            raise PydanticUseDefault
        return value

    @field_validator("description")
    @classmethod
    def _has_words(cls, description: str) -> str:
        if not any(map(str.isalpha, description)):
            raise Invalid("say in words what the agent is responsible for")
        return description

    def tidied(self, brief: str, final: bool, model: str, answers: Sequence[Answer] = ()) -> DraftContent:
        description = _users_words(brief, answers)
        # A rule may take its words from a question, though a question forbids and asks for nothing.
        exchange = "\n".join([description, *(each.question for each in answers)])
        asked = [
            each for each in self.questions if each.get("field") in MEANING_FIELDS and each.get("question")
        ]
        questions = [] if final else [Question.model_validate(each) for each in asked[:3]]
        granted = {name: self.capabilities[name] for name in CAPABILITIES if name in self.capabilities}
        wanted = own_words.asked_for(description)
        denied = dict.fromkeys(["delegation", *own_words.ruled_out(description)], False)
        capabilities = Capabilities.model_validate(granted | dict.fromkeys(wanted, True) | denied)
        purpose = own_words.purpose(self.description, exchange)
        rules = [
            rule
            for rule in own_words.rules(self.constraints, exchange, wanted)
            if not _copied(rule, exchange)
        ]
        content = DraftContent(
            name=clip(own_words.name(self.name, purpose), limits.NAME_CHARACTERS),
            description=purpose,
            capabilities=capabilities,
            constraints=[*rules, *own_words.lost_rules(brief, purpose, rules)],
            completion=own_words.rules(self.completion, exchange, wanted),
            suggested=Suggested(model=model, sandbox=_sandbox(self.sandbox, capabilities, wanted)),
            questions=questions,
            generator_model=model,
        )
        return replace(content, provenance=_provenance(content, description))


def cautious(agent: AgentFields, brief: str = "", answers: Sequence[Answer] = ()) -> AgentFields:
    """May write, run commands or use the network only if the user plainly asked, whatever a model said."""
    wanted = own_words.asked_for(_users_words(brief, answers))
    switches = {name: name in wanted for name in _RISKY}
    return agent.edited(
        {"definition": {"capabilities": switches}, "sandbox_profile": _PROFILES[_width(wanted)]}
    )


def _users_words(brief: str, answers: Sequence[Answer]) -> str:
    return "\n\n".join([brief, *(own_words.of_answer(each.question, each.answer) for each in answers)])


def _copied(rule: str, description: str) -> bool:
    """Whether the model copied a rule from the examples that the user never asked for."""
    is_an_example = any(rule in draft["constraints"] for _, draft in (*ENGLISH, *RUSSIAN))
    return is_an_example and not own_words.roots(rule) <= own_words.roots(description)


def _sandbox(suggested: str, granted: Capabilities, wanted: list[Capability]) -> SandboxProfile | None:
    """The model's suggestion, but wide enough for what the user asked, and no wider than the draft needs."""
    if suggested not in _PROFILES:
        return None
    most = _width([name for name in CAPABILITIES if granted.allows(name)])
    return _PROFILES[max(_width(wanted), min(_PROFILES.index(suggested), most))]


def _width(capabilities: list[Capability]) -> int:
    """The position of the narrowest profile that allows them."""
    return 2 if "network" in capabilities else int(bool({"modify_files", "run_commands"} & set(capabilities)))


def _provenance(draft: DraftContent, description: str) -> dict[MeaningField, Provenance]:
    """A field is `stated` if most of its words are the user's. The model's own claim is not trusted."""
    user_words, open_fields = own_words.stems(description), {question.field for question in draft.questions}
    marks: dict[MeaningField, Provenance] = {}
    for field, value in draft.fields().meaning.items():
        used = set() if field == "capabilities" else own_words.stems(str(value))
        stated = bool(used) and len(used & user_words) >= 0.6 * len(used)
        marks[field] = "needs_answer" if field in open_fields else "stated" if stated else "inferred"
    return marks
