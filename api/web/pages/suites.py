"""The suite: searching it, editing one case, importing and exporting."""

from fastapi import APIRouter, Response

from api.web.context import Context, PageContext, TheAgent
from api.web.forms import case_form, trajectory_form
from api.web.forms.edits import as_seen, merged
from api.web.forms.posted import Form
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.agents.definitions import TOOL_CAPABILITY
from domain.base import Text
from domain.messages import phrase
from domain.paging import Cursor
from domain.suites.suites import CaseQuery
from services.agents import agents
from services.runtime.backend import Tx
from services.runtime.repeats import once
from services.suites import renames, suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite")

_ADDED = phrase("This form has already added a case. To add a second one, send it again.")


@router.get("")
async def suite_page(
    ctx: Context, agent: TheAgent, search: Text = "", cursor: Cursor | None = None
) -> Response:
    found = await ctx.read(suites.page, agent.id, CaseQuery(search=search.strip(), cursor=cursor, limit=25))
    if cursor and not found.items:
        return ctx.go(ctx.browser.address(cursor=None))
    return await ctx.page(
        "suites/suite.html",
        agent=agent,
        suite=await ctx.read(suites.summary, agent.id),
        found=found,
        search=search,
    )


@router.get("/case")
async def case_page(
    ctx: Context, agent: TheAgent, name: Text = "", kind: Text = "", run: Text = ""
) -> Response:
    if not name:
        ctx.actor.require_role("writer")
    suite = await ctx.read(suites.summary, agent.id)
    case = await ctx.read(suites.get_case, agent.id, name) if name else None
    values = case_form.shown(case) if case else case_form.BLANK | {"vars": dict.fromkeys(agent.variables, "")}
    if not case and kind == "trajectory":
        values |= trajectory_form.shown(None)
    return await ctx.page(
        "suites/case.html",
        agent=agent,
        case=case,
        run_id=run,
        tools=TOOL_CAPABILITY,
        values=values,
        seen=as_seen(values),
        suite=suite,
        place=_place(ctx),
    )


def _place(ctx: PageContext) -> dict[str, str]:
    """Where in the list the user came from."""
    return {name: ctx.browser.request.query_params.get(name, "") for name in ("search", "cursor")}


@router.post("/case")
async def save_case(ctx: Context, agent_id: str, name: Text = "") -> Response:
    if name:
        await ctx.write(_change, agent_id, name, ctx.form)
    else:
        await ctx.write(_add, agent_id, ctx.form)
    return ctx.go(agent_url(agent_id, "evaluation-suite", **_place(ctx)), phrase("The case is saved."))


async def _change(tx: Tx, actor: Actor, agent_id: str, name: str, form: Form) -> None:
    """Merges under the agent's lock."""
    agent = await agents.find_to_change(tx, actor, agent_id)
    theirs = await renames.follow(tx, actor, agent_id, name, form.text("revision"))
    changes = merged(form, case_form.typed(form), case_form.shown(theirs))
    await suites.put_case(
        tx, actor, agent_id, case_form.edited(theirs, changes, agent.functions), theirs.name
    )


async def _add(tx: Tx, actor: Actor, agent_id: str, form: Form) -> None:
    agent = await agents.find_to_change(tx, actor, agent_id)
    case = case_form.edited(None, case_form.typed(form), agent.functions)

    async def add() -> str:
        return str((await suites.put_case(tx, actor, agent_id, case)).revision)

    await once(tx, actor, form.text("once"), [agent_id, case], add, _ADDED)


@router.post("/case/remove")
async def remove_case(ctx: Context, agent_id: str, name: Text) -> Response:
    await ctx.write(suites.remove_case, agent_id, name)
    return ctx.go(agent_url(agent_id, "evaluation-suite", **_place(ctx)), phrase("The case is removed."))
