import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.stack import cases, ok


@pytest.fixture
def forgetful(model):
    """Echoes, but for the words that its prompt says to skip."""

    def answer(call):
        return "Skipped. @everyone" if f"Skip {call.input.split()[-1]}" in call.system else call.input

    return model.script(answer)


def test_checks_side_by_side_get_their_own_verdicts_and_change_nothing(stack, api, forgetful, tmp_path):
    def state():
        parts = ("", "/prompt", "/evaluation-suite", "/versions", "/evolution", "/evaluations")
        return [ok(api.get(f"/agents/{agent_id}{part}")) for part in parts]

    def check(file, suite):
        return stack.cli(
            "agent", "check", agent_id, "--file", file, "--suite", suite, "--prune", cwd=tmp_path
        )

    agent_id = api.new_agent(cases(2), system_prompt="Skip pear", model=forgetful)
    api.evaluate(agent_id)
    before = state()
    files = {
        "worse.txt": "Skip apple",
        "worse.csv": "__description,q,__expected\nApples,An apple,contains:apple\nFigs,A fig,A fig\n",
        "better.yaml": "system_prompt: Repeat.\nsandbox_profile: privileged\n",
        "better.jsonl": json.dumps({"name": "Pears", "input": "A pear", "must_contain": ["pear"]}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with ThreadPoolExecutor() as pool:
        worse, better = pool.map(check, ("worse.txt", "better.yaml"), ("worse.csv", "better.jsonl"))

    assert (worse.returncode, better.returncode) == (1, 0), worse.stderr + better.stderr
    for part in (
        "regressed (1 broken of 2 cases)",
        "**1 broken**: `Apples`",
        "`Skipped. @everyone`",
        "-Skip pear\n+Skip apple",
    ):
        assert part in worse.stdout
    for part in (
        "improved (1 fixed of 1 case)",
        "**1 fixed**: `Pears`",
        "`capabilities.network`: `false` → `true`",
    ):
        assert part in better.stdout
    assert state() == before


def test_a_check_is_against_the_release_and_is_incomplete_without_answers(stack, api, forgetful, tmp_path):
    agent_id = api.new_agent(cases(2), model=forgetful, protected=True)
    api.edit(agent_id, system_prompt="Skip word-0.")
    file = tmp_path / "agent.yaml"
    stack.cli("agent", "export", agent_id, "-o", file)
    done = stack.cli("agent", "check", agent_id, "--file", file, "--json", "--branch", "fix/words")
    assert (done.returncode, json.loads(done.stdout)["broken"]) == (1, ["case-0"])
    assert [each["branch"] for each in ok(api.get(f"/agents/{agent_id}/comparisons"))["comparisons"]] == [
        "fix/words"
    ]

    file.write_text("system_prompt: Greet {{who}}.\nvariables: [who]\n")
    done = stack.cli("agent", "check", agent_id, "--file", file)
    assert (done.returncode, "needs a value for “who”" in done.stdout) == (3, True), done.stdout + done.stderr


def test_an_export_applies_unchanged_and_creates_the_agent_elsewhere(stack, api, tmp_path):
    definition = {"constraints": ["Yes", "007", "Две\nстроки: да"], "capabilities": {"network": False}}
    agent_id = api.new_agent(definition=definition, temperature=0.5, labels={"team": "1.10"})
    assert stack.cli("agent", "edit", agent_id, "--reasoning-effort", "none").returncode == 0
    agent, file = ok(api.get(f"/agents/{agent_id}")), tmp_path / "agent.yaml"
    file.write_text(stack.cli("agent", "export", agent_id).stdout)
    assert json.loads(stack.cli("agent", "apply", agent_id, "--file", file).stdout) == agent

    api.edit(agent_id, system_prompt="Written since.")
    assert json.loads(stack.cli("agent", "apply", agent_id, "--file", file).stdout)["source"] == "legacy"

    copy, suite = f"{agent_id}-copy", tmp_path / "suite.json"
    assert "describes the agent" in stack.cli("agent", "apply", copy, "--file", file).stderr
    file.write_text(file.read_text().replace(agent_id, copy))
    suite.write_text(json.dumps([{"input": "No check."}]))
    assert stack.cli("agent", "apply", copy, "--file", file, "--suite", suite).returncode == 2
    ok(api.get(f"/agents/{copy}"), 404)

    suite.write_text(json.dumps(cases(3)))
    made = json.loads(stack.cli("agent", "apply", copy, "--file", file, "--suite", suite).stdout)
    assert [made[field] == agent[field] for field in ("definition", "labels", "temperature")] == [True] * 3
    assert made["reasoning_effort"] == "none"
    assert ok(api.get(f"/agents/{copy}/evaluation-suite"))["size"] == 3
