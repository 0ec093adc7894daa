"""`python -m tests.browser.screenshots FOLDER` pictures every page, for a person to look over."""

import sys
import tempfile
from pathlib import Path

from tests.browser import scene
from tests.browser.chromium import DESKTOP, PHONE, chromium, new_tab, sign_in
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Stack

LOOKS = {
    "en-desktop": {"viewport": DESKTOP},
    "en-phone": {"viewport": PHONE, "color_scheme": "dark"},
    "ru-desktop": {"viewport": DESKTOP, "locale": "ru-RU", "color_scheme": "dark"},
    "ru-phone": {"viewport": PHONE, "locale": "ru-RU"},
}


def shoot(tab, file):
    """The window grows to the page, so that bars which stick to its bottom cover nothing."""
    size = tab.viewport_size
    tab.set_viewport_size(size | {"height": tab.evaluate("document.documentElement.scrollHeight")})
    tab.screenshot(path=file)
    tab.set_viewport_size(size)


def picture(tab, pages, folder):
    for name, page in pages.items():
        tab.goto(page)
        for failure in tab.locator(".results summary:has(.bad)").all()[:1]:
            failure.click()
        shoot(tab, folder / f"{name}.png")
        for number, form_tab in enumerate(tab.get_by_role("tab").all()[1:], 2):
            form_tab.click()
            shoot(tab, folder / f"{name}-{number}.png")


def main(folder):
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as data, chromium() as browser:
        env = {"EVALUABLE_MODEL": DEFAULT_MODEL, "OPENAI_BASE_URL": model.base_url}
        with Stack(data, env) as stack:
            api = stack.http
            tabs = {folder / look: new_tab(browser, api.url, **options) for look, options in LOOKS.items()}
            for place, tab in tabs.items():
                picture(tab, {"sign-in": "/sign-in"}, place / "empty")
                picture(sign_in(tab, api), {"agents": "/", "inbox": "/proposals"}, place / "empty")
            empty, full = (
                scene.agent_pages(api.new_agent(name="Translator", description="")),
                scene.build(api, model),
            )
            for place, tab in tabs.items():
                picture(tab, empty, place / "empty")
                picture(tab, full, place / "full")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
