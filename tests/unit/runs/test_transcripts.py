from datetime import UTC, datetime

import pytest

from domain.agents.definitions import Capabilities
from domain.errors import Invalid
from domain.evaluations.replies import ToolCall
from domain.runs.skills import skill_fields
from domain.runs.transcripts import Entry, model_messages, resume_point
from services.runs.workspaces import database_hosts

CALLS = [
    ToolCall(id="a", name="read file!", arguments='{"path": '),
    ToolCall(id="b", name="x", arguments='{"n": 1}'),
]


def entry(position, role, **fields):
    return Entry(position=position, role=role, content=role, created_at=datetime.now(UTC), **fields)


OPENING = [entry(0, "system"), entry(1, "skills"), entry(2, "user")]
TURN = [*OPENING, entry(3, "assistant", tool_calls=CALLS)]


@pytest.mark.parametrize(
    ("answered", "expected"), [([], (3, 0)), ([4], (3, 0)), ([5], (3, 0)), ([4, 5], (6, 1))]
)
def test_a_new_workflow_finishes_an_interrupted_turn_first(answered, expected):
    assert resume_point([*TURN, *(entry(position, "tool") for position in answered)], 1) == expected


def test_a_new_workflow_goes_on_after_an_input_and_back_to_an_answer_that_awaits_the_user():
    said = [*TURN, entry(4, "tool"), entry(5, "tool"), entry(6, "assistant")]
    assert resume_point(said, 0) == (7, 0)
    assert resume_point(said, 2) == (6, 1)
    assert resume_point([*said, entry(7, "user")], 2) == (8, 2)


def test_a_malformed_call_is_not_sent_back_as_it_was():
    system, _, assistant = model_messages(TURN, Capabilities())
    assert system == {"role": "system", "content": "system\n\nskills"}
    functions = [call["function"] for call in assistant["tool_calls"]]
    assert functions == [{"name": "read_file_", "arguments": "{}"}, {"name": "x", "arguments": '{"n": 1}'}]


def test_a_skill_file_is_read():
    text = "---\nname: no\ndescription: >\n  Two\n  lines.\nlicense: MIT\n---\n# Body\n---\n"
    assert skill_fields(text) == {"name": "no", "description": "Two lines.\n", "content": "# Body\n---\n"}
    assert skill_fields("# Body") == {"content": "# Body"}
    with pytest.raises(Invalid, match="front matter"):
        skill_fields("---\nname: [\n---\nBody")


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("postgresql://u:p@db/name", ["[db]:5432"]),
        ("postgresql://u@[::1]:2,one:1/name", ["[::1]:2", "one:1"]),
        ("postgresql://[::1]/name?port=7", ["[::1]:7"]),
        ("postgresql://u@/name?host=/run/sockets&port=5432", ["/run/sockets"]),
        ("postgresql://%2Frun%2Fsockets/name", ["/run/sockets"]),
    ],
)
def test_every_form_of_database_url_gives_the_places_to_protect(url, hosts, monkeypatch):
    monkeypatch.delenv("PGPORT", raising=False)
    assert database_hosts(url) == hosts
