"""Refuses a query key that the route does not read, so that a misspelled one is never silently ignored."""

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import ParamTypes
from fastapi.routing import APIRoute

from domain.base import clip
from domain.errors import Invalid

# By the id of the route, which is not hashable and lives as long as the process.
_known: dict[int, list[str]] = {}


async def refuse_unknown_keys(request: Request) -> None:
    if not request.scope["query_string"]:
        return
    route = request.scope["route"]
    if (known := _known.get(id(route))) is None:
        known = _known[id(route)] = _keys(route)
    for key in request.query_params:
        if key not in known:
            raise Invalid(
                "The query key “{key}” is unknown. This route takes: {known}.",
                key=clip(key, 80),
                known=", ".join(known) or "—",
            )


def _keys(route: APIRoute) -> list[str]:
    """The fields of a query model have no `in_` of their own."""
    fields = get_flat_params(route.dependant)
    return [
        each.alias for each in fields if getattr(each.field_info, "in_", ParamTypes.query) is ParamTypes.query
    ]
