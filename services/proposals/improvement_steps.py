"""What an improvement does next: measure, ask for changes, try them, judge the best one, and file it."""

import asyncio
from collections.abc import Sequence

from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.base import replace
from domain.evaluations.evaluations import EvaluationOptions, comparable_key
from domain.evaluations.results import ResultWithCase
from domain.evaluations.usage import Usage
from domain.jobs import Origin
from domain.messages import Message
from domain.proposals import proposer
from domain.proposals.improvements import (
    PROPOSER_ROUNDS,
    Candidate,
    Improvement,
    ImprovementState,
    ImprovementStep,
    Outcome,
    Split,
    StepPlan,
)
from domain.proposals.proposals import NewProposal, Provenance
from domain.verdicts.comparisons import Basis, Comparison, ComparisonOptions, NewSide, Verdict
from services.access import users
from services.agents import agents
from services.evaluations import evaluations
from services.proposals import improvements, proposals
from services.runtime import outbox
from services.runtime.backend import Tx
from services.verdicts import comparisons
from store.evaluations import results
from store.proposals import improvements as improvement_store
from store.suites import suites
from store.verdicts import baselines

_save = improvement_store.table.save

_FAILURES_TO_DIVIDE = 200
# A held-back case is asked once on each side, and nine times more on each if it flips.
_ANSWERS_FOR_A_PASS, _ANSWERS_FOR_A_FAILURE = 2, 20
_REFUSED: dict[Verdict | None, Outcome] = {
    "no_change": "not_confirmed",
    "regressed": "breaks_cases",
    "mixed": "breaks_cases",
    "incomplete": "inconclusive",
}


async def pin(
    tx: Tx, state: ImprovementState, settings: ModelSettings, suggester: ModelSettings, judge: ModelSettings
) -> None:
    """Records the workers' defaults, and finds or starts the evaluation that says which cases fail."""
    pinned = replace(state, agent=state.agent.overridden_by(settings), proposer=suggester, judge=judge)
    state = await _save(tx, state, pinned)
    key = comparable_key(state.suite_revision, state.base, 1, judge)
    baseline_id = await baselines.of_variant(tx, state.base, key, with_answers=True)
    if baseline_id is None:
        # Ids are digests, so the lowest are a fair sample of a suite that is too large for the budget.
        ids = sorted(await suites.case_ids(tx, state.agent_id, state.suite_revision))
        baseline_id = await _evaluate(tx, state, "base", state.base, ids[: state.answers_left // 4])
    await _save(tx, state, replace(state, baseline_id=baseline_id))


async def plan(tx: Tx, improvement_id: str) -> StepPlan:
    """What the workflow is to run now, or the ended record."""
    state = await improvements.load(tx, improvement_id)
    about = StepPlan(**dict(state), improvement_id=state.id)
    if state.status != "running":
        await outbox.remove(tx, state.id)
        return replace(about, ended=Improvement(**dict(state)))
    if state.comparison_id:
        due = [comparisons.lifecycle.entry(await comparisons.load(tx, state.comparison_id))]
    else:
        due = await evaluations.due_children(tx, state.id)
    return replace(about, children=due)


async def advance(tx: Tx, step: ImprovementStep) -> None:
    """After a stage's workflows have ended."""
    if state := await _take(tx, step):
        if state.comparison_id:
            await _conclude(tx, state, state.comparison_id)
        elif await _parts_ended_well(tx, state):
            await (_divide if state.stage == "measuring" else _choose)(tx, state)


async def shown(tx: Tx, state: ImprovementState) -> list[ResultWithCase]:
    """All that the proposer learns of the suite."""
    return await _failures(tx, state, state.split.shown)


async def try_out(tx: Tx, step: ImprovementStep, suggested: proposer.Suggestions, used: Usage) -> None:
    if (state := await _take(tx, step)) is None:
        return
    split = state.split
    practice = split.shown + split.passing[: proposer.MOST_SHOWN]
    seen, unseen = [
        list((await suites.by_ids(tx, state.agent_id, ids)).values()) for ids in (split.shown, split.failing)
    ]
    new = await asyncio.to_thread(
        lambda: proposer.candidates(
            suggested, state.agent, proposer.Copying(state.base.prompt, seen, unseen), state.candidates
        )
    )
    candidates, room = list(state.candidates), max(1, state.answers_left // 3 // len(practice))
    for each in new:
        if not each.dropped and room:
            name, room = f"candidate-{len(candidates) + 1}", room - 1
            evaluation_id = await _evaluate(tx, state, name, state.variant_with(each), practice)
            candidates.append(replace(each, evaluation_id=evaluation_id))
        else:
            candidates.append(replace(each, dropped=each.dropped or "over_budget"))
    tried = replace(
        state, stage="trying", candidates=candidates, rounds=state.rounds + 1, usage=state.usage + used
    )
    await _save(tx, state, tried)


async def fail(tx: Tx, improvement_id: str, error: str, *, cancelled: bool = False) -> None:
    """Ends the improvement with the error, or as `budget_spent` if the budget has run out."""
    state = await improvements.load(tx, improvement_id, lock=True)
    if state.status == "running" and state.calls >= state.budget:
        await _end(tx, state, "budget_spent")
    else:
        await improvements.end(tx, improvement_id, "cancelled" if cancelled else "failed", error)


async def _take(tx: Tx, step: ImprovementStep) -> ImprovementState | None:
    """None if the step was taken before, or the improvement has ended."""
    state = await improvements.load(tx, step.improvement_id, lock=True)
    if state.status != "running" or state.step >= step.number:
        return None
    return await _save(tx, state, replace(state, step=step.number))


async def _parts_ended_well(tx: Tx, state: ImprovementState) -> bool:
    for part in await evaluations.ended_children(tx, state.id):
        if part.error or part.pass_rate is None:
            error = part.error or Message(
                "No case could be graded: see the evaluation {id}.", "nothing_graded", id=part.id
            )
            await fail(tx, state.id, error, cancelled=part.status == "cancelled")
            return False
    return True


async def _divide(tx: Tx, state: ImprovementState) -> None:
    failing = await results.cases_with(tx, [str(state.baseline_id)], "failed")
    to_show, to_hold = proposer.divide(await _failures(tx, state, failing[:_FAILURES_TO_DIVIDE]))
    if not to_hold:
        await _end(tx, state, "too_few_failures" if to_show else "nothing_fails")
        return
    passing = await results.cases_with(tx, [str(state.baseline_id)], "passed")
    split = Split(
        shown=[each.case_id for each in to_show],
        failing=[each.case_id for each in to_hold],
        passing=passing[: state.answers_left],
    )
    names = [each.name for each in to_show]
    await _save(tx, state, replace(state, stage="proposing", split=split, shown=names))


async def _choose(tx: Tx, state: ImprovementState) -> None:
    candidates = [await _scored(tx, state, each) for each in state.candidates]
    chosen = proposer.best(candidates)
    candidates = [replace(each, chosen=each is chosen) for each in candidates]
    state = await _save(tx, state, replace(state, candidates=candidates))
    if chosen:
        await _judge(tx, state, chosen)
    elif state.rounds < PROPOSER_ROUNDS:
        await _save(tx, state, replace(state, stage="proposing"))
    else:
        await _end(tx, state, "nothing_helps")


async def _scored(tx: Tx, state: ImprovementState, tried: Candidate) -> Candidate:
    if tried.evaluation_id is None:
        return tried
    passed = set(await results.cases_with(tx, [tried.evaluation_id], "passed"))
    failed = set(await results.cases_with(tx, [tried.evaluation_id], "failed"))
    seen = set(state.split.shown)
    return replace(tried, fixed=len(passed & seen), broken=len(failed - seen))


async def _judge(tx: Tx, state: ImprovementState, chosen: Candidate) -> None:
    """A third of what is left confirms failures, a third covers passes, and the rest is for surprises."""
    third = state.answers_left // 3
    failing = proposer.spread(state.split.failing, max(1, third // _ANSWERS_FOR_A_FAILURE))
    held_back = failing + state.split.passing[: max(proposer.MOST_SHOWN, third // _ANSWERS_FOR_A_PASS)]
    comparison = await comparisons.create(
        tx,
        state.part("held-back"),
        (state.base, state.variant_with(chosen)),
        await suites.add_revision(tx, state.agent_id, held_back),
        "proposal",
        ComparisonOptions(judge=state.judge, budget=max(0, state.answers_left - 2 * len(held_back))),
        Basis(base=NewSide(), judge=state.judge, suite_revision=state.suite_revision),
    )
    await _save(
        tx, state, replace(state, stage="judging", comparison_id=comparison.id, held_back=len(held_back))
    )


async def _conclude(tx: Tx, state: ImprovementState, comparison_id: str) -> None:
    lost = Message("The comparison's workflow ended early.", "workflow_lost")
    comparison = await comparisons.end(tx, comparison_id, "cancelled", lost)
    if comparison.error:
        return await fail(tx, state.id, comparison.error, cancelled=comparison.status == "cancelled")
    if comparison.verdict != "improved":
        return await _end(tx, state, _REFUSED[comparison.verdict], verdict=comparison.verdict)
    author = await users.actor_named(tx, state.author)
    agent = await agents.find(tx, author, state.agent_id, "writer", lock=True)
    chosen = next(each for each in state.candidates if each.chosen)
    outcome: Outcome = "proposed" if agent.definition_version == state.agent_version else "agent_changed"
    if outcome == "agent_changed" and chosen.flaw(agent):
        return await _end(tx, state, outcome, verdict=comparison.verdict)
    # The comparison has pinned its base, so after an edit it reads as outdated wherever it is shown.
    new, provenance = _proposal(state, chosen, agent, comparison), Provenance(improvement_id=state.id)
    proposal = await proposals.file(
        tx, author, state.agent_id, new, Origin(), provenance=provenance, measured_by=comparison
    )
    return await _end(tx, state, outcome, verdict=comparison.verdict, proposal_id=proposal.id)


def _proposal(
    state: ImprovementState, chosen: Candidate, agent: Agent, comparison: Comparison
) -> NewProposal:
    section = "the prompt" if chosen.section == "prompt" else chosen.section
    if not chosen.replaces:
        change = f"Add to {section}: {chosen.rule}"
    elif chosen.rule:
        change = f"In {section}, replace “{chosen.replaces}” with: {chosen.rule}"
    else:
        change = f"Remove from {section}: {chosen.replaces}"
    return NewProposal(
        **dict(chosen.change(agent)),
        problem=chosen.problem or "Cases of the suite fail.",
        change=change,
        effect=f"On {comparison.cases} cases that the proposer never saw, of {state.cases} in the suite, "
        f"the pass rate of version {state.agent_version} went from {comparison.base.pass_rate:.0%} to "
        f"{comparison.candidate.pass_rate:.0%}. Fixed: {len(comparison.fixed)}. Broken: none.",
        evidence={
            "improvement_id": state.id,
            "proposer": state.proposer.model,
            "evaluation_id": state.baseline_id,
            "shown": state.shown,
            "comparison_id": comparison.id,
            "held_back": comparison.cases,
            "fixed": comparison.summary().fixed,
        },
    )


async def _end(
    tx: Tx,
    state: ImprovementState,
    outcome: Outcome,
    verdict: Verdict | None = None,
    proposal_id: str | None = None,
) -> None:
    ended = replace(state, status="completed", outcome=outcome, verdict=verdict, proposal_id=proposal_id)
    await improvements.lifecycle.end_as(tx, state, ended)


async def _evaluate(tx: Tx, state: ImprovementState, name: str, variant: Variant, case_ids: list[int]) -> str:
    suite = await suites.add_revision(tx, state.agent_id, case_ids)
    options = EvaluationOptions(judge=state.judge, confirm=False)
    return (await evaluations.create(tx, state.part(name), variant, suite, "proposal", options, state.id)).id


async def _failures(tx: Tx, state: ImprovementState, case_ids: Sequence[int]) -> list[ResultWithCase]:
    cases = await suites.by_ids(tx, state.agent_id, case_ids)
    found = await improvement_store.failures(tx, str(state.baseline_id), case_ids)
    return [ResultWithCase(**vars(result), case=cases[result.case_id]) for result in found]
