from fastapi import APIRouter

from api.caller import JobRequest, PageQuery, SignedIn, Wait
from domain.paging import Listing
from domain.verdicts.coverage import Coverage, NewCoverage
from services.verdicts import coverage

router = APIRouter(prefix="/agents/{agent_id}/coverage", tags=["coverage"])


class CoverageList(Listing):
    coverage: list[Coverage]


@router.post("", status_code=202, responses={200: {"model": Coverage}})
async def measure_coverage(job: JobRequest, new: NewCoverage | None = None) -> Coverage:
    """Leaves each rule of the latest version out in turn, and sees whether the suite notices."""
    return await job.submit(coverage.start, new or NewCoverage(), coverage.get)


@router.get("")
async def list_coverage(caller: SignedIn, agent_id: str, paging: PageQuery) -> CoverageList:
    page = await caller.read(coverage.page, agent_id, paging)
    return CoverageList(coverage=page.items, next_cursor=page.next_cursor)


@router.get("/{coverage_id}")
async def get_coverage(caller: SignedIn, agent_id: str, coverage_id: str, wait: Wait = 0) -> Coverage:
    return await caller.wait(wait, coverage.get, agent_id, coverage_id)


@router.post("/{coverage_id}/cancel")
async def cancel_coverage(caller: SignedIn, agent_id: str, coverage_id: str) -> Coverage:
    return await caller.write(coverage.cancel, agent_id, coverage_id)
