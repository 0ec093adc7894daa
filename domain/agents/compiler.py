"""Compiles an agent's definition into its system prompt. Deterministic, and as short as it can be."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from domain.agents.definitions import Capabilities, Definition
from domain.errors import Invalid
from evaluable.errors import MissingVariable
from evaluable.templates import PLACEHOLDER, Template

Source = Literal["override", "legacy", "definition", "role"]

_CONTRACT = (
    "Claim no result without evidence. Make clear what you verified, what you did but did not verify, "
    "what you assumed, and what cannot be verified."
)
_KNOWLEDGE = " Use prior knowledge where it is relevant, but prefer current evidence."
_UNDEFINED = Definition()


class Prompt(NamedTuple):
    text: str
    source: Source


def prompt_source(definition: Definition, legacy_prompt: str) -> Source:
    if definition.prompt_override:
        return "override"
    if legacy_prompt:
        return "legacy"
    return "role" if definition == _UNDEFINED else "definition"


def effective_prompt(
    name: str, purpose: str, definition: Definition, legacy_prompt: str, allowed: Capabilities
) -> Prompt:
    source = prompt_source(definition, legacy_prompt)
    if hand_written := definition.prompt_override or legacy_prompt:
        return Prompt(hand_written, source)
    return Prompt(compiled(name, purpose, definition if source == "definition" else None, allowed), source)


def compiled(name: str, purpose: str, definition: Definition | None, allowed: Capabilities) -> str:
    sections = [
        _CONTRACT + (_KNOWLEDGE if allowed.knowledge else ""),
        f"You are {name}." + (f" Your responsibility: {purpose}" if purpose else ""),
    ]
    if definition:
        sections += [
            _section("Constraints:", definition.constraints),
            _section("Before you declare the work done, verify:", definition.completion),
            _section("Environment:", _environment(allowed)),
        ]
    return "\n\n".join(filter(None, sections))


def placeholders(prompt: str) -> set[str]:
    return {name for name in PLACEHOLDER.findall(prompt) if all(map(_is_of_a_word, name))}


def split(prompt: str) -> tuple[list[str], list[str]]:
    """The texts around its placeholders, and their names. There is one text more than names."""
    names = placeholders(prompt)
    found = [each for each in PLACEHOLDER.finditer(prompt) if each[1] in names]
    starts, ends = [0, *(each.end() for each in found)], [*(each.start() for each in found), len(prompt)]
    return [prompt[start:end] for start, end in zip(starts, ends, strict=True)], [each[1] for each in found]


def _is_of_a_word(character: str) -> bool:
    """Python's `\\w` leaves out the marks and joiners that Hindi, Thai and Persian words need."""
    return unicodedata.category(character).startswith(("L", "M", "N", "Pc")) or character in "\u200c\u200d"


def fill(prompt: str, variables: Iterable[str], values: Mapping[str, str]) -> str:
    """The client's own code, so that a backend gets the very text that was evaluated."""
    try:
        return Template(prompt, variables).fill(values)
    except MissingVariable as missing:
        raise Invalid(
            "vars: the prompt needs a value for “{name}”.", name=missing.name, code="missing_variable"
        ) from None


def _section(heading: str, items: list[str]) -> str:
    return "\n- ".join([heading, *items]) if items else ""


def _environment(allowed: Capabilities) -> list[str]:
    policy = {
        "You cannot read files.": allowed.read_files,
        "You cannot modify files: the workspace is read-only.": allowed.modify_files,
        "You cannot run commands.": allowed.run_commands,
        "You have no network access.": allowed.network,
    }
    return [line for line, is_allowed in policy.items() if not is_allowed]
