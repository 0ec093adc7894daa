"""Tokens, deactivation, and keeping an admin."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest
from temporalio.client import WorkflowFailureError

from domain.access.tokens import MOST_TOKENS, NewToken
from domain.access.users import UserEdit
from domain.errors import Conflict
from services.access import tokens, users
from services.runtime.backend import Backend
from store.access import tokens as stored
from tests.events import listening
from tests.stack import Api, ok
from tests.visitor import Visitor, new_link


@pytest.fixture
async def database(stack):
    connection = await asyncpg.connect(stack.client["database_url"])
    yield connection
    await connection.close()


@pytest.fixture
async def undone(stack):
    """A transaction that is rolled back, for what would harm the shared stack."""
    backend = Backend.connect(stack.client["database_url"], stack.client["temporal_address"])
    async with backend as connected, connected.transaction() as tx, tx.begin_nested() as savepoint:
        yield tx
        await savepoint.rollback()


def another(user, **new):
    issued = ok(user.post("/tokens", json=new), 201)
    return Api(user.url, issued["token"], user.subject), issued


def listed(user):
    return ok(user.get("/tokens"))["tokens"]


def test_a_token_is_rotated_without_a_gap_from_the_command_line(stack, api):
    old = api.new_user("reader", "service")
    made = json.loads(stack.cli("token", "create", "CI", token=old.token).stdout)
    new, visitor = Api(api.url, made["token"]), Visitor(api)
    visitor.sign_in(new_link(old))
    second, first = listed(old)
    assert (second["name"], second["last_used_at"], second["current"]) == ("CI", None, False)
    assert first["current"]

    assert stack.cli("token", "revoke", first["id"], token=new.token).returncode == 0
    ok(old.get("/me"), 401)
    assert visitor.subject is None
    assert "CI" in stack.cli("user", "tokens", old.subject, "--text").stdout
    assert [each["id"] for each in listed(new)] == [made["token_id"]]
    ok(new.delete(f"/tokens/{first['id']}"), 404)
    journal = api.get("/events?type=user.token&limit=2")
    revoked, issued = (each["data"] for each in ok(journal)["events"])
    assert (revoked["before"]["id"], issued["after"]["name"]) == (first["id"], "CI")
    assert new.token not in journal.text


def test_nobody_revokes_anothers_token_by_its_id(api):
    owner, other = api.new_user(), api.new_user()
    ok(other.delete(f"/tokens/{listed(owner)[0]['id']}"), 404)
    ok(owner.get("/me"))


async def test_a_last_use_is_written_once_a_minute(api, database):
    user = api.new_user()
    row = "SELECT xmin::text, last_used_at FROM tokens WHERE subject = $1"
    assert listed(user)[0]["last_used_at"]
    first = await database.fetchrow(row, user.subject)
    for _ in range(3):
        ok(user.get("/me"))
    assert await database.fetchrow(row, user.subject) == first

    aged = "UPDATE tokens SET last_used_at = now() - interval '61 seconds' WHERE subject = $1"
    await database.execute(aged, user.subject)
    ok(user.get("/me"))
    assert (await database.fetchrow(row, user.subject))["last_used_at"] > first["last_used_at"]


def test_nothing_outlives_the_token_that_made_it(api):
    admin = api.new_user("admin")
    brief, issued = another(admin, expires_in_days=2)
    new = {"subject": f"made-by-{admin.subject}", "kind": "human", "role": "admin"}
    assert another(brief)[1]["expires_at"] == issued["expires_at"]
    # Another user's token is never cut short unasked.
    for route, body in (("/users", new), (f"/users/{new['subject']}/tokens", {})):
        assert "must end by" in ok(brief.post(route, json=body), 422)["error"]
        assert ok(brief.post(route, json=body | {"expires_in_days": 1}))["expires_at"] < issued["expires_at"]
    assert "outlive" in ok(brief.post("/tokens", json={"expires_in_days": 3}), 422)["error"]
    assert another(brief, expires_in_days=1)[1]["expires_at"] < issued["expires_at"]

    visitor = Visitor(api)
    visitor.sign_in(new_link(brief))
    assert visitor.post("/tokens", data=visitor.hidden("/tokens") | {"expires_in_days": 3}).status_code == 422
    assert "must end by" in visitor.get("/users").text


def test_a_form_that_is_sent_twice_adds_one_unit(api):
    visitor = Visitor(api)
    visitor.sign_in(new_link(api))
    form = visitor.hidden("/org-units") | {"name": "Sent twice"}
    assert [visitor.post("/org-units", data=form).status_code for _ in range(2)] == [303, 303]
    assert [unit["name"] for unit in api.every("/org-units", "org_units")].count("Sent twice") == 1


async def test_an_expiry_ends_requests_sessions_links_and_quiet_streams(api, database):
    user, visitor = api.new_user(), Visitor(api)
    brief, issued = another(user, expires_in_days=1)
    link = new_link(brief)
    visitor.sign_in(new_link(brief))
    soon = "UPDATE tokens SET expires_at = now() + interval '2 seconds' WHERE id = $1"
    await database.execute(soon, issued["token_id"])
    with listening(brief, type="none") as messages:
        assert "expired at" in list(messages)[-1]["data"]["error"]

    assert "expired at" in ok(brief.get("/me"), 401)["error"]
    assert visitor.subject is None
    assert "has expired" in visitor.get(link).text
    assert [each["expired"] for each in listed(user)] == [True, False]


async def test_a_deactivated_user_can_do_nothing_and_gets_no_token_back(stack, api):
    user, visitor = api.new_user(), Visitor(api)
    agent = user.new_agent()
    proposal, link = user.propose(agent), new_link(user)
    visitor.sign_in(new_link(user))
    with listening(user, type="none") as messages:
        assert stack.cli("user", "deactivate", user.subject).returncode == 0
        assert list(messages)[-1]["event"] == "error"
    assert visitor.subject is None
    assert "has expired" in visitor.get(link).text
    assert ok(api.post(f"/users/{user.subject}/tokens"), 409)["code"] == "deactivated"
    change = ok(api.get("/events?type=user.updated&limit=1"))["events"][0]["data"]
    assert (change["before"], change["after"]) == ({"active": True}, {"active": False})

    temporal = await stack.temporal()
    request = {"agent_id": agent, "actor": user.subject, "prompt": "Hello."}
    with pytest.raises(WorkflowFailureError) as failure:
        await temporal.execute_workflow("RunAgent", request, id=f"by-{user.subject}", task_queue="evaluable")
    assert "deactivated" in str(failure.value.cause.cause)
    with listening(api, type="agent.definition", agent_id=agent) as messages:
        next(messages)
        await temporal.get_workflow_handle(proposal["workflow_id"]).signal(
            "apply", {"decided_by": user.subject}
        )
        assert "deactivated" in next(messages)["data"]["data"]["cause"]

    ok(api.put(f"/users/{user.subject}", json={"active": True}))
    ok(user.get("/me"), 401)
    ok(Api(api.url, ok(api.post(f"/users/{user.subject}/tokens"))["token"]).get("/me"))


@pytest.mark.parametrize("change", [{"role": "reader"}, {"active": False}])
def test_of_two_admins_who_remove_each_other_at_once_one_is_left(api, change):
    pair = api.new_user("admin"), api.new_user("admin")
    ok(pair[0].put(f"/users/{pair[0].subject}", json=change), 403)
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda one, other: one.put(f"/users/{other.subject}", json=change), pair, pair[::-1]
        )
        assert sorted(each.is_success for each in answers) == [False, True]


async def test_the_last_lasting_token_of_an_admin_stays(api, undone):
    other, _ = await asyncio.to_thread(lambda: another(api.new_user("admin"), expires_in_days=1))
    actor = await users.authenticate(undone, other.token)
    last = await users.authenticate(undone, await tokens.ensure_admin(undone, "the-last"))
    await undone.exec_driver_sql("DELETE FROM tokens WHERE expires_at IS NULL AND subject <> 'the-last'")

    for service, *arguments in (
        (tokens.revoke, last.token_id),
        (tokens.revoke_all,),
        (users.edit, UserEdit(role="operator")),
        (users.edit, UserEdit(active=False)),
    ):
        with pytest.raises(Conflict, match="no admin"):
            async with undone.begin_nested():
                await service(undone, actor, last.subject, *arguments)
    await tokens.issue(undone, last, last.subject, NewToken())
    await tokens.revoke(undone, last, last.subject, last.token_id)


async def test_create_admin_lets_a_deactivated_admin_back_in(api, undone):
    admin = await users.authenticate(undone, api.token)
    await tokens.ensure_admin(undone, "returning")
    await users.edit(undone, admin, "returning", UserEdit(active=False))
    assert (await users.authenticate(undone, await tokens.ensure_admin(undone, "returning"))).role == "admin"


async def test_tokens_are_limited(undone):
    actor = await users.authenticate(undone, await tokens.ensure_admin(undone, "collector"))
    for number in range(MOST_TOKENS - 2):
        await stored.add(undone, actor.subject, f"hash-{number}", None, None)
    await tokens.issue(undone, actor, actor.subject, NewToken())
    with pytest.raises(Conflict, match="at most 100"):
        await tokens.issue(undone, actor, actor.subject, NewToken())
