"""An evaluation's results as a file, in parts, so that a large one can be streamed."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from domain.base import clip
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.excerpts import call_faults, excerpt
from domain.evaluations.replies import CUT_OFF
from domain.evaluations.results import Answer, ResultStatus, ResultWithCase
from domain.evaluations.tags import TagBreakdown
from domain.suites.calls import CALL_CHECKS
from domain.suites.checks import CheckResult

ReportFormat = Literal["json", "csv", "junit", "markdown"]


class ReportFile(NamedTuple):
    media_type: str
    extension: str


REPORT_FILES: dict[ReportFormat, ReportFile] = {
    "json": ReportFile("application/json", "json"),
    "csv": ReportFile("text/csv; charset=utf-8", "csv"),
    "junit": ReportFile("application/xml", "xml"),
    "markdown": ReportFile("text/markdown; charset=utf-8", "md"),
}
_DEFECTS = {
    "empty": "The answer is empty.",
    "cut_off": CUT_OFF,
    "tool_call": "The model called a tool instead of answering.",
    "turn_limit": "The agent used up its turns without answering.",
}
# XML cannot hold these even when escaped, and a terminal would obey some of them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_CONVERSATION_LINES = 40
_LINE_CHARACTERS = 300
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


class Each(NamedTuple):
    """A part that is written for every result, or for those with one status."""

    render: Callable[[ResultWithCase], str]
    status: ResultStatus | None = None
    separator: str = ""


Parts = list[str | Each]


def report_parts(evaluation: Evaluation, format: ReportFormat, by_tag: TagBreakdown) -> Parts:
    if format == "csv":
        return _csv(evaluation)
    return {"json": _json, "junit": _junit, "markdown": _markdown}[format](evaluation, by_tag)


def reasons(result: ResultWithCase) -> list[str]:
    """Why a result is not a pass."""
    if result.status == "error":
        return [result.error or "It could not be graded."]
    return [
        *([_DEFECTS[result.defect]] if result.defect else []),
        *(f"called: {clip(f'{call.name} {call.arguments}', 200)}" for call in result.tool_calls),
        *(f"missed: {phrase}" for phrase in result.missed),
        *(f"unexpected: {phrase}" for phrase in result.unexpected),
        *(line for check in result.checks if not check.passed for line in _check_faults(check)),
        *(f"no mock answered: {tool}" for tool in result.unmocked if result.status == "failed"),
    ]


def conversation_lines(result: Answer, most: int = _CONVERSATION_LINES) -> list[str]:
    return [str(line) for line in excerpt(result.conversation, most, _LINE_CHARACTERS)]


def _check_faults(check: CheckResult) -> list[str]:
    if check.type in CALL_CHECKS:
        return call_faults(check)
    text = f"not {check.type}" if check.negate else check.type
    if check.value is not None:
        text += f" {clip(json.dumps(check.value, ensure_ascii=False), 200)}"
    return [f"{text}: {check.reason}" if check.reason else text]


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _title(result: ResultWithCase) -> str:
    return f"{result.name} (repeat {result.repeat + 1})" if result.repeat else result.name


def _stopped(evaluation: Evaluation) -> str | None:
    """Why the results may be only a part of the suite."""
    if evaluation.status not in ("failed", "cancelled"):
        return None
    counts = f"{evaluation.done} of {evaluation.total}"
    return f"The evaluation ended as {evaluation.status} after {counts}. {evaluation.error or ''}".strip()


def _json(evaluation: Evaluation, by_tag: TagBreakdown) -> Parts:
    return [
        f'{{"evaluation": {evaluation.model_dump_json()},\n',
        f'"by_tag": {by_tag.model_dump_json()},\n"cases": [\n',
        Each(ResultWithCase.model_dump_json, separator=",\n"),
        "\n]}\n",
    ]


def _csv_line(cells: Sequence[object]) -> str:
    texts = ["" if cell is None else _visible(str(cell)) for cell in cells]
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(f"'{t}" if _FORMULA.match(t) else t for t in texts)
    return line.getvalue()


def _csv(evaluation: Evaluation) -> Parts:
    columns: dict[str, Callable[[ResultWithCase], object]] = {
        "name": lambda result: result.name,
        "repeat": lambda result: result.repeat + 1,
        "status": lambda result: result.status,
        "input": lambda result: result.case.question,
        "answer": lambda result: result.answer,
        "failures": lambda result: "\n".join(reasons(result)) if result.status == "failed" else "",
        "error": lambda result: result.error,
        "skipped_checks": lambda result: "\n".join(result.case.skipped_checks),
        "tags": lambda result: "\n".join(result.case.tags),
        "finish_reason": lambda result: result.finish_reason,
        "latency_ms": lambda result: result.latency_ms,
        "conversation": lambda result: "\n".join(conversation_lines(result)),
        "expected": lambda result: "\n".join(result.case.expected_answers),
        "cost": lambda result: result.cost,
    }
    parts: Parts = [
        "\ufeff" + _csv_line(list(columns)),
        Each(lambda result: _csv_line([cell(result) for cell in columns.values()])),
    ]
    if stopped := _stopped(evaluation):
        row = {"name": "(evaluation)", "status": "error", "error": stopped}
        parts.append(_csv_line([row.get(column) for column in columns]))
    return parts


def _xml(element: Element) -> str:
    return _visible(tostring(element, encoding="unicode", short_empty_elements=False)) + "\n"


def _junit(evaluation: Evaluation, by_tag: TagBreakdown) -> Parts:
    def testcase(result: ResultWithCase) -> str:
        seconds = f"{(result.latency_ms or 0) / 1000:.3f}"
        case = Element("testcase", name=_title(result), classname=evaluation.agent_id, time=seconds)
        if result.status != "passed":
            why = reasons(result)
            fault = SubElement(
                case, "error" if result.status == "error" else "failure", message="; ".join(why)
            )
            said = f"input: {result.case.question}", *conversation_lines(result)
            expected = (f"expected: {each}" for each in result.case.expected_answers)
            fault.text = "\n".join([*why, *said, f"answer: {result.answer or ''}", *expected])
        if skipped := result.case.skipped_checks:
            SubElement(case, "system-out").text = "\n".join(f"skipped check: {each}" for each in skipped)
        return _xml(case)

    # CI servers show only test cases, so what concerns the whole evaluation is given as one.
    notices = {}
    if stopped := _stopped(evaluation):
        notices["error"] = "(evaluation)", stopped
    if evaluation.skipped_checks:
        notices["skipped"] = "(skipped checks)", f"Checks left out on import: {evaluation.skipped_checks}."
    counts = {
        "name": evaluation.agent_id,
        "tests": evaluation.done + len(notices),
        "failures": evaluation.failed,
        "errors": evaluation.errors + ("error" in notices),
        "skipped": int("skipped" in notices),
        "timestamp": evaluation.created_at.strftime("%Y-%m-%dT%H:%M:%S"),
    }
    suite = Element("testsuite", {name: str(value) for name, value in counts.items()})
    properties = SubElement(suite, "properties")
    for name in ("id", "kind", "status", "agent_version", "model", "suite_revision"):
        SubElement(properties, "property", name=name, value=str(getattr(evaluation, name) or ""))
    for name, used in (("agent_cost", evaluation.agent_usage), ("judge_cost", evaluation.judge_usage)):
        SubElement(properties, "property", name=name, value=used.cost_text)
    for each in by_tag.tags:
        found = f"{each.passed} passed, {each.failed} failed, {each.errors} errors"
        SubElement(properties, "property", name=f"tag:{each.tag}", value=found)
    if by_tag.left_out:
        SubElement(properties, "property", name="tags_left_out", value=str(by_tag.left_out))
    for tag, (name, message) in notices.items():
        SubElement(
            SubElement(suite, "testcase", name=name, classname=evaluation.agent_id), tag, message=message
        )
    opening = _xml(suite).removesuffix("</testsuite>\n")
    return [
        f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites>\n{opening}\n',
        Each(testcase),
        "</testsuite>\n</testsuites>\n",
    ]


def fence_for(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def pass_rate_text(rate: float | None, interval: tuple[float, float] | None) -> str:
    text = "none" if rate is None else f"{rate:.1%}"
    return text + " ({:.1%} to {:.1%})".format(*interval) if interval else text


def code_span(text: str) -> str:
    """A code span, in which Markdown shows no link, image, mention or HTML."""
    text = _visible(" ".join(clip(text, 500).split())) or "(empty)"
    fence = fence_for(text)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def markdown_fault(result: ResultWithCase, most_lines: int = _CONVERSATION_LINES) -> str:
    lines = [code_span(reason) for reason in reasons(result)]
    if result.answer is not None:
        lines.append(f"Answer: {code_span(result.answer)}")
    if expected := result.case.expected_answers:
        lines.append(f"Expected: {code_span(' | '.join(expected))}")
    if said := conversation_lines(result, most_lines):
        nested = "".join(f"\n    - {code_span(line)}" for line in [f"input: {result.case.question}", *said])
        lines.append(f"Conversation:{nested}")
    return f"- {code_span(_title(result))}\n" + "".join(f"  - {line}\n" for line in lines)


def _markdown_skipped(result: ResultWithCase) -> str:
    skipped = [] if result.repeat else result.case.skipped_checks
    return "".join(f"- {code_span(result.name)}: {code_span(check)}\n" for check in skipped)


def _markdown_tags(by_tag: TagBreakdown) -> str:
    lines = [
        "\n## By tag\n",
        "| Tag | Pass rate (95% interval) | Passed | Failed | Errors |",
        "|---" * 5 + "|",
    ]
    for each in by_tag.tags:
        # A bar ends a cell even inside a code span.
        tag, rate = code_span(each.tag).replace("|", "\\|"), pass_rate_text(each.pass_rate, each.interval)
        lines.append(f"| {tag} | {rate} | {each.passed} | {each.failed} | {each.errors} |")
    if by_tag.left_out:
        lines.append(f"\nSmaller tags left out: {by_tag.left_out}.")
    return "\n".join(lines) + "\n"


def _markdown(evaluation: Evaluation, by_tag: TagBreakdown) -> Parts:
    rate = pass_rate_text(evaluation.pass_rate, evaluation.interval)
    subject = f"version {evaluation.agent_version}" if evaluation.agent_version else "an unsaved change"
    source = "Answers produced elsewhere, model" if evaluation.kind == "external" else "Model"
    parts: Parts = [
        f"# Evaluation of {code_span(evaluation.agent_id)}, {subject}\n\n"
        f"{source}: {code_span(evaluation.model or 'unknown')}. Evaluation: {code_span(evaluation.id)}.\n\n",
        f"{code_span(stopped)}\n\n" if (stopped := _stopped(evaluation)) else "",
        "| Status | Pass rate (95% interval) | Passed | Failed | Errors | Skipped checks |\n"
        "|---|---|---|---|---|---|\n"
        f"| {evaluation.status} | {rate} | {evaluation.passed} | {evaluation.failed} | {evaluation.errors} "
        f"| {evaluation.skipped_checks} |\n",
    ]
    if chances := [f"{chance:.1%} for {k}" for k, chance in enumerate(evaluation.pass_k or [], 1)]:
        parts.append(f"\nThe chance that k tries of a case all pass (pass^k): {', '.join(chances)}.\n")
    if evaluation.usage.cost is not None:
        own, judges = evaluation.agent_usage.cost_text, evaluation.judge_usage.cost_text
        parts.append(f"\nThe agent's cost: {own}. The judge's cost: {judges}.\n")
    if by_tag.tags:
        parts.append(_markdown_tags(by_tag))
    if evaluation.failed:
        parts += ["\n## Failed\n\n", Each(markdown_fault, "failed")]
    if evaluation.errors:
        parts += ["\n## Errors: not graded\n\n", Each(markdown_fault, "error")]
    if evaluation.skipped_checks:
        parts += ["\n## Checks left out on import\n\n", Each(_markdown_skipped)]
    return parts
