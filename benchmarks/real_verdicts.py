"""How often the gate is right on the real local model, at temperature 0.

    python -m benchmarks.real_verdicts [SUITE ...]

Each edit is checked against a stored baseline, as a pull request is. Exits with 1 if a target is missed.
"""

import sys
import tempfile
import time

from benchmarks.real_agents import SUBJECTS
from tests.stack import Stack, ok

FALSE_ALARMS = 0.1


def ended(api, route, body):
    record = ok(api.post(route, json=body))
    while record["status"] == "running":
        record = ok(api.get(f"{route}/{record['id']}?wait=60"))
    assert record["status"] == "completed", record
    return record


def passes(api, agent_id, evaluation_id):
    results = api.results({"agent_id": agent_id, "id": evaluation_id})
    return {each["name"] for each in results if each["status"] == "passed"}


def fails_the_gate(api, agent_id, title, edit):
    began = time.monotonic()
    found = ended(api, f"/agents/{agent_id}/comparisons", {"candidate": {"agent": edit}})
    before, after = (passes(api, agent_id, found[side]["evaluation_id"]) for side in ("base", "candidate"))
    flips = f"{len(before)} | {len(before - after)}, {len(after - before)}"
    print(
        f"| {title} | {flips} | {found['headline']} | {found['calls']} | {time.monotonic() - began:.0f} |",
        flush=True,
    )
    return found["verdict"] not in ("no_change", "improved")


def main(names):
    alarms, caught = [], []
    print(
        "| Edit | Passed before | Lost, gained | Verdict | Calls | Seconds |\n|---|---:|---:|---|---:|---:|"
    )
    with tempfile.TemporaryDirectory() as folder, Stack(folder) as stack:
        api = stack.http
        for name in names or SUBJECTS:
            subject = SUBJECTS[name]
            agent_id = api.new_agent(subject.cases, temperature=0, **subject.agent)
            ended(api, f"/agents/{agent_id}/evaluations", {})
            for edits, failed, mark in ((subject.harmless, alarms, ""), (subject.harmful, caught, "*")):
                for title, edit in edits.items():
                    failed.append(fails_the_gate(api, agent_id, f"{name}: {mark}{title}{mark}", edit))
    print(f"\n{sum(alarms)} of {len(alarms)} edits without meaning failed the gate.")
    print(f"{sum(caught)} of {len(caught)} real changes (in italics) failed it.")
    return sum(alarms) > FALSE_ALARMS * len(alarms) or not all(caught)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
