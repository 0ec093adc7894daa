"""An evaluation's results by tag."""

import sqlalchemy as sa

from domain.evaluations.intervals import interval
from domain.evaluations.tags import MOST_TAGS, TagBreakdown, TagResults
from store.base import Tx, from_stored
from store.evaluations.evaluations import evaluations
from store.evaluations.results import results, tags_of_case

_r, _e = results.c, evaluations.c
_COUNTS = {"passed": "passed", "failed": "failed", "errors": "error"}


async def count(tx: Tx, evaluation_id: str) -> TagBreakdown:
    counts = (sa.func.count().filter(_r.status == status).label(name) for name, status in _COUNTS.items())
    per_case = (
        sa.select(_r.case_id, *counts)
        .where(_r.evaluation_id == evaluation_id, _r.status.is_not(None))
        .group_by(_r.case_id)
        .subquery()
    )
    listed = sa.func.jsonb_array_elements_text(tags_of_case(evaluation_id, per_case.c.case_id, '"tags":['))
    # A case may have the same tag twice.
    tagged = sa.select(per_case, listed.label("tag")).distinct().subquery().c
    share = tagged.passed.cast(sa.Float) / sa.func.nullif(tagged.passed + tagged.failed, 0)
    query = sa.select(
        tagged.tag,
        sa.func.count().label("cases"),
        *(sa.func.sum(tagged[name]).label(name) for name in _COUNTS),
        sa.func.count(share).label("graded"),
        sa.func.sum(share).label("shares"),
        sa.func.sum(share * share).label("squares"),
        sa.func.count().over().label("tags"),
    ).group_by(tagged.tag)
    largest = query.order_by(sa.desc("cases"), sa.desc("failed"), tagged.tag).limit(MOST_TAGS)
    rows = (await tx.execute(largest)).all()
    return TagBreakdown(
        tags=[
            TagResults(**row._asdict(), interval=interval(row.graded, row.shares, row.squares))
            for row in rows
        ],
        left_out=rows[0].tags - len(rows) if rows else 0,
    )


async def save(tx: Tx, evaluation_id: str, by_tag: TagBreakdown) -> None:
    await tx.execute(sa.update(evaluations).where(_e.id == evaluation_id).values(by_tag=by_tag))


async def stored(tx: Tx, evaluation_id: str) -> TagBreakdown | None:
    found = await tx.scalar(sa.select(_e.by_tag).where(_e.id == evaluation_id))
    return from_stored(TagBreakdown, found) if found else None
