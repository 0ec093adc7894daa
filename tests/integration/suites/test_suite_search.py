import pytest

from tests.stack import cases

SUITE = cases(2500)[::-1]


@pytest.fixture(scope="module")
def route(api):
    return f"/agents/{api.new_agent(SUITE)}/evaluation-suite/cases"


@pytest.mark.parametrize("search", ["", "word", "WORD-1", "7.", "word-3.", "absent"])
def test_a_search_pages_through_every_match_in_order(api, route, search):
    found = api.every(route, "cases", search=search, limit=100)
    wanted = [case["name"] for case in SUITE if search.lower() in case["input"]]
    assert [case["name"] for case in found] == wanted
