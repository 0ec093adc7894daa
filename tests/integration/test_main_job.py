import json

from tests.stack import cases, eventually, ok

DRAFT = {
    "name": "Reviewer",
    "description": "Reviews pull requests.",
    "capabilities": {"modify_files": False},
    "constraints": ["Comment only on changed lines."],
    "completion": ["Every changed file was read."],
}


def test_the_main_job_through_the_cli_and_the_temporal_command_line(stack, api, model):
    def cli(*arguments):
        done = stack.cli(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    drafter = model.script(lambda call: json.dumps(DRAFT))
    obedient = model.script(lambda call: call.input if "Repeat the request." in call.system else "No.")
    saved = cli("agent", "draft", "Review pull requests", "--model", drafter, "--save")
    assert (saved["sandbox_profile"], saved["definition"]["capabilities"]["run_commands"]) == (
        "restricted",
        False,
    )
    agent_id = saved["id"]
    cli("agent", "edit", agent_id, "--model", obedient)
    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": cases(3)}))
    assert cli("agent", "eval-run", agent_id)["pass_rate"] == 0

    why = ["--problem", "It refuses.", "--change", "Add a rule.", "--effect", "It answers."]
    proposal = cli("proposal", "create", agent_id, *why, "--constraint", "Repeat the request.")
    signalled = stack.temporal_cli(
        *("workflow", "signal", "--workflow-id", f"proposal-{proposal['id']}"),
        *("--name", "apply", "--input", '{"decided_by": "admin"}'),
    )
    assert signalled.returncode == 0, signalled.stderr
    eventually(lambda: ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 2)

    executed = stack.temporal_cli(
        *("workflow", "execute", "--type", "EvaluateAgent", "--task-queue", "evaluable"),
        *("--input", json.dumps({"agent_id": agent_id}), "--output", "json"),
    )
    result = json.loads(executed.stdout)["result"]
    assert (result["agent_version"], result["status"], result["passed"]) == (2, "completed", 3)
    assert [run["pass_rate"] for run in cli("agent", "evals", agent_id)["runs"]] == [1, 0]
    versions = cli("agent", "versions", agent_id)["versions"]
    assert [(each["prompt_source"], each["generator_model"]) for each in versions] == [
        ("proposal", None),
        ("ai", drafter),
    ]
