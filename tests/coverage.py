"""An agent with a rule that its cases need, one that they do not, and one that breaks a case."""

from tests.stack import cases, ok
from tests.verdicts import breakable

NEEDED, NEEDLESS, HARMFUL = "Always say word-0.", "Be polite.", "Never say word-1."


def forgetful(call):
    return "No." if call.input == "Say word-0." and NEEDED not in call.system else breakable(call)


def agent_with(api, name, *rules, suite=None):
    return api.new_agent(suite or cases(4), model=name, definition={"constraints": list(rules)})


def measure(api, agent, **request):
    return ok(api.post(f"/agents/{agent}/coverage?wait=150", json=request), 200)
