from domain.access import Actor
from domain.base import new_id
from domain.knowledge import NewNote, Note
from services.backend import Tx
from services.catalog import Catalog
from store import knowledge

catalog = Catalog(knowledge.shelf, "note", "writer", "There is no note “{name}”.")
most_relevant = knowledge.most_relevant


async def add(tx: Tx, actor: Actor, new: NewNote) -> Note:
    return await catalog.add(tx, actor, new, id=new_id())
