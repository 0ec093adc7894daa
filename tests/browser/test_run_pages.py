from playwright.sync_api import expect

from tests import runs
from tests.browser.steps import box, follow, press, sees
from tests.stack import eventually, ok


def test_a_run_needs_its_variables_and_its_long_argument_is_whole(visit, api, model):
    text = "A line of a note.\n" * 2000 + "The end."
    script = runs.playing(("write_file", {"content": text, "path": "note.txt"}))
    agent = runs.agent_with(api, model.script(script), "You work in {{city}}.", variables=["city"])
    tab = visit(f"/agents/{agent}/runs")
    box(tab, "Give the agent a task").fill("Take a note.")
    press(tab, "Start a run")
    expect(tab.get_by_role("alert")).to_have_text("Variables: the prompt needs a value for “city”.")
    box(tab, "Value").fill("Oslo")
    press(tab, "Start a run")
    sees(tab, "Completed", "The end.", "note.txt")
    assert tab.evaluate("document.documentElement.scrollHeight") < 1500

    follow(tab, "Runs")
    expect(tab.get_by_role("link", name="Take a note.")).to_be_in_viewport()
    follow(tab, "Errors")
    follow(tab, "Show all")
    press(tab, "New run")
    expect(box(tab.get_by_role("dialog"), "Key")).to_have_value("city")


def test_a_running_child_opens_and_a_cancelled_run_says_which_calls_took_effect(
    visit, stack, api, model, tmp_path
):
    def write(path):
        return "write_file", {"path": path, "content": "x"}

    def outcomes():
        return tab.locator(".call .badge")

    work = [write("first"), runs.shell("touch begun; sleep 600"), write("last")]
    child = runs.agent_with(api, model.script(runs.playing(work)))
    tasks = [("delegate", {"agent_id": child, "prompt": "Work."}), write("after")]
    parent = runs.agent_with(api, model.script(runs.playing(tasks)))
    route = runs.route(runs.start(api, parent, workspace=runs.register(api, tmp_path)))
    eventually((tmp_path / "begun").exists)

    tab = visit(route)
    follow(tab, "Open the delegated run")
    expect(outcomes()).to_have_text(["Done", "No result yet", "No result yet"])
    ok(api.post(f"{route}/cancel"))
    expect(outcomes()).to_have_text(["Done", "Outcome unknown", "Not made"])
    sees(tab, "may have taken effect")
    assert {each.name for each in tmp_path.iterdir()} == {"first", "begun"}
    printed = stack.cli("agent", "run-show", child, tab.url.rpartition("/")[2], "--text").stdout
    assert "[run_command: unknown]\n[write_file: not_made]" in printed
    follow(tab, "The run that delegated it")
    expect(outcomes()).to_have_count(2)
    expect(outcomes().last).to_have_text("Not made")
    sees(tab, "Open the delegated run")
