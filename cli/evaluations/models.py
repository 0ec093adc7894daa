"""Choosing among models."""

import click

from cli.client import Client, Json, given
from cli.jobs import Kind
from cli.judges.agreement import agreement_lines, with_agreement
from cli.options import detach_option, json_option, judge_options, pop_model, sampling_options
from cli.output import Columns, interval, percent, show, show_table, tell, wants_json


def _latency(row: Json) -> str:
    return "-" if row["median_latency_ms"] is None else "{median_latency_ms} / {p95_latency_ms}".format(**row)


def _verdict(row: Json) -> str:
    if not row["verdict"]:
        return "-" if row["status"] == "completed" else str(row["status"])
    return {"best": "best", "not_worse": "not\nmeasurably\nworse", "worse": "worse"}[row["verdict"]]


def _show_table(comparison: Json) -> None:
    from domain.evaluations.usage import cost_text

    rows, repeats, judge = comparison["models"], comparison["repeats"], comparison["judge"]["model"]
    heading = "Comparison {id} of version {agent_version} on {cases} cases: {status}".format(**comparison)
    tell(heading + (f", judged by {judge}" if judge else "") + ", outdated" * comparison["outdated"])
    all_pass: Columns = {f"All {repeats}\npass": lambda row: percent((row["pass_k"] or [None])[-1])}
    columns: Columns = {
        "Model": lambda row: row["title"] + " (current)" * row["is_current"],
        "Pass rate\n(95% interval)": lambda row: percent(row["pass_rate"]) + interval(row),
        **(all_pass if repeats > 1 else {}),
        "Agent's\ncost": lambda row: cost_text(row["cost"]) if row["passed"] + row["failed"] else "-",
        "Median /\np95 ms": _latency,
        "Verdict": _verdict,
    }
    if any(row["passed"] + row["failed"] for row in rows):
        show_table("models", rows, columns)
    tell(
        comparison["error"],
        *(
            f"{row['title']}: {row['error']}"
            for row in rows
            if row["error"] not in (None, comparison["error"])
        ),
        *(
            "{title} is worse than {worse_than}.".format(**row)
            for row in rows
            if row["worse_than"] not in (None, comparison["best"])
        ),
        comparison["skipped_checks"]
        and f"{comparison['skipped_checks']} checks were left out by the import.",
        comparison["explanation"],
        *agreement_lines(comparison),
        comparison["status"] == "incomplete" and "`agent models-retry` asks only for what is missing.",
    )


class ModelComparisons(Kind):
    noun, collection, key = "model comparison", "model-comparisons", "model_comparisons"
    starter, stem = "agent models {} MODEL MODEL", "agent models-"

    def progress(self, job: Json) -> str:
        done = sum(row["passed"] + row["failed"] + row["errors"] for row in job["models"])
        return f"{done} of {len(job['models']) * job['cases'] * job['repeats']} answers so far"

    def wait(self, client: Client, job: Json) -> Json:
        return with_agreement(client, self.collection, super().wait(client, job))

    def show(self, client: Client, job: Json) -> None:
        if wants_json():
            show(job, "")
        else:
            _show_table(job)


KIND = ModelComparisons()


@click.command()
@click.argument("agent_id")
@click.argument("models", nargs=-1, required=True)
@click.option("--version", type=int, help="Default: the latest.")
@judge_options
@click.option("--tag", "tags", multiple=True, help="Only the cases with one of these tags.")
@sampling_options
@detach_option
@json_option
def models(agent_id: str, detach: bool, **options: object) -> None:
    """Evaluate several models, and name the cheapest that is not measurably worse.

    Each is a MODEL of the agent's provider, or PROVIDER=MODEL: `gpt-4o gpt-4o-mini local=qwen3:8b`.
    """
    client, judge = Client(), pop_model(options, "judge")
    KIND.finish(client, client.post(KIND.route(agent_id), given(**options, judge=judge)), detach)


_COLUMNS: Columns = {
    "Version": "agent_version",
    "Models": lambda each: "\n".join(row["title"] for row in each["models"]),
    "Status": "status",
    "Recommended": "recommended",
}

COMMANDS = [
    models,
    KIND.list_command("models-list", _COLUMNS),
    KIND.show_command(),
    KIND.cancel_command(),
    KIND.retry_command("Ask again for the cases that a comparison of models could not grade."),
]
