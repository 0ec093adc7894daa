"""A workspace with something on every page. Its texts and cases are model-written, and its model scripted."""

from collections import Counter
from urllib.parse import quote

from tests import improvements, judges, traffic
from tests.browser.steps import drafted
from tests.scripted_model import tool_calls
from tests.stack import ok
from tests.suggestions import generate, suggested, written

_TOPICS = {
    "refund": ("Can I get my money back for {}?", "30 days", "Refunds for {} are open for 30 days."),
    "invoice": ("Where is the invoice for {}?", "Billing", "The invoice for {} is under Settings, Billing."),
    "cancel": ("How do I cancel {}?", "any time", "You can cancel {} at any time from your account."),
    "tax": ("Does the price of {} include VAT?", "excludes VAT", "The price of {} excludes VAT."),
    "card": ("My card was declined for {}. What now?", "retry", "We retry the charge for {} tomorrow."),
}
_PLANS = ("the Team plan", "an annual plan", "extra seats", "the storage add-on")
# Each rule makes a version, which gets right as many cases as stand beside it.
_RULES = {
    "Never promise a refund before checking the order.": 12,
    "Quote the 30-day refund window.": 16,
    "Say that prices exclude VAT.": 19,
    "Answer in ten words or fewer.": 13,
    "Keep the policy's key figure in every answer.": 18,
}
_PROPOSED = "Explain that a declined charge is retried."


def build(api, model, extra=""):
    """Returns the pages by name. `extra` is added to every text that a user or a model wrote."""
    suite, answers = [], {}
    for plan in _PLANS:
        for topic, (question, phrase, answer) in _TOPICS.items():
            case = {
                "name": f"{topic}: {plan}{extra}",
                "input": question.format(plan) + extra,
                "tags": [topic + extra],
            }
            suite.append(case | {"must_contain": [phrase], "must_not_contain": ["guarantee" + extra]})
            answers[case["input"]] = answer.format(plan) + extra
    suite[0]["checks"] = [{"type": "max_words", "value": 60}]

    def support(call):
        if "tools" in call.body:
            return _work(call, extra)
        known = next(
            count for rule, count in reversed([*_RULES.items(), (_PROPOSED, 20)]) if rule in call.system
        )
        is_known = list(answers).index(call.input) < known
        return answers[call.input] if is_known else f"Please contact us, we guarantee{extra} a quick fix."

    rules = [rule + extra for rule in _RULES]
    agent = api.new_agent(
        suite,
        name="Billing support" + extra,
        description="Answers customers' questions about invoices, refunds and plans." + extra,
        model=model.script(support, "support-model" + "-b" * bool(extra)),
        definition={
            "capabilities": {"run_commands": False},
            "constraints": rules[:1],
            "completion": ["The answer names the next step for the customer." + extra],
        },
        labels={"team": "payments" + extra},
    )
    home, comparisons = f"/agents/{agent}", []
    for number in range(1, len(rules) + 1):
        api.edit(agent, definition={"constraints": rules[:number]}, protected=number > 3)
        evaluation = api.evaluate(agent)
        if number > 1:
            comparisons.append(f"{home}/comparisons/{evaluation['comparison_id']}")
            ok(api.get(comparisons[-1], params={"wait": 150}), 200)
    run = ok(
        api.post(f"{home}/runs?wait=150", json={"prompt": "Draft a reply about invoice 1042." + extra}), 200
    )
    proposal = api.new_user().propose(
        agent,
        problem="Customers whose card is declined are told to contact us." + extra,
        change="Explain the automatic retry" + extra,
        effect="Fewer tickets about declined cards." + extra,
        definition={"constraints": [*rules, _PROPOSED + extra]},
        evidence={
            "run_id": run["id"],
            "evaluation_id": evaluation["id"],
            "note": "Seen twice today." + extra,
        },
    )
    ok(api.get(f"{home}/comparisons/{proposal['comparison_id']}?wait=150"), 200)
    ok(api.post(f"{home}/proposals/{proposal['id']}/comments", json={"text": "Say when." + extra}))

    contenders = {
        "models": [evaluation["model"], "echo", "missing" + extra],
        "tags": ["tax" + extra],
        "repeats": 2,
    }
    models = ok(api.post(f"{home}/model-comparisons?wait=150", json=contenders), 200)

    questions = [{"field": "constraints", "question": "May it quote prices?" + extra}]
    drafter = model.script(lambda call: drafted(name="Billing helper" + extra, questions=questions))
    draft = ok(
        api.post("/agents/draft", json={"description": "Answers billing questions.", "model": drafter})
    )
    legacy = api.new_agent(
        name="Release notes" + extra, description="", system_prompt="You write release notes." + extra
    )
    rebuild = ok(api.post("/agents/draft", json={"agent_id": legacy, "model": drafter}))
    ok(api.post("/agents/builtins/reviewer"))
    asked = iter(["Has my payment arrived?", "Refund me now, or I leave!", "Which plan has most seats?"])
    writer = model.script(lambda call: written(next(asked) + extra, rubric="It names the next step." + extra))
    generate(api, agent, count=3, model=writer)
    # To the stack itself, which the network rules keep closed.
    alerts = {"name": "Alerts" + extra, "url": api.url, "types": ["run.turn_limit"]}
    webhook = f"/webhooks/{ok(api.post('/webhooks', json=alerts))['id']}"
    ok(api.post(f"{webhook}/test"))
    return _improved(api, model, extra) | {
        "webhooks": "/webhooks",
        "webhook": webhook,
        "forgetting": "/forgetting",
        "journal": f"/journal?agent_id={agent}",
        **_people(api, extra),
        **_judged(api, model, extra),
        **_complained_of(api, extra),
        "suggestion": f"{home}/suggestions/{suggested(api, agent)[0]['id']}",
        "agents": "/",
        "inbox": "/proposals",
        "templates": "/templates",
        "describe": "/new",
        "bring": "/new/prompt",
        "review": f"/drafts/{draft['id']}",
        "rebuild": f"/agents/{legacy}/rebuilds/{rebuild['id']}",
        "legacy": f"/agents/{legacy}",
        **agent_pages(agent),
        "case": f"{home}/evaluation-suite/case?name={quote(suite[0]['name'])}",
        "evaluation": f"{home}/evaluations/{evaluation['id']}",
        "comparison": comparisons[2],
        "model-comparisons": f"{home}/model-comparisons",
        "model-comparison": f"{home}/model-comparisons/{models['id']}",
        "version": f"{home}/versions/4",
        "proposal": f"{home}/proposals/{proposal['id']}",
        "amend": f"{home}/proposals/{proposal['id']}/amend",
        "run": f"{home}/runs/{run['id']}",
        "save-run": f"{home}/runs/{run['id']}/case",
        "missing": "/agents/nobody",
    }


def _people(api, extra):
    unit = ok(api.post("/org-units", json={"name": "Payments" + extra, "parent_id": api.new_unit()}))
    user = f"/users/{api.new_user(org_unit_id=unit['id']).subject}"
    ok(api.post(f"{user}/tokens", json={"name": "Laptop" + extra, "expires_in_days": 30}))
    return {"tokens": "/tokens", "users": "/users", "user": user, "org-units": "/org-units"}


def _complained_of(api, extra):
    """A run from traffic, with a complaint."""
    agent, prompt = traffic.new_agent(api)
    spans = traffic.conversation(prompt, question="Where is it?" + extra, root={"user.id": "u-1" + extra})
    traffic.send(api, [*spans, *traffic.conversation("Nobody's prompt.")])
    complaint = {"trace_id": spans[0]["traceId"], "good": False, "comment": "Too curt." + extra}
    run_id = ok(api.post(f"/agents/{agent}/feedback", json=complaint))["run_id"]
    return {"traffic": f"/agents/{agent}/runs", "traffic-run": f"/agents/{agent}/runs/{run_id}"}


def _improved(api, model, extra):
    """An agent that a model has proposed a rule for, and that has a trajectory case."""
    agent = api.new_agent(
        improvements.suite(),
        name="Parcel tracking" + extra,
        description="Tells customers where their parcels are.",
        model=model.script(improvements.obedient),
    )
    home, proposer = f"/agents/{agent}", improvements.suggesting(model, improvements.RULE + extra)
    improvement = ok(api.post(f"{home}/improvements?wait=150", json={"proposer": {"model": proposer}}), 200)
    ruled = api.new_agent(
        improvements.suite(2, 1),
        name="Parcel returns" + extra,
        model=model.script(improvements.obedient),
        definition={"constraints": [improvements.RULE + extra, "Never guess a date." + extra]},
    )
    coverage = ok(api.post(f"/agents/{ruled}/coverage?wait=150"), 200)
    case = {
        "name": "reads",
        "kind": "trajectory",
        "input": "Where is parcel 7?",
        "files": {"parcels.csv": "7,Lisbon" + extra},
        "trajectory": {"tools_used": ["read_file"]},
    }
    ok(api.post(f"{home}/evaluation-suite/cases", json=case))
    return {
        "improvements": f"{home}/improvements",
        "improvement": f"{home}/improvements/{improvement['id']}",
        "coverage": f"/agents/{ruled}",
        "rule": f"/agents/{ruled}/coverage/{coverage['id']}/rules/1",
        "agent-proposal": f"{home}/proposals/{improvement['proposal_id']}",
        "revision": f"{home}/evaluation-suite/revisions/1",
        "revision-diff": f"{home}/evaluation-suite/revisions/1/diff?from=2",
        "trajectory-case": f"{home}/evaluation-suite/case?name=reads",
    }


def _judged(api, model, extra):
    """An agent whose judge has been checked on some answers."""
    checks = [{"type": "judge", "value": "It is polite." + extra}]
    suite = [
        {"name": text + extra, "input": text + extra, "checks": checks}
        for text in judges.POLITE + judges.RUDE
    ]
    agent = api.new_agent(suite, name="Front desk" + extra)
    evaluation = api.evaluate(agent, judge={"model": model.script(judges.naive)})
    for sample in range(4):
        judges.label(api, evaluation, sample, sample < 3, note="By its tone." + extra)
    home = judges.route(evaluation)
    return {"judged": home, "labelling": f"{home}/labelling?sample=2", "judges": f"/agents/{agent}/judges"}


def agent_pages(agent):
    """Those that any agent has."""
    tabs = ("edit", "evolution", "evaluation-suite", "evaluations", "comparisons", "proposals", "runs")
    forms = {
        "import": "evaluation-suite/import",
        "suite-history": "evaluation-suite/revisions",
        "suggestions": "suggestions",
        "new-case": "evaluation-suite/case",
        "propose": "proposals/new",
    }
    paths = {tab: tab for tab in tabs} | forms
    return {"card": f"/agents/{agent}"} | {name: f"/agents/{agent}/{path}" for name, path in paths.items()}


def _work(call, extra):
    results = Counter(message["role"] for message in call.body["messages"])["tool"]
    note = {"path": "reply.md", "content": "Invoice 1042 is under Settings, Billing." + extra}
    if not results:
        return tool_calls(("write_file", note), ("run_command", {"command": ["mail", "customer"]}))
    return "I wrote the reply to reply.md. I could not send it: commands are off." + extra
