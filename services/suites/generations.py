"""A generation's record, and the cases that it adds one by one."""

from collections.abc import Mapping

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.agents.definitions import ModelSettings
from domain.base import replace
from domain.errors import Conflict
from domain.jobs import Identity
from domain.messages import Message, phrase
from domain.paging import Page, Paging
from domain.suites.cases import Case
from domain.suites.generations import (
    GENERATE_CASES,
    Attempt,
    Generation,
    GenerationState,
    NewGeneration,
    Outcome,
    Topic,
    chosen_topics,
    usual_count,
)
from domain.suites.suggestions import MOST_PENDING, repeats, words_of
from domain.suites.writer import brief_of, needs_reminding
from services.agents import agents
from services.runtime import outbox
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle
from store.suites import suggestions, suites

_SHOWN = 6
_CASES_TO_SHOW_FROM = 100
_REMEMBERED = 2 * MOST_PENDING
_REPEATED = Message("The model repeated cases that were already written.", "duplicates")


class _Lifecycle(Lifecycle[GenerationState]):
    workflow, table = GENERATE_CASES, suggestions.table
    noun, event_prefix = "generation", "agent.generation"
    missing = phrase("There is no generation “{id}”.")

    def describe(self, job: Generation) -> tuple[str, int | None]:
        return f"Write {job.count} cases for {job.agent_id}", job.agent_version

    async def is_visible(self, tx: Tx, actor: Actor, job: Generation, agent: Agent) -> bool:
        """As the suite is, to all who see the agent."""
        return True

    def require_may_cancel(self, actor: Actor, job: Generation, agent: Agent) -> None:
        actor.require_may_change(agent.org_unit_id)

    async def event_data(self, tx: Tx, job: Generation) -> Mapping[str, object]:
        return {
            "generation_id": job.id,
            "version": job.agent_version,
            "count": job.count,
            "written": job.written,
        }


lifecycle = _Lifecycle()
load, get, cancel = lifecycle.load, lifecycle.get, lifecycle.cancel


@lifecycle.starts
async def start(
    tx: Tx, actor: Actor, agent: Agent, new: NewGeneration, identity: Identity
) -> GenerationState:
    agent = await agents.find_to_change(tx, actor, agent.id)
    topics = chosen_topics(agent, new.rules)
    count = new.count or usual_count(topics)
    await _require_room(tx, agent.id, count)
    writer = new.settings
    if not writer.provider:
        writer = replace(writer, provider=agent.provider, model=writer.model or agent.model)
    generation = GenerationState(
        **identity,
        agent_id=agent.id,
        agent_version=agent.definition_version,
        writer=writer,
        count=count,
        topics=[Topic(rule=rule) for rule in topics],
        brief=brief_of(agent),
    )
    await suggestions.table.add(tx, generation, {})
    return await lifecycle.announce(tx, generation.id)


async def _require_room(tx: Tx, agent_id: str, count: int) -> None:
    if running := await suggestions.running_generation(tx, agent_id):
        raise Conflict(
            "Cases are already being written for this agent. Wait for the generation {id}, or stop it.",
            id=running,
            code="already_generating",
        )
    if (pending := await suggestions.count_pending(tx, agent_id)) + count > MOST_PENDING:
        raise Conflict(
            "At most {limit} suggestions can wait, and {pending} do. Accept or drop some first.",
            limit=MOST_PENDING,
            pending=pending,
            code="too_many_suggestions",
        )


async def page(tx: Tx, actor: Actor, agent_id: str, paging: Paging) -> Page[Generation]:
    await agents.find(tx, actor, agent_id)
    return await suggestions.generation_page(tx, agent_id, paging)


async def latest(tx: Tx, actor: Actor, agent_id: str) -> Generation | None:
    found = (await page(tx, actor, agent_id, Paging(limit=1))).items
    return await get(tx, actor, agent_id, found[0].id) if found else None


async def pin(tx: Tx, state: GenerationState, writer: ModelSettings) -> None:
    await suggestions.table.save(tx, state, replace(state, writer=writer))


async def settled(tx: Tx, state: GenerationState, attempt: Attempt) -> Outcome | None:
    """The outcome of an attempt that has nothing left to do."""
    if state.status != "running":
        return "hopeless"
    return "written" if await suggestions.get(tx, state.agent_id, attempt.suggestion_id) else None


async def inputs_to_avoid(tx: Tx, state: GenerationState, attempt: Attempt) -> list[str]:
    """The latest that were suggested for the rule, and the latest that the suite has for it."""
    agent_id, rule = state.agent_id, state.slot(attempt).rule
    ids = await _suite_ids(tx, agent_id)
    found = await suites.by_ids(tx, agent_id, last := ids[-_CASES_TO_SHOW_FROM:])
    in_suite = [found[each].question for each in last if found[each].rule == rule][-_SHOWN:]
    left_out = None if needs_reminding(state, attempt) else state.id
    suggested = await suggestions.latest_inputs(tx, agent_id, _SHOWN, rule, left_out)
    return list(dict.fromkeys([*in_suite, *suggested]))


async def keep(tx: Tx, attempt: Attempt, case: Case) -> Outcome:
    """The lock makes attempts take turns, so that each is compared with all before it."""
    state = await load(tx, attempt.generation_id, lock=True)
    if outcome := await settled(tx, state, attempt):
        return outcome
    if await _is_known(tx, state.agent_id, case.question):
        await note_trouble(tx, state.id, _REPEATED)
        return "missed"
    await suggestions.add(tx, state.agent_id, attempt, case)
    await suggestions.table.save(tx, state, state.with_one_more(case.rule))
    return "written"


async def _is_known(tx: Tx, agent_id: str, text: str) -> bool:
    """Dropped suggestions count too: nobody wants to read one twice."""
    if repeats(text, await suggestions.latest_inputs(tx, agent_id, _REMEMBERED)):
        return True
    nearest = await suggestions.nearest_cases(
        tx, agent_id, set(await _suite_ids(tx, agent_id)), words_of(text)
    )
    return repeats(text, (case.question for case in (await suites.by_ids(tx, agent_id, nearest)).values()))


async def _suite_ids(tx: Tx, agent_id: str) -> list[int]:
    return await suites.case_ids(tx, agent_id, (await suites.current(tx, agent_id)).revision)


async def note_trouble(tx: Tx, generation_id: str, cause: Message) -> None:
    """The latest cause is reported, unless an earlier one is what stops the generation."""
    earlier = (await load(tx, generation_id, lock=True)).trouble
    if getattr(earlier, "code", None) not in ("provider_refused", "provider_gone"):
        await suggestions.set_trouble(tx, generation_id, cause)


async def conclude(tx: Tx, generation_id: str) -> Generation:
    state = await load(tx, generation_id, lock=True)
    ended = await lifecycle.end_as(tx, state, state.concluded())
    await outbox.remove(tx, generation_id)
    return ended
