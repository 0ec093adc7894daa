"""Help that lists a group's commands by topic."""

from collections.abc import Mapping
from typing import Any

import click


class Topics(click.Group):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._topics: dict[str, list[click.Command]] = {}

    def add_topics(self, topics: Mapping[str, list[click.Command]]) -> None:
        self._topics |= topics
        for commands in topics.values():
            for command in commands:
                self.add_command(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for topic, commands in self._topics.items():
            # Wrap long summaries; click would truncate them.
            rows = [(f"{each.name:{width}}", each.get_short_help_str(200)) for each in commands]
            with formatter.section(topic):
                formatter.write_dl(rows)
