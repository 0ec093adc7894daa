"""The turn of a case's user, in an ordinary case and in a run."""

from collections.abc import Callable, Sequence
from typing import Any

from activities.llm.client import Models
from activities.llm.faults import CallFailed
from activities.llm.request import Request
from activities.llm.structured import ask_for
from domain.base import replace
from domain.errors import Invalid
from domain.evaluations.usage import Usage
from domain.messages import phrase
from domain.runs.transcripts import NewEntry
from domain.suites.users import SCHEMA, User, UserReply, user_messages


async def users_turn(
    user: User,
    opening: Sequence[NewEntry],
    steps: Sequence[NewEntry],
    models: Models,
    request: Callable[[list[dict[str, Any]]], Request],
) -> tuple[str | None, Usage]:
    """The reply to the answer that `steps` end with, or None once the user is done."""
    if line := user.scripted_line(steps):
        return line, Usage()
    asked = replace(request(user_messages(user.goal, [*opening, *steps])), schema=SCHEMA)
    try:
        reply, used = await ask_for(UserReply, models, asked)
        return reply.to_send(steps), used
    except (CallFailed, Invalid) as error:
        kind = type(error) if isinstance(error, CallFailed) else CallFailed
        raise kind(phrase("Simulated user: {cause}"), cause=error) from None
