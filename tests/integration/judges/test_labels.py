import json
import threading

import pytest

from tests.judges import (
    POLITE,
    RUBRIC,
    SUITE,
    answer_in,
    counts,
    label,
    label_all,
    naive,
    reliance,
    route,
    wise,
)
from tests.runs import playing
from tests.scripted_model import refusal
from tests.stack import cases, eventually, ok, usage


@pytest.fixture
def judge(model):
    return {"model": model.script(naive)}


@pytest.fixture
def evaluation(api, judge):
    return api.evaluate(api.new_agent(SUITE), judge=judge)


def score(user, evaluation, **judge):
    return ok(user.post(f"/agents/{evaluation['agent_id']}/scorings?wait=150", json={"judge": judge}), 200)


def judges(user, agent_id):
    return ok(user.get(f"/agents/{agent_id}/judges"))["judges"]


def test_people_confirm_overrule_disagree_and_take_back(api, evaluation):
    other, here = api.new_user(), f"{route(evaluation)}/cases/2/labels"
    stored = api.results(evaluation)
    assert counts(reliance(api, evaluation)["agreement"]) == (0, 0)

    assert not label(api, evaluation, 2, False)["overruled"]
    changed = label(api, evaluation, 2, True, note="Kindly is polite.")
    assert (changed["overruled"], [each["note"] for each in changed["labels"]]) == (
        True,
        ["Kindly is polite."],
    )
    assert ok(other.get(here)) | {"checks": []} == {
        "status": "failed",
        "status_by_people": "passed",
        "checks": [],
    }
    found = reliance(other, evaluation)
    assert (counts(found["agreement"]), found["overruled_checks"][0]["name"]) == ((0, 1), "Kindly go.")
    assert (api.results(evaluation), ok(api.get(route(evaluation)))) == (stored, evaluation)

    assert label(other, evaluation, 2, False)["people_meets"] is None
    found = reliance(api, evaluation)
    assert (found["agreement"]["checked"], found["agreement"]["disputed"], found["overruled"]) == (0, 1, 0)

    for _ in range(2):
        assert [each["author"] for each in ok(api.delete(f"{here}/0"))["labels"]] == [other.subject]
    assert counts(reliance(api, evaluation)["agreement"]) == (1, 1)
    events = api.every("/events", "events", agent_id=evaluation["agent_id"], type="agent.label")
    assert [each["type"] for each in events] == ["agent.label.withdrawn", *["agent.label.given"] * 3]
    assert "Kindly" not in json.dumps(events)

    assert api.new_user("admin", "service").put(f"{here}/0", json={"meets": True}).status_code == 403
    assert ok(api.put(f"{here}/1", json={"meets": True}), 404)["code"] == "not_judged"
    ok(api.put(f"{route(evaluation)}/cases/6/labels/0", json={"meets": True}), 404)
    ok(api.put(f"{here}/0", json={"meets": "no"}), 422)


def test_a_label_follows_its_answer_and_makes_no_verdict(api, model, judge, evaluation):
    agent_id = evaluation["agent_id"]
    label_all(api, evaluation)
    found = reliance(api, evaluation)["agreement"]
    assert [counts(each) for each in (found, found["met"], found["unmet"])] == [(4, 6), (2, 3), (2, 3)]

    api.edit(agent_id, description="Answers again.")
    comparison = ok(
        api.post(f"/agents/{agent_id}/comparisons?wait=150", json={"base": 1, "judge": judge}), 200
    )
    assert (comparison["verdict"], comparison["base"]["evaluation_id"]) == ("no_change", evaluation["id"])
    both = ok(api.get(f"/agents/{agent_id}/comparisons/{comparison['id']}/agreement"))
    assert (both["agreement"], both["overruled"]) == (found, 2)

    negated = [
        each | {"name": f"not {each['name']}", "checks": [RUBRIC | {"negate": True}]} for each in SUITE
    ]
    negated[0]["checks"] = [RUBRIC | {"value": "It is brief."}]
    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": negated}))
    later = api.evaluate(agent_id, judge={"model": model.script(wise)}, reuse=True, confirm=False)
    found = reliance(api, later)
    assert (counts(found["agreement"]), found["agreement"]["ungraded"], found["overruled"]) == ((5, 5), 1, 0)
    assert [each["judged"]["sample"] for each in api.every(f"{route(later)}/unlabelled", "answers")] == [0]

    label(api, later, 2, False)
    assert counts(reliance(api, evaluation)["agreement"]) == (5, 6)
    ok(api.delete(f"{route(later)}/cases/2/labels/0"))
    assert counts(reliance(api, evaluation)["agreement"]) == (4, 5)


def test_references_are_labelled_and_scored_as_the_judge_saw_them(api, model, judge):
    checks = [{"type": "reference", "value": each} for each in (None, ["Sit.", "Do sit."], "{{verb}}.")]
    case = {"input": POLITE[0], "vars": {"verb": "Sit"}, "expected": " Take a seat. ", "checks": checks}
    evaluation = api.evaluate(api.new_agent([case]), judge=judge)
    shown = [label(api, evaluation, 0, check < 2, check)["criteria"] for check in range(3)]
    assert shown == [["Take a seat."], ["Sit.", "Do sit."], ["{{verb}}."]]
    assert counts(reliance(api, evaluation)["agreement"]) == (2, 3)

    other = model.script(wise)
    assert counts(score(api, evaluation, model=other)["agreement"]) == (2, 3)
    first, second = (sorted(call.input for call in model.calls[each]) for each in (judge["model"], other))
    assert first == second


def test_the_draw_is_shuffled_for_each_person_and_offers_each_answer_once(api, model):
    suite = cases(12, checks=[RUBRIC, RUBRIC | {"value": "It is brief."}])
    suite.append({"name": "plain", "input": "Plain.", "must_contain": ["Plain"], "tags": ["plain"]})
    agent_id = api.new_agent(suite)
    evaluation = api.evaluate(agent_id, judge={"model": model.script(naive)})

    def drawn(user, limit):
        answers = user.every(f"{route(evaluation)}/unlabelled", "answers", limit=limit)
        return [(each["judged"]["sample"], each["judged"]["check"]) for each in answers]

    mine, theirs = drawn(api, 5), drawn(api.new_user(), 1000)
    assert (
        mine
        != sorted(mine)
        == sorted(theirs)
        == [(n, check) for n in range(12) for check in (0, 1)]
        != theirs
    )
    assert mine != theirs
    label(api, evaluation, mine[0][0], True, mine[0][1])
    assert drawn(api, 1000) == mine[1:]
    assert reliance(api, api.evaluate(agent_id, tags=["plain"]))["agreement"] is None


def test_the_labels_of_a_units_private_evaluation_stay_in_the_unit(api, model, judge):
    unit = api.new_unit()
    owner, child = (api.new_user(org_unit_id=each) for each in (unit, api.new_unit(unit)))
    agent_id = owner.new_agent(SUITE)
    public = owner.evaluate(agent_id, judge=judge)
    new = {"candidate": {"prompt": "Else."}, "judge": judge}
    check = ok(child.post(f"/agents/{agent_id}/comparisons?wait=150", json=new), 200)
    private = {"agent_id": agent_id, "id": check["candidate"]["evaluation_id"]}

    label(child, private, 2, True, note="Secret.")
    scorings = f"/agents/{agent_id}/scorings"
    scoring = f"{scorings}/{score(child, private, model=model.script(wise))['id']}"
    assert (len(child.every(scorings, "scorings")), owner.every(scorings, "scorings")) == (1, [])
    assert (child.get(scoring).status_code, owner.get(scoring).status_code) == (200, 404)
    assert child.put(f"{route(public)}/cases/2/labels/0", json={"meets": True}).status_code == 403
    assert (reliance(child, public)["overruled"], len(judges(child, agent_id))) == (1, 2)

    found = reliance(owner, public)
    assert (found["overruled"], found["agreement"]["checked"], found["agreement"]["ungraded"]) == (0, 0, 0)
    assert judges(owner, agent_id) == owner.every(f"/agents/{agent_id}/labels", "labels") == []
    assert owner.every("/events", "events", agent_id=agent_id, type="agent.label") == []
    assert len(owner.every(f"{route(public)}/unlabelled", "answers")) == len(SUITE)
    assert ok(owner.post(f"/agents/{agent_id}/scorings"), 422)["code"] == "no_labels"
    ok(owner.get(f"{route(private)}/cases/2/labels"), 404)


async def test_another_judge_is_scored_and_its_errors_are_kept_apart(api, stack, model, judge, evaluation):
    agent_id, refused = evaluation["agent_id"], {POLITE[0]}
    name = model.script(lambda call: "Hmm." if answer_in(call) in refused else wise(call))
    label_all(api, evaluation)

    first = await (await stack.temporal()).execute_workflow(
        "ScoreJudge",
        {"agent_id": agent_id, "judge": {"model": name}},
        id=f"score-{name}",
        task_queue="evaluable",
    )
    assert (first["status"], first["graded"], first["errors"], first["usage"]) == (
        "incomplete",
        5,
        1,
        usage(8),
    )
    assert (counts(first["agreement"]), first["agreement"]["errors"]) == ((5, 5), 1)
    assert "no usable reply" in first["error"]
    asked = [[call.body["messages"] for call in model.calls[each]] for each in (judge["model"], name)]
    assert all(each in asked[1] for each in asked[0])

    refused.clear()
    second = score(api, evaluation, model=name)
    assert (second["status"], second["total"], second["usage"]) == ("completed", 1, usage(1))
    assert score(api, evaluation, **judge)["total"] == 0
    table = [(row["judge"]["model"], counts(row), row["errors"]) for row in judges(api, agent_id)]
    assert table == [(name, (6, 6), 0), (judge["model"], (4, 6), 0)]
    lines = ok(api.get("/usage", params={"agent_id": agent_id}))["usage"]
    assert sum(each["calls"] for each in lines if each["purpose"] == "judge") == 6 + 9


def test_a_scoring_ends_when_its_provider_refuses_or_it_is_stopped(api, model, evaluation):
    label(api, evaluation, 0, True)
    for judge in {"model": model.script(lambda call: refusal(401))}, {"provider": "nobody"}:
        failed = score(api, evaluation, **judge)
        assert (failed["status"], failed["error_code"], failed["errors"]) == ("failed", "provider_refused", 0)

    name, scorings = model.script(playing(threading.Event())), f"/agents/{evaluation['agent_id']}/scorings"
    started = ok(api.post(scorings, json={"judge": {"model": name}}), 202)
    eventually(lambda: model.calls[name])
    assert ok(api.post(f"{scorings}/{started['id']}/cancel"))["status"] == "cancelled"
    assert len(judges(api, evaluation["agent_id"])) == 1


def test_the_command_line(api, stack, model, judge, evaluation):
    agent_id = evaluation["agent_id"]

    def run(*arguments, **options):
        done = stack.cli("agent", *arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Overruled" in run("label", agent_id, evaluation["id"], "Kindly go.", "overrule", "--text")
    drawn = api.every(f"{route(evaluation)}/unlabelled", "answers")
    typed = "".join("y\n" if each["result"]["answer"] in POLITE else "n\n" for each in drawn)
    said = run("label-many", agent_id, evaluation["id"], input=typed)
    assert "expected: Do come in." in said
    assert "4 of 6, 67% (30% to 90%)" in said
    assert "6 of 6" in run("judge-score", agent_id, "--judge-model", model.script(wise), "--text")
    assert judge["model"] in run("judges", agent_id, "--text")
    api.edit(agent_id, description="Answers again.")
    before, after = run("eval-run", agent_id, "--judge-model", judge["model"], "--text").split("Verdict")
    assert "still count): 2 (Kindly go., Please, you fool.)" in before
    assert "agrees with people on 4 of 6" in after
