"""Every kind of record that is at rest when the release is stopped."""

import httpx2

from tests import improvements, runs
from tests.stack import cases, eventually, ok
from tests.upgrade.models import RULE, WAIT

_CHECKS = [
    {"type": "equals", "value": "Say word-0."},
    {"type": "contains", "value": "SAY", "ignore_case": True},
    {"type": "contains_any", "value": ["word", "слово"]},
    {"type": "starts_with", "value": "Say"},
    {"type": "regex", "value": r"word-\d"},
    {"type": "json", "value": {"type": "object"}, "negate": True},
    {"type": "max_words", "value": 5},
    {"type": "judge", "value": "Repeats the request."},
]


def play(api, model, workspace, mcp_url):
    """Returns what the test must know of them."""
    unit = api.new_unit(api.new_unit())
    users = [
        api.new_user("operator", org_unit_id=unit),
        api.new_user("writer", "service"),
        api.new_user("reader", org_unit_id=api.new_unit()),
    ]
    revoked = api.new_user()
    ok(api.delete(f"/users/{revoked.subject}/tokens"))
    _catalog(api, unit, workspace, mcp_url)
    _plain_agents(users[0])
    _unlucky_evaluations(api)
    _decided_proposals(api, model, author=users[1])
    _runs(api, model)
    return {
        "tokens": {user.subject: user.token for user in [api, *users]},
        "revoked_token": revoked.token,
        "cookie": _signed_in(api),
        "rebuild": _drafts(api),
        "baseline": _baseline(api),
        "protected": _protected(api),
        **_judged(api),
    }


def waited(api, agent_id, collection, **request):
    return ok(api.post(f"/agents/{agent_id}/{collection}?wait=150", json=request), 200)


def compared(api, record):
    """The comparison that an evaluation or a proposal has started, once it has ended."""
    return ok(api.get(f"/agents/{record['agent_id']}/comparisons/{record['comparison_id']}?wait=150"), 200)


def _signed_in(api):
    with httpx2.Client(base_url=api.url, trust_env=False) as browser:
        csrf = browser.get("/sign-in").text.partition('name="csrf" value="')[2].partition('"')[0]
        (secret,) = browser.post("/sign-in", data={"csrf": csrf, "token": api.token}).cookies.values()
    return secret


def _catalog(api, unit, workspace, mcp_url):
    ok(api.post("/skills", json={"name": "tone", "description": "How to write.", "content": "Be brief."}))
    ok(api.post("/knowledge", json={"title": "Returns", "text": "Returns are open for 30 days."}))
    ok(api.post("/knowledge", json={"text": "Возврат в течение 30 дней.", "org_unit_id": unit}))
    ok(
        api.post(
            "/mcp-servers",
            json={"name": "tools", "url": mcp_url, "needs": [], "headers": {"X-Key": "not-a-key"}},
        )
    )
    ok(api.post("/mcp-servers", json={"name": "docs", "command": ["true"], "needs": ["read_files"]}))
    ok(api.post("/workspaces", json={"name": "shop", "path": str(workspace)}))


def _plain_agents(operator):
    plain = operator.new_agent(name="Plain", labels={"team": "shop"}, temperature=0.5, max_tokens=100)
    operator.edit(plain, description="Отвечает на вопросы.", definition={"completion": ["It is answered."]})
    operator.edit(plain, definition={"prompt_override": "Answer briefly."})
    ok(operator.post(f"/agents/{plain}/versions/2/restore"))
    ok(operator.post("/agents/builtins/coder"))
    archived = operator.new_agent(cases(1), name="Archived")
    operator.evaluate(archived)
    ok(operator.delete(f"/agents/{archived}"))


def _drafts(api):
    draft = ok(api.post("/agents/draft", json={"description": "Review changes.", "model": "drafter"}), 200)
    api.new_agent(name=draft["name"], description=draft["description"], draft_id=draft["id"])
    legacy = api.new_agent(name="Hand-written", description="", system_prompt="You write release notes.")
    rebuild = ok(api.post("/agents/draft", json={"agent_id": legacy, "model": "drafter"}), 200)
    return f"/agents/{legacy}/rebuilds/{rebuild['id']}"


def _baseline(api):
    """Version 2 regressed, and version 3 is good again."""
    agent = api.new_agent(cases(2), name="Gated", model="obedient", definition={"constraints": [RULE]})
    api.evaluate(agent)
    for constraints, verdict in ([], "regressed"), ([RULE], "improved"):
        api.edit(agent, definition={"constraints": constraints})
        evaluation = api.evaluate(agent)
        assert compared(api, evaluation)["verdict"] == verdict
    waited(api, agent, "comparisons", candidate={"prompt": RULE}, suite=cases(1))
    return {"agent_id": agent, "id": evaluation["id"]}


def _protected(api):
    """Version 2 is live, and version 3 was rolled back although its verdict allows a promotion."""
    agent = api.new_agent(cases(1), name="Protected", skills=["tone"], provider="metered", model="echo")
    api.edit(agent, protected=True)
    api.edit(agent, description="Answers politely.")
    ok(api.post(f"/agents/{agent}/releases", json={"version": 2, "reason": "It is urgent."}))
    api.edit(agent, description="Answers briefly.")
    waited(api, agent, "comparisons")
    ok(api.post(f"/agents/{agent}/releases", json={"version": 3}))
    ok(api.post(f"/agents/{agent}/rollback", json={"reason": "Too brief."}))
    return agent


def _judged(api):
    override = {"prompt_override": "Serve {{customer}}."}
    agent = api.new_agent(name="Judged", model="reused", variables=["customer"], definition=override)
    home, judge = f"/agents/{agent}", {"model": "reused-judge"}
    unsupported = [
        {"vars": {"q": "Hi"}, "assert": [{"type": "javascript"}, {"type": "equals", "value": "Hi"}]}
    ]
    ok(api.post(f"{home}/evaluation-suite/import?format=json&skip_unsupported=true", json=unsupported))
    suite = cases(3, vars={"customer": "a reader"}, must_not_contain=["sorry"])
    suite[0] |= {"checks": _CHECKS, "tags": ["smoke"]}
    suite[1] |= {"input": [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Sorry."}]}
    ok(api.put(f"{home}/evaluation-suite", json={"cases": suite[:2]}))
    api.evaluate(agent, tags=["smoke"], judge=judge)
    ok(api.post(f"{home}/evaluation-suite/cases", json=suite[2]))
    answers = [{"name": "case-0", "answer": "Say word-0."}, {"name": "case-1", "error": "It timed out."}]
    waited(api, agent, "evaluation-runs", answers=answers, judge=judge)
    request = {
        "url": f"{home}/evaluations?wait=150",
        "json": {"judge": judge, "repeats": 2},
        "headers": {"Idempotency-Key": "nightly"},
    }
    evaluation = ok(api.post(**request), 200)
    return {"keyed_request": request, "judged": {"agent_id": agent, "id": evaluation["id"], "suite": suite}}


def _unlucky_evaluations(api):
    agent = api.new_agent(cases(4), name="Unlucky", model="faulty")
    assert api.evaluate(agent)["status"] == "incomplete"
    assert api.evaluate(agent, model="unknown")["status"] == "failed"
    slow = api.new_agent([*cases(1), {"input": WAIT, "must_contain": ["time"]}], name="Slow", model="faulty")
    evaluation = api.start_evaluation(slow)
    eventually(lambda: ok(api.get(evaluation))["errors"])
    ok(api.post(f"{evaluation}/cancel"))
    comparison = ok(api.post(f"/agents/{slow}/comparisons", json={"candidate": {"prompt": "Else."}}))
    ok(api.post(f"/agents/{slow}/comparisons/{comparison['id']}/cancel"))


def _decided_proposals(api, model, author):
    agent = api.new_agent(improvements.suite(), name="Improved", model="thankful")
    home = f"/agents/{agent}/proposals"
    rejected = author.propose(agent, description="Answers less.", evidence={"note": "Seen twice."})
    compared(api, rejected)
    ok(api.post(f"{home}/{rejected['id']}/reject", json={"reason": "Not needed."}))
    proposer = {"model": improvements.suggesting(model, improvements.RULE)}
    ok(api.post(f"{home}/{waited(api, agent, 'improvements', proposer=proposer)['proposal_id']}/apply"))


def _runs(api, model):
    script = runs.playing(
        [("write_file", {"path": "a", "content": "b"}), ("read_file", {"path": "missing"})],
        [runs.shell("true"), ("tools__add", {"amount": 1})],
        ("delegate", {"agent_id": api.new_agent(name="Delegate"), "prompt": "Help."}),
    )
    bound = {"skills": ["tone"], "mcp_servers": ["tools"], "capabilities": {"run_commands": False}}
    agent = runs.agent_with(api, model.script(script), name="Tooled", **bound)
    run = runs.finished(api, agent, prompt="Are returns open?", workspace="shop")
    assert runs.statuses(run) == ["ok", "error", "denied", "ok", "ok"], run
    ok(api.post(f"{runs.route(run)}/case"))
    slow = runs.start(api, runs.agent_with(api, "run", name="Stopped"), prompt=WAIT)
    eventually(lambda: len(model.calls["run"]) == 2)
    ok(api.post(f"{runs.route(slow)}/cancel"))
