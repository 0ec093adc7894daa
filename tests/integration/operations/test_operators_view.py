"""What an operator finds in Temporal's own UI, in a browser."""

import json
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from tests.browser.chromium import launch_options
from tests.runs import finished
from tests.scripted_model import refusal
from tests.stack import cases


@pytest.fixture(scope="module")
async def page(stack):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(**launch_options())
        page = await browser.new_page(base_url=f"{stack.temporal_ui}/namespaces/default/")
        page.set_default_timeout(60_000)
        yield page
        await browser.close()


async def metadata(page, stack, workflow_id):
    """The summary and the current details, which the UI shows in frames of their own."""
    run_id = (await (await stack.temporal()).get_workflow_handle(workflow_id).describe()).run_id
    await page.goto(f"workflows/{workflow_id}/{run_id}/user-metadata")
    return [page.frame_locator("iframe").nth(index).locator("body") for index in (0, -1)]


async def test_an_evaluation_is_found_by_its_agent_and_says_how_it_ended(page, stack, api, model):
    agent_id = api.new_agent(cases(3), model=model.script(lambda call: refusal(401)))
    evaluation = api.evaluate(agent_id)
    await page.goto("workflows?query=" + quote(f'AgentId="{agent_id}" AND AgentVersion=1'))
    await page.get_by_role("link", name=evaluation["workflow_id"]).click()
    await expect(page.get_by_text("evaluate_case • Case 1")).to_be_visible(timeout=60_000)

    summary, details = await metadata(page, stack, evaluation["workflow_id"])
    await expect(summary).to_contain_text(f"Evaluate version 1 of {agent_id} on 3 cases", timeout=60_000)
    await expect(details).to_contain_text("Ended as failed.", timeout=60_000)


async def test_a_review_says_how_to_read_and_to_decide_it(page, stack, api):
    proposal = api.propose(api.new_agent())
    handle = (await stack.temporal()).get_workflow_handle(proposal["workflow_id"])
    async for event in handle.fetch_history_events(wait_new_event=True):
        if event.HasField("activity_task_completed_event_attributes"):
            break
    _, details = await metadata(page, stack, proposal["workflow_id"])
    await expect(details).to_contain_text('{"decided_by": "SUBJECT"', timeout=60_000)
    command = (await details.inner_text()).partition("evaluable ")[2].split()
    assert json.loads(stack.cli(*command).stdout)["id"] == proposal["id"]


async def test_a_completed_runs_history_does_not_say_that_it_ran_out_of_turns(stack, api):
    handle = (await stack.temporal()).get_workflow_handle(finished(api, api.new_agent())["workflow_id"])
    await handle.result()
    scheduled = [
        event.activity_task_scheduled_event_attributes async for event in handle.fetch_history_events()
    ]
    timeouts = {
        each.activity_type.name: each.start_to_close_timeout.seconds for each in scheduled if each.activity_id
    }
    assert timeouts == {"begin_run": 900, "take_turn": 7200, "clean_up_run": 900}
    assert "turn_limit" not in "".join(map(str, scheduled))
