"""An agent that is kept in git: export it, check a change, and apply it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from cli.agents.agents import show_agent
from cli.client import Client, Json, given, path
from cli.evaluations import targets
from cli.judges.agreement import agreement_markdown
from cli.options import budget_option, json_flag, json_option, output_option, sampling_options
from cli.output import plain, show, write
from cli.suites.files import read_here, reading_options, suite_bytes
from cli.suites.history import describe_change, named
from cli.verdicts import comparisons
from domain import limits
from evaluable.errors import Refused
from evaluable.targets import git

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_file_option = click.option(
    "--file",
    "-f",
    required=True,
    type=_FILE,
    help="An export (.yaml, .json), or any other file as the prompt.",
)
_suite_option = click.option("--suite", type=_FILE, help="Cases, in any format that `suite import` takes.")
_prune_option = click.option(
    "--prune", is_flag=True, help="Drop what was added or edited outside the file of cases."
)


def _edit(file: Path, agent_id: str, agent: Json | None) -> Json:
    from domain.agents import files

    with file.open("rb") as opened:
        data = opened.read(limits.REQUEST_BYTES + 1)
    is_legacy = agent is not None and agent["source"] == "legacy"
    return files.read(data, click.format_filename(file), agent_id, is_legacy=is_legacy)


def _cases(suite: Path | None, prune: bool, reading: Json) -> list[Json] | None:
    from domain.suites.suites import prepare

    if suite is None:
        if prune:
            raise click.UsageError("--prune needs --suite.")
        return None
    with suite.open("rb") as opened:
        read = read_here(suite_bytes(opened), suite, reading)
    for note in read.notes:
        click.echo(plain(note), err=True)
    return [json.loads(row.body) for row in prepare(read.cases)]


@click.command()
@click.argument("agent_id")
@output_option
def export(agent_id: str, output: str) -> None:
    """Write an agent as YAML."""
    from domain.agents import files
    from domain.agents.agents import Agent

    write(files.write(Agent.model_validate(Client().get(path("agents", agent_id)))), output)


@click.command()
@click.argument("agent_id")
@_file_option
@_suite_option
@_prune_option
@reading_options
@json_option
def apply(agent_id: str, file: Path, suite: Path | None, prune: bool, **reading: Any) -> None:
    """Save a file as the agent, which is created if need be. What the file leaves out is kept.

    So are cases that were added or edited outside --suite. Standard error names them, and those removed.
    """
    client, route = Client(), path("agents", agent_id)
    try:
        agent = client.get(route)
    except Refused as refusal:
        if refusal.code != "not_found":
            raise
        agent = None
    # Both files are read before anything is saved.
    edit, cases = _edit(file, agent_id, agent), _cases(suite, prune, reading)
    if agent:
        agent = client.call("PUT", route, edit)
    else:
        agent = client.post("/agents", {"name": agent_id, **edit, "id": agent_id})
    if cases is not None:
        applied = client.post(f"{route}/evaluation-suite/apply", {"cases": cases}, prune=prune)
        click.echo(plain("\n".join(_describe_applied(applied))), err=True)
    show_agent(agent)


def _describe_applied(applied: Json) -> Iterator[str]:
    yield from describe_change(applied)
    yield from named("Saved outside the file, and now replaced by its version", applied, "overwritten")
    yield from named("Added or edited outside the file, and kept", applied, "kept")
    if applied["kept"]:
        yield "Export the suite to bring them into the file, or apply with --prune to drop them."


@click.command()
@click.argument("agent_id")
@_file_option
@_suite_option
@_prune_option
@reading_options
@targets.both_target_options
@sampling_options
@budget_option
@click.option(
    "--branch",
    envvar=["GITHUB_HEAD_REF", "CI_COMMIT_REF_NAME"],
    help="Names the check in the list of comparisons. Default: the pipeline's branch, or --file's in git.",
)
@json_flag("The comparison's record, in the place of Markdown.")
def check(agent_id: str, file: Path, suite: Path | None, prune: bool, **options: Any) -> None:
    """Compare a file with what is live, and print a summary in Markdown. Nothing is saved.

    The cases are those that `apply` would save.
    Exits with 1 if the change is worse, and with 3 if that could not be told.
    """
    client, route = Client(), path("agents", agent_id)
    request = {name: options.pop(name) for name in ("repeats", "concurrency", "budget")}
    branch = options.pop("branch") or git.branch(file.parent)
    request["branch"] = branch and branch[: limits.NAME_CHARACTERS]
    of_base, of_candidate = targets.pop_targets(options)
    edit, cases = _edit(file, agent_id, client.get(route)), _cases(suite, prune, options)
    preview = client.post(f"{route}/preview", edit)
    base, candidate = (
        {"version": "live", **targets.as_field(of_base)},
        {"agent": edit, **targets.as_field(of_candidate)},
    )
    request = given(**request, base=base, candidate=candidate, suite=cases, prune=prune if cases else None)
    started = targets.start(client, f"{route}/comparisons", request, of_base, of_candidate)
    comparison = comparisons.KIND.wait(client, started)
    show(comparison, lambda: _summary(client, preview, comparison) + agreement_markdown(comparison))
    sys.exit(comparisons.KIND.exit_status(comparison))


def _summary(client: Client, preview: Json, comparison: Json) -> str:
    from domain.agents.previews import CASES_SHOWN, Preview, summary
    from domain.evaluations.results import ResultWithCase
    from domain.verdicts.comparisons import Comparison

    found: list[Json] = []
    if evaluation_id := comparison["candidate"]["evaluation_id"]:
        route = path("agents", comparison["agent_id"], "evaluations", evaluation_id, "cases")
        for name in comparison["broken"][:CASES_SHOWN]:
            found += client.each(route, "cases", 1, name=name, status="failed")
        found += client.each(route, "cases", 3, status="error")
    # The API omits case_id, and the summary does not use it.
    faults = [ResultWithCase(**each, case_id=0) for each in found]
    return summary(Preview.model_validate(preview), Comparison.model_validate(comparison), faults)


COMMANDS = [export, apply, check]
