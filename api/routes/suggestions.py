from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.caller import IfMatch, JobRequest, PageQuery, SignedIn, Wait, with_etag
from domain.paging import Listing
from domain.suites.generations import Generation, NewGeneration
from domain.suites.suggestions import Decided, Selection, Suggestion, SuggestionEdit, SuggestionQuery
from services.suites import generations, suggestions

router = APIRouter(prefix="/agents/{agent_id}", tags=["suggestions"])


class SuggestionList(Listing):
    suggestions: list[Suggestion]


class GenerationList(Listing):
    generations: list[Generation]


@router.post("/suggestions", status_code=202, responses={200: {"model": Generation}})
async def generate_cases(job: JobRequest, new: NewGeneration | None = None) -> Generation:
    """Has a model write cases for the purpose and the rules. It never changes the suite."""
    return await job.submit(generations.start, new or NewGeneration(), generations.get)


@router.get("/suggestions")
async def list_suggestions(
    caller: SignedIn, agent_id: str, query: Annotated[SuggestionQuery, Query()]
) -> SuggestionList:
    """In the order in which they were written."""
    page = await caller.read(suggestions.page, agent_id, query)
    return SuggestionList(suggestions=page.items, next_cursor=page.next_cursor)


@router.post("/suggestions/accept")
async def accept_suggestions(caller: SignedIn, agent_id: str, selection: Selection) -> Decided:
    """Adds them to the suite, in one revision. Only a person can."""
    return await caller.write(suggestions.accept, agent_id, selection)


@router.post("/suggestions/drop")
async def drop_suggestions(caller: SignedIn, agent_id: str, selection: Selection) -> Decided:
    return await caller.write(suggestions.drop, agent_id, selection)


@router.get("/suggestions/{suggestion_id}")
async def get_suggestion(
    caller: SignedIn, agent_id: str, suggestion_id: str, response: Response
) -> Suggestion:
    return with_etag(await caller.read(suggestions.get, agent_id, suggestion_id), response)


@router.put("/suggestions/{suggestion_id}")
async def edit_suggestion(
    caller: SignedIn,
    agent_id: str,
    suggestion_id: str,
    edit: SuggestionEdit,
    response: Response,
    if_match: IfMatch = None,
) -> Suggestion:
    """Replaces the case of a suggestion that is pending."""
    return with_etag(
        await caller.write(suggestions.edit, agent_id, suggestion_id, edit.case, if_match), response
    )


@router.get("/generations")
async def list_generations(caller: SignedIn, agent_id: str, paging: PageQuery) -> GenerationList:
    page = await caller.read(generations.page, agent_id, paging)
    return GenerationList(generations=page.items, next_cursor=page.next_cursor)


@router.get("/generations/{generation_id}")
async def get_generation(caller: SignedIn, agent_id: str, generation_id: str, wait: Wait = 0) -> Generation:
    return await caller.wait(wait, generations.get, agent_id, generation_id)


@router.post("/generations/{generation_id}/cancel")
async def cancel_generation(caller: SignedIn, agent_id: str, generation_id: str) -> Generation:
    """What it has written is kept."""
    return await caller.write(generations.cancel, agent_id, generation_id)
