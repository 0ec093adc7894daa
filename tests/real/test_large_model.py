"""Each use of a model, once, on the large local one. `make test-real` runs these and prints what came out."""

import json
from itertools import cycle

import pytest

from tests.runs import finished, register, results
from tests.shop import FUNCTIONS
from tests.stack import Stack, ok

# The first start downloads and imports the model.
pytestmark = pytest.mark.timeout(1800)

BRIEF = {"temperature": 0, "max_tokens": 100}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), {"EVALUABLE_LOCAL_MODEL": "large"}) as stack:
        assert "SmolLM2-1.7B-Instruct" in stack.output
        yield stack.http


def show(record, *keys):
    print()
    for key in keys:
        print(f"  {key}: {json.dumps(record[key], ensure_ascii=False)}")


def show_run(run):
    print()
    for entry in run["transcript"]:
        if entry["role"] != "system":
            calls = [f"{call['name']} {call['arguments']}" for call in entry.get("tool_calls") or []]
            print(f"  {entry['role']}:", *filter(None, [entry["content"], *calls]))


def test_a_draft_keeps_to_the_description(api):
    description = "An agent that fixes bugs in our Python code. It should run the tests. No network."
    draft = ok(api.post("/agents/draft?wait=150", json={"description": description, "final": True}), 200)
    show(draft, "name", "description", "constraints", "completion", "capabilities", "suggested")

    assert draft["provenance"]["description"] == "stated"
    granted = draft["capabilities"]
    assert (granted["modify_files"], granted["run_commands"], granted["network"]) == (True, True, False)
    assert draft["suggested"]["sandbox"] == "standard"
    assert draft["completion"]
    for text in draft["name"], draft["description"], *draft["constraints"], *draft["completion"]:
        assert text[0].isalnum()
        assert text[-1] not in ",'\""


def test_a_run_answers_with_what_only_a_tool_could_tell(api, tmp_path):
    (tmp_path / "door.txt").write_text("The door code is 7391.")
    agent_id = api.new_agent(
        description="Answers questions about files.", tools=["read_file"], max_turns=3, **BRIEF
    )
    # Given a bare name, this model makes up a folder for it.
    prompt = "What is the door code? Read the file at the path './door.txt'."
    run = finished(api, agent_id, prompt=prompt, workspace=register(api, tmp_path))
    show_run(run)

    assert run["status"] == "completed"
    assert any(entry["status"] == "ok" and "7391" in entry["content"] for entry in results(run))
    assert "7391" in run["answer"]


def test_a_trajectory_case_is_graded_by_what_the_agent_did(api):
    def case(name, wanted):
        verify = {"command": ["grep", "-qi", wanted, "greeting.txt"]}
        return {
            "name": name,
            "kind": "trajectory",
            "input": "Write the word hello to the file at the path './greeting.txt'.",
            "trajectory": {"tools_used": ["write_file"], "verify": verify},
        }

    suite = [case("asked for", "hello"), case("never asked for", "goodbye")]
    agent_id = api.new_agent(suite, description="Writes files.", tools=["write_file"], max_turns=3, **BRIEF)
    done, not_done = api.results(api.evaluate(agent_id))
    show_run(ok(api.get(f"/agents/{agent_id}/runs/{done['run_id']}")))
    for result in done, not_done:
        show(result, "name", "status", "checks")

    assert done["status"] == "passed"
    assert [check["type"] for check in not_done["checks"] if not check["passed"]] == ["verify"]


def test_the_judge_tells_a_right_answer_from_a_wrong_one(api):
    checks = [{"type": "judge", "value": "The answer says that the capital is Paris."}]
    answers = {"right": "The capital of France is Paris.", "wrong": "I like bananas."}
    agent_id = api.new_agent(
        [{"name": name, "input": "What is the capital of France?", "checks": checks} for name in answers]
    )
    given = [{"name": name, "answer": answer} for name, answer in answers.items()]
    request = {"model": "elsewhere", "answers": given, "judge": {"temperature": 0}}
    graded = api.results(ok(api.post(f"/agents/{agent_id}/evaluation-runs?wait=150", json=request), 200))
    for result in graded:
        show(result, "answer", "status", "checks")

    assert [result["status"] for result in graded] == ["passed", "failed"]


AUTHORS = (
    "You work for the {{library}} library.\n\n- Name the book's author in one short sentence.\n- Never guess."
)


@pytest.mark.parametrize("prompt", ["", AUTHORS], ids=["rules", "hand-written"])
def test_an_improvement_tries_the_models_rules_and_files_only_a_confirmed_one(api, prompt):
    questions = ["Who wrote Hamlet?", "Who wrote Emma?", "Who wrote Dracula?", "Who wrote Ulysses?"]
    filled = {"vars": {"library": "Riverside"}} if prompt else {}
    suite = [{"input": question, "must_contain": ["Thank you"], **filled} for question in questions]
    purpose = "Names a book's author in one short sentence."
    agent_id = api.new_agent(suite, description=purpose, system_prompt=prompt, **BRIEF)
    route = f"/agents/{agent_id}/improvements"
    started = ok(api.post(route, json={"budget": 300, "proposer": {"temperature": 0, "max_tokens": 400}}))
    while (improvement := ok(api.get(f"{route}/{started['id']}?wait=150")))["status"] == "running":
        pass
    show(improvement, "status", "outcome", "explanation", "candidates", "calls")

    # Whether its rule helps is up to the model. That it is tried, and filed only if it does, is up to us.
    assert improvement["outcome"] in ("proposed", "nothing_helps", "not_confirmed")
    assert any(candidate["fixed"] is not None for candidate in improvement["candidates"])
    proposals = api.every(f"/agents/{agent_id}/proposals", "proposals")
    assert len(proposals) == (improvement["outcome"] == "proposed")
    for proposal in proposals:
        comparison = ok(api.get(f"/agents/{agent_id}/comparisons/{proposal['comparison_id']}"))
        show(comparison, "verdict", "fixed", "broken")
        assert (comparison["verdict"], proposal["status"]) == ("improved", "pending")
        if prompt:
            show(proposal, "change", "prompt")
            [chosen] = [each for each in improvement["candidates"] if each["chosen"]]
            assert "{{library}}" in proposal["prompt"]
            assert proposal["prompt"] in (
                f"{prompt}\n\n{chosen['rule']}",
                prompt.replace(chosen["replaces"], chosen["rule"]),
            )
    assert ok(api.get(f"/agents/{agent_id}"))["definition_version"] == 1


def test_a_conversation_with_a_tool_call_is_evaluated(api):
    case = {
        "input": "Look up the order with the id A17, and tell me its total.",
        "user": {"turns": ["Thanks. Is that more than 40?"]},
        "mocks": [{"tool": "lookup_order", "result": {"total": 49}}],
        "calls": {"expect": [{"tool": "lookup_order", "arguments": {"order_id": "A17"}}]},
        "must_contain": ["49"],
    }
    purpose = "Tells a shop's customers what their orders cost."
    agent_id = api.new_agent([case], description=purpose, functions=FUNCTIONS[:1], max_turns=3, **BRIEF)
    assert roles_in_a_pass(api, agent_id) >= {"tool", "user"}


def test_a_simulated_user_tells_the_agent_what_it_asks_for(api):
    # This model plays a user only when it is asked a question, and asks one only after an example.
    said = [
        "A table for Monday, please.",
        "For how many people?",
        "Two.",
        "Booked for two.",
        "A table for Friday, please.",
    ]
    case = {
        "input": [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), said)],
        "user": {"goal": "Book a table for four on Friday.", "max_turns": 1},
        "must_contain": ["four"],
    }
    assert "user" in roles_in_a_pass(api, api.new_agent([case], description="Books tables.", **BRIEF))


def roles_in_a_pass(api, agent_id):
    [result] = api.results(api.evaluate(agent_id, judge=BRIEF))
    show_run({"transcript": result["conversation"]})
    show(result, "answer", "status", "error", "usage")
    assert result["status"] == "passed"
    return {step["role"] for step in result["conversation"]}


def test_only_the_answer_to_a_question_forbids_or_allows(api):
    def may_modify(answer):
        answers = [{"question": "Should it be read-only?", "answer": answer}]
        request = {"description": "Fixes bugs in our Python code.", "answers": answers, "final": True}
        draft = ok(api.post("/agents/draft?wait=150", json=request), 200)
        show(draft, "description", "constraints", "capabilities")
        return draft["capabilities"]["modify_files"]

    assert (may_modify("No."), may_modify("Yes.")) == (True, False)
