"""The discussion of a proposal: its comments, and a record of each amendment."""

from datetime import datetime

from domain.agents.versions import Change
from domain.base import Model, Record
from domain.proposals.proposals import Explanation

COMMENTS = 500


class NewComment(Model):
    text: Explanation


class Comment(Record):
    id: str
    proposal_id: str
    author: str
    text: str
    changes: list[Change] | None
    """What an amendment changed in the proposal. None for a plain comment."""
    created_at: datetime
