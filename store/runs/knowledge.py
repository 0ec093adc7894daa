from sqlalchemy import Column, Computed, Index, Text, cast, func, select
from sqlalchemy.dialects.postgresql import TSQUERY, TSVECTOR

from domain.access.actors import Actor
from domain.runs.knowledge import Note
from store.base import Tx, fetch_all, text_column, visible
from store.runs.resources import ResourceTable

# This configuration stems Russian and English, and knows the stop words of both.
_LANGUAGE = "russian"
_QUERY_CHARACTERS = 2000

table = ResourceTable(
    "notes",
    Note,
    "id",
    text_column("title"),
    text_column("text"),
    Column("words", TSVECTOR, Computed(f"to_tsvector('{_LANGUAGE}', title || ' ' || text)", persisted=True)),
    Index(None, "words", postgresql_using="gin"),
)


async def most_relevant(tx: Tx, actor: Actor, text: str, count: int) -> list[Note]:
    notes = table.columns
    all_words = cast(func.plainto_tsquery(_LANGUAGE, text[:_QUERY_CHARACTERS]), Text)
    any_word = select(cast(func.replace(all_words, " & ", " | "), TSQUERY)).scalar_subquery()
    query = select(*notes).where(notes.words.bool_op("@@")(any_word), visible(notes.org_unit_id, actor))
    best_first = func.ts_rank(notes.words, any_word).desc()
    return await fetch_all(tx, Note, query.order_by(best_first, notes.seq.desc()).limit(count))
