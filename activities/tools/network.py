"""Checked network access, for `fetch_url`, the proxy that an agent's commands use, and webhooks."""

import asyncio
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import aiohttp
import psutil

from domain.errors import Forbidden, Invalid
from domain.runs.addresses import AddressRules, Place, as_network, split_place
from domain.runs.tools import OUTPUT_CHARACTERS, FetchUrl, ToolResult
from services.runs import workspaces
from services.runtime.backend import Backend

_FETCH_SECONDS = 30
_CONNECT_SECONDS = 10


class Network:
    """`allowed` and `own` hold hosts, host:port pairs and CIDR blocks."""

    def __init__(self, allowed: Sequence[str] = (), own: Sequence[str] = ()) -> None:
        self._allowed = [split_place(text) for text in allowed]
        self._own = [split_place(text) for text in own]
        self._resolved: dict[str, list[str]] = {}

    async def fetch_url(self, call: FetchUrl) -> ToolResult:
        try:
            async with self.session(_FETCH_SECONDS) as session, session.get(call.url) as response:
                return await _page(response)
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError) as error:
            cause = f"{type(error).__name__} {error}".strip()
            raise Invalid("{url} could not be fetched: {cause}", url=call.url, cause=cause) from None

    @asynccontextmanager
    async def session(self, seconds: float) -> AsyncIterator[aiohttp.ClientSession]:
        """A request in it takes at most `seconds`, and raises Forbidden if the rules deny its address."""
        rules = await self._rules()
        denials: list[Forbidden] = []

        def checked_socket(target: aiohttp.AddrInfoType) -> socket.socket:
            # Every connection, a redirect's too, gets its socket here, with the address already resolved.
            family, kind, protocol, _, (host, port, *_) = target
            if denial := rules.denial(ip_address(host), port):
                denials.append(denial)
                raise PermissionError(str(denial))
            return socket.socket(family, kind, protocol)

        try:
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(socket_factory=checked_socket),
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as session:
                yield session
        except aiohttp.ClientConnectorError:
            if denials:
                raise denials[-1] from None
            raise

    async def connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Resolves once and connects by IP address, which prevents DNS rebinding."""
        rules = await self._rules()
        addresses = await _resolve(host)
        denials = [rules.denial(ip_address(address), port) for address in addresses]
        permitted = [address for address, denial in zip(addresses, denials, strict=True) if not denial]
        if not permitted:
            raise next(filter(None, denials))
        for address in permitted[:-1]:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS)
        return await asyncio.wait_for(asyncio.open_connection(permitted[-1], port), _CONNECT_SECONDS)

    async def _rules(self) -> AddressRules:
        machine = [
            ip_address(address.address.partition("%")[0])
            for interface in psutil.net_if_addrs().values()
            for address in interface
            if address.family in (socket.AF_INET, socket.AF_INET6)
        ]
        return AddressRules(await self._places(self._allowed), await self._places(self._own), machine)

    async def _places(self, entries: Sequence[tuple[str, int | None]]) -> list[Place]:
        places = []
        for host, port in entries:
            if network := as_network(host):
                places.append(Place(network, port))
            else:
                # If DNS fails, use the last result, so that the service's own ports stay blocked.
                with suppress(OSError):
                    self._resolved[host] = await _resolve(host)
                places += [Place(ip_network(address), port) for address in self._resolved.get(host, [])]
        return places


def configured_network(backend: Backend) -> Network:
    settings = backend.settings
    urls = [urlsplit(url) for url in (settings.url, settings.temporal_ui) if url]
    own = [
        backend.temporal.service_client.config.target_host.rpartition("/")[2],
        *(host for host in workspaces.database_hosts(backend.database_url) if not host.startswith("/")),
        *(f"[{url.hostname}]:{url.port or (443 if url.scheme == 'https' else 80)}" for url in urls),
    ]
    return Network(settings.network_allow, own + settings.network_deny)


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _page(response: aiohttp.ClientResponse) -> ToolResult:
    try:
        body = await response.content.readexactly(OUTPUT_CHARACTERS + 1)
    except asyncio.IncompleteReadError as short:
        body = short.partial
    text = body[:OUTPUT_CHARACTERS].decode(response.charset or "utf-8", "replace")
    rest = "\n[The rest was left out.]" if len(body) > OUTPUT_CHARACTERS else ""
    return ToolResult(
        status="ok" if response.ok else "error", content=f"HTTP {response.status}\n{text}{rest}"
    )
