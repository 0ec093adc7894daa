"""Trying a judge on the answers that people labelled."""

import click

from cli.client import Client, Json, given
from cli.jobs import Kind
from cli.judges.agreement import agreement_lines
from cli.options import detach_option, json_option, judge_options, pop_model
from cli.output import lines_of, show


class Scorings(Kind):
    noun, collection, starter, stem = "scoring", "scorings", "agent judge-score {}", "agent judge-score-"

    def progress(self, job: Json) -> str:
        return "{graded} of {total} graded".format_map(job)

    def show(self, client: Client, job: Json) -> None:
        from domain.evaluations.usage import cost_text

        usage = job["usage"]
        heading = f"Scoring {job['id']}: {job['status']}, {self.progress(job)}, {job['errors']} errors"
        calls = f"  {usage['calls']} calls, cost {cost_text(usage['cost'])}"
        show(job, lines_of(heading, job["error"], calls, *agreement_lines(job)))


KIND = Scorings()


@click.command("judge-score")
@click.argument("agent_id")
@judge_options
@click.option("--temperature", type=float)
@detach_option
@json_option
def judge_score(agent_id: str, temperature: float | None, detach: bool, **options: object) -> None:
    """Have a judge grade the answers that people labelled, and show how often it agrees."""
    client, judge = Client(), pop_model(options, "judge") | given(temperature=temperature)
    KIND.finish(client, client.post(KIND.route(agent_id), {"judge": judge}), detach)


COMMANDS = [judge_score, KIND.show_command(), KIND.cancel_command("The grades so far are kept.")]
