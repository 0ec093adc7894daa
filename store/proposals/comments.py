from sqlalchemy import Column, ForeignKey, Index, Table, Text, func, insert, select

from domain.agents.versions import Change
from domain.paging import Page, Paging
from domain.proposals.comments import Comment
from store import schema
from store.base import Tx, fetch_one, fetch_page

comments = Table(
    "proposal_comments",
    schema.metadata,
    Column("id", Text, primary_key=True),
    schema.seq(),
    Column("proposal_id", Text, ForeignKey("proposals.id"), nullable=False),
    schema.text("author"),
    schema.text("text"),
    schema.json("changes", nullable=True),
    schema.created(),
    Index(None, "proposal_id", "seq"),
)


async def add(
    tx: Tx, comment_id: str, proposal_id: str, author: str, text: str, changes: list[Change] | None = None
) -> Comment:
    query = insert(comments).values(id=comment_id, proposal_id=proposal_id, author=author, text=text)
    return await fetch_one(tx, Comment, query.values(changes=changes).returning(comments))


async def get(tx: Tx, comment_id: str) -> Comment:
    return await fetch_one(tx, Comment, select(comments).where(comments.c.id == comment_id))


async def count(tx: Tx, proposal_id: str) -> int:
    """Without the amendments."""
    query = select(func.count()).where(comments.c.proposal_id == proposal_id, comments.c.changes.is_(None))
    return await tx.scalar(query) or 0


async def page(tx: Tx, proposal_id: str, paging: Paging) -> Page[Comment]:
    query = select(comments).where(comments.c.proposal_id == proposal_id)
    return await fetch_page(tx, Comment, query, comments.c.seq, paging, ascending=True)
