"""Turns a real run into a case that replays its tool results, and says what the case lacks."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import Field, ValidationError

from domain import limits
from domain.agents.agents import Agent
from domain.agents.definitions import TOOL_CAPABILITY, Bindings
from domain.agents.functions import Function
from domain.base import Model, Name, Record, Translatable, clip, replace
from domain.errors import Invalid, invalid_fields
from domain.messages import Message
from domain.runs.runs import Run, RunState
from domain.runs.saved_arguments import without_own_wording
from domain.runs.saved_checks import is_unexplained, rubrics
from domain.runs.saved_files import FilesRead, fitting, listed
from domain.runs.saved_functions import undeclared
from domain.runs.transcripts import NO_MOCK, ChatMessage, Entry, as_chat_messages
from domain.suites.calls import CallPattern, Calls, Mock, ToolNames
from domain.suites.cases import Case, Phrases, Vars
from domain.suites.checks import Check, fold
from domain.suites.trajectories import Action, Files, Trajectory, actions

_SPARE_TURNS = 2
# Not expected: list_files is optional, and fetch_url is mocked, so it is among the `calls`.
_WORTH_EXPECTING = TOOL_CAPABILITY.keys() - {"list_files", "fetch_url"}


class SaveRun(Model):
    """What is left out is taken from the run."""

    name: Name | None = None
    must_contain: Phrases = Field(default_factory=list)
    must_not_contain: Phrases = Field(default_factory=list)
    checks: list[Check] | None = None
    """By default, rubrics from the complaint about the run and the rules that it broke."""
    vars: Vars = Field(default_factory=dict)
    """Beside the run's own, or in their place."""
    tags: list[Name] = Field(default_factory=list)
    files: Files | None = None
    trajectory: Trajectory | None = None
    calls: Calls | None = None
    expect_tools: ToolNames | None = None
    """In place of `calls`: the mocked tools whose calls were right. By default all, if the run went well."""
    fit_files: bool = False
    """Leaves out the files that a case cannot hold, where saving would be refused."""


class CasePreview(Record):
    case: Case
    gaps: list[Translatable]
    """Where the case falls short of the run."""


def case_name(run: Run) -> str:
    return f"{clip(' '.join(run.request.split()), 60)} (run {run.id[:6]})"


def case_from(
    run: RunState, entries: Sequence[Entry], starting: dict[str, str], given: SaveRun, agent: Agent
) -> CasePreview:
    """`starting` are the files that a scratch folder was given, and `agent` is as it is now."""
    steps, is_traffic = run.steps(entries), run.source == "traffic"
    done = actions(steps)
    # An application's tools are all its own, even one with the name of a built-in tool.
    replayable = {each.call.name for each in done} if is_traffic else _replayable(run, agent)
    real = [each for each in done if each.call.name not in replayable or each.result.status == "denied"]
    told = [*run.opening(entries), *(each for each in steps if each.role == "user")]
    mocks, gaps = _mocks([each for each in done if each.call.name in replayable], told)
    calls = given.calls or _expected_calls(run, mocks, given.expect_tools)
    if calls and not given.calls and len(calls.expect) == limits.EXPECTED_CALLS:
        gaps.append(Message("At most {count} calls are expected.", "calls_cut", count=len(calls.expect)))
    if given.files is None and run.setting.scratch_id != run.id:
        read = FilesRead(real)
        starting, left_out = fitting(read.files) if given.fit_files else (read.files, [])
        gaps += [*read.gaps(), *left_out]
    turns = [each.content for each in steps if each.role == "user" and each.content.strip()]
    checks = rubrics(run) if given.checks is None else given.checks
    checks_outcome = given.must_contain or given.must_not_contain or checks or (calls and calls.tools)
    guessed = undeclared(done, agent) if is_traffic else []
    fields: dict[str, Any] = {
        "name": case_name(run),
        "input": _input(run, entries),
        "user": {"turns": turns} if turns else None,
        "functions": guessed or _own_functions(run, agent),
        "mocks": mocks,
        "calls": calls,
        "checks": checks,
        "files": starting,
        "rule": run.broken_rules[0] if run.broken_rules and len(run.broken_rules) == 1 else "",
        "metadata": {"run_id": run.id},
    } | {key: value for key, value in given if value is not None and key in Case.model_fields}
    fields["vars"] = run.setting.vars | given.vars
    if is_traffic and run.went_well and run.answer and not checks_outcome:
        checks_outcome = [Check(type="reference")]
        fields |= {"expected": clip(run.answer, limits.PROMPT_CHARACTERS), "checks": checks_outcome}
    if real or fields["files"] or given.trajectory or not (is_traffic or (mocks and checks_outcome)):
        fields |= {"kind": "trajectory", "trajectory": given.trajectory or _expected(run, real)}
    try:
        case = Case.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
    gaps += [*_other_gaps(run, case, real, bool(checks_outcome)), *_gaps_for(agent, run, case)]
    gaps += _gaps_of_traffic(entries, guessed) if is_traffic else []
    if is_unexplained(run) and given.checks is None:
        gaps.append(Message("The rating has no comment, so the rubric is vague. Reword it.", "vague_rubric"))
    return CasePreview(case=case, gaps=[*gaps])


def _input(run: RunState, entries: Sequence[Entry]) -> str | list[ChatMessage]:
    """The first entry is the agent's prompt."""
    messages = as_chat_messages(list(_with_call_ids(run.opening(entries)[1:])))
    return messages[0].content if [each.role for each in messages] == ["user"] else messages


def _with_call_ids(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Some instrumentations record none, and an input needs them. Results follow in the order of calls."""
    for entry in entries:
        calls = [
            replace(call, id=call.id or f"call_{position}")
            for position, call in enumerate(entry.tool_calls, entry.position + 1)
        ]
        answers = (entry.tool_call_id or f"call_{entry.position}") if entry.role == "tool" else None
        yield replace(entry, tool_calls=calls, tool_call_id=answers)


def _replayable(run: RunState, agent: Bindings) -> set[str]:
    """The tools that reach outside the workspace, and that a case of the agent's may still mock."""
    tools = [*(run.mcp_tools or []), *run.mocked_tools.values()]
    return {"fetch_url", *(each.name for each in tools if each.server in (None, *agent.mcp_servers))}


def _own_functions(run: RunState, agent: Bindings) -> list[dict[str, Any]]:
    """Those that a trial got from its case."""
    known = {*TOOL_CAPABILITY, *(each.name for each in agent.functions)}
    own = [tool for tool in run.mocked_tools.values() if not tool.server and tool.name not in known]
    return [tool.as_offered()["function"] for tool in own]


def _mocks(done: Sequence[Action], told: Sequence[Entry]) -> tuple[list[Mock], list[Message]]:
    """In the order of the calls, so that a repeated call gets each of its results in turn."""
    mocks, lost, loose = list[Mock](), set[str](), set[str]()
    known = [fold(each.content) for each in told]
    for each in done:
        status, text = each.result.status, each.result.content
        # These are answered in the same way with no mock.
        if status == "denied" or text == NO_MOCK or not isinstance(each.arguments, dict):
            continue
        if status != "unknown" and len(mocks) < limits.MOCKS:
            answer = {"result" if status == "ok" else "error": text}
            with suppress(ValidationError, Invalid):
                whole = Mock(tool=each.call.name, arguments=each.arguments, **answer)
                mocks.append(replace(whole, arguments=without_own_wording(whole.arguments, known)))
                if mocks[-1] != whole:
                    loose.add(whole.tool)
                known.append(fold(text))
                continue
        lost.add(each.call.name)
    missing = Message(
        "Some calls of {tools} have no mock: they were interrupted, cannot be stored, or are past {count}.",
        "mocks_missing",
        tools=listed(lost),
        count=limits.MOCKS,
    )
    worded = Message(
        "Arguments of {tools} that the model worded itself are left out, so any wording matches.",
        "arguments_left_out",
        tools=listed(loose),
    )
    return mocks, [gap for gap, tools in ((missing, lost), (worded, loose)) if tools]


def _expected_calls(run: RunState, mocks: Sequence[Mock], tools: Collection[str] | None) -> Calls | None:
    """A run that went wrong is no model to follow, unless a person names the tools that it got right."""
    made = [mock for mock in mocks if mock.error is None]
    if tools is None:
        tools = {mock.tool for mock in made} if run.went_well else set()
    if unused := set(tools) - {mock.tool for mock in made}:
        raise Invalid("expect_tools: no call of {tools} is replayed with a result.", tools=listed(unused))
    right = [CallPattern(tool=mock.tool, arguments=mock.arguments) for mock in made if mock.tool in tools]
    expect, rest = right[: limits.EXPECTED_CALLS], right[limits.EXPECTED_CALLS :]
    return Calls(expect=expect, only=sorted(set(tools) - {each.tool for each in rest})) if expect else None


def _expected(run: RunState, done: Sequence[Action]) -> Trajectory:
    """A run that went wrong is no model to follow: its case only asks to finish cleanly."""
    turns, tools = run.variant.max_turns, set()
    if run.went_well:
        turns = min(max(turns, run.turns), run.turns + _SPARE_TURNS, limits.TURNS)
        tools = {each.call.name for each in done if each.took_place} & _WORTH_EXPECTING
    return Trajectory(max_turns=turns, tools_used=sorted(tools), no_denied_calls=True, no_rework=True)


def _gaps_of_traffic(entries: Sequence[Entry], guessed: Sequence[Function]) -> Iterator[Message]:
    if guessed:
        yield Message(
            "The agent does not declare {tools}, so the case guesses the parameters from the calls.",
            "functions_guessed",
            tools=listed({each.name for each in guessed}),
        )
    if any(each.role == "notice" for each in entries):
        yield Message("System messages after the first are not saved.", "notices_unsaved")


def _gaps_for(agent: Agent, run: RunState, case: Case) -> Iterator[Message]:
    if names := listed(set(agent.variables) - case.vars.keys()):
        yield Message(
            "The run has no value for {names}, which the prompt needs.", "vars_missing", names=names
        )
    if run.org_unit_id not in (None, agent.org_unit_id):
        yield Message(
            "The run belongs to one org unit, and others will be able to read the case.", "wider_audience"
        )


def _other_gaps(run: RunState, case: Case, real: Sequence[Action], checks_outcome: bool) -> Iterator[Message]:
    used = {each.call.name for each in real if each.took_place}
    if tools := listed(used - TOOL_CAPABILITY.keys()):
        yield Message("The agent no longer has {tools}, so they have no mocks.", "tools_gone", tools=tools)
    if "delegate" in used:
        yield Message("What its delegated runs read and fetched is not saved.", "delegations_unsaved")
    if run.hints and case.kind == "answer":
        yield Message("The run was given notes from knowledge, and the case will not be.", "notes_unsaved")
    if not (checks_outcome or (case.trajectory and (case.trajectory.tools_used or case.trajectory.verify))):
        yield Message("Nothing checks what the agent says or does, so a refusal would pass.", "weak_checks")
