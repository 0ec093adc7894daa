from collections.abc import Sequence
from contextlib import suppress

from fastapi import APIRouter, Response

from api.routes.judges import LABELS, ThePlace
from api.web.context import Context, PageContext, TheAgent
from api.web.rendering import agent_url
from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.base import Number
from domain.errors import Invalid, NotFound
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.results import ResultWithCase
from domain.judges.labels import NewLabel, Place, may_label
from domain.judges.scorings import NewScoring
from domain.paging import Cursor, Paging
from domain.verdicts.comparisons import Comparison
from services.evaluations import evaluations
from services.judges import agreement, labels, scorings

router = APIRouter(prefix="/agents/{agent_id}")


async def beside_results(
    ctx: PageContext, agent: Agent, evaluation: Evaluation, results: Sequence[ResultWithCase]
) -> dict[str, object]:
    """What macros/judges.html shows on an evaluation's page."""
    answered = [(evaluation.id, each.case, each) for each in results]
    return {
        "reliance": await ctx.read(agreement.of_evaluation, agent.id, evaluation.id),
        "judged": await ctx.read(labels.of_results, agent.id, answered),
        # While it runs the page redraws itself, which would lose a note that is being typed.
        "may_label": evaluation.status != "running" and may_label(ctx.actor, evaluation, agent.org_unit_id),
    }


async def beside_verdict(ctx: PageContext, agent: Agent, comparison: Comparison | None) -> dict[str, object]:
    """What macros/judges.html shows beside a verdict: the agreement, and an evaluation to check it on."""
    if not comparison:
        return {}
    reliance, to_label = await ctx.read(agreement.of_comparison, agent.id, comparison.id), None
    if reliance.agreement and (evaluation_id := comparison.candidate.evaluation_id):
        with suppress(NotFound):
            evaluation = await ctx.read(evaluations.get, agent.id, evaluation_id)
            to_label = evaluation_id if may_label(ctx.actor, evaluation, agent.org_unit_id) else None
    return {"reliance": reliance, "to_label": to_label}


@router.get("/judges")
async def judges_page(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    return await ctx.page(
        "judges/judges.html",
        agent=agent,
        # Before the judges, so that a scoring which shows as ended has all its grades in the table.
        scorings=(await ctx.read(scorings.page, agent.id, Paging(limit=5))).items,
        rows=await ctx.read(agreement.of_judges, agent.id),
        found=await ctx.read(labels.page, agent.id, Paging(cursor=cursor, limit=25)),
    )


@router.post("/scorings")
async def score(ctx: Context, agent_id: str) -> Response:
    new = NewScoring(judge=ModelSettings(**ctx.form.given(*ModelSettings.model_fields)))
    await ctx.write(scorings.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "judges"))


@router.post("/scorings/{scoring_id}/cancel")
async def cancel(ctx: Context, agent_id: str, scoring_id: str) -> Response:
    await ctx.write(scorings.cancel, agent_id, scoring_id)
    return ctx.go(agent_url(agent_id, "judges"))


@router.get("/evaluations/{evaluation_id}/labelling")
async def labelling_page(
    ctx: Context,
    agent: TheAgent,
    evaluation_id: str,
    cursor: Cursor | None = None,
    sample: Number | None = None,
    check: Number = 0,
) -> Response:
    """`sample` and `check` name the answer that was just labelled, so that a slip can be put right."""
    evaluation = await ctx.read(evaluations.get, agent.id, evaluation_id)
    labels.require_may_label(ctx.actor, evaluation, agent.org_unit_id)
    found = await ctx.read(labels.draw, agent.id, evaluation_id, Paging(cursor=cursor, limit=1))
    last = (
        None if sample is None else await ctx.read(labels.get, agent.id, Place(evaluation_id, sample, check))
    )
    return await ctx.page(
        "judges/labelling.html",
        agent=agent,
        evaluation=evaluation,
        found=found,
        last=last,
        reliance=await ctx.read(agreement.of_evaluation, agent.id, evaluation_id),
    )


@router.post(LABELS + "/{check}")
async def give(ctx: Context, agent: TheAgent, place: ThePlace) -> Response:
    if (meets := ctx.form.text("meets")) not in ("yes", "no"):
        raise Invalid("Say whether the answer meets it.")
    await ctx.write(labels.give, agent.id, place, NewLabel(meets=meets == "yes", note=ctx.form.text("note")))
    if ctx.form.each("cursor"):
        just = {"cursor": ctx.form.text("cursor"), "sample": place.sample, "check": place.check}
        return ctx.go(agent_url(agent.id, "evaluations", place.evaluation_id, "labelling", **just))
    return await _in_place(ctx, agent, place)


@router.post(LABELS + "/{check}/withdraw")
async def withdraw(ctx: Context, agent: TheAgent, place: ThePlace) -> Response:
    await ctx.write(labels.withdraw, agent.id, place)
    return await _in_place(ctx, agent, place)


async def _in_place(ctx: PageContext, agent: Agent, place: Place) -> Response:
    result, checks = await ctx.read(labels.of_sample, agent.id, place.evaluation_id, place.sample)
    if not ctx.browser.is_script:
        return ctx.go(agent_url(agent.id, "evaluations", place.evaluation_id, name=result.name))
    reliance = await ctx.read(agreement.of_evaluation, agent.id, place.evaluation_id)
    return ctx.fragment("judges/labelled.html", agent=agent, result=result, checks=checks, reliance=reliance)
