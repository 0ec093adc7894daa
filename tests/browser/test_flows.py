"""Each thing that a person comes to the pages for, from start to end."""

import asyncio
import re
import threading

from playwright.sync_api import expect

from tests.browser.steps import box, confirm, drafted, follow, more, press, sees
from tests.scripted_model import refusal, tool_calls
from tests.stack import cases, ok


def agent_on(tab, api):
    return ok(api.get(re.search(r"/agents/[^/]+", tab.url)[0]))


def forgetful(call):
    """Passes every case until a rule tells it to be brief."""
    return "Too brief." if "Be brief." in call.system and "word-1." in call.input else call.input


def test_a_failed_draft_says_why_and_keeps_the_description(visit):
    tab = visit("/new")
    box(tab, "What is the agent for?").fill("Sorts mail.")
    tab.get_by_text("Choose a model").click()
    box(tab, "Model").fill("absent")
    press(tab, "Draft the agent")
    sees(tab, "The model absent does not exist")
    expect(box(tab, "What is the agent for?")).to_have_value("Sorts mail.")


def test_a_template_is_edited_and_reset(visit, api):
    tab = visit("/templates")
    press(tab.get_by_role("region", name="Reviewer"), "Use this template")
    follow(tab, "Edit")
    original = agent_on(tab, api)["definition"]

    press(tab, "Capabilities", "tab")
    tab.get_by_role("checkbox", name="Use the network").check()
    sees(tab, "No effect: the sandbox profile forbids it.")
    press(tab, "Rules", "tab")
    press(tab, "Add a constraint")
    tab.keyboard.type("Be friendly.")
    press(tab, "System prompt", "tab")
    sees(tab, "- Be friendly.", "“friendly” describes a style")
    press(tab, "Save")
    sees(tab, "Saved as a new version.")
    assert agent_on(tab, api)["definition"]["constraints"] == [*original["constraints"], "Be friendly."]

    follow(tab, "Edit")
    confirm(tab, "Reset to the template", "Reset")
    sees(tab, "The agent is back to its template.", "v3")
    assert agent_on(tab, api)["definition"] == original


def test_a_rebuild_keeps_a_field_that_was_edited_by_hand(visit, api, model):
    answers = iter([drafted(), drafted(constraints=["The model's."], completion=["The invoice is cited."])])
    name = model.script(lambda call: next(answers))
    draft = ok(api.post("/agents/draft", json={"description": "Billing.", "model": name}))
    definition = {key: draft[key] for key in ("capabilities", "constraints", "completion")}
    fields = {key: draft[key] for key in ("name", "description")}
    agent = api.new_agent(**fields, definition=definition, draft_id=draft["id"], model=name)
    api.edit(agent, definition={"constraints": ["Mine."]})

    tab = visit(f"/agents/{agent}/edit")
    confirm(tab, "Rebuild", "Draft")
    expect(tab.get_by_role("checkbox", name="Constraints")).not_to_be_checked()
    sees(tab, "Edited by hand")
    press(tab, "Accept")

    sees(tab, "Saved.")
    saved = agent_on(tab, api)["definition"]
    assert (saved["constraints"], saved["completion"]) == (["Mine."], ["The invoice is cited."])


def test_a_legacy_agent_is_converted(visit, api, model):
    agent = api.new_agent(system_prompt="You do billing.", model=model.script(lambda call: drafted()))
    tab = visit(f"/agents/{agent}")
    sees(tab, "Manual prompt")
    confirm(tab, "Convert", "Draft")
    tab.get_by_role("radio", name="Use the compiled prompt").check()
    press(tab, "Accept")

    sees(tab, "Saved.", "Compiled from the definition", "Never promise a refund.")
    assert agent_on(tab, api)["system_prompt"] == ""


def test_a_suite_is_imported_and_evaluated_with_live_progress(visit, api, model):
    go_on = threading.Event()

    async def answer(call):
        while "slow" in call.input and not go_on.is_set():
            await asyncio.sleep(0.02)
        return "Lyon, I guess." if "France" in call.input else call.input

    def upload(rows):
        content = f"name,input,must_contain,must_not_contain\n{rows}".encode()
        tab.get_by_label("File").set_input_files(
            {"name": "cases.csv", "mimeType": "text/csv", "buffer": content}
        )
        press(tab, "Import")

    tab = visit(f"/agents/{api.new_agent(model=model.script(answer))}")
    follow(tab, "Add cases")
    follow(tab, "Import a file")
    upload("fine,Say a.,a,\nunchecked,Say b.,,\n")
    sees(tab, "The file has 1 problem", "Row 3")
    upload("capital,Capital of France?,Paris,guess\nquick,Say quick.,quick,\nslow,Say slow.,slow,\n")
    sees(tab, "The suite is imported.", "3 cases")

    confirm(tab, "Evaluate", "Start")
    sees(tab, "Running", "2 of 3")
    tab.get_by_text("capital", exact=True).click()
    go_on.set()
    sees(tab, "Completed", "3 of 3", "67%")
    # What was opened while it ran is still open.
    sees(tab, "Missed Paris", "Unexpected guess")


def test_a_regression_is_highlighted_with_both_answers(visit, api, model):
    agent = api.new_agent(cases(3), model=model.script(forgetful))
    api.evaluate(agent)
    api.edit(agent, definition={"constraints": ["Be brief."]})
    api.evaluate(agent)

    tab = visit(f"/agents/{agent}/evolution")
    expect(tab.locator("tr.regressed")).to_contain_text(re.compile("v2.*Lower.*1 case broken", re.DOTALL))
    expect(tab.locator(".chart g.bad")).to_contain_text("67%")
    follow(tab, "Regressed")

    answers = tab.get_by_role("article").locator(".answer")
    expect(answers).to_have_text(["Say word-1.", "Too brief."])
    left, right = (each.bounding_box() for each in answers.all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    follow(tab, "What changed")
    expect(tab.locator("ins").first).to_have_text("Be brief.")


def test_a_proposal_is_filed_measured_and_applied(visit, api, model):
    agent = api.new_agent(cases(3), model=model.script(forgetful), definition={"constraints": ["Be brief."]})
    tab = visit(f"/agents/{agent}/proposals")
    follow(tab, "Propose a change")
    expect(tab.get_by_role("checkbox")).to_have_count(0)
    for label, text in {
        "Problem": "Words go missing.",
        "Change": "Allow more.",
        "Expected effect": "None do.",
    }.items():
        box(tab, label).fill(text)
    box(tab, "Constraints").fill("Be complete.")
    press(tab, "File the proposal")

    sees(tab, "Improved", "67% → 100%", "1 case fixed")
    expect(tab.locator("del")).to_have_text("Be brief.")
    confirm(tab, "Apply")
    sees(tab, "The proposal is applied.", "v2")
    assert agent_on(tab, api)["definition"]["constraints"] == ["Be complete."]


def test_a_version_is_promoted_and_rolled_back(visit, api):
    agent = api.new_agent()
    tab = visit(f"/agents/{agent}/evolution")
    more(tab)
    confirm(tab, "Protect", "Confirm")
    sees(tab, "v1 is live")
    api.edit(agent, description="Does better.")
    tab.reload()

    confirm(tab, "Promote")
    expect(tab.get_by_role("alert")).to_contain_text("has not been compared with the live release")
    box(tab, "Reason").fill("Urgent wording fix.")
    press(tab.get_by_role("dialog"), "Promote")
    sees(tab, "v2 is live", "Urgent wording fix.")
    assert ok(api.get(f"/agents/{agent}/prompt"))["version"] == 2

    confirm(tab, "Roll back")
    sees(tab, "v1 is live", "Rolled back")
    assert ok(api.get(f"/agents/{agent}/prompt"))["version"] == 1


def test_a_run_is_started_and_its_transcript_read(visit, api, model):
    turns = iter(
        [
            tool_calls(("write_file", {"path": "a.txt", "content": "hello"}), ("fetch_url", "{not json")),
            "I saved the note.",
        ]
    )
    tab = visit(f"/agents/{api.new_agent(model=model.script(lambda call: next(turns)))}/runs")
    box(tab, "Give the agent a task").fill("Save a note.")
    press(tab, "Start a run")

    sees(tab, "Completed", "Save a note.", "Result of write_file", "a.txt", "Denied", "I saved the note.")
    link = tab.get_by_role("link", name="Open in Temporal")
    expect(link).to_have_attribute(
        "href", re.compile(r"^http://127.0.0.1:\d+/namespaces/default/workflows/run-")
    )


def test_errors_are_shown_as_such_and_retried(api, model, visit):
    name = model.script(lambda call: refusal(400) if "word-1." in call.input else call.input)
    agent = api.new_agent(cases(4), model=name)
    tab = visit(f"/agents/{agent}/evaluations/{api.evaluate(agent)['id']}")
    sees(tab, "3 of 4", "Of the graded cases only", "Neither passed nor failed")
    model.script(lambda call: call.input, name)
    press(tab, "Retry the rest")
    sees(tab, "4 of 4")
    assert len(model.calls[name]) == 5

    tab.goto(f"/agents/{agent}/evaluations/{api.evaluate(agent, model='absent')['id']}?language=en")
    sees(tab, "A retry asks the same model", "Evaluate with another model", "No case was answered")
    expect(tab.get_by_role("button", name="Retry the rest")).not_to_have_class("primary")


def test_a_tool_call_in_an_ordinary_case_is_shown(visit, api, model):
    name = model.script(lambda call: tool_calls(("refund", {"order": "A-1001"})))
    evaluation = api.evaluate(api.new_agent(cases(1), model=name))
    tab = visit(f"/agents/{evaluation['agent_id']}/evaluations/{evaluation['id']}?name=case-0")
    sees(tab, "A-1001")
    sees(tab, "The model called a tool instead of answering")
