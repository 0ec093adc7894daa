from playwright.sync_api import expect

from tests.browser.steps import box, follow, press, sees


def test_a_reader_finds_who_changed_what(visit, api):
    writer = api.new_user()
    agent_id = writer.new_agent(model="a")
    api.edit(agent_id, name="By another")
    writer.edit(agent_id, model="<b>b</b>", definition={"prompt_override": "Long. " * 2000})
    tab = visit("/", api.new_user("reader"))
    follow(tab, "Journal")
    box(tab, "Who").fill(writer.subject)
    press(tab, "Find events")
    expect(tab.locator("#events tbody tr")).to_have_count(2)
    sees(tab, "Model: a → <b>b</b>", "Changed: Prompt override")
    follow(tab, "Agent: changed")
    expect(tab).to_have_url(f"{api.url}/agents/{agent_id}/versions/3")
    tab.go_back()
    tab.get_by_label("Last day").fill("2020-01-01")
    press(tab, "Find events")
    sees(tab, "No event matches")
