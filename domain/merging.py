"""The three-way merge of fields, labels, lists and text, which serves forms and rebases alike."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extract_iter

from domain.agents.diffs import Matcher

Choice = Literal["mine", "theirs", "both"]
_GONE: Any = object()
_START, _END = -1, -2
# Unrelated English sentences score about 40.
_ALIKE = 60
# Likeness takes quadratic time. Past these, only neighbours are compared, and by how they begin.
_MOST_PAIRS = 250_000
_MOST_CHARACTERS = 100_000
_LINE_END = re.compile(r"\r?\n")


@dataclass(frozen=True)
class Clash:
    """Both sides changed one thing, each in its own way. None stands for what a side removed."""

    path: tuple[str, ...]
    """The keys that lead to the value."""
    kind: Literal["value", "item", "order"]
    """Only of an `item`, which is one of a list or a line of a text, can `both` be kept."""
    base: Any
    mine: Any
    theirs: Any


Settle = Callable[[Clash], Choice]


def merge(base: Any, mine: Any, theirs: Any, settle: Settle, path: tuple[str, ...] = ()) -> Any:
    """`base` with the changes of both sides. `settle` is asked about each clash, and may raise."""
    if mine in (base, theirs):
        return theirs
    if theirs == base:
        return mine
    match base, mine, theirs:
        case dict(), dict(), dict():
            sides = {key: [side.get(key, _GONE) for side in (base, mine, theirs)] for key in theirs | mine}
            merged = {key: merge(was, a, b, settle, (*path, key)) for key, (was, a, b) in sides.items()}
            return {key: value for key, value in merged.items() if value is not _GONE}
        case list(), list(), list():
            return _without_doubles(_merge_items(base, mine, theirs, settle, path), mine, theirs)
        # Texts that were each written from nothing, or one that was cleared, are not to be mixed by line.
        case str(), str(), str() if base and mine and theirs and "\n" in base + mine + theirs:
            was, ours, other = map(_LINE_END.split, (base, mine, theirs))
            return ("\r\n" if "\r\n" in theirs else "\n").join(_merge_items(was, ours, other, settle, path))
    return theirs if settle(Clash(path, "value", *map(_shown, (base, mine, theirs)))) == "theirs" else mine


def are_alike(first: str, second: str) -> bool:
    """Whether one would be taken for a rewording of the other."""
    return ratio(first, second) >= _ALIKE


class _Side:
    """What one side made of each item of the base, which is known by its position there."""

    def __init__(self, base: list[Any], items: list[Any]) -> None:
        origins = _origins([*map(_text, base)], [*map(_text, items)])
        self.kept: dict[int, Any] = {}
        """In this side's order."""
        self.added: dict[int, list[Any]] = defaultdict(list)
        """By the item that they follow, so that a line stays under its heading when a section moves."""
        last = _START
        for position, item in enumerate(items):
            if position in origins:
                last = origins[position]
                self.kept[last] = item
            else:
                self.added[last].append(item)
        self.added[_END] = self.added.pop(last, [])


def _merge_items(
    base: list[Any], my_items: list[Any], their_items: list[Any], settle: Settle, path: tuple[str, ...]
) -> list[Any]:
    mine, theirs = _Side(base, my_items), _Side(base, their_items)

    def added_after(origin: int) -> list[Any]:
        ours, others = mine.added[origin], theirs.added[origin]
        # A save that is sent again, with a line more or less, meets its own first copy.
        shorter, longer = sorted((ours, others), key=len)
        rest = iter(longer)
        return longer if all(item in rest for item in shorter) else others + ours

    def outcome(origin: int) -> list[Any]:
        was, ours, other = base[origin], mine.kept.get(origin, _GONE), theirs.kept.get(origin, _GONE)
        if ours in (was, other):
            return [other]
        if other == was:
            return [ours]
        choice = settle(Clash(path, "item", was, _shown(ours), _shown(other)))
        return {"mine": [ours], "theirs": [other], "both": [other, ours]}[choice]

    shared = [origin for origin in range(len(base)) if origin in mine.kept and origin in theirs.kept]
    my_order, their_order = (sorted(shared, key=_places(side).__getitem__) for side in (mine, theirs))
    is_mine = my_order not in (shared, their_order) and (
        their_order == shared or settle(Clash(path, "order", base, my_items, their_items)) != "theirs"
    )
    merged = [*added_after(_START)]
    for origin in _interleaved(*((mine, theirs) if is_mine else (theirs, mine))):
        merged += outcome(origin) + added_after(origin)
    return [item for item in merged + added_after(_END) if item is not _GONE]


def _places(side: _Side) -> dict[int, int]:
    return {origin: place for place, origin in enumerate(side.kept)}


def _interleaved(leading: _Side, other: _Side) -> Iterator[int]:
    """The leading side's order. What only the other kept follows the item that it follows there."""
    following: dict[int, list[int]] = defaultdict(list)
    last = _START
    for origin in other.kept:
        if origin in leading.kept:
            last = origin
        else:
            following[last].append(origin)
    yield from following[_START]
    for origin in leading.kept:
        yield from (origin, *following[origin])


def _origins(base: list[str], items: list[str]) -> dict[int, int]:
    """For each position in `items` that is no addition, the position in `base` that it came from."""
    origins: dict[int, int] = {}
    taken: set[int] = set()

    def pair(position: int, origin: int) -> None:
        if position not in origins and origin not in taken:
            origins[position] = origin
            taken.add(origin)

    def unpaired(positions: range, sources: range) -> tuple[list[int], list[int]]:
        return [each for each in positions if each not in origins], [o for o in sources if o not in taken]

    def pair_in_turn(positions: range, sources: range) -> None:
        for position, origin in zip(*unpaired(positions, sources), strict=False):
            pair(position, origin)

    def pair_by_likeness(positions: range, sources: range, least: float) -> None:
        new, old = unpaired(positions, sources)
        candidates, scores = [base[origin][:length] for origin in old], []
        for index, position in enumerate(new):
            first = max(0, min(index * len(old) // len(new) - reach // 2, len(old) - reach))
            if (text := items[position][:length]).strip():
                found = extract_iter(
                    text, candidates[first : first + reach], scorer=ratio, score_cutoff=least
                )
                scores += [(-score, position, old[first + offset]) for _, score, offset in found]
        for _, position, origin in sorted(scores):
            pair(position, origin)

    edits = [(tag, range(c, d), range(a, b)) for tag, a, b, c, d in Matcher(base, items).get_opcodes()]
    everything = range(len(items)), range(len(base))
    for tag, positions, sources in edits:
        if tag == "equal":
            pair_in_turn(positions, sources)
    # Moved as it is.
    new, old = unpaired(*everything)
    by_text: dict[str, list[int]] = defaultdict(list)
    for origin in reversed(old):
        by_text[base[origin]].append(origin)
    for position in new:
        if items[position].strip() and by_text[items[position]]:
            pair(position, by_text[items[position]].pop())
    # Reworded, wherever it now is.
    left = max(1, *map(len, unpaired(*everything)))
    reach, length = _MOST_PAIRS // left, max(200, _MOST_CHARACTERS // left)
    pair_by_likeness(*everything, _ALIKE)
    # Rewritten in its place. Where items were also added or removed there, the nearest in wording is taken.
    for _, positions, sources in edits:
        new, old = unpaired(positions, sources)
        if len(new) != len(old):
            pair_by_likeness(positions, sources, 0)
        pair_in_turn(positions, sources)
    return origins


def _without_doubles(merged: list[Any], mine: list[Any], theirs: list[Any]) -> list[Any]:
    """What both sides came to, by whatever way, is listed once."""
    room = Counter(map(_text, mine)) | Counter(map(_text, theirs))
    kept = []
    for item in merged:
        room[_text(item)] -= 1
        if room[_text(item)] >= 0:
            kept.append(item)
    return kept


def _text(item: Any) -> str:
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False, sort_keys=True)


def _shown(value: Any) -> Any:
    return None if value is _GONE else value
