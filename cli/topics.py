"""Help that describes the commands that most people need, and names the others by topic."""

from collections.abc import Mapping
from textwrap import TextWrapper
from typing import Any

import click


class Topics(click.Group):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._usual: list[str] = []
        self._topics: dict[str, list[str]] = {}

    def arrange(self, topics: Mapping[str, list[click.Command]], usual: str) -> None:
        self._usual = usual.split()
        for topic, commands in topics.items():
            self._topics[topic] = [str(each.name) for each in commands if each.name not in self._usual]
            for command in commands:
                self.add_command(command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Points to the groups that have a command which was typed without its group."""
        if args[0] not in self.commands and not ctx.resilient_parsing:
            meant = [
                f"`{ctx.command_path} {name} {args[0]}`"
                for name, group in self.commands.items()
                if isinstance(group, click.Group) and args[0] in group.commands
            ]
            if meant:
                ctx.fail(f"No such command {args[0]!r}. Did you mean {' or '.join(meant[:3])}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            # Wrap long summaries; click would truncate them.
            formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in self._usual])
        with formatter.section("More commands, each with its own --help"):
            for topic, names in self._topics.items():
                line, indent = f"{topic}: {', '.join(names)}", " " * formatter.current_indent
                # click would break a line at the hyphen in a name.
                wrapper = TextWrapper(formatter.width, indent, indent * 3, break_on_hyphens=False)
                formatter.write(wrapper.fill(line) + "\n")
