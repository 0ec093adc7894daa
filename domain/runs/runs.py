"""A run: an agent's loop of model calls and tool calls. Its record, and its workflow's payloads."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from domain.access.actors import Actor
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import Model, Name, Note, Number, Record, Slug, Trimmed, digest, replace
from domain.errors import Invalid
from domain.evaluations.replies import ToolCall
from domain.evaluations.usage import Usage
from domain.jobs import FEW_QUERIES, MODEL_CALLS, TOOL_CALL, Activity, AgentWorkflowInput, Job
from domain.paging import Paging
from domain.runs.tools import FILE_TOOLS, Tool, builtin_tools
from domain.runs.transcripts import ChatMessage, Entry, OpenCall
from domain.suites.calls import Mock
from domain.suites.cases import Input, Vars, as_messages
from domain.suites.users import User
from domain.traffic.traffic import TraceId

RUN_AGENT = "RunAgent"

DELEGATION_DEPTH = 2
DELEGATIONS_AT_ONCE = 8
CALLS_IN_A_TURN = 64
PROPOSALS_IN_A_RUN = 10
REQUEST_CHARACTERS = 200

RunStatus = Literal["running", "completed", "failed", "cancelled", "turn_limit"]
RunSource = Literal["executed", "traffic"]


class NewRun(Model):
    prompt: Input | None = None
    messages: Input | None = None
    """In place of `prompt`, for a conversation."""
    version: Number = 0
    """0 means what is live."""
    vars: Vars = Field(default_factory=dict)
    workspace: Slug | None = None
    """A registered workspace. Without one, the run gets an empty folder that is removed when it ends."""
    user_id: Name | None = None
    """The application's own id of the person whom the run serves."""
    session_id: Name | None = None

    @property
    def conversation(self) -> list[ChatMessage]:
        if (self.prompt is None) == (self.messages is None):
            raise Invalid("Give either prompt or messages.")
        return as_messages(self.prompt or self.messages or [])


class Run(Job):
    status: RunStatus = "running"
    agent_id: str
    agent_version: int | None
    parent_id: str | None
    """The run that delegated this one."""
    workspace: str | None
    request: str
    """The start of the last user message."""
    turns: int = 0
    answer: str | None = None
    usage: Usage = Usage()
    """Of this run's own model calls, without its children's."""
    latency_ms: int | None = None
    """Of its own model calls, added up."""
    source: RunSource = "executed"
    """Traffic ran elsewhere and came as a trace. It has no workflow, and is never `running`."""
    trace_id: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    good: bool | None = None
    """The feedback on it, if there is any."""
    comment: str | None = None
    broken_rules: list[str] | None = None
    """None until it has been judged."""

    @property
    def is_faulted(self) -> bool:
        """By a user or by the judge."""
        return self.good is False or bool(self.broken_rules)

    @property
    def went_well(self) -> bool:
        return self.status == "completed" and not self.is_faulted


class RunWithTranscript(Run):
    transcript: list[Entry]
    open_calls: list[OpenCall] = Field(default_factory=list)
    """The calls in `transcript` that have no result in it."""


class RunQuery(Paging):
    version: Number | None = None
    status: RunStatus | None = None
    search: Annotated[Trimmed, Field(max_length=200)] | None = None
    """Words that are all in its messages, tool calls or results."""
    source: RunSource | None = None
    good: bool | None = None
    broken: bool | None = None
    """Whether it broke a rule. Either way, it has been judged."""
    broken_rule: Note | None = None
    """A rule's whole text."""
    user_id: Name | None = None
    session_id: Name | None = None
    trace_id: TraceId | None = None


class RunStatistics(Record):
    total: int = 0
    completed: int = 0
    failed: int = 0
    turn_limit: int = 0
    cancelled: int = 0
    mean_turns: float | None = None
    """Of the runs that have ended."""


class Staging(Record):
    """What a trajectory case plays for its run."""

    tools: list[Tool] = Field(default_factory=list)
    """Those that `mocks` answer."""
    mocks: list[Mock] = Field(default_factory=list)
    user: User | None = None
    judge: ModelSettings = ModelSettings()
    """Its model plays a user who has a goal."""


class RunContext(Record):
    """Where a run works and what it can see. A child inherits all of it but `staging`."""

    org_unit_id: str | None
    lineage: tuple[str, ...]
    vars: dict[str, str]
    workspace: str | None = None
    workspace_path: str | None = None
    scratch_id: str | None = None
    """The run that owns the scratch folder, when there is no workspace."""
    began_at: datetime | None = None
    """Files of the workspace that have changed since count as written by the run."""
    trial: bool = False
    """A trial has no effects outside its folder, and stays out of lists, events and statistics."""
    evaluation_id: str | None = None
    """The evaluation that a trial is a sample of."""
    improvement_id: str | None = None
    """The improvement whose budget pays for a trial."""
    staging: Staging = Staging()

    def actor(self, agent_id: str) -> Actor:
        """Never more than a writer in the run's unit, even if an admin started it."""
        unit = self.model_dump(include={"org_unit_id", "lineage"})
        return Actor(subject=f"agent:{agent_id}", kind="service", role="writer", **unit)


class RunState(Run):
    """A run as its activities need it."""

    variant: Variant
    setting: RunContext
    depth: int
    hints: list[str]
    """The notes that it was given."""
    mcp_tools: list[Tool] | None = None
    """None until a worker has prepared the run."""
    dispatched: int = 0
    """The last position whose side effects may have begun."""
    user_usage: Usage = Usage()
    """Of the model that plays a case's user."""

    @property
    def actor(self) -> Actor:
        return self.setting.actor(self.agent_id)

    @property
    def tools(self) -> dict[str, Tool]:
        """All the real ones that it knows of, allowed or not."""
        propose = builtin_tools()["agent_propose"]
        propose = replace(propose, description=f"{propose.description} Your own agent_id is {self.agent_id}.")
        remote = {tool.name: tool for tool in self.mcp_tools or []}
        return builtin_tools() | {propose.name: propose} | remote

    @property
    def mocked_tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.setting.staging.tools}

    def is_quick(self, call: ToolCall) -> bool:
        """Whether its turn makes the call. Outside evaluations each has an activity, for operators to see."""
        return bool(self.setting.evaluation_id) and (
            call.name in FILE_TOOLS or call.name in self.mocked_tools
        )

    def opening(self, entries: Sequence[Entry]) -> list[Entry]:
        """Its prompt and its input, which were stored with the record. Tool calls among them are history."""
        return [each for each in entries if each.created_at == self.created_at]

    def steps(self, entries: Sequence[Entry]) -> list[Entry]:
        """What was said and called after the input."""
        return [each for each in entries[len(self.opening(entries)) :] if each.role != "notice"]

    def last_turn(self, entries: Sequence[Entry]) -> int:
        """The number of the last that it may take: each message of the user's gives it `max_turns` anew."""
        roles = [each.role for each in self.steps(entries)]
        heard = max((index for index, role in enumerate(roles) if role == "user"), default=0)
        return roles[:heard].count("assistant") + self.variant.max_turns


class RunPlan(Record):
    run_id: str
    agent_id: str
    agent_version: int | None
    position: int
    """Of the transcript's next entry."""
    turns: int
    max_turns: int
    """The number of the last turn, unless the user goes on."""
    session_queue: str | None = None
    """The task queue of the worker that holds the run's MCP sessions, if it has any."""


class RunAgentInput(NewRun, AgentWorkflowInput):
    run_id: Slug | None = None
    """Set by the service for a record that it has already made."""
    plan: RunPlan | None = None
    """Set by the service for a trajectory case's run, which its first turn prepares."""
    session_queue: str | None = None
    """Set by the workflow when it continues as new."""


class Turn(Record):
    run_id: str
    position: int


class TurnOutcome(Record):
    """With no field set, the run has ended and is to be cleaned up."""

    calls: list[str] = Field(default_factory=list)
    """The names of the tools that the model asked for."""
    answered: int = 0
    """How many of the first calls the turn has made by itself."""
    plan: RunPlan | None = None
    """In place of `calls`: where to go on."""
    ended: Run | None = None
    """A run that has ended, and that its evaluation cleans up."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: Any) -> Any:
        return {"calls": given} if isinstance(given, list) else given


class CallSlot(Turn):
    """One of the tool calls in the turn at `position`."""

    index: int

    @property
    def result_position(self) -> int:
        return self.position + 1 + self.index

    @property
    def child_id(self) -> str:
        """Of the run that it makes, if it delegates."""
        return digest(self.run_id, self.result_position)[:16]


class ToolTask(CallSlot):
    session_queue: str | None = None
    """For a call to an MCP server: where the run's sessions were last."""


class ChildRun(Record):
    id: str
    agent_id: str
    workflow_id: str
    plan: RunPlan | None = None


class CallOutcome(Record):
    child: ChildRun | None = None
    """A delegated run, whose workflow is to be started."""
    session_queue: str | None = None
    """For a task that named one: where the run's sessions are now."""


class RunEnding(Record):
    """For a run that has not ended by itself."""

    run_id: str
    ending: Literal["failed", "cancelled", "turn_limit"]
    error: str | None = None


BEGIN_RUN = Activity[RunAgentInput, RunPlan]("begin_run", TOOL_CALL)
TAKE_TURN = Activity[Turn, TurnOutcome]("take_turn", MODEL_CALLS)
CALL_TOOL = Activity[ToolTask, CallOutcome]("call_tool", timedelta(hours=1))  # It may wait for memory first.
REPORT_CHILD = Activity[CallSlot, bool]("report_child", FEW_QUERIES)
STOP_RUN = Activity[RunEnding, Run]("finish_run", TOOL_CALL)
CLEAN_UP_RUN = Activity[str, Run]("clean_up_run", TOOL_CALL)
