from collections.abc import Iterator

import click

from cli.agents.agents import added_rules, prompt_option, rule_options
from cli.client import Client, Json, given, path
from cli.judges.agreement import with_agreement
from cli.options import combined, json_option, limit_option
from cli.output import Columns, created, show, show_list
from cli.verdicts import comparisons

_one = combined(click.argument("agent_id"), click.argument("proposal_id"))
_revision_option = click.option(
    "--revision", type=int, help="Refuse unless the proposal is still as `show` gave it."
)
_seen_options = combined(
    _revision_option,
    click.option("--comparison", "comparison_id", help="Refuse unless this is still its comparison."),
)


@click.group()
def proposal() -> None:
    """Proposed changes to an agent, which only a person applies."""


def _route(agent_id: str, *rest: str) -> str:
    return path("agents", agent_id, "proposals", *rest)


def _status(record: Json) -> str:
    marks = {
        "conflict": record["conflicts"],
        "already in the agent": record["already_included"],
        f"duplicate of {record['duplicate_of']}": record["duplicate_of"],
    }
    return ", ".join([record["status"], *(mark for mark, holds in marks.items() if holds)])


def _verdict(record: Json) -> str:
    comparison = record["comparison"]
    return comparison["headline"] + ", outdated" * comparison["outdated"] if comparison else "not measured"


def _differences(changes: list[Json]) -> Iterator[str]:
    from domain.agents.versions import aligned

    for change in changes:
        sides = change["before"], change["after"]
        before, after = (side.splitlines() if isinstance(side, str) else side for side in sides)
        lines = aligned(before, after)
        # A rule that only moved means nothing without the others around it.
        has_moved = any(sign == "+" and line in before for sign, line in lines if change["added"] is not None)
        yield from (f"  {sign} {change['field']}: {line}" for sign, line in lines if has_moved or sign != " ")


def _describe(client: Client, record: Json) -> Iterator[str]:
    agent_id, proposal_id = record["agent_id"], record["id"]
    yield "Proposal {id} on version {base_version} by {author}: ".format_map(record) + _status(record)
    yield from (f"  {part.capitalize():<9}{record[part]}" for part in ("problem", "change", "effect"))
    yield from (f"  Evidence run {each}" for each in record["evidence_run_ids"])
    yield from _differences(record["changes"])
    for conflict in record["conflicts"]:
        yield f"Conflict in {conflict['field']}. {conflict['explanation']}"
        yield from (f"  {side}: {conflict[side] or '(nothing)'}" for side in ("proposed", "current"))
    if record["comparison_id"]:
        measured = client.get(path("agents", agent_id, "comparisons", record["comparison_id"]))
        yield comparisons.describe(with_agreement(client, "comparisons", measured))
    for each in client.each(_route(agent_id, proposal_id, "comments"), "comments", 0):
        verb = "wrote" if each["changes"] is None else "amended it"
        yield f"{each['author']} {verb} at {created(each)}: {each['text']}".removesuffix(": ")
        yield from _differences(each["changes"] or [])
    if record["comparison"] and not record["comparison"]["verdict"]:
        yield f"To wait for its verdict: evaluable proposal show {agent_id} {proposal_id} --wait"
    if not record["cannot_apply"]:
        options = f"--revision {record['revision']}" + " --reason REASON" * record["needs_reason"]
        if record["comparison"]:
            options += f" --comparison {record['comparison_id']}"
        yield f"To apply it: evaluable proposal apply {agent_id} {proposal_id} {options}"
    elif record["status"] == "pending":
        yield f"You cannot apply it. {record['cannot_apply']['error']}"


def _show(client: Client, record: Json) -> None:
    show(record, lambda: "\n".join(_describe(client, record)))


@proposal.command("list")
@click.argument("agent_id", required=False)
@click.option("--status", type=click.Choice(["pending", "applied", "rejected"]))
@limit_option
@json_option
def list_proposals(agent_id: str | None, status: str | None, limit: int) -> None:
    """List the proposals of one agent, or of all, with their verdicts."""
    columns: Columns = {
        "Id": "id",
        **({} if agent_id else {"Agent": "agent_id"}),
        "Status": _status,
        "Verdict": _verdict,
        "Author": "author",
        "Change": "change",
    }
    route = _route(agent_id) if agent_id else "/proposals"
    hint = f"To have a model look for one: evaluable agent improve {agent_id or 'AGENT_ID'}"
    show_list(route, "proposals", limit, columns, hint=hint, status=status)


@proposal.command("show")
@_one
@click.option("--wait", is_flag=True, help="Wait for the verdict, if it is being measured.")
@json_option
def show_proposal(agent_id: str, proposal_id: str, wait: bool) -> None:
    """Show a proposal, what it would change, its verdict and its comments."""
    client = Client()
    record = client.get(_route(agent_id, proposal_id))
    if wait and record["comparison_id"]:
        comparisons.KIND.wait(client, client.get(comparisons.KIND.route(agent_id, record["comparison_id"])))
        record = client.get(_route(agent_id, proposal_id))
    _show(client, record)


@proposal.command()
@click.argument("agent_id")
@click.option("--problem", required=True)
@click.option("--change", required=True)
@click.option("--effect", required=True)
@click.option(
    "--run", "evidence_run_ids", multiple=True, metavar="RUN_ID", help="A run that shows the problem."
)
@rule_options
@prompt_option
@json_option
def create(
    agent_id: str, constraint: list[str], completion: list[str], prompt_file: str | None, **fields: object
) -> None:
    """File a proposal."""
    client = Client()
    definition = added_rules(client.get(path("agents", agent_id))["definition"], constraint, completion)
    new = given(**fields, definition=definition, prompt=prompt_file)
    _show(client, client.post(_route(agent_id), new))


@proposal.command()
@_one
@rule_options
@click.option("--drop", multiple=True, metavar="RULE", help="Take this rule out of the proposed lists.")
@prompt_option
@click.option("--problem")
@click.option("--change")
@click.option("--effect")
@click.option("--comment", help="Why you amend it.")
@click.option("--resolve", is_flag=True, help="Let the proposal's side win its conflicts, then amend that.")
@_revision_option
@json_option
def amend(
    agent_id: str,
    proposal_id: str,
    constraint: list[str],
    completion: list[str],
    drop: list[str],
    prompt_file: str | None,
    revision: int | None,
    **fields: object,
) -> None:
    """Change a pending proposal, and measure it again."""
    client = Client()
    record = client.get(_route(agent_id, proposal_id))
    lists = {name: (record["draft"] or record)["definition"][name] for name in ("constraints", "completion")}
    if unknown := set(drop).difference(*lists.values()):
        raise click.BadParameter(f"The proposal has no rule “{min(unknown)}”.", param_hint="--drop")
    kept = {name: [rule for rule in rules if rule not in drop] for name, rules in lists.items()}
    amendment = given(
        **fields,
        definition=kept | added_rules(kept, constraint, completion),
        prompt=prompt_file,
        revision=record["revision"] if revision is None else revision,
    )
    _show(client, client.post(_route(agent_id, proposal_id, "amend"), amendment))


@proposal.command()
@_one
@click.argument("text")
@json_option
def comment(agent_id: str, proposal_id: str, text: str) -> None:
    """Comment on a proposal."""
    show(Client().post(_route(agent_id, proposal_id, "comments"), {"text": text}), "Commented.")


@proposal.command()
@_one
@click.option("--reason", help="Needed when the verdict is regressed or mixed.")
@_seen_options
@json_option
def apply(agent_id: str, proposal_id: str, **why: object) -> None:
    """Apply a proposal, which makes a new version."""
    applied = Client().post(_route(agent_id, proposal_id, "apply"), given(**why))
    show(applied, f"Applied as version {applied['agent']['definition_version']}.")


@proposal.command()
@click.argument("agent_id")
@click.argument("proposal_ids", nargs=-1, required=True, metavar="PROPOSAL_ID...")
@click.option("--reason")
@_seen_options
@json_option
def reject(agent_id: str, proposal_ids: tuple[str, ...], reason: str | None, **seen: object) -> None:
    """Reject one proposal, or several: all or none."""
    if len(proposal_ids) == 1:
        route, request = _route(agent_id, *proposal_ids, "reject"), given(**seen, reason=reason)
    elif any(each is not None for each in seen.values()):
        raise click.UsageError("--revision and --comparison are for one proposal.")
    else:
        route, request = _route(agent_id, "reject"), given(ids=proposal_ids, reason=reason)
    show(Client().post(route, request), "Rejected.")


@proposal.command()
@_one
@json_option
def rebase(agent_id: str, proposal_id: str) -> None:
    """Measure a proposal on the latest version, unless its verdict is current."""
    client = Client()
    _show(client, client.post(_route(agent_id, proposal_id, "rebase")))
