"""Evaluations."""

import sys
from typing import Any

import click

from cli.client import Client, Json, given
from cli.evaluations import targets
from cli.evaluations.summaries import FOLLOW_UPS, summary
from cli.jobs import Kind
from cli.judges.agreement import with_agreement
from cli.options import detach_option, json_option, judge_options, output_option, pop_model, sampling_options
from cli.output import Columns, ExitStatus, download, percent, show
from cli.verdicts import comparisons

REPORT_FORMATS = click.Choice(["json", "csv", "junit", "markdown"])


class Evaluations(Kind):
    noun, collection, key = "evaluation", "evaluations", "runs"
    starter, stem = "agent eval-run {}", "agent eval-"

    def progress(self, job: Json) -> str:
        done = job["passed"] + job["failed"] + job["errors"]
        left = f", about {job['seconds_left']} s left" if job["seconds_left"] else ""
        return f"{done} of {job['total']} done, {job['failed']} failed, {job['errors']} errors{left}"

    def wait(self, client: Client, job: Json) -> Json:
        """Also for the comparisons that it leads to."""
        job, compared = super().wait(client, job), comparisons.KIND
        for each in FOLLOW_UPS:
            route = job[f"{each}_id"] and compared.route(job["agent_id"], job[f"{each}_id"])
            job[each] = route and compared.wait(client, client.poll(route))
        return with_agreement(client, self.collection, job)

    def show(self, client: Client, job: Json) -> None:
        show(job, lambda: summary(client, job))

    def latest(self, client: Client, agent_id: str | None, limit: int, **query: Any) -> list[Json]:
        return super().latest(client, agent_id, limit, standalone=True)

    def exit_status(self, job: Json) -> ExitStatus:
        """A confirmed regression counts before anything that is incomplete."""
        statuses = [comparisons.KIND.exit_status(job[each]) for each in FOLLOW_UPS if job[each]]
        return min(filter(None, [*statuses, super().exit_status(job)]), default=ExitStatus.GOOD)


KIND = Evaluations()


def _mention_others(client: Client, run: Json) -> None:
    """Whoever pressed Ctrl-C and starts again would wait behind their first evaluation, unaware."""
    for other in KIND.latest(client, run["agent_id"], 5):
        if other["status"] == "running" and other["author"] == run["author"] and other["id"] != run["id"]:
            stop = "evaluable agent eval-cancel {agent_id} {id}".format_map(other)
            click.echo(f"Another evaluation of yours is still running. To stop it: {stop}", err=True)


@click.command("eval-run")
@click.argument("agent_id")
@click.option("--version", type=int, help="Default: the latest.")
@click.option("--provider")
@click.option("--model", help="Default: the agent's.")
@targets.target_options
@judge_options
@click.option("--tag", "tags", multiple=True, help="Only the cases with one of these tags.")
@sampling_options
@click.option("--reuse", is_flag=True, help="Take stored answers to the same requests.")
@click.option(
    "--confirm/--no-confirm",
    default=True,
    help="Compare with the version before, and exit with 1 if it regressed.",
)
@click.option("--min-pass-rate", type=click.FloatRange(0, 1), help="Exit with 1 below this share.")
@detach_option
@click.option("--report", type=REPORT_FORMATS, help="Write a report in this format.")
@output_option
@json_option
def eval_run(
    agent_id: str,
    min_pass_rate: float | None,
    detach: bool,
    report: str | None,
    output: str,
    **options: object,
) -> None:
    """Evaluate a version against the agent's suite."""
    if (output != "-" and not report) or (report and detach):
        raise click.UsageError("--output needs --report, which cannot go with --detach.")
    client, judge = Client(), pop_model(options, "judge")
    _, target = targets.pop_targets(options)
    request = given(**options, judge=judge) | targets.as_field(target)
    run = targets.start(client, KIND.route(agent_id), request, target, detach=detach)
    if detach:
        return KIND.finish(client, run, detach)
    if run["status"] == "running" and sys.stderr.isatty():
        _mention_others(client, run)
    run = KIND.wait(client, run)
    if not report or output != "-":
        KIND.show(client, run)
    if report:
        download(client, KIND.route(agent_id, run["id"], "report"), report, output)
    is_too_low = run["status"] == "completed" and run["pass_rate"] < (min_pass_rate or 0)
    sys.exit(ExitStatus.GATE_FAILED if is_too_low else KIND.exit_status(run))


_COLUMNS: Columns = {
    "Version": "agent_version",
    "Model": "model",
    "Status": "status",
    "Passed": "{passed}/{total}".format_map,
    "Errors": "errors",
    "Pass rate": lambda run: percent(run["pass_rate"]),
}

COMMANDS = [
    eval_run,
    KIND.list_command("evals", _COLUMNS, click.option("--version", type=int)),
    KIND.show_command(),
    KIND.cancel_command("The results so far are kept."),
    KIND.retry_command("Ask again for the cases that an evaluation could not grade."),
]
