"""Evaluations, their results and reports, and token usage."""

import sys

import click

from cli import judges, verdicts
from cli.client import Client, Json, given, path
from cli.options import (
    detach_option,
    json_option,
    judge_options,
    limit_option,
    output_option,
    pop_model,
    sampling_options,
)
from cli.output import (
    Columns,
    ExitStatus,
    created,
    download,
    follow,
    percent,
    show,
    show_list,
    show_table,
    wants_json,
)
from cli.targets import options as targets

_FAILURES_SHOWN = 10
_TAGS_SHOWN = 10
_CONVERSATION_LINES = 12
_FOLLOW_UPS = ("drift_check", "comparison")
_REPORT_FORMATS = click.Choice(["json", "csv", "junit", "markdown"])
_DEFECTS = {
    "cut_off": "cut off by the token limit",
    "empty": "empty answer",
    "turn_limit": "out of turns",
    "tool_call": "no answer",
}


def _progress(run: Json) -> str:
    done = run["passed"] + run["failed"] + run["errors"]
    left = f", about {run['seconds_left']} s left" if run["seconds_left"] else ""
    return f"{done} of {run['total']} done, {run['failed']} failed, {run['errors']} errors{left}"


def _pass_rate(run: Json) -> str:
    interval = " (95% interval {} to {})".format(*map(percent, run["interval"])) if run["interval"] else ""
    return percent(run["pass_rate"]) + interval


def rate_with_interval(row: Json) -> str:
    """For a table whose heading names the interval."""
    interval = " ({} to {})".format(*map(percent, row["interval"])) if row["interval"] else ""
    return percent(row["pass_rate"]) + interval


def _costs(run: Json) -> str:
    if run["usage"]["cost"] is None:
        return ""
    from domain.evaluations.usage import Usage

    own, judges = Usage(**run["agent_usage"]), Usage(**run["judge_usage"])
    return f", the agent's cost {own.cost_text}" + (
        f", the judge's {judges.cost_text}" if judges.calls else ""
    )


def _tag_lines(client: Client, run: Json) -> list[str]:
    found = client.get(path("agents", run["agent_id"], "evaluations", run["id"], "tags"))
    lines = [
        f"  Tag {each['tag']}: {rate_with_interval(each)}, {each['failed']} failed, {each['errors']} errors"
        for each in found["tags"][:_TAGS_SHOWN]
    ]
    more = len(found["tags"]) + found["left_out"] - len(lines)
    return [*lines, f"  {more} more tags: see `agent eval-tags`"] if more else lines


def _pass_k(run: Json) -> str:
    chances = ", ".join(f"{percent(chance)} for {k}" for k, chance in enumerate(run["pass_k"], 1))
    return f"  The chance that k tries of a case all pass: {chances}"


def _conversation(result: Json) -> list[str]:
    if not result["conversation"]:
        return []
    from domain.evaluations.reports import conversation_lines
    from domain.evaluations.results import Answer

    lines = conversation_lines(Answer.model_validate(result), _CONVERSATION_LINES)
    if result["answer"]:
        lines.append(f"answer: {result['answer'][:300]}")
    return [f"      {' '.join(line.split())}" for line in lines]


def _listed(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def _failed_check(check: Json) -> str:
    if check["type"] in ("expect", "only", "never"):
        from domain.evaluations.excerpts import call_faults
        from domain.suites.checks import CheckResult

        return "; ".join(call_faults(CheckResult(**check)))
    return f"{check['type']} {check['reason'] or check['value'] or ''}".strip()


def _why(result: Json) -> str:
    causes = [
        result["error"],
        _DEFECTS.get(result["defect"]),
        *(f"called the tool {call['name']}" for call in result["tool_calls"]),
        *(f"missed “{phrase}”" for phrase in result["missed"]),
        *(f"unexpected “{phrase}”" for phrase in result["unexpected"]),
        *(_failed_check(check) for check in result["checks"] if not check["passed"]),
        *(f"no mock answered {tool}" for tool in result["unmocked"]),
        result["run_id"] and f"run {result['run_id']}",
    ]
    return "; ".join(cause for cause in causes if cause)


def _summary(client: Client, run: Json) -> str:
    usage, route = run["usage"], path("agents", run["agent_id"], "evaluations", run["id"], "cases")
    model = verdicts.answered_by(run)
    lines = [
        f"Evaluation {run['id']} of version {run['agent_version']}{model}: {run['status']}",
        run["error"],
        f"  {run['passed']} passed, {run['failed']} failed, {run['errors']} errors of {run['total']}",
        f"  Pass rate {_pass_rate(run)}" + (" of the graded cases only" if run["errors"] else ""),
        run["pass_k"] and _pass_k(run),
        run["skipped_checks"] and f"  {run['skipped_checks']} checks were left out by the import",
        f"  {usage['calls']} calls, {usage['input_tokens'] + usage['output_tokens']} tokens{_costs(run)}",
        *_tag_lines(client, run),
        *judges.agreement_lines(run),
    ]
    for status, count in (("failed", run["failed"]), ("error", run["errors"])):
        if count:
            for result in client.each(route, "cases", _FAILURES_SHOWN, status=status):
                lines += [f"  {status}: {result['name']}: {_why(result)}", *_conversation(result)]
    lines.append(run["drift_check"] and verdicts.describe(run["drift_check"], "Against its last evaluation"))
    lines.append(run["comparison"] and verdicts.describe(run["comparison"]))
    return "\n".join(filter(None, lines))


def _exit_status(run: Json, min_pass_rate: float | None) -> ExitStatus:
    statuses = [verdicts.exit_status(run[each]) for each in _FOLLOW_UPS if run[each]]
    by_verdict = min(filter(None, statuses), default=ExitStatus.GOOD)
    if run["status"] != "completed":
        return by_verdict or ExitStatus.INCOMPLETE
    return ExitStatus.GATE_FAILED if run["pass_rate"] < (min_pass_rate or 0) else by_verdict


def _with_follow_ups(client: Client, run: Json) -> Json:
    """Waits for the evaluation, and for the comparisons that it leads to."""
    agent_id = run["agent_id"]
    run = follow(client, path("agents", agent_id, "evaluations", run["id"]), run, _progress)
    for each in _FOLLOW_UPS:
        run[each] = run[f"{each}_id"] and verdicts.wait_for(client, agent_id, run[f"{each}_id"])
    return judges.with_agreement(client, "evaluations", run)


def _write_report(client: Client, agent_id: str, evaluation_id: str, format: str, output: str) -> None:
    download(client, path("agents", agent_id, "evaluations", evaluation_id, "report"), format, output)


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
@click.option("--report", type=_REPORT_FORMATS, help="Write a report in this format.")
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
    client, route = Client(), path("agents", agent_id, "evaluations")
    judge = pop_model(options, "judge")
    _, target = targets.pop_targets(options)
    if target and detach:
        raise click.UsageError("--target cannot go with --detach: this command makes the calls.")
    request = given(**options, judge=judge) | targets.as_field(target)
    run = targets.start(client, route, request, target, wait=0 if detach else 0.5)
    if detach:
        return show(run, run["id"])
    run = _with_follow_ups(client, run)
    if not report or output != "-":
        show(run, lambda: _summary(client, run))
    if report:
        _write_report(client, agent_id, run["id"], report, output)
    sys.exit(_exit_status(run, min_pass_rate))


@click.command()
@click.argument("agent_id")
@click.option("--version", type=int)
@limit_option
@json_option
def evals(agent_id: str, version: int | None, limit: int) -> None:
    """List an agent's evaluations."""
    columns: Columns = {
        "Id": "id",
        "Version": "agent_version",
        "Model": "model",
        "Status": "status",
        "Passed": lambda run: f"{run['passed']}/{run['total']}",
        "Errors": "errors",
        "Pass rate": lambda run: percent(run["pass_rate"]),
        "Started": created,
    }
    show_list(path("agents", agent_id, "evaluations"), "runs", limit, columns, version=version)


@click.command("eval-cases")
@click.argument("agent_id")
@click.argument("evaluation_id")
@click.option("--status", type=click.Choice(["passed", "failed", "error"]))
@click.option("--tag", help="Only the cases with this tag.")
@limit_option
@json_option
def eval_cases(agent_id: str, evaluation_id: str, limit: int, **filters: str | None) -> None:
    """List what became of each case."""
    route = path("agents", agent_id, "evaluations", evaluation_id, "cases")
    columns: Columns = {
        "Name": "name",
        "Status": "status",
        "Why": _why,
        "Answer": lambda each: (each["answer"] or "")[:300],
        "Expected": lambda each: " | ".join(_listed(each["case"]["expected"]))[:300],
    }
    show_list(route, "cases", limit, columns, **filters)


@click.command("eval-tags")
@click.argument("agent_id")
@click.argument("evaluation_id")
@json_option
def eval_tags(agent_id: str, evaluation_id: str) -> None:
    """Break an evaluation down by its cases' tags."""
    found = Client().get(path("agents", agent_id, "evaluations", evaluation_id, "tags"))
    if wants_json():
        show(found, "")
        return
    columns: Columns = {
        "Tag": "tag",
        "Cases": "cases",
        "Pass rate (95% interval)": rate_with_interval,
        "Passed": "passed",
        "Failed": "failed",
        "Errors": "errors",
    }
    show_table("tags", found["tags"], columns)
    if found["left_out"]:
        click.echo(f"Smaller tags left out: {found['left_out']}.")


@click.command("eval-cancel")
@click.argument("agent_id")
@click.argument("evaluation_id")
@json_option
def eval_cancel(agent_id: str, evaluation_id: str) -> None:
    """Stop an evaluation. The results so far are kept."""
    run = Client().post(path("agents", agent_id, "evaluations", evaluation_id, "cancel"))
    show(run, f"Cancelled with {_progress(run)}.")


@click.command("eval-retry")
@click.argument("agent_id")
@click.argument("evaluation_id")
@json_option
def eval_retry(agent_id: str, evaluation_id: str) -> None:
    """Ask again for the cases that an evaluation could not grade."""
    client = Client()
    run = _with_follow_ups(
        client, client.post(path("agents", agent_id, "evaluations", evaluation_id, "retry"))
    )
    show(run, lambda: _summary(client, run))
    sys.exit(_exit_status(run, None))


@click.command("eval-report")
@click.argument("agent_id")
@click.argument("evaluation_id")
@click.option("--format", type=_REPORT_FORMATS, default="markdown", show_default=True)
@output_option
def eval_report(agent_id: str, evaluation_id: str, format: str, output: str) -> None:
    """Write a finished evaluation's report."""
    _write_report(Client(), agent_id, evaluation_id, format, output)


@click.command()
@click.option("--agent", "agent_id")
@click.option("--since", metavar="YYYY-MM-DD", help="Default: 30 days ago.")
@click.option("--until", metavar="YYYY-MM-DD")
@json_option
def usage(**filters: str | None) -> None:
    """Total tokens and cost by day, agent and purpose."""
    report = Client().get("/usage", **filters)
    if wants_json():
        show(report, "")
        return
    from domain.evaluations.usage import cost_text

    columns: Columns = {
        "Day": "day",
        "Agent": "agent_id",
        "Purpose": "purpose",
        "Calls": "calls",
        "Tokens in": "input_tokens",
        "Tokens out": "output_tokens",
        "Cost": lambda line: cost_text(line["cost"]) if line["calls"] else "",
    }
    rows = [*report["usage"], {"day": "Total", "agent_id": "", "purpose": ""} | report["total"]]
    show_table("usage", rows, columns)


COMMANDS = [eval_run, evals, eval_cases, eval_tags, eval_cancel, eval_retry, eval_report]
