"""Conflicts, duplicates, amendments and comments. These agents have no cases, so nothing is measured."""

from tests.integration.proposals.test_proposals import events, route_of
from tests.stack import ok
from tests.verdicts import rules

REFUND, LONGER, POLITE = "Refund within 30 days.", "Refund within 45 days.", "Be polite."


def listed(api, agent_id):
    return {each["id"]: each for each in api.every(f"/agents/{agent_id}/proposals", "proposals")}


def amend(api, proposal, **fields):
    return api.post(f"{route_of(proposal)}/amend", json={"revision": proposal["revision"], **fields})


def test_a_conflict_names_the_rule_and_goes_with_the_edit_that_caused_it(api):
    agent_id = api.new_agent(**rules(REFUND, POLITE))
    route = route_of(api.propose(agent_id, **rules(LONGER, POLITE)))
    api.edit(agent_id, **rules(POLITE))
    stuck, refused = ok(api.get(route)), ok(api.post(f"{route}/apply"), 409)
    assert (stuck["base_version"], [each["base"] for each in stuck["conflicts"]]) == (1, [REFUND])
    assert (refused["code"], REFUND in refused["error"]) == ("base_version_stale", True)
    assert stuck["cannot_apply"] == refused
    assert ok(api.post(f"{route}/rebase"), 409)["code"] == "rebase_conflict"
    assert ok(amend(api, stuck, effect="Fewer complaints."), 409)["code"] == "rebase_conflict"
    ok(api.post(f"/agents/{agent_id}/versions/1/restore"))
    assert ok(api.post(f"{route}/apply"))["agent"]["definition"]["constraints"] == [LONGER, POLITE]


def test_rules_that_a_hand_written_prompt_displaced_stay_in_the_amendment(api):
    agent_id = api.new_agent()
    route = route_of(api.propose(agent_id, **rules(POLITE)))
    api.edit(agent_id, definition={"prompt_override": "Help."})
    ok(amend(api, ok(api.get(route)), resolve=True, prompt="Help politely."))
    [amendment] = api.every(f"{route}/comments", "comments")
    changes = [(each["before"], each["after"]) for each in amendment["changes"]]
    assert changes == [([POLITE], []), ("Help.", "Help politely.")]


def test_duplicates_are_marked_until_the_change_is_in_the_agent(api):
    agent_id = api.new_agent()
    elsewhere, here = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    hidden = elsewhere.propose(agent_id, **rules(POLITE))
    twin, other = here.propose(agent_id, **rules(POLITE)), here.propose(agent_id, **rules(REFUND))
    marks = {key: each["duplicate_of"] for key, each in listed(api, agent_id).items()}
    assert marks == {hidden["id"]: None, twin["id"]: hidden["id"], other["id"]: None}
    assert listed(here, agent_id)[twin["id"]]["duplicate_of"] is None
    second = api.propose(agent_id, **rules(REFUND))
    ok(api.post(f"{route_of(second)}/reject"))
    assert listed(api, agent_id)[other["id"]]["duplicate_of"] is None
    for each in hidden, other:
        ok(api.post(f"{route_of(each)}/apply"))
    assert listed(api, agent_id)[twin["id"]]["already_included"]
    assert ok(api.post(f"{route_of(twin)}/apply"), 409)["code"] == "already_included"


def test_an_amendment_is_recorded_and_nobody_applies_it_unseen_or_as_their_own(api):
    agent_id, author, amender = api.new_agent(protected=True), api.new_user(), api.new_user()
    filed = author.propose(agent_id, **rules(REFUND))
    route = route_of(filed)
    granting = amend(amender, filed, definition={"capabilities": {"delegation": True}})
    assert "definition.capabilities" in ok(granting, 422)["error"]
    assert ok(amend(amender, filed, **rules(REFUND)), 422)["code"] == "no_change"
    amended = ok(amend(amender, filed, **rules(LONGER), comment="That is the policy."))
    assert ok(amend(author, filed, **rules(POLITE)), 409)["code"] == "proposal_changed"
    # A later amendment by someone else does not clear the first.
    amended = ok(amend(author, amended, effect="Fewer complaints."))
    seen = {"revision": amended["revision"]}
    for own in author, amender:
        refused = ok(own.post(f"{route}/apply", json=seen), 403)
        assert (refused["code"], ok(own.get(route))["cannot_apply"]) == ("own_proposal", refused)
    for unseen in {}, {"comparison_id": ""}, {"revision": filed["revision"]}:
        assert ok(api.post(f"{route}/apply", json=unseen), 409)["code"] == "proposal_changed"
    applied = ok(api.post(f"{route}/apply", json=seen))
    assert applied["agent"]["definition"]["constraints"] == [LONGER]
    assert applied["proposal"]["amended_by"] == [amender.subject, author.subject]
    first, _ = api.every(f"{route}/comments", "comments")
    assert (first["author"], first["text"]) == (amender.subject, "That is the policy.")
    assert [(each["before"], each["after"]) for each in first["changes"]] == [([REFUND], [LONGER])]
    assert [each["data"]["fields"] for each in events(api, agent_id, "amended")] == [
        ["effect"],
        ["constraints"],
    ]
    assert ok(amend(author, amended, effect="Too late."), 409)["code"] == "already_decided"


def test_comments_are_for_those_who_see_the_proposal(api):
    agent_id = api.new_agent()
    author, outsider = (api.new_user(org_unit_id=api.new_unit()) for _ in range(2))
    route = route_of(author.propose(agent_id)) + "/comments"
    once = {"json": {"text": "Why now?"}, "headers": {"Idempotency-Key": agent_id}}
    assert ok(api.post(route, **once), 201) == ok(api.post(route, **once), 201)
    ok(author.post(route, json={"text": " "}), 422)
    ok(author.post(route, json={"text": "A customer asked."}))
    assert [each["text"] for each in author.every(route, "comments")] == ["Why now?", "A customer asked."]
    assert (outsider.get(route).status_code, outsider.post(route, **once).status_code) == (404, 404)
    assert [len(events(user, agent_id, "commented")) for user in (author, outsider)] == [2, 0]


def test_several_are_rejected_together_or_not_at_all(api):
    agent_id = api.new_agent()
    ids = [api.propose(agent_id, **rules(rule))["id"] for rule in (REFUND, LONGER, POLITE)]
    route = f"/agents/{agent_id}/proposals"
    ok(api.post(f"{route}/{ids[2]}/apply"))
    assert ids[2] in ok(api.post(f"{route}/reject", json={"ids": ids}), 409)["error"]
    assert events(api, agent_id, "rejected") == []
    for _ in range(2):
        rejected = ok(api.post(f"{route}/reject", json={"ids": ids[:2], "reason": "No."}))["proposals"]
        assert [(each["status"], each["reason"]) for each in rejected] == [("rejected", "No.")] * 2
    assert len(events(api, agent_id, "rejected")) == 2


def test_a_review_by_the_cli(stack, api):
    agent_id = api.new_agent(**rules(REFUND, POLITE))
    reworded, reordered = (
        api.propose(agent_id, **rules(*proposed))["id"] for proposed in ((LONGER, POLITE), (POLITE, REFUND))
    )
    twin = api.propose(agent_id, **rules(POLITE, REFUND))["id"]
    api.edit(agent_id, description="Moved on.", **rules("Refund within 60 days.", POLITE))

    def cli(command, *arguments):
        return stack.cli("proposal", command, agent_id, *arguments, "--text").stdout

    assert all(word in cli("list") for word in ("Verdict", "conflict", "duplicate"))
    cli("comment", reordered, "Does the order matter?")
    shown = cli("show", reordered)
    assert all(text in shown for text in ("  - constraints", "  + constraints", "matter?", "--revision 2"))
    amended = cli("amend", reworded, "--resolve", "--drop", POLITE, "--constraint", "Be kind.")
    assert (f"+ constraints: {LONGER}" in amended, "Moved on." in amended) == (True, False)
    assert cli("reject", reordered, twin) == "Rejected.\n"
    applied = ok(api.post(f"/agents/{agent_id}/proposals/{reworded}/apply"))
    assert applied["agent"]["definition"]["constraints"] == [LONGER, "Be kind."]
