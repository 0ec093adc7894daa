"""People's labels of judged answers."""

import click

from cli.client import Client, Json, given, path
from cli.judges.agreement import agreement_lines, with_agreement
from cli.options import json_option, limit_option
from cli.output import Columns, created, plain, show, show_list
from domain.errors import Refusal

_WORDS = {True: "yes", False: "no"}


def _question(judged: Json) -> str:
    asked = "agree with the reference" if judged["type"] == "reference" else "meet the rubric"
    return f"Does the answer {asked}? {' | '.join(judged['criteria'])}"


def _describe(judged: Json) -> str:
    lines = [f"{judged['name']}: {_question(judged)}" + " (It must not.)" * judged["negate"]]
    lines.append(f"  the judge: {_WORDS[judged['judge_meets']]} {judged['reason']}")
    lines += [f"  {each['author']}: {_WORDS[each['meets']]} {each['note']}" for each in judged["labels"]]
    lines += ["  Overruled. The stored result and its verdicts stay as they are."] * judged["overruled"]
    return "\n".join(line.rstrip() for line in lines)


def _route(agent_id: str, evaluation_id: str, sample: int, *check: int) -> str:
    return path("agents", agent_id, "evaluations", evaluation_id, "cases", sample, "labels", *check)


@click.command()
@click.argument("agent_id")
@click.argument("evaluation_id")
@click.argument("case")
@click.argument("action", type=click.Choice(["confirm", "overrule", "take-back"]), required=False)
@click.option(
    "--check", type=click.IntRange(1), help="Which of its judged checks, from 1, if it has several."
)
@click.option("--repeat", type=click.IntRange(1), help="Which of its repeats, from 1, if it has several.")
@click.option("--note", help="Why.")
@json_option
def label(
    agent_id: str,
    evaluation_id: str,
    case: str,
    action: str | None,
    check: int | None,
    repeat: int | None,
    note: str | None,
) -> None:
    """Confirm or overrule the judge's grade of a CASE, or take that back. With no action, show its labels."""
    client = Client()
    results = client.get(path("agents", agent_id, "evaluations", evaluation_id, "cases"), name=case)["cases"]
    if not results:
        raise Refusal("The evaluation has no result for a case “{name}”.", name=case)
    sample = _chosen({each["repeat"] + 1: each for each in results}, repeat, "--repeat")["sample"]
    found = client.get(_route(agent_id, evaluation_id, sample))
    if not found["checks"]:
        raise Refusal("No judge graded this result.")
    if not action:
        show(found, "\n".join(map(_describe, found["checks"])))
        return
    judged = _chosen(dict(enumerate(found["checks"], 1)), check, "--check")
    route = _route(agent_id, evaluation_id, sample, judged["check"])
    if action == "take-back":
        judged = client.call("DELETE", route)
    else:
        judged = client.call(
            "PUT", route, given(meets=judged["judge_meets"] == (action == "confirm"), note=note)
        )
    show(judged, _describe(judged))


def _chosen(by_number: dict[int, Json], number: int | None, option: str) -> Json:
    if number is None and len(by_number) == 1:
        (number,) = by_number
    if number not in by_number:
        raise click.UsageError(f"Give {option} with one of: {', '.join(map(str, by_number))}.")
    return by_number[number]


@click.command("label-many")
@click.argument("agent_id")
@click.argument("evaluation_id")
def label_many(agent_id: str, evaluation_id: str) -> None:
    """Grade an evaluation's judged answers one after another, in random order, without seeing the judge's."""
    client, cursor = Client(), None
    while True:
        page = client.get(
            path("agents", agent_id, "evaluations", evaluation_id, "unlabelled"), limit=1, cursor=cursor
        )
        if not page["answers"]:
            break
        (drawn,) = page["answers"]
        judged = drawn["judged"]
        click.echo(plain(f"\n{_transcript(drawn)}\n{_question(judged)}"))
        said = click.prompt(
            "Yes, no, skip or quit", type=click.Choice(["y", "n", "s", "q"], case_sensitive=False)
        )
        if said in "yn":
            route = _route(agent_id, evaluation_id, judged["sample"], judged["check"])
            client.call("PUT", route, {"meets": said == "y"})
            click.echo(plain(f"The judge said {_WORDS[judged['judge_meets']]}. {judged['reason']}"))
        if said == "q" or not (cursor := page["next_cursor"]):
            break
    lines = agreement_lines(
        with_agreement(client, "evaluations", {"agent_id": agent_id, "id": evaluation_id})
    )
    click.echo(
        plain("\n".join(["", *lines]) if lines else "It is still running, or no judge graded any of it.")
    )


def _transcript(drawn: Json) -> str:
    case, result = drawn["case"], drawn["result"]
    asked = [{"role": "user", "content": case["input"]}] if isinstance(case["input"], str) else case["input"]
    lines = [f"== {result['name']}", *(f"{name} = {value}" for name, value in case["vars"].items())]
    for message in [*asked, *result["conversation"]]:
        lines += [f"{message['role']}: {message['content']}"] * bool(message["content"])
        calls = (each.get("function", each) for each in message.get("tool_calls") or ())
        lines += [f"call: {call['name']} {call['arguments']}" for call in calls]
    lines.append(f"answer: {result['answer']}")
    # A rubric's judge sees it too. For a reference, it is in the question.
    if drawn["judged"]["type"] == "judge" and (expected := case["expected"]):
        lines += [f"expected: {each}" for each in ([expected] if isinstance(expected, str) else expected)]
    return "\n".join(lines)


@click.command()
@click.argument("agent_id")
@limit_option
@json_option
def labels(agent_id: str, limit: int) -> None:
    """List people's labels of an agent's judged answers."""
    columns: Columns = {
        "Evaluation": "evaluation_id",
        "Case": "name",
        "Judge": lambda each: _WORDS[each["judge_meets"]],
        "Person": lambda each: _WORDS[each["meets"]],
        "Author": "author",
        "Given": created,
        "Note": "note",
    }
    hint = f"To give some: evaluable agent label-many {agent_id} EVALUATION_ID"
    show_list(path("agents", agent_id, "labels"), "labels", limit, columns, hint=hint)


COMMANDS = [label, label_many, labels]
