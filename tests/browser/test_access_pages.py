from playwright.sync_api import expect

from domain.base import new_id
from tests.browser.chromium import new_tab
from tests.browser.steps import box, confirm, follow, press, sees
from tests.stack import Api, ok


def test_a_person_signs_in_at_the_provider_and_makes_and_revokes_a_token(browser, api, identity_provider):
    name, tab = f"person-{new_id()}", new_tab(browser, api.url)
    sub = identity_provider.account(preferred_username=name, groups=["writers", "staff"])
    tab.goto("/proposals?status=applied")
    follow(tab, "Continue with single sign-on")
    tab.get_by_placeholder("sub").fill(sub)
    press(tab, "Authorize")
    expect(tab).to_have_url(f"{api.url}/proposals?status=applied")

    tab.get_by_label("Account").click()
    follow(tab, "Your tokens")
    box(tab, "Name").fill("Laptop <b>")
    press(tab, "Make the token")
    laptop = Api(api.url, tab.locator("#secret").inner_text())
    assert ok(laptop.get("/me"))["subject"] == name
    expect(tab.locator("#tokens")).to_contain_text("Laptop <b>")
    confirm(tab, "Revoke")
    sees(tab, "No tokens")
    ok(laptop.get("/me"), 401)
    tab.context.close()


def test_an_admin_adds_a_unit_and_a_user_and_deactivates_them(visit, api):
    name, tab = f"new-{new_id()}", visit("/templates")
    follow(tab, "Settings")
    follow(tab, "Org units")
    box(tab, "Name").fill(name)
    press(tab, "Add the unit")
    sees(tab, "The org unit is added.")
    follow(tab, "Users")
    box(tab, "User name").fill(name)
    tab.get_by_label("Org unit").select_option(label=name)
    press(tab, "Add the user")
    user = Api(api.url, tab.locator("#secret").inner_text())
    follow(tab, "I have copied it")

    press(tab.get_by_role("main"), "Change the role")
    tab.get_by_role("dialog").get_by_label("Role").select_option("writer")
    press(tab.get_by_role("dialog"), "Save")
    sees(tab, "Saved.")
    me = ok(user.get("/me"))
    assert (me["role"], len(me["lineage"])) == ("writer", 1)
    confirm(tab, "Deactivate")
    sees(tab, "Deactivated")
    ok(user.get("/me"), 401)
