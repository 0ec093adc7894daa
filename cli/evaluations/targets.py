"""The options that name targets, and starting a job that has some."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import click

from cli.client import Client, Json
from cli.options import combined
from cli.output import plain
from evaluable.targets.target import Target, as_field, check_address, is_url

__all__ = ["as_field", "both_target_options", "pop_targets", "start", "target_options"]


def _check_address(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not (text == "live" and option.name == "base_target"):
        try:
            check_address(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return text


target_options = combined(
    click.option(
        "--target",
        callback=_check_address,
        help="Make the calls from here: to a backend's base URL, or to [FOLDER/]MODULE:FUNCTION in Python.",
    ),
    click.option("--revision", help="Of the target's code. Default: the git commit."),
    click.option(
        "--target-timeout", type=click.FloatRange(1, 3600), help="Seconds for a call. Default: 300."
    ),
    click.option(
        "--target-python",
        metavar="PROGRAM",
        help="The Python that runs the function, such as .venv/bin/python. Default: the command's.",
    ),
)
both_target_options = combined(
    target_options,
    click.option(
        "--base-target",
        callback=_check_address,
        help="For the base: another target, or `live` for the agent's own provider. Default: --target.",
    ),
)


def pop_targets(options: Json) -> tuple[Target | None, Target | None]:
    """Takes the base's and the candidate's target out of a command's options."""
    address, revision, timeout = (options.pop(name) for name in ("target", "revision", "target_timeout"))
    base_address, python = options.pop("base_target", None) or address, options.pop("target_python", None)
    if not address:
        if base_address or revision or timeout or python:
            raise click.UsageError(
                "--base-target, --revision, --target-timeout and --target-python need --target."
            )
        return None, None
    target = Target(address, revision, timeout, python).with_git_revision()
    if base_address in (address, "live"):
        return target if base_address == address else None, target
    base = Target(base_address, None, timeout, python)
    if base.name == target.name:
        raise click.UsageError("Two targets must differ in more than their credentials or query.")
    return base if is_url(base_address) else base.with_git_revision(), target


def start(client: Client, route: str, request: Json, *targets: Target | None, detach: bool = False) -> Json:
    """Starts a job, or takes it over. Its targets' calls are made until the command ends."""
    if not (named := {each for each in targets if each}):
        return client.post(route, request, wait=0 if detach else 0.5)
    if detach:
        raise click.UsageError("--target cannot go with --detach: this command makes the calls.")
    return click.get_current_context().with_resource(_served(client, route, request, named))


@contextmanager
def _served(client: Client, route: str, request: Json, targets: Collection[Target]) -> Iterator[Json]:
    from evaluable.targets.courier import serving

    def report(error: Exception) -> None:
        click.echo(f"Error: {plain(error)}", err=True)

    with serving(client, route, request, targets, report) as courier:
        try:
            yield courier.job
        except (KeyboardInterrupt, click.Abort):
            # Whoever stops it is likely to edit the code, and the next command must not finish this job.
            if courier.cancel():
                raise click.Abort(f"Cancelled {courier.job['id']}, as it needs its target.") from None
            raise
