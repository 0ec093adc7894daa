"""Links, sessions and what guards the pages, as plain HTTP sees them."""

import re

import asyncpg
import pytest

from domain.access.users import token_hash
from tests.stack import ok
from tests.visitor import Visitor, new_link


def test_a_link_survives_being_fetched_and_signs_in_once(api):
    link, first, second = new_link(api, page="/proposals"), Visitor(api), Visitor(api)
    late = second.hidden(link)
    answer = first.sign_in(link)

    assert (answer.status_code, answer.headers["location"]) == (303, "/proposals")
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert api.token not in answer.headers["set-cookie"]
    assert first.get("/proposals").status_code == 200
    assert first.get(link).headers["location"] == "/proposals"
    assert second.post("/sign-in", data=late).status_code == 401
    assert "already used" in second.get(link).text
    assert (
        second.get("/proposals?status=applied").headers["location"]
        == "/sign-in?next=%2Fproposals%3Fstatus%3Dapplied"
    )


def test_up_and_login_print_links_that_work(stack, api):
    printed = stack.cli("login", "/templates").stdout.strip()
    assert Visitor(api).sign_in(printed).headers["location"] == "/templates"
    assert Visitor(api).sign_in(re.search(r"http\S+/sign-in\S+", stack.output)[0]).headers["location"] == "/"


def test_revoking_the_token_ends_its_sessions_and_links(api):
    user, visitor = api.new_user(), Visitor(api)
    link = new_link(user)
    assert visitor.sign_in("/sign-in", token="evl_wrong").status_code == 401
    visitor.sign_in("/sign-in", token=user.token)
    assert visitor.get("/").status_code == 200

    ok(api.delete(f"/users/{user.subject}/tokens"))
    assert visitor.get("/").status_code == 303
    assert "already used" in visitor.get(link).text


async def test_a_link_expires(stack, api):
    link = new_link(api)
    database = await asyncpg.connect(stack.client["database_url"])
    aged = "UPDATE passes SET expires_at = expires_at - interval '61 minutes' WHERE hash = $1"
    await database.execute(aged, token_hash(link.partition("code=")[2]))
    await database.close()
    assert "has expired" in Visitor(api).get(link).text


def test_signing_out_ends_the_session_on_the_server(api):
    visitor = Visitor(api)
    visitor.sign_in(new_link(api))
    visitor.post("/sign-out", data=visitor.hidden("/"))
    assert visitor.get("/").status_code == 303


def test_a_form_needs_its_own_sessions_token_and_our_origin(api):
    agent, visitor, other = api.new_agent(), Visitor(api), Visitor(api)
    for each in (visitor, other):
        each.sign_in(new_link(api))
    delete = f"/agents/{agent}/delete"

    assert visitor.post(delete).status_code == 403
    assert visitor.post(delete, data=other.hidden("/")).status_code == 403
    assert (
        visitor.post(delete, data=visitor.hidden("/"), headers={"Sec-Fetch-Site": "same-site"}).status_code
        == 403
    )
    assert Visitor(api).post("/sign-in", data={"token": api.token}).status_code == 403
    assert visitor.delete(f"/v1/workspace/agents/{agent}").status_code == 401
    ok(api.get(f"/agents/{agent}"))
    assert visitor.post(delete, data=visitor.hidden("/")).status_code == 303


@pytest.mark.parametrize(
    "page", ["//example.com", "/\\example.com", "/\t/example.com", "https://example.com"]
)
def test_signing_in_leads_only_to_our_own_pages(api, page):
    ok(api.post("/sign-in-links", json={"page": page}), 422)
    assert Visitor(api).sign_in(new_link(api), next=page).headers["location"] == "/"


def test_pages_hide_what_another_unit_owns(api):
    owner, stranger = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    agent, visitor = owner.new_agent(name="Secret plans"), Visitor(api)
    owner.propose(agent)
    run = ok(owner.post(f"/agents/{agent}/runs", json={"prompt": "Hello."}))
    visitor.sign_in(new_link(stranger))

    assert visitor.get(f"/agents/{agent}/evolution").status_code == 404
    for page in ("/", "/proposals", f"/runs/{run['id']}"):
        assert agent not in visitor.get(page).text


def test_pages_carry_the_policy_and_unknown_api_routes_stay_json(api):
    for page in ("/sign-in", "/nowhere"):
        policy = Visitor(api).get(page).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert ok(api.get("/nowhere"), 404)["code"] == "not_found"
