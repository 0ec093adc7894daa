from typing import Annotated

from fastapi import APIRouter, Depends, Path

from api.caller import JobRequest, PageQuery, SignedIn, Wait
from domain.base import Record
from domain.evaluations.results import ResultStatus
from domain.judges.agreement import Agreement, Reliance
from domain.judges.labels import Judged, Label, NewLabel, Place, Unlabelled, status_by_people
from domain.judges.scorings import NewScoring, Scoring
from domain.paging import Listing
from services.judges import agreement, labels, scorings

router = APIRouter(prefix="/agents/{agent_id}", tags=["judges"])
LABELS = "/evaluations/{evaluation_id}/cases/{sample}/labels"
Position = Annotated[int, Path(ge=0, le=2**31 - 1)]


async def _place(evaluation_id: str, sample: Position, check: Position) -> Place:
    return Place(evaluation_id, sample, check)


ThePlace = Annotated[Place, Depends(_place)]


class JudgedList(Record):
    status: ResultStatus | None
    status_by_people: ResultStatus | None
    """What it would be with people's word in the place of the judge's. Nothing is decided by it."""
    checks: list[Judged]


class UnlabelledList(Listing):
    answers: list[Unlabelled]


class LabelList(Listing):
    labels: list[Label]


class JudgeList(Record):
    judges: list[Agreement]


class ScoringList(Listing):
    scorings: list[Scoring]


@router.get(LABELS)
async def get_labels(caller: SignedIn, agent_id: str, evaluation_id: str, sample: Position) -> JudgedList:
    """A result's judged checks, each with people's labels."""
    result, judged = await caller.read(labels.of_sample, agent_id, evaluation_id, sample)
    return JudgedList(status=result.status, status_by_people=status_by_people(result, judged), checks=judged)


@router.put(LABELS + "/{check}")
async def give_label(caller: SignedIn, agent_id: str, place: ThePlace, new: NewLabel) -> Judged:
    """Only a person can. `check` counts the judged checks from 0. The stored result stays as it is."""
    return await caller.write(labels.give, agent_id, place, new)


@router.delete(LABELS + "/{check}")
async def withdraw_label(caller: SignedIn, agent_id: str, place: ThePlace) -> Judged:
    return await caller.write(labels.withdraw, agent_id, place)


@router.get("/evaluations/{evaluation_id}/unlabelled")
async def draw_unlabelled(
    caller: SignedIn, agent_id: str, evaluation_id: str, paging: PageQuery
) -> UnlabelledList:
    """The judged answers that nobody has labelled, in a random order that is fixed for each caller."""
    page = await caller.read(labels.draw, agent_id, evaluation_id, paging)
    return UnlabelledList(answers=page.items, next_cursor=page.next_cursor)


@router.get("/evaluations/{evaluation_id}/agreement")
async def get_evaluations_agreement(caller: SignedIn, agent_id: str, evaluation_id: str) -> Reliance:
    return await caller.read(agreement.of_evaluation, agent_id, evaluation_id)


@router.get("/comparisons/{comparison_id}/agreement")
async def get_comparisons_agreement(caller: SignedIn, agent_id: str, comparison_id: str) -> Reliance:
    return await caller.read(agreement.of_comparison, agent_id, comparison_id)


@router.get("/model-comparisons/{model_comparison_id}/agreement")
async def get_model_comparisons_agreement(
    caller: SignedIn, agent_id: str, model_comparison_id: str
) -> Reliance:
    return await caller.read(agreement.of_model_comparison, agent_id, model_comparison_id)


@router.get("/labels")
async def list_labels(caller: SignedIn, agent_id: str, paging: PageQuery) -> LabelList:
    page = await caller.read(labels.page, agent_id, paging)
    return LabelList(labels=page.items, next_cursor=page.next_cursor)


@router.get("/judges")
async def list_judges(caller: SignedIn, agent_id: str) -> JudgeList:
    """Every judge that has graded a labelled answer, best first."""
    return JudgeList(judges=await caller.read(agreement.of_judges, agent_id))


@router.post("/scorings", status_code=202, responses={200: {"model": Scoring}})
async def start_scoring(job: JobRequest, new: NewScoring | None = None) -> Scoring:
    """Has a judge grade the labelled answers that it has not graded yet."""
    return await job.submit(scorings.start, new or NewScoring(), scorings.get)


@router.get("/scorings")
async def list_scorings(caller: SignedIn, agent_id: str, paging: PageQuery) -> ScoringList:
    """Without `agreement`, which `…/judges` has for all of them."""
    page = await caller.read(scorings.page, agent_id, paging)
    return ScoringList(scorings=page.items, next_cursor=page.next_cursor)


@router.get("/scorings/{scoring_id}")
async def get_scoring(caller: SignedIn, agent_id: str, scoring_id: str, wait: Wait = 0) -> Scoring:
    return await caller.wait(wait, scorings.get, agent_id, scoring_id)


@router.post("/scorings/{scoring_id}/cancel")
async def cancel_scoring(caller: SignedIn, agent_id: str, scoring_id: str) -> Scoring:
    return await caller.write(scorings.cancel, agent_id, scoring_id)
