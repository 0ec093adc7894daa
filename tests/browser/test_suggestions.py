import re

from tests.browser.steps import box, confirm, drafted, follow, press, sees
from tests.scripted_model import DEFAULT_MODEL
from tests.stack import ok
from tests.suggestions import RULES, generate, playing_every_part, suggested, written


def test_one_path_leads_from_a_sentence_to_an_evaluated_suite(visit, api, model, monkeypatch):
    # The pages name no judge, so the default model has to grade.
    monkeypatch.setitem(model._scripts, DEFAULT_MODEL, playing_every_part(drafted()))
    tab = visit("/new")
    box(tab, "What is the agent for?").fill("Answers billing questions from customers.")
    press(tab, "Draft the agent")
    press(tab, "Create the agent")
    press(tab, "Write cases")
    press(tab, "Accept all 20")
    confirm(tab, "Evaluate", "Start")
    sees(tab, "Completed", "100%")

    evaluation = ok(api.get(re.search(r"/agents/.*", tab.url)[0]))
    assert (evaluation["total"], evaluation["passed"]) == (20, 20)


def test_cases_for_one_rule_are_edited_accepted_and_dropped(visit, api, model):
    [rule] = RULES["constraints"]
    agent = api.new_agent(definition=RULES, model=model.script(lambda call: written()))
    generate(api, agent, rules=[rule])
    tab = visit(f"/agents/{agent}/suggestions")

    follow(tab.locator(".suggestion").first, "Edit")
    box(tab, "Rubrics").fill("My own rubric.")
    press(tab, "Save and accept")
    sees(tab, "Accept all 3")
    first, second, _ = suggested(api, agent)
    for each in first, second:
        tab.get_by_role("checkbox", name=each["case"]["input"]).check()
    ok(api.post(f"/agents/{agent}/suggestions/drop", json={"ids": [first["id"]]}))
    tab.keyboard.press("Enter")
    sees(tab, "Some had already been dropped")
    confirm(tab, "Drop all 1", "Drop")
    sees(tab, "Dropped.")

    mine, ticked = ok(api.get(f"/agents/{agent}/evaluation-suite"))["cases"]
    assert (mine["rule"], mine["checks"][0]["value"]) == (rule, "My own rubric.")
    assert (ticked["input"], suggested(api, agent)) == (second["case"]["input"], [])
