"""Browsers differ in what Back and reload put into a form."""

from tests.browser.firefox import firefox
from tests.stack import ok


def test_back_and_reload_revive_nothing_in_firefox(api, tmp_path):
    agent = api.new_agent(definition={"constraints": ["A.", "B.", "C."]})
    link = ok(api.post("/sign-in-links", json={"page": f"/agents/{agent}/edit"}))["path"]
    with firefox(tmp_path) as tab:
        tab.goto(api.url + link)
        tab.click("main button")
        tab.fill("#description", "The first writer's.")
        tab.click("[name='capabilities.delegation']")
        tab.click("#rules-tab")
        tab.fill("[name=constraints]", " ")
        tab.click(".sticky button")
        tab.on("#definition", "null")
        api.edit(agent, description="The second's.", definition={"capabilities": {"delegation": False}})

        tab.run("history.back()")
        tab.on("form.editor:not([aria-busy])", "it.dataset.old = ''")
        assert tab.run("document.querySelector('#description').value") == "The second's."
        api.edit(agent, description="The third's.")
        tab.run("location.reload()")
        tab.fill("form.editor:not([data-old]) #name", "Renamed")
        tab.click(".sticky button")
        tab.on("#definition", "null")

    saved = ok(api.get(f"/agents/{agent}"))
    assert (saved["name"], saved["description"]) == ("Renamed", "The third's.")
    assert saved["definition"]["constraints"] == ["B.", "C."]
    assert not saved["definition"]["capabilities"]["delegation"]
