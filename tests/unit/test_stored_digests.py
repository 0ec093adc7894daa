"""Digests that are stored, with the values that format 1 gave them. A change would orphan stored records."""

import pytest

from domain.access.users import token_hash
from domain.agents.agents import AgentFields
from domain.agents.definitions import ModelSettings
from domain.agents.variants import unsaved_variant
from domain.base import replace
from domain.evaluations import judge
from domain.evaluations.evaluations import comparable_key
from domain.evaluations.results import request_digest
from domain.runs.runs import CallSlot
from domain.runs.tools import mcp_tool_name
from domain.suites.cases import Case
from domain.suites.suites import revision_of, stored_case

VARIANT = unsaved_variant("a", AgentFields(name="A", provider="default", model="small", temperature=0))
JUDGE = ModelSettings(provider="default", model="large")
KEY = "d16210c040ba965ac15df946ed719894"


def key(variant=VARIANT, judged_by=JUDGE):
    return comparable_key("0123456789abcdef", variant, 3, judged_by)


def test_the_keys_of_baselines_answers_and_grades():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    case = Case(input="Hi", vars={"city": "Oslo"}, must_contain=["a"])
    assert key() == KEY
    assert request_digest(VARIANT, messages, case, 1) == "5f3283c08c03512640fe129ab2b4e852"
    assert judge.judge_digest(JUDGE) == "c353a09d9f3547f318d40c71d946b164"


def test_the_ids_of_cases_and_revisions():
    plain = Case(name="plain", input="Hi", must_contain=["é"])
    full = Case(
        name="full",
        kind="trajectory",
        input=[{"role": "user", "content": "Hi"}],
        vars={"b": "2", "a": "1"},
        must_not_contain=["x"],
        checks=[{"type": "regex", "value": "a+", "negate": True, "ignore_case": True}],
        files={"a.txt": "A"},
        trajectory={"max_turns": 2, "verify": {"command": ["true"]}},
        tags=["t"],
    )
    assert [stored_case(each).id for each in (plain, full)] == [6597471833110914746, 8160481495869768308]
    assert revision_of([1, 2]) == "49c3b600f2997264"


def test_tokens_tool_names_and_delegated_runs():
    assert token_hash("evl_x") == "6bd9f71861210ef18a97d51a7096e2d05a0c35dc94b66f9e4ed46691768b1538"
    assert mcp_tool_name("a.b", "c") == "a_b__c_a2189ee6"
    assert CallSlot(run_id="run", position=1, index=1).child_id == "8ceb47165db2cc6b"


def test_a_new_setting_changes_a_key_only_where_it_is_set(monkeypatch):
    class Later(ModelSettings):
        top_p: float | None = None

    monkeypatch.setattr("domain.agents.definitions.ModelSettings", Later)
    assert key(judged_by=Later(**dict(JUDGE))) == KEY
    assert key(judged_by=Later(**dict(JUDGE), top_p=0.5)) != KEY


@pytest.mark.parametrize(
    "change",
    [
        {"provider": "b"},
        {"model": "b"},
        {"temperature": None},
        {"max_tokens": 9},
        {"reasoning_effort": "none"},
    ],
)
def test_each_setting_counts(change):
    assert key(replace(VARIANT, **change)) != KEY


def test_the_judges_prompt_counts(monkeypatch):
    monkeypatch.setattr(judge, "_INSTRUCTIONS", "Be kind. {rubric}")
    assert key() != KEY
