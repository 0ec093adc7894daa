from typing import IO

import click

from cli import judges, verdicts
from cli.agents.agents import added_rules, rule_options
from cli.client import Client, Json, given, path
from cli.options import json_option, limit_option
from cli.output import show, show_list

_seen_option = click.option(
    "--comparison", "comparison_id", help="Refuse unless this is still the proposal's comparison."
)


@click.group()
def proposal() -> None:
    """Proposed changes to an agent, which only a person applies."""


def _route(agent_id: str, *rest: str) -> str:
    return path("agents", agent_id, "proposals", *rest)


def _describe(client: Client, record: Json) -> str:
    base = client.get(path("agents", record["agent_id"], "versions", record["base_version"]))
    lines = [
        "Proposal {id} on version {base_version} by {author}: {status}".format_map(record),
        *(f"  {part.capitalize():<9}{record[part]}" for part in ("problem", "change", "effect")),
    ]
    lines += [f"  Evidence run {each}" for each in record["evidence_run_ids"]]
    if record["description"] != base["description"]:
        lines.append(f"  Purpose  {record['description']}")
    for field in ("constraints", "completion"):
        before, after = base["definition"][field], record["definition"][field]
        lines += [f"  - {field}: {rule}" for rule in before if rule not in after]
        lines += [f"  + {field}: {rule}" for rule in after if rule not in before]
    if record["prompt"]:
        lines.append(f"  New prompt:\n{record['prompt']}")
    if record["comparison_id"]:
        measured = client.get(path("agents", record["agent_id"], "comparisons", record["comparison_id"]))
        lines.append(verdicts.describe(judges.with_agreement(client, "comparisons", measured)))
    return "\n".join(lines)


@proposal.command("list")
@click.argument("agent_id", required=False)
@click.option("--status", type=click.Choice(["pending", "applied", "rejected"]))
@limit_option
@json_option
def list_proposals(agent_id: str | None, status: str | None, limit: int) -> None:
    """List the proposals of one agent, or of all."""
    columns = {"Id": "id", "Agent": "agent_id", "Status": "status", "Author": "author", "Change": "change"}
    show_list(_route(agent_id) if agent_id else "/proposals", "proposals", limit, columns, status=status)


@proposal.command("show")
@click.argument("agent_id")
@click.argument("proposal_id")
@json_option
def show_proposal(agent_id: str, proposal_id: str) -> None:
    """Show a proposal, and what it would change."""
    client = Client()
    record = client.get(_route(agent_id, proposal_id))
    show(record, lambda: _describe(client, record))


@proposal.command()
@click.argument("agent_id")
@click.option("--problem", required=True)
@click.option("--change", required=True)
@click.option("--effect", required=True)
@click.option(
    "--run", "evidence_run_ids", multiple=True, metavar="RUN_ID", help="A run that shows the problem."
)
@rule_options
@click.option("--prompt-file", type=click.File(encoding="utf-8-sig"), help="For a hand-written prompt.")
@json_option
def create(
    agent_id: str, constraint: list[str], completion: list[str], prompt_file: IO[str] | None, **fields: object
) -> None:
    """File a proposal."""
    client = Client()
    definition = added_rules(client.get(path("agents", agent_id))["definition"], constraint, completion)
    new = given(**fields, definition=definition, prompt=prompt_file and prompt_file.read())
    record = client.post(_route(agent_id), new)
    show(record, lambda: _describe(client, record))


@proposal.command()
@click.argument("agent_id")
@click.argument("proposal_id")
@click.option("--reason", help="Needed when the verdict is regressed or mixed.")
@_seen_option
@json_option
def apply(agent_id: str, proposal_id: str, **why: object) -> None:
    """Apply a proposal, which makes a new version."""
    applied = Client().post(_route(agent_id, proposal_id, "apply"), given(**why))
    show(applied, f"Applied as version {applied['agent']['definition_version']}.")


@proposal.command()
@click.argument("agent_id")
@click.argument("proposal_id")
@click.option("--reason")
@_seen_option
@json_option
def reject(agent_id: str, proposal_id: str, **why: object) -> None:
    """Reject a proposal."""
    show(Client().post(_route(agent_id, proposal_id, "reject"), given(**why)), "Rejected.")


@proposal.command()
@click.argument("agent_id")
@click.argument("proposal_id")
@json_option
def rebase(agent_id: str, proposal_id: str) -> None:
    """Carry a stale proposal onto the current version, or measure it again if its verdict is outdated."""
    client = Client()
    record = client.post(_route(agent_id, proposal_id, "rebase"))
    show(record, lambda: _describe(client, record))
