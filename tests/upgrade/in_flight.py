"""Work that is under way when the release is stopped. Each waits at the model's gate, or for a person."""

from tests import runs
from tests.stack import cases, eventually, ok
from tests.upgrade.finished import compared
from tests.upgrade.models import RULE, WAIT


def play(api, model, gate):
    """Returns the route of each."""
    return {
        # First, since it opens the gate for a while.
        "comparison": _comparison(api, gate),
        "evaluation": _evaluation(api, model),
        "run": _run(api),
        "trajectories": _trajectories(api, model),
        "measured_proposal": _proposal(api, "Measured", cases(2)),
        "unmeasured_proposal": _proposal(api, "Unmeasured", None),
    }


def _half_slow(suite):
    half = len(suite) // 2
    return suite[:half] + [case | {"input": f"{case['input']} {WAIT}"} for case in suite[half:]]


def _comparison(api, gate):
    """Half of the first round of resampling is stored."""
    rules = {"constraints": [RULE]}
    agent = api.new_agent(_half_slow(cases(2)), name="Resampled", model="comparison", definition=rules)
    api.edit(agent, definition={"constraints": []})
    gate.set()
    for version in 1, 2:
        api.evaluate(agent, version=version, confirm=False)
    gate.clear()
    home = f"/agents/{agent}/comparisons"
    route = f"{home}/{ok(api.post(home, json={'base': 1, 'candidate': 2}))['id']}"
    eventually(lambda: ok(api.get(route))["usage"]["calls"] == 6)
    return route


def _evaluation(api, model):
    """Four results are stored, one answer waits for its judge, and five cases wait for an answer."""
    suite = _half_slow(cases(10))
    suite[4]["checks"] = [{"type": "judge", "value": WAIT}]
    agent = api.new_agent(suite, name="Half done", model="evaluation")
    route = api.start_evaluation(agent, judge={"model": "evaluation-judge"})
    eventually(lambda: ok(api.get(route))["passed"] == 4 and model.calls["evaluation-judge"])
    return route


def _run(api):
    """It has written a file, and will read it."""
    route = runs.route(runs.start(api, runs.agent_with(api, "run", name="Talking"), prompt=WAIT))
    eventually(lambda: runs.results(ok(api.get(route))))
    return route


def _trajectories(api, model):
    """One case is graded, and the other's run is as far as the one above."""
    checks = {
        "max_turns": 3,
        "max_tokens": 1000,
        "tools_used": ["read_file"],
        "tools_not_used": ["fetch_url"],
        "no_denied_calls": True,
        "no_rework": True,
        "verify": {"command": ["sh", "check.sh"], "files": {"check.sh": "test -f note -a -f given"}},
    }
    suite = cases(2, kind="trajectory", must_contain=["Noted."], files={"given": "Text."}, trajectory=checks)
    route = api.start_evaluation(runs.agent_with(api, "trajectories", name="Tried", suite=_half_slow(suite)))
    eventually(lambda: ok(api.get(route))["passed"] == 1 and len(model.calls["trajectories"]) == 5)
    return route


def _proposal(api, name, suite):
    proposal = api.propose(api.new_agent(suite, name=name))
    if suite:
        compared(api, proposal)
    return f"/agents/{proposal['agent_id']}/proposals/{proposal['id']}"
