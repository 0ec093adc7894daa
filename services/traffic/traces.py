"""Takes in traces. A request's spans and the runs that they make commit together, so no work is left over."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess

from domain import limits
from domain.access.actors import Actor
from domain.base import replace
from domain.errors import TooLarge, Unavailable
from domain.traffic import otlp
from domain.traffic.batches import Batch, Trace, assemble
from domain.traffic.runs import as_span
from domain.traffic.spans import Span, pack
from domain.traffic.traffic import ADVICE, EARLY_FEEDBACK_KEPT, SPANS_KEPT, TrafficReport, run_id, trace_key
from services.runtime.backend import Backend, Tx
from services.runtime.processes import in_process
from services.traffic.feedback import hand_over
from store import workers
from store.runs import runs, transcripts
from store.traffic import feedback, traces

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")

_AT_ONCE, _ADMITTED = 4, 32
_CPU_SECONDS = 20
_STORED_BYTES = 128 * limits.MIB
_CLOSED_AT_ONCE = 5_000


class Intake:
    """One for each API process. It leaves most database connections to the other routes."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._turn, self._admitted = backend, asyncio.Semaphore(_AT_ONCE), 0

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Enter this before reading a body, so that the memory for bodies is bounded too."""
        if self._admitted == _ADMITTED:
            raise Unavailable("Too many traces are waiting. Send these again shortly.", code="overloaded")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    async def take(self, actor: Actor, body: bytes, media_type: str, is_gzip: bool) -> otlp.Rejected:
        actor.require_role("writer")
        async with self._turn:
            arrived, invalid = await _apart(otlp.decode, body, media_type, is_gzip)
            async with self._backend.transaction() as tx:
                batch = await _assembled(tx, actor, await _locked(tx, actor, arrived))
                await traces.save(tx, batch)
                if batch.run_ids:
                    await hand_over(tx, actor, batch.run_ids)
        return invalid.plus(batch.rejected)


async def _apart(function: Callable[[*Arguments], Answer], *arguments: *Arguments) -> Answer:
    try:
        return await in_process(function, *arguments, cpu_seconds=_CPU_SECONDS)
    except TooLarge as error:
        # The process may have been killed through no fault of the request, and a 413 is never sent again.
        if isinstance(error.__cause__, BrokenWorkerProcess | MemoryError):
            raise Unavailable("These spans could not be read. Send them again, or fewer at once.") from error
        raise


async def _locked(tx: Tx, actor: Actor, arrived: Mapping[str, bytes]) -> list[Trace]:
    unit = actor.org_unit_id
    rows = await traces.lock(tx, unit, {trace_key(unit, each): each for each in arrived})
    if sum(row.size for row in rows) > _STORED_BYTES:
        raise TooLarge(
            "The traces that one request adds to are limited to {limit} MiB.",
            limit=_STORED_BYTES // limits.MIB,
        )
    stored = await traces.stored_spans(tx, [row.key for row in rows if row.size])
    deleted = set[str]()
    for row in rows:
        if row.agent_ids and not row.size:
            if spans := await _from_runs(tx, row.key, row.agent_ids):
                stored[row.key] = pack(spans)
            else:
                # A late span repeats the history, so it would bring back what was deleted or erased.
                deleted.add(row.key)
    order = {trace_id: number for number, trace_id in enumerate(arrived)}
    return [
        Trace(row.key, row.trace_id, arrived[row.trace_id], stored.get(row.key), row.span_ids, row.agent_ids)
        for row in sorted(rows, key=lambda row: order[row.trace_id])
        if row.key not in deleted
    ]


async def _from_runs(tx: Tx, key: str, agent_ids: Sequence[str]) -> list[Span]:
    """Empty if one of them has been deleted."""
    found = [await runs.table.get(tx, run_id(key, each)) for each in agent_ids]
    return [as_span(run, await transcripts.read(tx, run.id)) for run in found if run and all(found)]


async def _assembled(tx: Tx, actor: Actor, locked: Sequence[Trace]) -> Batch:
    revision, agents = await traces.agents_revision(tx, actor), None
    prices = (await workers.defaults(tx)).prices
    while (batch := await _apart(assemble, actor, locked, prices, revision, agents)) is None:
        agents = await traces.known_agents(tx, actor)
    return batch


async def tidy(backend: Backend, quiet_for: timedelta = SPANS_KEPT) -> None:
    """Drops the text that is no longer needed. Any number of workers may do so at once."""
    closed = _CLOSED_AT_ONCE
    while closed == _CLOSED_AT_ONCE:
        async with backend.transaction() as tx:
            closed = await traces.close_quiet(tx, quiet_for, _CLOSED_AT_ONCE)
    async with backend.transaction() as tx:
        await feedback.drop_older(tx, EARLY_FEEDBACK_KEPT)


async def report(tx: Tx, actor: Actor) -> TrafficReport:
    counts = await traces.count_unmatched(tx, actor)
    return TrafficReport(unmatched=[replace(each, advice=ADVICE[each.reason]) for each in counts])
