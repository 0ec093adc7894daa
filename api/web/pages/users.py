"""One's own tokens, and for admins the users and the org units."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Response

from api.web.context import Context, PageContext
from api.web.rendering import url
from domain.access.actors import ROLES, Actor
from domain.access.tokens import NewToken, NewUserWithToken, UserWithToken, latest_expiry
from domain.access.users import NewOrgUnit, UserEdit
from domain.base import Text
from domain.messages import phrase
from domain.paging import Cursor, Paging
from services.access import tokens, users
from services.runtime.backend import Tx
from services.runtime.repeats import once

router = APIRouter()

_ADDED = phrase("This form has already added a unit. To add a second one, send it again.")


async def _admin(ctx: Context) -> PageContext:
    ctx.actor.require_role("admin")
    return ctx


AsAdmin = Annotated[PageContext, Depends(_admin)]


@router.get("/tokens")
async def own_tokens(ctx: Context, cursor: Cursor | None = None) -> Response:
    return await ctx.page("access/tokens.html", **await _tokens_of(ctx, ctx.actor.subject, "/tokens", cursor))


@router.post("/tokens")
async def issue_own(ctx: Context) -> Response:
    return await _issue(ctx, ctx.actor.subject, "/tokens")


@router.post("/tokens/{token_id}/revoke")
async def revoke_own(ctx: Context, token_id: Text) -> Response:
    await ctx.write(tokens.revoke, ctx.actor.subject, token_id)
    return ctx.go("/tokens", phrase("The token is revoked."))


@router.get("/users")
async def users_page(ctx: AsAdmin, cursor: Cursor | None = None) -> Response:
    found = await ctx.read(users.page, Paging(cursor=cursor))
    return await ctx.page(
        "access/users.html", found=found, units=await ctx.read(users.unit_paths), roles=ROLES
    )


@router.post("/users")
async def create_user(ctx: AsAdmin) -> Response:
    new = NewUserWithToken.model_validate(ctx.form.given(*NewUserWithToken.model_fields))
    created = await ctx.write(tokens.issue_to_new_user, new)
    return await _shown_once(ctx, created, url("users", created.subject), found=None)


@router.get("/users/{subject}")
async def user_page(ctx: AsAdmin, subject: Text, cursor: Cursor | None = None) -> Response:
    values = await _tokens_of(ctx, subject, url("users", subject, "tokens"), cursor)
    return await ctx.page("access/user.html", units=await ctx.read(users.unit_paths), roles=ROLES, **values)


@router.post("/users/{subject}")
async def edit_user(ctx: AsAdmin, subject: Text) -> Response:
    """Each form holds one field, so a page that is out of date undoes nothing else."""
    sent = {name: ctx.form.text(name) or None for name in UserEdit.model_fields if ctx.form.each(name)}
    await ctx.write(users.edit, subject, UserEdit.model_validate(sent))
    return ctx.go(url("users", subject), phrase("Saved."))


@router.post("/users/{subject}/tokens")
async def issue(ctx: AsAdmin, subject: Text) -> Response:
    return await _issue(ctx, subject, url("users", subject, "tokens"))


@router.post("/users/{subject}/tokens/{token_id}/revoke")
async def revoke(ctx: AsAdmin, subject: Text, token_id: Text) -> Response:
    await ctx.write(tokens.revoke, subject, token_id)
    return ctx.go(url("users", subject), phrase("The token is revoked."))


@router.post("/users/{subject}/tokens/revoke")
async def revoke_all(ctx: AsAdmin, subject: Text) -> Response:
    await ctx.write(tokens.revoke_all, subject)
    return ctx.go(url("users", subject), phrase("The user is signed out, and their tokens are revoked."))


@router.get("/org-units")
async def units_page(ctx: AsAdmin) -> Response:
    return await ctx.page("access/units.html", units=await ctx.read(users.unit_paths))


@router.post("/org-units")
async def create_unit(ctx: AsAdmin) -> Response:
    new = NewOrgUnit.model_validate(ctx.form.given(*NewOrgUnit.model_fields))
    await ctx.write(_create_unit_once, ctx.form.text("once"), new)
    return ctx.go("/org-units", phrase("The org unit is added."))


async def _create_unit_once(tx: Tx, actor: Actor, key: str, new: NewOrgUnit) -> None:
    """A unit is never deleted, and a namesake would lock out those whom single sign-on puts in it by name."""

    async def add() -> str:
        return (await users.create_unit(tx, actor, new)).id

    await once(tx, actor, key, new, add, _ADDED)


async def _tokens_of(
    ctx: PageContext, subject: str, address: str, cursor: Cursor | None = None
) -> dict[str, object]:
    """What access/parts.html shows. Its forms post to `address`."""
    user = await ctx.read(users.get, subject)
    return {
        "user": user,
        "address": address,
        "found": await ctx.read(tokens.page, subject, Paging(cursor=cursor, limit=100)),
        "latest": latest_expiry(user, ctx.actor.horizon, datetime.now(UTC)),
        "needs_days": ctx.actor.must_give_days(subject),
    }


async def _issue(ctx: PageContext, subject: str, address: str) -> Response:
    new = NewToken.model_validate(ctx.form.given(*NewToken.model_fields))
    issued = await ctx.write(tokens.issue, subject, new)
    back = address.removesuffix("/tokens") or address
    return await _shown_once(ctx, issued, back, **await _tokens_of(ctx, subject, address))


async def _shown_once(ctx: PageContext, issued: UserWithToken, back: str, **values: object) -> Response:
    """In the answer itself, as a redirect would have to keep the secret somewhere."""
    return await ctx.page("access/issued.html", issued=issued, back=back, **values)
