"""The Chromium that is on this machine, and a tab in it that is signed in."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.visitor import hidden_fields, new_link

# The headless shell is the same engine, without the cost of a window for each tab.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Spares two processes, and an emulated GPU.
_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
]
_PATIENCE_MS = 60_000
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 740}


def launch_options():
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    assert program, "The browser tests need Chromium: put it on PATH, or set CHROMIUM to its program."
    return {"executable_path": program, "args": _FLAGS}


@contextmanager
def chromium():
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(**launch_options()) as browser:
        yield browser


def new_tab(browser, url, **options):
    # A page that waits for a job would draw its badge 60 times a second.
    usual = {"base_url": url, "viewport": DESKTOP, "locale": "en-GB", "reduced_motion": "reduce"}
    context = browser.new_context(**usual | options)
    context.set_default_timeout(_PATIENCE_MS)
    return context.new_page()


def sign_in(tab, user, page="/"):
    """With the tab's cookies, but without drawing the form."""
    form = hidden_fields(tab.request.get(new_link(user)).text())
    assert tab.request.post("/sign-in", form=form, max_redirects=0).status == 303
    tab.goto(page)
    tab.wait_for_url(page)
    return tab
