"""The revisions that a suite has had."""

import json
from collections.abc import Iterator

import click

from cli.client import Client, Json, path
from cli.options import json_option, limit_option
from cli.output import MORE, Columns, counted, created, show, show_list

_SIGNS = {"removed": "-", "changed": "~", "added": "+"}

revision_option = click.option("--revision", help="One from `suite history`. Default: the current suite.")


def suite_path(agent_id: str, revision: str | None, *segments: str) -> str:
    """Under the current suite, or under a revision of it."""
    earlier = () if revision is None else ("revisions", revision)
    return path("agents", agent_id, "evaluation-suite", *earlier, *segments)


def _counts(record: Json) -> str:
    return ", ".join(f"{record[kind]} {kind}" for kind in reversed(_SIGNS) if record[kind])


def named(heading: str, change: Json, key: str) -> Iterator[str]:
    """The lines for the cases that an answer counts under `key`, and none if there are none."""
    if names := change[f"{key}_names"]:
        yield f"{heading}:"
        yield from (f"  {name}" for name in names)
        if more := change[key] - len(names):
            yield f"  and {more} more"


def describe_change(change: Json) -> Iterator[str]:
    counts = _counts(change) or "none added, changed or removed"
    yield f"The suite has {counted(change['size'], 'case')} (revision {change['revision']}): {counts}."
    yield from named("Removed", change, "removed")
    if change["removed"]:
        yield f"`evaluable suite diff {change['agent_id']} {change['revision']}` shows what was removed."


def _action(revision: Json) -> str:
    return (
        f"restore of {revision['restored_from']}" if revision["restored_from"] else revision["action"] or ""
    )


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def history(agent_id: str, limit: int) -> None:
    """List the suite's revisions."""
    columns: Columns = {
        "Number": "number",
        "Id": "revision",
        "Cases": "size",
        "Changes": lambda revision: _counts(revision) or "reordered" * bool(revision["size"]),
        "How": _action,
        "Author": "author",
        "Saved": created,
    }
    show_list(suite_path(agent_id, None, "revisions"), "revisions", limit, columns)


def _describe_diff(found: Json) -> Iterator[str]:
    before, after = found["before"], found["after"]
    is_reordered = before and before["revision"] != after["revision"]
    counts = _counts(found) or ("only the order differs" if is_reordered else "no difference")
    start = f"revision {before['number']}" if before else "no cases"
    yield f"From {start} to revision {after['number']}: {counts}."
    for case in found["cases"]:
        yield f"{_SIGNS[case['change']]} {case['name']}"
        for each in case["fields"]:
            old, new = (json.dumps(each[side], ensure_ascii=False) for side in ("before", "after"))
            yield f"    {each['field']}: {old} → {new}"
    if found["next_cursor"]:
        yield MORE


@click.command()
@click.argument("agent_id")
@click.argument("revision", default="current")
@click.option("--from", "earlier", help="Default: the one before. `current` shows what a restore would do.")
@click.option("--only", type=click.Choice(list(_SIGNS)), help="List only these cases.")
@limit_option
@json_option
def diff(agent_id: str, revision: str, earlier: str | None, only: str | None, limit: int) -> None:
    """Show what a REVISION changed, case by case. Default: the current one."""
    client, query = Client(), {"from": earlier, "change": only}
    found = client.get(suite_path(agent_id, revision, "diff"), limit=min(limit or 1000, 1000), **query)
    # By number from here on: `current` may move between two pages.
    route = suite_path(agent_id, str(found["after"]["number"]), "diff")
    query["from"] = found["before"] and str(found["before"]["number"])
    while found["next_cursor"] and (room := limit - len(found["cases"]) if limit else 1000):
        page = client.get(route, limit=min(room, 1000), cursor=found["next_cursor"], **query)
        found["cases"] += page["cases"]
        found["next_cursor"] = page["next_cursor"]
    show(found, lambda: "\n".join(_describe_diff(found)))


@click.command()
@click.argument("agent_id")
@click.argument("revision")
@json_option
def restore(agent_id: str, revision: str) -> None:
    """Make an earlier REVISION the suite again. The one that it replaces stays in the history."""
    change = Client().post(suite_path(agent_id, revision, "restore"))
    show(change, "\n".join(describe_change(change)))


COMMANDS = [history, diff, restore]
