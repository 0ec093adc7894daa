"""The large local model, scored as a judge. The labels are model-labelled."""

import pytest

from tests.judges import POLITE, RUDE, SUITE, label_all
from tests.stack import Stack, ok

pytestmark = pytest.mark.timeout(1800)


def test_a_real_judge_is_scored_on_labels(tmp_path):
    with Stack(tmp_path, {"EVALUABLE_LOCAL_MODEL": "large"}) as stack:
        api = stack.http
        home = f"/agents/{api.new_agent(SUITE)}"
        answers = [{"name": text, "answer": text} for text in POLITE + RUDE]
        given = {"model": "elsewhere", "answers": answers, "judge": {"temperature": 0}}
        label_all(api, ok(api.post(f"{home}/evaluation-runs?wait=150", json=given), 200))
        scoring = ok(api.post(f"{home}/scorings?wait=150", json={"judge": {"temperature": 0.2}}), 200)
        rows = ok(api.get(f"{home}/judges"))["judges"]

    for row in rows:
        print(f"\n  temperature {row['judge']['temperature']}: {row['agreed']} of {row['checked']}")
    # How often it agrees is up to the model. That each answer is graded, once, is up to us.
    assert (scoring["status"], scoring["graded"]) == ("completed", len(SUITE))
    assert [row["checked"] for row in rows] == [len(SUITE)] * 2
