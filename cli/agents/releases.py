import click

from cli.client import Client, Json, given, path
from cli.options import json_option, limit_option
from cli.output import Columns, created, show, show_list


def _show_release(release: Json) -> None:
    model = release["variant"]["model"] or "the default model"
    show(release, f"Version {release['version']} is live on {model}, as release {release['number']}.")


@click.command()
@click.argument("agent_id")
@click.option("--off", is_flag=True, help="Stop protecting it: the latest version goes live at once.")
@json_option
def protect(agent_id: str, off: bool) -> None:
    """Keep what is live as it is until an operator promotes a version."""
    agent = Client().call("PUT", path("agents", agent_id), {"protected": not off})
    show(agent, f"{agent_id} is {'not ' * off}protected. Version {agent['live_version']} is live.")


@click.command()
@click.argument("agent_id")
@click.argument("version", type=int, default=0)
@click.option("--reason", help="Needed when the verdict against the live release is bad or missing.")
@json_option
def promote(agent_id: str, **promotion: object) -> None:
    """Make a VERSION (by default the latest) of a protected agent live, with today's model and settings."""
    _show_release(Client().post(path("agents", agent_id, "releases"), given(**promotion)))


@click.command()
@click.argument("agent_id")
@click.option("--reason")
@json_option
def rollback(agent_id: str, reason: str | None) -> None:
    """Make the release before live again."""
    _show_release(Client().post(path("agents", agent_id, "rollback"), given(reason=reason)))


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def releases(agent_id: str, limit: int) -> None:
    """List an agent's releases, newest first."""
    columns: Columns = {
        "Release": "number",
        "Version": "version",
        "Model": lambda release: release["variant"]["model"],
        "Action": "action",
        "Verdict": "verdict",
        "Author": "author",
        "Made": created,
        "Reason": "reason",
    }
    hint = f"Each save is live at once. To release by hand: evaluable agent protect {agent_id}"
    show_list(path("agents", agent_id, "releases"), "releases", limit, columns, hint=hint)


COMMANDS = [protect, promote, rollback, releases]
