from typing import Annotated

from fastapi import APIRouter, Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from api.caller import SignedIn
from domain.access.sign_in import Link, NewLink
from services.access import sign_in

router = APIRouter(tags=["access"])


@router.post("/sign-in-links", status_code=201)
async def create_sign_in_link(
    caller: SignedIn,
    bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer(auto_error=False))],
    new: NewLink | None = None,
) -> Link:
    """A link that signs one browser in to the pages, for as long as this request's token is good."""
    async with caller.backend.transaction() as tx:
        return await sign_in.create_link(tx, bearer.credentials, (new or NewLink()).page)
