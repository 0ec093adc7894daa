"""An erasure's workflow knows only the id of its record, so that its own history needs no erasing."""

from temporalio import workflow
from temporalio.exceptions import ActivityError, is_cancelled_exception

from domain.forgetting.erasures import (
    CANCEL_ERASURE,
    ERASE,
    ERASE_DATA,
    FAIL_ERASURE,
    EraseDataInput,
    Erasure,
)
from workflows.common import execute, recording_cancellation


@workflow.defn(name=ERASE_DATA)
class EraseData:
    @workflow.run
    async def run(self, request: EraseDataInput) -> Erasure:
        async with recording_cancellation(CANCEL_ERASURE, request.erasure_id):
            try:
                return await execute(ERASE, request.erasure_id, "Search every table and history")
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise
        return await execute(FAIL_ERASURE, request.erasure_id, "Record the failure")
