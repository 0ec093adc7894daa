"""What all commands share, against a service that gives set replies."""

import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cli.client import Client
from cli.evaluations.summaries import summary
from cli.main import evaluable
from evaluable.errors import Refused, Unavailable


@pytest.fixture
def replies(monkeypatch):
    """Each request takes the next: a body, or an error to raise. `replies.sent` has the requests."""

    class Replies(list):
        sent = queries = ()

    def answer(_client, method, route, body=None, headers=None, /, **query):
        due.sent += ((body, headers),)
        due.queries += (query,)
        if isinstance(reply := due.pop(0), BaseException):
            raise reply
        return io.BytesIO(json.dumps(reply).encode())

    due = Replies()
    monkeypatch.setattr(Client, "open", answer)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("EVALUABLE_URL", "http://127.0.0.1")
    monkeypatch.setenv("EVALUABLE_TOKEN", "unused")
    return due


def run(line):
    return CliRunner().invoke(evaluable, line.split(), standalone_mode=False)


def page(key, *rows):
    return {key: rows, "next_cursor": None}


def test_a_transcript_is_followed_through_an_outage_and_ctrl_c_says_how_to_go_on(replies):
    running = {"id": "r", "agent_id": "a", "status": "running", "waiting_on": None, "transcript": []}
    entry = {"role": "assistant", "content": "Hello.", "tool_calls": []}
    replies += [running, Unavailable("Down."), running | {"transcript": [entry]}, KeyboardInterrupt()]
    done = run("agent run a Hi --text")
    assert "Hello." in done.output
    assert [line.partition("evaluable ")[2] for line in str(done.exception).splitlines()[1:]] == [
        "agent run-show a r",
        "agent run-cancel a r",
    ]


def test_a_list_says_what_to_do_when_it_is_empty_and_that_it_is_cut_short(replies):
    agent = {"id": "first", "name": "A", "definition_version": 1, "description": ""}
    replies += [page("runs"), page("runs"), page("agents", agent, agent | {"id": "second"})]
    assert run("agent evals a --text").output == "No evaluations. To start one: evaluable agent eval-run a\n"
    assert run("agent evals a --version 2 --text").output == "No evaluations match.\n"
    listed = run("agent list --limit 1 --text").output
    assert ("first" in listed, "second" in listed, "There are more" in listed) == (True, False, True)


def test_an_edit_keeps_a_rule_that_someone_added_meanwhile(replies):
    stale = Refused("Changed.", 412, "precondition_failed")
    replies += [{"revision": 1, "definition": {"constraints": []}}, stale]
    replies += [{"revision": 2, "definition": {"constraints": ["Theirs."]}}, Refused("Far enough.")]
    assert str(run("agent edit a --constraint Mine.").exception) == "Far enough."
    body, headers = replies.sent[-1]
    assert (body["definition"]["constraints"], headers) == (["Theirs.", "Mine."], {"If-Match": '"2"'})


def test_the_commands_load_nothing_heavy():
    script = "import sys, cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"asyncio", "pydantic", "rich", "sqlalchemy", "temporalio", "yaml"} & set(loaded)


def test_a_command_without_its_group_is_pointed_to():
    assert "Did you mean `evaluable agent eval-run`?" in str(run("eval-run a").exception)


def test_results_are_of_the_latest_evaluation_unless_one_is_named(replies):
    replies += [page("runs", {"id": "e"}), page("cases"), page("cases"), page("runs")]
    assert run("agent eval-cases a --text").output == "No results.\n"
    assert replies.queries[0] == {"limit": 1, "standalone": True}
    assert run("agent eval-cases a e --text").output == "No results.\n"
    assert "To start one: evaluable agent eval-run a" in str(run("agent eval-cases a").exception)


def test_an_evaluation_that_got_no_answer_shows_only_its_cause():
    failed = {"id": "e", "agent_version": 1, "model": "m", "status": "failed", "error": "The key is refused."}
    failed |= {"passed": 0, "failed": 0, "errors": 0}
    assert summary(None, failed) == "Evaluation e of version 1 on m: failed\nThe key is refused."
