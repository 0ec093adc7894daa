"""The pages, as plain HTTP sees them."""

import re

import httpx2

from tests.stack import TLS, ok


class Visitor(httpx2.Client):
    """A browser without script."""

    def __init__(self, api):
        super().__init__(base_url=api.url, trust_env=False, timeout=60, verify=TLS)

    def hidden(self, page):
        return hidden_fields(self.get(page).text)

    def sign_in(self, link, **typed):
        return self.post("/sign-in", data=self.hidden(link) | typed)

    @property
    def subject(self):
        """None unless it is signed in."""
        found = re.search(r"<p><strong>(.*?)</strong>", self.get("/tokens").text)
        return found and found[1]


def hidden_fields(html):
    return dict(re.findall(r'type="hidden" name="(csrf|code|next|once)" value="([^"]*)"', html))


def new_link(user, **options):
    return ok(user.post("/sign-in-links", json=options), 201)["path"]
