from collections.abc import Callable, Sequence
from typing import Any

import click

from cli.client import Client, Json, given, path
from cli.output import follow, json_option, limit_option, show, show_table
from cli.topics import Topics
from domain.errors import ModelFailed

CAPABILITIES = {
    "read_files": "read files",
    "modify_files": "modify files",
    "run_commands": "run commands",
    "network": "use the network",
    "skills": "use skills",
    "knowledge": "use stored knowledge",
    "delegation": "delegate",
}


@click.group(cls=Topics)
def agent() -> None:
    """Agents, their versions and their evaluations."""


def rule_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, what in (("constraint", "constraints"), ("completion", "completion criteria")):
        help_ = f"Adds to the {what}, and can be repeated. '' drops those before it."
        command = click.option(f"--{name}", multiple=True, help=help_)(command)
    return click.option("--description", help="The agent's purpose.")(command)


def added_rules(current: Json, constraints: Sequence[str], completion: Sequence[str]) -> Json:
    """The whole new lists, for those of `rule_options` that were given."""
    lists: dict[str, list[str]] = {}
    for field, rules in (("constraints", constraints), ("completion", completion)):
        for rule in rules:
            kept = lists[field] if field in lists else current.get(field) or []
            lists[field] = list(dict.fromkeys([*kept, rule])) if rule else []
    return lists


def field_options(command: Callable[..., None]) -> Callable[..., None]:
    capability = click.Choice(list(CAPABILITIES))
    for option in (
        click.option("--allow", multiple=True, type=capability),
        click.option("--deny", multiple=True, type=capability),
        click.option("--prompt-file", type=click.File(encoding="utf-8-sig"), help="A hand-written prompt."),
        click.option("--variable", "variables", multiple=True, help="A {{name}} in the prompt."),
        click.option("--provider"),
        click.option("--model"),
        click.option("--temperature", type=float),
        click.option("--max-tokens", type=int),
        click.option("--max-turns", type=int),
        click.option("--sandbox-profile", type=click.Choice(["restricted", "standard", "privileged"])),
        click.option("--skill", "skills", multiple=True),
        click.option("--mcp-server", "mcp_servers", multiple=True),
        click.option("--tool", "tools", multiple=True, help="Allow only these tools."),
        click.option("--label", "labels", multiple=True, metavar="KEY=VALUE"),
        click.option("--org-unit", "org_unit_id"),
    )[::-1]:
        command = option(command)
    return rule_options(command)


def _fields(options: dict[str, Any], current: Json) -> Json:
    prompt = options.pop("prompt_file")
    definition = given(
        capabilities=dict.fromkeys(options.pop("allow"), True) | dict.fromkeys(options.pop("deny"), False),
        **added_rules(current, options.pop("constraint"), options.pop("completion")),
        prompt_override=prompt and prompt.read(),
    )
    labels = {key: value for key, _, value in (label.partition("=") for label in options.pop("labels"))}
    return given(**options, definition=definition, labels=labels)


def meaning(name: str, purpose: str, capabilities: dict[str, bool], rules: Json) -> str:
    can = [words for key, words in CAPABILITIES.items() if capabilities[key]]
    cannot = [words for key, words in CAPABILITIES.items() if not capabilities[key]]
    sections = {
        "Purpose": [purpose],
        "Can": [", ".join(can)],
        "Cannot": [", ".join(cannot)],
        "Constraints": rules["constraints"],
        "Before finishing": rules["completion"],
    }
    lines = [
        f"  {heading if index == 0 else '':<18}{item}"
        for heading, items in sections.items()
        for index, item in enumerate(filter(None, items))
    ]
    return "\n".join([name, *lines])


def show_agent(record: Json) -> None:
    title = f"{record['name']} ({record['id']}), version {record['definition_version']}"
    if record["source"] in ("legacy", "override"):
        title += ", with a hand-written prompt"
    if record["protected"]:
        title += f". Protected: version {record['live_version']} is live"
    show(
        record, meaning(title, record["description"], record["effective_capabilities"], record["definition"])
    )


@click.command("list")
@click.option("--search")
@click.option("--label", metavar="KEY[=VALUE]")
@limit_option
@json_option
def list_agents(limit: int, **filters: str | None) -> None:
    """List the agents that you see."""
    columns = {"Id": "id", "Name": "name", "Version": "definition_version", "Purpose": "description"}
    show_table("agents", Client().each("/agents", "agents", limit, **filters), columns)


@click.command("show")
@click.argument("agent_id")
@json_option
def show_one(agent_id: str) -> None:
    """Say what an agent is for, and what it can and cannot do."""
    show_agent(Client().get(path("agents", agent_id)))


@click.command()
@click.argument("name")
@click.option("--id", help="Default: made from the name.")
@field_options
@json_option
def create(**options: Any) -> None:
    """Create an agent."""
    show_agent(Client().post("/agents", _fields(options, {})))


@click.command()
@click.argument("agent_id")
@click.option("--name")
@field_options
@json_option
def edit(agent_id: str, **options: Any) -> None:
    """Change what is given, and keep the rest."""
    client, route = Client(), path("agents", agent_id)
    show_agent(client.call("PUT", route, _fields(options, client.get(route)["definition"])))


@click.command()
@click.argument("agent_id")
def delete(agent_id: str) -> None:
    """Archive an agent. Its history stays."""
    Client().call("DELETE", path("agents", agent_id))


@click.command()
@click.argument("agent_id")
@click.option("--version", type=int, help="Default: what is live.")
@click.option("--json", "as_json", is_flag=True, help="With its model and settings.")
def prompt(agent_id: str, version: int | None, as_json: bool) -> None:
    """Print the system prompt."""
    served = Client().get(path("agents", agent_id, "prompt"), version=version)
    click.get_current_context().meta["json"] = as_json
    show(served, served["prompt"])


def finished_draft(client: Client, request: Json) -> Json:
    started = client.post("/agents/draft", request, wait=0)
    drafted = follow(client, path("agents", "drafts", started["id"]), started, lambda _: "Drafting")
    if drafted["status"] != "completed":
        raise ModelFailed("The model gave no draft. {cause}", cause=drafted["error"])
    return drafted


@click.command()
@click.argument("description")
@click.option("--final", is_flag=True, help="Ask no questions.")
@click.option("--provider")
@click.option("--model")
@click.option("--save", is_flag=True, help="Create the agent from the draft.")
@click.option("--id", "agent_id", help="With --save. Default: made from the name.")
@json_option
def draft(save: bool, agent_id: str | None, **request: object) -> None:
    """Have a model turn a DESCRIPTION into a definition."""
    client = Client()
    drafted = finished_draft(client, given(**request))
    if save:
        definition = {key: drafted[key] for key in ("capabilities", "constraints", "completion")}
        fields = {key: drafted[key] for key in ("name", "description")}
        new = given(**fields, id=agent_id, definition=definition, draft_id=drafted["id"])
        show_agent(client.post("/agents", new))
        return
    summary = meaning(drafted["name"], drafted["description"], drafted["capabilities"], drafted)
    questions = [f"Question on {each['field']}: {each['question']}" for each in drafted["questions"]]
    show(drafted, "\n".join([summary, *questions]))


COMMANDS = [list_agents, show_one, prompt, edit, delete]
