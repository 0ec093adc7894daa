from fastapi import APIRouter

from api.caller import PageQuery, SignedIn
from domain.access.actors import Actor
from domain.access.sign_in import Link, NewLink
from domain.access.tokens import NewToken, NewUserWithToken, Token, UserWithToken
from domain.access.users import NewOrgUnit, OrgUnit, User, UserEdit
from domain.base import Text
from domain.paging import Listing
from services.access import sign_in, tokens, users

router = APIRouter(tags=["access"])


class UserList(Listing):
    users: list[User]


class TokenList(Listing):
    tokens: list[Token]


class OrgUnitList(Listing):
    org_units: list[OrgUnit]


@router.get("/me")
async def who_am_i(caller: SignedIn) -> Actor:
    return caller.actor


@router.get("/tokens")
async def list_own_tokens(caller: SignedIn, paging: PageQuery) -> TokenList:
    return await list_tokens(caller, caller.actor.subject, paging)


@router.post("/tokens", status_code=201)
async def issue_own_token(caller: SignedIn, new: NewToken | None = None) -> UserWithToken:
    """The new token expires no later than this request's."""
    return await issue_token(caller, caller.actor.subject, new)


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_own_token(caller: SignedIn, token_id: Text) -> None:
    await revoke_token(caller, caller.actor.subject, token_id)


@router.get("/users")
async def list_users(caller: SignedIn, paging: PageQuery) -> UserList:
    page = await caller.read(users.page, paging)
    return UserList(users=page.items, next_cursor=page.next_cursor)


@router.post("/users", status_code=201)
async def create_user(caller: SignedIn, new: NewUserWithToken) -> UserWithToken:
    return await caller.write(tokens.issue_to_new_user, new)


@router.get("/users/{subject}")
async def get_user(caller: SignedIn, subject: Text) -> User:
    return await caller.read(users.get, subject)


@router.put("/users/{subject}")
async def edit_user(caller: SignedIn, subject: Text, edit: UserEdit) -> User:
    """Changes the role or the org unit, or deactivates the user, from their next request on."""
    return await caller.write(users.edit, subject, edit)


@router.get("/users/{subject}/tokens")
async def list_tokens(caller: SignedIn, subject: Text, paging: PageQuery) -> TokenList:
    page = await caller.read(tokens.page, subject, paging)
    return TokenList(tokens=page.items, next_cursor=page.next_cursor)


@router.post("/users/{subject}/tokens", status_code=201)
async def issue_token(caller: SignedIn, subject: Text, new: NewToken | None = None) -> UserWithToken:
    return await caller.write(tokens.issue, subject, new or NewToken())


@router.delete("/users/{subject}/tokens", status_code=204)
async def revoke_tokens(caller: SignedIn, subject: Text) -> None:
    await caller.write(tokens.revoke_all, subject)


@router.delete("/users/{subject}/tokens/{token_id}", status_code=204)
async def revoke_token(caller: SignedIn, subject: Text, token_id: Text) -> None:
    await caller.write(tokens.revoke, subject, token_id)


@router.get("/org-units")
async def list_org_units(caller: SignedIn, paging: PageQuery) -> OrgUnitList:
    page = await caller.read(users.unit_page, paging)
    return OrgUnitList(org_units=page.items, next_cursor=page.next_cursor)


@router.post("/org-units", status_code=201)
async def create_org_unit(caller: SignedIn, new: NewOrgUnit) -> OrgUnit:
    return await caller.write(users.create_unit, new)


@router.post("/sign-in-links", status_code=201)
async def create_sign_in_link(caller: SignedIn, new: NewLink | None = None) -> Link:
    """A link that signs one browser in to the pages, for as long as this request's token is good."""
    return await caller.write(sign_in.create_link, (new or NewLink()).page)
