import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from services.access import events
from services.runtime.backend import Backend
from tests.events import listening
from tests.stack import EVALUABLE, ok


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
