"""The wizard, which makes an agent from a description, and Rebuild, which drafts an existing one again."""

from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Response

from api.web.context import Context, OwnAgent, PageContext
from api.web.forms import agent_form
from api.web.forms.edits import as_seen, combined, touched
from api.web.forms.posted import Values
from api.web.rendering import agent_url, url
from domain.agents.agents import AgentFields, NewAgent
from domain.agents.drafting import cautious
from domain.agents.drafts import Draft, HandEdits, NewDraft
from domain.agents.overruling import Overruled, overruled
from domain.agents.rebuilds import Acceptance, overruled_in
from domain.errors import Conflict, Invalid
from domain.merging import Choice, Clash, are_alike
from domain.messages import phrase
from domain.suites.generations import topics_of
from services.agents import agents, drafts
from services.runtime.repeats import create_once

router = APIRouter()

_BLANK = cautious(AgentFields(name="unnamed"))


@router.get("/new")
async def describe(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    return await ctx.page("agents/describe.html", draft=None)


@router.get("/new/blank")
async def blank_form(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    return await _form(ctx, agent_form.shown(_BLANK) | {"name": ""}, {}, draft=None, attempt=None, kept=[])


@router.get("/new/prompt")
async def prompt_form(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    return await ctx.page("agents/bring.html")


@router.post("/new/prompt")
async def create_from_prompt(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    if not ctx.form.text("system_prompt").strip():
        raise Invalid("Paste the agent's prompt first.")
    typed = agent_form.typed(ctx.form, ("name", "system_prompt", "model"))
    new = NewAgent.model_validate(_BLANK.model_dump(include={"definition", "sandbox_profile"}) | typed)
    agent = await ctx.write(create_once, ctx.form.text("once"), new, partial(agents.create, new=new))
    return ctx.go(agent_url(agent.id, "evaluation-suite"), phrase("The agent is created."))


@router.post("/drafts")
async def start_draft(ctx: Context) -> Response:
    if not ctx.form.text("description").strip():
        raise Invalid("Describe the agent first. One sentence will do.")
    return await _start(ctx, ctx.form.given("description", "provider", "model"))


async def _start(ctx: PageContext, request: Values, edits: HandEdits | None = None) -> Response:
    new = NewDraft.model_validate(request)
    return ctx.go(_address(await ctx.write(drafts.start, new, ctx.origin([new, edits]), edits)))


def _address(draft: Draft) -> str:
    return agent_url(draft.base.id, "rebuilds", draft.id) if draft.base else url("drafts", draft.id)


@router.post("/drafts/{draft_id}/cancel")
async def cancel(ctx: Context, draft_id: str) -> Response:
    with suppress(Conflict):  # It has just ended, and its page says how.
        await ctx.write(drafts.cancel, draft_id)
    return ctx.go(_address(await ctx.read(drafts.get, draft_id)))


@router.get("/drafts/{draft_id}")
async def review(ctx: Context, draft_id: str) -> Response:
    attempt = await ctx.read(drafts.get, draft_id)
    is_complete, edits = attempt.status == "completed", attempt.edits
    if attempt.base:
        return ctx.go(_address(attempt))
    if attempt.status == "running" or not (is_complete or edits):
        return await ctx.page("agents/describe.html", draft=attempt)
    # Answers that led to no draft are shown again, in the form of the one that asked for them.
    asking = await ctx.read(drafts.get, edits.draft_id) if edits else attempt
    draft, by_hand = attempt if is_complete else asking, edits.values if edits else {}
    changes = combined(_drafted(asking), by_hand, _drafted(draft), _for_the_user)
    kept = [field.partition(".")[0] for field in by_hand]
    return await _form(ctx, _drafted(draft), changes, draft=draft, attempt=attempt, kept=kept)


def _drafted(draft: Draft) -> Values:
    asked = draft.request
    return agent_form.shown(cautious(draft.fields(), asked.description, asked.answers)) | {
        "model": asked.model
    }


def _for_the_user(clash: Clash) -> Choice:
    """A hand edit stands. The model's rule may hold an answer, so it stays unless its like was removed."""
    if clash.kind != "item" or clash.path == ("description",) or clash.theirs is None:
        return "mine"
    return "mine" if clash.mine is None and are_alike(clash.base, clash.theirs) else "both"


async def _form(ctx: PageContext, base: Values, changes: Values, **about: object) -> Response:
    values = base | changes
    return await ctx.page(
        "agents/review.html", values=values, seen=as_seen(base), overruled=_overruled(values), **about
    )


def _overruled(values: Values) -> Overruled:
    return overruled(_BLANK.edited(agent_form.as_edit({name: values[name] for name in agent_form.ACCESS})))


@router.post("/new/preview")
async def preview(ctx: Context) -> Response:
    values = agent_form.typed(ctx.form, agent_form.ACCESS)
    return ctx.fragment("agents/preview.html", fields=None, overruled=_overruled(values))


@router.post("/new")
async def create(ctx: Context) -> Response:
    form = ctx.form
    mine = agent_form.typed(form, agent_form.DRAFTED)
    if form.filled("answer"):
        return await _redraft(ctx, touched(form, mine))
    if form.text("action") == "answer":
        raise Invalid("Answer at least one question first.")
    new = NewAgent.model_validate(agent_form.as_edit(mine) | form.given("draft_id", "provider"))
    agent = await ctx.write(create_once, form.text("once"), new, partial(agents.create, new=new))
    # The last step offers to write cases, if the agent has anything to write them for.
    address = agent_url(agent.id, "suggestions") if topics_of(agent) else agent_url(agent.id)
    return ctx.go(address, phrase("The agent is created."))


async def _redraft(ctx: PageContext, by_hand: Values) -> Response:
    asking = await ctx.read(drafts.get, ctx.form.text("draft_id"))
    answered = zip(asking.questions, ctx.form.each("answer"), strict=False)
    answers = [{"question": each.question, "answer": answer} for each, answer in answered if answer.strip()]
    request = asking.request.model_dump() | {"answers": [*asking.request.answers, *answers], "final": True}
    return await _start(ctx, request, HandEdits(draft_id=asking.id, values=by_hand))


@router.post("/agents/{agent_id}/rebuilds")
async def start_rebuild(ctx: Context, agent_id: str) -> Response:
    given = ctx.form.given("description", "provider", "model")
    return await _start(ctx, given | {"agent_id": agent_id, "final": True})


@router.get("/agents/{agent_id}/rebuilds/{draft_id}")
async def rebuild(ctx: Context, agent: OwnAgent, draft_id: str) -> Response:
    draft = await ctx.read(drafts.get, draft_id)
    return await ctx.page(
        "agents/rebuild.html", agent=agent, draft=draft, overruled=overruled_in(agent, draft.capabilities)
    )


@router.post("/agents/{agent_id}/rebuilds/{draft_id}")
async def accept_rebuild(ctx: Context, agent_id: str, draft_id: str) -> Response:
    choice = Acceptance.model_validate({"fields": ctx.form.each("fields")} | ctx.form.given("hand_written"))
    await ctx.write(drafts.accept_rebuild, agent_id, draft_id, choice)
    return ctx.go(agent_url(agent_id), phrase("Saved."))
