"""What must hold on all pages. Every text in the scene has markup in it."""

import pytest
from playwright.sync_api import expect

from tests.browser import scene
from tests.browser.accessibility import serious_faults
from tests.browser.chromium import DESKTOP, PHONE
from tests.visitor import new_link

MARKUP = " \"'></textarea></title><b data-m>"


@pytest.fixture(scope="module")
def pages(api, model):
    return scene.build(api, model, MARKUP)


def test_markup_shows_as_text(visit, pages):
    tab = visit("/")
    written = {
        "card": "Billing support",
        "comparison": "we guarantee",
        "proposal": "Fewer tickets about declined cards.",
        "run": "commands are off.",
    }
    for name, text in written.items():
        tab.goto(pages[name])
        expect(tab.get_by_role("main")).to_contain_text(text + MARKUP)


@pytest.mark.parametrize(
    ("look", "audit_every"),
    # All pages share their colours, so some of them will do for the second scheme.
    [({"viewport": DESKTOP}, 1), ({"viewport": PHONE, "locale": "ru-RU", "color_scheme": "dark"}, 4)],
    ids=["light English desktop", "dark Russian phone"],
)
def test_pages_hold_no_markup_are_accessible_and_fit_the_screen(visit, api, pages, look, audit_every):
    faults = []

    def audit(tab, name):
        faults.extend((name, *each) for each in serious_faults(tab))

    audit(tab := visit("/sign-in", None, **look), "sign-in")
    tab.goto(new_link(api))
    tab.locator("main button").click()
    tab.wait_for_url("/")
    for number, (name, page) in enumerate(pages.items()):
        assert tab.goto(page).status == (404 if name == "missing" else 200), name
        assert not tab.locator("b, [data-m]").count(), name
        tab.evaluate("for (const each of document.querySelectorAll('[role=tabpanel]')) each.hidden = false")
        tab.evaluate("for (const each of document.querySelectorAll('details:not(.menu)')) each.open = true")
        assert not tab.evaluate("document.documentElement.scrollWidth > innerWidth"), name
        if number % audit_every == 0:
            audit(tab, name)
    tab.goto(pages["evolution"])
    tab.locator("#open-evaluate").click()
    audit(tab, "dialog")
    assert not faults


def test_a_reader_sees_no_button_that_they_cannot_use(visit, api, pages):
    reader = api.new_user("reader")
    tab, links = visit("/", reader), set()
    refused = {name for name, page in pages.items() if not tab.request.get(page).ok}
    for_writers = {"describe", "review", "rebuild", "edit", "import", "new-case", "propose", "save-run"}
    for_admins = {"forgetting", "webhooks", "webhook", "users", "user", "org-units"}
    assert refused == {*for_writers, *for_admins, "amend", "bring", "labelling", "suggestion", "missing"}
    for name in pages.keys() - refused - {"tokens"}:
        tab.goto(pages[name])
        assert not tab.locator("main button:not([role=search] *), dialog").count(), name
        links |= set(
            tab.locator("main a[href^='/']:not([download])").evaluate_all("all => all.map(a => a.href)")
        )
    # The stack is shared, so the lists also lead to other tests' agents.
    own = [link for link in links if pages["card"] in link or "/agents/" not in link]
    assert len(own) > 50
    assert not [link for link in own if not tab.request.get(link).ok]


def test_the_form_works_by_keyboard(visit, pages):
    tab = visit(pages["edit"])
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("link", name="Skip to the content")).to_be_focused()
    tab.get_by_role("tab", name="Main").focus()
    for key in ("ArrowDown", "Tab", "Space"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("checkbox", name="Read files")).not_to_be_checked()
