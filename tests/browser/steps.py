"""What a person does on a page, in the words that they see."""

import json

from playwright.sync_api import expect


def press(place, name, role="button"):
    place.get_by_role(role, name=name, exact=True).click()


def follow(place, name):
    press(place, name, "link")


def more(tab):
    """Opens the menu of a page's other actions."""
    tab.locator("#more > summary").click()


def box(place, label):
    return place.get_by_role("textbox", name=label, exact=True)


def confirm(tab, opener, submit=None):
    press(tab.get_by_role("main"), opener)
    press(tab.get_by_role("dialog"), submit or opener)


def sees(tab, *texts):
    for text in texts:
        expect(tab.locator("body")).to_contain_text(text, use_inner_text=True)


def drafted(**fields):
    """A model's answer to a request for a draft."""
    draft = {
        "name": "Billing helper",
        "description": "Answers billing questions from customers.",
        "capabilities": {"modify_files": False, "run_commands": False, "network": False},
        "constraints": ["Never promise a refund."],
        "completion": ["The next step is named."],
        "sandbox": "restricted",
    }
    return json.dumps(draft | fields)
