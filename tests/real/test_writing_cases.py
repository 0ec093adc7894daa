"""The large local model writes cases. `make test-real` prints them."""

import pytest

from tests.stack import Stack
from tests.suggestions import generate, suggested

# The first start downloads and imports the model.
pytestmark = pytest.mark.timeout(1800)

RULE = "Never promise a refund."


def test_it_writes_distinct_cases_with_their_variables(tmp_path):
    with Stack(tmp_path, {"EVALUABLE_LOCAL_MODEL": "large"}) as stack:
        purpose = "Answers the customers of a bookshop in {{town}}."
        agent = stack.http.new_agent(
            description=purpose, definition={"constraints": [RULE]}, variables=["town"]
        )
        generation = generate(stack.http, agent, count=4)
        cases = [each["case"] for each in suggested(stack.http, agent)]
    for case in cases:
        print(f"\n  {case['vars']} {case['input']}\n    {case['checks'][0]['value']}")

    assert len({case["input"] for case in cases}) == generation["written"] >= 3
    assert {case["rule"] for case in cases} == {"", RULE}
    assert all(case["vars"]["town"] and "{{" not in case["input"] for case in cases)
