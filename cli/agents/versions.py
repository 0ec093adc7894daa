import click

from cli.agents.agents import show_agent
from cli.client import Client, Json, path
from cli.options import json_option, limit_option
from cli.output import Columns, created, show, show_list


def describe_changes(changes: list[Json]) -> str:
    lines = []
    for change in changes:
        field = change["field"]
        if change["added"] or change["removed"]:
            lines += [f"{field}: - {rule}" for rule in change["removed"]]
            lines += [f"{field}: + {rule}" for rule in change["added"]]
        elif isinstance(change["after"], list):
            lines.append(f"{field}: reordered")
        elif "prompt" in field:
            lines.append(f"{field}: rewritten")
        else:
            lines.append(f"{field}: {change['before']} → {change['after']}")
    return "\n".join(lines)


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def versions(agent_id: str, limit: int) -> None:
    """List an agent's versions."""
    columns: Columns = {
        "Version": "version",
        "Source": "prompt_source",
        "Author": "author",
        "Generator": "generator_model",
        "Made": created,
    }
    show_list(path("agents", agent_id, "versions"), "versions", limit, columns)


@click.command()
@click.argument("agent_id")
@click.argument("version", type=int)
@click.option("--from", "earlier", type=int, help="Default: the version before.")
@json_option
def diff(agent_id: str, version: int, earlier: int | None) -> None:
    """Show what a VERSION changed."""
    found = Client().get(path("agents", agent_id, "versions", version, "diff"), **{"from": earlier})
    show(found, f"{describe_changes(found['changes'])}\n\n{found['prompt_diff']}".strip() or "No difference.")


@click.command()
@click.argument("agent_id")
@click.argument("version", type=int)
@json_option
def restore(agent_id: str, version: int) -> None:
    """Make a new version from an old one. Capabilities stay as they are."""
    show_agent(Client().post(path("agents", agent_id, "versions", version, "restore")))


COMMANDS = [versions, diff, restore]
