"""The form that amends a proposal."""

from typing import Any

from fastapi import APIRouter, Response

from api.web.context import Context
from api.web.forms import proposal_form
from api.web.forms.edits import as_seen, merged
from api.web.forms.posted import Form
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import digest
from domain.messages import phrase
from domain.proposals.proposals import SUMMARY, Amendment, ProposedChange
from domain.proposals.rebasing import Rebased, parts_of
from services.proposals import revising, views
from services.runtime.backend import Tx

router = APIRouter(prefix="/agents/{agent_id}/proposals/{proposal_id}/amend")


@router.get("")
async def amendment_form(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    agent, _ = await ctx.write(revising.to_revise, agent_id, proposal_id)
    proposal = await ctx.read(views.get, agent_id, proposal_id)
    values = _amendable(agent, proposal)
    hidden = {"seen": as_seen(values), "conflicts": digest(proposal.conflicts)}
    return await ctx.page(
        "proposals/amend.html", agent=agent, proposal=proposal, values=values, hidden=hidden
    )


@router.post("")
async def amend(ctx: Context, agent_id: str, proposal_id: str) -> Response:
    await ctx.write(_amend, agent_id, proposal_id, ctx.form)
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is amended."))


async def _amend(tx: Tx, actor: Actor, agent_id: str, proposal_id: str, form: Form) -> None:
    """Merges under the agent's lock."""
    agent, _ = await revising.to_revise(tx, actor, agent_id, proposal_id)
    proposal = await views.get(tx, actor, agent_id, proposal_id)
    edited = merged(form, proposal_form.typed(form), _amendable(agent, proposal))
    texts: dict[str, Any] = {name: edited.get(name) for name in SUMMARY}
    amendment = Amendment(
        **dict(ProposedChange.of(edited)),
        **texts,
        revision=proposal.revision,
        comment=form.text("comment"),
        # Only the conflicts that the form showed.
        resolve=form.text("conflicts") == digest(proposal.conflicts),
    )
    await revising.amend(tx, actor, agent_id, proposal_id, amendment)


def _amendable(agent: Agent, proposal: Rebased) -> dict[str, Any]:
    parts = parts_of(agent) | (proposal.draft or proposal.proposed).parts
    return proposal.model_dump(include={*SUMMARY}) | {
        name: parts[name] for name in proposal_form.shown(agent)
    }
