from typing import Annotated

from fastapi import APIRouter, Query

from api.caller import Caller, PageQuery, RequestOrigin, SignedIn
from domain.base import Record
from domain.paging import Listing
from domain.proposals.comments import Comment, NewComment
from domain.proposals.deciding import ListedProposal, ShownProposal
from domain.proposals.proposals import (
    Amendment,
    Applied,
    NewProposal,
    Proposal,
    ProposalQuery,
    Reason,
    Rejection,
)
from services.proposals import comments, deciding, proposals, revising, views

router = APIRouter(tags=["proposals"])
_OF_AGENT = "/agents/{agent_id}/proposals"
_ONE = _OF_AGENT + "/{proposal_id}"
Filter = Annotated[ProposalQuery, Query()]


class ProposalList(Listing):
    proposals: list[ListedProposal]


class Rejected(Record):
    proposals: list[Proposal]


class CommentList(Listing):
    comments: list[Comment]


@router.get("/proposals")
async def list_all_proposals(caller: SignedIn, query: Filter) -> ProposalList:
    return await _list(caller, None, query)


@router.get(_OF_AGENT)
async def list_proposals(caller: SignedIn, agent_id: str, query: Filter) -> ProposalList:
    return await _list(caller, agent_id, query)


async def _list(caller: Caller, agent_id: str | None, query: ProposalQuery) -> ProposalList:
    page = await caller.read(views.page, agent_id, query)
    return ProposalList(proposals=[row.proposal for row in page.items], next_cursor=page.next_cursor)


@router.post(_OF_AGENT, status_code=201)
async def file_proposal(
    caller: SignedIn, agent_id: str, new: NewProposal, origin: RequestOrigin
) -> ShownProposal:
    """It cannot carry capabilities or bindings."""
    filed = await caller.write(proposals.file, agent_id, new, origin)
    return await caller.read(views.get, agent_id, filed.id)


@router.post(_OF_AGENT + "/reject")
async def reject_proposals(caller: SignedIn, agent_id: str, rejection: Rejection) -> Rejected:
    """All or none."""
    return Rejected(proposals=await caller.write(deciding.reject_all, agent_id, rejection))


@router.get(_ONE)
async def get_proposal(caller: SignedIn, agent_id: str, proposal_id: str) -> ShownProposal:
    """If its verdict is outdated and the caller may decide it, it is measured again."""
    await caller.write(revising.open_, agent_id, proposal_id)
    return await caller.read(views.get, agent_id, proposal_id)


@router.post(_ONE + "/apply")
async def apply_proposal(
    caller: SignedIn, agent_id: str, proposal_id: str, why: Reason | None = None
) -> Applied:
    return await caller.write(deciding.decide, agent_id, proposal_id, "apply", why or Reason())


@router.post(_ONE + "/reject")
async def reject_proposal(
    caller: SignedIn, agent_id: str, proposal_id: str, why: Reason | None = None
) -> Proposal:
    return (await caller.write(deciding.decide, agent_id, proposal_id, "reject", why or Reason())).proposal


@router.post(_ONE + "/rebase")
async def rebase_proposal(caller: SignedIn, agent_id: str, proposal_id: str) -> ShownProposal:
    """Measures it on the latest version, unless its verdict is current."""
    await caller.write(revising.rebase, agent_id, proposal_id)
    return await caller.read(views.get, agent_id, proposal_id)


@router.post(_ONE + "/amend")
async def amend_proposal(
    caller: SignedIn, agent_id: str, proposal_id: str, amendment: Amendment
) -> ShownProposal:
    """It cannot carry capabilities or bindings."""
    await caller.write(revising.amend, agent_id, proposal_id, amendment)
    return await caller.read(views.get, agent_id, proposal_id)


@router.get(_ONE + "/comments")
async def list_comments(caller: SignedIn, agent_id: str, proposal_id: str, paging: PageQuery) -> CommentList:
    """Oldest first, with the amendments among them."""
    page = await caller.read(comments.page, agent_id, proposal_id, paging)
    return CommentList(comments=page.items, next_cursor=page.next_cursor)


@router.post(_ONE + "/comments", status_code=201)
async def add_comment(
    caller: SignedIn, agent_id: str, proposal_id: str, new: NewComment, origin: RequestOrigin
) -> Comment:
    return await caller.write(comments.add, agent_id, proposal_id, new, origin)
