from playwright.sync_api import expect

from tests.browser.steps import box, confirm, follow, press, sees
from tests.stack import ok
from tests.verdicts import rules

REFUND, POLITE, CITE = "Refund within 30 days.", "Be polite.", "Cite the order."


def test_a_queue_is_reviewed(visit, api):
    agent = api.new_agent(**rules(REFUND, POLITE))
    for change, proposed in {
        "Cite it": (REFUND, POLITE, CITE),
        "Allow longer": ("Refund within 45 days.", POLITE),
        "Name the order": (REFUND, POLITE, CITE),
        "Politeness first": (POLITE, REFUND),
    }.items():
        api.propose(agent, change=change, **rules(*proposed))
    api.edit(agent, **rules("Refund within 60 days.", POLITE))

    tab = visit(f"/agents/{agent}/proposals")
    expect(tab.get_by_role("row", name="Name the order")).to_contain_text("Duplicate")
    expect(tab.get_by_role("row", name="Allow longer")).to_contain_text("Conflict")
    follow(tab, "Cite it")
    sees(tab, "Based on version 2")
    confirm(tab, "Apply")
    follow(tab, "Next proposal")
    sees(tab, "Politeness first")
    expect(tab.locator("ins")).to_have_text(tab.locator("del").inner_text())
    box(tab, "Comment").fill("Does <b>order</b> matter?")
    press(tab, "Add the comment")
    sees(tab, "The comment is added.", "Does <b>order</b> matter?")

    tab.goto("/proposals")
    expect(tab.get_by_role("row", name="Name the order")).to_contain_text("Already in the agent")
    for change in "Name the order", "Politeness first":
        tab.get_by_role("checkbox", name=change).check()
    confirm(tab, "Reject the ticked", "Reject")
    sees(tab, "The ticked proposals are rejected.")

    follow(tab, "Allow longer")
    sees(tab, f"change “{REFUND}”", "Refund within 60 days.")
    expect(tab.get_by_role("button", name="Apply")).to_have_count(0)
    follow(tab, "Amend")
    box(tab, "Constraints").first.fill("Refund within 50 days.")
    api.edit(agent, description="Changed meanwhile.")
    press(tab, "Save the amendment")
    sees(tab, "The proposal is amended.", "Amendment")
    confirm(tab, "Apply")
    sees(tab, "The proposal is applied.")
    saved = ok(api.get(f"/agents/{agent}"))
    assert saved["definition"]["constraints"] == ["Refund within 50 days.", POLITE, CITE]
    assert saved["description"] == "Changed meanwhile."
    assert api.every(f"/agents/{agent}/proposals", "proposals", status="pending") == []
