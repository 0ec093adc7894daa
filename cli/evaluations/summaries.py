"""An evaluation and its results, as text."""

from collections.abc import Iterator

from cli.client import Client, Json, path
from cli.judges.agreement import agreement_lines
from cli.output import interval, lines_of, percent
from cli.verdicts import comparisons

FOLLOW_UPS = {"drift_check": "Against its last evaluation", "comparison": "Verdict"}
_FAILURES_SHOWN = 10
_TAGS_SHOWN = 10
_CONVERSATION_LINES = 12
_DEFECTS = {
    "cut_off": "cut off by the token limit (raise max_tokens)",
    "empty": "empty answer",
    "turn_limit": "out of turns",
    "tool_call": "no answer",
}


def _costs(run: Json) -> str:
    if run["usage"]["cost"] is None:
        return ""
    from domain.evaluations.usage import Usage

    own, judges = Usage(**run["agent_usage"]), Usage(**run["judge_usage"])
    return f", the agent's cost {own.cost_text}" + (
        f", the judge's {judges.cost_text}" if judges.calls else ""
    )


def _pass_k(run: Json) -> str:
    chances = ", ".join(f"{percent(chance)} for {k}" for k, chance in enumerate(run["pass_k"], 1))
    return f"  The chance that k tries of a case all pass: {chances}"


def summary(client: Client, run: Json) -> str:
    model = comparisons.answered_by(run)
    heading = f"Evaluation {run['id']} of version {run['agent_version']}{model}: {run['status']}"
    if not (run["passed"] or run["failed"] or run["errors"]):
        return lines_of(heading, run["error"])
    usage, rate = run["usage"], percent(run["pass_rate"]) + interval(run, "95% interval ")
    return lines_of(
        heading,
        run["error"],
        "  {passed} passed, {failed} failed, {errors} errors of {total}".format_map(run),
        run["pass_rate"] is not None
        and f"  Pass rate {rate}" + (" of the graded cases only" if run["errors"] else ""),
        run["pass_k"] and _pass_k(run),
        run["skipped_checks"] and f"  {run['skipped_checks']} checks were left out by the import",
        usage["calls"]
        and f"  {usage['calls']} calls, {usage['input_tokens'] + usage['output_tokens']} tokens{_costs(run)}",
        *_tag_lines(client, run),
        *agreement_lines(run),
        *_failure_lines(client, run),
        *(comparisons.describe(run[each], title) for each, title in FOLLOW_UPS.items() if run[each]),
    )


def _route(run: Json, part: str) -> str:
    return path("agents", run["agent_id"], "evaluations", run["id"], part)


def rate_of(tag: Json) -> str:
    return percent(tag["pass_rate"]) + interval(tag)


def _tag_lines(client: Client, run: Json) -> list[str]:
    found = client.get(_route(run, "tags"))
    lines = [
        f"  Tag {each['tag']}: {rate_of(each)}, {each['failed']} failed, {each['errors']} errors"
        for each in found["tags"][:_TAGS_SHOWN]
    ]
    more = len(found["tags"]) + found["left_out"] - len(lines)
    return [*lines, f"  {more} more tags: see `agent eval-tags`"] if more else lines


def _failure_lines(client: Client, run: Json) -> Iterator[str]:
    route = _route(run, "cases")
    for status, count in (("failed", run["failed"]), ("error", run["errors"])):
        for result in client.each(route, "cases", _FAILURES_SHOWN, status=status) if count else ():
            yield f"  {status}: {result['name']}: {why(result)}"
            yield from _conversation(result)
        if count > _FAILURES_SHOWN:
            command = f"evaluable agent eval-cases {run['agent_id']} {run['id']} --status {status}"
            yield f"  {count - _FAILURES_SHOWN} more: {command}"


def _conversation(result: Json) -> list[str]:
    if not result["conversation"]:
        return []
    from domain.evaluations.reports import conversation_lines
    from domain.evaluations.results import Answer

    lines = conversation_lines(Answer.model_validate(result), _CONVERSATION_LINES)
    if result["answer"]:
        lines.append(f"answer: {result['answer'][:300]}")
    return [f"      {' '.join(line.split())}" for line in lines]


def _failed_check(check: Json) -> str:
    if check["type"] in ("expect", "only", "never"):
        from domain.evaluations.excerpts import call_faults
        from domain.suites.checks import CheckResult

        return "; ".join(call_faults(CheckResult(**check)))
    return f"{check['type']} {check['reason'] or check['value'] or ''}".strip()


def why(result: Json) -> str:
    causes = [
        result["error"],
        _DEFECTS.get(result["defect"]),
        *(f"called the tool {call['name']}" for call in result["tool_calls"]),
        *(f"missed “{phrase}”" for phrase in result["missed"]),
        *(f"unexpected “{phrase}”" for phrase in result["unexpected"]),
        *(_failed_check(check) for check in result["checks"] if not check["passed"]),
        *(f"no mock answered {tool}" for tool in result["unmocked"]),
        result["run_id"] and f"run {result['run_id']}",
    ]
    return "; ".join(cause for cause in causes if cause)
