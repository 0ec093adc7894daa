from fastapi import APIRouter

from api.caller import Bearer, PageQuery, SignedIn
from domain.access.actors import Actor
from domain.access.sign_in import Link, NewLink
from domain.access.users import NewOrgUnit, NewUser, OrgUnit, User, UserEdit, UserWithToken
from domain.paging import Listing
from services.access import sign_in, users

router = APIRouter(tags=["access"])


class UserList(Listing):
    users: list[User]


class OrgUnitList(Listing):
    org_units: list[OrgUnit]


@router.get("/me")
async def who_am_i(caller: SignedIn) -> Actor:
    return caller.actor


@router.get("/users")
async def list_users(caller: SignedIn, paging: PageQuery) -> UserList:
    page = await caller.read(users.page, paging)
    return UserList(users=page.items, next_cursor=page.next_cursor)


@router.post("/users", status_code=201)
async def create_user(caller: SignedIn, new: NewUser) -> UserWithToken:
    return await caller.write(users.create, new)


@router.put("/users/{subject}")
async def edit_user(caller: SignedIn, subject: str, edit: UserEdit) -> User:
    """Changes the role or the org unit, from the user's next request on."""
    return await caller.write(users.edit, subject, edit)


@router.post("/users/{subject}/tokens", status_code=201)
async def issue_token(caller: SignedIn, subject: str) -> UserWithToken:
    return await caller.write(users.issue_token, subject)


@router.delete("/users/{subject}/tokens", status_code=204)
async def revoke_tokens(caller: SignedIn, subject: str) -> None:
    await caller.write(users.revoke_tokens, subject)


@router.get("/org-units")
async def list_org_units(caller: SignedIn, paging: PageQuery) -> OrgUnitList:
    page = await caller.read(users.unit_page, paging)
    return OrgUnitList(org_units=page.items, next_cursor=page.next_cursor)


@router.post("/org-units", status_code=201)
async def create_org_unit(caller: SignedIn, new: NewOrgUnit) -> OrgUnit:
    return await caller.write(users.create_unit, new)


@router.post("/sign-in-links", status_code=201)
async def create_sign_in_link(caller: SignedIn, credentials: Bearer, new: NewLink | None = None) -> Link:
    """A link that signs one browser in to the pages, for as long as this request's token is good."""
    async with caller.backend.transaction() as tx:
        return await sign_in.create_link(tx, credentials.credentials, (new or NewLink()).page)
