from playwright.sync_api import expect

from tests.browser.steps import follow, more, press, sees
from tests.monitoring import agent_with_rules, fail_in_version_2, rate, steps
from tests.stack import eventually, ok


def test_the_evolution_shows_production_and_turns_judging_on(api, visit):
    agent_id = agent_with_rules(api)
    api.edit(agent_id, description="Answers quickly.")
    rate(api, agent_id, fail_in_version_2(api, agent_id)[-1], False)
    eventually(lambda: steps(api, agent_id)[2]["flags"])

    tab = visit(f"/agents/{agent_id}/evolution")
    sees(tab, "v2 does worse than v1", "no controlled experiment", "Errors: 45 (75%)")
    complaints = tab.get_by_role("link", name="Bad feedback: 1 of 1")
    expect(complaints).to_have_attribute("href", f"/agents/{agent_id}/runs?version=2&good=false")

    more(tab)
    press(tab, "Judge runs")
    tab.get_by_label("Share of runs", exact=True).fill("0.05")
    press(tab.get_by_role("dialog"), "Save")
    sees(tab, "5% of runs are judged against the rules. Today: 0 of at most 100.")
    follow(tab, "Русский")
    more(tab)
    tab.locator("#open-monitoring").click()
    tab.locator("#share").fill("0,07")
    press(tab.get_by_role("dialog"), "Сохранить")
    sees(tab, "7% запусков")
    assert ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 2
