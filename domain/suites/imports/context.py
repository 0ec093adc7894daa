"""What the readers of one file share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from domain.base import clip, storable
from domain.errors import Invalid
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import Check
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.values import Budget

Opener = Callable[[str], list[tuple[str, bytes]]]
"""The name and content of each file that a path or a glob matches. Only the CLI has one."""

_LISTED = 50


def listing(names: Collection[str]) -> str:
    shown = ", ".join(storable(clip(name, 80)) for name in islice(names, _LISTED))
    return shown + f" (+{len(names) - _LISTED})" * (len(names) > _LISTED)


def _storable(message: str) -> str:
    """A message stays one, so that it can be translated, unless it quotes what cannot be stored."""
    return message if (text := storable(message)) == message else text


@dataclass
class Context:
    options: ImportOptions
    opener: Opener | None = None
    budget: Budget = field(default_factory=Budget)
    stored: Budget = field(default_factory=Budget)
    _notes: dict[str, None] = field(default_factory=dict)
    """An ordered set."""
    _lists: dict[str, dict[str, None]] = field(default_factory=dict)
    _causes: dict[str, Message] = field(default_factory=dict)

    def note(self, message: str) -> None:
        if (message := _storable(message)) not in self._notes:
            self.budget.spend(len(message))
            self._notes[message] = None

    def mention(self, template: str, name: str) -> None:
        """Adds to the one note that lists all such `{names}`."""
        if name not in (names := self._lists.setdefault(template, {})):
            self.budget.spend(len(name))
            names[name] = None

    def skip(self, refusal: Invalid) -> None:
        """Says why a check was left out. Its case says which."""
        if len(self._causes) < _LISTED and (cause := str(refusal)) not in self._causes:
            self._causes[cause] = Message("Checks left out: {cause}", "left_out", cause=refusal.message)

    @property
    def notes(self) -> list[str]:
        lists = [Message(template, "listed", names=listing(names)) for template, names in self._lists.items()]
        return [*self._notes, *map(_storable, self._causes.values()), *lists]

    def counted(self, case: Case) -> Case:
        """For a case that repeats what others have too, so that a small file cannot fill the memory."""
        self.stored.spend(len(case.model_dump_json(exclude_defaults=True)))
        return case

    @cached_property
    def grade(self) -> Check:
        """The check of an expected answer. The first use notes it."""
        self.note(
            {
                "reference": Message("The judge compares each answer with the expected one.", "reference"),
                "equals": Message("An answer must equal the expected one.", "equals"),
                "contains": Message("An answer must contain the expected one, in any case.", "contains"),
                "number": Message("An answer's last number must be the expected one.", "number"),
            }[kind := self.options.grade or "reference"]
        )
        return Check(type=kind, ignore_case=kind == "contains")

    @cached_property
    def rubric(self) -> Check:
        """The check of a case that has none. The first use notes it."""
        self.note(Message("The rubric grades the cases that have no check.", "rubric"))
        return Check(type="judge", value=self.options.rubric)
