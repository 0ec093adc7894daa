"""Walks every route of the OpenAPI document as every kind of caller.

Unless RULES says otherwise, a GET is for whoever sees the thing in its path, and any other method is for
writers of that thing's own unit. A route that needs a body, or a new parameter, fails until it is given one.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest

from api.app import create_app
from api.caller import PREFIX
from domain.access.actors import ROLES
from tests.stack import Api, ok
from tests.things import CASE, DRAFT, MARK, Things, fresh_name

ROUTES = [
    f"{method.upper()} {path.removeprefix(PREFIX)}"
    for path, operations in create_app().openapi()["paths"].items()
    for method in operations
]


@dataclass
class Rule:
    body: dict | Callable[[Things], dict] | None = None
    role: str | None = None
    human: bool = False
    only_uses: bool = False
    """It leaves the thing in its path as it is, so seeing that is enough."""
    private: bool = False
    """Only the writers of its own unit see it."""


AGENT = "/agents/{agent_id}"
SUITE = f"{AGENT}/evaluation-suite"
LABEL = f"{AGENT}/evaluations/{{evaluation_id}}/cases/{{sample}}/labels/{{check}}"
WHY = {"problem": "Long.", "change": "A rule.", "effect": "Short."}
RULES = {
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


@dataclass
class Visitor:
    api: Api
    role: str | None = None
    kind: str = "human"
    sees: bool = False
    owns: bool = False


@pytest.fixture(scope="module")
def units(api):
    parent = api.new_unit()
    own = api.new_unit(parent)
    return {"parent": parent, "own": own, "sibling": api.new_unit(parent), "child": api.new_unit(own)}


@pytest.fixture(scope="module")
def visitors(api, units):
    def user(role, unit, kind="human", **standing):
        return Visitor(api.new_user(role, kind, units.get(unit)), role, kind, **standing)

    revoked = api.new_user("admin")
    ok(api.delete(f"/users/{revoked.subject}/tokens"))
    return {
        "anonymous": Visitor(Api(api.url, None)),
        "revoked": Visitor(revoked),
        **{role: user(role, "own", sees=True, owns=True) for role in ("reader", "writer", "operator")},
        "service": user("operator", "own", "service", sees=True, owns=True),
        "admin": user("admin", "sibling", sees=True, owns=True),
        "child": user("operator", "child", sees=True),
        "sibling": user("operator", "sibling"),
        "parent": user("operator", "parent"),
        "no unit": user("operator", None),
    }


@pytest.fixture(scope="module")
def new_things(api, units, model, tmp_path_factory):
    owner = api.new_user("operator", org_unit_id=units["own"])
    return partial(Things, api, owner, model.script(lambda call: DRAFT), tmp_path_factory.mktemp("things"))


@pytest.fixture(scope="module")
def lasting(new_things):
    """For the requests that must change nothing. All are made now, so that each list has one to hide."""
    things = new_things()
    for route in ROUTES:
        address(route.split()[1], things)
    return things


def address(path, things):
    return re.sub(r"{(\w+)}", lambda found: str(things.value(path, found[1])), path)


def refusal_due(route, visitor):
    method, path = route.split()
    rule = RULES.get(route, Rule())
    is_bound = bool(
        set(re.findall(r"{(\w+)}", path)) - {"slug", "subject", "webhook_id", "delivery_id", "erasure_id"}
    )
    if visitor.role is None:
        return 401
    if (is_bound and not visitor.sees) or (rule.private and (visitor.role == "reader" or not visitor.owns)):
        return 404
    lacks_role = ROLES.index(visitor.role) < ROLES.index(
        rule.role or ("reader" if method == "GET" else "writer")
    )
    changes_anothers = is_bound and method != "GET" and not rule.only_uses and not visitor.owns
    return 403 if lacks_role or changes_anothers or (rule.human and visitor.kind != "human") else None


def send(route, visitor, things):
    method, path = route.split()
    body = RULES.get(route, Rule()).body
    query = {"format": "json"} if path.endswith("/import") else None
    with visitor.api.stream(
        method, address(path, things), json=body(things) if callable(body) else body, params=query
    ) as response:
        is_endless = response.headers.get("content-type", "").startswith("text/event-stream")
        return response.status_code, "" if is_endless else response.read().decode()


def is_admitted(status, text):
    after_the_check = ("already_ended", "nothing_to_retry", "no_labels", "text_is_a_name")
    return status < 300 or json.loads(text)["code"] in after_the_check


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_admits_exactly_whom_it_should(route, visitors, lasting, new_things):
    used = new_things()
    for name, visitor in visitors.items():
        due = refusal_due(route, visitor)
        status, text = send(route, visitor, lasting if due or route.startswith("GET") else used)
        if due:
            assert status == due, (name, text)
        elif not is_admitted(status, text):
            # An earlier visitor may have used the thing up.
            status, text = send(
                route, visitor, lasting if route.startswith("GET") else (used := new_things())
            )
            assert is_admitted(status, text), (name, text)
        if not visitor.sees and (due or route.startswith("GET")):
            # A refusal may repeat the name that was asked for, and nothing else.
            asked = address(route.split()[1], lasting).split("/")
            assert all(word in asked for word in re.findall(rf"{MARK}[\w-]*", text)), (name, text)


def test_every_rule_is_for_a_route_that_exists():
    assert set(RULES) <= set(ROUTES)


@pytest.mark.parametrize("path", ["/agents", "/proposals", "/skills", "/knowledge", "/events", "/usage"])
def test_the_lists_that_hide_the_mark_from_others_do_show_it_to_its_unit(path, visitors, lasting):
    assert MARK in visitors["reader"].api.get(path).text
