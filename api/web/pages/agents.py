"""The list of agents, the starter gallery, and an agent's card and edit form."""

from functools import partial

from fastapi import APIRouter, Response

from api.web.context import Context, OwnAgent, TheAgent
from api.web.forms import agent_form
from api.web.forms.edits import as_seen, merged, touched
from api.web.forms.posted import Form
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.agents.agents import AgentEdit, AgentFields, AgentQuery
from domain.agents.definitions import TOOL_CAPABILITY
from domain.agents.lint import lint
from domain.agents.overruling import overruled
from domain.agents.starters import STARTERS, FromStarter
from domain.base import Text
from domain.messages import phrase
from domain.paging import Cursor, Paging
from services.agents import agents, starters, variants
from services.runs import resources
from services.runtime.backend import Tx
from services.runtime.repeats import create_once
from services.suites import suites
from services.verdicts import coverage, overview

router = APIRouter()


@router.get("/")
@router.get("/agents")
async def agent_list(ctx: Context, search: Text = "", cursor: Cursor | None = None) -> Response:
    found = await ctx.read(agents.page, AgentQuery(search=search.strip(), cursor=cursor, limit=25))
    return await ctx.page(
        "agents/agents.html",
        found=found,
        trends=await ctx.read(overview.trends, found.items),
        complaints=await ctx.read(overview.complaints, found.items),
        search=search,
    )


@router.get("/templates")
async def gallery(ctx: Context) -> Response:
    return await ctx.page("agents/starters.html", starters=STARTERS)


@router.post("/templates/{slug}")
async def use_starter(ctx: Context, slug: str) -> Response:
    create = partial(starters.create, slug=slug, options=FromStarter())
    agent = await ctx.write(create_once, ctx.form.text("once"), slug, create)
    return ctx.go(agent_url(agent.id), phrase("The agent is created."))


@router.get("/agents/{agent_id}")
async def card(ctx: Context, agent: TheAgent) -> Response:
    return await ctx.page(
        "agents/card.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        trend=await ctx.read(overview.trend, agent),
        complaints=await ctx.read(overview.complaints, [agent]),
        live=await ctx.read(variants.served, agent.id),
        advice=lint(agent),
        standing=await ctx.read(coverage.standing, agent.id),
    )


@router.post("/agents/{agent_id}/reset")
async def reset(ctx: Context, agent_id: str) -> Response:
    await ctx.write(starters.reset, agent_id, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id), phrase("The agent is back to its template."))


@router.post("/agents/{agent_id}/delete")
async def delete(ctx: Context, agent_id: str) -> Response:
    await ctx.write(agents.archive, agent_id)
    return ctx.go("/", phrase("The agent is deleted."))


@router.get("/agents/{agent_id}/edit")
async def edit_form(ctx: Context, agent: OwnAgent) -> Response:
    values, everything = agent_form.shown(agent), Paging(limit=1000)
    return await ctx.page(
        "agents/edit.html",
        agent=agent,
        values=values,
        seen=as_seen(values),
        skills=(await ctx.read(resources.skills.page, everything)).items,
        servers=(await ctx.read(resources.mcp_servers.page, everything)).items,
        tools=TOOL_CAPABILITY,
        **_preview_values(agent, []),
    )


@router.post("/agents/{agent_id}/preview")
async def preview(ctx: Context, agent: TheAgent) -> Response:
    """Previews the agent with the form's edits. Nothing is saved."""
    return ctx.fragment("agents/preview.html", **_preview_values(*agent_form.previewed(ctx.form, agent)))


def _preview_values(fields: AgentFields, invalid: list[str]) -> dict[str, object]:
    return {"fields": fields, "invalid": invalid, "advice": lint(fields), "overruled": overruled(fields)}


@router.post("/agents/{agent_id}/edit")
async def save(ctx: Context, agent_id: str) -> Response:
    return ctx.go(agent_url(agent_id), await ctx.write(_save, agent_id, ctx.form))


async def _save(tx: Tx, actor: Actor, agent_id: str, form: Form) -> str:
    """Merges under the agent's lock, and returns the notice."""
    agent = await agents.find_to_change(tx, actor, agent_id)
    theirs = agent_form.shown(agent)
    edit = AgentEdit.model_validate(agent_form.as_edit(merged(form, agent_form.typed(form), theirs), agent))
    saved = await agents.update(tx, actor, agent_id, edit)
    if saved.revision > agent.revision and touched(form, theirs):
        return phrase("Saved, together with what someone else changed meanwhile.")
    if saved.definition_version > agent.definition_version:
        return phrase("Saved as a new version.")
    return phrase("Saved.")
