"""The work of an erasure: look everywhere, remove what is found, and look again until nothing is.

Every step starts from what is stored now, so a worker that takes over from a dead one simply begins again.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Table
from temporalio.client import WorkflowExecution

from domain.access.actors import UNNAMED
from domain.base import clip, replace, storable
from domain.forgetting.erasures import (
    HISTORIES,
    LONGER_SHOWN,
    MOST_UNFORCED,
    PLACES_A_TABLE,
    Erasure,
    Findings,
    Place,
)
from domain.forgetting.sought import Sought
from domain.messages import Message
from services.evaluations import evaluations
from services.forgetting import histories
from services.forgetting.erasures import lifecycle
from services.runs import runs
from services.runtime import outbox
from services.runtime.backend import Backend, Tx
from services.suites import suites
from store.agents import agents
from store.forgetting import deleting, erasures, scan
from store.forgetting.histories import with_workflows
from store.suites import suites as suite_store

Item = TypeVar("Item")

_BATCH = 100
_PASSES = 6
_SECONDS_TO_STOP = 30
_SECONDS_WITHOUT_PROGRESS = 300
# The agent or the service put these into a run, whoever its user was.
_NOT_SAID = {"variant", "mcp_tools", "hints", "broken_rules", "usage", "user_usage", "workflow_id"}
_STOPPED = Message("It held data that was erased.", "cancelled")
_TOO_COMMON = Message(
    "Nothing was erased: over {count} rows hold this text, so it may not be one person's. "
    "If it is, force the erasure.",
    "too_common",
    count=MOST_UNFORCED,
)
_NOT_ALL = Message(
    "Not all of it could be erased. What remains is in an identifier, is still arriving, "
    "or waits for Temporal.",
    "not_all_erased",
)


@dataclass
class _Found:
    runs: set[str] = field(default_factory=set)
    """They go whole, like `cases`: the rest of what a person said is theirs too."""
    cases: set[tuple[str, int]] = field(default_factory=set)
    rows: dict[Table, list[scan.Key]] = field(default_factory=lambda: defaultdict(list))
    """These only lose the text."""
    identifiers: Counter[str] = field(default_factory=Counter)
    histories: list[WorkflowExecution] = field(default_factory=list)
    places: dict[str, dict[scan.Key, Place]] = field(default_factory=lambda: defaultdict(dict, cases={}))
    longer: Counter[str] = field(default_factory=Counter)
    rows_with_longer: int = 0

    def note(self, table: str, hit: scan.Hit, sought: Sought) -> None:
        """What an admin needs in order to see whether it is one person's, and all of theirs."""
        self.identifiers[table] += hit.is_in_identifier
        if longer := set[str]().union(*map(sought.longer_in, hit.texts())):
            self.longer.update(longer)
            self.rows_with_longer += 1
        if hit.changes and len(self.places[table]) < PLACES_A_TABLE:
            excerpt = next(filter(None, map(sought.excerpt, hit.texts())), hit.row.get("request", ""))
            id_ = hit.row["name"] if table == "cases" else "/".join(map(str, hit.key))
            self.places[table][hit.key] = Place(
                table=table, id=id_, agent_id=hit.row.get("agent_id"), excerpt=storable(clip(excerpt, 400))
            )

    @property
    def size(self) -> int:
        return len(self.runs) + len(self.cases) + sum(map(len, self.rows.values()))

    @property
    def removable(self) -> Counter[str]:
        rows = Counter({table.name: len(keys) for table, keys in self.rows.items()})
        whole = {"runs": len(self.runs), "cases": len(self.cases), HISTORIES: len(self.histories)}
        return rows + Counter(whole)


async def carry_out(backend: Backend, erasure: Erasure) -> Erasure:
    async with backend.reading() as tx:
        sought = await erasures.sought_by(tx, erasure.id)
        if sought and sought.kind == "user_id" and await scan.name_with(tx, sought):
            # Say, a workspace is named after its customer. Records must still find it.
            sought = Sought("user_id", sought.value, is_a_name=True)
    ended, findings = erasure, None
    if sought and erasure.dry_run:
        ended, findings = await _Erasing(backend, erasure, sought).dry_run()
    elif sought:
        ended = await _Erasing(backend, erasure, sought).run()
    async with backend.transaction() as tx:
        if findings and await erasures.table.lock(tx, erasure.id):
            await erasures.keep_findings(tx, erasure.id, findings)
        await outbox.remove(tx, erasure.id)
        return await lifecycle.end_as(tx, erasure, ended)


class _Erasing:
    def __init__(self, backend: Backend, erasure: Erasure, sought: Sought) -> None:
        self._backend, self._erasure, self._sought = backend, erasure, sought
        self._clean_histories = set[str]()
        self._stopped = set[str]()

    async def dry_run(self) -> tuple[Erasure, Findings]:
        found = await self._look()
        saved = sorted(found.cases - found.places["cases"].keys())[
            : PLACES_A_TABLE - len(found.places["cases"])
        ]
        async with self._backend.reading() as tx:
            places = await erasures.places_of(tx, saved)
        places += (place for of_table in found.places.values() for place in of_table.values())
        ended = replace(
            self._erasure,
            status="completed",
            found=dict(found.removable),
            remaining=dict(found.identifiers),
            longer=found.rows_with_longer,
        )
        return ended, Findings(places=places, longer=dict(found.longer.most_common(LONGER_SHOWN)))

    async def run(self) -> Erasure:
        """Returns the receipt."""
        erasure = self._erasure
        is_limited = erasure.kind == "text" and not (erasure.found or erasure.force)
        most = MOST_UNFORCED if is_limited else math.inf
        found = await self._look(most)
        if erasure.found is None:
            erasure = replace(erasure, found=dict(found.removable))
            if found.size > most:
                return replace(erasure, status="failed", error=_TOO_COMMON)
            async with self._backend.transaction() as tx:
                await erasures.table.save(tx, self._erasure, erasure)
        queued = await self._wait_for_temporal()
        for number in range(_PASSES):
            if queued or not found.removable or await self._is_cancelled():
                break
            await self._remove(found, is_patient=number < _PASSES // 2)
            queued, found = await self._wait_for_temporal(), await self._look()
        erasure = replace(erasure, longer=found.rows_with_longer)
        if remaining := (found.removable + found.identifiers) | Counter({HISTORIES: queued}):
            return replace(erasure, status="incomplete", remaining=dict(remaining), error=_NOT_ALL)
        return replace(erasure, status="completed")

    async def _is_cancelled(self) -> bool:
        """Temporal would say so only at a heartbeat, when much might be gone."""
        async with self._backend.reading() as tx:
            return not await erasures.sought_by(tx, self._erasure.id)

    async def _look(self, most: float = math.inf) -> _Found:
        """Stops early once it has more rows than `most`."""
        found, sought = _Found(), self._sought
        of_runs = list[tuple[str, Table, scan.Key]]()
        async with self._backend.reading() as tx:
            for table in scan.tables():
                for keys in _batches(await scan.candidates(tx, table, sought)):
                    for hit in await scan.hits(tx, table, keys, sought, lock=False):
                        found.note(table.name, hit, sought)
                        if not hit.changes:
                            continue
                        # A clipped beginning alone may be that of another person's name.
                        if table.name == "cases" and hit.whole_in:
                            found.cases.add((hit.key[0], hit.key[1]))
                        elif table.name not in ("runs", "transcript_entries"):
                            found.rows[table].append(hit.key)
                        elif sought.kind == "text" and _is_said(hit):
                            found.runs.add(hit.key[0])
                        else:
                            of_runs.append((hit.key[0], table, hit.key))
                    if found.size > most:
                        return found
            if sought.kind == "user_id":
                found.runs.update(await erasures.runs_of(tx, sought.value))
            family = await deleting.with_delegated(tx, list(found.runs))
            found.cases |= await erasures.cases_saved_from(tx, family)
            for agent_id, case_ids in _by_agent(found.cases).items():
                found.runs.update(await erasures.trials_of(tx, agent_id, case_ids))
            found.runs = set(await deleting.with_delegated(tx, list(found.runs)))
        for run_id, table, key in of_runs:
            if run_id not in found.runs:
                found.rows[table].append(key)
        found.identifiers = +found.identifiers
        found.histories = await histories.holding(self._backend, sought, self._clean_histories)
        return found

    async def _remove(self, found: _Found, *, is_patient: bool) -> None:
        """Cases go first, as some are found by their runs. Histories go last, as some start again."""
        for agent_id, case_ids in _by_agent(found.cases).items():
            async with self._backend.transaction() as tx:
                await self._erase_cases(tx, agent_id, case_ids)
        for run_ids in _batches(sorted(found.runs)):
            await self._delete_runs(run_ids)
        for table, all_keys in found.rows.items():
            for keys in _batches(all_keys):
                async with self._backend.transaction() as tx:
                    await self._rewrite(tx, table, keys)
        await self._wait_for_stopped()
        for execution in found.histories:
            await histories.condemn(self._backend, execution, is_patient=is_patient)

    async def _erase_cases(self, tx: Tx, agent_id: str, case_ids: Sequence[int]) -> None:
        admin = replace(UNNAMED, subject=self._erasure.author, role="admin")
        suite = await suites.to_change(tx, admin, agent_id, None) if await agents.get(tx, agent_id) else None
        erased = set(case_ids)
        for evaluation_id, revision in await erasures.running_evaluations(tx, agent_id):
            if erased.intersection(await suite_store.case_ids(tx, agent_id, revision)):
                await evaluations.lifecycle.stop(tx, evaluation_id, _STOPPED)
                self._stopped.add(evaluation_id)
        await scan.allow_rewriting(tx)
        await erasures.erase_cases(tx, agent_id, case_ids)
        if suite and erased.intersection(ids := await suite_store.case_ids(tx, agent_id, suite.revision)):
            await suites.save(tx, admin, suite, [each for each in ids if each not in erased], "edit")

    async def _delete_runs(self, run_ids: Sequence[str]) -> None:
        async with self._backend.transaction() as tx:
            family = await deleting.with_delegated(tx, run_ids)
            for run_id in await deleting.running(tx, family):
                await runs.lifecycle.stop(tx, run_id, _STOPPED)
        self._stopped.update(family)
        await self._wait_for_stopped()
        async with self._backend.transaction() as tx:
            await deleting.delete_runs(tx, family)
            # A workflow that has not closed by now has no record left for the reconciler to end.
            for run_id in await with_workflows(tx, family):
                await outbox.remove(tx, run_id)

    async def _rewrite(self, tx: Tx, table: Table, keys: Sequence[scan.Key]) -> None:
        await scan.allow_rewriting(tx)
        for hit in await scan.hits(tx, table, keys, self._sought, lock=True):
            if not hit.changes:
                continue
            job_id = hit.row.get("record_id") or hit.row.get("id")
            is_at_work = hit.row.get("status") == "running" or (
                table.name == "jobs" and not hit.row["stop_signal"]
            )
            if job_id and is_at_work and await with_workflows(tx, [job_id]):
                # It could write the text again from its memory. The next pass finds it ended.
                await outbox.stop(tx, job_id)
                self._stopped.add(job_id)
            else:
                await scan.rewrite(tx, table, hit)

    async def _wait_for_stopped(self) -> None:
        async def still_open() -> int:
            async with self._backend.reading() as tx:
                return len(await with_workflows(tx, list(self._stopped)))

        await _until_none(still_open, _SECONDS_TO_STOP)
        self._stopped.clear()

    async def _wait_for_temporal(self) -> int:
        async def still_queued() -> int:
            await histories.take_turn(self._backend)
            async with self._backend.reading() as tx:
                return await erasures.histories_left(tx, self._erasure.id)

        return await _until_none(still_queued, _SECONDS_WITHOUT_PROGRESS)


def _is_said(hit: scan.Hit) -> bool:
    """A text that is only in the agent's prompt, rules or notes does not make a run that person's."""
    return bool(hit.whole_in - _NOT_SAID) and hit.row.get("role") != "system"


async def _until_none(count: Callable[[], Awaitable[int]], patience: float) -> int:
    """Gives up, and returns the count, once it has not changed for so many seconds."""
    last, since = 0, time.monotonic()
    while left := await count():
        if left != last:
            last, since = left, time.monotonic()
        if (waited := time.monotonic() - since) > patience:
            break
        await asyncio.sleep(min(0.2 + waited / 10, 3))
    return left


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))


def _by_agent(cases: set[tuple[str, int]]) -> dict[str, list[int]]:
    found = defaultdict[str, list[int]](list)
    for agent_id, case_id in sorted(cases):
        found[agent_id].append(case_id)
    return found
