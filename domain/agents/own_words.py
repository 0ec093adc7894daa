"""Holds a draft to the user's description. It mends only plain straying, so that a paraphrase survives."""

import re
from collections.abc import Iterable

from domain.agents.definitions import Capability
from domain.base import clip


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_NEVER = r"(?:\b(?:not|never|cannot)|n['’]t) (?:\w+ )?"
# "Files in vendor/" bans a part, which a rule can say and a capability cannot.
_OF_ALL = (
    r"(?!,? (?:except|unless|кроме|котор)| (?:that|which|in|inside|outside|under|other|without|в|вне)\b)"
)
_UNDENIED = "".join(rf"(?<!{no} )(?<!{no} be )" for no in (r"\bnot", r"n['’]t", r"\bне"))
_RULED_OUT: dict[Capability, re.Pattern[str]] = {
    "modify_files": _pattern(
        rf"{_NEVER}(?:change|modify|edit|write)s? (?:any |the )?files{_OF_ALL}"
        rf"|{_UNDENIED}(?:read[- ]only|only reads?\b|только (?:для |на )?чтени|только читает)"
        rf"|\b(?:не|нельзя) (?:\w+ )?(?:из)?меня\w+ файлы{_OF_ALL}"
    ),
    "run_commands": _pattern(
        rf"{_NEVER}(?:run|execute)s? (?:any )?commands{_OF_ALL}|\bno (?:shell|commands{_OF_ALL})"
        rf"|\b(?:не|нельзя) (?:\w+ )?(?:запуска|выполня)\w+ команд\w*\b{_OF_ALL}"
    ),
    "network": _pattern(
        r"\b(?:no|without) (?:access to )?(?:the )?(?:network|internet)"
        r"|\b(?:без|нет) (?:доступа (?:к|в) )?(?:сет[иь]|интернет)"
    ),
}
_ASKED_FOR: dict[Capability, re.Pattern[str]] = {
    "modify_files": _pattern(
        r"\b(?:fix(?:es)?|edits?|modif(?:y|ies)|refactors?|updates?) "
        r"(?:\w+ ){0,4}(?:files?|code|\w+\.[a-z]+)\b"
        r"|\b(?:исправля|редактиру|изменя)\w+ (?:\w+ ){0,3}(?:файл|код)"
    ),
    "run_commands": _pattern(
        r"\b(?:(?:re)?runs?|executes?) (?:\w+ ){0,2}(?:tests?|build|linter|commands?|scripts?)\b"
        r"|\b(?:запуска|выполня)\w+ (?:\w+ )?(?:тест|сборк|линтер|команд|скрипт)"
    ),
    "network": _pattern(
        r"\b(?:search(?:es)?|browses?) (?:on )?the (?:web|internet)\b|\b(?:ищет|искать) в (?:сети|интернете)"
    ),
}
# After one of these, an action may be forbidden, or be somebody else's.
_HEDGE = _pattern(
    r"n['’]t\b|\b(?:no|not|never|cannot|unable|nor|without|avoid\w*|refus\w+|forbid\w*|prohibit\w*|instead|rather"
    r"|how|why|whether|who|they|users?|(?:tell|explain|remind|suggest|ask|help|teach)\w*"
    r"|не|нельзя|без|запрещ\w+|как)\b"
)
_ABOUT_THE_AGENT = _pattern(
    r"(?:it|you|он|она|(?:[\w'’-]+ ){0,5}(?:agent|bot|assistant|агент|бот|помощник))\b"
)
# Any other word before a verb may be its subject, as in "after CI runs the tests".
_BEFORE_ITS_VERB = _pattern(
    r"(?:,|\b(?:it|you|agent|bot|assistant|that|which|should|must|can|may|will|and|then|also"
    r"|он|она|агент|бот|помощник|который|должен|может|и)) $"
)
_FORBIDDEN = _pattern(
    r"\b(?:is|are)(?: not| never|n['’]t)\b|\b(?:forbidden|prohibited|banned|нельзя|запрещ\w+)\b"
)
_LIMIT = _pattern(r"n['’]t\b|\b(?:never|always|must|only|do not|should not|не|нельзя|всегда|только)\b")
_LENGTH = _pattern(r"\b(?:\d+|one|two|three|single) (word|sentence|line|paragraph|character)s?\b")
_SPEECH = _pattern(r"(?:I|hello|hi|sure|я|привет|здравствуйте)[ ,!'’]")
_MADE_UP = _pattern(r"\[\w+_\w+\]|\{\{[^{}]*\}|\b(?:asks|says): ['\"“]")
_REQUEST = _pattern(r"^(?:(?:I|we) (?:need|want|would like)|(?:мне |нам )?нуж(?:ен|на)) (?!to )")
_YES = _pattern(r"(?:yes|yeah|yep|sure|of course|да|конечно)(?:,? please)?[.!]*")
_FILLER = {
    "a",
    "an",
    "the",
    "and",
    "for",
    "that",
    "our",
    "your",
    "you",
    "with",
    "to",
    "of",
    "in",
    "not",
    "agent",
}
_QUOTES = {"'": "'", '"': '"', "‘": "’", "“": "”", "«": "»"}
_PURPOSE_CHARACTERS, _RULE_CHARACTERS, _RULES = 400, 240, 5


def of_answer(question: str, answer: str) -> str:
    """The user's words in an answer. The question's are the model's, unless a plain yes adopts them."""
    return question if _YES.fullmatch(answer) else answer


def ruled_out(text: str) -> list[Capability]:
    return [name for name, words in _RULED_OUT.items() if words.search(text)]


def asked_for(description: str) -> list[Capability]:
    """What the description plainly tells the agent to do. In doubt the model's choice stands."""
    plain = [
        _HEDGE.split(each)[0]
        for each in _sentences(description)
        if not _FORBIDDEN.search(each)
        and any(words.match(each) for words in (_ABOUT_THE_AGENT, *_ASKED_FOR.values()))
    ]
    denied = ruled_out(description)
    return [name for name in _ASKED_FOR if name not in denied and any(_does(each, name) for each in plain)]


def cleaned(text: str) -> str:
    """Without the quotes and commas that a small model leaves around a value."""
    # A pass takes off one layer. The bound keeps a text of nothing but quotes cheap.
    for _ in range(20):
        before = text
        text = re.sub(r"^(?:[\s,:;]|[.?!]\s)+", "", text.strip()).rstrip(",;")
        opening = text[:1]
        if closing := _QUOTES.get(opening):
            # An apostrophe, in a word or after a plural, closes nothing if the text ends with a quote.
            inner = text[1:].removesuffix(".") if text.endswith(f"{closing}.") else text[1:]
            if inner.endswith(closing) and not re.search(rf"(?<!\w){opening}\w", inner[:-1]):
                text = inner[:-1] + text[1 + len(inner) :]
            elif not re.search(rf"{closing}(?!\w)", inner):
                text = text[1:]
        if text.endswith((".'", '."')) and not re.search(rf"(?<!\w){text[-1]}", text[:-1]):
            text = text[:-1]
        if text == before:
            break
    return text if any(map(str.isalnum, text)) else ""


def purpose(drafted: str, description: str) -> str:
    """The user's first sentence, if the model garbled it, spoke as the agent or wrote of something else."""
    is_garbled, drafted = _is_garbled(drafted), cleaned(drafted)
    first = next(iter(_sentences(description)), "")
    is_related = roots(drafted) & roots(description)
    if not first or (
        is_related and not (is_garbled or _SPEECH.match(drafted) or _made_up(drafted, description))
    ):
        return drafted
    first = _REQUEST.sub("", first)
    return clip(first[:1].upper() + first[1:], _PURPOSE_CHARACTERS)


def name(drafted: str, purpose: str) -> str:
    if cleaned(drafted) and not (_is_garbled(drafted) or _MADE_UP.search(drafted)):
        return cleaned(drafted)
    words = re.sub(r"^(?:An?|The) ", "", purpose).split()[:5]
    while len(words) > 1 and words[-1].lower() in _FILLER:
        words.pop()
    short = " ".join(words).rstrip(",;")
    return short[:1].upper() + short[1:]


def rules(drafted: Iterable[str], description: str, wanted: list[Capability]) -> list[str]:
    """Without those that are made up, or that forbid all of what the user asked for."""
    return [
        rule
        for rule in dict.fromkeys(map(cleaned, drafted))
        if rule and not _made_up(rule, description) and set(wanted).isdisjoint(ruled_out(rule))
    ]


def lost_rules(description: str, purpose: str, constraints: list[str]) -> list[str]:
    """The user's limits that the draft left out, word for word."""
    kept = stems(" ".join([purpose, *constraints]))
    # Later paragraphs may be a whole hand-written prompt.
    later = _sentences(description.strip().partition("\n\n")[0])[1:]
    lost = [
        sentence
        for sentence in dict.fromkeys(later)
        if (_LIMIT.search(sentence) or not constraints)
        and len(sentence) <= _RULE_CHARACTERS
        and not sentence.endswith(("?", ":"))
        and 2 * len(stems(sentence) & kept) < len(stems(sentence))
    ]
    return lost[: max(0, _RULES - len(constraints))]


def stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"\w{4,}", text.casefold())}


def roots(text: str) -> set[str]:
    """Looser than stems, so that "fix" meets "fixes" and "give" meets "giving"."""
    return {word[:3] for word in re.findall(r"\w{3,}", text.casefold()) if word not in _FILLER}


def _does(sentence: str, capability: Capability) -> bool:
    starts = (found.start() for found in _ASKED_FOR[capability].finditer(sentence))
    return any(not start or _BEFORE_ITS_VERB.search(sentence, max(0, start - 12), start) for start in starts)


def _is_garbled(text: str) -> bool:
    """Whether it begins with punctuation that is more than a pair of quotes around it all."""
    return text.startswith((*_QUOTES, ":", ",")) and not cleaned(text)[:1].isupper()


def _made_up(text: str, description: str) -> bool:
    """Whether it has a placeholder, a line of dialogue or a limit on length that is not the user's."""
    found = [*_MADE_UP.findall(text), *_LENGTH.findall(text)]
    return any(each.casefold() not in description.casefold() for each in found)


def _sentences(text: str) -> list[str]:
    parts = re.split(r"(?<=[.!?])(?<!\b\w\.\w\.)\s+|\n", text)
    return [sentence for part in parts if (sentence := cleaned(part.strip().removeprefix("- ")))]
