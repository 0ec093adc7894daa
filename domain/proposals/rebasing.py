"""Carries a proposal onto the agent's latest version. It is done on reading, so it costs a save nothing."""

from typing import Any

from pydantic import Field, ValidationError

from domain.agents.agents import Agent, AgentFields
from domain.agents.versions import Snapshot, aligned
from domain.base import Record, Translatable, clip, digest, replace
from domain.errors import Conflict
from domain.merging import Choice, Clash, merge
from domain.messages import Message
from domain.proposals.proposals import Proposal, ProposedChange, candidate

_QUOTED_CHARACTERS = 200
_NOW_HAND_WRITTEN = Message(
    "The prompt is now written by hand, so rules would have no effect.", "hand_written"
)
_NOW_COMPILED = Message("The prompt is now compiled from rules, so it has no text to change.", "compiled")
_OUTSIDE_THE_LIMITS = Message("Together with a later edit, this would be outside the limits.", "limits")


class RebaseConflict(Record):
    """A rule, a line or a whole field, as it was and as each side has it. None is for what a side removed."""

    field: str
    base: Any
    proposed: Any
    current: Any
    explanation: Translatable


class Rebased(Proposal):
    """A proposal as it stands today. With conflicts, or nothing left to change, it stays on its own base."""

    revision: int
    """Goes up with each version of the agent, and each amendment."""
    conflicts: list[RebaseConflict] = Field(default_factory=list)
    already_included: bool = False
    """The agent has come to have all that it proposes."""
    draft: ProposedChange | None = None
    """What an amendment starts from, if it stays on its base: it is rebased, and wins each conflict."""
    needs_measuring: bool = False
    """Its comparison is of an earlier version, suite, model or judge. Opening it starts another."""

    @property
    def is_stuck(self) -> bool:
        return self.draft is not None


def parts_of(agent: AgentFields | Snapshot) -> dict[str, Any]:
    """What a proposal can change, named as in `ProposedChange.parts`."""
    return {
        "description": agent.description,
        "constraints": agent.definition.constraints,
        "completion": agent.definition.completion,
        "prompt": agent.compiled_prompt if isinstance(agent, Snapshot) else agent.prompt.text,
    }


def rebased(proposal: Proposal, base: Snapshot | None, agent: Agent, *, is_outdated: bool) -> Rebased:
    """`base` is the proposal's base version, if it is behind. `is_outdated` is about its verdict."""
    version = agent.definition_version if proposal.status == "pending" else proposal.base_version
    stands = Rebased(**dict(proposal), revision=version + len(proposal.amended_by))
    if base is None:
        return replace(stands, needs_measuring=is_outdated)
    change, conflicts = carried(proposal.proposed, base, agent)
    moved = with_change(stands, agent, change)
    if conflicts or parts_of(candidate(agent, change)) == parts_of(agent):
        return replace(stands, conflicts=conflicts, already_included=not conflicts, draft=moved.proposed)
    return replace(moved, needs_measuring=proposal.comparison_id is not None)


def with_change(proposal: Rebased, agent: Agent, change: ProposedChange) -> Rebased:
    """The proposal with this change to the latest version in the place of its own."""
    fields = candidate(agent, change)
    return replace(
        proposal,
        base_version=agent.definition_version,
        description=fields.description,
        definition=fields.definition,
        prompt=change.prompt,
    )


def carried(
    change: ProposedChange, base: Snapshot, agent: AgentFields
) -> tuple[ProposedChange, list[RebaseConflict]]:
    """The change wins each clash. A part that the agent can no longer take is left out."""
    then, now, parts = parts_of(base), parts_of(agent), dict[str, Any]()
    conflicts: list[RebaseConflict] = []

    def note(clash: Clash, explanation: Message | None = None) -> Choice:
        sides = {"base": clash.base, "proposed": clash.mine, "current": clash.theirs}
        conflicts.append(
            RebaseConflict(field=clash.path[0], **sides, explanation=explanation or _explained(clash))
        )
        return "mine"

    for field, proposed in change.parts.items():
        if proposed == then[field]:
            continue
        whole = Clash((field,), "value", then[field], proposed, now[field])
        try:
            candidate(agent, ProposedChange.of({field: proposed}))
            merged = merge(then[field], proposed, now[field], note, (field,))
            parts |= ProposedChange.of({field: merged}).parts
        except Conflict:
            note(whole, _NOW_HAND_WRITTEN if agent.is_hand_written else _NOW_COMPILED)
        except ValidationError:
            note(whole, _OUTSIDE_THE_LIMITS)
    return ProposedChange.of(parts), conflicts


def _explained(clash: Clash) -> Message:
    if clash.kind == "order":
        return Message("The proposal and a later edit both changed the order.", "order")
    text = clip(clash.base or clash.theirs or "", _QUOTED_CHARACTERS)
    if clash.theirs is None:
        return Message("The proposal changes “{text}”, which a later edit removed.", "removed", text=text)
    if clash.mine is None:
        return Message("The proposal removes “{text}”, which a later edit changed.", "changed", text=text)
    return Message(
        "Both the proposal and a later edit change “{text}”, each in its own way.", "both_changed", text=text
    )


def change_digest(agent: AgentFields, change: ProposedChange) -> str:
    """Of what it adds, removes and moves, whatever the base, case, spacing or closing full stop."""
    now, edits = parts_of(agent), []
    for field, proposed in change.parts.items():
        before, after = (
            each.split("\n") if isinstance(each, str) else each for each in (now[field], proposed)
        )
        old, new = ({line: place for place, line in enumerate(side)} for side in (before, after))
        for sign, line in aligned(before, after):
            if sign != " ":
                moved_by = new[line] - old[line] if line in old and line in new else 0
                edits.append((field, sign, " ".join(line.casefold().split()).rstrip("."), moved_by))
    return digest(sorted(edits))
