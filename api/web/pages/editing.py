"""The agent's form."""

from fastapi import APIRouter, Response

from api.web.context import Context, OwnAgent, TheAgent
from api.web.forms import agent_form
from api.web.forms.posted import fingerprint, merged, touched
from api.web.i18n.languages import phrase
from api.web.rendering import agent_url
from domain.agents.agents import AgentEdit, AgentFields
from domain.agents.definitions import TOOL_CAPABILITY
from domain.agents.lint import lint
from domain.paging import Paging
from services.agents import agents
from services.runs import mcp_servers, skills

router = APIRouter(prefix="/agents/{agent_id}")


@router.get("/edit")
async def edit_form(ctx: Context, agent: OwnAgent) -> Response:
    values, everything = agent_form.shown(agent), Paging(limit=1000)
    return await ctx.page(
        "agents/edit.html",
        agent=agent,
        values=values,
        seen=fingerprint(values),
        skills=(await ctx.read(skills.resources.page, everything)).items,
        servers=(await ctx.read(mcp_servers.resources.page, everything)).items,
        tools=TOOL_CAPABILITY,
        **_consequences(agent),
    )


@router.post("/preview")
async def preview(ctx: Context, agent: TheAgent) -> Response:
    """What the form would make of the agent. Nothing is saved."""
    edit = agent_form.as_edit(touched(ctx.form, agent_form.typed(ctx.form)), agent)
    return ctx.fragment("agents/preview.html", **_consequences(agent.edited(edit)))


@router.post("/edit")
async def save(ctx: Context, agent: TheAgent) -> Response:
    theirs = agent_form.shown(agent)
    changes = merged(ctx.form, agent_form.typed(ctx.form), theirs)
    edit = AgentEdit.model_validate(agent_form.as_edit(changes, agent))
    saved = await ctx.write(agents.update, agent.id, edit, str(agent.revision))
    if touched(ctx.form, theirs):
        notice = phrase("Saved, together with what someone else changed meanwhile.")
    elif saved.definition_version > agent.definition_version:
        notice = phrase("Saved as a new version.")
    else:
        notice = phrase("Saved.")
    return ctx.go(agent_url(agent.id), notice)


def _consequences(fields: AgentFields) -> dict[str, object]:
    return {"fields": fields, "advice": lint(fields), "overruled": agent_form.overruled(fields)}
