import asyncio
from urllib.parse import quote

import pytest

from domain.suites.cases import Case
from domain.suites.suites import prepare
from services.runtime.backend import Backend
from services.suites import applying
from tests.stack import cases, ok


@pytest.fixture
def route(api):
    return f"/agents/{api.new_agent(cases(3))}/evaluation-suite"


def names(api, route, **query):
    return [case["name"] for case in api.every(f"{route}/cases", "cases", **query)]


def test_a_revision_follows_the_content(api, route):
    first = ok(api.get(route))
    again = ok(api.put(route, json=first))
    assert again == first | {"added": 0, "changed": 0, "removed": 0, "removed_names": []}
    assert ok(api.put(route, json=again)) == again
    assert ok(api.put(route, json={"cases": cases(2)}))["revision"] != first["revision"]
    ok(api.put(route, json=first, headers={"If-Match": first["revision"]}), 412)
    assert ok(api.put(route, json=first))["revision"] == first["revision"]


def test_one_case_can_be_found_added_replaced_and_removed(api, route):
    odd = "a/b? Ёж"
    ok(api.post(f"{route}/cases", json={"name": odd, "input": "Hello", "must_contain": ["hi"]}), 201)
    ok(api.post(f"{route}/cases", json={"name": odd, "input": "Again", "must_contain": ["hi"]}), 409)
    ok(api.put(f"{route}/cases/case-1", json={"input": "Changed", "must_contain": ["x"]}))
    ok(api.delete(f"{route}/cases/case-0"))
    assert names(api, route, limit=2) == ["case-1", "case-2", odd]
    assert names(api, route, search="ёЖ") == [odd]
    assert names(api, route, search="CHANGED") == ["case-1"]
    assert ok(api.get(f"{route}/cases/{quote(odd, safe='')}"))["input"] == "Hello"
    ok(api.delete(f"{route}/cases/case-0"), 404)


def test_a_case_that_is_added_again_is_refused_but_another_with_its_input_is_not(api, route):
    def add(phrase, status):
        return ok(api.post(f"{route}/cases", json={"input": "Hello", "must_contain": [phrase]}), status)

    assert [add(phrase, 201)["size"] for phrase in "ab"] == [4, 5]
    assert [add(phrase, 409)["code"] for phrase in "ab"] == ["duplicate_case"] * 2
    ok(api.delete(f"{route}/cases/Hello"))
    assert names(api, route)[-1] in add("b", 409)["error"]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({"input": "No check"}, "cases[1]"),
        ({"input": "A blank check", "must_contain": [" "]}, "cases[1]"),
        ({"input": " ", "must_contain": ["x"]}, "cases[1].input"),
        ({"input": "x" * 262_145, "must_contain": ["x"]}, "256 KiB"),
        ({"name": "case-0", "input": "Twice", "must_contain": ["x"]}, "case-0"),
    ],
)
def test_a_bad_case_is_named_and_the_suite_stays(api, route, bad, said):
    assert said in ok(api.put(route, json={"cases": [*cases(1), bad]}), 422)["error"]
    assert len(names(api, route)) == 3


async def test_unsaved_suites_that_share_cases_in_another_order_do_not_deadlock(stack, api):
    agent_id, rows = api.new_agent(), prepare([Case(**each) for each in cases(5001)])
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:

        async def store(ordered):
            async with backend.transaction() as tx:
                return (await applying.unsaved(tx, agent_id, ordered, prune=True)).size

        assert await asyncio.gather(store(rows), store(rows[::-1])) == [5001, 5001]
