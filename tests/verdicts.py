"""An agent whose cases a rule can break, and shorthands for its verdicts."""

from tests.scripted_model import refusal
from tests.stack import ok


def breakable(call):
    """Echoes, unless the prompt has a rule about this case's word."""
    word = call.input.removeprefix("Say ")
    if f"Choke on {word}" in call.system:
        return refusal(400)
    return "No." if f"Never say {word}" in call.system else call.input


def rules(*constraints):
    return {"definition": {"constraints": list(constraints)}}


def compare(api, agent, **request):
    return ok(api.post(f"/agents/{agent}/comparisons?wait=150", json=request), 200)


def ended(api, agent, comparison_id):
    return ok(api.get(f"/agents/{agent}/comparisons/{comparison_id}?wait=150"))


def evolution(api, agent):
    return {step["version"]: step for step in ok(api.get(f"/agents/{agent}/evolution"))["versions"]}


def put_suite(api, agent, suite):
    ok(api.put(f"/agents/{agent}/evaluation-suite", json={"cases": suite}))


def promote(api, agent, **body):
    return api.post(f"/agents/{agent}/releases", json={"version": 0, **body})


def repeat(api, comparison):
    return ok(
        api.post(f"/agents/{comparison['agent_id']}/comparisons/{comparison['id']}/repeat?wait=150"), 200
    )
