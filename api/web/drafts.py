"""The wizard, which makes an agent from a description, and Rebuild, which drafts an existing one again."""

from fastapi import APIRouter, Response

from api.web import agent_form
from api.web.forms import Values, fingerprint, touched
from api.web.languages import phrase
from api.web.rendering import agent_url, url
from api.web.visit import OwnAgent, Visit, Visiting
from domain.agents import AgentFields, NewAgent
from domain.drafts import Draft, NewDraft
from domain.errors import Invalid
from domain.rebuilds import Acceptance
from services import agents, drafts, rebuilds

router = APIRouter()


@router.get("/new")
async def describe(visit: Visiting) -> Response:
    visit.actor.require_role("writer")
    return await visit.page("describe.html", draft=None)


@router.get("/new/blank")
async def blank_form(visit: Visiting) -> Response:
    visit.actor.require_role("writer")
    values = agent_form.shown(AgentFields(name="unnamed")) | {"name": ""}
    return await visit.page("review.html", draft=None, values=values, seen="", kept=[])


@router.post("/drafts")
async def start_draft(visit: Visiting) -> Response:
    if not visit.form.text("description").strip():
        raise Invalid("Describe the agent first. One sentence will do.")
    new = NewDraft.model_validate(visit.form.given("description", "provider", "model"))
    return visit.go(url("drafts", (await visit.write(drafts.start, new, visit.origin(new))).id))


@router.get("/drafts/{draft_id}")
async def review(visit: Visiting, draft_id: str) -> Response:
    draft = await visit.read(drafts.get, draft_id)
    if draft.base:
        return visit.go(agent_url(draft.base.id, "rebuilds", draft.id))
    if draft.status != "completed":
        return await visit.page("describe.html", draft=draft)
    return await _review(visit, draft, {})


@router.post("/new")
async def create(visit: Visiting) -> Response:
    form = visit.form
    mine = {name: value for name, value in agent_form.typed(form).items() if name in agent_form.DRAFTED}
    if form.filled("answer"):
        return await _redraft(visit, touched(form, mine))
    if form.text("action") == "answer":
        raise Invalid("Answer at least one question first.")
    new = NewAgent.model_validate(agent_form.as_edit(mine) | form.given("draft_id", "provider"))
    agent = await visit.write(agents.create, new)
    return visit.go(agent_url(agent.id), phrase("The agent is created."))


async def _redraft(visit: Visit, by_hand: Values) -> Response:
    """The page sends its form again while this answers 202, so what the user edited is at hand at the end."""
    first = await visit.read(drafts.get, visit.form.text("draft_id"))
    answered = zip(first.questions, visit.form.each("answer"), strict=False)
    told = [
        first.request.description,
        *(f"{each.question}\n{said}" for each, said in answered if said.strip()),
    ]
    new = NewDraft.model_validate(
        first.request.model_dump() | {"description": "\n\n".join(told), "final": True}
    )
    started = await visit.write(drafts.start, new, visit.origin(new))
    draft = await visit.wait(1, drafts.get, started.id)
    if draft.status != "completed":
        return visit.fragment("redrafting.html", 202 if draft.status == "running" else 502, draft=draft)
    return await _review(visit, draft, by_hand)


async def _review(visit: Visit, draft: Draft, by_hand: Values) -> Response:
    suggested = {"sandbox_profile": draft.suggested.sandbox or "standard", "model": draft.request.model}
    values = agent_form.shown(draft.fields()) | suggested
    kept = [field.partition(".")[0] for field in by_hand]
    return await visit.page(
        "review.html", draft=draft, values=values | by_hand, seen=fingerprint(values), kept=kept
    )


@router.post("/agents/{agent_id}/rebuilds")
async def start_rebuild(visit: Visiting, agent_id: str) -> Response:
    new = NewDraft.model_validate(
        visit.form.given("description", "provider", "model") | {"agent_id": agent_id, "final": True}
    )
    draft = await visit.write(drafts.start, new, visit.origin(new))
    return visit.go(agent_url(agent_id, "rebuilds", draft.id))


@router.get("/agents/{agent_id}/rebuilds/{draft_id}")
async def rebuild(visit: Visiting, agent: OwnAgent, draft_id: str) -> Response:
    return await visit.page("rebuild.html", agent=agent, draft=await visit.read(drafts.get, draft_id))


@router.post("/agents/{agent_id}/rebuilds/{draft_id}")
async def accept_rebuild(visit: Visiting, agent_id: str, draft_id: str) -> Response:
    choice = Acceptance.model_validate(
        {"fields": visit.form.each("fields")} | visit.form.given("hand_written")
    )
    await visit.write(rebuilds.accept, agent_id, draft_id, choice)
    return visit.go(agent_url(agent_id), phrase("Saved."))
