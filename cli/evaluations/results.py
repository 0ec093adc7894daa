"""What became of an evaluation's cases: one by one, by tag, and as a report."""

from collections.abc import Iterator

import click

from cli.client import Client, Json, path
from cli.options import combined, json_option, limit_option, output_option
from cli.output import Columns, download, interval, percent, show_list, show_table, tell

REPORT_FORMATS = click.Choice(["json", "csv", "junit", "markdown"])
_FAILURES_SHOWN = 10
_TAGS_SHOWN = 10
_CONVERSATION_LINES = 12
_DEFECTS = {
    "cut_off": "cut off by the token limit (raise max_tokens)",
    "empty": "empty answer",
    "turn_limit": "out of turns",
    "tool_call": "no answer",
}


_one_evaluation = combined(click.argument("agent_id"), click.argument("evaluation_id", required=False))


def _route(agent_id: str, evaluation_id: str | None, part: str) -> str:
    """Of the latest evaluation, if none is named."""
    if evaluation_id is None:
        if not (latest := Client().get(path("agents", agent_id, "evaluations"), limit=1)["runs"]):
            raise click.ClickException(f"No evaluations. To start one: evaluable agent eval-run {agent_id}")
        evaluation_id = latest[0]["id"]
    return path("agents", agent_id, "evaluations", evaluation_id, part)


def _rate(tag: Json) -> str:
    return percent(tag["pass_rate"]) + interval(tag)


def tag_lines(client: Client, run: Json) -> list[str]:
    found = client.get(_route(run["agent_id"], run["id"], "tags"))
    lines = [
        f"  Tag {each['tag']}: {_rate(each)}, {each['failed']} failed, {each['errors']} errors"
        for each in found["tags"][:_TAGS_SHOWN]
    ]
    more = len(found["tags"]) + found["left_out"] - len(lines)
    return [*lines, f"  {more} more tags: see `agent eval-tags`"] if more else lines


def failure_lines(client: Client, run: Json) -> Iterator[str]:
    route = _route(run["agent_id"], run["id"], "cases")
    for status, count in (("failed", run["failed"]), ("error", run["errors"])):
        for result in client.each(route, "cases", _FAILURES_SHOWN, status=status) if count else ():
            yield f"  {status}: {result['name']}: {_why(result)}"
            yield from _conversation(result)
        if count > _FAILURES_SHOWN:
            command = f"evaluable agent eval-cases {run['agent_id']} {run['id']} --status {status}"
            yield f"  {count - _FAILURES_SHOWN} more: {command}"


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


@click.command("eval-cases")
@_one_evaluation
@click.option("--status", type=click.Choice(["passed", "failed", "error"]))
@click.option("--tag", help="Only the cases with this tag.")
@limit_option
@json_option
def eval_cases(agent_id: str, evaluation_id: str | None, limit: int, **filters: str | None) -> None:
    """List what became of each case, by default in the latest evaluation."""
    columns: Columns = {
        "Name": "name",
        "Status": "status",
        "Why": _why,
        "Answer": lambda each: (each["answer"] or "")[:300],
        "Expected": lambda each: " | ".join(_listed(each["case"]["expected"]))[:300],
    }
    show_list(_route(agent_id, evaluation_id, "cases"), "cases", limit, columns, noun="results", **filters)


@click.command("eval-tags")
@_one_evaluation
@json_option
def eval_tags(agent_id: str, evaluation_id: str | None) -> None:
    """Break an evaluation, by default the latest, down by its cases' tags."""
    found = Client().get(_route(agent_id, evaluation_id, "tags"))
    columns: Columns = {
        "Tag": "tag",
        "Cases": "cases",
        "Pass rate (95% interval)": _rate,
        "Passed": "passed",
        "Failed": "failed",
        "Errors": "errors",
    }
    show_table("tags", found["tags"], columns, record=found, empty="No case has a tag.")
    tell(found["left_out"] and f"Smaller tags left out: {found['left_out']}.")


@click.command("eval-report")
@_one_evaluation
@click.option("--format", type=REPORT_FORMATS, default="markdown", show_default=True)
@output_option
def eval_report(agent_id: str, evaluation_id: str | None, format: str, output: str) -> None:
    """Write a finished evaluation's report, by default the latest's."""
    download(Client(), _route(agent_id, evaluation_id, "report"), format, output)


COMMANDS = [eval_cases, eval_tags, eval_report]
