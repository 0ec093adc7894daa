"""Having a model write cases, and going through them."""

from fastapi import APIRouter, Response

from api.web.context import Context, OwnAgent, PageContext, TheAgent
from api.web.forms import suggestion_form
from api.web.forms.edits import as_seen, merged
from api.web.forms.posted import Form
from api.web.rendering import agent_url
from domain.access.actors import Actor
from domain.errors import Invalid
from domain.messages import phrase
from domain.paging import Cursor
from domain.suites.generations import MOST_CASES, NewGeneration, find_rules, topics_of
from domain.suites.suggestions import Decided, Selection, SuggestionQuery
from services.agents import agents
from services.runtime.backend import Tx
from services.suites import generations, suggestions, suites

router = APIRouter(prefix="/agents/{agent_id}")


@router.get("/suggestions")
async def suggestions_page(ctx: Context, agent: TheAgent, cursor: Cursor | None = None) -> Response:
    # First, so that a generation which is shown as ended is shown with all its cases.
    generation = await ctx.read(generations.latest, agent.id)
    found = await ctx.read(suggestions.page, agent.id, SuggestionQuery(cursor=cursor, limit=100))
    return await ctx.page(
        "suites/suggestions.html",
        agent=agent,
        generation=generation,
        found=found,
        waiting=await ctx.read(suggestions.count_pending, agent.id),
        suite=await ctx.read(suites.summary, agent.id),
        topics=topics_of(agent),
        current=find_rules(agent, [each.case.rule for each in found.items]),
        most=MOST_CASES,
    )


@router.post("/suggestions")
async def generate(ctx: Context, agent_id: str) -> Response:
    rules = ctx.form.each("rule")
    if ctx.form.text("choosing") and not rules:
        raise Invalid("Choose what to write cases for.")
    new = NewGeneration.model_validate(
        ctx.form.given("count", "provider", "model") | {"rules": rules or None}
    )
    await ctx.write(generations.start, agent_id, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "suggestions"))


@router.post("/generations/{generation_id}/cancel")
async def cancel(ctx: Context, agent_id: str, generation_id: str) -> Response:
    await ctx.write(generations.cancel, agent_id, generation_id)
    return ctx.go(agent_url(agent_id, "suggestions"))


@router.post("/suggestions/accept")
async def accept(ctx: Context, agent_id: str) -> Response:
    return await _after_accepting(
        ctx, agent_id, await ctx.write(suggestions.accept, agent_id, _selection(ctx))
    )


@router.post("/suggestions/drop")
async def drop(ctx: Context, agent_id: str) -> Response:
    decided = await ctx.write(suggestions.drop, agent_id, _selection(ctx))
    notice = phrase("Dropped.")
    if "accepted" in decided.already.values():
        notice = phrase("Some had already been accepted, and stay in the suite.")
    return ctx.go(agent_url(agent_id, "suggestions"), notice)


def _selection(ctx: PageContext) -> Selection:
    """A button names its own suggestions, or else means the ticked ones. Never any that were not shown."""
    if not (ids := ctx.form.text("ids").split() or ctx.form.each("ticked")):
        raise Invalid("Tick at least one suggestion first.")
    return Selection(ids=ids)


async def _after_accepting(ctx: PageContext, agent_id: str, decided: Decided) -> Response:
    notice = phrase("Added to the suite.")
    if "dropped" in decided.already.values():
        notice = phrase("Some had already been dropped, and were not added.")
    has_more = await ctx.read(suggestions.count_pending, agent_id)
    return ctx.go(agent_url(agent_id, "suggestions" if has_more else "evaluation-suite"), notice)


@router.get("/suggestions/{suggestion_id}")
async def suggestion_page(ctx: Context, agent: OwnAgent, suggestion_id: str) -> Response:
    suggestion = await ctx.read(suggestions.get, agent.id, suggestion_id)
    values = suggestion_form.shown(suggestion.case)
    return await ctx.page(
        "suites/suggestion.html", agent=agent, suggestion=suggestion, values=values, seen=as_seen(values)
    )


@router.post("/suggestions/{suggestion_id}")
async def save(ctx: Context, agent_id: str, suggestion_id: str) -> Response:
    await ctx.write(_change, agent_id, suggestion_id, ctx.form)
    if ctx.form.text("action") != "accept":
        return ctx.go(agent_url(agent_id, "suggestions"), phrase("Saved."))
    decided = await ctx.write(suggestions.accept, agent_id, Selection(ids=[suggestion_id]))
    return await _after_accepting(ctx, agent_id, decided)


async def _change(tx: Tx, actor: Actor, agent_id: str, suggestion_id: str, form: Form) -> None:
    """Merges under the agent's lock."""
    await agents.find_to_change(tx, actor, agent_id)
    theirs = (await suggestions.get(tx, actor, agent_id, suggestion_id)).case
    changes = merged(form, suggestion_form.typed(form), suggestion_form.shown(theirs))
    await suggestions.edit(tx, actor, agent_id, suggestion_id, suggestion_form.edited(theirs, changes))
