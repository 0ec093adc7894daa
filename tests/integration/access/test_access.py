"""Walks every route and every page as every kind of caller. One that has no rule in access_rules.py fails."""

import html
import json
import re
from dataclasses import dataclass
from functools import cache, cached_property, partial

import pytest

from api.web.context import csrf_token
from domain.access.actors import ROLES
from tests.access_rules import FORM, PAGE_RULES, PAGES, ROUTES, RULES, SHOWN_AT, SUITE, UNPREFIXED
from tests.rehearsal import rehearsal
from tests.stack import Api, ok
from tests.things import CASE, DRAFT, MARK, Things
from tests.visitor import Visitor as Browser
from tests.visitor import new_link


@dataclass(eq=False)
class Visitor:
    api: Api
    role: str | None = None
    kind: str = "human"
    sees: bool = False
    owns: bool = False
    has_unit: bool = True

    @cached_property
    def browser(self):
        browser = Browser(self.api)
        if self.api.token:
            browser.sign_in(new_link(self.api))
        return browser


@pytest.fixture(scope="module")
def units(api):
    parent = api.new_unit()
    own = api.new_unit(parent)
    return {"parent": parent, "own": own, "sibling": api.new_unit(parent), "child": api.new_unit(own)}


@pytest.fixture(scope="module")
def visitors(api, units):
    def user(role, unit, kind="human", **standing):
        return Visitor(api.new_user(role, kind, units.get(unit)), role, kind, **standing)

    deactivated = Visitor(api.new_user("admin"))
    assert deactivated.browser.subject
    ok(api.put(f"/users/{deactivated.api.subject}", json={"active": False}))
    return {
        "anonymous": Visitor(Api(api.url, None)),
        "deactivated": deactivated,
        **{role: user(role, "own", sees=True, owns=True) for role in ("reader", "writer", "operator")},
        "service": user("operator", "own", "service", sees=True, owns=True),
        "admin": user("admin", "sibling", sees=True, owns=True),
        "child": user("operator", "child", sees=True),
        "sibling": user("operator", "sibling"),
        "parent": user("operator", "parent"),
        "no unit": user("operator", None, has_unit=False),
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


@pytest.fixture(scope="module")
def rehearsed(stack):
    """For the forms that are let through. The work that they would start costs more than the whole walk."""
    with rehearsal(stack) as client:
        yield client


def address(path, things, visitor=None):
    if path.startswith("/tokens/") and visitor and visitor.role:
        return path.format(token_id=ok(visitor.api.post("/tokens"))["token_id"])
    path = path.replace("model-comparisons/{comparison_id}", "model-comparisons/{model_comparison_id}")
    return re.sub(r"{(\w+)}", lambda found: str(things.value(path, found[1])), path)


def rule_of_page(page):
    return PAGE_RULES.get(page) or RULES[page.replace("model-comparisons/{", "model-comparisons/{model_")]


def refusal_due(route, rule, visitor):
    method, path = route.split()
    unbound = {"slug", "subject", "token_id", "webhook_id", "delivery_id", "erasure_id"}
    is_bound = rule.is_bound or bool(set(re.findall(r"{(\w+)}", path)) - unbound)
    if visitor.role is None:
        return 401
    if (is_bound and not visitor.sees) or (rule.private and (visitor.role == "reader" or not visitor.owns)):
        return 404
    if rule.for_no_unit and visitor.has_unit and visitor.role != "admin":
        return 403
    needed = rule.role or ("reader" if method == "GET" else "writer")
    lacks_role = ROLES.index(visitor.role) < ROLES.index(needed)
    changes = rule.owners_only or (is_bound and method != "GET" and not rule.only_uses)
    is_forbidden = lacks_role or (changes and not visitor.owns) or (rule.human and visitor.kind != "human")
    return 403 if is_forbidden else None


def send(route, visitor, things):
    method, path = route.split()
    body = RULES[route].body
    query = {"format": "json"} if path.endswith("/import") else None
    where = visitor.api.url + path if route in UNPREFIXED else address(path, things, visitor)
    with visitor.api.stream(
        method, where, json=body(things) if callable(body) else body, params=query
    ) as response:
        is_endless = response.headers.get("content-type", "").startswith("text/event-stream")
        return response.status_code, "" if is_endless else response.read().decode()


@cache
def filled_in(path, things, owner):
    if path in SHOWN_AT:
        shown = owner.browser.get(address(SHOWN_AT[path], things)).text
        return FORM | {"seen": html.unescape(re.search('name="seen" value="([^"]*)"', shown)[1])}
    if path == "/proposals/reject":
        return FORM | {"ticked": things.proposal_id}
    return FORM | ({"ids": things.suggestion_id} if path.endswith(("/accept", "/drop")) else {})


def visit(page, visitor, things, owner, client=None):
    method, path = page.split()
    browser, where = visitor.browser, address(path, things, visitor)
    query = {"format": "json"} if path.endswith(("/export", "/report")) else {}
    query |= {"name": MARK} if page in (f"GET {SUITE}/case", f"POST {SUITE}/case/remove") else {}
    if method == "GET":
        response = browser.get(where, params=query)
    else:
        secret = next((value for name, value in browser.cookies.items() if "session" in name), "")
        form = filled_in(path, things, owner) | {"csrf": csrf_token(secret), "once": page}
        files = {"file": ("cases.json", json.dumps({"cases": [CASE]}))} if path.endswith("/import") else None
        if client:
            client.cookies = browser.cookies
        response = (client or browser).post(where, params=query, data=form, files=files)
    is_sent_away = method == "GET" and response.headers.get("location", "").startswith("/sign-in")
    return 401 if is_sent_away else response.status_code, response.text


def assert_hidden(route, text, things):
    """A refusal may repeat the name that was asked for, and nothing else."""
    asked = address(route.split()[1], things).split("/")
    asked += [MARK] * (route in (f"GET {SUITE}/case", f"POST {SUITE}/case/remove"))
    assert all(word in asked for word in re.findall(rf"{MARK}[\w-]*", text)), text


def is_admitted(status, text):
    after_the_check = ("already_ended", "nothing_to_retry", "no_labels", "text_is_a_name")
    return status < 300 or json.loads(text)["code"] in after_the_check


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_admits_exactly_whom_it_should(route, visitors, lasting, new_things):
    used = new_things()
    for name, visitor in visitors.items():
        due = refusal_due(route, RULES[route], visitor)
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
            assert_hidden(route, text, lasting)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_admits_exactly_whom_it_should(page, visitors, lasting, rehearsed):
    wrong, is_read, owner = {}, page.startswith("GET"), visitors["operator"]
    for name, visitor in visitors.items():
        due = refusal_due(page, rule_of_page(page), visitor)
        status, text = visit(page, visitor, lasting, owner, None if due else rehearsed)
        # Whether a form is then saved is for the page's own tests.
        if status not in ([due] if due else [200, 303] if is_read else [200, 303, 409, 412, 422]):
            wrong[name] = due, status, re.findall("<p>([^<]+)</p>", text)[-1:]
        if not visitor.sees and (due or is_read):
            assert_hidden(page, text, lasting)
    assert not wrong


def test_every_route_and_page_has_a_rule_and_every_rule_is_used():
    assert set(RULES) == set(ROUTES)
    assert set(PAGE_RULES) <= set(PAGES)
    assert all(map(rule_of_page, PAGES))


@pytest.mark.parametrize("path", ["/agents", "/proposals", "/skills", "/knowledge", "/events", "/usage"])
def test_the_lists_that_hide_the_mark_from_others_do_show_it_to_its_unit(path, visitors, lasting):
    assert MARK in visitors["reader"].api.get(path).text
