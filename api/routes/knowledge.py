from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.paging import Listing
from domain.runs.knowledge import NewNote, Note, NoteEdit
from services.runs import knowledge

router = APIRouter(prefix="/knowledge", tags=["knowledge"])


class NoteList(Listing):
    notes: list[Note]


@router.get("")
async def list_notes(caller: SignedIn, paging: PageQuery) -> NoteList:
    page = await caller.read(knowledge.resources.page, paging)
    return NoteList(notes=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_note(caller: SignedIn, new: NewNote) -> Note:
    return await caller.write(knowledge.add, new)


@router.get("/{note_id}")
async def get_note(caller: SignedIn, note_id: str) -> Note:
    return await caller.read(knowledge.resources.get, note_id)


@router.put("/{note_id}")
async def edit_note(caller: SignedIn, note_id: str, edit: NoteEdit) -> Note:
    return await caller.write(knowledge.resources.edit, note_id, edit)


@router.delete("/{note_id}", status_code=204)
async def delete_note(caller: SignedIn, note_id: str) -> None:
    await caller.write(knowledge.resources.remove, note_id)
