"""The wizard, which makes an agent from a description, and Rebuild, which drafts an existing one again."""

from fastapi import APIRouter, Response

from api.web.context import Context, OwnAgent, PageContext
from api.web.forms import agent_form
from api.web.forms.posted import Values, fingerprint, touched
from api.web.rendering import agent_url, url
from domain.agents.agents import AgentFields, NewAgent
from domain.agents.drafts import Draft, NewDraft
from domain.agents.rebuilds import Acceptance
from domain.errors import Invalid
from domain.messages import phrase
from domain.suites.generations import topics_of
from services.agents import agents, drafts

router = APIRouter()


@router.get("/new")
async def describe(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    return await ctx.page("agents/describe.html", draft=None)


@router.get("/new/blank")
async def blank_form(ctx: Context) -> Response:
    ctx.actor.require_role("writer")
    values = agent_form.shown(AgentFields(name="unnamed")) | {"name": ""}
    return await ctx.page("agents/review.html", draft=None, values=values, seen="", kept=[])


@router.post("/drafts")
async def start_draft(ctx: Context) -> Response:
    if not ctx.form.text("description").strip():
        raise Invalid("Describe the agent first. One sentence will do.")
    new = NewDraft.model_validate(ctx.form.given("description", "provider", "model"))
    return ctx.go(url("drafts", (await ctx.write(drafts.start, new, ctx.origin(new))).id))


@router.get("/drafts/{draft_id}")
async def review(ctx: Context, draft_id: str) -> Response:
    draft = await ctx.read(drafts.get, draft_id)
    if draft.base:
        return ctx.go(agent_url(draft.base.id, "rebuilds", draft.id))
    if draft.status != "completed":
        return await ctx.page("agents/describe.html", draft=draft)
    return await _review(ctx, draft, {})


@router.post("/new")
async def create(ctx: Context) -> Response:
    form = ctx.form
    mine = {name: value for name, value in agent_form.typed(form).items() if name in agent_form.DRAFTED}
    if form.filled("answer"):
        return await _redraft(ctx, touched(form, mine))
    if form.text("action") == "answer":
        raise Invalid("Answer at least one question first.")
    new = NewAgent.model_validate(agent_form.as_edit(mine) | form.given("draft_id", "provider"))
    agent = await ctx.write(agents.create, new)
    # The last step offers to write cases, if the agent has anything to write them for.
    address = agent_url(agent.id, "suggestions") if topics_of(agent) else agent_url(agent.id)
    return ctx.go(address, phrase("The agent is created."))


async def _redraft(ctx: PageContext, by_hand: Values) -> Response:
    """The page reposts its form while this returns 202, so the last request still has the user's edits."""
    first = await ctx.read(drafts.get, ctx.form.text("draft_id"))
    answered = zip(first.questions, ctx.form.each("answer"), strict=False)
    parts = [
        first.request.description,
        *(f"{each.question}\n{answer}" for each, answer in answered if answer.strip()),
    ]
    new = NewDraft.model_validate(
        first.request.model_dump() | {"description": "\n\n".join(parts), "final": True}
    )
    started = await ctx.write(drafts.start, new, ctx.origin(new))
    draft = await ctx.wait(1, drafts.get, started.id)
    if draft.status != "completed":
        return ctx.fragment("agents/redrafting.html", 202 if draft.status == "running" else 502, draft=draft)
    return await _review(ctx, draft, by_hand)


async def _review(ctx: PageContext, draft: Draft, by_hand: Values) -> Response:
    suggested = {"sandbox_profile": draft.suggested.sandbox or "standard", "model": draft.request.model}
    values = agent_form.shown(draft.fields()) | suggested
    kept = [field.partition(".")[0] for field in by_hand]
    return await ctx.page(
        "agents/review.html", draft=draft, values=values | by_hand, seen=fingerprint(values), kept=kept
    )


@router.post("/agents/{agent_id}/rebuilds")
async def start_rebuild(ctx: Context, agent_id: str) -> Response:
    new = NewDraft.model_validate(
        ctx.form.given("description", "provider", "model") | {"agent_id": agent_id, "final": True}
    )
    draft = await ctx.write(drafts.start, new, ctx.origin(new))
    return ctx.go(agent_url(agent_id, "rebuilds", draft.id))


@router.get("/agents/{agent_id}/rebuilds/{draft_id}")
async def rebuild(ctx: Context, agent: OwnAgent, draft_id: str) -> Response:
    return await ctx.page("agents/rebuild.html", agent=agent, draft=await ctx.read(drafts.get, draft_id))


@router.post("/agents/{agent_id}/rebuilds/{draft_id}")
async def accept_rebuild(ctx: Context, agent_id: str, draft_id: str) -> Response:
    choice = Acceptance.model_validate({"fields": ctx.form.each("fields")} | ctx.form.given("hand_written"))
    await ctx.write(drafts.accept_rebuild, agent_id, draft_id, choice)
    return ctx.go(agent_url(agent_id), phrase("Saved."))
