from playwright.sync_api import expect

from tests.browser.steps import box, follow, press, sees
from tests.models import MEDIUM, SMALL, three_models
from tests.stack import cases


def test_from_a_list_of_models_to_the_failures_of_one_tag(api, model, visit):
    agent = api.new_agent(cases(2, tags=["refunds & more"]) + cases(12, tags=["other"])[2:])
    tab = visit(f"/agents/{agent}/evaluations")
    follow(tab, "Choose a model")
    press(tab, "Compare models")
    box(tab, "Models").fill(SMALL)
    press(tab, "Start")
    sees(tab, "Models: the fewest items allowed is 2.")
    box(tab, "Models").fill("\n".join([*three_models(model), "", "absent"]))
    press(tab, "Start")
    sees(
        tab, f"{MEDIUM} is the cheapest that is not measurably worse.", "could have missed", "does not exist"
    )
    small = tab.get_by_role("row").filter(has_text=SMALL)
    for text in ("25%", "0.00024", "Worse"):
        expect(small).to_contain_text(text)

    follow(tab, SMALL)
    sees(tab, "The agent's cost")
    tab.get_by_text("By tag").click()
    follow(tab, "refunds & more")
    sees(tab, "Cases tagged “refunds & more”")
    expect(tab.locator(".results > details")).to_have_count(2)
    follow(tab, "Against the other models")
    sees(tab, "Recommended")
    with tab.expect_navigation():
        press(tab, "Retry the rest")
    sees(tab, "Recommended", "0.00024")
