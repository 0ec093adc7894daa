"""A verdict is about what would really run, and knows when that has changed."""

import json

from domain.base import new_id
from tests.runs import finished
from tests.scripted_model import refusal
from tests.stack import cases, eventually, ok
from tests.verdicts import breakable, compare, ended, evolution, promote, put_suite, repeat, rules

REFUSE = " ".join(f"Never say word-{n}." for n in range(3))


def new_skill(api, content, **fields):
    return ok(api.post("/skills", json={"name": new_id(), "content": content, **fields}))["name"]


def test_a_skill_that_breaks_the_cases_is_a_regression(api, name):
    agent = api.new_agent(cases(3), model=name, protected=True)
    api.evaluate(agent)
    api.edit(agent, skills=[new_skill(api, REFUSE)])
    assert ended(api, agent, api.evaluate(agent)["drift_check_id"])["verdict"] == "regressed"
    assert compare(api, agent)["verdict"] == "regressed"
    assert "regressed" in ok(promote(api, agent), 409)["error"]


def test_a_case_gets_the_system_message_that_a_run_gets(api, model):
    name = model.script(breakable)
    agent = api.new_agent(cases(1), model=name, skills=[new_skill(api, "Second."), new_skill(api, "First.")])
    api.evaluate(agent)
    finished(api, agent, prompt="Say word-0.")
    evaluated, ran = model.calls[name]
    assert evaluated.system == ran.system
    assert evaluated.system.endswith("First.")


def test_editing_a_skill_waits_for_a_promotion(api, model):
    skill = new_skill(api, "Released text.")
    agent = api.new_agent(
        cases(1), model=model.script(lambda call: call.system), skills=[skill], protected=True
    )
    found = compare(api, agent)
    ok(api.put(f"/skills/{skill}", json={"content": "Edited text."}))
    assert finished(api, agent)["answer"].endswith("Released text.")
    assert ended(api, agent, found["id"])["changed"] == ["candidate"]
    assert ok(promote(api, agent), 409)["code"] == "reason_required"
    ok(promote(api, agent, reason="Read it."))
    assert finished(api, agent)["answer"].endswith("Edited text.")


def test_a_skill_that_not_all_readers_see_is_neither_served_nor_left_out_quietly(api):
    agent = api.new_agent(cases(1), skills=[new_skill(api, "Secret.", org_unit_id=api.new_unit())])
    assert "Secret" not in api.get(f"/agents/{agent}/prompt").text
    assert ok(api.post(f"/agents/{agent}/evaluations", json={}), 422)["code"] == "unknown_skill"
    measured = ended(api, agent, api.propose(agent)["comparison_id"])
    assert (measured["headline"], measured["error_code"]) == ("not measured", "unknown_skill")


def test_deleting_or_weakening_the_broken_cases_needs_a_reason(api, name):
    agent, suite = api.new_agent(cases(6), model=name, protected=True), cases(6)
    api.edit(agent, **rules(REFUSE))
    assert compare(api, agent)["verdict"] == "regressed"
    weakened, renamed = suite[2] | {"must_contain": ["o"]}, suite[3] | {"name": "renamed", "tags": ["new"]}
    put_suite(api, agent, [weakened, renamed, suite[4]])
    assert compare(api, agent)["verdict"] == "no_change"
    refused = ok(promote(api, agent), 409)
    assert refused["code"] == "reason_required"
    assert "(3): “case-0”, “case-1”, “case-2”." in refused["error"]
    assert ok(promote(api, agent, reason="Those are obsolete."))["dropped_cases"] == [
        "case-0",
        "case-1",
        "case-2",
    ]

    api.edit(agent, **rules(REFUSE, "Be brief."))
    compare(api, agent)
    assert ok(promote(api, agent))["dropped_cases"] == []


def dropped_after_deleting(api, agent):
    put_suite(api, agent, cases(6)[3:])
    assert compare(api, agent)["verdict"] == "no_change"
    assert ok(promote(api, agent), 409)["code"] == "reason_required"
    return ok(promote(api, agent, reason="Obsolete."))["dropped_cases"]


def test_so_it_does_if_the_live_release_passed_them_only_when_asked_again(api, model):
    name = model.script(lambda call: "No." if int(call.input[-2]) < 3 else call.input)
    agent = api.new_agent(cases(6), model=name, protected=True)
    api.evaluate(agent)
    model.script(breakable, name)
    api.edit(agent, **rules(REFUSE))
    assert compare(api, agent)["verdict"] == "regressed"
    assert dropped_after_deleting(api, agent) == ["case-0", "case-1", "case-2"]


def test_so_it_does_if_they_came_after_the_release_and_only_a_check_saw_them(api, name):
    agent = api.new_agent(cases(1, tags=["first"]), model=name)
    api.edit(agent, protected=True)
    put_suite(api, agent, cases(6))
    assert compare(api, agent, candidate={"agent": rules(REFUSE)})["verdict"] == "regressed"
    compare(api, agent, suite=cases(8)[6:])
    api.edit(agent, **rules(REFUSE))
    assert dropped_after_deleting(api, agent) == ["case-0", "case-1", "case-2"]


def test_so_it_does_if_the_candidate_passed_them_once_and_broke_them_since(api, model):
    name = model.script(lambda call: call.input)
    agent = api.new_agent(cases(6), model=name, protected=True)
    api.edit(agent, **rules(REFUSE))
    assert compare(api, agent)["verdict"] == "no_change"
    model.script(breakable, name)
    assert compare(api, agent)["verdict"] == "regressed"
    assert dropped_after_deleting(api, agent) == ["case-0", "case-1", "case-2"]


def test_so_it_does_again_after_a_rollback(api, name):
    agent = api.new_agent(cases(6), model=name, protected=True)
    api.edit(agent, **rules(REFUSE))
    compare(api, agent)
    dropped_after_deleting(api, agent)
    ok(api.post(f"/agents/{agent}/rollback"))
    assert dropped_after_deleting(api, agent) == ["case-0", "case-1", "case-2"]


def test_a_lenient_judge_does_not_overrule_the_usual_one(api, model):
    name = model.script(breakable)
    agent = api.new_agent(cases(3), model=name, protected=True)
    api.edit(agent, **rules(REFUSE))
    assert compare(api, agent)["verdict"] == "regressed"
    model.script(lambda call: call.input, name)
    assert compare(api, agent, judge={"model": name})["verdict"] == "no_change"
    assert "regressed" in ok(promote(api, agent), 409)["error"]


def test_a_failed_comparison_is_not_measured_and_can_be_repeated(api, model):
    agent = api.new_agent(cases(2), model=(name := model.script(lambda call: refusal(401))))
    failed = compare(api, agent, candidate={"prompt": "Never say word-1."})
    assert (failed["status"], failed["headline"]) == ("failed", "not measured")
    model.script(breakable, name)
    assert repeat(api, failed)["broken"] == ["case-1"]


def test_measuring_again_keeps_to_the_versions_after_a_promotion(api, name):
    agent = api.new_agent(cases(3), model=name, protected=True)
    api.edit(agent, **rules(REFUSE))
    found = compare(api, agent)
    ok(promote(api, agent, reason="Agreed."))
    api.edit(agent, **rules("Be brief."))
    again = repeat(api, found)
    assert (again["base"]["version"], again["candidate"]["version"]) == (1, 2)
    assert (again["verdict"], again["outdated"]) == ("regressed", False)


def test_a_verdict_goes_out_of_date_with_the_suite_and_is_measured_again_in_one_action(api, stack, agent):
    api.evaluate(agent)
    api.edit(agent, **rules("Never say word-1."))
    found = ended(api, agent, api.evaluate(agent)["comparison_id"])
    assert not found["outdated"]
    put_suite(api, agent, cases(20, tags=["new"]))
    api.evaluate(agent)
    row = evolution(api, agent)[2]
    assert (row["verdict"], row["outdated"], row["outdated_by"], row["against"]) == (
        "regressed",
        True,
        ["suite"],
        1,
    )
    assert "regressed, outdated" in stack.cli("agent", "evolution", agent, "--text").stdout

    again = stack.cli("agent", "compare-again", agent, found["id"])
    row = evolution(api, agent)[2]
    assert (again.returncode, row["comparison_id"], row["outdated"]) == (
        1,
        json.loads(again.stdout)["id"],
        False,
    )
    assert [each["outdated"] for each in api.every(f"/agents/{agent}/comparisons", "comparisons")] == [
        False,
        True,
    ]


def test_a_stopped_comparison_is_not_measured_and_can_be_repeated(api, stack, held):
    agent = api.new_agent(cases(2), model=held[0])
    started = ok(
        api.post(f"/agents/{agent}/comparisons", json={"candidate": {"prompt": "Never say word-1."}})
    )
    stopped = ok(api.post(f"/agents/{agent}/comparisons/{started['id']}/cancel"))
    assert (stopped["measured"], stopped["headline"]) == (False, "not measured")
    assert "No regression" not in stopped["explanation"]
    held[1].set()
    assert repeat(api, stopped)["broken"] == ["case-1"]


def test_an_experiment_or_an_incomplete_evaluation_hides_neither_rate_nor_verdict(api, model, name, agent):
    api.evaluate(agent)
    api.edit(agent, **rules("Never say word-1."))
    ended(api, agent, api.evaluate(agent)["comparison_id"])
    before, other = evolution(api, agent)[2], model.script(lambda call: call.input)
    api.evaluate(agent, model=other)
    model.script(lambda call: refusal(400) if "word-1." in call.input else call.input, name)
    ended(api, agent, api.evaluate(agent)["comparison_id"])
    after = evolution(api, agent)[2]
    assert [(each["model"], each["pass_rate"]) for each in after["experiments"]] == [(other, 1)]
    assert after | {"experiments": []} == before
    assert (after["pass_rate"], after["verdict"]) == (0.95, "regressed")


def test_the_evolution_shows_a_running_evaluation(api, held):
    agent = api.new_agent(cases(2), model=held[0])
    route = api.start_evaluation(agent)
    assert route.endswith(evolution(api, agent)[1]["running_evaluation_id"])
    held[1].set()
    eventually(lambda: evolution(api, agent)[1]["pass_rate"])
    assert evolution(api, agent)[1]["running_evaluation_id"] is None


def test_a_rollback_does_not_jump_over_versions_that_were_live_unprotected(api):
    def target():
        found = ok(api.get(f"/agents/{agent}/releases"))["rollback_to"]
        return found and found["version"]

    agent = api.new_agent(protected=True)
    api.edit(agent, description="Second.")
    ok(promote(api, agent, reason="No suite."))
    api.edit(agent, protected=False)
    api.edit(agent, protected=True)
    assert target() == 1
    api.edit(agent, protected=False, description="Third.")
    api.edit(agent, protected=True, description="Fourth.")
    assert target() is None
    ok(promote(api, agent, reason="No suite."))
    assert (target(), ok(api.post(f"/agents/{agent}/rollback"))["version"]) == (3, 3)
    assert ok(api.post(f"/agents/{agent}/rollback"), 409)["code"] == "no_earlier_release"
