"""Forms lose nothing: not to a refusal, a colleague's edit or the end of a session."""

from playwright.sync_api import expect

from tests.browser.steps import box, confirm, follow, press, sees
from tests.scripted_model import refusal
from tests.stack import cases, ok


def test_a_refused_form_keeps_what_was_typed_and_opens_the_field(visit, api):
    agent = api.new_agent()
    tab = visit(f"/agents/{agent}/edit", locale="ru-RU")
    press(tab, "Параметры", "tab")
    box(tab, "Температура").fill("7")
    press(tab, "Основное", "tab")
    box(tab, "Назначение").fill("Набрано с трудом.")
    press(tab, "Системный промпт", "tab")
    expect(tab.locator("#preview")).to_contain_text("Набрано с трудом.")
    expect(tab.locator("#left-out")).to_contain_text("Температура")
    press(tab, "Сохранить")

    expect(tab.get_by_role("alert")).to_have_text("Температура: допустимо не больше 2.")
    expect(box(tab, "Температура")).to_be_focused()
    tab.keyboard.press("Backspace")
    tab.keyboard.type("0,7")
    press(tab, "Сохранить")
    tab.wait_for_url(f"/agents/{agent}")
    saved = ok(api.get(f"/agents/{agent}"))
    assert (saved["description"], saved["temperature"]) == ("Набрано с трудом.", 0.7)


def test_saving_an_untouched_form_changes_nothing(visit, api):
    awkward = "Two\r\nlines </textarea> &amp;"
    case = {
        "name": "odd/one ?#",
        "input": [{"role": "user", "content": f"\n{awkward}"}],
        "vars": {"who": " x "},
        "checks": [
            {"type": "contains_any", "value": ["a\nb", "c"]},
            {"type": "json", "value": {"type": "object"}},
        ],
    }
    agent = api.new_agent(
        [case],
        definition={"constraints": [awkward]},
        temperature=0,
        reasoning_effort="xhigh",
        tools=["z", "read_file"],
        labels={"a": ""},
    )
    before = [ok(api.get(f"/agents/{agent}{route}")) for route in ("", "/evaluation-suite")]

    tab = visit(f"/agents/{agent}/edit")
    press(tab, "Save")
    sees(tab, "Saved.")
    follow(tab, "Cases")
    follow(tab, case["name"])
    press(tab, "Save")
    sees(tab, "The case is saved.")
    assert [ok(api.get(f"/agents/{agent}{route}")) for route in ("", "/evaluation-suite")] == before


def test_back_and_reload_revive_nothing(visit, api):
    agent = api.new_agent(definition={"constraints": ["A.", "B.", "C."]})
    tab = visit(f"/agents/{agent}/edit")
    box(tab, "Purpose").fill("The first writer's.")
    press(tab, "Capabilities", "tab")
    tab.get_by_role("checkbox", name="Delegate to other agents").check()
    press(tab, "Rules", "tab")
    box(tab, "Constraints").first.fill("")
    press(tab, "Save")
    sees(tab, "Saved as a new version.")
    api.edit(agent, description="The second's.", definition={"capabilities": {"delegation": False}})

    tab.go_back()
    expect(box(tab, "Purpose")).to_have_value("The second's.")
    api.edit(agent, description="The third's.")
    tab.reload()
    box(tab, "Name").fill("Renamed")
    press(tab, "Save")

    sees(tab, "Saved as a new version.")
    saved = ok(api.get(f"/agents/{agent}"))
    assert (saved["name"], saved["description"]) == ("Renamed", "The third's.")
    assert saved["definition"]["constraints"] == ["B.", "C."]
    assert not saved["definition"]["capabilities"]["delegation"]


def test_only_the_rule_or_label_that_both_changed_is_asked_about(visit, api):
    days, rules = "Refund within {} days.", ["Never name a competitor.", "Be polite."]
    agent = api.new_agent(definition={"constraints": [days.format(30), *rules]}, labels={"team": "a"})
    tab = visit(f"/agents/{agent}/edit")
    proposing = tab.context.new_page()
    proposing.goto(f"/agents/{agent}/proposals/new")
    box(tab, "Purpose").fill("My purpose.")
    press(tab, "Parameters", "tab")
    press(tab, "Add a label")
    tab.keyboard.type("mine")
    press(tab, "Rules", "tab")
    box(tab, "Constraints").last.fill("Be polite to all.")
    for each in (tab, proposing):
        press(each, "Add a constraint")
        each.keyboard.type("Cite the order.")
    theirs = {"constraints": [days.format(14), "Be polite and brief."]}
    api.edit(agent, description="Their purpose.", definition=theirs, labels={"team": "b"}, max_turns=3)

    for label in ("Problem", "Change", "Expected effect"):
        box(proposing, label).fill("Orders.")
    press(proposing, "File the proposal")
    sees(proposing, "The proposal is filed.")
    [proposal] = api.every(f"/agents/{agent}/proposals", "proposals")
    assert proposal["definition"]["constraints"] == [*theirs["constraints"], "Cite the order."]

    press(tab, "Save")
    sees(tab, "Someone else changed this too", "Their purpose.", "Be polite and brief.", "Be polite to all.")
    expect(tab.locator(".collision legend")).to_have_text(["Purpose", "Constraints"])
    assert ok(api.get(f"/agents/{agent}"))["description"] == "Their purpose."
    tab.locator(".collision").get_by_role("radio", name="Keep mine").first.check()
    tab.get_by_role("radio", name="Keep both").check()
    press(tab, "Save")

    sees(tab, "Saved, together with what someone else changed")
    saved = ok(api.get(f"/agents/{agent}"))
    assert (saved["description"], saved["max_turns"]) == ("My purpose.", 3)
    assert saved["labels"] == {"team": "b", "mine": ""}
    assert saved["definition"]["constraints"] == [
        *theirs["constraints"],
        "Be polite to all.",
        "Cite the order.",
    ]


def test_saves_of_different_fields_at_one_moment_all_succeed(visit, api):
    def save_at_once(**edits):
        script = """edits => Promise.all(Object.entries(edits).map(async ([name, value]) => {
            const form = document.querySelector("main form"), body = new FormData(form);
            body.set(name, value);
            return (await fetch(form.action, { method: "POST", body, headers: { "X-In-Page": "1" } })).status;
        }))"""
        assert tab.evaluate(script, edits) == [204] * len(edits)

    # Large enough that the form, which holds it twice, is past the limit of the API's requests.
    agent = api.new_agent(cases(1, vars={"long": "x" * 600_000}))
    tab = visit(f"/agents/{agent}/edit")
    save_at_once(**(edits := {"name": "New", "description": "Newer.", "model": "m", "provider": "p"}))
    assert edits.items() <= ok(api.get(f"/agents/{agent}")).items()

    tab.goto(f"/agents/{agent}/evaluation-suite/case?name=case-0")
    save_at_once(name="renamed", tags="a", must_not_contain="b")
    save_at_once(critical="on")
    [case] = ok(api.get(f"/agents/{agent}/evaluation-suite"))["cases"]
    assert [case[key] for key in ("name", "tags", "must_not_contain", "critical")] == [
        "renamed",
        ["a"],
        ["b"],
        True,
    ]

    api.propose(agent := api.new_agent(), description="Proposed.")
    [proposal] = api.every(f"/agents/{agent}/proposals", "proposals")
    tab.goto((route := f"/agents/{agent}/proposals/{proposal['id']}") + "/amend")
    save_at_once(**(edits := {"problem": "Mine.", "effect": "Yours.", "description": "Theirs."}))
    assert edits.items() <= ok(api.get(route)).items()


def test_a_decision_does_not_drop_a_comment_unasked(visit, api):
    api.propose(agent := api.new_agent(), description="Proposed.")
    [proposal] = api.every(f"/agents/{agent}/proposals", "proposals")
    tab, asked = visit(f"/agents/{agent}/proposals/{proposal['id']}"), []
    tab.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    box(tab, "Comment").fill("Half a thought.")
    confirm(tab, "Reject")
    assert asked == ["Your edits on this page are not saved, and will be lost. Go on?"]


def test_a_form_outlives_its_session(visit, api):
    user = api.new_user()
    tab = visit(f"/agents/{user.new_agent()}/edit", user)
    box(tab, "Purpose").fill("Typed before the token was revoked.")
    ok(api.delete(f"/users/{user.subject}/tokens"))
    press(tab, "Save")
    sees(tab, "You are signed out.")

    with tab.context.expect_page() as opened:
        tab.get_by_role("link", name="Sign in in a new tab").click()
    opened.value.get_by_label("Or paste your token").fill(
        ok(api.post(f"/users/{user.subject}/tokens"))["token"]
    )
    press(opened.value, "Sign in")
    opened.value.wait_for_url("/")
    press(tab, "Save")
    sees(tab, "Send it again.")
    press(tab, "Save")
    sees(tab, "Saved as a new version.", "Typed before the token was revoked.")


def test_cases_are_searched_edited_added_and_removed(visit, api):
    agent = api.new_agent(cases(40))
    route = f"/agents/{agent}/evaluation-suite"
    tab = visit(route)
    follow(tab, "Next page")
    follow(tab, "case-39")
    press(tab, "Save")
    sees(tab, "The case is saved.", "case-39")
    tab.get_by_role("searchbox").fill("WORD-33")
    tab.keyboard.press("Enter")
    expect(tab.locator("tbody tr")).to_have_count(1)

    follow(tab, "case-33")
    press(tab, "Add a check")
    tab.get_by_label("Kind of check").select_option("max_words")
    box(tab, "Value").fill("many")
    press(tab, "Save")
    sees(tab, "Checks: a word limit is a whole number")
    box(tab, "Value").fill("12")
    ok(api.put(f"{route}/cases/case-33", json=cases(40)[33] | {"tags": ["theirs"]}))
    press(tab, "Save")
    sees(tab, "The case is saved.", "theirs", "must keep to a word limit of 12")

    follow(tab, "case-33")
    confirm(tab, "Remove the case", "Remove")
    sees(tab, "39 cases", "Nothing matches “WORD-33”")
    follow(tab, "Add a case")
    box(tab, "Input").fill("Is it new?")
    box(tab, "Must contain").fill("yes")
    press(tab, "Save")
    sees(tab, "40 cases")
    expect(tab.get_by_role("searchbox")).to_have_value("WORD-33")
    assert ok(api.get(route))["cases"][-1]["input"] == "Is it new?"


def test_the_language_is_switched_and_remembered(visit, api):
    agent = api.new_agent(cases(22))
    tab = visit(f"/agents/{agent}/evaluation-suite")
    follow(tab, "Русский")
    sees(tab, "22 примера")
    tab.goto("/agents/nobody")
    sees(tab, "Агента «nobody» нет.")
    follow(tab, "English")
    sees(tab, "There is no agent “nobody”.")


def test_stored_errors_and_reasons_are_shown_in_russian(api, model, visit):
    name = model.script(lambda call: refusal(400, "Its own words.") if "word-0" in call.input else call.input)
    suite = cases(2, checks=[{"type": "max_words", "value": 1}])
    evaluation = api.evaluate(api.new_agent(suite, model=name))
    address = f"/agents/{evaluation['agent_id']}/evaluations/{evaluation['id']}"
    sees(visit(f"{address}?name=case-0", locale="ru-RU"), "Провайдер ответил 400: Its own words.")
    sees(visit(f"{address}?name=case-1", locale="ru-RU"), "(слов: 2)")
