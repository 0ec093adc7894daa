"""Makes the rows for one request's traces. It runs in another process, so only bytes go in and out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic_core import from_json, to_json

from domain import limits
from domain.access.actors import Actor
from domain.evaluations.prices import Price
from domain.traffic.attribution import attribute
from domain.traffic.otlp import Rejected
from domain.traffic.recognition import Catalogue, KnownAgent
from domain.traffic.runs import Row, entry_rows, run_row
from domain.traffic.spans import pack, unpack
from domain.traffic.traffic import TRACE_BYTES, TRACE_ENTRIES, TRACE_SPANS, run_id
from domain.traffic.transcripts import transcript

_CATALOGUES_KEPT = 32
_TOO_LONG = (
    f"A trace is limited to {TRACE_SPANS} spans, {TRACE_ENTRIES} messages "
    f"and {TRACE_BYTES // limits.MIB} MiB of text."
)

_catalogues: dict[str, Catalogue] = {}


class Trace(NamedTuple):
    key: str
    trace_id: str
    arrived: bytes
    stored: bytes | None = None
    span_ids: str = ""
    """Of all that it has had, with spaces between."""
    agent_ids: Sequence[str] = ()
    """Of its runs."""


class Batch(NamedTuple):
    """`traces`, `runs` and `entries` are JSON lists of rows."""

    traces: str
    spans: list[bytes]
    """For each of `traces`."""
    runs: str
    entries: str
    run_ids: list[str]
    rewritten: list[str]
    """The runs that were there before."""
    mistaken: dict[str, str]
    """Those of them whose calls have turned out to be another agent's, each with that agent's run."""
    rejected: Rejected


def assemble(
    sender: Actor, traces: Sequence[Trace], prices: Mapping[str, Price], revision: str, agents: str | None
) -> Batch | None:
    """None if this process does not have that revision of the agents yet. Then call again with them."""
    if agents is not None:
        _catalogues[revision] = Catalogue(map(KnownAgent._make, from_json(agents)))
    if (catalogue := _catalogues.pop(revision, None)) is None:
        return None
    _catalogues[revision] = catalogue
    if len(_catalogues) > _CATALOGUES_KEPT:
        del _catalogues[next(iter(_catalogues))]
    rows = _Rows(sender, catalogue, prices)
    for trace in traces:
        rows.add(trace)
    return rows.batch()


@dataclass
class _Rows:
    sender: Actor
    catalogue: Catalogue
    prices: Mapping[str, Price]
    traces: list[Row] = field(default_factory=list)
    spans: list[bytes] = field(default_factory=list)
    runs: list[Row] = field(default_factory=list)
    entries: list[Row] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    mistaken: dict[str, str] = field(default_factory=dict)
    rejected: int = 0

    def add(self, trace: Trace) -> None:
        """Runs are made anew from all the spans so far, so the order in which they came cannot matter."""
        seen = set(trace.span_ids.split())
        if not (new := [each for each in unpack(trace.arrived) if each.id not in seen]):
            return
        spans = {each.id: each for each in [*(unpack(trace.stored) if trace.stored else []), *new]}
        packed = pack(spans.values()) if seen else trace.arrived
        seen.update(each.id for each in new)
        if len(seen) > TRACE_SPANS or len(packed) > TRACE_BYTES:
            self.rejected += len(new)
            return
        found = attribute(spans, self.catalogue)
        reason, by_agent = (found, {}) if isinstance(found, str) else (None, found)
        every = list(spans.values())
        lines = {name: transcript([each.call for each in own], every) for name, own in by_agent.items()}
        said = [line.said for each in lines.values() for line in each]
        if len(said) > TRACE_ENTRIES or sum(len(each.content) for each in said) > TRACE_BYTES:
            self.rejected += len(new)
            return
        for agent_id, own in by_agent.items():
            id_ = run_id(trace.key, agent_id)
            row = run_row(own, lines[agent_id], spans, self.prices) | self._owner(own[0].vars)
            self.runs.append(row | {"id": id_, "trace_id": trace.trace_id})
            self.entries += entry_rows(id_, own[0].call.start, lines[agent_id])
        # The run of an agent that this sender does not see, such as a deleted one, stays as it is.
        earlier = [each for each in trace.agent_ids if each in self.catalogue.agents]
        self.rewritten += [run_id(trace.key, each) for each in earlier]
        heirs = sorted(by_agent, key=lambda each: each in earlier)
        for each in set(earlier) - by_agent.keys():
            # With no heir its feedback waits under its own id, as a further span may bring it back.
            self.mistaken[run_id(trace.key, each)] = run_id(trace.key, heirs[0] if heirs else each)
        agent_ids = [*by_agent, *(each for each in trace.agent_ids if each not in earlier)]
        state = {"span_ids": " ".join(seen), "agent_ids": agent_ids, "reason": None if agent_ids else reason}
        self.traces.append({"key": trace.key, **state})
        self.spans.append(packed)

    def _owner(self, values: dict[str, str]) -> Row:
        unit = self.sender.org_unit_id
        setting = {"org_unit_id": unit, "lineage": self.sender.lineage, "vars": values}
        return {"author": self.sender.subject, "org_unit_id": unit, "setting": setting}

    def batch(self) -> Batch:
        return Batch(
            traces=to_json(self.traces).decode(),
            spans=self.spans,
            runs=to_json(self.runs).decode(),
            entries=to_json(self.entries).decode(),
            run_ids=[each["id"] for each in self.runs],
            rewritten=self.rewritten,
            mistaken=self.mistaken,
            rejected=Rejected(self.rejected, _TOO_LONG),
        )
