"""Declares the tools that a run from traffic called and that its agent lacks. Only the calls tell of them."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from domain import limits
from domain.agents.definitions import Bindings
from domain.agents.functions import Function
from domain.runs.tools import mcp_prefix
from domain.suites.trajectories import Action

_TYPES: dict[type, dict[str, object]] = {
    bool: {"type": "boolean"},
    int: {"type": "number"},
    float: {"type": "number"},
    list: {"type": "array", "items": {}},
    dict: {"type": "object"},
}


def undeclared(done: Sequence[Action], agent: Bindings) -> list[Function]:
    known, servers = {each.name for each in agent.functions}, tuple(map(mcp_prefix, agent.mcp_servers))
    properties: dict[str, dict[str, object]] = {}
    for each in done:
        if each.call.name not in known and not each.call.name.startswith(servers):
            seen, arguments = properties.setdefault(each.call.name, {}), each.arguments
            for name, value in arguments.items() if isinstance(arguments, dict) else ():
                if value is not None:
                    seen.setdefault(name, _TYPES.get(type(value), {"type": "string"}))
    functions = []
    for name, seen in properties.items():
        # A name that no provider accepts can have no mock either, which is reported.
        with suppress(ValidationError):
            functions.append(Function(name=name, parameters={"type": "object", "properties": seen}))
    return functions[: limits.FUNCTIONS]
