"""Nothing here connects anywhere: the rules are a pure function."""

from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.errors import Invalid
from domain.runs.addresses import AddressRules, Place, split_place

EVERYTHING = [Place(ip_network("0.0.0.0/0")), Place(ip_network("::/0"))]
INTERNAL = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 "
    "192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/4 240.0.0.0/4 "
    "::/96 64:ff9b:1::/48 2001::/32 2002::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
)
ports = st.integers(1, 65535)
quick = settings(derandomize=True, max_examples=30, deadline=None)


def permits(rules, address, port=443):
    return rules.denial(ip_address(address), port) is None


def place(block, port=None):
    return Place(ip_network(block), port)


@pytest.mark.parametrize("block", INTERNAL.split())
@quick
@given(data=st.data(), port=ports)
def test_internal_ranges_are_closed_however_they_are_written(block, data, port):
    address = data.draw(st.ip_addresses(network=block))
    spellings = [address]
    if address.version == 4:
        spellings += [IPv6Address(f"{prefix}{address}") for prefix in ("::ffff:", "64:ff9b::")]
    assert all(AddressRules().denial(each, port) for each in spellings)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:4700::1111", "64:ff9b::93.184.215.14"])
def test_the_public_internet_is_open(address):
    assert permits(AddressRules(), address)


def test_an_admin_opens_a_block_or_one_port():
    rules = AddressRules(allowed=[place("10.1.0.0/16"), place("192.168.0.5", 8080)])
    assert permits(rules, "10.1.2.3")
    assert permits(rules, "192.168.0.5", 8080)
    assert not permits(rules, "10.2.0.1")
    assert not permits(rules, "192.168.0.5", 8081)


@quick
@given(st.ip_addresses(), ports)
def test_nothing_opens_the_services_own_ports(address, port):
    own = Place(ip_network(address), port)
    assert AddressRules(allowed=[*EVERYTHING, own], own=[own]).denial(address, port)


@pytest.mark.parametrize("alias", ["127.0.0.2", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "93.184.215.14"])
def test_every_address_of_this_machine_is_one_host(alias):
    allowed = [Place(each.network, port) for each in EVERYTHING for port in (None, 7233, 8080)]
    rules = AddressRules(allowed, [place("127.0.0.1", 7233)], [ip_address("93.184.215.14")])
    assert [permits(rules, alias, port) for port in (7233, 7234, 8080)] == [False, False, True]


def test_the_services_hosts_are_opened_only_port_by_port():
    rules = AddressRules([place("10.0.0.0/8"), place("10.0.0.2", 80)], [place("10.0.0.2", 7233)])
    assert permits(rules, "10.0.0.3", 7233)
    assert permits(rules, "10.0.0.2", 80)
    assert not permits(rules, "10.0.0.2", 7243)


def test_places_are_read():
    assert split_place("wiki.internal:443") == ("wiki.internal", 443)
    assert split_place("[::1]:80") == ("::1", 80)
    assert split_place("fc00::/7") == ("fc00::/7", None)


@pytest.mark.parametrize(
    "text", ["", ":80", "host:", "host:0", "host:65536", "http://host", "[::1]x", "10.0.0.0/33", "a..b"]
)
def test_a_malformed_place_is_refused(text):
    with pytest.raises(Invalid):
        split_place(text)
