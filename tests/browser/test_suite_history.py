from playwright.sync_api import expect

from tests.browser.steps import follow, more, press, sees
from tests.stack import cases, ok


def test_a_person_sees_what_changed_and_restores_knowing_what_goes(visit, api):
    route = f"/agents/{api.new_agent(cases(2))}/evaluation-suite"
    edited = cases(1, input="Say hello.", checks=[{"type": "max_words", "value": 5}], metadata={"ids": [1]})
    ok(api.put(route, json={"cases": [*edited, *cases(3)[2:]]}))
    tab = visit(route)
    more(tab)
    follow(tab, "History")
    sees(tab, "1 added", "1 changed", "1 removed")
    follow(tab, "Revision 2")
    expect(tab.locator("ins").first).to_have_text("hello.")
    sees(tab, "case-1", "must keep to a word limit of 5", "metadata.ids")

    follow(tab, "History")
    follow(tab, "Revision 1")
    tab.get_by_role("link", name="All cases").click()
    tab.get_by_text("case-1", exact=True).click()
    sees(tab, "Must contain")
    press(tab, "Restore")
    dialog = tab.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_text(["case-2"])

    # The dialog did not name this case, so it must not go.
    ok(api.post(f"{route}/cases", json=cases(4)[3]))
    press(dialog, "Restore")
    sees(tab, "Someone else changed this")
    tab.reload()
    press(tab, "Restore")
    expect(dialog.get_by_role("listitem")).to_have_text(["case-2", "case-3"])
    press(dialog, "Restore")
    sees(tab, "The revision is restored.", "Restored from revision 1")
    assert [case["input"] for case in ok(api.get(route))["cases"]] == ["Say word-0.", "Say word-1."]
