from typing import Literal

from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.pages.judges import beside_verdict
from api.web.rendering import agent_url
from domain.paging import Cursor, Paging
from domain.verdicts.comparisons import FINDINGS, Finding, NewComparison
from services.judges import labels
from services.verdicts import comparisons, paired_answers

router = APIRouter(prefix="/agents/{agent_id}/comparisons")


@router.get("")
async def history(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    found = await ctx.read(comparisons.page, agent.id, Paging(cursor=cursor, limit=25))
    commands = [ctx.browser.exports, f"evaluable agent check {agent.id} --file prompt.txt"]
    return await ctx.page("verdicts/comparisons.html", agent=agent, found=found, commands=commands)


@router.post("")
async def start(ctx: Context, agent_id: str) -> Response:
    """The dialog that promotes a `version` posts here too."""
    given = ctx.form.given("base", "candidate", "version")
    new = NewComparison(
        base=given.get("base", 0), candidate=given.get("candidate") or given.get("version", 0)
    )
    comparison = await ctx.write(comparisons.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "comparisons", comparison.id))


@router.get("/{comparison_id}")
async def comparison_page(
    ctx: Context,
    agent: TheAgent,
    comparison_id: str,
    cases: Finding | Literal["all"] | None = None,
    cursor: Cursor | None = None,
) -> Response:
    comparison = await ctx.read(comparisons.get, agent.id, comparison_id)
    finding = next((each for each in FINDINGS if cases in (each, None) and comparison.counts[each]), None)
    found = await ctx.read(paired_answers.page, comparison, finding, Paging(cursor=cursor, limit=10))
    shown = [
        (side.evaluation_id, each.case, side.result)
        for each in found.items
        for side in (each.base, each.candidate)
    ]
    return await ctx.page(
        "verdicts/comparison.html",
        agent=agent,
        comparison=comparison,
        finding=finding,
        found=found,
        judged=await ctx.read(labels.of_results, agent.id, shown),
        **await beside_verdict(ctx, agent, comparison),
    )


@router.post("/{comparison_id}/cancel")
async def cancel(ctx: Context, agent_id: str, comparison_id: str) -> Response:
    await ctx.write(comparisons.cancel, agent_id, comparison_id)
    return ctx.go(agent_url(agent_id, "comparisons", comparison_id))


@router.post("/{comparison_id}/repeat")
async def repeat(ctx: Context, agent_id: str, comparison_id: str) -> Response:
    comparison = await ctx.write(comparisons.repeat, agent_id, comparison_id, ctx.origin(comparison_id))
    return ctx.go(agent_url(agent_id, "comparisons", comparison.id))
