"""Makes a form that creates something idempotent, as it may be sent again after a lost reply or Back."""

from collections.abc import Awaitable, Callable

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import digest, new_id
from domain.errors import Conflict, NotFound
from domain.messages import phrase
from services.agents import agents
from services.runtime.backend import Tx
from store import outbox

_CREATED = phrase("This form has already created the agent “{id}”. To create a second one, send it again.")


async def once(
    tx: Tx, actor: Actor, key: str, request: object, create: Callable[[], Awaitable[str]], refusal: str
) -> str:
    """The id that `create` gave when this key was first used.

    Another request may be a correction or a second one, so it is refused, and the page renews its key.
    """
    if not key:
        return await create()
    key, asked, fresh = digest(actor.subject, "once", key), digest(request), new_id()
    first, made = await outbox.claim_key(tx, key, asked, fresh)
    if made == fresh:
        await outbox.set_record(tx, key, made := await create())
    elif first != asked:
        raise Conflict(refusal, id=made, code="form_used")
    return made


async def create_once(
    tx: Tx, actor: Actor, key: str, request: object, create: Callable[[Tx, Actor], Awaitable[Agent]]
) -> Agent:
    async def add() -> str:
        return (await create(tx, actor)).id

    agent_id = await once(tx, actor, key, request, add, _CREATED)
    try:
        return await agents.find(tx, actor, agent_id)
    except NotFound:  # It has been deleted since.
        raise Conflict(_CREATED, id=agent_id, code="form_used") from None
