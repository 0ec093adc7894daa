"""The form that amends a proposal."""

from typing import Any

from fastapi import APIRouter, Response

from api.web.context import Context
from api.web.forms import proposal_form
from api.web.forms.edits import as_seen, merged
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import digest
from domain.messages import phrase
from domain.proposals.proposals import SUMMARY, Amendment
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
    async def save(tx: Tx, actor: Actor) -> None:
        # Locked, so that it amends the very revision that it was merged with.
        agent, stored = await revising.to_revise(tx, actor, agent_id, proposal_id)
        form, proposal = ctx.form, await views.on_latest(tx, agent, stored)
        edited = merged(form, proposal_form.typed(form), _amendable(agent, proposal))
        about = {
            "revision": proposal.revision,
            "comment": form.text("comment"),
            # Only the conflicts that the form showed.
            "resolve": form.text("conflicts") == digest(proposal.conflicts),
        }
        amendment = Amendment.model_validate(proposal_form.as_change(edited) | about)
        await revising.amend(tx, actor, agent_id, proposal_id, amendment)

    await ctx.write(save)
    return ctx.go(agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is amended."))


def _amendable(agent: Agent, proposal: Rebased) -> dict[str, Any]:
    parts = parts_of(agent) | (proposal.draft or proposal.proposed).parts
    return proposal.model_dump(include={*SUMMARY}) | {
        name: parts[name] for name in proposal_form.shown(agent)
    }
