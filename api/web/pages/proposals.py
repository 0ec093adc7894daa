from fastapi import APIRouter, Response

from api.web.context import Context, PageContext, TheAgent
from api.web.pages.judges import beside_verdict
from api.web.rendering import agent_url
from domain.agents.agents import Agent
from domain.errors import Invalid
from domain.messages import phrase
from domain.paging import Cursor, Paging
from domain.proposals.comments import NewComment
from domain.proposals.proposals import ProposalQuery, ProposalStatus, Reason, Rejection
from services.proposals import comments, deciding, proposals, revising, views
from services.suites import suites
from services.verdicts import comparisons

router = APIRouter()
_OF_AGENT = "/agents/{agent_id}/proposals"


@router.get("/proposals")
async def inbox(ctx: Context, status: ProposalStatus = "pending", cursor: Cursor | None = None) -> Response:
    return await _list(ctx, None, ProposalQuery(status=status, cursor=cursor, limit=25))


@router.get(_OF_AGENT)
async def agent_proposals(
    ctx: Context, agent: TheAgent, status: ProposalStatus | None = None, cursor: Cursor | None = None
) -> Response:
    return await _list(ctx, agent, ProposalQuery(status=status, cursor=cursor, limit=25))


async def _list(ctx: PageContext, agent: Agent | None, query: ProposalQuery) -> Response:
    found = await ctx.read(views.page, agent.id if agent else None, query)
    return await ctx.page("proposals/proposals.html", agent=agent, found=found, query=query)


@router.post("/proposals/reject")
async def reject_ticked(ctx: Context) -> Response:
    if not (ticked := ctx.form.each("ticked")):
        raise Invalid("Tick the proposals to reject first.")
    agent_id = ctx.form.text("agent_id") or None
    await ctx.write(deciding.reject_all, agent_id, Rejection(ids=ticked, **ctx.form.given("reason")))
    back = agent_url(agent_id, "proposals") if agent_id else "/proposals"
    return ctx.go(back, phrase("The ticked proposals are rejected."))


@router.get(_OF_AGENT + "/{proposal_id}")
async def proposal_page(ctx: Context, agent: TheAgent, proposal_id: str) -> Response:
    # A page that polls from a forgotten tab is nobody opening it.
    if not ctx.browser.is_script:
        await ctx.write(revising.open_, agent.id, proposal_id)
    proposal = await ctx.read(views.get, agent.id, proposal_id)
    comparison_id = proposal.comparison_id
    comparison = await ctx.read(comparisons.get, agent.id, comparison_id) if comparison_id else None
    return await ctx.page(
        "proposals/proposal.html",
        agent=agent,
        proposal=proposal,
        cited=await ctx.read(proposals.cited_runs, agent.id, proposal.evidence_run_ids),
        comments=(await ctx.read(comments.page, agent.id, proposal_id, Paging(limit=1000))).items,
        following=await ctx.read(deciding.following, agent, proposal),
        comparison=comparison,
        suite=await ctx.read(suites.summary, agent.id),
        **await beside_verdict(ctx, agent, comparison),
    )


@router.post(_OF_AGENT + "/{proposal_id}/rebase")
async def measure_again(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    await ctx.write(revising.rebase, agent_id, proposal_id)
    return ctx.go(agent_url(agent_id, "proposals", proposal_id))


@router.post(_OF_AGENT + "/{proposal_id}/comments")
async def comment(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    new = NewComment(text=ctx.form.text("text"))
    await ctx.write(comments.add, agent_id, proposal_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), phrase("The comment is added."))


@router.post(_OF_AGENT + "/{proposal_id}/apply")
async def apply(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    await ctx.write(deciding.decide, agent_id, proposal_id, "apply", _reason(ctx))
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is applied."))


@router.post(_OF_AGENT + "/{proposal_id}/reject")
async def reject(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    await ctx.write(deciding.decide, agent_id, proposal_id, "reject", _reason(ctx))
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is rejected."))


def _reason(ctx: PageContext) -> Reason:
    seen = next(iter(ctx.form.each("comparison_id")), None)
    return Reason(**ctx.form.given("reason", "revision"), comparison_id=seen)
