"""The suite: searching it, editing one case, importing and exporting."""

from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.forms import case_form, trajectory_form
from api.web.forms.posted import fingerprint, merged
from api.web.rendering import agent_url
from domain.agents.definitions import TOOL_CAPABILITY
from domain.base import Text
from domain.messages import phrase
from domain.paging import Cursor
from domain.suites.suites import CaseQuery
from services.suites import suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite")


@router.get("")
async def suite_page(
    ctx: Context, agent: TheAgent, search: Text = "", cursor: Cursor | None = None
) -> Response:
    query = CaseQuery(search=search.strip(), cursor=cursor, limit=25)
    return await ctx.page(
        "suites/suite.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        found=await ctx.read(suites.page, agent.id, query),
        search=search,
    )


@router.get("/case")
async def case_page(ctx: Context, agent: TheAgent, name: Text = "", kind: Text = "") -> Response:
    if not name:
        ctx.actor.require_role("writer")
    case = await ctx.read(suites.get_case, agent.id, name) if name else None
    values = case_form.shown(case) if case else case_form.BLANK | {"vars": dict.fromkeys(agent.variables, "")}
    if not case and kind == "trajectory":
        values |= trajectory_form.shown(None)
    return await ctx.page(
        "suites/case.html",
        agent=agent,
        case=case,
        tools=TOOL_CAPABILITY,
        values=values,
        seen=fingerprint(values),
    )


@router.post("/case")
async def save_case(ctx: Context, agent: TheAgent, name: Text = "") -> Response:
    agent_id, mine = agent.id, case_form.typed(ctx.form)
    if name:
        revision = (await ctx.read(suites.summary, agent_id)).revision
        theirs = await ctx.read(suites.get_case, agent_id, name)
        case = case_form.edited(theirs, merged(ctx.form, mine, case_form.shown(theirs)), agent.functions)
        await ctx.write(suites.put_case, agent_id, case, name, revision)
    else:
        await ctx.write(suites.put_case, agent_id, case_form.edited(None, mine, agent.functions))
    address = agent_url(agent_id, "evaluation-suite", search=ctx.form.text("search"))
    return ctx.go(address, phrase("The case is saved."))


@router.post("/case/remove")
async def remove_case(ctx: Context, agent_id: str, name: Text) -> Response:
    await ctx.write(suites.remove_case, agent_id, name)
    return ctx.go(agent_url(agent_id, "evaluation-suite"), phrase("The case is removed."))
