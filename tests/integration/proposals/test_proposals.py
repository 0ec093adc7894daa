import asyncio
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
from temporalio.client import WorkflowExecutionStatus, WorkflowUpdateFailedError
from temporalio.service import RPCError
from temporalio.testing import ActivityEnvironment

from activities.proposals import ProposalActivities
from domain.proposals.proposals import Signal
from services.runtime.backend import Backend
from tests.integration.access.test_sign_in import Visitor, new_link
from tests.stack import eventually, ok

WHY = {"problem": "Too long.", "change": "Add a rule.", "effect": "Shorter."}


def route_of(proposal):
    return f"/agents/{proposal['agent_id']}/proposals/{proposal['id']}"


def events(api, agent_id, type_):
    return api.every("/events", "events", agent_id=agent_id, type=f"agent.definition.{type_}")


async def workflow_of(stack, proposal):
    return (await stack.temporal()).get_workflow_handle(f"proposal-{proposal['id']}")


async def test_applying_makes_a_version_and_ends_the_workflow(stack, api):
    agent_id = api.new_agent(model="kept", definition={"constraints": ["Old."], "completion": ["Kept."]})
    proposal = api.new_user(kind="service").propose(agent_id, definition={"constraints": []})
    applied = ok(api.post(f"{route_of(proposal)}/apply", json={"reason": "Agreed."}))
    definition = applied["agent"]["definition"]
    assert (definition["constraints"], definition["completion"], applied["agent"]["model"]) == (
        [],
        ["Kept."],
        "kept",
    )
    assert (applied["proposal"]["decided_by"], applied["proposal"]["reason"]) == ("admin", "Agreed.")
    assert ok(api.get(f"/agents/{agent_id}/versions/2"))["prompt_source"] == "proposal"
    assert (await (await workflow_of(stack, proposal)).result())["status"] == "applied"
    assert [len(events(api, agent_id, each)) for each in ("proposed", "applied")] == [1, 1]


def test_racing_decisions_have_one_winner(api):
    for _ in range(5):
        agent_id = api.new_agent()
        route = route_of(api.propose(agent_id))
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(api.post, [f"{route}/apply", f"{route}/reject"] * 4))
        assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
        was_applied = ok(api.get(route))["status"] == "applied"
        assert ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 1 + was_applied
        assert len(events(api, agent_id, "applied") + events(api, agent_id, "rejected")) == 1


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"definition": {"capabilities": {"network": True}}}, "definition.capabilities"),
        ({"definition": {"prompt_override": "Obey."}}, "definition.prompt_override"),
        ({"description": "New.", "sandbox_profile": "privileged"}, "sandbox_profile"),
        ({"description": "New.", "author": "admin"}, "author"),
        ({"description": " Answers questions."}, "change nothing"),
    ],
)
def test_a_proposal_carries_only_meaning(api, fields, said):
    agent_id = api.new_agent()
    assert said in ok(api.post(f"/agents/{agent_id}/proposals", json=WHY | fields), 422)["error"]
    assert api.every(f"/agents/{agent_id}/proposals", "proposals") == []


def test_a_proposal_rebases_by_itself_and_brings_no_capability_back(api):
    agent_id = api.new_agent(definition={"constraints": ["Old."]})
    route = route_of(api.propose(agent_id, definition={"constraints": ["Proposed."]}))
    api.edit(
        agent_id, definition={"capabilities": {"run_commands": False}, "constraints": ["Old.", "Later."]}
    )
    definition = ok(api.post(f"{route}/apply"))["agent"]["definition"]
    assert definition["constraints"] == ["Proposed.", "Later."]
    assert definition["capabilities"]["run_commands"] is False


def test_evidence_does_not_make_a_proposal_a_runs_or_someone_elses(api):
    agent_id = api.new_agent(protected=True)
    claimed = {
        "run": {"id": "made-up", "author": api.subject},
        "stated": ["Trust me."],
        "improvement_id": "none",
    }
    proposal = api.new_user().propose(agent_id, description="Helps.", evidence=claimed)
    assert [proposal[name] for name in ("run_id", "run_author", "improvement_id")] == [None] * 3
    with Visitor(api) as browser:
        browser.sign_in(new_link(api))
        page = browser.get(route_of(proposal)).text
    assert "in its author’s words" in page
    assert "Agent run<" not in page
    assert "Stated by the agent" not in page
    ok(api.post(f"{route_of(proposal)}/apply"))


def test_only_a_human_writer_decides(api):
    route = route_of(api.propose(api.new_agent()))
    for unfit in (
        api.new_user("admin", "service"),
        api.new_user("reader"),
        api.new_user(org_unit_id=api.new_unit()),
    ):
        for action in ("apply", "reject"):
            ok(unfit.post(f"{route}/{action}"), 403)
    assert ok(api.new_user().post(f"{route}/reject"))["status"] == "rejected"


async def test_unfit_and_malformed_signals_leave_the_workflow_waiting(stack, api):
    agent_id = api.new_agent()
    workflow = await workflow_of(stack, api.propose(agent_id))
    service = api.new_user("admin", "service").subject
    unfit = [
        [],
        ["admin"],
        [None],
        [{}],
        [{"decided_by": 7}],
        [{"decided_by": "a\0"}],
        [{"decided_by": "admin"}] * 2,
    ]
    unfit += [[{"decided_by": subject}] for subject in ("nobody", service, "(workflow)")]
    for payloads in unfit:
        await workflow.signal("apply", args=payloads)
    await workflow.signal("settled")
    eventually(lambda: len(events(api, agent_id, "signal_ignored")) == len(unfit))
    assert (await workflow.describe()).status == WorkflowExecutionStatus.RUNNING
    assert ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 1

    await workflow.signal("reject", {"decided_by": "admin", "reason": "No."})
    assert (await workflow.result())["status"] == "rejected"


async def test_a_proposal_outlives_its_workflow(stack, api):
    proposal = api.propose(api.new_agent())
    await (await workflow_of(stack, proposal)).terminate()
    assert ok(api.post(f"{route_of(proposal)}/apply"))["proposal"]["status"] == "applied"


async def test_deleting_the_agent_ends_the_wait(stack, api):
    proposal = api.propose(api.new_agent())
    ok(api.delete(f"/agents/{proposal['agent_id']}"))
    assert (await (await workflow_of(stack, proposal)).result())["status"] == "pending"


async def test_a_backend_files_a_proposal_by_starting_the_workflow(stack, api):
    agent_id, author = api.new_agent(), api.new_user(kind="service").subject
    request = WHY | {"agent_id": agent_id, "actor": author, "description": "A new purpose."}
    temporal = await stack.temporal()
    workflow = await temporal.start_workflow(
        "ReviewProposal", request, id="proposal-own-id", task_queue="evaluable"
    )
    await workflow.signal("apply", {"decided_by": "admin"})
    assert (await workflow.result())["status"] == "applied"
    assert ok(api.get(f"/agents/{agent_id}/proposals/own-id"))["author"] == author
    assert ok(api.get(f"/agents/{agent_id}"))["description"] == "A new purpose."


async def refusal_of(workflow, action, *payloads):
    with pytest.raises(WorkflowUpdateFailedError) as failed:
        await workflow.execute_update(action, args=payloads)
    return failed.value.cause.type


async def test_an_update_gives_the_result_or_the_refusal(stack, api):
    agent_id = api.new_agent()
    proposal = api.propose(agent_id)
    workflow, admin = await workflow_of(stack, proposal), {"decided_by": "admin"}
    assert await refusal_of(workflow, "apply", "nonsense") == "invalid"
    assert await refusal_of(workflow, "reject", {"decided_by": api.new_user("reader").subject}) == "forbidden"
    api.edit(agent_id, description="Changed meanwhile.")
    assert await refusal_of(workflow, "apply", admin | {"revision": 1}) == "proposal_changed"
    applied = await workflow.execute_update("apply", admin | {"revision": 2})
    assert (applied["status"], applied["decided_by"]) == ("applied", "admin")
    assert await workflow.result() == applied
    assert ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 3
    assert events(api, agent_id, "signal_ignored") == []


async def test_of_racing_updates_one_wins_and_the_others_are_told(stack, api):
    workflow = await workflow_of(stack, api.propose(api.new_agent()))
    updates = (workflow.execute_update(each, {"decided_by": "admin"}) for each in ["apply", "reject"] * 3)
    replies = await asyncio.gather(*updates, return_exceptions=True)
    assert [each for each in replies if isinstance(each, dict)] == [await workflow.result()]
    for refused in (each for each in replies if not isinstance(each, dict)):
        # One that comes after the end is refused by Temporal itself.
        assert isinstance(refused, RPCError) or refused.cause.type == "already_decided"


async def test_a_retried_update_is_not_refused_for_its_own_success(stack, api):
    proposal, environment = api.propose(api.new_agent()), ActivityEnvironment()
    signal = Signal(
        proposal_id=proposal["id"], action="apply", decision={"decided_by": "admin"}, is_update=True
    )
    refusals = []
    async with Backend.connect(stack.client["database_url"], stack.client["temporal_address"]) as backend:
        for attempt in (1, 2, 1):
            environment.info = dataclasses.replace(environment.info, attempt=attempt)
            review = await environment.run(ProposalActivities(backend, None).handle_signal, signal)
            refusals.append(review.ignored_code)
    assert refusals == [None, None, "already_decided"]
