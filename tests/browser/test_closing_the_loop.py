"""From a run to a trajectory case, and from failing cases to a proposal."""

from playwright.sync_api import expect

from domain.base import new_id
from tests import runs
from tests.browser.steps import box, confirm, follow, press, sees
from tests.improvements import RULE, held_at, suggesting, suite
from tests.stack import ok
from tests.tool_servers import MCP_COMMAND


def test_the_improve_button_shows_progress_and_leads_to_the_proposal(visit, api, model):
    name, _, released = held_at(model, lambda call: RULE in call.system)
    agent = api.new_agent(suite(2, 1), model=name)
    tab = visit(f"/agents/{agent}/evolution")
    follow(tab, "Improvements")
    confirm(tab, "Improve", "Start")
    sees(tab, "too small to hold cases back")

    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": suite(2, 2)}))
    box(tab, "The model that suggests changes").fill(suggesting(model, RULE, "Be <b>brief</b>."))
    press(tab.get_by_role("dialog"), "Start")
    sees(tab, "Trying the changes", RULE, "Be <b>brief</b>.")
    released.set()
    sees(tab, "Fixed: 1 of 1 shown. Broken: 0.", "Held back: 3 of 4")
    follow(tab, "See the proposal")
    sees(tab, "It is really better", "Shown to the proposer", "Pending")

    [improvement] = api.every(f"/agents/{agent}/improvements", "improvements")
    follow(tab, improvement["id"])
    tab.goto(f"{tab.url}?language=ru")
    sees(tab, "Улучшение версии 1", "оформлено как предложение")


def test_each_improvement_has_its_own_row_and_stop_and_outlives_an_edit(visit, api, model):
    name, reached, released = held_at(model, lambda call: RULE in call.system)
    agent = api.new_agent(suite(2, 2), model=name, system_prompt="You track parcels.")
    route, request = f"/agents/{agent}/improvements", {"proposer": {"model": suggesting(model, RULE)}}
    started = [ok(api.post(route, json=request))["id"] for _ in range(2)]
    tab = visit(f"/agents/{agent}/proposals")
    follow(tab, "Improvements")
    first, second = (tab.locator(f"#row-{each}") for each in started)

    press(first, "Stop")
    expect(first).to_contain_text("Cancelled by")
    assert reached.wait(60)
    api.edit(agent, system_prompt="You track letters.")
    expect(second).to_contain_text("Running")
    released.set()
    expect(second).to_contain_text("its verdict is about the earlier version")
    expect(tab.get_by_role("button", name="Stop")).to_have_count(0)
    follow(second, "See the proposal")
    sees(tab, f"Add to the prompt: {RULE}", "You track letters.", "the pass rate of version 1")


def test_a_run_becomes_a_case_whose_result_leads_to_its_transcript(visit, api, model):
    script = runs.playing(("write_file", {"path": "note.txt", "content": "draft"}))
    agent = api.new_agent(model=model.script(script))
    tab = visit(runs.route(runs.finished(api, agent)))
    follow(tab, "Save as a case")
    press(tab, "Save")
    box(tab, "Verifying command").fill("grep -q final note.txt")
    press(tab, "Save")
    sees(tab, "Whole run", "must use the tool write_file")

    confirm(tab, "Evaluate", "Start")
    sees(tab, "Completed")
    tab.locator("#summary-0").click()
    sees(tab, "The run must pass the command grep -q final note.txt (Exit status 1.)")
    follow(tab, "Open the transcript")
    sees(tab, "Wrote 5 bytes to note.txt.")


def test_a_person_sees_what_a_saved_run_lacks_and_confirms_its_calls(api, model, visit, tmp_path):
    (tmp_path / "a.txt").write_text("old")
    server = ok(api.post("/mcp-servers", json={"name": new_id(), "command": MCP_COMMAND, "needs": []}))[
        "name"
    ]
    edit = ("edit_file", {"path": "a.txt", "old": "old", "new": "new"})
    script = runs.playing([edit, (f"{server}__add", {"amount": 49}), (f"{server}__words", {})])
    agent = api.new_agent(model=model.script(script), mcp_servers=[server])
    tab = visit(runs.route(runs.finished(api, agent, workspace=runs.register(api, tmp_path))) + "/case")
    sees(tab, "Edited without being read, so missing: a.txt.", "amount: 49")
    tab.get_by_role("checkbox", name=f"{server}__words").uncheck()
    press(tab, "Save")
    sees(tab, "The case is saved.")
    [case] = ok(api.get(f"/agents/{agent}/evaluation-suite"))["cases"]
    assert (len(case["mocks"]), case["calls"]["only"]) == (2, [f"{server}__add"])


def test_the_editor_loses_nothing_of_a_trajectory_case(visit, api):
    verify = {"command": ["test", "a b"], "exit_status": 1, "timeout_seconds": 7, "files": {"t": "\n1\r\n"}}
    trajectory = {
        "max_turns": 3,
        "tools_used": ["write_file", "read_file"],
        "no_rework": True,
        "verify": verify,
    }
    files = {"dos.txt": "a\r\nb", "unix.txt": "old"}
    agent = api.new_agent(
        [{"name": "task", "kind": "trajectory", "input": "Go.", "files": files, "trajectory": trajectory}]
    )
    route = f"/agents/{agent}/evaluation-suite/cases/task"
    expected = ok(api.get(route))

    tab = visit(f"/agents/{agent}/evaluation-suite/case?name=task")
    box(tab, "Input").fill("Go on.")
    tab.locator("[name='files.value']").nth(1).fill("new")
    tab.get_by_role("checkbox", name="No denied calls").check()
    press(tab, "Save")
    sees(tab, "The case is saved.")

    expected["input"], expected["files"]["unix.txt"] = "Go on.", "new"
    expected["trajectory"]["no_denied_calls"] = True
    assert ok(api.get(route)) == expected


def test_a_trajectory_case_is_written_from_nothing(visit, api):
    agent = api.new_agent()
    tab = visit(f"/agents/{agent}/evaluation-suite/case")
    follow(tab, "Check a whole run, with tools and files, instead")
    sees(tab, "Starting files")
    box(tab, "Input").fill("Tidy up.")
    press(tab, "Save")
    expect(tab.get_by_role("alert")).to_contain_text("needs at least one check")
    tab.get_by_role("spinbutton", name="Most turns").fill("4")
    tab.get_by_role("button", name="Add a tool").last.click()
    press(tab, "Save")
    sees(tab, "The case is saved.")
    [case] = ok(api.get(f"/agents/{agent}/evaluation-suite"))["cases"]
    assert (case["trajectory"]["max_turns"], case["trajectory"]["tools_not_used"]) == (4, ["write_file"])
