from fastapi import APIRouter, Response

from api.caller import IfMatch, SignedIn, with_etag
from domain.agents.agents import Agent
from domain.agents.starters import STARTERS, FromStarter, Starter
from domain.paging import Listing
from services.agents import starters

router = APIRouter(prefix="/agents", tags=["templates"])


class TemplateList(Listing):
    builtins: list[Starter]


@router.get("/builtins")
async def list_templates(caller: SignedIn) -> TemplateList:
    return TemplateList(builtins=list(STARTERS), next_cursor=None)


@router.post("/builtins/{slug}", status_code=201)
async def create_from_template(
    caller: SignedIn, slug: str, response: Response, options: FromStarter | None = None
) -> Agent:
    """Makes an ordinary agent, with a small model-written suite."""
    return with_etag(await caller.write(starters.create, slug, options or FromStarter()), response)


@router.post("/{agent_id}/reset")
async def reset_to_template(
    caller: SignedIn, agent_id: str, response: Response, if_match: IfMatch = None
) -> Agent:
    """Takes back the purpose, definition and sandbox profile. The name, model and suite stay."""
    return with_etag(await caller.write(starters.reset, agent_id, if_match), response)
