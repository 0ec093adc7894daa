"""Sends what is due to one webhook, a few deliveries at a time, and ends when nothing is."""

import asyncio
from collections import deque

from temporalio import workflow
from temporalio.exceptions import ActivityError, is_cancelled_exception

from domain.webhooks.deliveries import ATTEMPT_DELIVERY, DELIVER_WEBHOOK, FIND_DUE, DeliverWebhookInput, Due
from workflows.common import execute

_AT_ONCE = 4
# Keeps the history short. The workers start another workflow for what is left.
_ROUNDS = 25


@workflow.defn(name=DELIVER_WEBHOOK)
class DeliverWebhook:
    @workflow.run
    async def run(self, request: DeliverWebhookInput) -> None:
        for _ in range(_ROUNDS):
            left = deque((await execute(FIND_DUE, request.webhook_id, "Find what is due")).deliveries)
            if not left:
                return
            await asyncio.gather(*(_attempt_in_turn(left) for _ in range(_AT_ONCE)))


async def _attempt_in_turn(left: deque[Due]) -> None:
    while left:
        due = left.popleft()
        try:
            await execute(ATTEMPT_DELIVERY, due, f"{due.type}, attempt {due.attempts + 1}")
        except ActivityError as error:
            # After any other failure the delivery stays due, and must not stand in the way of the rest.
            if is_cancelled_exception(error):
                raise
