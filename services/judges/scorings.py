"""A scoring's record, from its start to its end."""

from collections.abc import Mapping

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.base import replace
from domain.errors import Invalid
from domain.evaluations.judge import judge_digest, judge_messages
from domain.jobs import Identity
from domain.judges.scorings import ANSWERS_IN_A_SCORING, SCORE_JUDGE, NewScoring, ScoredAnswer, Scoring
from domain.messages import Message, phrase
from domain.paging import Page, Paging
from services.access import users
from services.agents import agents, variants
from services.judges import agreement, labels
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from store.judges import scorings

_NOT_FINISHED = Message("No worker finished it.", "not_finished")


class _Lifecycle(Lifecycle[Scoring]):
    workflow, table = SCORE_JUDGE, scorings.table
    noun, event_prefix, events_are_private = "scoring", "agent.scoring", True
    missing = phrase("There is no scoring “{id}”.")

    def describe(self, job: Scoring) -> tuple[str, int | None]:
        return f"Score a judge on the labels of {job.agent_id}", None

    async def is_visible(self, tx: Tx, actor: Actor, job: Scoring, agent: Agent) -> bool:
        return await scorings.is_seen(tx, actor, job)

    async def event_data(self, tx: Tx, job: Scoring) -> Mapping[str, object] | None:
        return {"scoring_id": job.id, "status": job.status}

    async def wind_up(self, tx: Tx, job: Scoring) -> Scoring:
        if job.status != "completed" or job.graded == job.total:
            return job
        error = Message(
            "Answers that could not be graded: {count}. The first: {cause}",
            "not_graded",
            count=job.total - job.graded,
            cause=await scorings.first_error(tx, job.id) or _NOT_FINISHED,
        )
        return replace(job, status="incomplete", error=error)


lifecycle = _Lifecycle()
load, end, cancel = lifecycle.load, lifecycle.end, lifecycle.cancel


@lifecycle.starts
async def start(tx: Tx, actor: Actor, agent: Agent, new: NewScoring, identity: Identity) -> Scoring:
    if not (await agreement.labelled(tx, actor, agent.id)).people:
        raise Invalid("Nobody has labelled an answer of this agent yet.", code="no_labels")
    await scorings.table.add(tx, Scoring(**identity, agent_id=agent.id, judge=new.judge), {})
    return await lifecycle.announce(tx, identity["id"])


async def get(tx: Tx, actor: Actor, agent_id: str, scoring_id: str) -> Scoring:
    return await _with_agreement(tx, actor, await lifecycle.get(tx, actor, agent_id, scoring_id))


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Scoring]:
    await agents.find(tx, actor, agent_id)
    found = await scorings.page(tx, actor, agent_id, paging)
    return Page([await lifecycle.with_waiting_on(tx, each) for each in found.items], found.next_cursor)


async def judged_model(tx: Tx, scoring: Scoring) -> ModelSettings:
    """The agent's, which judges where the workers have no default."""
    agent = await agents.find(tx, await _author(tx, scoring), scoring.agent_id)
    return (await variants.numbered(tx, agent, 0)).settings


async def pin(tx: Tx, scoring: Scoring, judge: ModelSettings) -> Scoring:
    """Stores the judge as a worker resolved it, and the answers to ask it about."""
    found = await agreement.labelled(tx, await _author(tx, scoring), scoring.agent_id)
    digest = judge_digest(judge)
    due = found.ungraded(digest)[:ANSWERS_IN_A_SCORING]
    await scorings.add_answers(tx, scoring.id, {answer: found.places[answer] for answer in due})
    return await scorings.table.save(
        tx, scoring, replace(scoring, judge=judge, judge_digest=digest, total=len(due))
    )


async def question(tx: Tx, scoring: Scoring, task: ScoredAnswer) -> list[dict[str, object]] | None:
    """The very messages that an evaluation would send. None if the answer has been dealt with."""
    if place := await scorings.pending_place(tx, task):
        for _, case, result in await labels.load(tx, scoring.agent_id, place.evaluation_id, [place.sample]):
            check = case.judged_checks[place.check]
            return judge_messages(check, case, result.answer or "", result.conversation)
    return None


async def save(tx: Tx, task: ScoredAnswer, meets: bool | None, error: str | None) -> bool:
    """False, and nothing is stored, once the scoring has ended."""
    if is_running := await scorings.table.lock(tx, task.scoring_id):
        await scorings.save_grade(tx, task, meets, error)
    return is_running


async def finish(tx: Tx, scoring_id: str) -> Scoring:
    scoring = await lifecycle.end_with_workflow(tx, scoring_id, "completed", None)
    return await _with_agreement(tx, await _author(tx, scoring), scoring)


async def _with_agreement(tx: Tx, actor: Actor, scoring: Scoring) -> Scoring:
    if scoring.status == "running" or not scoring.judge_digest:
        return scoring
    found = await agreement.labelled(tx, actor, scoring.agent_id)
    return replace(scoring, agreement=found.agreement(scoring.judge, scoring.judge_digest))


async def _author(tx: Tx, scoring: Scoring) -> Actor:
    return await users.author_named(tx, scoring.author)
