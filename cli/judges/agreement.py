"""How often each judge agrees with people."""

import textwrap

import click

from cli.client import Client, Json, path
from cli.options import json_option
from cli.output import Columns, interval, percent, plain, show_table

_NAMES_SHOWN = 10


def with_agreement(client: Client, collection: str, record: Json) -> Json:
    """An evaluation or a comparison, with what `agreement_lines` needs."""
    return record | client.get(path("agents", record["agent_id"], collection, record["id"], "agreement"))


def agreement_lines(record: Json) -> list[str]:
    if not (row := record.get("agreement")):
        return []
    lines = [f"  Nobody has checked the judge {_title(row)} against people's grades."]
    if row["checked"]:
        lines = [
            f"  The judge {_title(row)} agrees with people on {_share(row)}",
            f"    where it said yes: {_share(row['met'])}; where it said no: {_share(row['unmet'])}",
        ]
    if row["ungraded"]:
        lines.append(f"    `agent judge-score` has it grade {row['ungraded']} more labelled answers.")
    if count := record.get("overruled"):
        names = list(dict.fromkeys(each["name"] for each in record["overruled_checks"]))
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", …" * (len(names) > _NAMES_SHOWN)
        lines.append(f"  Answers on which people overruled it (its grades still count): {count} ({shown})")
    return lines


def agreement_markdown(record: Json) -> str:
    """As a code block, in which a case's name stays text."""
    text = textwrap.indent(plain("\n".join(agreement_lines(record))), "    ")
    return text and f"\n\n**The judge**\n\n{text}"


def _title(row: Json) -> str:
    settings = {name: each for name, each in row["judge"].items() if each is not None and each != "default"}
    model = settings.pop("model", "default")
    notes = [f"{name} {each}" for name, each in settings.items()]
    notes += ["an earlier prompt"] * row.get("has_earlier_prompt", False)
    return f"{model} ({', '.join(notes)})" if notes else str(model)


def _share(share: Json) -> str:
    if not share["checked"]:
        return "not checked"
    return f"{share['agreed']} of {share['checked']}, {percent(share['rate'])}{interval(share)}"


@click.command()
@click.argument("agent_id")
@json_option
def judges(agent_id: str) -> None:
    """Show how often each judge agrees with people's labels."""
    columns: Columns = {
        "Judge": _title,
        "Agrees (95% interval)": _share,
        "Where it said yes": lambda row: _share(row["met"]),
        "Where it said no": lambda row: _share(row["unmet"]),
        "Not graded": "ungraded",
        "Errors": "errors",
    }
    empty = f"No answer is labelled. To label some: evaluable agent label-many {agent_id} EVALUATION_ID"
    show_table("judges", Client().get(path("agents", agent_id, "judges"))["judges"], columns, empty=empty)
