import click

from cli.agents.agents import create_agent, describe_agent, show_agent
from cli.client import Client, Json, given, path
from cli.jobs import follow
from cli.options import json_option, model_options
from cli.output import show, tell
from domain.errors import ModelFailed

_FIELDS = ["name", "description", "capabilities", "constraints", "completion"]


def _questions(draft: Json) -> list[str]:
    return [f"Question on {each['field']}: {each['question']}" for each in draft["questions"]]


def _finished_draft(client: Client, request: Json) -> Json:
    started = client.post("/agents/draft", request, wait=0)
    drafted = follow(client, path("agents", "drafts", started["id"]), started, lambda _: "Drafting")
    if drafted["status"] != "completed":
        raise ModelFailed("The model gave no draft. {cause}", cause=drafted["error"])
    return drafted


@click.command()
@click.argument("description")
@click.option(
    "--answer",
    "answers",
    nargs=2,
    multiple=True,
    metavar="QUESTION ANSWER",
    help="To an earlier draft's question.",
)
@click.option("--final", is_flag=True, help="Ask no questions.")
@model_options
@click.option("--save", is_flag=True, help="Create the agent from the draft.")
@click.option("--id", "agent_id", help="With --save. Default: made from the name.")
@json_option
def draft(
    description: str, save: bool, agent_id: str | None, answers: list[tuple[str, str]], **request: object
) -> None:
    """Have a model turn a DESCRIPTION into a definition."""
    answered = [{"question": question, "answer": answer} for question, answer in answers]
    drafted = _finished_draft(Client(), given(**request, description=description, answers=answered or None))
    if save:
        from domain.agents.drafting import cautious
        from domain.agents.drafts import Answer, Draft

        said = [Answer(**each) for each in answered]
        fields = cautious(Draft(**drafted).fields(), description, said).model_dump(mode="json")
        agent = create_agent(fields | given(id=agent_id, draft_id=drafted["id"]))
        tell(f"To have a model write its cases: evaluable suite generate {agent['id']}")
        return
    summary = describe_agent(drafted["name"], drafted["description"], drafted["capabilities"], drafted)
    show(drafted, "\n".join([summary, *_questions(drafted)]))


def _lines(value: str | list[str] | dict[str, bool]) -> list[str]:
    if isinstance(value, dict):
        return [f"{name}: {'on' if is_on else 'off'}" for name, is_on in value.items()]
    return value if isinstance(value, list) else [value]


def _describe(agent_id: str, draft: Json) -> str:
    lines = []
    for change in draft["changes"]:
        before, after = _lines(change["before"]), _lines(change["after"])
        lines.append(change["field"] + " (edited by hand)" * change["hand_edited"])
        lines += [f"  - {line}" for line in before if line and line not in after]
        lines += [f"  + {line}" for line in after if line not in before]
        lines += [
            f"  {name} would have no effect: see {field}" for name, field in change["overruled"].items()
        ]
    lines += _questions(draft)
    if not draft["changes"]:
        return "\n".join([*lines, "The draft is the same as the agent."])
    how = f"evaluable agent accept {agent_id} {draft['id']} FIELD..."
    return "\n".join([*lines, f"Nothing has changed yet. To take fields: {how}"])


@click.command()
@click.argument("agent_id")
@click.argument("description", required=False)
@click.option("--final", is_flag=True, help="Ask no questions.")
@model_options
@json_option
def rebuild(agent_id: str, **request: object) -> None:
    """Draft an agent again, from a DESCRIPTION or its own purpose, and show what would change."""
    draft = _finished_draft(Client(), given(**request, agent_id=agent_id))
    show(draft, _describe(agent_id, draft))


@click.command()
@click.argument("agent_id")
@click.argument("draft_id")
@click.argument("fields", nargs=-1, type=click.Choice(_FIELDS))
@click.option(
    "--hand-written",
    type=click.Choice(["keep", "discard"]),
    help="What becomes of a hand-written prompt. A legacy agent needs the choice.",
)
@json_option
def accept(agent_id: str, draft_id: str, **choice: object) -> None:
    """Take the named fields from a rebuild."""
    show_agent(Client().post(path("agents", agent_id, "rebuilds", draft_id, "accept"), given(**choice)))


COMMANDS = [rebuild, accept]
