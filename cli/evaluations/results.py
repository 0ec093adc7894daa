"""What became of an evaluation's cases: one by one, by tag, and as a report."""

import click

from cli.client import Client
from cli.evaluations.evaluations import KIND, REPORT_FORMATS
from cli.evaluations.summaries import rate_of, why
from cli.options import combined, json_option, limit_option, output_option
from cli.output import Columns, download, show_list, show_table, tell

_one_evaluation = combined(click.argument("agent_id"), click.argument("evaluation_id", required=False))


def _route(agent_id: str, evaluation_id: str | None, part: str) -> str:
    return KIND.route_or_latest(Client(), agent_id, evaluation_id, part)


def _listed(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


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
        "Why": why,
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
        "Pass rate (95% interval)": rate_of,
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
