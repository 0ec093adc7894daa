from domain.access.actors import Actor
from domain.errors import Forbidden
from domain.metrics import Totals
from services.runtime.backend import Tx
from store import metrics


async def totals(tx: Tx, actor: Actor) -> Totals:
    if not actor.owns(None):
        raise Forbidden("Metrics cover every org unit, so they are for admins and for users of no unit.")
    return await metrics.totals(tx)
