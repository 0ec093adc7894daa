from playwright.sync_api import expect

from tests.browser.steps import box, follow, press, sees
from tests.stack import ok
from tests.traffic import conversation, found, new_agent, send

QUESTION, COMPLAINT = "A <b>refund</b>, please.", "It <b>ignored</b> me."


def test_a_complaint_is_found_rated_saved_and_cited(visit, api):
    (agent_id, prompt), sender = new_agent(api), api.new_user(org_unit_id=api.new_unit())
    home = f"/agents/{agent_id}"
    send(sender, conversation("Nobody's prompt."))
    tab = visit(f"{home}/runs", sender)
    sees(tab, f"{api.url}/v1/traces", "matched no agent", "The system message is no version's prompt")

    send(sender, conversation(prompt))
    send(sender, conversation(prompt, question=QUESTION, root={"user.id": "a&b <b>"}))
    tab.reload()
    tab.get_by_label("Words").fill("refund")
    press(tab, "Find runs")
    expect(tab.locator("#runs tbody tr")).to_have_count(1)
    follow(tab, QUESTION)
    run_id = found(sender, agent_id)[0]["id"]
    press(tab, "Rate")
    ok(sender.post(f"{home}/feedback", json={"run_id": run_id, "good": True, "comment": COMPLAINT}))
    tab.get_by_label("It was bad").check()
    press(tab, "Save")
    sees(tab, "Rated bad", COMPLAINT, "Traffic")
    follow(tab, "a&b <b>")
    expect(box(tab, "User id")).to_have_value("a&b <b>")
    tab.goto(f"{home}/runs?version=1&good=true")
    sees(tab, "No run matches")

    tab.goto(f"/?search={ok(api.get(home))['name']}")
    sees(tab, "1 complaint in the last 7 days")
    tab.goto(home)
    follow(tab, "See the complaints")
    follow(tab, QUESTION)
    follow(tab, "Propose a change")
    for label in ("Problem", "Change", "Expected effect", "Prompt"):
        box(tab, label).fill("Listen first.")
    press(tab, "File the proposal")
    sees(tab, "Runs that show the problem", QUESTION, COMPLAINT)
    assert not tab.locator("b").count()
    owner = visit(tab.url.removeprefix(api.url), api.new_user())
    sees(owner, "A run that belongs to another org unit")
    assert "refund" not in owner.content()
    assert "ignored" not in owner.content()
    owner.goto(home)
    assert "1 complaint" not in owner.content()

    tab = visit(f"{home}/runs/{run_id}/case")
    expect(tab.get_by_role("checkbox")).not_to_be_checked()
    expect(tab.get_by_label("Quotation")).to_have_value(COMPLAINT)
    press(tab, "Save")
    sees(tab, "The case is saved.")
    expect(tab.get_by_label("Quotation")).to_have_value(COMPLAINT)
    (case,) = ok(api.get(f"{home}/evaluation-suite"))["cases"]
    assert (case["checks"][0]["value"].endswith(f"[quotation] {COMPLAINT}"), case["calls"]) == (True, None)
    follow(tab, "Propose a change")
    sees(tab, "Cite this run as evidence", COMPLAINT)
    tab.goto(f"{home}/runs/{run_id}")
    follow(tab, "See its case")
    sees(tab, "The run is now a case")
