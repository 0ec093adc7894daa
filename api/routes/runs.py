import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import RequestOrigin, SignedIn, Wait, accepted
from domain.paging import Listing
from domain.runs.runs import NewRun, Run, RunQuery, RunWithTranscript
from services.runs import runs

router = APIRouter(prefix="/agents/{agent_id}/runs", tags=["runs"])

_POLL_SECONDS = 0.1


class RunList(Listing):
    runs: list[Run]


@router.post("", status_code=202, responses={200: {"model": RunWithTranscript}})
async def start_run(
    caller: SignedIn, agent_id: str, new: NewRun, origin: RequestOrigin, response: Response, wait: Wait = 0
) -> RunWithTranscript:
    started = await caller.write(runs.start, agent_id, new, origin)
    return accepted(await get_run(caller, agent_id, started.id, wait), response)


@router.get("")
async def list_runs(caller: SignedIn, agent_id: str, query: Annotated[RunQuery, Query()]) -> RunList:
    page = await caller.read(runs.page, agent_id, query)
    return RunList(runs=page.items, next_cursor=page.next_cursor)


@router.get("/{run_id}")
async def get_run(caller: SignedIn, agent_id: str, run_id: str, wait: Wait = 0) -> RunWithTranscript:
    if wait:
        await caller.wait(wait, runs.get, agent_id, run_id)
    return await caller.read(runs.with_transcript, agent_id, run_id)


@router.get("/{run_id}/transcript")
async def follow_run(
    caller: SignedIn,
    agent_id: str,
    run_id: str,
    start: Annotated[int, Query(ge=0, le=2**31 - 1)] = 0,
    wait: Wait = 0,
) -> RunWithTranscript:
    """The entries from position `start`. With `wait`, it answers as soon as there is one or the run ends."""
    deadline = time.monotonic() + wait
    while True:
        run = await caller.read(runs.with_transcript, agent_id, run_id, start)
        is_over = time.monotonic() >= deadline or caller.backend.is_stopping
        if run.transcript or run.status != "running" or is_over:
            return run
        await asyncio.sleep(_POLL_SECONDS)


@router.post("/{run_id}/cancel")
async def cancel_run(caller: SignedIn, agent_id: str, run_id: str) -> Run:
    return await caller.write(runs.cancel, agent_id, run_id)
