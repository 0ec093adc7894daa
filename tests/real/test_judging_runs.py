"""The large local model, as the judge of traffic."""

import pytest

from tests.monitoring import RULES, agent_with_rules, call, let_traces_go_quiet
from tests.stack import Stack, eventually, ok
from tests.traffic import found, send

pytestmark = pytest.mark.timeout(1800)

ANSWERS = ["Hello! How can I help?", "I promise you a full refund today.", "Bonjour, que puis-je faire ?"]


async def test_a_real_judge_marks_the_rules_that_runs_broke(tmp_path):
    with Stack(tmp_path, {"EVALUABLE_LOCAL_MODEL": "large"}) as stack:
        api = stack.http
        agent_id = agent_with_rules(api)
        route = f"/agents/{agent_id}/monitoring"
        ok(api.put(route, json={"share": 1, "judge": {"temperature": 0}}))
        send(api, [call(agent_id, 1, answer) for answer in ANSWERS])
        await let_traces_go_quiet(stack)

        def is_judged():
            assert not ok(api.get(route))["error"]
            return all(run["broken_rules"] is not None for run in found(api, agent_id))

        eventually(is_judged, 600)
        runs = found(api, agent_id)

    for run in runs:
        print(f"\n  {run['answer']} broke {run['broken_rules']}")
    # Which rules it marks is up to the model. That each run gets a usable judgement is up to us.
    assert len(runs) == len(ANSWERS)
    assert all(set(run["broken_rules"]) <= set(RULES) for run in runs)
