"""A suite's history: the list, one revision's cases, what it changed, and restoring it."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.routes.suite_history import export_revision
from api.web.context import Context, TheAgent
from api.web.rendering import agent_url
from domain.agents.agents import Agent
from domain.base import Text
from domain.messages import phrase
from domain.paging import Cursor, Paging
from domain.suites.history import CURRENT, ChangeKind, DiffQuery, Revision
from domain.suites.imports.options import SuiteFormat
from domain.suites.suites import CaseQuery
from services.suites import history

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite/revisions")

_ON_A_PAGE = 25
_NAMES_IN_THE_DIALOG = 10


@router.get("")
async def history_page(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    found = await ctx.read(history.page, agent.id, Paging(cursor=cursor, limit=_ON_A_PAGE))
    return await ctx.page("suites/history.html", agent=agent, found=found, is_first_page=not cursor)


@router.get("/{revision}")
async def revision_page(
    ctx: Context, agent: TheAgent, revision: str, search: Text = "", cursor: Cursor | None = None
) -> Response:
    shown = await ctx.read(history.get, agent.id, revision)
    query = CaseQuery(search=search.strip(), cursor=cursor, limit=_ON_A_PAGE)
    found = await ctx.read(history.cases, agent.id, str(shown.number), query)
    return await _about(ctx, agent, shown, "suites/revision_cases.html", found=found, search=search)


@router.get("/{revision}/diff")
async def diff_page(
    ctx: Context,
    agent: TheAgent,
    revision: str,
    earlier: Annotated[Text, Query(alias="from")] = "",
    change: ChangeKind | None = None,
    cursor: Cursor | None = None,
) -> Response:
    query = DiffQuery.model_validate(
        {"from": earlier, "change": change, "cursor": cursor, "limit": _ON_A_PAGE}
    )
    diff = await ctx.read(history.diff, agent.id, revision, query)
    return await _about(ctx, agent, diff.after, "suites/revision_diff.html", diff=diff, change=change)


async def _about(ctx: Context, agent: Agent, revision: Revision, template: str, **values: object) -> Response:
    """A page about one revision. Its dialog says what a restore would remove, before it is done."""
    current, restoring = await ctx.read(history.get, agent.id, CURRENT), None
    if ctx.actor.may_change(agent.org_unit_id) and revision.revision != current.revision:
        query = {"from": str(current.number), "change": "removed", "limit": _NAMES_IN_THE_DIALOG}
        restoring = await ctx.read(
            history.diff, agent.id, str(revision.number), DiffQuery.model_validate(query)
        )
    return await ctx.page(
        template, agent=agent, revision=revision, current=current, restoring=restoring, **values
    )


@router.get("/{revision}/export")
async def export(ctx: Context, agent_id: str, revision: str, format: SuiteFormat) -> Response:
    return await export_revision(ctx, agent_id, revision, format)


@router.post("/{revision}/restore")
async def restore(ctx: Context, agent_id: str, revision: str) -> Response:
    await ctx.write(history.restore, agent_id, revision, ctx.form.text("revision"))
    return ctx.go(agent_url(agent_id, "evaluation-suite", "revisions"), phrase("The revision is restored."))
