from fastapi import APIRouter, Response

from api.web.context import Context, TheAgent
from api.web.rendering import agent_url
from domain.verdicts.coverage import NewCoverage
from services.verdicts import coverage, coverage_answers

router = APIRouter(prefix="/agents/{agent_id}/coverage")


@router.post("")
async def start(ctx: Context, agent_id: str) -> Response:
    new = NewCoverage.model_validate(ctx.form.given("budget"))
    await ctx.write(coverage.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id))


@router.get("/{coverage_id}/rules/{number}")
async def rule_page(ctx: Context, agent: TheAgent, coverage_id: str, number: int) -> Response:
    measured = await ctx.read(coverage.get, agent.id, coverage_id)
    shown = await ctx.read(coverage_answers.of_rule, measured, number)
    return await ctx.page(
        "verdicts/rule.html", agent=agent, coverage=measured, rule=measured.rules[number - 1], shown=shown
    )


@router.post("/{coverage_id}/cancel")
async def cancel(ctx: Context, agent_id: str, coverage_id: str) -> Response:
    await ctx.write(coverage.cancel, agent_id, coverage_id)
    return ctx.go(agent_url(agent_id))
