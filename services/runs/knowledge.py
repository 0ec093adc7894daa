from domain.access.actors import Actor
from domain.base import new_id
from domain.runs.knowledge import NewNote, Note
from services.runs.resources import Resources
from services.runtime.backend import Tx
from store.runs import knowledge

resources = Resources(knowledge.table, "note", "writer", "There is no note “{name}”.")
most_relevant = knowledge.most_relevant


async def add(tx: Tx, actor: Actor, new: NewNote) -> Note:
    return await resources.add(tx, actor, new, id=new_id())
