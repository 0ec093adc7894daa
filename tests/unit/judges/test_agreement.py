from datetime import UTC, datetime

import pytest

from cli.judges.agreement import agreement_markdown
from domain.agents.definitions import ModelSettings
from domain.base import replace
from domain.evaluations.conversations import Step
from domain.evaluations.judge import judge_digest
from domain.evaluations.replies import ToolCall
from domain.evaluations.results import Result, graded
from domain.judges.agreement import Vote, agreement, consensus, pinned_digest
from domain.judges.labels import Label, answer_digest, judged_in, status_by_people
from domain.suites.cases import Case
from domain.suites.checks import Check, check_result

JUDGE = ModelSettings(provider="default", model="m")
POLITE = Check(type="judge", value="It is polite to {{who}}.")
CASE = Case(name="a", input="Hello.", vars={"who": "Ann"}, checks=[POLITE])
RESULT = Result(sample=0, case_id=1, name="a", answer="Hi.")


def judged(case, *meets):
    grades = map(check_result, [each for each in case.checks if each.type != "max_words"], meets)
    result = graded(case, RESULT.with_checks(grades))
    return result, judged_in("e", case, result)


def said(each, *votes):
    about = each.model_dump(include=set(Label.model_fields)) | {"answer_digest": "", "note": ""}
    return each.with_labels(
        Label(**about, author=author, meets=meets, created_at=datetime.now(UTC)) for author, meets in votes
    )


def test_agreement_matches_figures_worked_out_by_hand():
    pairs = [(True, True)] * 7 + [(True, False), (False, False), (False, True), (None, True), (True, None)]
    grades = {str(n): grade for n, (grade, _) in enumerate(pairs)} | {"unlabelled": True}
    people = {str(n): meets for n, (_, meets) in enumerate(pairs)} | {"unasked": False}
    found = agreement(JUDGE, judge_digest(JUDGE), grades, people)

    assert [(each.agreed, each.checked) for each in (found, found.met, found.unmet)] == [
        (8, 10),
        (7, 8),
        (1, 2),
    ]
    assert found.interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert (found.errors, found.ungraded, found.disputed, found.has_earlier_prompt) == (1, 2, 1, False)


def test_an_unchecked_judge_has_no_rate():
    found = agreement(JUDGE, "of another prompt", {}, {"a": True})
    assert (found.rate, found.interval, found.ungraded, found.has_earlier_prompt) == (None, None, 1, True)


def test_a_record_without_a_digest_has_the_first_prompt():
    assert pinned_digest(JUDGE, None) == judge_digest(JUDGE)


def test_each_person_has_one_vote_and_a_tie_settles_nothing():
    votes = [("x", "a", True), ("x", "a", True), ("x", "b", False), ("y", "a", True)]
    votes += [("z", "a", True), ("z", "b", False), ("z", "c", False)]
    assert consensus(map(Vote._make, votes)) == {"x": None, "y": True, "z": False}


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("meets", [False, True])
def test_a_label_is_about_the_rubric_whether_or_not_it_is_negated(negate, meets):
    result, (check,) = judged(replace(CASE, checks=[replace(POLITE, negate=negate)]), meets)
    confirmed, overruled = said(check, ("a", meets)), said(check, ("a", meets), ("a", not meets))

    assert (check.judge_meets, check.criteria) == (meets, ["It is polite to Ann."])
    assert (confirmed.overruled, overruled.overruled) == (False, True)
    assert status_by_people(result, [confirmed]) == result.status
    assert {status_by_people(result, [overruled]), result.status} == {"passed", "failed"}


def test_overruling_one_check_leaves_the_others_failing():
    checks = [Check(type="reference"), Check(type="max_words", value=5), POLITE]
    case = replace(CASE, checks=checks, expected=["Hello.", "Hi."])
    result, (first, second) = judged(case, False, False)
    both = [said(first, ("a", True)), said(second, ("a", True))]

    assert (first.criteria, second.check) == (["Hello.", "Hi."], 1)
    assert status_by_people(result, [both[0], second]) == "failed"
    assert status_by_people(result, both) == "passed"
    assert status_by_people(replace(result, missed=["word"]), both) == "failed"


def test_an_answer_that_the_judge_never_saw_cannot_be_labelled():
    assert judged_in("e", CASE, graded(CASE, replace(RESULT, answer=""))) == []


def test_the_digest_is_of_what_a_grader_reads():
    def calling(call_id, arguments="{}"):
        call = ToolCall(id=call_id, name="look", arguments=arguments)
        return replace(RESULT, conversation=[Step(role="assistant", content="", tool_calls=[call])])

    usual = answer_digest(POLITE, CASE, calling("1"))
    assert usual == "148ca8940c95db56dd0c11c04dbd0717", "Stored labels are found by it."
    assert usual == answer_digest(
        replace(POLITE, negate=True), replace(CASE, name="b", tags=["t"]), calling("2")
    )
    assert usual not in {
        answer_digest(replace(POLITE, value="It is brief."), CASE, calling("1")),
        answer_digest(replace(POLITE, type="reference"), CASE, calling("1")),
        answer_digest(POLITE, replace(CASE, vars={"who": "Bo"}), calling("1")),
        answer_digest(POLITE, replace(CASE, input="Bye."), calling("1")),
        answer_digest(POLITE, replace(CASE, expected="Hi."), calling("1")),
        answer_digest(POLITE, CASE, calling("1", '{"a": 1}')),
        answer_digest(POLITE, CASE, replace(calling("1"), answer="Ho.")),
    }


def test_a_name_stays_text_in_a_pull_requests_summary():
    row = agreement(JUDGE, "", {"a": True}, {"a": False}).model_dump()
    text = agreement_markdown(
        {"agreement": row, "overruled": 1, "overruled_checks": [{"name": "a\n# [b](c)"}]}
    )
    assert "0 of 1" in text
    assert all(line.startswith("    ") for line in text.split("\n\n")[-1].splitlines())
    assert agreement_markdown({"agreement": None}) == ""
