from contextlib import suppress

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from api.web.context import Context, PageContext, TheAgent
from api.web.forms import rubrics
from api.web.forms.edits import as_seen, merged
from api.web.forms.posted import Form
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.agents.compiler import placeholders
from domain.errors import Invalid, NotFound
from domain.messages import phrase
from domain.paging import Paging
from domain.runs.runs import NewRun, RunQuery
from domain.runs.saved_runs import SaveRun, case_name
from domain.suites.checks import Check
from domain.traffic.traffic import TRACES_PATH, NewFeedback
from services.agents import agents, variants
from services.runs import runs, saved_runs, workspaces
from services.runtime.backend import Tx
from services.suites import suites
from services.traffic import feedback, traces
from services.verdicts import overview

router = APIRouter()
_OF_AGENT = "/agents/{agent_id}/runs"
_FILTERS = [name for name in RunQuery.model_fields if name not in Paging.model_fields]


@router.get(_OF_AGENT)
async def run_list(ctx: Context, agent: TheAgent) -> Response:
    # The search form sends its blank fields too.
    address = Form(FormData([*ctx.browser.request.query_params.multi_items()]))
    asked, paging = address.given(*_FILTERS), address.given("cursor")
    query = RunQuery.model_validate(asked | paging | {"limit": 25})
    live = await ctx.read(variants.served, agent.id)
    return await ctx.page(
        "runs/runs.html",
        variables=live.variables or sorted(placeholders(live.prompt)),
        agent=agent,
        found=await ctx.read(runs.page, agent.id, query),
        asked=asked,
        traffic=None if asked or paging else await _traffic(ctx, agent.id),
        workspaces=(await ctx.read(workspaces.registered.page, Paging(limit=1000))).items,
    )


async def _traffic(ctx: PageContext, agent_id: str) -> dict[str, object]:
    return {
        "has_come": bool((await ctx.read(runs.page, agent_id, RunQuery(source="traffic", limit=1))).items),
        "unmatched": (await ctx.read(traces.report)).unmatched,
        "exporter": [
            f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={ctx.browser.home}{TRACES_PATH}",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20TOKEN",
            f"OTEL_RESOURCE_ATTRIBUTES=gen_ai.agent.id={agent_id}",
        ],
    }


@router.post(_OF_AGENT)
async def start(ctx: Context, agent_id: str) -> Response:
    form = ctx.form
    if not form.text("prompt").strip():
        raise Invalid("Give the agent a task first.")
    options = form.given("version", "workspace", "user_id", "session_id")
    new = NewRun(prompt=form.text("prompt"), vars=_variables(form), **options)
    return ctx.go(
        agent_url(agent_id, "runs", (await ctx.write(runs.start, agent_id, new, ctx.origin(new))).id)
    )


def _variables(form: Form) -> dict[str, str]:
    """An empty box gives no value, so a prompt that needs one is never sent with a gap."""
    return {name: value for name, value in form.pairs("vars").items() if value}


@router.get(_OF_AGENT + "/{run_id}")
async def run_page(ctx: Context, agent: TheAgent, run_id: str) -> Response:
    run = await ctx.read(runs.with_transcript, agent.id, run_id)
    outcomes = {each.position: each for each in run.transcript} | {
        each.position: each for each in run.open_calls
    }
    case, seen = None, as_seen({"comment": run.comment})
    if run.status != "running":
        with suppress(NotFound):
            case = await ctx.read(suites.get_case, agent.id, case_name(run))
    return await ctx.page("runs/run.html", agent=agent, run=run, outcomes=outcomes, case=case, seen=seen)


@router.post(_OF_AGENT + "/{run_id}/feedback")
async def rate(ctx: Context, agent_id: str, run_id: str) -> Response:
    async def give(tx: Tx, actor: Actor) -> None:
        await agents.find(tx, actor, agent_id, "writer", lock=True)
        # A user's own comment may have come since the page was opened.
        theirs = {"comment": (await runs.get(tx, actor, agent_id, run_id)).comment}
        mine = merged(ctx.form, ctx.form.texts("comment"), theirs)
        new = NewFeedback.model_validate(ctx.form.given("good") | theirs | mine | {"run_id": run_id})
        await feedback.give(tx, actor, agent_id, new)

    await ctx.write(give)
    return ctx.go(agent_url(agent_id, "runs", run_id), phrase("The rating is saved."))


@router.get("/runs/{run_id}")
async def find_run(ctx: Context, run_id: str) -> Response:
    """A delegated run, or one in a proposal's evidence, may be another agent's."""
    return ctx.go(agent_url(await ctx.read(overview.agent_of_run, run_id), "runs", run_id))


@router.post(_OF_AGENT + "/{run_id}/cancel")
async def cancel(ctx: Context, agent_id: str, run_id: str) -> Response:
    await ctx.write(runs.cancel, agent_id, run_id)
    return ctx.go(agent_url(agent_id, "runs", run_id))


@router.get(_OF_AGENT + "/{run_id}/case")
async def save_page(ctx: Context, agent: TheAgent, run_id: str) -> Response:
    preview = await ctx.read(saved_runs.preview, agent.id, run_id, SaveRun())
    return await ctx.page("runs/save.html", agent=agent, run_id=run_id, case=preview.case, gaps=preview.gaps)


@router.post(_OF_AGENT + "/{run_id}/case")
async def save_run(ctx: Context, agent_id: str, run_id: str) -> Response:
    confirmed, phrases = ctx.form.each("expect_tools"), ctx.form.filled("must_contain")
    rows = [row.cells("rubrics", "quotation") for row in ctx.form.groups("rubrics") if row.filled("rubrics")]
    checks = [Check(type="judge", value=rubrics.joined(*row)) for row in rows]
    given = SaveRun(
        expect_tools=confirmed,
        must_contain=phrases,
        checks=checks,
        vars=_variables(ctx.form),
        fit_files=True,
    )
    case = await ctx.write(saved_runs.save, agent_id, run_id, given)
    address = agent_url(agent_id, "evaluation-suite", "case", name=case.name, run=run_id)
    return ctx.go(address, phrase("The case is saved."))
