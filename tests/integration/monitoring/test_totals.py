import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.monitoring.flags import poll
from services.monitoring import totals
from store.monitoring import totals as stored
from tests.monitoring import agent_with_rules, call, fail_in_version_2, rate, steps
from tests.stack import ok
from tests.traffic import conversation, found, new_agent, send


def counts(api, agent_id, version, *names):
    runs = steps(api, agent_id)[version]["runs"]
    return [runs[name] for name in names]


async def test_totals_follow_late_spans_and_feedback_and_outlive_the_runs(api, backend):
    agent_id = agent_with_rules(api)
    sent = [call(agent_id, 1, user=f"person-{n % 2}@example.com") for n in range(8)]

    def deliver(each):
        send(api, [each])
        rate(api, agent_id, each, False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(deliver, sent * 2))
    await totals.fold(backend)
    rate(api, agent_id, sent[0], True)
    send(api, [call(agent_id, 1, "More.", error="Down.", trace_id=sent[1]["traceId"], number=2)])
    send(api, [call(agent_id, None)])

    before = steps(api, agent_id)[1]["runs"]
    assert [before[name] for name in ("total", "completed", "failed", "rated", "bad")] == [8, 7, 1, 8, 7]
    runs = found(api, agent_id, version=1)
    assert before["cost"] == pytest.approx(sum(run["usage"]["cost"] for run in runs))
    assert before["mean_latency_ms"] == sum(run["latency_ms"] for run in runs) / 8
    assert ok(api.get(f"/agents/{agent_id}/evolution"))["runs_without_version"]["total"] == 1

    for run in runs:
        assert api.delete(f"/agents/{agent_id}/runs/{run['id']}").is_success
    deliver(sent[2])
    send(api, [call(agent_id, 1, "Late.", trace_id=sent[3]["traceId"], number=2)])
    assert found(api, agent_id, version=1) == []
    await asyncio.gather(totals.fold(backend), totals.fold(backend))
    assert steps(api, agent_id)[1]["runs"] == before
    async with backend.reading() as tx:
        tallies = (await stored.tallies(tx, [agent_id]))[agent_id, None, 1]
    assert (poll(tallies["feedback"]), poll(tallies["errors"])) == ((2, 7 / 8), (2, 1 / 8))


def test_a_run_that_turns_out_to_be_another_agents_moves_to_its_totals(api):
    (recognised, prompt), named = new_agent(api), api.new_agent()
    *calls, root = conversation(prompt, root={"gen_ai.agent.id": named})
    send(api, calls)
    assert counts(api, recognised, 1, "total") == [1]
    send(api, [root])
    for agent_id in recognised, named:
        whole = ok(api.get(f"/agents/{agent_id}/evolution"))
        counted = whole["versions"][0]["runs"]["total"] + whole["runs_without_version"]["total"]
        assert counted == len(found(api, agent_id))


async def test_a_worse_version_is_flagged_once_and_only_for_those_who_see_its_runs(api, stack, backend):
    ours, theirs = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    agent_id = agent_with_rules(api)
    api.edit(agent_id, description="Answers quickly.")
    # One user's many failures are one vote.
    send(theirs, [call(agent_id, version) for version in (1, 2) for _ in range(40)])
    send(theirs, [call(agent_id, 2, user="unlucky", error="Down.") for _ in range(60)])
    for _ in range(2):
        fail_in_version_2(ours, agent_id)
        await totals.fold(backend)

    def told(user):
        return user.every("/events", "events", agent_id=agent_id, type="agent.production.worse")

    [flag], [event] = steps(ours, agent_id)[2]["flags"], told(ours)
    assert (flag["measure"], flag["against"], flag["earlier_rate"]) == ("errors", 1, 0)
    assert flag["rate"] == event["data"]["rate"] == pytest.approx(0.75, abs=0.02)
    assert (steps(theirs, agent_id)[2]["flags"], told(theirs), len(told(api))) == ([], [], 1)
    assert [counts(each, agent_id, 2, "total") for each in (ours, theirs, api)] == [[120], [100], [220]]
    shown = stack.cli("agent", "evolution", agent_id, "--text", token=ours.token).stdout
    assert "version 2 does worse than 1 on errors" in shown
    assert "no controlled experiment" in shown
