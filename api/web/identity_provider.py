"""OpenID Connect's code flow, by Authlib. It is imported only when someone signs in this way."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from domain.access.claims import Claims
from domain.access.sign_in import Attempt
from domain.base import clip
from domain.errors import Unauthorized, Unavailable
from services.runtime.settings import Settings

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 10.0
_DISCOVERY_SECONDS = 3600


async def address(settings: Settings, callback: str, attempt: Attempt) -> str:
    """Where the browser goes to sign in."""
    async with _provider(settings) as provider:
        made = await provider.create_authorization_url(
            callback, state=attempt.state, nonce=attempt.nonce, code_verifier=attempt.verifier
        )
        return str(made["url"])


async def claims(settings: Settings, callback: str, attempt: Attempt, code: str) -> Claims:
    async with _provider(settings) as provider:
        answer = await provider.fetch_access_token(callback, code=code, code_verifier=attempt.verifier)
        # Each time, so that a new key works at once, and a withdrawn one no longer does.
        await provider.fetch_jwk_set(force=True)
        expected = {"iss": {"value": settings.oidc_issuer}, "sub": {"essential": True}}
        if given := await provider.parse_id_token(answer, attempt.nonce, expected):
            # Some providers keep the ID token small, and give the rest only when asked.
            is_short = Claims(given).lack_any_of(*settings.oidc_roles.values(), *settings.oidc_units.values())
            if is_short and "userinfo_endpoint" in provider.server_metadata:
                return Claims({**await provider.userinfo(token={**answer, "userinfo": given}), **given})
            return Claims(given)
    raise Unauthorized("The identity provider sent no ID token.")


@asynccontextmanager
async def _provider(settings: Settings) -> AsyncIterator[Any]:
    """One deadline covers all the requests, however slowly their answers trickle in."""
    client = settings.oidc_issuer, settings.oidc_client_id, settings.oidc_client_secret, settings.oidc_scopes
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            yield _client(*client, period=time.monotonic() // _DISCOVERY_SECONDS)
    except (TimeoutError, httpx2.HTTPError) as error:
        log.warning("The identity provider does not answer: %r", error)
        raise Unavailable("The identity provider does not answer. Try again in a moment.") from error
    # Authlib lets the built-in errors through when an answer is not the JSON that it expects.
    except (AuthlibBaseError, JoseError, ValueError, LookupError, TypeError, RuntimeError) as error:
        log.warning("A sign-in at the identity provider failed: %s", error)
        raise Unauthorized(
            "The identity provider's answer was not accepted: {cause}", cause=clip(str(error), 300)
        ) from error


@lru_cache(maxsize=1)
def _client(issuer: str, client_id: str, secret: str, scopes: str, period: float) -> Any:
    """A client keeps the discovery document, so each `period` gets a new one."""
    return OAuth().register(
        "provider",
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_id=client_id,
        client_secret=secret or None,
        client_kwargs={"scope": scopes, "code_challenge_method": "S256", "timeout": None},
    )
