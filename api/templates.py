from fastapi import APIRouter, Response

from api.agents import tagged
from api.caller import IfMatch, SignedIn
from domain.agents import Agent
from domain.paging import Listing
from domain.templates import TEMPLATES, FromTemplate, Template
from services import templates

router = APIRouter(prefix="/agents", tags=["templates"])


class TemplateList(Listing):
    builtins: list[Template]


@router.get("/builtins")
async def list_templates(caller: SignedIn) -> TemplateList:
    return TemplateList(builtins=list(TEMPLATES), next_cursor=None)


@router.post("/builtins/{slug}", status_code=201)
async def create_from_template(
    caller: SignedIn, slug: str, response: Response, options: FromTemplate | None = None
) -> Agent:
    """Makes an ordinary agent, with a small model-written suite."""
    return tagged(await caller.write(templates.create, slug, options or FromTemplate()), response)


@router.post("/{agent_id}/reset")
async def reset_to_template(
    caller: SignedIn, agent_id: str, response: Response, if_match: IfMatch = None
) -> Agent:
    """Takes back the purpose, definition and sandbox profile. The name, model and suite stay."""
    return tagged(await caller.write(templates.reset, agent_id, if_match), response)
