"""Finds every text that a page can show. `make translations` runs this to update the .po files."""

import re
from collections.abc import Iterator
from pathlib import Path

from babel.messages.catalog import Catalog, Message
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_file
from babel.messages.pofile import write_po

from api.web.i18n.languages import LANGUAGES, SOURCE, catalogue_file, read_catalogue
from domain.agents.starters import STARTERS
from domain.proposals.improvements import OUTCOMES, STAGES

_WEB = Path(__file__).parents[1]
_ROOT = _WEB.parents[1]
_REFUSAL_CLASS = re.compile(
    r"^class (\w+)\((?:Refusal|Invalid|Conflict|Unavailable|CallFailed)\b", re.MULTILINE
)
_PLACEHOLDER = re.compile(r"\{\w+[^}]*\}|%\(\w+\)[sd]")


def in_the_code() -> Catalog:
    """The templates' texts, and those of every refusal, message and piece of advice."""
    layers = (_ROOT / layer for layer in ("activities", "api", "domain", "services"))
    # What a tool says is for the model.
    sources = sorted(file for layer in layers for file in layer.rglob("*.py") if file.parent.name != "tools")
    refusals = {name for file in sources for name in _REFUSAL_CLASS.findall(file.read_text(encoding="utf-8"))}
    in_python = dict.fromkeys(["Refusal", *refusals, "advise", "phrase", "Message"], (1,)) | {
        "Resources": (4,)
    }
    found = Catalog()
    for method, files, keywords in (
        ("jinja2.ext:babel_extract", sorted(_WEB.glob("templates/**/*.html")), DEFAULT_KEYWORDS),
        ("python", sources, in_python),
    ):
        for file in files:
            options = {"trimmed": "true", "silent": "false", "newstyle_gettext": "true"}
            for _, text, _, context in extract_from_file(method, file, keywords, options=options):
                if re.search(r"[A-Za-z]{2}", _PLACEHOLDER.sub("", str(text))):
                    found.add(text, locations=[(str(file.relative_to(_ROOT)), 0)], context=context)
    for starter in STARTERS:
        for text in (starter.description, *starter.definition.constraints):
            found.add(text, locations=[("domain/agents/starters.py", 0)])
    for text in (*STAGES.values(), *OUTCOMES.values()):
        found.add(text, locations=[("domain/proposals/improvements.py", 0)])
    return found


def faults(language: str) -> Iterator[str]:
    """Missing or broken translations."""
    catalogue = read_catalogue(language)
    for wanted in filter(lambda message: message.id, in_the_code()):
        message, place = catalogue.get(wanted.id, wanted.context), wanted.locations[0][0]
        if message is None or message.fuzzy or not all(_forms(message)):
            yield f"not translated: {wanted.id!r} ({place})"
        elif wanted.pluralizable and len(_forms(message)) != catalogue.num_plurals:
            yield f"lacks a plural form: {wanted.id!r} ({place})"
        elif any(_placeholders(form) != _placeholders(str(wanted.id)) for form in _forms(message)):
            yield f"has other placeholders than the English: {wanted.id!r} ({place})"


def refresh(language: str) -> None:
    catalogue = read_catalogue(language)
    catalogue.update(in_the_code(), no_fuzzy_matching=True, update_creation_date=False)
    with catalogue_file(language).open("wb") as file:
        write_po(file, catalogue, width=0, ignore_obsolete=True, include_lineno=False, sort_by_file=True)


def _forms(message: Message) -> list[str]:
    return [message.string] if isinstance(message.string, str) else list(message.string or [""])


def _placeholders(text: str) -> set[str]:
    return set(_PLACEHOLDER.findall(text))


if __name__ == "__main__":
    for each in LANGUAGES.keys() - {SOURCE}:
        refresh(each)
        print(*faults(each), f"{catalogue_file(each).relative_to(_ROOT)} lists every text.", sep="\n")
