"""An agent whose judge is wrong in a known way."""

import json

from tests.stack import ok

RUBRIC = {"type": "judge", "value": "It is polite."}
POLITE = ["Please sit.", "Please wait.", "Kindly go."]
RUDE = ["Please, you fool.", "Go away.", "Shut up."]
SUITE = [
    {"name": text, "input": text, "expected": "Do come in.", "checks": [RUBRIC]} for text in POLITE + RUDE
]


def answer_in(call):
    return json.loads(call.body["messages"][1]["content"])["answer"]


def naive(call):
    """It takes the word for politeness, and so is wrong about samples 2 and 3."""
    verdict = "pass" if "Please" in answer_in(call) else "fail"
    return json.dumps({"reason": "By its first word.", "verdict": verdict})


def wise(call):
    return "pass" if answer_in(call) in POLITE else "fail"


def route(evaluation):
    return f"/agents/{evaluation['agent_id']}/evaluations/{evaluation['id']}"


def label(user, evaluation, sample, meets, check=0, **more):
    return ok(user.put(f"{route(evaluation)}/cases/{sample}/labels/{check}", json={"meets": meets, **more}))


def label_all(user, evaluation):
    for sample in range(len(SUITE)):
        label(user, evaluation, sample, sample < len(POLITE))


def reliance(user, evaluation):
    return ok(user.get(f"{route(evaluation)}/agreement"))


def counts(share):
    return share["agreed"], share["checked"]
