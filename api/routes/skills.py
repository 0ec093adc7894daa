from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.paging import Listing
from domain.runs.skills import NewSkill, Skill, SkillEdit
from services.runs import skills

router = APIRouter(prefix="/skills", tags=["skills"])


class SkillList(Listing):
    skills: list[Skill]


@router.get("")
async def list_skills(caller: SignedIn, paging: PageQuery) -> SkillList:
    page = await caller.read(skills.resources.page, paging)
    return SkillList(skills=page.items, next_cursor=page.next_cursor)


@router.post("", status_code=201)
async def create_skill(caller: SignedIn, new: NewSkill) -> Skill:
    return await caller.write(skills.resources.add, new)


@router.get("/{name}")
async def get_skill(caller: SignedIn, name: str) -> Skill:
    return await caller.read(skills.resources.get, name)


@router.put("/{name}")
async def edit_skill(caller: SignedIn, name: str, edit: SkillEdit) -> Skill:
    return await caller.write(skills.resources.edit, name, edit)


@router.delete("/{name}", status_code=204)
async def delete_skill(caller: SignedIn, name: str) -> None:
    await caller.write(skills.resources.remove, name)
