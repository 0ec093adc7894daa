import json

import asyncpg
import pytest

from domain.access.actors import UNNAMED
from domain.suites.cases import Case
from domain.suites.imports.options import ImportOptions
from domain.suites.suites import prepare, revision_of
from services.runtime.backend import Backend
from services.suites import imports, suites
from tests.stack import cases, ok

EXTRA = {"name": "extra", "input": "Typed on a page.", "must_contain": ["page"]}


@pytest.fixture
def agent_id(api):
    return api.new_agent(cases(3))


@pytest.fixture
def route(agent_id):
    return f"/agents/{agent_id}/evaluation-suite"


def names(api, route, **query):
    return [case["name"] for case in api.every(f"{route}/cases", "cases", **query)]


def counts(record):
    return record["added"], record["changed"], record["removed"]


def test_every_save_is_listed_and_can_be_read_searched_and_exported(api, agent_id, route):
    first, writer = ok(api.get(route)), api.new_user()
    ok(writer.post(f"{route}/cases", json=EXTRA))
    edited = [cases(2)[1] | {"input": "Edited."}, EXTRA]
    replaced = ok(api.put(route, json={"cases": edited}))
    assert (counts(replaced), replaced["removed_names"]) == ((0, 1, 2), ["case-0", "case-2"])
    for _ in range(2):
        ok(api.put(route, json={"cases": edited[::-1]}))

    listed = api.every(f"{route}/revisions", "revisions", limit=3)
    assert [(each["number"], each["action"], each["author"], *counts(each)) for each in listed] == [
        (4, "replace", api.subject, 0, 0, 0),
        (3, "replace", api.subject, 0, 1, 2),
        (2, "edit", writer.subject, 1, 0, 0),
        (1, "replace", api.subject, 3, 0, 0),
    ]
    assert ok(api.get(f"{route}/revisions/current")) == listed[0]
    assert ok(api.get(f"{route}/revisions/{first['revision']}")) == listed[-1]
    assert names(api, f"{route}/revisions/2", limit=3) == ["case-0", "case-1", "case-2", "extra"]
    assert names(api, f"{route}/revisions/1", search="WORD-1") == ["case-1"]
    exported = ok(api.get(f"{route}/revisions/1/export"))
    assert ok(api.post(f"{route}/import?format=json", json=exported))["revision"] == first["revision"]
    event = ok(api.get("/events", params={"agent_id": agent_id}))["events"][0]["data"]
    assert (event["number"], event["cases"], *counts(event)) == (5, 3, 2, 1, 1)


def test_a_diff_goes_case_by_case_and_field_by_field(api, route):
    ok(api.put(route, json={"cases": [EXTRA, cases(1)[0] | {"tags": ["t"]}, cases(2)[1]]}))
    diff = f"{route}/revisions/2/diff"
    found = api.every(diff, "cases", limit=2)
    assert [(each["change"], each["name"], each["case"]["input"], each["fields"]) for each in found] == [
        ("removed", "case-2", "Say word-2.", []),
        ("changed", "case-0", "Say word-0.", [{"field": "tags", "before": [], "after": ["t"]}]),
        ("added", "extra", "Typed on a page.", []),
    ]
    assert api.every(diff, "cases", change="added") == found[2:]
    first = ok(api.get(f"{route}/revisions/1/diff"))
    assert (first["before"], counts(first)) == (None, (3, 0, 0))
    back = ok(api.get(f"{route}/revisions/1/diff?from=current&change=removed"))
    assert (counts(back), [each["name"] for each in back["cases"]]) == ((1, 1, 1), ["extra"])
    assert "no revision “9”" in ok(api.get(f"{diff}?from=9"), 404)["error"]


def test_a_restore_names_what_it_removes_and_can_be_undone(api, route):
    first = ok(api.get(route))["revision"]
    second = ok(api.post(f"{route}/cases", json=EXTRA))["revision"]
    ok(api.post(f"{route}/revisions/1/restore", headers={"If-Match": first}), 412)
    restored = ok(api.post(f"{route}/revisions/1/restore", headers={"If-Match": second}))
    assert (restored["revision"], restored["removed_names"]) == (first, ["extra"])
    assert counts(ok(api.post(f"{route}/revisions/1/restore"))) == (0, 0, 0)
    latest = ok(api.get(f"{route}/revisions/{first}"))
    assert (latest["number"], latest["action"], latest["restored_from"]) == (3, "restore", 1)
    ok(api.post(f"{route}/revisions/{second}/restore"))
    assert names(api, route)[-1] == "extra"


def test_a_restore_is_refused_if_a_case_names_a_tool_that_is_gone(api):
    mocked = [EXTRA | {"mocks": [{"tool": "look_up", "result": "Found."}]}]
    agent_id = api.new_agent(mocked, functions=[{"name": "look_up"}])
    route = f"/agents/{agent_id}/evaluation-suite"
    ok(api.put(route, json={"cases": []}))
    api.edit(agent_id, functions=[])
    assert ok(api.post(f"{route}/revisions/1/restore"), 422)["code"] == "unknown_tool"


def test_a_subset_and_another_units_unsaved_suite_are_not_history(api):
    unit = api.new_unit()
    agent_id = api.new_agent([*cases(1, tags=["some"]), EXTRA], org_unit_id=unit)
    route = f"/agents/{agent_id}/evaluation-suite/revisions"
    below, check = api.new_user(org_unit_id=api.new_unit(unit)), {"base": 1, "candidate": {"prompt": "Echo."}}
    unsaved = ok(below.post(f"/agents/{agent_id}/comparisons", json=check | {"suite": cases(2)}))
    subset = api.evaluate(agent_id, tags=["some"])
    owner = api.new_user(org_unit_id=unit)
    assert len(owner.every(route, "revisions")) == 1
    for revision in (unsaved["suite_revision"], subset["suite_revision"], "0", "9" * 30):
        for part in (revision, f"{revision}/cases", f"{revision}/export", f"{revision}/diff"):
            ok(owner.get(f"{route}/{part}"), 404)
        ok(owner.get(f"{route}/1/diff?from={revision}"), 404)
        ok(owner.post(f"{route}/{revision}/restore"), 404)


async def test_a_merge_replaces_in_place_and_a_dry_run_foretells_it(stack, api, agent_id, route):
    rows = prepare([Case(**EXTRA, skipped_checks=["llm"]), Case(**cases(2)[1] | {"input": "Edited."})])
    async with (
        Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend,
        backend.transaction() as tx,
    ):
        suite = await suites.summary(tx, UNNAMED, agent_id)
        replacing = await suites.change_to(tx, suite, rows)
        foretold = await suites.change_to(tx, suite, rows, merge=True)
        assert await suites.summary(tx, UNNAMED, agent_id) == suite
        merged = await suites.merge_cases(tx, UNNAMED, agent_id, rows)
    assert (replacing.size, replacing.removed_names) == (2, ["case-0", "case-2"])
    assert foretold.revision == suite.revision != merged.revision
    for change in (foretold, merged):
        assert (change.size, change.skipped_checks, *counts(change.model_dump())) == (4, 1, 1, 1, 0)
    assert names(api, route) == ["case-0", "case-1", "case-2", "extra"]


async def test_an_edit_stores_little_and_the_revision_is_as_ever(stack, api):
    suite = cases(3000)
    agent_id = api.new_agent(suite)
    route = f"/agents/{agent_id}/evaluation-suite"
    ids_stored = """SELECT (SELECT sum(cardinality(case_ids)) FROM suite_chunks WHERE agent_id = $1) +
        (SELECT sum(cardinality(case_ids || chunk_ids)) FROM suite_revisions WHERE agent_id = $1)"""
    connection = await asyncpg.connect(stack.client["database_url"])
    before = await connection.fetchval(ids_stored, agent_id)
    revision = ok(api.delete(f"{route}/cases/case-1500"))["revision"]
    assert await connection.fetchval(ids_stored, agent_id) - before < before / 5
    await connection.close()
    del suite[1500]
    assert revision == revision_of([row.id for row in prepare([Case(**each) for each in suite])])
    assert names(api, route) == [each["name"] for each in suite]


def test_a_file_removes_only_the_cases_that_it_had(api, route):
    def apply(file, **query):
        return ok(api.post(f"{route}/apply", json={"cases": file}, params=query))

    assert apply(cases(2))["kept_names"] == ["case-2"]
    ok(api.put(f"{route}/cases/case-0", json={"input": "Edited.", "must_contain": ["x"]}))
    applied = apply(cases(1))
    assert (applied["kept_names"], applied["removed_names"]) == (["case-0", "case-2"], ["case-1"])
    assert ok(api.get(f"{route}/cases/case-0"))["input"] == "Edited."
    # The file takes a case over, which changes nothing yet, and then drops it.
    assert counts(apply(cases(3)[::2])) == (0, 0, 0)
    applied = apply(cases(1, tags=["new"]))
    assert (applied["overwritten_names"], applied["removed_names"]) == (["case-0"], ["case-2"])


def test_the_commands_keep_a_pages_case_prune_it_and_bring_it_back(stack, api, tmp_path):
    agent_id = api.new_agent([EXTRA])
    (tmp_path / "prompt.txt").write_text("Echo.")
    (tmp_path / "cases.json").write_text(json.dumps(cases(2)))

    def run(*arguments):
        done = stack.cli(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done

    apply = ("agent", "apply", agent_id, "--file", "prompt.txt", "--suite", "cases.json")
    checked = json.loads(stack.cli("agent", "check", *apply[2:], "--json", cwd=tmp_path).stdout)
    said = run(*apply).stderr
    assert "and kept:\n  extra\n" in said
    assert f"3 cases (revision {checked['suite_revision']})" in said
    assert "Removed:\n  extra\n" in run(*apply, "--prune").stderr
    assert run("suite", "diff", agent_id, "--from", 1, "--limit", 2, "--text").stdout.splitlines() == [
        "From revision 1 to revision 3: 2 added, 1 removed.",
        "- extra",
        "+ case-0",
        "There are more. --limit 0 shows them all.",
    ]
    assert "Typed on a page." in run("suite", "show", agent_id, "--revision", 1).stdout
    assert "Removed:\n  case-0\n  case-1\n" in run("suite", "restore", agent_id, 1, "--text").stdout
    assert "restore of" in run("suite", "history", agent_id, "--text").stdout


def test_a_case_is_added_and_shown_with_its_expected_answer(stack, api):
    agent_id = api.new_agent()
    options = ("--expected", "0", "--expected", "1.10", "--grade", "number", "--rubric", "Is brief")
    assert stack.cli("suite", "add", agent_id, "How much?", *options).returncode == 0
    assert "judge Is brief; number 0 | 1.10" in stack.cli("suite", "show", agent_id, "--text").stdout


async def test_a_merge_spares_a_case_that_took_its_name_meanwhile(stack, api, agent_id, route, monkeypatch):
    typed = [EXTRA | {"name": "Why?"}]

    async def while_someone_types(read, *arguments):
        while typed:
            ok(api.post(f"{route}/cases", json=typed.pop()), 201)
        return read(*arguments)

    monkeypatch.setattr(imports, "in_process", while_someone_types)
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        options = ImportOptions(format="csv", merge=True)
        report = await imports.import_suite(backend, UNNAMED, agent_id, b"question,answer\nWhy?,So.", options)
    assert (report.added, report.changed, names(api, route)[3:]) == (1, 0, ["Why?", "Why? (2)"])
