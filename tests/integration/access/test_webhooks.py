import json
import threading
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from domain.access.events import EVENT_TYPES
from evaluable import verify_webhook
from tests.receiver import Receiver, log, subscribe
from tests.stack import cases, eventually, ok
from tests.verdicts import breakable, ended, rules


@pytest.fixture(autouse=True)
def _no_webhook_is_left(api):
    yield
    for each in api.every("/webhooks", "webhooks"):
        ok(api.delete(f"/webhooks/{each['id']}"))


def settled(api, webhook, count):
    return eventually(
        lambda: (
            len(found := log(api, webhook)) >= count and all(each["finished_at"] for each in found) and found
        )
    )


async def test_a_new_event_arrives_signed_and_leaves_no_text_or_secret_behind(stack, api, receiver):
    api.new_agent()
    inbox = receiver.inbox()
    inbox.url += "?sig=a%2Fb"
    webhook = subscribe(api, inbox, "agent.created")
    agent_id = api.new_agent(name="Ünusual name")

    [sent] = inbox.got(1)
    [event] = api.every("/events", "events", agent_id=agent_id)
    verified = Webhook(webhook["secret"]).verify(sent.body, sent.headers)
    assert verify_webhook(webhook["secret"], sent.body, sent.headers) == verified
    assert verified == {
        "type": "agent.created",
        "timestamp": event["created_at"],
        "data": event["data"] | {"actor": api.subject},
    }
    [delivery] = settled(api, webhook, 1)
    assert (delivery["id"], delivery["status"]) == (sent.headers["webhook-id"], "completed")
    assert sent.path.endswith("?sig=a%2Fb")

    handle = (await stack.temporal()).get_workflow_handle(delivery["workflow_id"])
    history = b"".join(each.SerializeToString() for each in (await handle.fetch_history()).events)
    assert webhook["id"].encode() in history
    routes = "/webhooks", f"/webhooks/{webhook['id']}", f"/webhooks/{webhook['id']}/deliveries"
    kept = history.decode(errors="replace") + "".join(api.get(route).text for route in routes)
    assert "nusual name" not in kept
    kept += api.get("/events").text + stack.log("api") + stack.log("worker")
    assert webhook["secret"] not in kept
    assert "/private-" not in kept


def test_a_units_webhook_gets_what_its_reader_sees_verdicts_included(api, model, receiver):
    parent = api.new_unit()
    units = {"owner": parent, "author": api.new_unit(parent), "sibling": api.new_unit(parent)}
    users = {name: api.new_user(org_unit_id=unit) for name, unit in units.items()}
    start = ok(api.get("/events?limit=1"))["events"][0]["cursor"]
    inboxes = {name: receiver.inbox() for name in units}
    for name, unit in units.items():
        subscribe(api, inboxes[name], "*", org_unit_id=unit)
    slack = receiver.inbox()
    subscribe(api, slack, "agent.verdict.*", format="slack")

    agent = users["owner"].new_agent(cases(1), model=model.script(breakable), name="Shop")
    private = users["sibling"].new_agent()
    proposal = users["author"].propose(agent, **rules("Never say word-0."))
    check, saved = (
        ok(users["author"].post(f"/agents/{agent}/comparisons", json=request))
        for request in ({"candidate": {"prompt": "Else."}}, {"base": 1, "candidate": 1})
    )
    measured, *_ = (ended(api, agent, each) for each in (proposal["comparison_id"], check["id"], saved["id"]))

    verdicts = {"owner": [measured, saved], "author": [measured, check, saved], "sibling": [saved]}
    for name, user in users.items():
        journal = user.every("/events", "events", after=start)
        due = [(each["type"], each["data"] | {"actor": each["actor"]}) for each in journal]
        sent = [(each.json["type"], each.json["data"]) for each in inboxes[name].got(len(due))]
        assert sorted(sent, key=json.dumps) == sorted(due, key=json.dumps)
        assert (private in [data.get("agent_id") for _, data in sent]) == (name == "sibling")
        told = {data["comparison_id"] for type_, data in sent if type_.startswith("agent.verdict.")}
        listed = {each["id"] for each in user.every(f"/agents/{agent}/comparisons", "comparisons")}
        assert told == listed == {each["id"] for each in verdicts[name]}

    messages = [[block["text"]["text"] for block in each.json["blocks"]] for each in slack.got(3)]
    assert [
        "Shop: The verdict on a proposed change: regressed (1 broken of 1 case).",
        f"<{api.url}/agents/{agent}/proposals/{proposal['id']}|Open in Evaluable>",
    ] in messages


def test_a_receiver_that_hangs_holds_up_no_other(api, receiver):
    gate = threading.Event()
    slow, quick = receiver.inbox(*[gate] * 6), receiver.inbox()
    stuck, _ = subscribe(api, slow, "org_unit.*"), subscribe(api, quick, "org_unit.*")
    for _ in range(6):
        api.new_unit()
    quick.got(6)
    assert [each["attempts"] for each in log(api, stuck)] == [0] * 6
    gate.set()
    assert [each["status"] for each in settled(api, stuck, 6)] == ["completed"] * 6


def test_a_redirect_is_not_followed_a_body_not_awaited_and_a_closed_address_not_reached(api, receiver):
    elsewhere = receiver.inbox()
    with Receiver() as unlisted:
        closed = unlisted.inbox()
        inboxes = receiver.inbox((307, {"Location": elsewhere.url})), closed
        endless = receiver.inbox((200, {"Content-Length": str(2**40)}))
        hooks = [f"/webhooks/{subscribe(api, each, 'note.*')['id']}" for each in (*inboxes, endless)]
        tests = [f"{hook}/deliveries/{ok(api.post(f'{hook}/test'), 202)['id']}" for hook in hooks]
        found = [ok(api.get(f"{test}?wait=60")) for test in tests]
    assert [(each["status"], each["error_code"]) for each in found] == [
        ("failed", "redirected"),
        ("failed", "forbidden"),
        ("completed", None),
    ]
    assert elsewhere.received == closed.received == []


def test_a_retry_is_dropped_when_its_agent_has_moved_to_another_unit(api, receiver):
    unit, inbox = api.new_unit(), receiver.inbox((429, {"Retry-After": "600"}))
    webhook = subscribe(api, inbox, "agent.created", org_unit_id=unit)
    agent_id = api.new_agent(org_unit_id=unit)
    [waiting] = eventually(lambda: [each for each in log(api, webhook) if each["attempts"]])
    assert datetime.fromisoformat(waiting["next_attempt_at"]) > datetime.now(UTC) + timedelta(minutes=8)
    api.edit(agent_id, org_unit_id=api.new_unit())
    again = ok(api.post(f"/webhooks/{webhook['id']}/deliveries/{waiting['id']}/resend?wait=60"), 200)
    assert (again["status"], again["error_code"], len(inbox.received)) == ("failed", "event_hidden", 1)


async def test_a_restored_webhook_skips_its_old_backlog(stack, api, receiver):
    old, recent, inbox = api.new_agent(), api.new_agent(), receiver.inbox()
    webhook = subscribe(api, inbox, "agent.created")
    connection = await asyncpg.connect(stack.client["database_url"])
    await connection.execute("UPDATE events SET created_at = now() - interval '1h' WHERE agent_id = $1", old)
    await connection.execute(
        "UPDATE webhooks SET written_in = '0', position = (SELECT position - 1 FROM events "
        "WHERE agent_id = $1) WHERE id = $2",
        *(old, webhook["id"]),
    )
    await connection.close()
    assert [each["agent_id"] for each in settled(api, webhook, 1)] == [recent]


def test_earlier_secrets_sign_too_until_they_are_ended(api, receiver):
    inbox = receiver.inbox()
    webhook = subscribe(api, inbox, "run.turn_limit")
    home = f"/webhooks/{webhook['id']}"
    # Twice, as after a lost reply.
    secrets = [webhook["secret"], *(ok(api.post(f"{home}/rotate"))["secret"] for _ in range(2))]
    assert ok(api.get(home))["old_secrets_until"]
    ok(api.post(f"{home}/test?wait=60"), 200)
    newest = ok(api.post(f"{home}/rotate", json={"hours": 0}))
    ok(api.post(f"{home}/test?wait=60"), 200)
    during, later = inbox.received
    for secret in secrets:
        assert Webhook(secret).verify(during.body, during.headers)
        assert verify_webhook(secret, during.body, during.headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(later.body, later.headers)
    assert Webhook(newest["secret"]).verify(later.body, later.headers)
    assert newest["old_secrets_until"] is None
    assert [api.post(f"{home}/rotate").status_code for _ in range(6)] == [200] * 5 + [409]
    assert "whsec_" not in api.get("/events").text + api.get("/webhooks").text


def test_an_edit_keeps_the_secret_and_tells_the_journal_no_address(api, receiver):
    old, new = receiver.inbox(), receiver.inbox()
    webhook = subscribe(api, old, "run.turn_limit")
    home = f"/webhooks/{webhook['id']}"
    assert ok(api.put(home, json=(shown := ok(api.get(home))))) == shown
    for bad in {"types": ["none"]}, {"url": None}, {"types": ["user.*"], "org_unit_id": api.new_unit()}:
        ok(api.put(home, json=bad), 422)
    ok(api.put(home, json={"url": new.url, "types": ["webhook.updated"]}))
    [sent] = new.got(1)
    assert verify_webhook(webhook["secret"], sent.body, sent.headers)["data"] == {
        "webhook_id": webhook["id"],
        "before": {"types": ["run.turn_limit"]},
        "after": {"types": ["webhook.updated"]},
        "omitted": ["url"],
        "actor": api.subject,
    }
    assert old.received == []


def test_the_cli_registers_tests_and_sends_again(stack, api, receiver):
    inbox = receiver.inbox(500)
    made = json.loads(stack.cli("webhook", "create", "-", input=f"{inbox.url}\n").stdout)
    assert (made["types"], made["origin"]) == (["agent.verdict.*"], f"http://{receiver.place}")
    tested = stack.cli("webhook", "test", made["id"], "--text")
    assert (tested.returncode, tested.stdout) == (1, "Not delivered. It answered 500.\n")
    [failed] = log(api, made, status="failed")
    again = stack.cli("webhook", "resend", made["id"], failed["id"])
    delivery = json.loads(again.stdout)
    assert (again.returncode, delivery["attempts"], delivery["error"]) == (0, 2, None)
    assert [each.headers["webhook-id"] for each in inbox.received] == [failed["id"]] * 2
    edited = stack.cli("webhook", "edit", made["id"], "--name", "Alerts", "--org-unit", "", "--text").stdout
    assert "Alerts" in edited
    assert "Last delivery: completed" in edited
    assert "Earlier secrets sign too" in stack.cli("webhook", "rotate", made["id"], "--text").stdout
    assert "completed" in stack.cli("webhook", "list", "--text").stdout


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"types": ["agent.verdicts"]}, "no event has the type “agent.verdicts”"),
        ({"types": []}, "types"),
        ({"url": "ftp://127.0.0.1/private-part"}, "'http' or 'https'"),
        ({"org_unit_id": "none"}, "there is no org unit “none”"),
        ({"org_unit_id": "none", "types": ["user.*"]}, "only admins see “user.*”"),
    ],
)
def test_bad_input_is_refused_by_name(api, receiver, fields, cause):
    error = ok(api.post("/webhooks", json={"url": receiver.inbox().url, "types": ["*"]} | fields), 422)[
        "error"
    ]
    assert cause in error
    assert "private" not in error


def test_every_type_in_the_journal_can_be_subscribed_to(api):
    """The stack is shared, so this sees the events of the tests before it."""
    assert {each["type"] for each in api.every("/events", "events")} <= set(EVENT_TYPES)
