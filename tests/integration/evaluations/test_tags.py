import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.models import erring
from tests.scripted_model import refusal
from tests.stack import cases, ok

ODD = 'a|b "é" \\ %'


def route_of(evaluation):
    return f"/agents/{evaluation['agent_id']}/evaluations/{evaluation['id']}"


def test_an_evaluation_breaks_down_by_tag_everywhere(stack, api, model):
    def answer(call):
        return refusal(400) if "word-3" in call.input else "No." if "word-1" in call.input else call.input

    tags = [["billing", "billing"], ["billing", ODD], ["billing"], ["lost"], []]
    suite = [case | {"tags": each} for case, each in zip(cases(5), tags, strict=True)]
    suite[4]["metadata"] = {"tags": ["billing"]}
    agent_id = api.new_agent(suite, model=model.script(answer))
    said = stack.cli("agent", "eval-run", agent_id, "--repeats", 2, "--text").stdout
    assert "Tag billing: 67% (21% to 94%), 2 failed, 0 errors" in said
    route = route_of(ok(api.get(f"/agents/{agent_id}/evaluations"))["runs"][0])
    # It keeps the tags that were evaluated.
    ok(api.put(f"/agents/{agent_id}/evaluation-suite", json={"cases": cases(5, tags=["new"])}))

    found = ok(api.get(f"{route}/tags"))
    names = "tag", "cases", "passed", "failed", "errors", "pass_rate"
    assert [tuple(each[name] for name in names) for each in found["tags"]] == [
        ("billing", 3, 4, 2, 0, pytest.approx(2 / 3)),
        (ODD, 1, 0, 2, 0, 0),
        ("lost", 1, 0, 0, 2, None),
    ]
    assert found["tags"][0]["interval"] == pytest.approx([0.2077, 0.9385], abs=1e-4)
    for query, listed in ({"tag": "billing"}, "001122"), ({"tag": ODD}, "11"), ({"tag": "bill"}, ""):
        assert "".join(each["name"][-1] for each in api.every(f"{route}/cases", "cases", **query)) == listed
    assert len(api.every(f"{route}/cases", "cases", tag="billing", status="passed", limit=3)) == 4

    reports = {each: api.get(f"{route}/report?format={each}").text for each in ("json", "junit", "markdown")}
    assert json.loads(reports["json"])["by_tag"] == found
    properties = {
        each.get("name"): each.get("value") for each in ElementTree.XML(reports["junit"]).iter("property")
    }
    assert properties[f"tag:{ODD}"] == "0 passed, 2 failed, 0 errors"
    html = MarkdownIt().enable("table").render(reports["markdown"])
    assert "<td><code>a|b &quot;é&quot; \\ %</code></td>\n<td>0.0% (0.0% to 79.3%)</td>" in html


def test_only_the_largest_of_very_many_tags_are_listed(stack, api):
    suite = cases(2, tags=["zz"])
    suite[0]["tags"] = [f"t{n:03}" for n in range(150)] + ["zz"]
    evaluation = api.evaluate(api.new_agent(suite))
    found = ok(api.get(f"{route_of(evaluation)}/tags"))
    assert (len(found["tags"]), found["tags"][0]["tag"], found["left_out"]) == (100, "zz", 51)
    assert len(api.every(f"{route_of(evaluation)}/cases", "cases", tag="t149")) == 1
    said = stack.cli("agent", "eval-tags", evaluation["agent_id"], evaluation["id"], "--text").stdout
    assert "Smaller tags left out: 51." in said


def test_one_whose_breakdown_was_not_stored_is_counted_when_read(api):
    agent_id = api.new_agent(cases(2, tags=["a"]))
    check = ok(api.post(f"/agents/{agent_id}/comparisons?wait=150", json={"candidate": {"prompt": "Else."}}))
    [found] = ok(api.get(f"/agents/{agent_id}/evaluations/{check['candidate']['evaluation_id']}/tags"))[
        "tags"
    ]
    assert (found["tag"], found["passed"]) == ("a", 2)


def test_the_judges_cost_never_passes_for_the_agents(stack, api, model):
    judge = model.script(lambda call: json.dumps({"verdict": "pass"}), "gpt-4o")
    agent_id = api.new_agent(cases(1, checks=[{"type": "judge", "value": "Polite."}]), model=erring(model))
    said = stack.cli("agent", "eval-run", agent_id, "--judge-model", judge, "--text").stdout
    assert "the agent's cost unknown, the judge's 0.000075" in said
    route = route_of(ok(api.get(f"/agents/{agent_id}/evaluations"))["runs"][0])
    markdown = api.get(f"{route}/report?format=markdown").text
    assert "The agent's cost: unknown. The judge's cost: 0.000075." in markdown
