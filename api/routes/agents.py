import asyncio
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from api.caller import IfMatch, SignedIn, VersionQuery, with_etag
from domain.agents.agents import Agent, AgentEdit, AgentQuery, NewAgent
from domain.agents.lint import Advice, lint
from domain.agents.previews import Preview
from domain.agents.variants import Variant
from domain.base import Record, digest
from domain.paging import Listing
from services.agents import agents, variants

router = APIRouter(prefix="/agents", tags=["agents"])


class AgentList(Listing):
    agents: list[Agent]


class AdviceList(Record):
    advice: list[Advice]


@router.get("/{agent_id}/prompt", response_model=Variant, responses={304: {}})
async def get_prompt(
    caller: SignedIn,
    agent_id: str,
    version: VersionQuery = None,
    if_none_match: Annotated[str | None, Header()] = None,
) -> Response:
    """What is live, or a version, with the model and the settings that go with it."""
    body = (await caller.read(variants.served, agent_id, version)).model_dump_json()
    headers = {"ETag": f'"{digest(body)}"'}
    if headers["ETag"] in (if_none_match or ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


@router.get("")
async def list_agents(caller: SignedIn, query: Annotated[AgentQuery, Query()]) -> AgentList:
    page = await caller.read(agents.page, query)
    return AgentList(agents=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_agent(caller: SignedIn, new: NewAgent, response: Response) -> Agent:
    return with_etag(await caller.write(agents.create, new), response)


@router.get("/{agent_id}")
async def get_agent(caller: SignedIn, agent_id: str, response: Response) -> Agent:
    return with_etag(await caller.read(agents.find, agent_id), response)


@router.put("/{agent_id}")
async def update_agent(
    caller: SignedIn, agent_id: str, edit: AgentEdit, response: Response, if_match: IfMatch = None
) -> Agent:
    """Whatever is left out, at any depth, is kept."""
    return with_etag(await caller.write(agents.update, agent_id, edit, if_match), response)


@router.delete("/{agent_id}", status_code=204)
async def delete_agent(caller: SignedIn, agent_id: str) -> None:
    """Archives it: its history stays, and its id stays taken."""
    await caller.write(agents.archive, agent_id)


@router.get("/{agent_id}/lint")
async def lint_agent(caller: SignedIn, agent_id: str) -> AdviceList:
    return AdviceList(advice=await asyncio.to_thread(lint, await caller.read(agents.find, agent_id)))


@router.post("/{agent_id}/preview")
async def preview_edit(caller: SignedIn, agent_id: str, edit: AgentEdit) -> Preview:
    """What a PUT of this body would give, how that differs from what is live, and advice on it."""
    return await caller.read(variants.preview_edit, agent_id, edit)
