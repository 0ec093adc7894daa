from activities.llm.faults import CallFailed
from activities.llm.structured import ask_for
from activities.seams import Grader
from domain.base import replace, storable
from domain.evaluations.judge import SCHEMA, JudgeReply, judge_messages
from domain.evaluations.results import Output, Result
from domain.messages import phrase
from domain.suites.cases import Case
from domain.suites.checks import JUDGED_CHECKS, check_result


class Judge(Grader):
    """Asks a model whether the answer meets each rubric, and agrees with each reference."""

    def is_due(self, case: Case, result: Result) -> bool:
        return bool(case.checks_of(*JUDGED_CHECKS)) and not result.defect

    async def grade(self, case: Case, output: Output) -> Result:
        context, result = self.context, output.result
        done = sum(check.type in JUDGED_CHECKS for check in result.checks)
        for check in case.judged_checks[done:]:
            # So that a retry pays neither for the answer again, nor for the earlier checks.
            await context.save(result)
            request = context.request(
                "judge",
                context.evaluation.judge,
                judge_messages(check, case, result.answer or "", result.conversation),
            )
            try:
                reply, used = await ask_for(JudgeReply, context.models, replace(request, schema=SCHEMA))
            except CallFailed as error:
                raise type(error)(phrase("Judge: {cause}"), cause=error) from None
            checked = check_result(check, reply.verdict == "pass", storable(reply.reason))
            result = replace(result.with_checks([checked]), usage=result.usage + used)
        return result
