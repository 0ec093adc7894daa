"""Choosing among models."""

import sys

import click

from cli.client import Client, Json, given, path
from cli.evaluations import rate_with_interval
from cli.judges import agreement_lines, with_agreement
from cli.options import detach_option, json_option, judge_options, limit_option, pop_model, sampling_options
from cli.output import Columns, ExitStatus, created, follow, percent, show, show_list, show_table, wants_json


def _progress(comparison: Json) -> str:
    rows = comparison["models"]
    done = sum(row["passed"] + row["failed"] + row["errors"] for row in rows)
    return f"{done} of {len(rows) * comparison['cases'] * comparison['repeats']} answers so far"


def _latency(row: Json) -> str:
    return "-" if row["median_latency_ms"] is None else "{median_latency_ms} / {p95_latency_ms}".format(**row)


def _verdict(row: Json) -> str:
    if not row["verdict"]:
        return "-" if row["status"] == "completed" else str(row["status"])
    return {"best": "best", "not_worse": "not\nmeasurably\nworse", "worse": "worse"}[row["verdict"]]


def _show(comparison: Json) -> None:
    if wants_json():
        show(comparison, "")
        return
    from domain.evaluations.usage import cost_text

    rows, repeats, judge = comparison["models"], comparison["repeats"], comparison["judge"]["model"]
    heading = "Comparison {id} of version {agent_version} on {cases} cases: {status}".format(**comparison)
    show(None, heading + (f", judged by {judge}" if judge else "") + ", outdated" * comparison["outdated"])
    all_pass: Columns = {f"All {repeats}\npass": lambda row: percent((row["pass_k"] or [None])[-1])}
    columns: Columns = {
        "Model": lambda row: row["title"] + " (current)" * row["is_current"],
        "Pass rate\n(95% interval)": rate_with_interval,
        **(all_pass if repeats > 1 else {}),
        "Agent's\ncost": lambda row: cost_text(row["cost"]) if row["passed"] + row["failed"] else "-",
        "Median /\np95 ms": _latency,
        "Verdict": _verdict,
    }
    show_table("models", rows, columns)
    notes = [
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
    ]
    show(None, "\n".join(filter(None, notes)))


def _conclude(client: Client, comparison: Json) -> None:
    route = path("agents", comparison["agent_id"], "model-comparisons", comparison["id"])
    comparison = follow(client, route, comparison, _progress)
    _show(with_agreement(client, "model-comparisons", comparison))
    sys.exit(ExitStatus.GOOD if comparison["status"] == "completed" else ExitStatus.INCOMPLETE)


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
    started = client.post(path("agents", agent_id, "model-comparisons"), given(**options, judge=judge))
    if detach:
        show(started, started["id"])
    else:
        _conclude(client, started)


@click.command("models-list")
@click.argument("agent_id")
@limit_option
@json_option
def models_list(agent_id: str, limit: int) -> None:
    """List an agent's comparisons of models."""
    columns: Columns = {
        "Id": "id",
        "Version": "agent_version",
        "Models": lambda each: "\n".join(row["title"] for row in each["models"]),
        "Status": "status",
        "Recommended": "recommended",
        "Started": created,
    }
    show_list(path("agents", agent_id, "model-comparisons"), "model_comparisons", limit, columns)


@click.command("models-show")
@click.argument("agent_id")
@click.argument("comparison_id")
@json_option
def models_show(agent_id: str, comparison_id: str) -> None:
    """Wait for a comparison of models, and show its table."""
    client = Client()
    _conclude(client, client.get(path("agents", agent_id, "model-comparisons", comparison_id)))


@click.command("models-retry")
@click.argument("agent_id")
@click.argument("comparison_id")
@json_option
def models_retry(agent_id: str, comparison_id: str) -> None:
    """Ask again for the cases that a comparison of models could not grade."""
    client = Client()
    _conclude(client, client.post(path("agents", agent_id, "model-comparisons", comparison_id, "retry")))


@click.command("models-cancel")
@click.argument("agent_id")
@click.argument("comparison_id")
@json_option
def models_cancel(agent_id: str, comparison_id: str) -> None:
    """Stop a comparison of models."""
    show(Client().post(path("agents", agent_id, "model-comparisons", comparison_id, "cancel")), "Cancelled.")


COMMANDS = [models, models_list, models_show, models_retry, models_cancel]
