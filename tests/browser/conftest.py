import pytest

from tests.browser.chromium import chromium, new_tab, sign_in


# Not for the session, as Playwright's event loop would stand in the way of the asynchronous tests elsewhere.
@pytest.fixture(scope="package")
def browser(stack):
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, api):
    """Opens a page as a user. A script error, a policy violation or a 500 anywhere fails the test."""
    tabs, faults = [], []

    def open_page(page, user=api, **options):
        tab = new_tab(browser, api.url, **options)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        tab.on("response", lambda response: response.status == 500 and faults.append(response.url))
        tab.on("request", lambda request: request.url.startswith(api.url) or faults.append(request.url))
        tabs.append(tab)
        if user:
            return sign_in(tab, user, page)
        tab.goto(page)
        return tab

    yield open_page
    for tab in tabs:
        tab.context.close()
    assert not faults
