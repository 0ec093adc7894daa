import json

import pytest

from domain import limits
from domain.suites.checks import json_pointer
from domain.suites.exports import MEDIA_TYPES
from tests.stack import cases, ok

PROMPTFOO = "text,lang,__expected1,__expected2\nHi,fr,contains: Salut,python: x\nBye,de,Tschüss,\n"


def route(agent_id, rest=""):
    return f"/agents/{agent_id}/evaluation-suite{rest}"


def send(api, agent_id, data, headers=None, **options):
    return api.post(route(agent_id, "/import"), content=data, params=options, headers=headers)


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_an_export_imports_into_another_agent_as_the_same_revision(api, format):
    source = api.new_agent(cases(3, tags=["=é"], checks=[{"type": "max_words", "value": 9}]))
    exported, target = api.get(route(source, "/export"), params={"format": format}), api.new_agent()
    assert exported.headers["content-disposition"] == f'attachment; filename="{source}.{format}"'
    report, original = ok(send(api, target, exported.content, format=format)), ok(api.get(route(source)))
    assert (report["saved"], report["size"], report["revision"]) == (True, 3, original["revision"])
    assert ok(api.get(route(target)))["cases"] == original["cases"]


@pytest.mark.parametrize(
    ("data", "options", "status", "message"),
    [
        ("input,must_contain\na,b\nc,\n", {"format": "csv"}, 422, "row 3"),
        ("input,must_contain\na,b\n", {}, 422, "format"),
        (
            "input,must_contain\na,b\n",
            {"format": "csv", "input_column": "a", "template": "b"},
            422,
            "not both",
        ),
        ("input,must_contain\na,b\n", {"format": "csv", "dryrun": True}, 422, "dryrun"),
        (PROMPTFOO, {"format": "csv", "input_column": "text"}, 422, "row 2: The check type python"),
        ("[" * 100_000, {"format": "json"}, 422, "Nesting"),
        (json.dumps([{}] * (limits.SUITE_CASES + 1)), {"format": "json"}, 413, "100000 cases"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refused_import_leaves_the_old_suite_whole(api, data, options, status, message):
    agent_id = api.new_agent(cases(2))
    before = ok(api.get(route(agent_id)))
    assert message in ok(send(api, agent_id, data, **options), status)["error"]
    assert ok(api.get(route(agent_id))) == before


def test_a_merge_adds_once_and_a_replacement_names_what_it_drops(api):
    agent_id, start = api.new_agent(cases(1)), "Tell me all about it, " * 4

    def counts(ending, answer="a", **options):
        data = f"Question;Expected answer\n{start}{ending};{answer}\n"
        report = ok(send(api, agent_id, data, format="csv", **options))
        return report["added"], report["changed"], report["removed_names"]

    old = ok(api.get(route(agent_id)))["cases"][0]["name"]
    assert counts("one", dry_run=True) == (1, 0, [old])
    assert counts("one", merge=True) == (1, 0, [])
    assert counts("two", merge=True) == (1, 0, []), "Its name would be that of the first."
    assert counts("two", merge=True) == (0, 0, [])
    assert counts("two", "b", merge=True) == (0, 1, [])
    assert [case["expected"] for case in ok(api.get(route(agent_id)))["cases"]] == ["", "a", "b"]


def test_the_command_reads_the_files_that_a_configuration_names_and_the_service_does_not(
    stack, api, tmp_path
):
    agent_id, file = api.new_agent(cases(1)), tmp_path / "promptfooconfig.yaml"
    (tmp_path / "tests.csv").write_text("q,__expected\nHi,Hello\n")
    file.write_text(f"tests: file://{tmp_path}/tests.csv")
    assert "the service opens none" in ok(send(api, agent_id, file.read_text(), format="yaml"), 422)["error"]
    old = ok(api.get(route(agent_id)))["cases"][0]["name"]
    assert f"Removed:\n  {old}" in stack.cli("suite", "import", agent_id, file, "--text").stdout
    assert [case["input"] for case in ok(api.get(route(agent_id)))["cases"]] == ["Hi"]


def test_if_match_guards_against_overwriting_another_edit(api):
    agent_id, data = api.new_agent(cases(2)), "input,must_contain\na,b\n"
    seen = {"If-Match": api.get(route(agent_id)).headers["etag"]}
    assert ok(send(api, agent_id, data, seen, format="csv"))["size"] == 1
    ok(send(api, agent_id, data, seen, format="csv"), 412)


def test_importing_needs_the_right_to_change_the_agent_and_exporting_to_see_it(api):
    unit = api.new_unit()
    agent_id = api.new_user(org_unit_id=unit).new_agent(cases(1))
    reader, stranger = api.new_user("reader", org_unit_id=unit), api.new_user(org_unit_id=api.new_unit())
    for user, importing, exporting in ((reader, 403, 200), (stranger, 404, 404)):
        ok(send(user, agent_id, "input,must_contain\na,b\n", format="csv", dry_run=True), importing)
        ok(user.get(route(agent_id, "/export")), exporting)


def test_a_large_suite_is_put_and_got_whole_and_in_order(api):
    agent_id, suite = api.new_agent(), cases(2500)
    saved = ok(api.put(route(agent_id), json={"cases": suite}))
    assert [case["name"] for case in saved["cases"]] == [case["name"] for case in suite]
    assert ok(api.put(route(agent_id), json=saved)) == saved | {"added": 0}
    assert ok(api.get(route(agent_id))).items() <= saved.items()
    refused = api.put(route(agent_id), json={"cases": [*suite, {"input": "a"}]})
    assert "cases[2500]" in ok(refused, 422)["error"]


def test_the_hand_written_schema_of_a_put_names_a_real_component(api):
    spec = ok(api.get(f"{api.url}/openapi.json"))
    body = spec["paths"]["/v1/workspace" + route("{agent_id}")]["put"]["requestBody"]
    reference = body["content"]["application/json"]["schema"]["properties"]["cases"]["items"]["$ref"]
    assert "must_contain" in json_pointer(spec, reference)["properties"]


def test_the_commands_try_import_and_export_a_file(stack, api, tmp_path):
    agent_id, file = api.new_agent(cases(1)), tmp_path / "tests.csv"
    file.write_text(PROMPTFOO, encoding="utf-8")
    command = ("suite", "import", agent_id, file, "--template", "{{text}} in {{lang}}", "--text")

    tried = stack.cli(*command, "--dry-run")
    assert tried.returncode == 2
    assert "row 2: The check type python is not supported." in tried.stdout
    assert stack.cli(*command, "--dry-run", "--skip-unsupported").returncode == 0
    assert ok(api.get(route(agent_id)))["size"] == 1

    imported = stack.cli(*command, "--skip-unsupported")
    assert "Imported 2 cases, with 1 unsupported checks left out" in imported.stdout
    assert stack.cli("suite", "export", agent_id, "--output", tmp_path / "out.jsonl").returncode == 0
    first = json.loads((tmp_path / "out.jsonl").read_bytes().splitlines()[0])
    assert (first["input"], first["skipped_checks"]) == ("Hi in fr", ["python: x"])

    kept = (tmp_path / "out.jsonl").read_bytes()
    assert stack.cli("suite", "export", "nobody", "--output", tmp_path / "out.jsonl").returncode == 2
    assert (tmp_path / "out.jsonl").read_bytes() == kept
