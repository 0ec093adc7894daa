"""Advice on a definition, for text in English or Russian. It never stops a save."""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import computed_field

from domain.agents.agents import AgentFields
from domain.agents.compiler import placeholders
from domain.agents.definitions import Capability
from domain.base import Record, clip
from domain.suites.checks import fold

AdviceKind = Literal["steps", "duplicate", "style", "no_completion", "impossible", "hidden", "variable"]


class Advice(Record):
    """As in a refusal, template and values stay apart so that pages can translate it."""

    kind: AdviceKind
    field: str
    template: str
    values: dict[str, str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return self.template.format(**self.values)


def advise(template: str, /, kind: AdviceKind, field: str, **values: str) -> Advice:
    quoted = {name: clip(value, 80) for name, value in values.items()}
    return Advice(kind=kind, field=field, template=template, values=quoted)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_STEPS = re.compile(
    r"\b(?:step|шаг)\s?\d|step[- ]by[- ]step|пошагов|шаг за шагом"
    r"|(?:^|[.;:] )(?:then|after that|afterwards|finally|затем|потом|после этого|наконец)\b"
    r"|\b(?:first|сначала|сперва)\b.{1,200}?\b(?:then|затем|потом)\b"
    r"|(?:^|\s)1[.)] .{1,300}?\s2[.)] ",
    re.IGNORECASE | re.DOTALL,
)
_STYLE = _words(
    r"helpful|friendly|brilliant|smart|world-class|talented|amazing|excellent|passionate|meticulous|diligent"
    r"|experienced|seasoned|highly skilled|(?:an|be) expert|(?:be|very) (?:professional|careful|thorough)"
    r"|(?:дружелюбн|гениальн|умн|талантлив|первоклассн|опытн|внимательн|старательн|профессиональн"
    r"|высококвалифицированн|отзывчив)(?:ый|ая|ым|ой|ого|ые)|полезный (?:помощник|ассистент)"
)
# "No file was changed" and "the tests pass, or were not run" can be met without the capability.
_NEGATION = _words(r"no|not|never|nothing|none|without|\w+n['’]t|не|ни|нет|без|никак\w+|ничего")
_NEEDS: dict[Capability, re.Pattern[str]] = {
    "read_files": _words(
        r"files?\b.{0,30}\b(?:read|opened)|read\b.{0,30}\bfiles?"
        r"|файл\w*.{0,30}\b(?:прочитан|открыт)\w*|проч(?:ит|ест|т)\w*.{0,30}\bфайл\w*"
    ),
    "modify_files": _words(
        r"(?:files?|code|readme|changelog|docs)\b.{0,20}\b(?:is|are|was|were|been) "
        r"(?:written|saved|updated|created|modified|edited|fixed)|committed"
        r"|(?:write|save|update|create|edit)\b.{0,30}\bfiles?"
        r"|(?:файл|код|документаци)\w*.{0,30}\b(?:записан|сохран[её]н|обновл[её]н|создан|измен[её]н"
        r"|исправлен)[аоы]?|закоммичен\w*|(?:запиши|сохрани|обнови|создай)\w*.{0,30}\bфайл\w*"
    ),
    "run_commands": _words(
        r"(?:tests?|test suite|build|linter)\b.{0,20}\b(?:pass|passes|passed|succeeds?|green|run)"
        r"|run\b.{0,20}\b(?:tests?|build|linter|commands?)|compiles"
        r"|(?:тест|сборк|линтер)\w*.{0,20}\b(?:проход|прош[ел]|пройден|зел[её]н|запущен|успешн)\w*"
        r"|(?:запус[кт]|прогн|прогон)\w*.{0,20}\b(?:тест|сборк|линтер|команд)\w*|компилируется"
    ),
    "network": _words(
        r"online|internet|on the web|downloaded"
        r"|(?:links?|urls?)\b.{0,20}\b(?:opens?|works?|resolves?|reachable)"
        r"|онлайн|интернет\w*|скачан\w*|ссылк\w+.{0,20}\b(?:открыва|работа|доступн)\w+"
    ),
    "delegation": _words(r"delegated|sub-?agents?|делегирован\w*|субагент\w*"),
}


def lint(agent: AgentFields) -> list[Advice]:
    definition = agent.definition
    constraints = {f"constraints[{index}]": rule for index, rule in enumerate(definition.constraints)}
    criteria = {f"completion[{index}]": rule for index, rule in enumerate(definition.completion)}
    return [
        *_hidden(agent),
        *_wording({"description": agent.description} | constraints | criteria),
        *_duplicates(constraints | criteria),
        *_completion(agent, criteria),
        *_variables(agent),
    ]


def _hidden(agent: AgentFields) -> Iterator[Advice]:
    definition = agent.definition
    if agent.is_hand_written and (definition.constraints or definition.completion):
        yield advise(
            "The hand-written prompt is used as it is, so the model never sees the constraints and criteria.",
            "hidden",
            "prompt_override" if definition.prompt_override else "system_prompt",
        )
    if definition.prompt_override and agent.system_prompt:
        yield advise("The override hides the older hand-written prompt.", "hidden", "system_prompt")


def _wording(texts: dict[str, str]) -> Iterator[Advice]:
    for field, text in texts.items():
        if _STEPS.search(text):
            yield advise(
                "“{text}” lists steps. State the result, and leave the way to the agent.",
                "steps",
                field,
                text=text,
            )
        if found := _STYLE.search(text):
            yield advise(
                "“{word}” describes a style. Say what the agent must do or check.",
                "style",
                field,
                word=found[0],
            )


def _duplicates(rules: dict[str, str]) -> Iterator[Advice]:
    seen = set()
    for field, rule in rules.items():
        words = tuple(word.strip(".,;:!") for word in fold(rule).replace("ё", "е").split())
        if words in seen:
            yield advise("“{text}” repeats an earlier rule.", "duplicate", field, text=rule)
        seen.add(words)


def _completion(agent: AgentFields, criteria: dict[str, str]) -> Iterator[Advice]:
    if not criteria and not agent.is_hand_written:
        yield advise(
            "Add a completion criterion, so that the agent knows when the work is done.",
            "no_completion",
            "completion",
        )
    allowed = agent.allowed
    for field, criterion in criteria.items():
        for capability, needs in _NEEDS.items():
            if not allowed.allows(capability) and needs.search(criterion) and not _NEGATION.search(criterion):
                yield advise(
                    "“{text}” seems to need the capability {capability}, which is off.",
                    "impossible",
                    field,
                    text=criterion,
                    capability=capability,
                )


def _variables(agent: AgentFields) -> Iterator[Advice]:
    used, declared = placeholders(agent.prompt.text), set(agent.variables)
    if used and not declared:
        yield advise(
            "These are not declared as variables, so without a value they stay in their braces: {names}.",
            "variable",
            "variables",
            names=", ".join(sorted(used)),
        )
    elif undeclared := sorted(used - declared):
        yield advise(
            "These are not declared as variables, so they reach the model in their braces: {names}.",
            "variable",
            "variables",
            names=", ".join(undeclared),
        )
    if unused := sorted(declared - used):
        yield advise(
            "The prompt does not use these variables: {names}.",
            "variable",
            "variables",
            names=", ".join(unused),
        )
