"""Which rules a suite tests."""

import click

from cli.client import Client, Json, given
from cli.jobs import Kind
from cli.options import detach_option, json_option, judge_options, pop_model
from cli.output import lines_of, show

_LISTS = {
    "broken": "broken without it",
    "shifted": "together, not alone",
    "fixed": "fixed without it",
    "unconfirmed": "not graded",
}


def _rule(rule: Json) -> list[str]:
    more = ", and maybe more" if rule["partial"] else ""
    notes = [f"{title}: {', '.join(rule[key])}{more}" for key, title in _LISTS.items() if rule[key]]
    if rule["cause"]:
        notes.insert(0, rule["explanation"])
    return [f"{rule['status']:<12}{' '.join(rule['rule'].split())}", *(f"{'':<14}{each}" for each in notes)]


class Coverage(Kind):
    noun, collection, starter, stem = (
        "coverage measurement",
        "coverage",
        "agent coverage {}",
        "agent coverage-",
    )

    def progress(self, job: Json) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in job["counts"].items() if count)
        return f"Rules: {counts}. Answers: {job['calls']} of at most {job['budget']}"

    def show(self, client: Client, job: Json) -> None:
        text = lines_of(
            "Coverage of version {agent_version} by {cases} cases ({id})".format_map(job),
            *(line for rule in job["rules"] for line in _rule(rule)),
            f"{self.progress(job)}.",
            job["counts"]["untested"]
            and "Untested: the model does not need the rule, or no case asks for it.",
            job["error"],
            job["outdated"] and f"Outdated. Changed since: {', '.join(job['changed'])}.",
        )
        show(job, text)


KIND = Coverage()


@click.command()
@click.argument("agent_id")
@click.option("--budget", type=int, help="The most answers to ask for. Default: as needed, up to 20,000.")
@judge_options
@detach_option
@json_option
def coverage(agent_id: str, budget: int | None, detach: bool, **models: str | None) -> None:
    """Leave each rule out in turn, and see whether the suite notices."""
    client, request = Client(), given(budget=budget, judge=pop_model(models, "judge"))
    KIND.finish(client, client.post(KIND.route(agent_id), request), detach)


COMMANDS = [
    coverage,
    KIND.show_command(),
    KIND.cancel_command("The rules that are settled keep their result."),
]
