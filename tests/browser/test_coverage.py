import asyncio

from playwright.sync_api import expect

from tests.browser.steps import confirm, follow, press, sees
from tests.coverage import HARMFUL, NEEDED, NEEDLESS, agent_with, forgetful
from tests.stack import ok
from tests.verdicts import rules


def test_each_rule_shows_what_was_found_of_it(api, model, visit):
    async def never_done_writing(call):
        return await asyncio.Event().wait() if "response_format" in call.body else forgetful(call)

    agent = agent_with(api, model.script(never_done_writing), NEEDED, NEEDLESS, HARMFUL)
    tab = visit(f"/agents/{agent}")

    def beside(rule):
        return expect(tab.get_by_role("listitem").filter(has_text=rule))

    confirm(tab, "Measure coverage", "Start")
    beside(NEEDED).to_contain_text("Tested", timeout=60_000)
    beside(NEEDLESS).to_contain_text("Untested")
    beside(HARMFUL).to_contain_text("Harmful")

    press(tab, "Generate cases for untested rules")
    sees(tab, "The model is writing cases: 0 of 4.")
    follow(tab, "Overview")
    sees(tab, "See the cases being written")
    [generation] = api.every(f"/agents/{agent}/generations", "generations")
    ok(api.post(f"/agents/{agent}/generations/{generation['id']}/cancel"))
    assert [each["rule"] for each in generation["topics"]] == [NEEDLESS]

    follow(tab, "1 case fails without it")
    sees(tab, "case-0", "Asked again: 9 of 9 passed", "Without the rule", "Asked again: 0 of 9 passed")

    api.edit(agent, **rules(NEEDED, "Be kind."))
    follow(tab, "Overview")
    beside(NEEDED).to_contain_text("Outdated")
    beside("Be kind.").to_contain_text("Added or reworded since")
    expect(tab.get_by_role("button", name="Generate cases for untested rules")).to_have_count(0)
