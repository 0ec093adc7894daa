"""Who may use each route and each page. tests/integration/access/test_access.py holds the service to it.

By `Rule()`, a GET is for whoever sees the thing in its path, and any other method is for writers of that
thing's own unit. A page has the rule of the route with its method and path, unless PAGE_RULES gives another.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fastapi.routing import iter_route_contexts

from api.app import create_app
from api.caller import PREFIX
from api.web.app import create_pages
from tests.things import CASE, MARK, Things, fresh_name


def served_by(app):
    found = iter_route_contexts(app.routes)
    return [
        f"{method} {each.path_format}" for each in found for method in each.methods or () if method != "HEAD"
    ]


OPEN = {
    *(f"GET /{path}" for path in ("healthz", "readyz", "openapi.json", "language")),
    *("GET /sign-in", "POST /sign-in", "GET /sign-in/provider", "GET /sign-in/callback"),
}
"""They need no sign-in."""
UNPREFIXED = {"GET /metrics", "POST /v1/traces"}
ROUTES = [each.replace(PREFIX, "") for each in served_by(create_app()) if each not in OPEN]
PAGES = [each for each in served_by(create_pages()) if each not in OPEN]


@dataclass
class Rule:
    body: dict | Callable[[Things], dict] | None = None
    role: str | None = None
    human: bool = False
    only_uses: bool = False
    """It leaves the thing in its path as it is, so seeing that is enough."""
    private: bool = False
    """Only the writers of its own unit see it."""
    owners_only: bool = False
    """A page that is no use to those who may not change the thing."""
    is_bound: bool = False
    """Its form names something of a unit, though its path does not."""
    for_no_unit: bool = False
    """It covers every unit, so it is for admins and for users of none."""


AGENT = "/agents/{agent_id}"
SUITE = f"{AGENT}/evaluation-suite"
EVALUATION = f"{AGENT}/evaluations/{{evaluation_id}}"
LABEL = f"{EVALUATION}/cases/{{sample}}/labels/{{check}}"
WHY = {"problem": "Long.", "change": "A rule.", "effect": "Short."}


def plain(method, under, paths):
    return {f"{method} {under}{path.rstrip('.')}": Rule() for path in paths.split()}


def job(collection, parameter):
    one = f"{AGENT}/{collection}/{{{parameter}}}"
    return plain("GET", "", f"{AGENT}/{collection} {one}") | plain("POST", one, "/cancel")


RULES = {
    **plain("GET", "", "/me /org-units /tokens /events /events/stream /usage /traffic /proposals"),
    **plain("GET", "", "/agents /agents/builtins /skills /skills/{name} /knowledge /knowledge/{note_id}"),
    **plain("GET", "", "/mcp-servers /mcp-servers/{name} /workspaces /workspaces/{name}"),
    **plain("GET", AGENT, ". /prompt /lint /releases /evolution /monitoring /labels /judges"),
    **plain("GET", AGENT, "/versions /versions/{number} /versions/{number}/diff /runs/{run_id}/transcript"),
    **plain("GET", AGENT, "/proposals /proposals/{proposal_id} /suggestions /suggestions/{suggestion_id}"),
    **plain("GET", AGENT, "/comparisons/{comparison_id}/agreement /proposals/{proposal_id}/comments"),
    **plain("GET", AGENT, "/model-comparisons/{model_comparison_id}/agreement"),
    **plain("GET", EVALUATION, "/cases /cases/{sample}/labels /tags /report /unlabelled /agreement"),
    **plain("GET", SUITE, ". /cases /cases/{name} /export /revisions"),
    **plain("GET", f"{SUITE}/revisions/{{revision}}", ". /cases /export /diff"),
    **plain("POST", "", "/agents/builtins/{slug}"),
    **plain("POST", AGENT, "/versions/{number}/restore /proposals/{proposal_id}/rebase"),
    **plain("POST", AGENT, "/runs/{run_id}/case /runs/{run_id}/case/preview"),
    **plain("POST", SUITE, "/revisions/{revision}/restore"),
    **plain("DELETE", "", f"/skills/{{name}} /knowledge/{{note_id}} {SUITE}/cases/{{name}}"),
    **job("evaluations", "evaluation_id"),
    **job("comparisons", "comparison_id"),
    **job("model-comparisons", "model_comparison_id"),
    **job("improvements", "improvement_id"),
    **job("coverage", "coverage_id"),
    **job("scorings", "scoring_id"),
    **job("generations", "generation_id"),
    **job("runs", "run_id"),
    "GET /metrics": Rule(for_no_unit=True),
    "POST /v1/traces": Rule({"resourceSpans": []}),
    "POST /tokens": Rule(role="reader"),
    "DELETE /tokens/{token_id}": Rule(role="reader"),
    "GET /users/{subject}": Rule(role="admin"),
    "GET /users/{subject}/tokens": Rule(role="admin"),
    "DELETE /users/{subject}/tokens/{token_id}": Rule(role="admin"),
    "POST /agents": Rule({"name": "New"}),
    "POST /agents/draft": Rule(lambda things: {"description": "New", "model": things.drafter}),
    "GET /agents/drafts/{draft_id}": Rule(private=True),
    "POST /agents/drafts/{draft_id}/cancel": Rule(private=True),
    f"POST {AGENT}/reset": Rule(human=True),
    f"PUT {AGENT}": Rule({"name": MARK}),
    f"DELETE {AGENT}": Rule(role="operator", human=True),
    f"POST {AGENT}/preview": Rule({}, role="reader", only_uses=True),
    f"POST {AGENT}/rebuilds/{{draft_id}}/accept": Rule({"fields": ["constraints"]}),
    f"POST {AGENT}/releases": Rule({"version": 3, "reason": MARK}, role="operator", human=True),
    f"POST {AGENT}/rollback": Rule(role="operator", human=True),
    f"PUT {SUITE}": Rule({"cases": [CASE]}),
    f"POST {SUITE}/apply": Rule({"cases": [CASE]}),
    f"POST {SUITE}/import": Rule({"cases": [CASE]}),
    f"POST {SUITE}/cases": Rule(CASE | {"name": "another"}),
    f"PUT {SUITE}/cases/{{name}}": Rule(CASE),
    f"POST {AGENT}/suggestions": Rule({"count": 1}),
    f"POST {AGENT}/suggestions/accept": Rule({"all": True}, human=True),
    f"POST {AGENT}/suggestions/drop": Rule({"all": True}),
    f"PUT {AGENT}/suggestions/{{suggestion_id}}": Rule({"case": CASE}),
    f"POST {AGENT}/evaluations": Rule(only_uses=True),
    f"POST {AGENT}/evaluation-runs": Rule({"answers": [{"name": MARK, "answer": MARK}]}, only_uses=True),
    f"POST {AGENT}/comparisons": Rule({}, only_uses=True),
    f"POST {AGENT}/comparisons/{{comparison_id}}/repeat": Rule(only_uses=True),
    f"POST {AGENT}/evaluations/{{evaluation_id}}/retry": Rule(only_uses=True),
    f"POST {AGENT}/model-comparisons": Rule({"models": ["echo", MARK]}, only_uses=True),
    f"POST {AGENT}/model-comparisons/{{model_comparison_id}}/repeat": Rule(only_uses=True),
    f"POST {AGENT}/model-comparisons/{{model_comparison_id}}/retry": Rule(only_uses=True),
    f"PUT {LABEL}": Rule({"meets": True}, human=True),
    f"DELETE {LABEL}": Rule(human=True),
    f"POST {AGENT}/scorings": Rule(only_uses=True),
    f"POST {AGENT}/target-calls": Rule({"job_id": "none"}, only_uses=True),
    f"POST {AGENT}/target-answers": Rule({"answers": []}, only_uses=True),
    f"POST {AGENT}/improvements": Rule(only_uses=True),
    f"POST {AGENT}/coverage": Rule(only_uses=True),
    f"POST {AGENT}/runs": Rule({"prompt": MARK}, only_uses=True),
    f"POST {AGENT}/feedback": Rule({"trace_id": "1" * 32, "good": True}, only_uses=True),
    f"PUT {AGENT}/monitoring": Rule({"daily_budget": 5}),
    f"POST {AGENT}/proposals": Rule(WHY | {"description": "Else."}, only_uses=True),
    f"POST {AGENT}/proposals/{{proposal_id}}/apply": Rule(human=True),
    f"POST {AGENT}/proposals/{{proposal_id}}/reject": Rule(human=True),
    f"POST {AGENT}/proposals/reject": Rule(lambda things: {"ids": [things.proposal_id]}, human=True),
    f"POST {AGENT}/proposals/{{proposal_id}}/amend": Rule(Things.new_amendment),
    f"POST {AGENT}/proposals/{{proposal_id}}/comments": Rule({"text": MARK}, only_uses=True),
    "POST /skills": Rule(lambda things: {"name": f"new-{fresh_name()[-8:]}", "content": "New"}),
    "PUT /skills/{name}": Rule({"description": MARK}),
    "POST /knowledge": Rule({"text": "New"}),
    "PUT /knowledge/{note_id}": Rule({"title": MARK}),
    "POST /mcp-servers": Rule(Things.new_mcp_server, role="admin"),
    "DELETE /mcp-servers/{name}": Rule(role="admin"),
    "POST /workspaces": Rule(Things.new_workspace, role="admin"),
    "DELETE /workspaces/{name}": Rule(role="admin"),
    "POST /sign-in-links": Rule(role="reader"),
    "GET /users": Rule(role="admin"),
    "POST /users": Rule(lambda things: {"subject": fresh_name(), "kind": "human", "role": "admin"}, "admin"),
    "PUT /users/{subject}": Rule({"role": "admin"}, role="admin"),
    "POST /users/{subject}/tokens": Rule(role="admin"),
    "DELETE /users/{subject}/tokens": Rule(role="admin"),
    **{route: Rule(role="admin") for route in ROUTES if " /webhooks" in route},
    "PUT /webhooks/{webhook_id}": Rule({"name": MARK}, role="admin"),
    "POST /webhooks": Rule(Things.new_webhook, role="admin"),
    **{route: Rule(role="admin") for route in ROUTES if " /erasures" in route},
    # An admin is refused too, but later: an erasure would read every history on the stack.
    "POST /erasures": Rule(lambda things: {"text": things.agent_id, "dry_run": True}, role="admin"),
    "GET /retention": Rule(role="admin"),
    "PUT /retention": Rule({}, role="admin"),
    f"DELETE {AGENT}/runs/{{run_id}}": Rule(role="operator"),
    f"DELETE {AGENT}/evaluations/{{evaluation_id}}": Rule(role="operator"),
    "POST /org-units": Rule({"name": "New"}, role="admin"),
}
ADMINS = Rule(role="admin")
FOR_A_CHANGE = Rule(role="writer", owners_only=True)
PAGE_RULES = {
    **plain("GET", "", "/ /templates /runs/{run_id} /journal"),
    **plain("GET", AGENT, "/coverage/{coverage_id}/rules/{number}"),
    **plain("POST", "", "/templates/{slug} /new /new/prompt /drafts"),
    **plain("POST", AGENT, "/edit /rebuilds/{draft_id} /suggestions/{suggestion_id} /monitoring"),
    **plain("POST", SUITE, "/case /case/remove"),
    "POST /sign-out": Rule(role="reader"),
    "POST /tokens/{token_id}/revoke": Rule(role="reader"),
    "GET /new": Rule(role="writer"),
    "GET /new/blank": Rule(role="writer"),
    "GET /new/prompt": Rule(role="writer"),
    "POST /new/preview": Rule(role="reader"),
    "GET /drafts/{draft_id}": Rule(private=True),
    "POST /drafts/{draft_id}/cancel": Rule(private=True),
    f"GET {AGENT}/proposals/new": Rule(role="writer"),
    f"GET {SUITE}/case": Rule(),
    f"GET {AGENT}/edit": FOR_A_CHANGE,
    f"GET {AGENT}/rebuilds/{{draft_id}}": FOR_A_CHANGE,
    f"GET {AGENT}/runs/{{run_id}}/case": FOR_A_CHANGE,
    f"GET {AGENT}/suggestions/{{suggestion_id}}": FOR_A_CHANGE,
    f"GET {SUITE}/import": FOR_A_CHANGE,
    f"GET {EVALUATION}/labelling": Rule(role="writer", owners_only=True, human=True),
    f"POST {LABEL}": Rule(human=True),
    f"POST {LABEL}/withdraw": Rule(human=True),
    f"POST {AGENT}/rebuilds": Rule(only_uses=True),
    f"POST {AGENT}/delete": Rule(role="operator", human=True),
    f"POST {AGENT}/protection": Rule(role="operator", human=True),
    f"GET {AGENT}/proposals/{{proposal_id}}/amend": FOR_A_CHANGE,
    "POST /proposals/reject": Rule(human=True, is_bound=True),
    f"POST {AGENT}/runs/{{run_id}}/feedback": Rule(),
    f"POST {AGENT}/runs/{{run_id}}/delete": Rule(role="operator"),
    f"POST {EVALUATION}/delete": Rule(role="operator"),
    **{page: ADMINS for page in PAGES if re.search(" /(users|org-units|webhooks|forgetting)", page)},
}
# A page may read its form before it checks access. This one has what any of them needs to get that far.
FORM = WHY | {"name": MARK, "description": MARK, "prompt": MARK, "reason": MARK, "comment": MARK}
FORM |= {
    "input.role": "user",
    "input": MARK,
    "must_contain": MARK,
    "sandbox_profile": "standard",
    "max_turns": 1,
}
FORM |= {"base": 1, "candidate": 2, "version": 3, "models": f"echo\n{MARK}", "count": 1}
FORM |= {"share": 0, "daily_budget": 5, "protected": "false", "good": "true", "meets": "yes"}
FORM |= {"fields": "constraints", "text": MARK}
# These forms carry what their page showed, so that a save can be merged.
SHOWN_AT = {
    f"{AGENT}/edit": f"{AGENT}/edit",
    f"{AGENT}/proposals": f"{AGENT}/proposals/new",
    f"{AGENT}/proposals/{{proposal_id}}/amend": f"{AGENT}/proposals/{{proposal_id}}/amend",
    f"{AGENT}/runs/{{run_id}}/feedback": f"{AGENT}/runs/{{run_id}}",
    f"{AGENT}/suggestions/{{suggestion_id}}": f"{AGENT}/suggestions/{{suggestion_id}}",
}
