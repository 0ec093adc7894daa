"""What the readers of one file share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from domain.base import storable
from domain.messages import Message
from domain.suites.cases import Case
from domain.suites.checks import Check
from domain.suites.imports.options import ImportOptions
from domain.suites.imports.values import Budget

Opener = Callable[[str], list[tuple[str, bytes]]]
"""The name and content of each file that a path or a glob matches. Only the CLI has one."""


@dataclass
class Context:
    options: ImportOptions
    opener: Opener | None = None
    budget: Budget = field(default_factory=Budget)
    stored: Budget = field(default_factory=Budget)
    notes: dict[str, None] = field(default_factory=dict)
    """An ordered set."""

    def note(self, message: str) -> None:
        if (text := storable(message)) != message:
            message = text
        if message not in self.notes:
            self.budget.spend(len(message))
            self.notes[message] = None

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
