"""Options that several commands share."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from cli.client import Json, given

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def combined(*options: Decorator) -> Decorator:
    """Several options as one decorator, in the order that help lists them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def pop_model(options: Json, role: str) -> Json:
    """Takes --ROLE-provider and --ROLE-model out of a command's options, as the API's model settings."""
    return given(**{key: options.pop(f"{role}_{key}", None) for key in ("provider", "model")})


def pairs(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """The callback of a repeatable NAME=VALUE option."""
    if any("=" not in text for text in texts):
        raise click.BadParameter("write it as NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)


def _in_a_folder(context: click.Context, _: click.Parameter, output: str) -> str:
    """Fail early: the file may be written only after a long evaluation."""
    if not Path(output).parent.is_dir():
        raise click.BadParameter(f"There is no folder {Path(output).parent}.")
    return output


output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    default="-",
    callback=_in_a_folder,
    help="The file to write. Default: standard output.",
)
model_options = combined(click.option("--provider"), click.option("--model"))
judge_options = combined(click.option("--judge-provider"), click.option("--judge-model"))
sampling_options = combined(
    click.option("--repeats", type=int),
    click.option("--concurrency", type=int, help="Default: it adapts to the provider."),
)
budget_option = click.option("--budget", type=int, help="The most answers to ask for in resampling.")
detach_option = click.option("--detach", is_flag=True, help="Print its id, and do not wait for the end.")


def _remember_format(context: click.Context, _: click.Parameter, as_json: bool | None) -> None:
    context.meta["json"] = not sys.stdout.isatty() if as_json is None else as_json


json_option = click.option(
    "--json/--text",
    default=None,
    expose_value=False,
    callback=_remember_format,
    help="Default: text on a terminal, JSON elsewhere.",
)


def json_flag(about: str, default: bool | None = False) -> Decorator:
    """For a command that prints text unless it is asked, or with a default of None, has its own --text."""

    def remember(context: click.Context, option: click.Parameter, is_set: bool) -> None:
        _remember_format(context, option, is_set or default)

    return click.option("--json", is_flag=True, expose_value=False, callback=remember, help=about)


limit_option = click.option("--limit", type=click.IntRange(0), default=50, help="Most rows, or 0 for all.")
