"""The wizard and Rebuild lose nothing that was typed, and say what they will do."""

import asyncio
import re
import threading

from playwright.sync_api import expect

from tests.browser.steps import box, confirm, drafted, follow, press, sees
from tests.scripted_model import DEFAULT_MODEL, refusal
from tests.stack import eventually, ok

NO_EFFECT = "No effect: the sandbox profile forbids it."


def rules_on(tab, label="Constraints"):
    return box(tab, label).evaluate_all("all => all.map(each => each.value)")


def test_the_wizard_keeps_answers_and_edits_until_it_creates_one_agent(visit, api, model):
    go_on, free = threading.Event(), {"modify_files": True, "run_commands": False, "network": False}
    questions = [
        {"field": "capabilities", "question": "Should it be read-only?"},
        {"field": "constraints", "question": "May it quote prices?"},
    ]

    async def draft(call):
        if "Answer: Only list prices" not in call.input:
            return drafted(questions=questions)
        while not go_on.is_set():
            await asyncio.sleep(0.02)
        rules = ["Never promise a refund.", "Quote only list prices."]
        return drafted(name="Model's name", constraints=rules, capabilities=free, sandbox="standard")

    tab = visit("/new")
    tab.on("dialog", lambda dialog: dialog.accept())
    box(tab, "What is the agent for?").fill("Answers billing questions from customers.")
    tab.get_by_text("Choose a model").click()
    box(tab, "Model").fill(name := model.script(draft))
    press(tab, "Draft the agent")
    sees(tab, "2 questions for you", "Needs your answer", "From your words", "Inferred")

    box(tab, "Name").fill(f"My own {name}")
    box(tab, "Should it be read-only?").fill("No")
    box(tab, "May it quote prices?").fill("Only list prices")
    press(tab, "Add a constraint")
    tab.keyboard.type("Be brief.")
    tab.get_by_role("checkbox", name="Use the network").check()
    sees(tab, NO_EFFECT)
    tab.reload()
    follow(tab, "Русский")
    expect(box(tab, "May it quote prices?")).to_have_value("Only list prices")
    assert rules_on(tab, "Ограничения") == ["Never promise a refund.", "Be brief."]
    follow(tab, "English")
    sees(tab, NO_EFFECT)

    # While it waits there is nothing to type in, and following it asks the model nothing.
    press(tab, "Update the draft")
    sees(tab, "The model is working your answers in")
    expect(tab.get_by_role("textbox")).to_have_count(0)
    eventually(lambda: len(model.calls[name]) == 2)
    press(tab, "Cancel")
    sees(tab, "Cancelled by")
    expect(box(tab, "Should it be read-only?")).to_have_value("No")
    press(tab, "Update the draft")
    sees(tab, "The model is working your answers in")
    go_on.set()
    sees(tab, "Review the draft", NO_EFFECT, "The model also suggested: Modify files.")
    assert len(model.calls[name]) == 3
    assert rules_on(tab) == ["Never promise a refund.", "Quote only list prices.", "Be brief."]

    box(tab, "Purpose").fill("Bills.")
    press(tab, "Create the agent")
    sees(tab, "The agent is created.")
    tab.go_back()
    expect(box(tab, "Purpose")).to_have_value("Bills.")
    press(tab, "Create the agent")
    sees(tab, "The agent is created.")
    [agent] = ok(api.get("/agents", params={"search": f"My own {name}"}))["agents"]
    assert agent["hand_edited"] == ["capabilities", "constraints", "description", "name"]
    assert (agent["sandbox_profile"], agent["definition"]["capabilities"]["modify_files"]) == (
        "restricted",
        False,
    )
    assert ok(api.get(f"/agents/{agent['id']}/versions/1"))["generator_model"] == name


def test_a_form_that_is_sent_again_creates_nothing_twice(visit, api):
    def lose_the_reply(address, button, place=None):
        tab.route(address, lambda route: (route.fetch(), route.abort()), times=1)
        press(place or tab, button)
        sees(tab, "The service cannot be reached.")

    user = api.new_user()
    tab, name = visit("/new/blank", user), f"Twin of {user.subject}."
    box(tab, "Name").fill(name)
    lose_the_reply("**/new", "Create the agent")
    press(tab, "Create the agent")
    sees(tab, "The agent is created.")
    tab.go_back()
    box(tab, "Purpose").fill("A second one, or a correction?")
    press(tab, "Create the agent")
    sees(tab, "This form has already created the agent")
    [agent] = api.every("/agents", "agents", search=name)
    assert agent["sandbox_profile"] == "restricted"
    press(tab, "Create the agent")
    sees(tab, "The agent is created.")
    assert len(api.every("/agents", "agents", search=name)) == 2
    tab.goto("/new/blank")
    expect(box(tab, "Name")).to_have_value("")

    tab.goto("/templates")
    coders = len(api.every("/agents", "agents", search="Coder"))
    lose_the_reply(
        "**/templates/coder", "Use this template", coder := tab.get_by_role("region", name="Coder")
    )
    press(coder, "Use this template")
    sees(tab, "The agent is created.")
    assert len(api.every("/agents", "agents", search="Coder")) == coders + 1

    tab.goto(f"/agents/{agent['id']}/evaluation-suite/case")
    box(tab, "Input").fill("Is it new?")
    box(tab, "Must contain").fill("yes")
    lose_the_reply("**/case", "Save")
    press(tab, "Save")
    sees(tab, "The case is saved.", "1 case")
    tab.go_back()
    press(tab, "Save")
    sees(tab, "an input cannot be empty")
    box(tab, "Input").fill("Is it new?")
    box(tab, "Must contain").fill("yes")
    press(tab, "Save")
    sees(tab, "The suite already has this case")
    box(tab, "Must contain").fill("no")
    press(tab, "Save")
    sees(tab, "2 cases")


def test_rebuild_reset_and_restore_say_what_they_will_do(visit, api, model):
    name = model.script(lambda call: refusal(404, "No such model."))
    agent = ok(api.post("/agents/builtins/reviewer"))["id"]
    api.edit(agent, name="Strict", model=name, definition={"prompt_override": "Mine."})

    tab = visit(f"/agents/{agent}/versions/1")
    press(tab, "Restore")
    sees(tab, "renamed from “Strict” to “Reviewer”", "The prompt written by hand is removed.")
    tab.goto(f"/agents/{agent}/edit")
    press(tab, "Reset to the template")
    sees(tab, "The prompt written by hand is removed.")
    tab.keyboard.press("Escape")

    asked = []
    tab.on(
        "dialog",
        lambda dialog: (dialog.accept() if asked else dialog.dismiss(), asked.append(dialog.message)),
    )
    box(tab, "Purpose").fill("Not saved.")
    press(tab, "Rebuild")
    box(tab, "What is the agent for?").fill("Reviews billing code.")
    press(tab, "Draft")
    assert asked == ["Your edits on this page are not saved, and will be lost. Go on?"]
    assert not model.calls[name]
    press(tab, "Draft")

    sees(tab, "No such model.")
    model.script(lambda call: drafted(capabilities={"network": True}), name)
    confirm(tab, "Try again", "Draft")
    expect(tab.get_by_role("definition").filter(has_text=NO_EFFECT)).to_have_count(1)
    assert model.calls[name][-1].input.startswith("Reviews billing code.")
    draft = ok(api.get(f"/agents/drafts/{re.search(r'[^/]+$', tab.url)[0]}"))
    assert [each["overruled"] for each in draft["changes"] if each["overruled"]] == [
        {"network": "sandbox_profile"}
    ]


def test_a_prompt_is_brought_in_word_for_word(visit, api):
    tab, prompt = visit("/new"), "You are a helpdesk.\n\n  Answer in one sentence."
    follow(tab, "Bring your own prompt")
    expect(box(tab, "Model")).to_have_attribute("placeholder", f"{DEFAULT_MODEL} (the default)")
    box(tab, "Name").fill("Brought in")
    press(tab, "Create the agent")
    sees(tab, "Paste the agent's prompt first.")
    box(tab, "System prompt").fill(prompt)
    press(tab, "Create the agent")
    sees(tab, "Import a file")
    home = tab.url.removeprefix(api.url).removesuffix("/evaluation-suite")
    agent = ok(api.get(home))
    assert (agent["system_prompt"], agent["effective_capabilities"]["run_commands"]) == (prompt, False)
    tab.goto(f"{home}/comparisons")
    sees(tab, f"evaluable agent check {home.removeprefix('/agents/')} --file prompt.txt")
