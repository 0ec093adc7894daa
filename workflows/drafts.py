from temporalio import workflow

from domain.agents.drafts import BEGIN_DRAFT, DRAFT_AGENT, WRITE_DRAFT, Draft, DraftAgentInput
from workflows.common import execute, label


@workflow.defn(name=DRAFT_AGENT)
class DraftAgent:
    @workflow.run
    async def run(self, request: DraftAgentInput) -> Draft:
        draft_id = request.draft_id or await execute(BEGIN_DRAFT, request, "Record the request")
        if request.agent_id and not request.draft_id:
            label(request.agent_id, None)
        workflow.set_current_details("Waiting for the model.")
        draft = await execute(WRITE_DRAFT, draft_id, "Ask the model for a draft")
        workflow.set_current_details(f"The draft is {draft.status}.")
        return draft
