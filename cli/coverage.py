import sys

import click

from cli.client import Client, Json, given, path
from cli.options import detach_option, json_option, judge_options, pop_model
from cli.output import ExitStatus, follow, show
from domain.errors import NotFound

_LISTS = {
    "broken": "broken without it",
    "shifted": "together, not alone",
    "fixed": "fixed without it",
    "unconfirmed": "not graded",
}


def _progress(measured: Json) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in measured["counts"].items() if count)
    return f"Rules: {counts}. Answers: {measured['calls']} of at most {measured['budget']}"


def _rule(rule: Json) -> list[str]:
    more = ", and maybe more" if rule["partial"] else ""
    notes = [f"{title}: {', '.join(rule[key])}{more}" for key, title in _LISTS.items() if rule[key]]
    if rule["cause"]:
        notes.insert(0, rule["explanation"])
    return [f"{rule['status']:<12}{' '.join(rule['rule'].split())}", *(f"{'':<14}{each}" for each in notes)]


def _describe(measured: Json) -> str:
    lines = [
        f"Coverage of version {measured['agent_version']} by {measured['cases']} cases ({measured['id']})",
        *(line for rule in measured["rules"] for line in _rule(rule)),
        f"{_progress(measured)}.",
        measured["counts"]["untested"]
        and "Untested: the model does not need the rule, or no case asks for it.",
        measured["error"],
        measured["outdated"] and f"Outdated. Changed since: {', '.join(measured['changed'])}.",
    ]
    return "\n".join(filter(None, lines))


@click.command()
@click.argument("agent_id")
@click.option("--budget", type=int, help="The most answers to ask for. Default: as needed, up to 20,000.")
@judge_options
@detach_option
@json_option
def coverage(agent_id: str, budget: int | None, detach: bool, **models: str | None) -> None:
    """Leave each rule out in turn, and see whether the suite notices."""
    client, route = Client(), path("agents", agent_id, "coverage")
    measured = client.post(route, given(budget=budget, judge=pop_model(models, "judge")))
    if detach:
        return show(measured, measured["id"])
    measured = follow(client, route + path(measured["id"]), measured, _progress)
    show(measured, _describe(measured))
    sys.exit(ExitStatus.GOOD if measured["status"] == "completed" else ExitStatus.INCOMPLETE)


@click.command("coverage-show")
@click.argument("agent_id")
@click.argument("coverage_id", required=False)
@json_option
def coverage_show(agent_id: str, coverage_id: str | None) -> None:
    """Show a measurement of coverage, by default the latest."""
    client, route = Client(), path("agents", agent_id, "coverage")
    found = [client.get(route + path(coverage_id))] if coverage_id else client.get(route, limit=1)["coverage"]
    if not found:
        raise NotFound("Its coverage has not been measured. Run: evaluable agent coverage {id}", id=agent_id)
    show(found[0], _describe(found[0]))


@click.command("coverage-cancel")
@click.argument("agent_id")
@click.argument("coverage_id")
@json_option
def coverage_cancel(agent_id: str, coverage_id: str) -> None:
    """Stop measuring coverage. The rules that are settled keep their result."""
    show(Client().post(path("agents", agent_id, "coverage", coverage_id, "cancel")), "Cancelled.")


COMMANDS = [coverage, coverage_show, coverage_cancel]
