"""Comparisons, and an agent's evolution."""

import sys

import click

from cli import judges
from cli.client import Client, Json, given, path
from cli.options import budget_option, json_option, judge_options, limit_option, pop_model, sampling_options
from cli.output import Columns, ExitStatus, created, follow, percent, show, show_list, show_table, wants_json
from cli.targets import options as targets

_NAMES_SHOWN = 10
_EXIT_STATUS = {
    "no_change": ExitStatus.GOOD,
    "improved": ExitStatus.GOOD,
    "regressed": ExitStatus.GATE_FAILED,
    "mixed": ExitStatus.GATE_FAILED,
}


def exit_status(comparison: Json) -> ExitStatus:
    return _EXIT_STATUS.get(comparison["verdict"], ExitStatus.INCOMPLETE)


def wait_for(client: Client, agent_id: str, comparison_id: str) -> Json:
    def progress(comparison: Json) -> str:
        return f"Comparing: {comparison['calls']} of {comparison['planned_calls']} answers so far"

    route = path("agents", agent_id, "comparisons", comparison_id)
    return judges.with_agreement(client, "comparisons", follow(client, route, client.get(route), progress))


def _headline(comparison: Json) -> str:
    return f"{comparison['headline']}{', outdated' * comparison['outdated']}"


def describe(comparison: Json, title: str = "Verdict") -> str:
    if comparison["status"] == "running":
        return f"Comparison {comparison['id']} is measuring it on {comparison['cases']} cases."
    lines = [f"{title}: {_headline(comparison)}", comparison["error"]]
    lines.append(comparison["verdict"] == "incomplete" and f"  {comparison['explanation']}")
    lines.append(comparison["outdated"] and f"  Changed since: {', '.join(comparison['changed'])}.")
    for side in ("base", "candidate"):
        lines.append(
            f"  {side}: {_title(comparison[side])}, pass rate {percent(comparison[side]['pass_rate'])}"
        )
    if comparison["broadly"]:
        lines.append(f"  Taken together, the cases that flipped are {comparison['broadly']}.")
    for finding, count in comparison["counts"].items():
        lines += [f"  {finding}: {name}" for name in comparison[finding][:_NAMES_SHOWN]]
        lines.append(count > _NAMES_SHOWN and f"  {finding}: {count - _NAMES_SHOWN} more")
    lines += judges.agreement_lines(comparison)
    lines.append(f"  Comparison {comparison['id']} asked for {comparison['calls']} answers.")
    return "\n".join(filter(None, lines))


def _title(side: Json) -> str:
    text = f"version {side['version']}" if side["version"] else "an unsaved change"
    return text + answered_by(side)


def answered_by(record: Json) -> str:
    """Of an evaluation, or of a comparison's side."""
    model, target = record["model"], record.get("target")
    through = target and " @ ".join(filter(None, (target["name"], target["revision"])))
    return (f" on {model}" if model else "") + (f" through {through}" if through else "")


def _parse_side(context: click.Context, parameter: click.Parameter, text: str) -> Json:
    version, at, model = text.partition("@")
    if not (version.isdecimal() or version == "live" or (at and not version)) or (at and not model):
        raise click.BadParameter("give a version's number or `live`, and add @MODEL for another model.")
    return given(version=int(version) if version.isdecimal() else version or None, model=model or None)


@click.command()
@click.argument("agent_id")
@click.argument("base", callback=_parse_side)
@click.argument("candidate", callback=_parse_side)
@click.option("--base-provider")
@click.option("--candidate-provider")
@targets.both_target_options
@judge_options
@sampling_options
@budget_option
@json_option
def compare(agent_id: str, base: Json, candidate: Json, **options: object) -> None:
    """Tell whether CANDIDATE is really worse than BASE, and exit with 1 if so.

    Each is a version's number or `live`. Add @MODEL for another model: `4@small 4@large`, or just
    `@small @large` for the latest version.
    """
    client = Client()
    base, candidate = base | pop_model(options, "base"), candidate | pop_model(options, "candidate")
    judge = pop_model(options, "judge")
    of_base, of_candidate = targets.pop_targets(options)
    base, candidate = base | targets.as_field(of_base), candidate | targets.as_field(of_candidate)
    request = given(**options, base=base, candidate=candidate, judge=judge)
    _gate(
        client, targets.start(client, path("agents", agent_id, "comparisons"), request, of_base, of_candidate)
    )


@click.command("compare-again")
@click.argument("agent_id")
@click.argument("comparison_id")
@json_option
def compare_again(agent_id: str, comparison_id: str) -> None:
    """Repeat a comparison that is outdated or did not finish, on today's sides, suite and judge."""
    client = Client()
    _gate(client, client.post(path("agents", agent_id, "comparisons", comparison_id, "repeat")))


def _gate(client: Client, started: Json) -> None:
    comparison = wait_for(client, started["agent_id"], started["id"])
    show(comparison, describe(comparison))
    sys.exit(exit_status(comparison))


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def comparisons(agent_id: str, limit: int) -> None:
    """List an agent's comparisons."""
    columns: Columns = {
        "Id": "id",
        "Base": lambda each: _title(each["base"]),
        "Candidate": lambda each: _title(each["candidate"]),
        "Verdict": _headline,
        "Broken": lambda each: each["counts"]["broken"],
        "Started": created,
    }
    show_list(path("agents", agent_id, "comparisons"), "comparisons", limit, columns)


@click.command("compare-cancel")
@click.argument("agent_id")
@click.argument("comparison_id")
@json_option
def compare_cancel(agent_id: str, comparison_id: str) -> None:
    """Stop a comparison."""
    show(Client().post(path("agents", agent_id, "comparisons", comparison_id, "cancel")), "Cancelled.")


def _pass_rate(row: Json) -> str:
    """On several lines, so that the table fits a narrow terminal."""
    interval = " ({} to {})".format(*map(percent, row["interval"])) if row["interval"] else ""
    notes = [row["model"], *(mark for mark in ("dropped", "incomplete") if row[mark])]
    notes += ["being evaluated"] * bool(row["running_evaluation_id"])
    notes += [f"({percent(each['pass_rate'])} on {each['model']})" for each in row["experiments"]]
    return "\n".join([percent(row["pass_rate"]) + interval, *filter(None, notes)])


def _verdict(row: Json) -> str:
    if not row["comparison_id"]:
        earlier = row["not_comparable_with"]
        return f"not compared: {earlier} had another suite, model or judge" if earlier else ""
    verdict = row["verdict"] if row["measured"] else "not measured" if row["verdict"] else "running"
    verdict = f"no change found in {row['verdict_cases']} cases" if verdict == "no_change" else verdict
    return f"{verdict}{', outdated' * row['outdated']}\nagainst {row['against']}"


def _runs(row: Json) -> str:
    runs = row["runs"]
    lines = [
        "{completed}/{total}".format(**runs),
        runs["failed"] and "{failed} failed".format(**runs),
        runs["rated"] and "{bad}/{rated} rated bad".format(**runs),
        runs["judged"] and "{broken}/{judged} broke a rule".format(**runs),
        runs["mean_latency_ms"] is not None and f"{runs['mean_latency_ms'] / 1000:.2f} s a run",
        runs["cost"] is not None and f"cost {runs['mean_cost']:.3g} a run",
        row["flags"] and "worse",
    ]
    return "\n".join(line for line in lines if line)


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
    if not wants_json():
        show_table("versions", found["versions"], columns)
    if (notes := _production_notes(found)) or wants_json():
        show(found, "\n".join(["", *notes]))


COMMANDS = [compare, compare_again, comparisons, compare_cancel]
