from tests.browser.steps import box, confirm, follow, press, sees
from tests.runs import finished, route
from tests.stack import cases, ok


def test_an_admin_deletes_a_run_and_an_evaluation_and_sets_the_retention(visit, api):
    agent_id = api.new_agent(cases(1))
    evaluation = f"/agents/{agent_id}/evaluations/{api.evaluate(agent_id)['id']}"
    tab = visit(route(finished(api, agent_id)))
    confirm(tab, "Delete")
    sees(tab, "The run is deleted.")
    tab.goto(evaluation)
    confirm(tab, "Delete")
    sees(tab, "The evaluation is deleted.")
    tab.goto(evaluation)
    sees(tab, "This evaluation was deleted.")

    follow(tab, "Settings")
    follow(tab, "Forgetting")
    box(tab, "Or a text").fill("Ann")
    press(tab, "Start")
    sees(tab, "at least 6 letters or digits")
    box(tab, "Runs executed here").fill("3650")
    press(tab, "Save the retention")
    sees(tab, "The retention is saved.")
    assert ok(api.get("/retention")) == {"traffic_days": 30, "run_days": 3650, "evaluation_days": None}
    ok(api.put("/retention", json={"run_days": None}))
