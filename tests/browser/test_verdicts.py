import re
import threading

from playwright.sync_api import expect

from tests.browser.steps import box, confirm, follow, more, press, sees
from tests.runs import playing
from tests.scripted_model import Crowd, refusal
from tests.stack import cases, ok
from tests.verdicts import breakable, compare, ended, evolution, rules


def dialog(tab):
    return tab.get_by_role("dialog")


def regressed_agent(api, name):
    agent = api.new_agent(cases(4), model=name)
    api.evaluate(agent)
    api.edit(agent, **rules("Never say word-1."))
    ended(api, agent, api.evaluate(agent)["comparison_id"])
    return agent


def test_applying_a_regression_warns_and_needs_a_reason(api, model, visit):
    agent = api.new_agent(cases(3), model=model.script(breakable))
    proposal = api.propose(agent, **rules("Never say word-1."))
    ended(api, agent, proposal["comparison_id"])
    tab = visit(f"/agents/{agent}/proposals/{proposal['id']}")
    confirm(tab, "Apply")
    expect(dialog(tab)).to_contain_text("the verdict on this proposal is “Regressed”")
    box(dialog(tab), "Reason").fill("That case is wrong.")
    press(dialog(tab), "Apply")
    sees(tab, "The proposal is applied.", "That case is wrong.")


def test_an_open_page_cannot_apply_what_was_rebased_since(api, model, visit):
    agent = api.new_agent(cases(3), model=model.script(breakable))
    proposal = api.propose(agent)
    ended(api, agent, proposal["comparison_id"])
    route = f"/agents/{agent}/proposals/{proposal['id']}"
    tab = visit(route)
    api.edit(agent, description="Moved on.")
    ok(api.post(f"{route}/rebase"))
    confirm(tab, "Apply")
    expect(dialog(tab)).to_contain_text("rebased or measured again since you read it")
    assert ok(api.get(route))["status"] == "pending"


def test_a_proposals_outdated_verdict_is_measured_again_when_opened(api, model, visit):
    agent = api.new_agent(cases(3), model=model.script(breakable))
    proposal = api.propose(agent, **rules("Never say word-3."))
    ended(api, agent, proposal["comparison_id"])
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(4)}))
    tab = visit(f"/agents/{agent}/proposals")
    sees(tab, "Outdated")
    follow(tab, "Add a rule.")
    sees(tab, "Regressed")
    expect(tab.get_by_role("main")).not_to_contain_text("Outdated")


def test_a_failed_comparison_is_not_measured_and_is_listed_and_can_be_retried(api, model, visit):
    name = model.script(lambda call: refusal(401))
    agent = api.new_agent(cases(3), model=name)
    api.edit(agent, **rules("Never say word-1."))
    compare(api, agent, base=1, candidate=2)
    model.script(breakable, name)
    tab = visit(f"/agents/{agent}/evolution")
    more(tab)
    follow(tab, "Comparisons and pull requests")
    sees(tab, "Not measured")
    follow(tab, "Version 1 → Version 2")
    sees(tab, "it says nothing about the change")
    expect(tab.get_by_role("main")).not_to_contain_text("No regression")
    press(tab, "Measure again")
    sees(tab, "Regressed", "1 case broken")


def test_the_evolution_keeps_a_verdict_through_an_experiment_and_a_new_tag(api, model, visit):
    agent, other = regressed_agent(api, model.script(breakable)), model.script(lambda call: call.input)
    api.evaluate(agent, model=other)
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(4, tags=["new"])}))
    tab = visit(f"/agents/{agent}/evolution")
    row = tab.locator("#v2")
    for text in ("75%", "Regressed", "Outdated", "The cases have changed since.", f"100% on {other}"):
        expect(row).to_contain_text(text)
    press(row, "Measure again")
    sees(tab, "Version 1 → Version 2", "1 case broken")
    assert not evolution(api, agent)[2]["outdated"]


def test_the_evolution_says_why_it_has_no_verdict_and_follows_an_evaluation(api, model, visit):
    go_on = threading.Event()
    name = model.script(breakable)
    agent = api.new_agent(cases(2), model=name)
    api.evaluate(agent)
    api.edit(agent, **rules("Never say word-1."))
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(2, tags=["new"])}))
    model.script(playing(go_on, answer="word-0. word-1."), name)
    api.start_evaluation(agent)
    row = visit(f"/agents/{agent}/evolution").locator("#v2")
    expect(row).to_contain_text("Evaluating")
    go_on.set()
    expect(row).to_contain_text("v1 was measured on other cases")
    model.script(breakable, name)
    press(row, "Compare now")
    sees(row.page, "Regressed")


def test_drift_is_explained(api, model, visit):
    name = model.script(breakable)
    agent = api.new_agent(cases(4), model=name)
    api.evaluate(agent)
    model.script(lambda call: "No.", name)
    tab = visit(f"/agents/{agent}/evaluations/{api.evaluate(agent)['id']}")
    follow(tab, "Against its last evaluation")
    sees(tab, "4 cases drifted", "the backend or its data changed", "Now, with the exact text: 0 of")


def test_a_new_model_is_compared_with_the_live_one_promoted_and_rolled_back(api, model, visit):
    old, new = model.script(breakable), model.script(breakable)
    agent = api.new_agent(cases(3), model=old, protected=True)
    api.edit(agent, model=new)
    tab = visit(f"/agents/{agent}")
    expect(tab.locator("dl.facts")).to_contain_text(re.compile(rf"Model\s*{old}\s*Not released yet\s*{new}"))
    for opener, submit in (("Compare", "Start"), ("Promote", "Compare with live first")):
        follow(tab, "Evolution")
        if opener == "Compare":
            more(tab)
        confirm(tab, opener, submit)
        sees(tab, f"Version 1 · {old} → Version 1 · {new}", "No change in 3 cases")
    follow(tab, "Evolution")
    confirm(tab, "Promote")
    sees(tab, "The version is live.")
    press(tab, "Roll back")
    expect(dialog(tab)).to_contain_text(f"Version 1 on {old} goes live again")


def test_promoting_lists_the_cases_that_were_deleted(api, model, visit):
    agent = api.new_agent(cases(3), model=model.script(breakable), protected=True)
    api.edit(agent, **rules("Never say word-2."))
    compare(api, agent)
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": cases(2)}))
    compare(api, agent)
    tab = visit(f"/agents/{agent}/evolution")
    confirm(tab, "Promote")
    expect(dialog(tab)).to_contain_text("has not passed them (1): “case-2”")


def test_a_case_is_marked_as_critical(api, visit):
    agent = api.new_agent(cases(1))
    tab = visit(f"/agents/{agent}/evaluation-suite/case?name=case-0")
    tab.get_by_role("checkbox", name="Critical").check()
    press(tab, "Save")
    sees(tab, "The case is saved.", "Critical")
    assert ok(api.get(f"/agents/{agent}/evaluation-suite/cases/case-0"))["critical"] is True


def test_noise_is_shown_as_flaky_and_a_stale_baseline_hides_no_regression(api, model, visit):
    name = model.script(lambda call: "No." if "word-1." in call.input else call.input)
    agent = api.new_agent(cases(3), model=name)
    api.evaluate(agent)
    model.script(
        lambda call: "No." if call.system.endswith("word-1.") and "word-2" in call.input else breakable(call),
        name,
    )
    found = compare(api, agent, candidate={"prompt": "Never say word-1."})
    sees(visit(f"/agents/{agent}/comparisons/{found['id']}"), "Regressed", "1 case broken", "1 flaky")


def test_a_stopped_comparison_is_not_measured(api, model, visit):
    agent = api.new_agent(cases(1), model=model.script(Crowd(600)))
    started = ok(api.post(f"/agents/{agent}/comparisons", json={}))
    tab = visit(f"/agents/{agent}/comparisons/{started['id']}")
    press(tab, "Stop")
    sees(tab, "it says nothing about the change", "Measure again")


def test_errors_hide_neither_rate_nor_verdict(api, model, visit):
    agent = regressed_agent(api, name := model.script(breakable))
    model.script(lambda call: refusal(400) if "word-1." in call.input else call.input, name)
    ended(api, agent, api.evaluate(agent)["comparison_id"])
    expect(visit(f"/agents/{agent}/evolution").locator("#v2")).to_contain_text(
        re.compile("75%.*Regressed", re.S)
    )


def test_a_skill_is_measured_and_an_edit_of_it_outdates_the_verdict(api, model, visit):
    agent = api.new_agent(cases(2), model=model.script(breakable), protected=True)
    skill = ok(api.post("/skills", json={"name": agent, "content": "Never say word-1."}))["name"]
    api.edit(agent, skills=[skill])
    tab = visit(f"/agents/{agent}/comparisons/{compare(api, agent)['id']}")
    sees(tab, "Regressed")
    ok(api.put(f"/skills/{skill}", json={"content": "Be kind."}))
    tab.reload()
    sees(tab, "Outdated")


def test_no_rollback_is_offered_past_versions_that_were_live_unprotected(api, visit):
    agent = api.new_agent(protected=True)
    api.edit(agent, protected=False, description="Second.")
    api.edit(agent, protected=True)
    tab = visit(f"/agents/{agent}/evolution")
    expect(tab.locator("#v2")).to_contain_text("Live")
    expect(tab.get_by_role("button", name="Roll back")).to_have_count(0)
