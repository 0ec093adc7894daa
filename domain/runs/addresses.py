"""Which network addresses an agent may connect to."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from domain.errors import Forbidden, Invalid

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?")
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Not the public internet, although `is_global` says so in some or all versions of Python.
_SPECIAL = [
    ip_network(block)
    for block in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",
        "192.88.99.0/24",
        "224.0.0.0/4",
        "2001::/23",  # Teredo and 6to4 wrap any IPv4 address
        "2002::/16",
        "3fff::/20",
    )
]


@dataclass(frozen=True)
class Place:
    network: Network
    port: int | None = None

    def __contains__(self, address: Address) -> bool:
        return address in self.network or address == _unwrapped(self.network.network_address)


def split_place(text: str) -> tuple[str, int | None]:
    """`host`, `host:port`, `[v6]:port` or a CIDR block, as a host and a port."""
    host, port = text, None
    if text.startswith("["):
        host, _, rest = text[1:].partition("]")
        port = rest.removeprefix(":") if rest else None
    elif text.count(":") == 1:
        host, port = text.split(":")
    is_port = port is None or (port.isdecimal() and len(port) < 6 and 0 < int(port) < 2**16)
    if not (is_port and (_HOST_NAME.fullmatch(host) or as_network(host))):
        raise Invalid("{text} is not a host, a host:port or a CIDR block.", text=text)
    return host, None if port is None else int(port)


def as_network(host: str) -> Network | None:
    """None for a name."""
    try:
        return ip_network(host, strict=False)
    except ValueError:
        return None


def _unwrapped(address: Address) -> Address:
    if isinstance(address, IPv4Address):
        return address
    if address.ipv4_mapped or address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return IPv6Address(int(address))  # Without its zone, which would make it unequal to itself.


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    routed = address.version == 4 or address in _GLOBAL_UNICAST
    return routed and address.is_global and not any(address in block for block in _SPECIAL)


@dataclass(frozen=True)
class AddressRules:
    allowed: Collection[Place] = ()
    """Opened by an admin."""
    own: Collection[Place] = ()
    """The service's Temporal, API and database. Nothing opens these."""
    machine: Collection[Address] = ()
    """The addresses of this machine's interfaces."""

    def denial(self, address: Address, port: int) -> Forbidden | None:
        address = _unwrapped(address)
        # One listener may answer on every address of this machine, so they all count as one host.
        here = self._is_here(address)
        own = [
            place
            for place in self.own
            if address in place or (here and self._is_here(place.network.network_address))
        ]
        if any(place.port in (port, None) for place in own):
            return Forbidden("{address} port {port} belongs to this service.", address=address, port=port)
        # The service's hosts have more ports than we know (Temporal's internal ones): each must be named.
        ports = (port,) if here or own else (port, None)
        if any(address in place and place.port in ports for place in self.allowed):
            return None
        if here or own or not is_public(address):
            return Forbidden(
                "{address} port {port} is an internal address that no admin has allowed.",
                address=address,
                port=port,
            )
        return None

    def _is_here(self, address: Address) -> bool:
        address = _unwrapped(address)
        return address.is_loopback or address.is_unspecified or address in self.machine
