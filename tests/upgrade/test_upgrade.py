"""Today's service, started on the data of each release that `record.py` has saved here."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from tests.runs import turn_of
from tests.scripted_model import ScriptedModel
from tests.stack import Api, Stack, ok
from tests.upgrade import models, snapshot
from tests.upgrade.finished import compared

RELEASES = sorted(Path(__file__).parent.glob("release_*"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def upgraded(request, tmp_path_factory):
    recorded = json.loads((request.param / "recorded.json").read_text())
    known, data_dir = recorded["known"], tmp_path_factory.mktemp("upgraded")
    asyncio.run(snapshot.lay(request.param, data_dir))
    with ScriptedModel() as model:
        gate = models.install(model)
        with Stack(data_dir, models.settings(model, data_dir)) as stack:
            users = {subject: Api(stack.http.url, token) for subject, token in known["tokens"].items()}
            # Asked here, before any test changes a record or lets the work in flight go on.
            answers = [(old, users[old["subject"]].get(old["route"])) for old in recorded["answers"]]
            yield SimpleNamespace(
                **known,
                stack=stack,
                api=users["admin"],
                gate=gate,
                calls=model.calls,
                answers=answers,
                before={old["route"]: old["body"] for old in recorded["answers"]},
            )
            for user in users.values():
                user.close()


def differences(old, new, path):
    """Only `new` may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from (
                differences(value, new[key], f"{path}.{key}") if key in new else [f"{path}.{key} is gone"]
            )
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"{path} was {old!r} and is {new!r}"


async def result_of_original_run(upgraded, record):
    """A workflow that was lost would be started again under the same id, and hide the loss."""
    temporal, workflow_id = await upgraded.stack.temporal(), record["workflow_id"]
    handle = temporal.get_workflow_handle(workflow_id, run_id=upgraded.workflow_runs[workflow_id])
    return await asyncio.wait_for(handle.result(follow_runs=False), 60)


async def carried_on(upgraded, name):
    """The record before the upgrade, and at its end."""
    upgraded.gate.set()
    route = upgraded.in_flight[name]
    assert upgraded.before[route]["status"] == "running"
    assert (await result_of_original_run(upgraded, upgraded.before[route]))["status"] == "completed"
    return upgraded.before[route], ok(upgraded.api.get(route))


def test_every_answer_is_still_given(upgraded):
    found = []
    for old, response in upgraded.answers:
        assert response.status_code == old["status"], (old["route"], response.text)
        found += differences(old["body"], response.json(), old["route"])
    assert not found, "\n".join(found[:20])


def test_a_stored_verdict_on_an_agent_without_skills_is_still_current(upgraded):
    answers = {old["route"]: response for old, response in upgraded.answers}
    listed = ok(answers[f"/agents/{upgraded.baseline['agent_id']}/comparisons"])["comparisons"]
    assert {each["outdated"] for each in listed if each["kind"] == "version"} == {False}


def test_tokens_work_unless_they_were_revoked(upgraded):
    for subject, token in upgraded.tokens.items():
        with Api(upgraded.api.url, token) as user:
            assert ok(user.get("/me"))["subject"] == subject
    with Api(upgraded.api.url, upgraded.revoked_token) as user:
        ok(user.get("/me"), 401)


@pytest.mark.parametrize("language", ["en", "ru"])
def test_every_page_opens_for_a_browser_that_was_signed_in(upgraded, language):
    url = httpx2.URL(upgraded.api.url)
    headers = {"Cookie": f"evaluable_session_{url.port}={upgraded.cookie}", "Accept-Language": language}
    with httpx2.Client(base_url=url, headers=headers, trust_env=False) as browser:
        for page in upgraded.pages:
            response = browser.get(page)
            assert response.status_code == 200, page
            assert f'<html lang="{language}"' in response.text, page


def test_an_idempotency_key_gives_the_same_record(upgraded):
    assert ok(upgraded.api.post(**upgraded.keyed_request))["id"] == upgraded.judged["id"]


async def test_an_evaluation_asks_only_for_what_it_lacks(upgraded):
    before, after = await carried_on(upgraded, "evaluation")
    assert 0 < before["passed"] < after["passed"] == after["total"]
    slow = [each["case"]["input"] for each in upgraded.api.results(after)][after["total"] // 2 :]
    assert sorted(call.input for call in upgraded.calls["evaluation"]) == slow
    assert len(upgraded.calls["evaluation-judge"]) == 1


async def test_a_comparison_goes_on_resampling(upgraded):
    before, after = await carried_on(upgraded, "comparison")
    assert (after["verdict"], after["broken"]) == ("regressed", ["case-0", "case-1"])
    assert len(upgraded.calls["comparison"]) == after["calls"] - before["calls"]


async def test_a_run_goes_on_in_its_folder(upgraded):
    before, after = await carried_on(upgraded, "run")
    assert "Noted." in after["answer"]
    earlier = before["transcript"]
    assert not list(differences(earlier, after["transcript"][: len(earlier)], "transcript"))
    assert [turn_of(call) for call in upgraded.calls["run"]] == [1, 2]


async def test_an_evaluation_of_trajectories_goes_on(upgraded):
    before, after = await carried_on(upgraded, "trajectories")
    assert (before["passed"], after["passed"]) == (1, 2)
    assert [turn_of(call) for call in upgraded.calls["trajectories"]] == [1, 2]


@pytest.mark.parametrize(("name", "way"), [("measured_proposal", "signal"), ("unmeasured_proposal", "API")])
async def test_a_pending_proposal_is_applied(upgraded, name, way):
    route = upgraded.in_flight[name]
    proposal = upgraded.before[route]
    if way == "signal":
        handle = (await upgraded.stack.temporal()).get_workflow_handle(proposal["workflow_id"])
        await handle.signal("apply", {"decided_by": "admin"})
    else:
        ok(upgraded.api.post(f"{route}/apply"))
    assert (await result_of_original_run(upgraded, proposal))["status"] == "applied"
    agent = ok(upgraded.api.get(f"/agents/{proposal['agent_id']}"))
    assert agent["definition_version"] == proposal["base_version"] + 1
    assert agent["definition"]["constraints"] == proposal["definition"]["constraints"]


def test_a_new_version_is_compared_with_the_stored_baseline(upgraded):
    api, baseline = upgraded.api, upgraded.baseline
    api.edit(baseline["agent_id"], definition={"constraints": []})
    evaluation = api.evaluate(baseline["agent_id"])
    assert evaluation["comparison_id"], "The gate was skipped."
    comparison = compared(api, evaluation)
    assert (comparison["base"]["evaluation_id"], comparison["verdict"]) == (baseline["id"], "regressed")


def test_reuse_finds_the_stored_answers_and_grades(upgraded):
    api, home = upgraded.api, f"/agents/{upgraded.judged['agent_id']}"
    before = upgraded.before[f"{home}/evaluations/{upgraded.judged['id']}"]
    # A pipeline saves its suite before each evaluation.
    suite = ok(api.put(f"{home}/evaluation-suite", json={"cases": upgraded.judged["suite"]}))
    assert suite["revision"] == before["suite_revision"]
    after = api.evaluate(before["agent_id"], reuse=True, **upgraded.keyed_request["json"])
    assert [each["reused"] for each in api.results(after)] == [True] * before["total"]
    assert (after["passed"], after["failed"]) == (before["passed"], before["failed"])
    assert not upgraded.calls["reused"] + upgraded.calls["reused-judge"]


def test_a_stored_verdict_without_the_agents_skills_is_measured_again_and_rollback_goes_back(upgraded):
    api, home = upgraded.api, f"/agents/{upgraded.protected}"
    assert ok(api.post(f"{home}/releases", json={"version": 3}), 409)["code"] == "reason_required"
    [stored] = api.every(f"{home}/comparisons", "comparisons")
    assert (stored["verdict"], stored["outdated"]) == ("no_change", True)
    again = ok(api.post(f"{home}/comparisons/{stored['id']}/repeat?wait=150"), 200)
    assert (again["verdict"], again["outdated"]) == ("no_change", False), again["error"]
    assert ok(api.post(f"{home}/releases", json={"version": 3}))["verdict"] == "no_change"
    ok(api.post(f"{home}/rollback"))
    assert not list(differences(upgraded.before[f"{home}/prompt"], ok(api.get(f"{home}/prompt")), "prompt"))


def test_a_stored_rebuild_is_accepted(upgraded):
    choice = {"fields": ["constraints"], "hand_written": "discard"}
    agent = ok(upgraded.api.post(f"{upgraded.rebuild}/accept", json=choice))
    assert agent["definition"]["constraints"] == ["Be kind."]


def test_suites_have_their_history_without_subsets_and_an_old_revision_is_restored(upgraded):
    api, route = upgraded.api, f"/agents/{upgraded.judged['agent_id']}/evaluation-suite"
    listed = api.every(f"{route}/revisions", "revisions")[-3:]
    fields = ("number", "author", "size", "added", "changed", "removed")
    assert [[each[field] for field in fields] for each in listed] == [
        [3, "admin", 3, 1, 0, 0],
        [2, "admin", 2, 2, 0, 1],
        [1, "admin", 1, 1, 0, 0],
    ]
    assert listed[0]["created_at"] == upgraded.before[route]["updated_at"]
    assert len(api.every("/agents/improved/evaluation-suite/revisions", "revisions")) == 1
    assert ok(api.post(f"{route}/revisions/2/restore"))["removed_names"] == ["case-2"]
    assert ok(api.post(f"{route}/revisions/3/restore"))["revision"] == upgraded.before[route]["revision"]


async def test_an_improvement_that_was_being_judged_files_its_proposal(upgraded):
    """The release's finished one is put back to its last step."""
    api, home = upgraded.api, "/agents/improved"
    [old] = upgraded.before[f"{home}/improvements"]["improvements"]
    ok(api.post(f"{home}/versions/1/restore"))
    undone = "status = 'running', step = 0, (finished_at, outcome, proposal_id) = (NULL, NULL, NULL)"
    await snapshot.psql(upgraded.stack.client["database_url"], f"--command=UPDATE improvements SET {undone}")
    temporal, request = await upgraded.stack.temporal(), {"agent_id": "improved", "improvement_id": old["id"]}
    new = await temporal.execute_workflow(
        "ImproveAgent", request, id=old["workflow_id"], task_queue="evaluable"
    )
    assert (new["outcome"], new["candidates"]) == ("agent_changed", old["candidates"])
    proposal = ok(api.get(f"{home}/proposals/{new['proposal_id']}"))
    assert proposal["definition"]["constraints"] == [old["candidates"][0]["rule"]]
    assert compared(api, proposal)["verdict"] == "improved"
