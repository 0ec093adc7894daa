from datetime import UTC, datetime

import pytest
from pydantic import ValidationError
from pydantic_core import to_json

from api.web.i18n.vocabulary import FIELDS
from api.web.pages.journal import row
from domain.access.events import VALUE_BYTES, Event, EventFilter, change
from domain.access.users import User
from domain.agents.agents import AgentFields
from domain.forgetting.retention import Retention
from domain.monitoring.monitoring import MonitoringSettings
from domain.runs.mcp_servers import McpServer
from domain.runs.resources import Note, Workspace
from domain.runs.skills import Skill
from domain.webhooks.webhooks import NewWebhook


def test_only_what_differs_is_kept_at_any_depth():
    before = {"name": "A", "model": None, "labels": {"team": "x", "tier": "1"}, "tools": ["a"]}
    after = {"name": "A", "model": "m", "labels": {"team": "x", "new": "2"}, "tools": ["a", "b"]}
    assert change(before, after) == {
        "before": {"model": None, "labels": {"tier": "1"}, "tools": ["a"]},
        "after": {"model": "m", "labels": {"new": "2"}, "tools": ["a", "b"]},
    }


def test_long_and_withheld_values_are_only_named():
    after = {"prompt": "x" * 100_000, "url": "key", "model": "m"} | dict.fromkeys("abc", "я" * 1500)
    found = change({}, after, withheld=["url"])
    assert (found["omitted"], found["after"]["model"]) == (["c", "prompt", "url"], "m")
    assert len(to_json(found)) < VALUE_BYTES


def test_a_day_is_whole_and_a_time_is_in_utc_unless_it_says_otherwise():
    day = EventFilter(since="2027-01-31", until="2027-01-31")
    assert day.since == datetime(2027, 1, 31, tzinfo=UTC)
    assert day.until == datetime(2027, 1, 31, 23, 59, 59, 999_999, tzinfo=UTC)
    times = EventFilter(since="2027-01-31T09:30", until="2027-01-31T12:30+03:00")
    assert times.since == times.until == datetime(2027, 1, 31, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize("given", ["2027", "yesterday", "2027-02-30", "0001-01-01T00:00+14:00"])
def test_what_is_no_time_is_refused(given):
    with pytest.raises(ValidationError, match="give a day such as"):
        EventFilter(since=given)


def test_the_page_shows_an_old_event_and_one_of_an_unknown_type():
    def shown(type_, **data):
        return row(
            Event(cursor="1", type=type_, actor="me", agent_id="a", data=data, created_at=datetime.now(UTC))
        )

    old = shown("agent.updated", version=2, new_version=False, fields=["model"])
    assert (old.title, old.omitted, old.facts) == (
        ("Agent", "changed"),
        ["model"],
        [("Version", "version", 2)],
    )
    new = shown("team.renamed", team="x", before={"name": "A"}, after={"name": "B"})
    assert (new.title, new.changes, new.facts) == (None, [("name", "A", "B")], [])


def test_each_field_that_can_be_in_a_change_has_a_label():
    agent = AgentFields(name="A").settable()
    models = Skill, Note, McpServer, Workspace, MonitoringSettings, Retention, NewWebhook, User
    fields = {*agent, *agent["definition"], *(name for model in models for name in model.model_fields)}
    assert fields - FIELDS.keys() == {"definition", "author", "created_at"}
