from collections.abc import Sequence
from typing import IO, Any

import click

from cli.client import Client, Json, given, path
from cli.options import combined, json_flag, json_option, limit_option, model_options
from cli.output import lines_of, show, show_list, tell, wants_json
from cli.topics import Topics

CAPABILITIES = {
    "read_files": "read files",
    "modify_files": "modify files",
    "run_commands": "run commands",
    "network": "use the network",
    "skills": "use skills",
    "knowledge": "use stored knowledge",
    "delegation": "delegate",
}
_SETTINGS = ("provider", "model", "temperature", "max_tokens", "reasoning_effort")


@click.group(cls=Topics)
def agent() -> None:
    """Agents, their versions and their evaluations."""


_ADDS = "Adds to the {}, and can be repeated. '' drops those before it."
rule_options = combined(
    click.option("--description", help="The agent's purpose."),
    click.option("--completion", multiple=True, help=_ADDS.format("completion criteria")),
    click.option("--constraint", multiple=True, help=_ADDS.format("constraints")),
)


def added_rules(current: Json, constraints: Sequence[str], completion: Sequence[str]) -> Json:
    """The complete rule lists after --constraint and --completion. A list with no option is left out."""
    lists: dict[str, list[str]] = {}
    for field, rules in (("constraints", constraints), ("completion", completion)):
        for rule in rules:
            kept = lists[field] if field in lists else current.get(field) or []
            lists[field] = list(dict.fromkeys([*kept, rule])) if rule else []
    return lists


def _read(_context: click.Context, _option: click.Parameter, file: IO[str] | None) -> str | None:
    try:
        return file.read() if file else None
    except UnicodeDecodeError:
        raise click.BadParameter("it is not UTF-8 text.") from None


prompt_option = click.option(
    "--prompt-file", type=click.File(encoding="utf-8-sig"), callback=_read, help="A hand-written prompt."
)
field_options = combined(
    rule_options,
    click.option("--allow", multiple=True, type=click.Choice(list(CAPABILITIES))),
    click.option("--deny", multiple=True, type=click.Choice(list(CAPABILITIES))),
    prompt_option,
    click.option("--variable", "variables", multiple=True, help="A {{name}} in the prompt."),
    model_options,
    click.option("--temperature", type=float),
    click.option("--max-tokens", type=int),
    click.option("--reasoning-effort", metavar="EFFORT", help="From none, through low and high, to max."),
    click.option("--max-turns", type=int),
    click.option("--sandbox-profile", type=click.Choice(["restricted", "standard", "privileged"])),
    click.option("--skill", "skills", multiple=True),
    click.option("--mcp-server", "mcp_servers", multiple=True),
    click.option("--tool", "tools", multiple=True, help="Allow only these tools."),
    click.option("--label", "labels", multiple=True, metavar="KEY=VALUE"),
    click.option("--org-unit", "org_unit_id"),
)


def _fields(current: Json, /, **options: Any) -> Json:
    definition = given(
        capabilities=dict.fromkeys(options.pop("allow"), True) | dict.fromkeys(options.pop("deny"), False),
        **added_rules(current, options.pop("constraint"), options.pop("completion")),
        prompt_override=options.pop("prompt_file"),
    )
    labels = {key: value for key, _, value in (label.partition("=") for label in options.pop("labels"))}
    return given(**options, definition=definition, labels=labels)


def _signature(function: Json) -> str:
    parameters = function["parameters"].get("properties")
    return f"{function['name']}({', '.join(parameters) if isinstance(parameters, dict) else ''})"


def describe_agent(
    name: str, purpose: str, capabilities: dict[str, bool], rules: Json, functions: Sequence[Json] = ()
) -> str:
    can = [words for key, words in CAPABILITIES.items() if capabilities[key]]
    cannot = [words for key, words in CAPABILITIES.items() if not capabilities[key]]
    sections = {
        "Purpose": [purpose],
        "Can": [", ".join(can)],
        "Cannot": [", ".join(cannot)],
        "Constraints": rules["constraints"],
        "Before finishing": rules["completion"],
        "Functions": [_signature(each) for each in functions],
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
    parts = (record[name] for name in ("description", "effective_capabilities", "definition", "functions"))
    settings = ", ".join(f"{name} {record[name]}" for name in _SETTINGS if record[name] is not None)
    show(record, lines_of(describe_agent(title, *parts), settings and f"  {'Settings':<18}{settings}"))


def create_agent(fields: Json, route: str = "/agents") -> Json:
    """Shows it, and says so if a command that was repeated has made a second one."""
    record = Client().post(route, fields)
    show_agent(record)
    if "id" not in fields and not wants_json():
        from domain.agents.agents import id_from_name

        if (usual := id_from_name(record["name"])) != record["id"]:
            tell(f"The id {usual} is taken, so this is another agent, with the id {record['id']}.")
    return record


@click.command("list")
@click.option("--search")
@click.option("--label", metavar="KEY[=VALUE]")
@limit_option
@json_option
def list_agents(limit: int, **filters: str | None) -> None:
    """List the agents that you see."""
    columns = {"Id": "id", "Name": "name", "Version": "definition_version", "Purpose": "description"}
    hint = 'To make one: evaluable agent draft "What it is for." --save'
    show_list("/agents", "agents", limit, columns, hint=hint, **filters)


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
    create_agent(_fields({}, **options))


@click.command()
@click.argument("agent_id")
@click.option("--name")
@field_options
@json_option
def edit(agent_id: str, **options: Any) -> None:
    """Change what is given, and keep the rest."""
    revisions = []

    def change(now: Json) -> Json:
        revisions.append(now["revision"])
        return _fields(now["definition"], **options)

    record = Client().edit(path("agents", agent_id), change)
    show_agent(record)
    tell(record["revision"] == revisions[-1] and "Nothing changed.")


@click.command()
@click.argument("agent_id")
def delete(agent_id: str) -> None:
    """Archive an agent. Its history stays."""
    Client().call("DELETE", path("agents", agent_id))


@click.command()
@click.argument("agent_id")
@click.option("--version", type=int, help="Default: what is live.")
@json_flag("With its model and settings.")
def prompt(agent_id: str, version: int | None) -> None:
    """Print the system prompt."""
    served = Client().get(path("agents", agent_id, "prompt"), version=version)
    show(served, served["prompt"])


@click.command()
@click.argument("agent_id")
@json_option
def lint(agent_id: str) -> None:
    """Give advice on an agent's definition."""
    found = Client().get(path("agents", agent_id, "lint"))
    show(found, "\n".join(f"{each['field']}: {each['message']}" for each in found["advice"]) or "No advice.")


COMMANDS = [list_agents, show_one, prompt, edit, delete, lint]
