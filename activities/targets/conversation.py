from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from activities.batching import LINGER_SECONDS, Batcher
from activities.llm.faults import ProviderGone, ProviderRefused
from activities.seams import Context, Target
from activities.simulated_user import users_turn
from activities.targets.offered_tools import OfferedTools
from domain import limits
from domain.base import replace
from domain.errors import DatabaseUnavailable, Refusal
from domain.evaluations.conversations import Step, calls_made, check_size, mocked_result, reported_steps
from domain.evaluations.providers import CallContext
from domain.evaluations.replies import Reply
from domain.evaluations.results import OUT_OF_TURNS, Answer, Grade, Output, Result, request_digest, unmeasured
from domain.runs.transcripts import NewEntry, model_messages, opening
from domain.suites.calls import Mocks
from domain.suites.cases import Case, as_messages
from domain.suites.users import User
from domain.verdicts.wording import inert_line
from services.evaluations import samples


class Conversation(Target):
    """Model calls, with mocks for their tools, until the user has no more to say. Most cases take one."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._variant = context.plan.variant
        self._settings = self._variant.settings
        self._tools = OfferedTools(context)
        self._lookups = Batcher(self._look_up, LINGER_SECONDS)

    def takes(self, case: Case) -> bool:
        return case.kind == "answer" or self.context.evaluation.kind == "external"

    async def produce(self, case: Case, result: Result) -> Output:
        if result.answer is not None:
            return Output(result)
        line = inert_line(self.context.evaluation.wording_seed, result)
        start = opening(self._variant, case.vars, as_messages(case.input), last_line=line)
        tools = [tool.as_offered() for tool in await self._tools.of(case)]
        result = replace(result, request_digest=self._digest(case, start, tools, result.repeat))
        stored = await self._lookups.submit(result.request_digest) if self.context.evaluation.reuse else None
        if stored and not unmeasured(case, stored):
            return Output(self._reusing(case, stored, result))
        try:
            while (result := await self._go_on(case, start, tools, result)).answer is None:
                check_size(result.conversation)
                await self.context.save(result)
        except (ProviderRefused, ProviderGone, DatabaseUnavailable):
            raise
        except Refusal as refusal:
            result = replace(result, status="error", error=refusal.message)
        return Output(
            replace(result, conversation=[replace(step, echo=None) for step in result.conversation])
        )

    async def _go_on(
        self, case: Case, start: list[NewEntry], tools: Sequence[dict[str, Any]], result: Result
    ) -> Result:
        """At most one model call further. The result has an `answer` once the conversation is over."""
        steps = result.conversation
        if case.user and steps and steps[-1].role == "assistant":
            return await self._hear_user(case.user, start, result)
        about = CallContext(agent_id=self._variant.agent_id, version=self._variant.version, vars=case.vars)
        messages = model_messages([*start, *steps], self._variant.capabilities)
        request = self.context.request("evaluation", self._settings, messages)
        reply = await self.context.models.ask(replace(request, tools=tools, context=about))
        result = replace(result.charged_for(reply), conversation=[*steps, *reported_steps(reply)])
        ended = replace(
            result, answer=reply.text, tool_calls=reply.tool_calls, finish_reason=reply.finish_reason
        )
        if ended.defect == "cut_off" or not (tools and reply.tool_calls):
            awaits_user = not ended.defect and case.user and case.user.may_go_on(result.conversation)
            return _with(result, Step(role="assistant", content=reply.text)) if awaits_user else ended
        if _turns_since_the_user(steps) + 1 >= self._variant.max_turns:
            return replace(ended, finish_reason=OUT_OF_TURNS)
        return _with(result, *_mocked_turn(case, steps, reply))

    async def _hear_user(self, user: User, start: list[NewEntry], result: Result) -> Result:
        context, (*earlier, last) = self.context, result.conversation
        # The judge's model plays a user, so that two agents' models meet the same one.
        request = partial(context.request, "judge", context.evaluation.judge)
        message, used = await users_turn(user, start, result.conversation, context.models, request)
        result = replace(result, usage=result.usage + used)
        if message is None:
            return replace(result, conversation=earlier, answer=last.content, finish_reason="stop")
        return _with(result, Step(role="user", content=message))

    def _digest(self, case: Case, start: list[NewEntry], tools: Sequence[object], repeat: int) -> str:
        variant, simulator = self._variant, case.user and case.user.goal and self.context.judge_digest
        more = (tools, case.mocks, case.user, variant.max_turns, simulator) if tools or case.user else ()
        return request_digest(variant, model_messages(start, variant.capabilities), case, repeat, *more)

    def _reusing(self, case: Case, stored: Result, blank: Result) -> Result:
        """The stored answer, and its grade too if the case and the judge are the same."""
        is_same_grading = (stored.case_id, stored.judge_digest) == (
            blank.case_id,
            self.context.grading_digest(case),
        )
        keeps_grade = is_same_grading and stored.status != "error"
        kept = [*Answer.model_fields, *(Grade.model_fields if keeps_grade else ())]
        return replace(blank, reused=True, **{name: getattr(stored, name) for name in kept})

    async def _look_up(self, request_digests: list[str | None]) -> list[Result | None]:
        async with self.context.backend.reading() as tx:
            found = await samples.latest_answers(tx, request_digests)
        return [found.get(each) for each in request_digests]


def _with(result: Result, *steps: Step) -> Result:
    return replace(result, conversation=[*result.conversation, *steps])


def _turns_since_the_user(steps: Sequence[Step]) -> int:
    recent = takewhile(lambda step: step.role != "user", reversed(steps))
    return sum(step.role == "assistant" and not step.reported for step in recent)


def _mocked_turn(case: Case, earlier: Sequence[Step], reply: Reply) -> list[Step]:
    mocks = Mocks(case.mocks, calls_made([step for step in earlier if not step.reported]))
    # This many already make the conversation too long, so the rest need no mocks.
    calls = reply.tool_calls[: limits.STEPS]
    asked = Step(role="assistant", content=reply.text, tool_calls=calls, echo=reply.echo)
    return [asked, *(mocked_result(call, mocks) for call in calls)]
