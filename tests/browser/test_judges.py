from playwright.sync_api import expect

from tests.browser.steps import box, follow, press, sees
from tests.judges import POLITE, SUITE, naive, route, wise
from tests.stack import ok


def test_a_person_checks_the_judge_and_scores_another(visit, api, model):
    judge, better = model.script(naive), model.script(wise)
    agent_id = api.new_agent(SUITE)
    evaluation = api.evaluate(agent_id, judge={"model": judge})
    tab = visit(route(evaluation))
    sees(tab, f"Nobody has checked the judge {judge}")

    result = tab.locator("#sample-2")
    result.locator("summary").click()
    box(result, "Why, if you like").fill("<b>Kindly</b> is polite.")
    press(result, "Overrule")
    sees(tab, "this result would pass", "overruled the judge on 1 answer", "<b>Kindly</b> is polite.")
    expect(result.locator("summary").get_by_text("Overruled")).to_be_visible()
    press(result, "Take back")
    sees(tab, "Nobody has checked")

    follow(tab, "Check the judge")
    sees(tab, "Do come in.")
    for _ in SUITE:
        drawn = tab.locator("#drawn")
        expect(drawn).not_to_contain_text("By its first word")
        answer = drawn.locator(".answer").first.inner_text()
        with tab.expect_navigation():
            tab.keyboard.press("1" if answer in POLITE else "2")
        expect(tab.locator("#last")).to_contain_text(answer)
    sees(tab, "No judged answer is left", "on 67% of the answers that they checked: 4 of 6 (30%–90%)")

    follow(tab, "Judges and labels")
    press(tab, "Score another judge")
    box(tab, "Model").fill(better)
    press(tab.get_by_role("dialog"), "Start")
    expect(tab.locator("#judges tbody tr").first).to_contain_text("6 of 6")

    api.edit(agent_id, protected=True)
    api.edit(agent_id, description="Answers again.")
    new = {"base": 1, "judge": {"model": judge}}
    comparison = ok(api.post(f"/agents/{agent_id}/comparisons?wait=150", json=new), 200)
    tab.goto(f"/agents/{agent_id}/comparisons/{comparison['id']}")
    sees(tab, "4 of 6", "overruled the judge on 2 answers", "this result would fail")
    tab.goto(f"/agents/{agent_id}/versions/2")
    press(tab, "Promote")
    expect(tab.get_by_role("dialog")).to_contain_text("4 of 6")
