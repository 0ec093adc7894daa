"""Each stated limit: its own value is accepted, and one more is refused by name."""

import io
import json
import socket
import zipfile
from contextlib import contextmanager, suppress
from functools import reduce
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from domain.limits import KIB, MIB
from tests.stack import cases, ok

SUITE = "/evaluation-suite"
TAKE_A_SUITE = [
    ("PUT", SUITE),
    ("POST", f"{SUITE}/import"),
    ("POST", "/evaluation-runs"),
    ("POST", "/comparisons"),
]
WHY = {"problem": "Long.", "change": "A rule.", "effect": "Short."}


def rules(count):
    return [f"Rule {number}." for number in range(count)]


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), 0)


LIMITS = {
    "purpose": (8_000, "PUT", "", lambda n: {"description": "x" * n}),
    "constraints": (100, "PUT", "", lambda n: {"definition": {"constraints": rules(n)}}),
    "criteria": (100, "PUT", "", lambda n: {"definition": {"completion": rules(n)}}),
    "constraint": (2_000, "PUT", "", lambda n: {"definition": {"constraints": ["x" * n]}}),
    "criterion": (2_000, "PUT", "", lambda n: {"definition": {"completion": ["x" * n]}}),
    "override": (100_000, "PUT", "", lambda n: {"definition": {"prompt_override": "x" * n}}),
    "turns": (100, "PUT", "", lambda n: {"max_turns": n}),
    "proposed rules": (100, "POST", "/proposals", lambda n: WHY | {"definition": {"constraints": rules(n)}}),
    "nesting": (64, "POST", "/proposals", lambda n: WHY | {"description": "New.", "evidence": nested(n)}),
    "repeats": (20, "POST", "/evaluations", lambda n: {"repeats": n}),
    "compared repeats": (20, "POST", "/comparisons", lambda n: {"repeats": n}),
    "input": (256 * KIB, "PUT", SUITE, lambda n: {"cases": cases(1, input="x" * n)}),
    "run input": (256 * KIB, "POST", "/runs", lambda n: {"prompt": "x" * n}),
}


@pytest.fixture
def agent(api):
    return f"/agents/{api.new_agent(cases(1))}"


@contextmanager
def connected(api):
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        yield connection


def answer_to_unfinished(api, method, route, token, *, declared=None, sent=0):
    """The body never ends, so an answer proves that the API did not wait for it."""
    head = [f"{method} /v1/workspace{route} HTTP/1.1", "Host: test", "Content-Type: application/json"]
    head.append(f"Content-Length: {declared}" if declared else "Transfer-Encoding: chunked")
    head += [f"Authorization: Bearer {token}"] if token else []
    with connected(api) as connection:
        connection.sendall("\r\n".join([*head, "", ""]).encode())
        for start in range(0, sent, MIB):
            size = min(MIB, sent - start)
            connection.sendall(b"%x\r\n%s\r\n" % (size, b" " * size))
        with HTTPResponse(connection) as response:
            response.begin()
            return response.status, json.load(response)["error"]


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_on_a_field(api, agent, name):
    limit, method, route, body = LIMITS[name]
    error = ok(api.request(method, agent + route, json=body(limit + 1)), 422)["error"]
    assert str(limit) in error.replace(",", "") or f"{limit // KIB} KiB" in error
    ok(api.request(method, agent + route, json=body(limit)))


@pytest.mark.parametrize("how", ["declared", "sent"])
def test_a_body_is_refused_at_its_first_byte_too_many(api, agent, how):
    answer = answer_to_unfinished(api, "PUT", agent, api.token, **{how: MIB + 1})
    assert answer == (413, "This request is limited to 1 MiB.")
    for method, route in TAKE_A_SUITE:
        answer = answer_to_unfinished(api, method, agent + route, api.token, **{how: 128 * MIB + 1})
        assert answer == (413, "This request is limited to 128 MiB.")


def test_a_body_at_the_limit_is_read(api, agent):
    def padded(method, route, body, size):
        content = json.dumps(body).encode().ljust(size)
        headers = {"Content-Type": "application/json"}
        return api.request(method, agent + route, content=iter([content]), headers=headers)

    ok(padded("PUT", "", {"name": "Padded"}, MIB))
    ok(padded("POST", "/comparisons", {}, 2 * MIB))


@pytest.mark.parametrize("how", ["declared", "sent"])
def test_only_a_writer_can_make_the_api_hold_a_large_body(api, agent, how):
    for token, status in (None, 401), ("evl_unknown", 401), (api.new_user("reader").token, 403):
        for method, route in TAKE_A_SUITE:
            assert answer_to_unfinished(api, method, agent + route, token, **{how: MIB + 1})[0] == status


def test_a_page_reads_no_upload_from_a_stranger(api, agent):
    with connected(api) as connection:
        head = f"POST {agent}{SUITE}/import HTTP/1.1\r\nHost: test\r\nContent-Length: {100 * MIB}\r\n"
        connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=x\r\n\r\n".encode())
        assert connection.recv(KIB).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize("opening", [b"GET /", b"GET / HTTP/1.1\r\nX: "])
def test_an_endless_url_or_header_is_cut_off(api, opening):
    with connected(api) as connection, suppress(ConnectionError):
        connection.sendall(opening + b"a" * (70 * KIB))
        assert b"limited to 64 KiB" in connection.recv(KIB)


def format_for(route):
    return {"format": "json"} if route.endswith("/import") else {}


@pytest.mark.parametrize(("method", "route"), TAKE_A_SUITE)
def test_too_many_cases(api, agent, method, route):
    many = [{"input": str(number), "must_contain": ["a"]} for number in range(100_001)]
    body = {
        "/comparisons": {"suite": many},
        "/evaluation-runs": {"answers": [{"name": case["input"], "answer": ""} for case in many]},
    }.get(route, {"cases": many})
    response = api.request(method, f"{agent}{route}", params=format_for(route), json=body)
    assert response.status_code in (413, 422)
    assert "limited to 100000" in response.text.replace(",", "") or "at most 100000" in response.text


def test_a_workbook_is_measured_unpacked(api, agent):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (128 * MIB + 1))
    response = api.post(f"{agent}{SUITE}/import?format=xlsx", content=packed.getvalue())
    assert "128 MiB" in ok(response, 413)["error"]


@pytest.mark.parametrize(("method", "route"), [("PUT", ""), *TAKE_A_SUITE])
def test_json_that_is_nested_without_end(api, agent, method, route):
    content = b'{"cases": ' + b"[" * 200_000
    headers = {"Content-Type": "application/json"}
    response = api.request(
        method, f"{agent}{route}", params=format_for(route), content=content, headers=headers
    )
    assert "64" in ok(response, 422)["error"]
