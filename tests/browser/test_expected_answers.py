from playwright.sync_api import expect

from tests.browser.steps import box, press, sees
from tests.stack import ok


def test_an_expected_answer_goes_from_the_form_to_the_result(visit, api):
    kept = {"name": "sum", "rule": "Add up.", "metadata": {"source": "ledger"}}
    agent_id = api.new_agent([{**kept, "input": "The total is 711.", "must_contain": ["total"]}])
    tab = visit(f"/agents/{agent_id}/evaluation-suite/case?name=sum")
    sees(tab, "Add up.", "ledger")
    box(tab, "Expected answer").fill("5 + 6 = 11")
    press(tab, "Add a check")
    expect(box(tab, "Tolerance")).to_be_hidden()
    tab.get_by_label("Kind of check").select_option("number")
    box(tab, "Tolerance").fill("0.5")
    press(tab, "Save")
    sees(tab, "The case is saved.", "the expected answer ± 0.5")

    [case] = ok(api.get(f"/agents/{agent_id}/evaluation-suite"))["cases"]
    assert {name: case[name] for name in kept} == kept
    tab = visit(f"/agents/{agent_id}/evaluations/{api.evaluate(agent_id)['id']}?name=sum")
    sees(tab, "5 + 6 = 11", "its last number is 711")
