"""An agent's versions, side by side."""

import click

from cli.client import Client, Json, path
from cli.options import json_option
from cli.output import Columns, interval, lines_of, percent, show_table, tell


def _pass_rate(row: Json) -> str:
    """On several lines, so that the table fits a narrow terminal."""
    notes = [row["model"], *(mark for mark in ("dropped", "incomplete") if row[mark])]
    notes += ["being evaluated"] * bool(row["running_evaluation_id"])
    notes += [f"({percent(each['pass_rate'])} on {each['model']})" for each in row["experiments"]]
    return lines_of(percent(row["pass_rate"]) + interval(row), *notes)


def _verdict(row: Json) -> str:
    if not row["comparison_id"]:
        earlier = row["not_comparable_with"]
        return f"not compared: {earlier} had another suite, model or judge" if earlier else ""
    verdict = row["verdict"] if row["measured"] else "not measured" if row["verdict"] else "running"
    verdict = f"no change found in {row['verdict_cases']} cases" if verdict == "no_change" else verdict
    return f"{verdict}{', outdated' * row['outdated']}\nagainst {row['against']}"


def _runs(row: Json) -> str:
    runs = row["runs"]
    return lines_of(
        "{completed}/{total}".format(**runs),
        runs["failed"] and "{failed} failed".format(**runs),
        runs["rated"] and "{bad}/{rated} rated bad".format(**runs),
        runs["judged"] and "{broken}/{judged} broke a rule".format(**runs),
        runs["mean_latency_ms"] is not None and f"{runs['mean_latency_ms'] / 1000:.2f} s a run",
        runs["cost"] is not None and f"cost {runs['mean_cost']:.3g} a run",
        row["flags"] and "worse",
    )


def _production_notes(found: Json) -> list[str]:
    flags = [flag for row in found["versions"] for flag in row["flags"]]
    notes = [
        f"In production, version {flag['version']} does worse than {flag['against']} "
        f"on {flag['measure'].replace('_', ' ')}: "
        f"{percent(flag['rate'])} against {percent(flag['earlier_rate'])}."
        for flag in flags
    ]
    notes += {flag["caveat"] for flag in flags}
    if count := found["runs_without_version"]["total"]:
        notes.append(f"Runs whose version was not recognised: {count}.")
    return notes


@click.command()
@click.argument("agent_id")
@json_option
def evolution(agent_id: str) -> None:
    """List an agent's versions with their pass rates, verdicts and runs."""
    columns: Columns = {
        "Version": "version",
        "Changed": lambda row: "\n".join(row["changed"]) if row["version"] > 1 else "created",
        "Runs done": _runs,
        "Pass rate (95% interval)": _pass_rate,
        "Verdict": _verdict,
    }
    found = Client().get(path("agents", agent_id, "evolution"))
    show_table("versions", found["versions"], columns, record=found)
    tell(*_production_notes(found))
