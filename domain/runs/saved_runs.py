"""Turns a real run into a trajectory case."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import Field, ValidationError

from domain.agents.definitions import TOOL_CAPABILITY
from domain.base import Model, Name, clip
from domain.errors import invalid_fields
from domain.runs.runs import RunState
from domain.runs.tools import WORKSPACE, ReadFile, parse_arguments
from domain.runs.transcripts import ChatMessage, Entry
from domain.suites.cases import Case, Phrases
from domain.suites.checks import Check
from domain.suites.trajectories import Action, Files, Trajectory, actions, is_plain_path

_SPARE_TURNS = 2
_GO_ON = re.compile(r"\n\[The file has \d+ bytes\. Go on from offset \d+\.]\Z")
# Not expected: list_files is optional, and fetch_url needs the network, which trials lack.
_WORTH_EXPECTING = TOOL_CAPABILITY.keys() - {"list_files", "fetch_url"}


class SaveRun(Model):
    """What is left out is taken from the run."""

    name: Name | None = None
    must_contain: Phrases = Field(default_factory=list)
    must_not_contain: Phrases = Field(default_factory=list)
    checks: list[Check] = Field(default_factory=list)
    tags: list[Name] = Field(default_factory=list)
    files: Files | None = None
    trajectory: Trajectory | None = None


def case_from(run: RunState, entries: Sequence[Entry], starting: dict[str, str], given: SaveRun) -> Case:
    """`starting` are the files that a scratch folder was given."""
    messages, done = _conversation(run, entries), actions(entries)
    if given.files is None and run.setting.scratch_id != run.id:
        starting = files_read(done)
    derived = {
        "kind": "trajectory",
        "name": f"{clip(' '.join(run.request.split()), 60)} (run {run.id[:6]})",
        "input": messages[0].content if [each.role for each in messages] == ["user"] else messages,
        "vars": run.setting.vars,
        "files": starting,
        "trajectory": _expected(run, done),
    }
    try:
        return Case.model_validate(derived | {key: value for key, value in given if value is not None})
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def _conversation(run: RunState, entries: Sequence[Entry]) -> list[ChatMessage]:
    """The run's input: the entries made with the run, except the first, which is the prompt."""
    opening = [entry for entry in entries[1:] if entry.created_at == run.created_at]
    said = [entry for entry in opening if entry.role in ("system", "user", "assistant")]
    return [ChatMessage.model_validate(entry.model_dump(include={"role", "content"})) for entry in said]


def _expected(run: RunState, done: Sequence[Action]) -> Trajectory:
    """A run that went wrong is no model to follow: its case only asks to finish cleanly."""
    turns, tools = run.variant.max_turns, set()
    if run.status == "completed":
        turns = min(turns, run.turns + _SPARE_TURNS)
        tools = {each.call.name for each in done if each.took_place} & _WORTH_EXPECTING
    return Trajectory(max_turns=turns, tools_used=sorted(tools), no_denied_calls=True, no_rework=True)


def files_read(done: Sequence[Action]) -> dict[str, str]:
    """A workspace keeps no history, so what the run read before it wrote is all that is known of it."""
    files, touched = dict[str, str](), set()
    for each in done:
        if each.result.status != "ok" or each.call.name not in ("read_file", "write_file", "edit_file"):
            continue
        assert isinstance(each.arguments, dict)
        path = PurePosixPath(each.arguments["path"])
        with suppress(ValueError):
            path = path.relative_to(WORKSPACE)
        if each.call.name == "read_file" and path not in touched and is_plain_path(str(path)):
            # A long file is read piece by piece, and each piece but the last ends in a note.
            known = files.get(str(path), "")
            if parse_arguments(ReadFile, each.call.arguments).offset == len(known.encode()):
                files[str(path)] = known + _GO_ON.sub("", each.result.content)
        else:
            touched.add(path)
    return files
