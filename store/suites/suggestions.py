"""Generations, and the suggestions that they write."""

from collections.abc import Collection, Sequence
from heapq import nlargest

import sqlalchemy as sa

from domain.messages import encode
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.suites.generations import Attempt, Generation, GenerationState
from domain.suites.suggestions import Selection, Suggestion, SuggestionQuery, SuggestionStatus
from store import schema
from store.base import Tx, among, fetch_all, fetch_first, fetch_page
from store.evaluations import usage
from store.jobs import JobTable, job_columns
from store.suites.suites import cases

generations = sa.Table(
    "generations",
    schema.metadata,
    *job_columns(),
    schema.agent(),
    sa.Column("agent_version", sa.Integer, nullable=False),
    *map(schema.json, ("writer", "brief", "topics")),
    *map(schema.counter, ("count", "written")),
    schema.json("trouble", nullable=True),
    sa.Index(None, "agent_id", "seq"),
)

suggestions = sa.Table(
    "suggestions",
    schema.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    schema.seq(),
    schema.agent(),
    sa.Column("generation_id", sa.Text, sa.ForeignKey("generations.id"), nullable=False),
    sa.Column("status", sa.Text, nullable=False, server_default="pending"),
    schema.json("case"),
    schema.text("rule"),
    schema.text("first_input"),
    schema.counter("revision"),
    schema.text("decided_by", nullable=True),
    schema.created(),
    sa.Index(None, "agent_id", "seq"),
)

_g, _s = generations.c, suggestions.c
_records = sa.select(generations, *usage.totals(usage.by_evaluation.c.evaluation_id == _g.id))
table = JobTable(GenerationState, generations, _records)

_WORDS_SOUGHT = 12
_NEAREST = 50


async def generation_page(tx: Tx, agent_id: str, paging: Paging) -> Page[Generation]:
    return await fetch_page(tx, Generation, _records.where(_g.agent_id == agent_id), _g.seq, paging)


async def running_generation(tx: Tx, agent_id: str) -> str | None:
    return (await tx.scalars(sa.select(_g.id).where(_g.agent_id == agent_id, _g.status == "running"))).first()


async def set_trouble(tx: Tx, generation_id: str, cause: str) -> None:
    await tx.execute(sa.update(generations).where(_g.id == generation_id).values(trouble=encode(cause)))


async def add(tx: Tx, agent_id: str, attempt: Attempt, case: Case) -> None:
    ids = {"id": attempt.suggestion_id, "agent_id": agent_id, "generation_id": attempt.generation_id}
    values = {"case": _stored(case), "rule": case.rule, "first_input": case.question, "revision": 1}
    await tx.execute(sa.insert(suggestions), ids | values)


async def get(tx: Tx, agent_id: str, suggestion_id: str) -> Suggestion | None:
    return await fetch_first(tx, Suggestion, _of(agent_id).where(_s.id == suggestion_id))


async def page(tx: Tx, agent_id: str, query: SuggestionQuery) -> Page[Suggestion]:
    found = _of(agent_id, query.generation_id).where(_s.status == query.status)
    return await fetch_page(tx, Suggestion, found, _s.seq, query, ascending=True)


async def selected(tx: Tx, agent_id: str, selection: Selection) -> list[Suggestion]:
    which = among(_s.id, selection.ids) if selection.ids else _s.status == "pending"
    return await fetch_all(
        tx, Suggestion, _of(agent_id, selection.generation_id).where(which).order_by(_s.seq)
    )


async def count_pending(tx: Tx, agent_id: str) -> int:
    return (
        await tx.scalar(sa.select(sa.func.count()).where(_s.agent_id == agent_id, _s.status == "pending"))
        or 0
    )


async def set_case(tx: Tx, suggestion_id: str, case: Case) -> None:
    changes = {"case": _stored(case), "revision": _s.revision + 1}
    await tx.execute(sa.update(suggestions).where(_s.id == suggestion_id).values(changes))


async def decide(tx: Tx, ids: Sequence[str], status: SuggestionStatus, subject: str) -> None:
    await tx.execute(
        sa.update(suggestions).where(among(_s.id, ids)).values(status=status, decided_by=subject)
    )


async def latest_inputs(
    tx: Tx, agent_id: str, most: int, rule: str | None = None, but_generation: str | None = None
) -> list[str]:
    """As the model wrote them, whatever became of them."""
    query = sa.select(_s.first_input).where(_s.agent_id == agent_id).order_by(_s.seq.desc()).limit(most)
    query = query.where(_s.generation_id.is_distinct_from(but_generation))
    return list(await tx.scalars(query if rule is None else query.where(_s.rule == rule)))


async def nearest_cases(tx: Tx, agent_id: str, case_ids: Collection[int], words: set[str]) -> list[int]:
    """Those with most of the longest words, so that only a few of a large suite need to be read."""
    sought = nlargest(_WORDS_SOUGHT, sorted(words), key=len)
    hits = ((sa.func.strpos(cases.c.search, word) > 0).cast(sa.Integer) for word in sought)
    shared = sum(hits, sa.literal(0).cast(sa.Integer))
    query = sa.select(cases.c.id).where(cases.c.agent_id == agent_id, shared >= 2 * len(sought) // 3)
    found = await tx.scalars(query.order_by(shared.desc(), sa.func.length(cases.c.search)))
    return [each for each in found if each in case_ids][:_NEAREST]


def _of(agent_id: str, generation_id: str | None = None) -> sa.Select[*tuple[object, ...]]:
    query = sa.select(suggestions).where(_s.agent_id == agent_id)
    return query.where(_s.generation_id == generation_id) if generation_id else query


def _stored(case: Case) -> dict[str, object]:
    return case.model_dump(mode="json", exclude_defaults=True)
