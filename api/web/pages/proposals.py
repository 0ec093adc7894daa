from fastapi import APIRouter, Response

from api.web.context import Context, PageContext, TheAgent
from api.web.forms.posted import fingerprint, merged
from api.web.pages.judges import beside_verdict
from api.web.rendering import agent_url
from domain.agents.agents import Agent
from domain.agents.versions import changes
from domain.base import Slug, replace
from domain.messages import phrase
from domain.paging import Cursor
from domain.proposals.proposals import (
    Action,
    NewProposal,
    ProposalQuery,
    ProposalStatus,
    ProposedRules,
    Reason,
)
from services.agents import versions
from services.proposals import proposals
from services.runs import runs
from services.suites import suites
from services.verdicts import comparisons, overview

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
    found = await ctx.read(proposals.page, agent.id if agent else None, query)
    rows = await ctx.read(overview.proposal_rows, found.items)
    return await ctx.page("proposals/proposals.html", agent=agent, found=found, rows=rows, query=query)


@router.get(_OF_AGENT + "/new")
async def proposal_form(ctx: Context, agent: TheAgent, run: Slug | None = None) -> Response:
    ctx.actor.require_role("writer")
    # It is shown beside the form and not copied in: more people may read a proposal than a run.
    cited = await ctx.read(runs.get, agent.id, run) if run else None
    return await ctx.page(
        "proposals/propose.html", agent=agent, run=cited, seen=fingerprint(_proposable(agent))
    )


@router.post(_OF_AGENT)
async def propose(ctx: Context, agent: TheAgent) -> Response:
    form, theirs = ctx.form, _proposable(agent)
    mine = {
        name: form.filled(name) if name in ProposedRules.model_fields else form.text(name) for name in theirs
    }
    change = merged(form, mine, theirs)
    rules = {name: change.pop(name) for name in ProposedRules.model_fields if name in change}
    summary = form.texts("problem", "change", "effect") | {"evidence": form.filled("evidence") or None}
    summary["evidence_run_ids"] = form.each("evidence_run_ids")
    new = NewProposal.model_validate(summary | change | {"definition": rules})
    proposal = await ctx.write(proposals.file, agent.id, new, ctx.origin(new))
    return ctx.go(agent_url(agent.id, "proposals", proposal.id), phrase("The proposal is filed."))


def _proposable(agent: Agent) -> dict[str, object]:
    if agent.is_hand_written:
        return {"description": agent.description, "prompt": agent.prompt.text}
    return {"description": agent.description} | agent.definition.model_dump(
        include={*ProposedRules.model_fields}
    )


@router.get(_OF_AGENT + "/{proposal_id}")
async def proposal_page(ctx: Context, agent: TheAgent, proposal_id: str) -> Response:
    proposal = await ctx.read(proposals.get, agent.id, proposal_id)
    base = await ctx.read(versions.get, agent.id, proposal.base_version)
    proposed = replace(base, description=proposal.description, definition=proposal.definition)
    if proposal.prompt and not proposal.definition.prompt_override:
        proposed = replace(proposed, system_prompt=proposal.prompt)
    comparison_id = proposal.comparison_id
    comparison = await ctx.read(comparisons.get, agent.id, comparison_id) if comparison_id else None
    return await ctx.page(
        "proposals/proposal.html",
        agent=agent,
        proposal=proposal,
        cited=await ctx.read(proposals.cited_runs, agent.id, proposal.evidence_run_ids),
        changes=changes(base, proposed),
        comparison=comparison,
        suite=await ctx.read(suites.summary, agent.id),
        **await beside_verdict(ctx, agent, comparison),
    )


@router.post(_OF_AGENT + "/{proposal_id}/rebase")
async def rebase(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    await ctx.write(proposals.rebase, agent_id, proposal_id)
    return ctx.go(
        agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is based on the latest version.")
    )


@router.post(_OF_AGENT + "/{proposal_id}/{action}")
async def decide(ctx: Context, agent_id: str, proposal_id: str, action: Action) -> Response:
    why = Reason(**ctx.form.given("reason"), comparison_id=next(iter(ctx.form.each("comparison_id")), None))
    await ctx.write(proposals.decide, agent_id, proposal_id, action, why)
    notice = phrase("The proposal is applied.") if action == "apply" else phrase("The proposal is rejected.")
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), notice)
