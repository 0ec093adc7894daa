from typing import Any, NamedTuple

from fastapi import APIRouter, Response

from api.web.context import Context
from domain.access.events import ADMINS_ONLY, Event, EventQuery, page_of
from domain.agents.diffs import changed_fields
from domain.messages import phrase
from domain.paging import Paging
from services.access import events, users

router = APIRouter()

_FILTERS = ("actor", "agent_id", "type", "since", "until")
# What a row says beside its changes, in this order. The rest of an event's data is for programs.
_FACTS = {
    "subject": phrase("User"),
    "name": phrase("Name"),
    "id": phrase("Id"),
    "webhook_id": phrase("Webhook"),
    "version": phrase("Version"),
    "agent_version": phrase("Version"),
    "base_version": phrase("Base"),
    "against": phrase("Base"),
    "source": phrase("Source"),
    "verdict": phrase("Verdict"),
    "passed": phrase("Passed"),
    "failed": phrase("Failed"),
    "errors": phrase("Errors"),
    "added": phrase("Cases added"),
    "changed": phrase("Cases changed"),
    "removed": phrase("Cases removed"),
    "written": phrase("Cases"),
    "models": phrase("Models"),
    "recommended": phrase("Recommended"),
    "automatic": phrase("Automatic"),
    "dry_run": phrase("Dry run"),
    "hours": phrase("Hours to switch over"),
    "issuer": phrase("Identity provider"),
    "reason": phrase("Reason"),
    "cause": phrase("Reason"),
}
# The two halves of a type. One that is missing here is shown as it is.
_FAMILIES = {
    "agent": phrase("Agent"),
    "agent.suite": phrase("Cases"),
    "agent.suggestions": phrase("Suggested cases"),
    "agent.generation": phrase("Writing cases"),
    "agent.evaluation": phrase("Evaluation"),
    "agent.comparison": phrase("Comparison"),
    "agent.verdict": phrase("Verdict"),
    "agent.model_comparison": phrase("Comparison of models"),
    "agent.coverage": phrase("Coverage"),
    "agent.definition": phrase("Proposal"),
    "agent.improvement": phrase("Improvement"),
    "agent.label": phrase("A person's grade"),
    "agent.scoring": phrase("Scoring a judge"),
    "run": phrase("Run"),
    "agent.feedback": phrase("Feedback"),
    "agent.monitoring": phrase("Judging of runs"),
    "agent.production": phrase("Production"),
    "skill": phrase("Skill"),
    "note": phrase("Note"),
    "mcp_server": phrase("MCP server"),
    "workspace": phrase("Workspace"),
    "user": phrase("User"),
    "org_unit": phrase("Org unit"),
    "webhook": phrase("Webhook"),
    "erasure": phrase("Erasure"),
    "retention": phrase("Retention"),
}
_ACTIONS = {
    "created": phrase("created"),
    "updated": phrase("changed"),
    "edited": phrase("changed"),
    "deleted": phrase("deleted"),
    "released": phrase("released"),
    "started": phrase("started"),
    "completed": phrase("completed"),
    "failed": phrase("failed to finish"),
    "cancelled": phrase("cancelled"),
    "turn_limit": phrase("out of turns"),
    "version": phrase("on a version"),
    "proposal": phrase("on a proposal"),
    "check": phrase("on an unsaved change"),
    "proposed": phrase("filed"),
    "rebased": phrase("rebased"),
    "amended": phrase("amended"),
    "commented": phrase("commented on"),
    "applied": phrase("applied"),
    "rejected": phrase("rejected"),
    "signal_ignored": phrase("a signal was ignored"),
    "accepted": phrase("accepted"),
    "dropped": phrase("dropped"),
    "given": phrase("given"),
    "withdrawn": phrase("withdrawn"),
    "good": phrase("good"),
    "bad": phrase("bad"),
    "worse": phrase("a version does worse"),
    "token_issued": phrase("a token was issued"),
    "signed_in": phrase("signed in"),
    "token_revoked": phrase("a token was revoked"),
    "tokens_revoked": phrase("tokens were revoked"),
    "secret_rotated": phrase("a new secret"),
    "tested": phrase("a test was sent"),
    "resent": phrase("a delivery was sent again"),
}


class Row(NamedTuple):
    event: Event
    title: tuple[str, str] | None
    link: str | None
    changes: list[tuple[str, Any, Any]]
    is_one_sided: bool
    """Something was made or removed."""
    omitted: list[str]
    facts: list[tuple[str, str, Any]]
    """The label, the key and the value of each."""


def row(event: Event) -> Row:
    (family, _, action), data = event.type.rpartition("."), event.data
    title = (_FAMILIES[family], _ACTIONS[action]) if family in _FAMILIES and action in _ACTIONS else None
    before, after = data.get("before") or {}, data.get("after") or {}
    # An event of an earlier release, or one whose values the reader may not see, only names the fields.
    omitted = data.get("omitted", []) if "after" in data else data.get("fields", data.get("omitted", []))
    facts = [
        (label, name, data[name])
        for name, label in _FACTS.items()
        if data.get(name) and name not in before | after
    ]
    changes = list(changed_fields(before, after))
    return Row(event, title, page_of(event), changes, not (before and after), omitted, facts)


@router.get("/journal")
async def journal_page(ctx: Context) -> Response:
    # The form sends its blank fields too.
    given = {name: text.strip() for name, text in ctx.browser.request.query_params.items() if text.strip()}
    asked = {name: given[name] for name in _FILTERS if name in given}
    query = EventQuery.model_validate(asked | {"cursor": given.get("cursor")})
    found = await ctx.write(events.page, query)
    hidden = () if ctx.actor.has_role("admin") else ADMINS_ONLY
    return await ctx.page(
        "journal.html",
        found=found,
        rows=list(map(row, found.items)),
        asked=asked,
        families={f"{name}.": label for name, label in _FAMILIES.items() if f"{name}." not in hidden},
        units={unit.id: unit.name for unit in (await ctx.read(users.unit_page, Paging(limit=1000))).items},
    )
