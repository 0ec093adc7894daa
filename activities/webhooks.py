from functools import cached_property

import aiohttp
from yarl import URL

from activities.base import Activities, implements
from activities.tools.network import Network, configured_network
from domain.errors import Forbidden
from domain.messages import Message
from domain.webhooks.deliveries import (
    ATTEMPT_DELIVERY,
    FIND_DUE,
    REPLY_SECONDS,
    Attempted,
    Due,
    DueDeliveries,
    Outcome,
    answered,
)
from services.webhooks import sending

# The first that fits. An error's own text may quote the URL or the reply, so it is never kept.
_CAUSES: dict[type[Exception], Message] = {
    TimeoutError: Message("It did not answer in {seconds} seconds.", "timeout", seconds=REPLY_SECONDS),
    aiohttp.ClientConnectorDNSError: Message("Its host name cannot be resolved.", "unreachable"),
    aiohttp.ClientSSLError: Message("Its TLS certificate or handshake was not accepted.", "tls"),
    aiohttp.ClientConnectorError: Message("It did not accept the connection.", "unreachable"),
    ValueError: Message("Its URL cannot be used.", "bad_url"),
    aiohttp.ClientError: Message("It broke off, or its reply was not valid HTTP.", "bad_reply"),
}


class WebhookActivities(Activities):
    @cached_property
    def _network(self) -> Network:
        return configured_network(self._backend)

    @implements(FIND_DUE)
    async def find_due(self, webhook_id: str) -> DueDeliveries:
        async with self._backend.transaction() as tx:
            return DueDeliveries(deliveries=await sending.next_round(tx, webhook_id))

    @implements(ATTEMPT_DELIVERY)
    async def attempt(self, due: Due) -> Attempted:
        async with self._backend.transaction() as tx:
            request = await sending.request_for(tx, due, self._backend.settings.url)
        if request is None:
            return Attempted()
        outcome = await post(self._network, request.url, request.headers, request.body)
        async with self._backend.transaction() as tx:
            delivery = await sending.record(tx, request.delivery, outcome)
        return Attempted(status=delivery.status, response_status=outcome.status)


async def post(network: Network, url: str, headers: dict[str, str], body: bytes) -> Outcome:
    """Reads the reply's status and headers, and none of its body."""
    try:
        async with (
            network.session(REPLY_SECONDS) as session,
            # As it was given: a receiver's own signature in the query would not survive requoting.
            session.post(
                URL(url, encoded=True),
                data=body,
                headers=headers,
                allow_redirects=False,
                auto_decompress=False,
            ) as response,
        ):
            return answered(response.status, response.headers.get("retry-after", ""))
    except Forbidden as denial:
        return Outcome(error=denial.message)
    except tuple(_CAUSES) as error:
        return Outcome(error=next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind)))
