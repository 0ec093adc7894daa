import sys

import click

from cli.client import Client, Json, given, path
from cli.options import detach_option, json_option, judge_options, limit_option, pop_model
from cli.output import Columns, ExitStatus, created, follow, show, show_list


def _calls(improvement: Json) -> str:
    return f"{improvement['calls']} of at most {improvement['budget']} model calls"


def _candidate(tried: Json, shown: int) -> str:
    if tried["dropped"] or tried["fixed"] is None:
        score = (tried["dropped"] or "not measured").replace("_", " ")
    else:
        score = f"fixed {tried['fixed']} of {shown} shown, broke {tried['broken']}"
    replaces = f" (in the place of “{tried['replaces']}”)" if tried["replaces"] else ""
    return f"  {'chosen' if tried['chosen'] else 'passed over'}: “{tried['rule']}”{replaces}: {score}"


def _describe(improvement: Json) -> str:
    held_back, verdict, proposal_id = (improvement[key] for key in ("held_back", "verdict", "proposal_id"))
    lines = [
        improvement["explanation"],
        *(_candidate(each, len(improvement["shown"])) for each in improvement["candidates"]),
        verdict and f"  Verdict on {held_back} held-back cases: {verdict.replace('_', ' ')}",
        f"  Improvement {improvement['id']} made {_calls(improvement)}.",
        proposal_id and f"Read it with: evaluable proposal show {improvement['agent_id']} {proposal_id}",
    ]
    return "\n".join(filter(None, lines))


@click.command()
@click.argument("agent_id")
@click.option("--budget", type=int, help="The most model calls. Default: 2000.")
@click.option("--proposer-provider")
@click.option("--proposer-model", help="The model that suggests changes. Default: the agent's.")
@judge_options
@detach_option
@json_option
def improve(agent_id: str, budget: int | None, detach: bool, **models: str | None) -> None:
    """Look for a small edit that fixes failing cases, and propose it if held-back cases confirm it."""
    client, route = Client(), path("agents", agent_id, "improvements")
    roles = {role: pop_model(models, role) for role in ("proposer", "judge")}
    improvement = client.post(route, given(budget=budget, **roles))
    if detach:
        return show(improvement, improvement["id"])
    route += path(improvement["id"])
    improvement = follow(client, route, improvement, lambda each: f"{each['explanation']} {_calls(each)}")
    show(improvement, _describe(improvement))
    is_settled = improvement["outcome"] not in (None, "inconclusive", "budget_spent", "agent_changed")
    sys.exit(ExitStatus.GOOD if is_settled else ExitStatus.INCOMPLETE)


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def improvements(agent_id: str, limit: int) -> None:
    """List an agent's improvements."""
    columns: Columns = {
        "Id": "id",
        "Version": "agent_version",
        "Status": "status",
        "Outcome": "explanation",
        "Proposal": "proposal_id",
        "Calls": "calls",
        "Started": created,
    }
    show_list(path("agents", agent_id, "improvements"), "improvements", limit, columns)


@click.command("improve-cancel")
@click.argument("agent_id")
@click.argument("improvement_id")
@json_option
def improve_cancel(agent_id: str, improvement_id: str) -> None:
    """Stop an improvement."""
    show(Client().post(path("agents", agent_id, "improvements", improvement_id, "cancel")), "Cancelled.")


COMMANDS = [improve, improvements, improve_cancel]
