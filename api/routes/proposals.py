from typing import Annotated

from fastapi import APIRouter, Query

from api.caller import RequestOrigin, SignedIn
from domain.paging import Listing
from domain.proposals.proposals import Applied, NewProposal, Proposal, ProposalQuery, Reason
from services.proposals import proposals

router = APIRouter(tags=["proposals"])
_OF_AGENT = "/agents/{agent_id}/proposals"
Filter = Annotated[ProposalQuery, Query()]


class ProposalList(Listing):
    proposals: list[Proposal]


@router.get("/proposals")
async def list_all_proposals(caller: SignedIn, query: Filter) -> ProposalList:
    page = await caller.read(proposals.page, None, query)
    return ProposalList(proposals=page.items, next_cursor=page.next_cursor)


@router.get(_OF_AGENT)
async def list_proposals(caller: SignedIn, agent_id: str, query: Filter) -> ProposalList:
    page = await caller.read(proposals.page, agent_id, query)
    return ProposalList(proposals=page.items, next_cursor=page.next_cursor)


@router.post(_OF_AGENT, status_code=201)
async def file_proposal(caller: SignedIn, agent_id: str, new: NewProposal, origin: RequestOrigin) -> Proposal:
    """It cannot carry capabilities or bindings."""
    return await caller.write(proposals.file, agent_id, new, origin)


@router.get(_OF_AGENT + "/{proposal_id}")
async def get_proposal(caller: SignedIn, agent_id: str, proposal_id: str) -> Proposal:
    return await caller.read(proposals.get, agent_id, proposal_id)


@router.post(_OF_AGENT + "/{proposal_id}/apply")
async def apply_proposal(
    caller: SignedIn, agent_id: str, proposal_id: str, why: Reason | None = None
) -> Applied:
    return await caller.write(proposals.decide, agent_id, proposal_id, "apply", why or Reason())


@router.post(_OF_AGENT + "/{proposal_id}/reject")
async def reject_proposal(
    caller: SignedIn, agent_id: str, proposal_id: str, why: Reason | None = None
) -> Proposal:
    return (await caller.write(proposals.decide, agent_id, proposal_id, "reject", why or Reason())).proposal


@router.post(_OF_AGENT + "/{proposal_id}/rebase")
async def rebase_proposal(caller: SignedIn, agent_id: str, proposal_id: str) -> Proposal:
    """Carries its changes onto the current version, and measures it unless its verdict is current."""
    return await caller.write(proposals.rebase, agent_id, proposal_id)
