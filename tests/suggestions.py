"""A scripted writer of cases, and the ways to set it to work."""

import json
from itertools import count

from tests.stack import ok

RULES = {"constraints": ["Never promise a refund."], "completion": ["The next step is named."]}
RUBRIC = "The answer is helpful."
_numbers = count(1)


def written(message=None, **fields):
    number = next(_numbers)
    return json.dumps({"message": message or f"Where is parcel{number}?", "rubric": RUBRIC} | fields)


def playing_every_part(draft):
    """One model that drafts, writes cases, answers them and grades the answers."""

    def answer(call):
        if call.system.startswith("You write one test case"):
            return written()
        if call.system.startswith("You grade"):
            return json.dumps({"reason": "It is.", "verdict": "pass"})
        return draft if "response_format" in call.body else "It comes tomorrow."

    return answer


def generate(api, agent_id, **request):
    return ok(api.post(f"/agents/{agent_id}/suggestions?wait=150", json=request), 200)


def suggested(api, agent_id, **query):
    return api.every(f"/agents/{agent_id}/suggestions", "suggestions", **query)
