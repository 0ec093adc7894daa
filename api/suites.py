import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import IfMatch, SignedIn, with_etag
from domain.cases import Case
from domain.paging import Listing
from domain.suites import CaseQuery, Suite, SuiteEdit, SuiteSummary, prepare
from services import suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite", tags=["suites"])


class CaseList(Listing):
    cases: list[Case]


def tagged(suite: SuiteSummary, response: Response) -> SuiteSummary:
    with_etag(response, suite.revision)
    return suite


@router.get("")
async def get_suite(caller: SignedIn, agent_id: str, response: Response) -> Suite:
    suite = await caller.read(suites.get, agent_id)
    with_etag(response, suite.revision)
    return suite


@router.put("")
async def put_suite(
    caller: SignedIn, agent_id: str, edit: SuiteEdit, response: Response, if_match: IfMatch = None
) -> Suite:
    await caller.write(suites.replace, agent_id, await asyncio.to_thread(prepare, edit.cases), if_match)
    return await get_suite(caller, agent_id, response)


@router.get("/cases")
async def list_cases(caller: SignedIn, agent_id: str, query: Annotated[CaseQuery, Query()]) -> CaseList:
    """In the suite's order."""
    page = await caller.read(suites.page, agent_id, query)
    return CaseList(cases=page.items, next_cursor=page.next_cursor)


@router.post("/cases", status_code=201)
async def add_case(
    caller: SignedIn, agent_id: str, case: Case, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return tagged(await caller.write(suites.put_case, agent_id, case, None, if_match), response)


@router.get("/cases/{name:path}")
async def get_case(caller: SignedIn, agent_id: str, name: str) -> Case:
    return await caller.read(suites.get_case, agent_id, name)


@router.put("/cases/{name:path}")
async def replace_case(
    caller: SignedIn, agent_id: str, name: str, case: Case, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return tagged(await caller.write(suites.put_case, agent_id, case, name, if_match), response)


@router.delete("/cases/{name:path}")
async def remove_case(
    caller: SignedIn, agent_id: str, name: str, response: Response, if_match: IfMatch = None
) -> SuiteSummary:
    return tagged(await caller.write(suites.remove_case, agent_id, name, if_match), response)
