from activities.base import Activities, implements, require_own
from domain.forgetting.erasures import CANCEL_ERASURE, ERASE, FAIL_ERASURE, Erasure
from domain.messages import Message
from services.forgetting import erasing, erasures

_FAILED = Message("The erasure failed: see the worker's log. Start it again to go on.", "erasure_failed")


class ErasureActivities(Activities):
    lifecycle = erasures.lifecycle

    @implements(ERASE)
    async def erase(self, erasure_id: str) -> Erasure:
        async with self._backend.reading() as tx:
            erasure = require_own(await erasures.lifecycle.load(tx, erasure_id))
        return await erasing.carry_out(self._backend, erasure)

    @implements(FAIL_ERASURE)
    async def fail(self, erasure_id: str) -> Erasure:
        async with self._backend.transaction() as tx:
            require_own(await erasures.lifecycle.load(tx, erasure_id))
            return await erasures.lifecycle.end_with_workflow(tx, erasure_id, "failed", _FAILED)

    @implements(CANCEL_ERASURE)
    async def cancel(self, erasure_id: str) -> str:
        return await self._record_cancellation(erasures.lifecycle, erasure_id)
