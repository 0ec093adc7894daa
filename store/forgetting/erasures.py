"""Erasures, and the cases that they remove."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from domain.forgetting.erasures import Erasure, Findings, Place, erased_case
from domain.forgetting.sought import ERASED, Sought, with_texts
from domain.paging import Page, Paging
from domain.suites.suites import stored_case
from domain.verdicts.comparisons import FINDINGS
from store import schema
from store.agents.releases import releases
from store.base import Tx, among, fetch_all, fetch_page, from_stored
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results
from store.forgetting import deleting, histories
from store.forgetting.histories import History
from store.jobs import JobTable, job_columns
from store.proposals.improvements import improvements
from store.proposals.proposals import proposals
from store.runs.runs import runs
from store.suites.suites import cases
from store.verdicts.comparisons import comparisons
from store.verdicts.coverage import coverages

erasures = sa.Table(
    "erasures",
    schema.metadata,
    *job_columns(),
    schema.text("kind"),
    # Only while it runs. This is how the text reaches the worker, so that Temporal never has it.
    schema.text("sought", nullable=True),
    sa.Column("dry_run", sa.Boolean, nullable=False),
    sa.Column("force", sa.Boolean, nullable=False),
    schema.json("found", nullable=True),
    schema.json("remaining"),
    schema.counter("longer"),
    schema.json("findings", nullable=True),
    sa.Index(None, "seq"),
)

_c, _e, _r = erasures.c, evaluations.c, results.c
_records = sa.select(*(column for column in _c if column.name not in ("sought", "findings")))
table = JobTable(Erasure, erasures, _records)
_NAMING_CASES = {coverages: ["rules"], improvements: ["shown", "candidates"], proposals: ["evidence"]}


async def page(tx: Tx, paging: Paging) -> Page[Erasure]:
    return await fetch_page(tx, Erasure, _records, _c.seq, paging)


async def sought_by(tx: Tx, erasure_id: str) -> Sought | None:
    row = (await tx.execute(sa.select(_c.kind, _c.sought).where(_c.id == erasure_id))).one()
    return Sought(*row) if row.sought else None


async def drop_sought(tx: Tx, erasure_id: str) -> None:
    await tx.execute(sa.update(erasures).where(_c.id == erasure_id).values(sought=None))


async def findings(tx: Tx, erasure_id: str) -> Findings | None:
    stored = await tx.scalar(sa.select(_c.findings).where(_c.id == erasure_id))
    return from_stored(Findings, stored) if stored else None


async def keep_findings(tx: Tx, erasure_id: str, found: Findings) -> None:
    """Unless an erasure has ended since the dry run began, as they may quote what that removed."""
    other = erasures.alias()
    is_outdated = sa.exists().where(~other.c.dry_run, other.c.finished_at > _c.created_at)
    await tx.execute(sa.update(erasures).where(_c.id == erasure_id, ~is_outdated).values(findings=found))


async def drop_findings(tx: Tx, age: timedelta) -> None:
    is_old = _c.finished_at <= sa.func.clock_timestamp() - age
    await tx.execute(sa.update(erasures).where(_c.findings.is_not(None), is_old).values(findings=None))


async def places_of(tx: Tx, chosen: Sequence[tuple[str, int]]) -> list[Place]:
    """Of cases that do not hold what is sought themselves."""
    fixed = sa.literal("cases").label("table"), sa.literal("").label("excerpt")
    query = sa.select(*fixed, cases.c.name.label("id"), cases.c.agent_id)
    return await fetch_all(tx, Place, query.where(sa.tuple_(cases.c.agent_id, cases.c.id).in_(chosen)))


async def histories_left(tx: Tx, erasure_id: str) -> int:
    return await histories.queued_for(tx, erasures, erasure_id)


async def runs_of(tx: Tx, user_id: str) -> list[str]:
    """Deleted ones too, if a case was saved from them."""
    both = (sa.select(each.c.id).where(each.c.user_id == user_id) for each in (runs, deleting.saved_runs))
    return list(await tx.scalars(sa.union(*both)))


async def cases_saved_from(tx: Tx, run_ids: Sequence[str]) -> set[tuple[str, int]]:
    query = sa.select(cases.c.agent_id, cases.c.id).where(among(deleting.saved_from, run_ids))
    return {(row.agent_id, row.id) for row in await tx.execute(query)} if run_ids else set()


async def running_evaluations(tx: Tx, agent_id: str) -> list[tuple[str, str]]:
    """The id and the suite's revision of each."""
    query = sa.select(_e.id, _e.suite_revision).where(_e.agent_id == agent_id, _e.status == "running")
    return [(row.id, row.suite_revision) for row in await tx.execute(query)]


def _results_of(agent_id: str, case_ids: Sequence[int]) -> sa.ColumnElement[bool]:
    return _r.evaluation_id.in_(sa.select(_e.id).where(_e.agent_id == agent_id)) & among(_r.case_id, case_ids)


async def trials_of(tx: Tx, agent_id: str, case_ids: Sequence[int]) -> list[str]:
    return await deleting.trials_of(tx, _results_of(agent_id, case_ids))


async def erase_cases(tx: Tx, agent_id: str, case_ids: Sequence[int]) -> None:
    """Each keeps its id, so revisions keep their sizes and evaluations their totals."""
    names = dict[str, str]()
    for case_id in case_ids:
        row, it = stored_case(erased_case(case_id)), (cases.c.agent_id == agent_id, cases.c.id == case_id)
        names[str(await tx.scalar(sa.select(cases.c.name).where(*it)))] = row.name
        blank = {"name": row.name, "body": row.body, "search": row.search, "erased": True}
        await tx.execute(sa.update(cases).where(*it).values(blank))
    its = _results_of(agent_id, case_ids)
    name = sa.select(cases.c.name).where(cases.c.agent_id == agent_id, cases.c.id == _r.case_id)
    await deleting.blank_results(tx, its, ERASED, name=name.scalar_subquery())
    # A name may be made from the input. Other revisions may have another case of the same name.
    asked = _e.id.in_(sa.select(_r.evaluation_id).where(its))
    revisions = sa.select(_e.suite_revision).where(asked)
    compared = (comparisons.c.agent_id == agent_id) & comparisons.c.suite_revision.in_(revisions)
    renamed = await _rename(tx, comparisons, compared, FINDINGS, names)
    # These hold the service's own words too, and a case may be named like one. None of those has a space.
    phrases = {old: new for old, new in names.items() if " " in old}
    for other, columns in _NAMING_CASES.items():
        renamed += await _rename(tx, other, other.c.agent_id == agent_id, columns, phrases)
    # An evaluation's history names each case that it asked.
    naming = [*renamed, *await tx.execute(sa.select(_e.workflow_id).where(asked))]
    await histories.add(tx, (History(workflow_id=each.workflow_id or "") for each in naming))
    await _rename(tx, releases, releases.c.agent_id == agent_id, ["dropped_cases"], names)


async def _rename(
    tx: Tx, table: sa.Table, which: sa.ColumnElement[bool], columns: Sequence[str], names: dict[str, str]
) -> list[sa.Row[*tuple[object, ...]]]:
    changed = []
    for row in await tx.execute(sa.select(table).where(which)):
        before = {name: getattr(row, name) for name in columns}
        if (after := with_texts(before, lambda text: names.get(text, text))) != before:
            it = (column == getattr(row, column.name) for column in table.primary_key)
            await tx.execute(sa.update(table).where(*it).values(after))
            changed.append(row)
    return changed
