import click

from cli.client import Client, Json, given
from cli.jobs import Kind
from cli.options import detach_option, json_option, judge_options, pop_model
from cli.output import ExitStatus, lines_of, show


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
    return lines_of(
        improvement["explanation"],
        *(_candidate(each, len(improvement["shown"])) for each in improvement["candidates"]),
        verdict and f"  Verdict on {held_back} held-back cases: {verdict.replace('_', ' ')}",
        f"  Improvement {improvement['id']} made {_calls(improvement)}.",
        proposal_id and f"Read it with: evaluable proposal show {improvement['agent_id']} {proposal_id}",
    )


class Improvements(Kind):
    noun, collection, starter, stem = "improvement", "improvements", "agent improve {}", "agent improve-"

    def progress(self, job: Json) -> str:
        return f"{job['explanation']} {_calls(job)}"

    def show(self, client: Client, job: Json) -> None:
        show(job, _describe(job))

    def exit_status(self, job: Json) -> ExitStatus:
        is_settled = job["outcome"] not in (None, "inconclusive", "budget_spent", "agent_changed")
        return ExitStatus.GOOD if is_settled else ExitStatus.INCOMPLETE


KIND = Improvements()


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
    client, roles = Client(), {role: pop_model(models, role) for role in ("proposer", "judge")}
    KIND.finish(client, client.post(KIND.route(agent_id), given(budget=budget, **roles)), detach)


_COLUMNS = {
    "Version": "agent_version",
    "Status": "status",
    "Outcome": "explanation",
    "Proposal": "proposal_id",
    "Calls": "calls",
}

COMMANDS = [improve, KIND.list_command("improvements", _COLUMNS), KIND.show_command(), KIND.cancel_command()]
