import json
from datetime import UTC, datetime, timedelta

import pytest

from domain.access.events import EVENT_TYPES, Event
from domain.base import replace
from domain.webhooks import bodies
from domain.webhooks.deliveries import Delivery, after_attempt, answered, delivery_id
from domain.webhooks.webhooks import NewWebhook, matches

NOW = datetime(2030, 1, 1, tzinfo=UTC)
EVENT = Event(cursor="7", type="agent.created", actor="a", agent_id="shop", data={}, created_at=NOW)
DELIVERY = Delivery(
    id="m", webhook_id="w", workflow_id="w", type="run.failed", author="a", org_unit_id=None, created_at=NOW
)


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [("*", True), ("agent.*", True), ("agent.verdict.check", True), ("agent.verdict", False), ("a*", False)],
)
def test_a_pattern_is_a_type_or_a_family(pattern, is_match):
    assert matches(pattern, "agent.verdict.check") == is_match


@pytest.mark.parametrize(
    ("url", "origin"),
    [("https://me:key@a.example/b?c#d", "https://a.example"), ("http://[::1]:81/b", "http://[::1]:81")],
)
def test_only_the_origin_of_a_url_is_shown(url, origin):
    assert NewWebhook(url=url, types=["*"]).origin == origin


@pytest.mark.parametrize("retry_after", ["", "0", "9" * 5000, "Fri, 01 Jan 2100 00:00:00 GMT"], ids=len)
def test_a_delivery_is_retried_for_exactly_a_day(retry_after):
    delivery, now = DELIVERY, NOW
    while now:
        delivery = after_attempt(delivery, answered(503, retry_after), now)
        now = delivery.next_attempt_at
    assert (delivery.status, delivery.finished_at) == ("failed", NOW + timedelta(days=1))
    assert 25 <= delivery.attempts <= 31


def test_another_event_at_the_same_cursor_is_no_duplicate():
    assert delivery_id("w", EVENT) != delivery_id("w", replace(EVENT, created_at=NOW + timedelta(hours=1)))


def test_a_name_stays_text_in_slack():
    body = json.loads(bodies.slack(EVENT, "<!channel> & <https://a.example|here>", "https://e.example/"))
    name, link = (block["text"] for block in body["blocks"])
    assert name["type"] == "plain_text"
    assert name["text"] == "&lt;!channel&gt; &amp; &lt;https://a.example|here&gt;: Agent created."
    assert body["text"] == "Agent created."
    assert link["text"] == "<https://e.example/agents/shop|Open in Evaluable>"


def test_every_type_has_a_sentence_even_with_no_data_and_no_address_to_link_to():
    for type_ in EVENT_TYPES:
        body = json.loads(bodies.slack(replace(EVENT, type=type_), None, ""))
        assert len(body["blocks"]) == 1
        assert not set(body["text"][:-1]) & set("{}_.")
