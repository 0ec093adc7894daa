from fastapi import APIRouter, Response

from api.web.agents import After
from api.web.forms import fingerprint, merged
from api.web.languages import phrase
from api.web.rendering import agent_url
from api.web.visit import TheAgent, Visit, Visiting
from domain.agents import Agent
from domain.proposals import Action, NewProposal, ProposalQuery, ProposalStatus, ProposedRules, Reason
from domain.versions import changes
from services import comparisons, overview, proposals, suites, versions

router = APIRouter()
_OF_AGENT = "/agents/{agent_id}/proposals"


@router.get("/proposals")
async def inbox(visit: Visiting, status: ProposalStatus = "pending", cursor: After = None) -> Response:
    return await _list(visit, None, ProposalQuery(status=status, cursor=cursor, limit=25))


@router.get(_OF_AGENT)
async def agent_proposals(
    visit: Visiting, agent: TheAgent, status: ProposalStatus | None = None, cursor: After = None
) -> Response:
    return await _list(visit, agent, ProposalQuery(status=status, cursor=cursor, limit=25))


async def _list(visit: Visit, agent: Agent | None, query: ProposalQuery) -> Response:
    found = await visit.read(proposals.page, agent.id if agent else None, query)
    standings = await visit.read(overview.standings, found.items)
    return await visit.page("proposals.html", agent=agent, found=found, standings=standings, query=query)


@router.get(_OF_AGENT + "/new")
async def proposal_form(visit: Visiting, agent: TheAgent) -> Response:
    visit.actor.require_role("writer")
    return await visit.page("propose.html", agent=agent, seen=fingerprint(_proposable(agent)))


@router.post(_OF_AGENT)
async def propose(visit: Visiting, agent: TheAgent) -> Response:
    form, theirs = visit.form, _proposable(agent)
    mine = {
        name: form.filled(name) if name in ProposedRules.model_fields else form.text(name) for name in theirs
    }
    change = merged(form, mine, theirs)
    rules = {name: change.pop(name) for name in ProposedRules.model_fields if name in change}
    told = form.texts("problem", "change", "effect") | {"evidence": form.filled("evidence") or None}
    new = NewProposal.model_validate(told | change | {"definition": rules})
    proposal = await visit.write(proposals.file, agent.id, new, visit.origin(new))
    return visit.go(agent_url(agent.id, "proposals", proposal.id), phrase("The proposal is filed."))


def _proposable(agent: Agent) -> dict[str, object]:
    if agent.is_hand_written:
        return {"description": agent.description, "prompt": agent.prompt.text}
    return {"description": agent.description} | agent.definition.model_dump(
        include={*ProposedRules.model_fields}
    )


@router.get(_OF_AGENT + "/{proposal_id}")
async def proposal_page(visit: Visiting, agent: TheAgent, proposal_id: str) -> Response:
    proposal = await visit.read(proposals.get, agent.id, proposal_id)
    base = await visit.read(versions.get, agent.id, proposal.base_version)
    proposed = {"description": proposal.description, "definition": proposal.definition}
    if proposal.prompt and not proposal.definition.prompt_override:
        proposed["system_prompt"] = proposal.prompt
    measured = proposal.comparison_id
    return await visit.page(
        "proposal.html",
        agent=agent,
        proposal=proposal,
        changes=changes(base, base.model_copy(update=proposed)),
        comparison=await visit.read(comparisons.get, agent.id, measured) if measured else None,
        suite=await visit.read(suites.summary, agent.id),
    )


@router.post(_OF_AGENT + "/{proposal_id}/rebase")
async def rebase(visit: Visiting, agent_id: str, proposal_id: str) -> Response:
    await visit.write(proposals.rebase, agent_id, proposal_id)
    return visit.go(
        agent_url(agent_id, "proposals", proposal_id), phrase("The proposal is based on the latest version.")
    )


@router.post(_OF_AGENT + "/{proposal_id}/{action}")
async def decide(visit: Visiting, agent_id: str, proposal_id: str, action: Action) -> Response:
    await visit.write(
        proposals.decide, agent_id, proposal_id, action, Reason(**visit.form.given("reason")).reason
    )
    notice = phrase("The proposal is applied.") if action == "apply" else phrase("The proposal is rejected.")
    return visit.go(agent_url(agent_id, "proposals", proposal_id), notice)
