"""HTTP to one provider, with that provider's credentials and no others."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from httpx2 import create_ssl_context
from yarl import URL

from activities.llm.faults import ProviderRefused, Transient
from domain import limits
from domain.evaluations.providers import Provider
from domain.messages import Message

_CONNECT_SECONDS = 10
# Under uvicorn's 5 s, so that a call is not sent on a connection that the server is closing.
_IDLE_SECONDS = 4
# A shorter secret, such as the key "x", is also a part of ordinary words.
_DISTINCT_SECRET = 8
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_trusted_certificates = cache(create_ssl_context)


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    is_whole: bool = True
    """False if the body was read only as far as the limit."""
    broke_off: bool = False


class Transport:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._base = URL(provider.base_url)
        self._origin = self._base.origin()
        self._key = os.environ.get(provider.api_key_env or "", "").strip()
        self._own_headers = provider.headers | {
            header: os.environ.get(variable, "").strip() for header, variable in provider.headers_env.items()
        }
        # Not `trust_env`, which reads .netrc too, and looks up the proxy in a thread for every call.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=_trusted_certificates()
            ),
            proxy=_proxy_for(self._base),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[self._stay_at_origin],
        )

    def url(self, route: str) -> URL:
        query = {**self._base.query, **self._provider.query}
        return (self._base.with_user(None) / route).with_query(query)

    async def request(self, method: str, url: URL, body: bytes | None = None) -> Response:
        """Raises `Transient` or `ProviderRefused` if there is no response."""
        try:
            async with self._session.request(method, url, data=body, headers=self._headers) as response:
                content = bytearray()
                # aiohttp decompresses only as fast as this reads.
                while len(content) <= limits.REPLY_BYTES and (chunk := await response.content.readany()):
                    content += chunk
                is_whole = len(content) <= limits.REPLY_BYTES
                return Response(response.status, response.headers, bytes(content), is_whole)
        except aiohttp.ClientConnectorCertificateError:
            raise ProviderRefused(
                "The provider's certificate is not trusted. SSL_CERT_FILE can name your own authority."
            ) from None
        except aiohttp.ClientPayloadError:
            return Response(response.status, response.headers, b"", is_whole=True, broke_off=True)
        except aiohttp.ClientError:
            raise Transient("down", Message("The provider cannot be reached.", "unreachable")) from None

    def hide_secrets(self, text: str) -> str:
        """Some providers quote the key that they refuse, or the URL, where a key may be a parameter."""
        url = self.url("")
        as_sent = (pair.partition("=")[2] for pair in url.raw_query_string.split("&"))
        parameters = [each for each in (*url.query.values(), *as_sent) if len(each) >= _DISTINCT_SECRET]
        values = (self._key, self._base.password or "", *self._own_headers.values(), *parameters)
        # The last word, as in "Bearer …".
        for secret in sorted((each.split()[-1] for each in values if each.strip()), key=len, reverse=True):
            anywhere = re.escape(secret)
            as_a_word = rf"(?<![\w-]){anywhere}(?![\w-])"
            text = re.sub(anywhere if len(secret) >= _DISTINCT_SECRET else as_a_word, "…", text)
        return text

    async def aclose(self) -> None:
        await self._session.close()

    @cached_property
    def _headers(self) -> dict[str, str]:
        """Checked at the first call, so that one provider's mistake does not stop the worker."""
        for header, variable in self._provider.headers_env.items():
            if not self._own_headers[header]:
                raise ProviderRefused(
                    "The provider's header {header} needs the variable {variable}, which is not set.",
                    header=header,
                    variable=variable,
                )
        headers = {"Content-Type": "application/json", "User-Agent": "evaluable"}
        if self._base.user:
            login = f"{self._base.user}:{self._base.password or ''}"
            headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        elif self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        headers |= {header.title(): value for header, value in self._own_headers.items()}
        for header, value in headers.items():
            if _CONTROL.search(value):
                raise ProviderRefused(
                    "The provider's header {header} holds a control character.", header=header
                )
        return headers

    async def _stay_at_origin(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """A redirect would take the prompt, and any key that is not in Authorization, to another host."""
        if (origin := request.url.origin()) != self._origin:
            raise ProviderRefused(
                "The provider redirects to {origin}. If you trust that address, put it in the base URL.",
                origin=str(origin),
            )
        return await send(request)


def _proxy_for(url: URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    # The standard library matches only names.
    for exempt in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if exempt.strip() == "*" or ip_address(url.host or "") in ip_network(exempt.strip(), False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
