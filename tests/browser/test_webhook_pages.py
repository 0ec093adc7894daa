from playwright.sync_api import expect
from standardwebhooks.webhooks import Webhook

from tests.browser.steps import box, confirm, follow, press, sees


def test_an_admin_adds_a_webhook_tests_it_and_deletes_it(visit, receiver):
    inbox, tab = receiver.inbox(500), visit("/")
    follow(tab, "Settings")
    follow(tab, "Webhooks")
    box(tab, "Address").fill(inbox.url)
    box(tab, "Name").fill("<b>Alerts</b>")
    box(tab, "Types of event").fill("agent.verdict.*, verdicts")
    press(tab, "Add the webhook")
    sees(tab, "no event has the type “verdicts”")
    box(tab, "Types of event").fill("agent.verdict.*")
    press(tab, "Add the webhook")
    secret = tab.locator("#secret").inner_text()

    follow(tab, "Open the webhook")
    press(tab, "Send a test")
    sees(tab, "<b>Alerts</b>", "It answered 500.")
    press(tab, "Send again")
    expect(tab.locator("#deliveries")).to_contain_text("Delivered")
    last = inbox.received[-1]
    assert Webhook(secret).verify(last.body, last.headers)["type"] == "webhook.test"
    assert secret not in tab.content()
    assert "/private-" not in tab.content()

    press(tab, "Edit")
    box(tab, "Name").fill("Renamed")
    press(tab, "Save")
    sees(tab, "The webhook is saved.", "Renamed", "agent.verdict.*")
    tab.get_by_text("Rotate the secret").click()
    press(tab, "Make a new secret")
    sees(tab, "Earlier secrets sign deliveries too")
    assert tab.locator("#secret").inner_text() not in ("", secret)

    confirm(tab, "Delete")
    sees(tab, "The webhook is deleted.")
