from sqlalchemy import func, select

from domain.metrics import OpenJobs, Spending, Totals
from store import workers
from store.base import Tx, fetch_all
from store.evaluations.usage import usage
from store.outbox import outbox

_open_jobs = select(
    outbox.c.workflow,
    func.count().label("count"),
    func.extract("epoch", func.now() - func.min(outbox.c.created_at)).label("oldest_seconds"),
).group_by(outbox.c.workflow)

_spending = select(
    usage.c.provider,
    usage.c.purpose,
    *(func.sum(usage.c[name]).label(name) for name in ("calls", "input_tokens", "output_tokens")),
).group_by(usage.c.provider, usage.c.purpose)


async def totals(tx: Tx) -> Totals:
    return Totals(
        workers=len(await workers.alive(tx)),
        jobs=await fetch_all(tx, OpenJobs, _open_jobs),
        spending=await fetch_all(tx, Spending, _spending),
    )
