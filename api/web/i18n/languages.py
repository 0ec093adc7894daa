"""The languages of the pages. English is the source; the others are .po files, compiled on load."""

from functools import cache
from io import BytesIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.support import NullTranslations, Translations

SOURCE = "en"
LANGUAGES = {SOURCE: "English", "ru": "Русский"}


def catalogue_file(language: str) -> Path:
    return Path(__file__).parent / "locales" / f"{language}.po"


def read_catalogue(language: str) -> Catalog:
    with catalogue_file(language).open("rb") as file:
        return read_po(file, locale=language, abort_invalid=True)


@cache
def translations(language: str) -> NullTranslations:
    if language == SOURCE:
        return NullTranslations()
    compiled = BytesIO()
    write_mo(compiled, read_catalogue(language), use_fuzzy=False)
    return Translations(BytesIO(compiled.getvalue()))


def choose_language(*choices: str | None, accept_language: str = "") -> str:
    """The first choice that we have, or else the browser's. Browsers list theirs best first."""
    accepted = [part.partition(";")[0].strip() for part in accept_language.split(",")]
    wanted = (each.partition("-")[0].lower() for each in [*choices, *accepted] if each)
    return next((each for each in wanted if each in LANGUAGES), SOURCE)
