"""Cases that a model writes, for a person to accept, edit or drop."""

from dataclasses import dataclass
from typing import Any

import click

from cli.client import Client, Json, given, path
from cli.jobs import Kind
from cli.options import combined, detach_option, json_option, limit_option, model_options, pairs
from cli.output import counted, lines_of, show, show_list


def _rubrics(case: Json) -> list[Json]:
    return [check for check in case["checks"] if check["type"] == "judge" and not check["negate"]]


def _describe(suggestion: Json) -> str:
    case = suggestion["case"]
    others = [check for check in case["checks"] if check not in _rubrics(case)]
    fields = [
        ("Tests", case["rule"] or "the purpose"),
        ("Input", case["input"]),
        *(("Variable", f"{name}={value}") for name, value in case["vars"].items()),
        *(("Rubric", check["value"]) for check in _rubrics(case)),
        *(("Check", f"{'not ' * check['negate']}{check['type']} {check['value']}") for check in others),
        *(("Must contain", phrase) for phrase in case["must_contain"]),
        *(("Must not contain", phrase) for phrase in case["must_not_contain"]),
    ]
    heading = f"{suggestion['id']} ({', '.join(case['tags'])})"
    return "\n".join([heading, *(f"  {label}: {text}" for label, text in fields)])


def _progress(generation: Json) -> str:
    return f"{generation['written']} of {generation['count']} cases written"


def _outcome(decided: Json, verb: str) -> str:
    already = [f"{each} was already {status}." for each, status in decided["already"].items()]
    size = counted(decided["suite"]["size"], "case")
    return lines_of(*already, f"{verb} {len(decided['ids'])}. The suite has {size}.")


def _summary(generation: Json) -> str:
    agent_id, decided = generation["agent_id"], generation["accepted"]
    lines = [f"{_progress(generation)}, in {generation['usage']['calls']} model calls.", generation["error"]]
    if generation["written"]:
        missed = (each["rule"] or "the purpose" for each in generation["topics"] if not each["written"])
        lines += [f"No case for: {rule}" for rule in missed]
        if decided:
            lines += [_outcome(decided, "Accepted"), f"Next: evaluable agent eval-run {agent_id}"]
        elif generation["suggestions"]:
            command = f"evaluable suite accept {agent_id} --generation {generation['id']}"
            lines.append(f"They are not in the suite yet. To add them: {command}")
    return "\n\n".join([*map(_describe, generation["suggestions"]), lines_of(*lines)])


@dataclass
class Generations(Kind):
    noun, collection, starter, stem = "generation", "generations", "suite generate {}", "suite generate-"
    is_accepting: bool = False

    def progress(self, job: Json) -> str:
        return _progress(job)

    def wait(self, client: Client, job: Json) -> Json:
        job, decided = super().wait(client, job), None
        route, own = path("agents", job["agent_id"], "suggestions"), {"generation_id": job["id"]}
        # Whoever cancelled it did not want these in the suite.
        if self.is_accepting and job["status"] != "cancelled":
            decided = client.post(f"{route}/accept", own)
        written = client.each(route, "suggestions", status="accepted" if decided else "pending", **own)
        return job | {"suggestions": list(written), "accepted": decided}

    def show(self, client: Client, job: Json) -> None:
        show(job, lambda: _summary(job))


KIND = Generations()


@click.command()
@click.argument("agent_id")
@click.option("--count", type=int, help="Default: 20, or more if that is not two for each rule.")
@click.option("--rule", "rules", multiple=True, help="Write only for this rule. '' is the purpose.")
@model_options
@click.option("--temperature", type=float)
@click.option("--accept", "is_accepting", is_flag=True, help="Add all that it writes to the suite.")
@detach_option
@json_option
def generate(agent_id: str, is_accepting: bool, detach: bool, **request: object) -> None:
    """Have a model suggest cases for the purpose and for each rule."""
    if is_accepting and detach:
        raise click.UsageError("--accept needs to wait for the cases, so it cannot go with --detach.")
    client = Client()
    started = client.post(path("agents", agent_id, "suggestions"), given(**request))
    Generations(is_accepting).finish(client, started, detach)


@click.command()
@click.argument("agent_id")
@click.option("--status", type=click.Choice(["pending", "accepted", "dropped"]), help="Default: pending.")
@click.option("--generation", "generation_id", help="Only those of this generation.")
@limit_option
@json_option
def suggestions(agent_id: str, limit: int, **query: str | None) -> None:
    """List the suggested cases."""
    hint = f"To have some written: evaluable suite generate {agent_id}"
    show_list(path("agents", agent_id, "suggestions"), "suggestions", limit, _describe, hint=hint, **query)


_selection = combined(
    click.argument("agent_id"),
    click.argument("ids", nargs=-1),
    click.option("--generation", "generation_id", help="All that are pending of this generation."),
    click.option("--all", is_flag=True, default=None, help="All that are pending."),
    json_option,
)


def _decide(agent_id: str, action: str, verb: str, selection: Json) -> None:
    if len(chosen := given(**selection)) != 1:
        raise click.UsageError("Give the suggestions' ids, or --generation, or --all.")
    decided = Client().post(path("agents", agent_id, "suggestions", action), chosen)
    show(decided, _outcome(decided, verb))


@click.command()
@_selection
def accept(agent_id: str, **selection: object) -> None:
    """Add suggested cases to the suite."""
    _decide(agent_id, "accept", "Accepted", selection)


@click.command()
@_selection
def drop(agent_id: str, **selection: object) -> None:
    """Drop suggested cases. They are not suggested again."""
    _decide(agent_id, "drop", "Dropped", selection)


@click.command("suggestion-edit")
@click.argument("agent_id")
@click.argument("suggestion_id")
@click.option("--input")
@click.option("--name")
@click.option("--rubric", "rubrics", multiple=True, help="In the place of its rubrics. '' leaves none.")
@click.option("--must-contain", multiple=True)
@click.option("--must-not-contain", multiple=True)
@click.option("--var", "values", multiple=True, metavar="NAME=VALUE", callback=pairs)
@json_option
def suggestion_edit(
    agent_id: str, suggestion_id: str, rubrics: tuple[str, ...], values: dict[str, str], **fields: Any
) -> None:
    """Change a suggested case. What is not given stays."""

    def change(suggestion: Json) -> Json:
        case = suggestion["case"]
        case |= given(**fields, vars=case["vars"] | values)
        if rubrics:
            others = [check for check in case["checks"] if check not in _rubrics(case)]
            case["checks"] = [{"type": "judge", "value": each} for each in rubrics if each] + others
        return {"case": case}

    edited = Client().edit(path("agents", agent_id, "suggestions", suggestion_id), change)
    show(edited, _describe(edited))


COMMANDS = [
    generate,
    suggestions,
    accept,
    drop,
    suggestion_edit,
    KIND.list_command("generations", {"Status": "status", "Cases": _progress, "Error": "error"}),
    KIND.show_command(),
    KIND.cancel_command("What it has written is kept."),
]
