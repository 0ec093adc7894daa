"""Comments on a proposal. Whoever sees the proposal sees them."""

from domain.access.actors import Actor
from domain.errors import Conflict
from domain.jobs import Origin
from domain.paging import Page, Paging
from domain.proposals.comments import COMMENTS, Comment, NewComment
from services.agents import agents
from services.proposals import proposals
from services.runtime import outbox
from services.runtime.backend import Tx
from store.base import lock
from store.proposals import comments


async def add(
    tx: Tx, actor: Actor, agent_id: str, proposal_id: str, new: NewComment, origin: Origin
) -> Comment:
    proposal = await proposals.find(tx, actor, await agents.find(tx, actor, agent_id, "writer"), proposal_id)
    comment_id, is_new = await outbox.claim(tx, actor, origin, "comment", proposal_id, new)
    if not is_new:
        return await comments.get(tx, comment_id)
    await lock(tx, f"comments {proposal_id}")
    if await comments.count(tx, proposal_id) >= COMMENTS:
        raise Conflict("A proposal takes at most {limit} comments.", limit=COMMENTS, code="too_many")
    await proposals.announce(tx, actor.subject, proposal, "commented", comment_id=comment_id)
    return await comments.add(tx, comment_id, proposal_id, actor.subject, new.text)


async def page(tx: Tx, actor: Actor, agent_id: str, proposal_id: str, paging: Paging) -> Page[Comment]:
    await proposals.find(tx, actor, await agents.find(tx, actor, agent_id), proposal_id)
    return await comments.page(tx, proposal_id, paging)
