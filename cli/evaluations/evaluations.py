import sys

import click

from cli.client import Client, Json, given, path
from cli.evaluations.reports import REPORT_FORMATS, output_option, write_report
from cli.output import ExitStatus, follow, json_option, limit_option, moment, percent, show, show_table
from cli.verdicts import comparisons

_FAILURES_SHOWN = 10


def _progress(run: Json) -> str:
    done = run["passed"] + run["failed"] + run["errors"]
    left = f", about {run['seconds_left']} s left" if run["seconds_left"] else ""
    return f"{done} of {run['total']} done, {run['failed']} failed, {run['errors']} errors{left}"


def _pass_rate(run: Json) -> str:
    interval = " (95% interval {} to {})".format(*map(percent, run["interval"])) if run["interval"] else ""
    return percent(run["pass_rate"]) + interval


def _failed_check(check: Json) -> str:
    return f"{check['type']} {check['reason'] or check['value'] or ''}".strip()


def _why(result: Json) -> str:
    causes = [
        result["error"],
        result["finish_reason"] == "length" and "cut off by the token limit",
        result["answer"] is not None and not result["answer"].strip() and "empty answer",
        *(f"missed “{phrase}”" for phrase in result["missed"]),
        *(f"unexpected “{phrase}”" for phrase in result["unexpected"]),
        *(_failed_check(check) for check in result["checks"] if not check["passed"]),
        result["run_id"] and f"run {result['run_id']}",
    ]
    return "; ".join(cause for cause in causes if cause)


def _summary(client: Client, run: Json) -> str:
    usage, route = run["usage"], path("agents", run["agent_id"], "evaluations", run["id"], "cases")
    cost = f", cost {usage['cost']:.4f}" if usage["cost"] is not None else ""
    model = f" on {run['model']}" if run["model"] else ""
    lines = [
        f"Evaluation {run['id']} of version {run['agent_version']}{model}: {run['status']}",
        run["error"],
        f"  {run['passed']} passed, {run['failed']} failed, {run['errors']} errors of {run['total']}",
        f"  Pass rate {_pass_rate(run)}",
        run["skipped_checks"] and f"  {run['skipped_checks']} checks were left out by the import",
        f"  {usage['calls']} calls, {usage['input_tokens'] + usage['output_tokens']} tokens{cost}",
    ]
    for status, count in (("failed", run["failed"]), ("error", run["errors"])):
        if count:
            results = client.each(route, "cases", _FAILURES_SHOWN, status=status)
            lines += [f"  {status}: {result['name']}: {_why(result)}" for result in results]
    lines.append(run["comparison"] and comparisons.describe(run["comparison"]))
    return "\n".join(filter(None, lines))


def _exit_status(run: Json, min_pass_rate: float | None) -> ExitStatus:
    by_verdict = comparisons.exit_status(run["comparison"]) if run["comparison"] else ExitStatus.GOOD
    if run["status"] != "completed":
        return by_verdict or ExitStatus.INCOMPLETE
    return ExitStatus.GATE_FAILED if run["pass_rate"] < (min_pass_rate or 0) else by_verdict


@click.command("eval-run")
@click.argument("agent_id")
@click.option("--version", type=int, help="Default: the latest.")
@click.option("--provider")
@click.option("--model", help="Default: the agent's.")
@click.option("--judge-provider")
@click.option("--judge-model")
@click.option("--tag", "tags", multiple=True, help="Only the cases with one of these tags.")
@click.option("--repeats", type=int)
@click.option("--concurrency", type=int, help="Default: it adapts to the provider.")
@click.option("--reuse", is_flag=True, help="Take stored answers to the same requests.")
@click.option(
    "--confirm/--no-confirm",
    default=True,
    help="Compare with the version before, and exit with 1 if it regressed.",
)
@click.option("--min-pass-rate", type=click.FloatRange(0, 1), help="Exit with 1 below this share.")
@click.option("--detach", is_flag=True, help="Do not wait for the end.")
@click.option("--report", type=REPORT_FORMATS, help="Write a report in this format.")
@output_option
@json_option
def eval_run(
    agent_id: str,
    judge_provider: str | None,
    judge_model: str | None,
    min_pass_rate: float | None,
    detach: bool,
    report: str | None,
    output: str,
    **options: object,
) -> None:
    """Evaluate a version against the agent's suite."""
    if (output != "-" and not report) or (report and detach):
        raise click.UsageError("--output needs --report, which cannot go with --detach.")
    client, route = Client(), path("agents", agent_id, "evaluations")
    request = given(**options, judge=given(provider=judge_provider, model=judge_model))
    run = client.post(route, request, wait=0 if detach else 0.5)
    if detach:
        return show(run, run["id"])
    run = follow(client, route + path(run["id"]), run, _progress)
    run["comparison"] = run["comparison_id"] and comparisons.wait_for(client, agent_id, run["comparison_id"])
    if not report or output != "-":
        show(run, lambda: _summary(client, run))
    if report:
        write_report(client, agent_id, run["id"], report, output)
    sys.exit(_exit_status(run, min_pass_rate))


@click.command()
@click.argument("agent_id")
@click.option("--version", type=int)
@limit_option
@json_option
def evals(agent_id: str, version: int | None, limit: int) -> None:
    """List an agent's evaluations."""
    show_table(
        "runs",
        Client().each(path("agents", agent_id, "evaluations"), "runs", limit, version=version),
        {
            "Id": "id",
            "Version": "agent_version",
            "Model": "model",
            "Status": "status",
            "Passed": lambda run: f"{run['passed']}/{run['total']}",
            "Errors": "errors",
            "Pass rate": lambda run: percent(run["pass_rate"]),
            "Started": lambda run: moment(run["created_at"]),
        },
    )


@click.command("eval-cases")
@click.argument("agent_id")
@click.argument("evaluation_id")
@click.option("--status", type=click.Choice(["passed", "failed", "error"]))
@limit_option
@json_option
def eval_cases(agent_id: str, evaluation_id: str, status: str | None, limit: int) -> None:
    """List what became of each case."""
    route = path("agents", agent_id, "evaluations", evaluation_id, "cases")
    show_table(
        "cases",
        Client().each(route, "cases", limit, status=status),
        {
            "Name": "name",
            "Status": "status",
            "Why": _why,
            "Answer": lambda each: (each["answer"] or "")[:300],
        },
    )


@click.command("eval-cancel")
@click.argument("agent_id")
@click.argument("evaluation_id")
@json_option
def eval_cancel(agent_id: str, evaluation_id: str) -> None:
    """Stop an evaluation. The results so far are kept."""
    run = Client().post(path("agents", agent_id, "evaluations", evaluation_id, "cancel"))
    show(run, f"Cancelled with {_progress(run)}.")


COMMANDS = [eval_run, evals, eval_cases, eval_cancel]
