"""The form that files a proposal."""

from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.forms import proposal_form
from api.web.forms.edits import as_seen
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.base import Slug
from domain.messages import phrase
from domain.proposals.proposals import Proposal
from services.agents import agents
from services.proposals import proposals
from services.runs import runs
from services.runtime.backend import Tx

router = APIRouter(prefix="/agents/{agent_id}/proposals")


@router.get("/new")
async def proposal_page(ctx: Context, agent: TheAgent, run: Slug | None = None) -> Response:
    ctx.actor.require_role("writer")
    # It is shown beside the form and not copied in: more people may read a proposal than a run.
    cited = await ctx.read(runs.get, agent.id, run) if run else None
    values = proposal_form.shown(agent)
    return await ctx.page(
        "proposals/propose.html", agent=agent, run=cited, values=values, seen=as_seen(values)
    )


@router.post("")
async def propose(ctx: Context, agent_id: str) -> Response:
    async def file(tx: Tx, actor: Actor) -> Proposal:
        # Locked, so that it is based on the very version that it was merged with.
        agent = await agents.find(tx, actor, agent_id, "writer", lock=True)
        new = proposal_form.proposal(ctx.form, proposal_form.shown(agent))
        return await proposals.file(tx, actor, agent_id, new, ctx.origin(new))

    proposal = await ctx.write(file)
    return ctx.go(agent_url(agent_id, "proposals", proposal.id), phrase("The proposal is filed."))
