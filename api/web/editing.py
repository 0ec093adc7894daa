"""The agent's form."""

from fastapi import APIRouter, Response

from api.web import agent_form
from api.web.forms import fingerprint, merged, touched
from api.web.languages import phrase
from api.web.rendering import agent_url
from api.web.visit import OwnAgent, TheAgent, Visiting
from domain.agents import AgentEdit, AgentFields
from domain.definitions import TOOL_CAPABILITY
from domain.lint import lint
from domain.paging import Paging
from services import agents, mcp_servers, skills

router = APIRouter(prefix="/agents/{agent_id}")


@router.get("/edit")
async def edit_form(visit: Visiting, agent: OwnAgent) -> Response:
    values, everything = agent_form.shown(agent), Paging(limit=1000)
    return await visit.page(
        "edit.html",
        agent=agent,
        values=values,
        seen=fingerprint(values),
        skills=(await visit.read(skills.catalog.page, everything)).items,
        servers=(await visit.read(mcp_servers.catalog.page, everything)).items,
        tools=TOOL_CAPABILITY,
        **_consequences(agent),
    )


@router.post("/preview")
async def preview(visit: Visiting, agent: TheAgent) -> Response:
    """What the form would make of the agent. Nothing is saved."""
    edit = agent_form.as_edit(touched(visit.form, agent_form.typed(visit.form)), agent)
    return visit.fragment("preview.html", **_consequences(agent.edited(edit)))


@router.post("/edit")
async def save(visit: Visiting, agent: TheAgent) -> Response:
    theirs = agent_form.shown(agent)
    changes = merged(visit.form, agent_form.typed(visit.form), theirs)
    edit = AgentEdit.model_validate(agent_form.as_edit(changes, agent))
    saved = await visit.write(agents.update, agent.id, edit, str(agent.revision))
    if touched(visit.form, theirs):
        notice = phrase("Saved, together with what someone else changed meanwhile.")
    elif saved.definition_version > agent.definition_version:
        notice = phrase("Saved as a new version.")
    else:
        notice = phrase("Saved.")
    return visit.go(agent_url(agent.id), notice)


def _consequences(fields: AgentFields) -> dict[str, object]:
    return {"fields": fields, "advice": lint(fields), "overruled": agent_form.overruled(fields)}
