import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from domain.base import new_id
from services.access import events
from services.runtime.backend import Backend
from tests.events import listening
from tests.stack import EVALUABLE, cases, ok


def test_readers_that_keep_reconnecting_miss_nothing_of_concurrent_writes(api):
    writer = api.new_user(org_unit_id=api.new_unit())
    with listening(writer) as messages:
        start = next(messages)["id"]

    def by_stream():
        seen, cursor = [], start
        while len(seen) < 200:
            with listening(writer, {"Last-Event-ID": cursor}, type="agent.created", after=0) as messages:
                for message in islice(messages, 1, 1 + min(23, 200 - len(seen))):
                    seen.append(message["data"]["agent_id"])
                    cursor = message["id"]
        return seen

    def by_pages():
        seen, cursor = [], start
        while len(seen) < 200:
            query = {"after": cursor, "type": "agent.created", "limit": 17}
            for event in ok(writer.get("/events", params=query))["events"]:
                seen.append(event["agent_id"])
                cursor = event["cursor"]
        return seen

    with ThreadPoolExecutor(10) as pool:
        streamed, paged = pool.submit(by_stream), pool.submit(by_pages)
        written = list(pool.map(lambda _: writer.new_agent(), range(200)))
    assert streamed.result() == paged.result()
    assert sorted(paged.result()) == sorted(written)


async def test_an_event_that_commits_after_a_later_one_still_arrives(stack, api):
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        with listening(api, type="note.") as messages:
            next(messages)
            async with backend.transaction() as slow:
                await events.record(slow, "someone", "note.created")
                async with backend.transaction() as quick:
                    await events.record(quick, "someone", "note.updated")
                assert next(messages)["data"]["type"] == "note.updated"
            assert next(messages)["data"]["type"] == "note.created"


def test_a_stream_follows_its_user_to_another_unit_and_ends_with_their_token(api):
    first, second = api.new_unit(), api.new_unit()
    user = api.new_user("reader", org_unit_id=first)
    with listening(user, type="agent.created") as messages:
        next(messages)
        api.new_agent(org_unit_id=second)
        own = api.new_agent(org_unit_id=first)
        assert next(messages)["data"]["agent_id"] == own

        ok(api.put(f"/users/{user.subject}", json={"org_unit_id": second}))
        api.new_agent(org_unit_id=first)
        own = api.new_agent(org_unit_id=second)
        assert next(messages)["data"]["agent_id"] == own

        ok(api.delete(f"/users/{user.subject}/tokens"))
        api.new_agent(org_unit_id=second)
        assert [(last["event"], last["data"]["code"]) for last in messages] == [("error", "unauthorized")]


def test_readers_that_leave_in_mid_stream_trouble_nobody(stack, api):
    for _ in range(30):
        api.new_agent()
    before = len(stack.log("api"))
    for _ in range(40):
        with listening(api, after=0) as messages:
            next(messages)
    ok(api.get("/events"))
    assert "Traceback" not in stack.log("api")[before:]


def test_a_cursor_beyond_the_journal_is_refused(api):
    assert "no event 999999999" in ok(api.get("/events/stream?after=999999999"), 422)["error"]


def test_the_command_follows_until_its_token_is_revoked(stack, api):
    user, agent_id = api.new_user("reader"), api.new_agent()
    with subprocess.Popen(
        [*EVALUABLE, "events", "--follow", "--agent", agent_id, "--after", "0"],
        env=stack.env | {"EVALUABLE_TOKEN": user.token},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        try:
            assert json.loads(command.stdout.readline())["type"] == "agent.created"
            api.edit(agent_id, name="Renamed")
            assert json.loads(command.stdout.readline())["type"] == "agent.updated"
            ok(api.delete(f"/users/{user.subject}/tokens"))
            rest, complaint = command.communicate(timeout=60)
        finally:
            command.kill()
    assert (command.returncode, rest) == (2, "")
    assert "revoked" in complaint


def last(api, **query):
    return ok(api.get("/events", params=query | {"limit": 1}))["events"][0]["data"]


def values(api, **query):
    data = last(api, **query)
    return data.get("before"), data.get("after")


def test_each_change_to_an_agent_has_its_values(api):
    agent_id = api.new_agent(cases(2), model="a", protected=True)
    home, own = f"/agents/{agent_id}", {"agent_id": agent_id}
    assert values(api, **own) == ({"cases": 0}, {"cases": 2})
    definition = {"prompt_override": "Long. " * 15_000, "capabilities": {"skills": False}}
    api.edit(agent_id, model="b", definition=definition)
    assert last(api, **own) == own | {
        "version": 2,
        "new_version": True,
        "source": "manual",
        "fields": ["model", "definition"],
        "before": {"model": "a", "capabilities": {"skills": True}},
        "after": {"model": "b", "capabilities": {"skills": False}},
        "omitted": ["prompt_override"],
    }
    ok(api.post(f"{home}/releases", json={"version": 2, "reason": "Now."}))
    old, new = values(api, **own)
    assert [(each["version"], each["model"]) for each in (old, new)] == [(1, "a"), (2, "b")]
    ok(api.post(f"{home}/rollback"))
    assert values(api, **own) == (new, old)
    ok(api.put(f"{home}/monitoring", json={"daily_budget": 5}))
    assert values(api, **own) == ({"daily_budget": 100}, {"daily_budget": 5})


def test_a_resources_event_has_neither_its_text_nor_its_connection(api):
    admin, name = api.new_user("admin"), new_id()
    ok(admin.post("/skills", json={"name": name, "description": "Old.", "content": "private"}))
    ok(admin.put(f"/skills/{name}", json={"description": "New.", "content": "private too"}))
    change = {"before": {"description": "Old."}, "after": {"description": "New."}, "omitted": ["content"]}
    assert last(api, actor=admin.subject) == {"name": name} | change
    ok(admin.delete(f"/knowledge/{ok(admin.post('/knowledge', json={'text': 'private'}))['id']}"))
    ok(admin.post("/mcp-servers", json={"name": name, "command": ["private"], "env": {"KEY": "private"}}))
    ok(admin.delete(f"/mcp-servers/{name}"))
    assert last(api, actor=admin.subject)["before"]["transport"] == "stdio"
    assert "private" not in api.get("/events", params={"actor": admin.subject}).text


def test_moving_something_does_not_show_its_past_to_the_new_unit(api):
    first, second = api.new_unit(), api.new_unit()
    heir, agent_id = api.new_user("reader", org_unit_id=second), api.new_agent(org_unit_id=first)
    api.edit(agent_id, labels={"client": "bygone"})
    api.edit(agent_id, labels={"client": None}, org_unit_id=second)
    note = ok(api.post("/knowledge", json={"title": "bygone", "text": "Text.", "org_unit_id": first}))
    ok(api.put(f"/knowledge/{note['id']}", json={"title": "Now", "org_unit_id": second}))
    assert "bygone" in api.get("/events?limit=2").text
    assert "bygone" not in heir.get("/events").text
    assert last(heir, agent_id=agent_id)["fields"] == ["labels", "org_unit_id"]
    api.edit(agent_id, model="b")
    assert values(heir, agent_id=agent_id)[1] == {"model": "b"}


def test_the_journal_is_read_by_actor_and_by_time(stack, api):
    writer = api.new_user()
    agent_id = writer.new_agent(model="a")
    api.edit(agent_id, name="By another")
    writer.edit(agent_id, model="b")
    third, second, first = api.every("/events", "events", agent_id=agent_id)
    assert api.every("/events", "events", actor=writer.subject) == [third, first]
    assert api.every("/events", "events", agent_id=agent_id, since=second["created_at"]) == [third, second]
    assert api.every("/events", "events", agent_id=agent_id, until=second["created_at"]) == [second, first]
    with listening(api, after=0, actor=writer.subject, since=second["created_at"]) as messages:
        assert next(islice(messages, 1, 2))["data"] == third
    assert "since: give a day" in ok(api.get("/events?since=yesterday"), 422)["error"]
    options = "--actor", writer.subject, "--since", first["created_at"][:10], "--text"
    assert "model: a → b" in " ".join(stack.cli("events", *options).stdout.split())
