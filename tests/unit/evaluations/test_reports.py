import csv
import io
import json
from datetime import UTC, datetime
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from domain.base import replace
from domain.evaluations.conversations import Step
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.reports import report_parts
from domain.evaluations.results import Answer, ResultWithCase, grade
from domain.evaluations.tags import TagBreakdown
from domain.runs.transcripts import NO_MOCK
from domain.suites.calls import Call, Calls, grade_calls
from domain.suites.cases import Case

pieces = st.sampled_from([*"`|\\\n\r\t\x1b\uffff=@-", "]]>", "<b>", "![x](y)", "# ", "&amp;", "**"])
texts = st.lists(pieces | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3), max_size=6).map(
    "".join
)
seeded = settings(derandomize=True, deadline=None)


def result(name, answer, error=None, **fields):
    case = Case(name=name, input="Capital?", must_contain=["Paris"], **fields)
    graded = {"status": "error", "error": error} if error else vars(grade(case, Answer(answer=answer)))
    return ResultWithCase(sample=0, case_id=0, name=name, case=case, answer=answer, **graded)


def report(format, results, **fields):
    statuses = [each.status for each in results]
    counts = {"passed": statuses.count("passed"), "failed": statuses.count("failed")}
    record = {
        **dict.fromkeys(["id", "workflow_id", "author", "agent_id", "model", "suite_revision"], "x"),
        **dict.fromkeys(["org_unit_id", "provider", "interval", "comparable_key", "comparison_id"]),
        **dict.fromkeys(["empty", "cut_off"], 0),
        **dict.fromkeys(["cases", "total"], len(results)),
        "status": "completed",
        "kind": "version",
        "agent_version": 1,
        "usage": {},
        "errors": statuses.count("error"),
        "skipped_checks": sum(len(each.case.skipped_checks) for each in results),
        "created_at": datetime.now(UTC),
    }
    return "".join(
        part
        if isinstance(part, str)
        else part.separator.join(part.render(each) for each in results if part.status in (None, each.status))
        for part in report_parts(Evaluation(**record | counts | fields), format, TagBreakdown())
    )


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


MIXED = [
    result("good", "Paris", skipped_checks=["python: x"]),
    result("wrong", "Rome", checks=[{"type": "contains", "value": "Rome", "negate": True}]),
    result("lost", None, error="timed out"),
]


def test_junit_keeps_errors_apart_from_failures_and_shows_skipped_checks():
    suite = ElementTree.fromstring(report("junit", MIXED)).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert {
        case.get("name"): [(child.tag, child.get("message") or child.text) for child in case]
        for case in suite.iter("testcase")
    } == {
        "(skipped checks)": [("skipped", "Checks left out on import: 1.")],
        "good": [("system-out", "skipped check: python: x")],
        "wrong": [("failure", 'missed: Paris; not contains "Rome"')],
        "lost": [("error", "timed out")],
    }


def test_the_other_formats_do_so_too():
    assert [(row["status"], row["error"], row["skipped_checks"]) for row in rows(report("csv", MIXED))] == [
        ("passed", "", "python: x"),
        ("failed", "", ""),
        ("error", "timed out", ""),
    ]
    assert json.loads(report("json", MIXED))["cases"][0]["case"]["skipped_checks"] == ["python: x"]
    _, failed, errors, skipped = report("markdown", MIXED).split("\n## ")
    assert ["`wrong`" in failed, "`timed out`" in errors, "`python: x`" in skipped] == [True] * 3
    assert "lost" not in failed


def test_an_evaluation_that_stopped_early_never_looks_green():
    stopped = {"status": "cancelled", "total": 9}
    suite = ElementTree.fromstring(report("junit", MIXED[:1], **stopped)).find("testsuite")
    assert (suite.get("errors"), len(suite.findall("testcase/error"))) == ("1", 1)
    for format in ("junit", "csv", "markdown"):
        assert "cancelled after 1 of 9" in report(format, MIXED[:1], **stopped)


@seeded
@given(texts)
def test_any_text_stays_text(text):
    called = Step(role="assistant", content=text, tool_calls=[{"id": "1", "name": text, "arguments": text}])
    checks = [*grade_calls(Calls(expect=[{"tool": "a", "arguments": {text: 1}}]), [Call("a", text)])]
    first = replace(result(text, text, skipped_checks=[text]), conversation=[called], checks=checks)
    results = [first, result("lost", None, error=text + "!")]
    assert len(ElementTree.fromstring(report("junit", results)).findall(".//testcase")) == 3
    assert json.loads(report("json", results))["cases"][0]["answer"] == text
    cells = [cell for row in rows(report("csv", results)) for cell in row.values()]
    assert len(cells) == 28
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)
    tokens = MarkdownIt().parse(report("markdown", results))
    assert {child.type for token in tokens for child in token.children or ()} == {
        "text",
        "code_inline",
        "softbreak",
    }
    assert sum(token.type == "heading_open" for token in tokens) == 4


def test_a_wrong_call_is_reported_with_a_bounded_conversation():
    steps = [Step(role="user", content=f"turn {number} " + "x" * 4000) for number in range(999)]
    steps.append(Step(role="tool", content=NO_MOCK, tool="refund", status="error"))
    wanted = Calls(expect=[{"tool": "refund", "arguments": {"amount": 49}}])
    checks = [*grade_calls(wanted, [Call("refund", {"amount": 490})])]
    wrong = replace(result("wrong", "Rome"), conversation=steps, checks=checks)
    for format in ("csv", "junit", "markdown"):
        text = report(format, [wrong], pass_k=[0.5, 0.25])
        said = "amount is 490, not 49", "nearest call refund", "no mock: refund", "turn 0", "left out: 961"
        assert [part for part in said if part not in text] == []
        assert len(text) < 15_000
    assert "50.0% for 1, 25.0% for 2" in text
