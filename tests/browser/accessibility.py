"""What axe finds on a page."""

from axe_playwright_python.sync_playwright import Axe

_SCRIPT = Axe().axe_script
# Describing what passed, and finding a selector for each element, would take a third of the time.
_AUDIT = "axe.run({reporter: 'no-passes', selectors: false, preload: false}).then(found => found.violations)"


def serious_faults(tab):
    """Each is a rule, and the first element that breaks it."""
    tab.evaluate(_SCRIPT)
    serious = [each for each in tab.evaluate(_AUDIT) if each["impact"] in ("serious", "critical")]
    return [(each["id"], each["nodes"][0]["html"]) for each in serious]
