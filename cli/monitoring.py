import click

from cli.client import Client, Json, given, path
from cli.options import json_option, judge_options, pop_model
from cli.output import lines_of, show


def _describe(found: Json) -> str:
    if not found["share"]:
        return "No runs are judged. Turn it on with --share."
    return lines_of(
        f"{found['share'] * 100:g}% of runs are judged, by {found['judge']['model'] or 'the default judge'}.",
        "Today: {spent_today} of at most {daily_budget}, and {failed_today} of them failed.".format(**found),
        found["error"] and f"Last failure: {found['error']}",
        found["paused_until"] and f"Paused until {found['paused_until'][11:16]} UTC.",
    )


@click.command()
@click.argument("agent_id")
@click.option("--share", type=float, help="Of new runs, from 0 (off) to 1.")
@click.option("--daily-budget", type=int, help="The most runs to judge in a day.")
@judge_options
@click.option("--default-judge", is_flag=True, help="Go back to the default judge.")
@json_option
def monitor(agent_id: str, default_judge: bool, **options: object) -> None:
    """Have a share of runs judged against the agent's rules. With no option, show how that is going."""
    client, route, judge = Client(), path("agents", agent_id, "monitoring"), pop_model(options, "judge")
    if judge and default_judge:
        raise click.UsageError("Give either a judge or --default-judge.")
    edit = given(**options) | ({"judge": judge} if judge or default_judge else {})
    found = client.call("PUT", route, edit) if edit else client.get(route)
    show(found, _describe(found))
