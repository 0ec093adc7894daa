"""Judges a share of an agent's runs against its rules.

PostgreSQL holds the runs that wait, so a workflow runs only while there is one to judge, and one that is lost
or terminated is simply started again.
"""

from typing import NamedTuple

from domain.access.actors import Actor
from domain.access.events import change
from domain.agents.definitions import ModelSettings
from domain.messages import Message
from domain.monitoring.judge import Question, question
from domain.monitoring.monitoring import (
    JUDGE_RUNS,
    PAUSE,
    JudgeRunsInput,
    Monitoring,
    MonitoringSettings,
    workflow_id,
)
from domain.runs.runs import RunState
from services.access import events
from services.agents import agents
from services.runtime.backend import Backend, Tx
from services.runtime.temporal import keep_running
from store.agents import agents as agent_store
from store.agents import versions
from store.monitoring import monitoring
from store.runs import runs, transcripts

TURN_SECONDS = 2
_RUNS_A_ROUND = 8

give_up = monitoring.give_up


class Task(NamedTuple):
    run: RunState
    question: Question
    judge: ModelSettings
    judged: ModelSettings


async def get(tx: Tx, actor: Actor, agent_id: str) -> Monitoring:
    await agents.find(tx, actor, agent_id)
    return await monitoring.get(tx, agent_id)


async def update(tx: Tx, actor: Actor, agent_id: str, edit: MonitoringSettings) -> Monitoring:
    agent = await agents.find_to_change(tx, actor, agent_id)
    before = (await monitoring.get(tx, agent_id)).model_dump(include=set(MonitoringSettings.model_fields))
    after = before | edit.model_dump(include=edit.model_fields_set)
    await monitoring.save(tx, agent_id, MonitoringSettings(**after))
    if after != before:
        data = change(before, after)
        await events.record(
            tx, actor.subject, "agent.monitoring.updated", agent_id, None, agent.org_unit_id, **data
        )
    return await monitoring.get(tx, agent_id)


async def take_turn(backend: Backend) -> None:
    """Any number of workers may do this at once. With nothing to do, it is one query."""
    async with backend.reading() as tx:
        busy = await monitoring.with_work(tx)
    for agent_id in busy:
        await keep_running(
            backend.temporal,
            backend.settings.task_queue,
            JUDGE_RUNS,
            workflow_id(agent_id),
            JudgeRunsInput(agent_id=agent_id),
            f"Judge runs of {agent_id} against its rules",
        )


async def tidy(backend: Backend) -> None:
    async with backend.transaction() as tx:
        await monitoring.drop_overdue(tx)


async def next_round(tx: Tx, agent_id: str) -> list[str]:
    return await monitoring.take(tx, agent_id, _RUNS_A_ROUND)


async def task(tx: Tx, run_id: str) -> Task | None:
    """None if the run has been judged or deleted, has begun to grow again, or is no longer wanted."""
    if not (await monitoring.is_wanted(tx, run_id) and (run := await runs.table.get(tx, run_id))):
        return None
    agent = await agent_store.get(tx, run.agent_id)
    if not (agent and (version := await versions.get(tx, agent.id, run.agent_version or 0))):
        return None
    asked = question(version, await transcripts.read(tx, run_id), run.setting.vars)
    return Task(run, asked, (await monitoring.get(tx, agent.id)).judge, agent.settings)


async def save(tx: Tx, judged: Task, broken_rules: list[str]) -> bool:
    """False if a span came while the judge was at work. The run is then judged again."""
    await runs.table.lock(tx, judged.run.id)
    current = await task(tx, judged.run.id)
    if not current or current.question != judged.question:
        return False
    await monitoring.save_judgement(tx, judged.run.id, broken_rules)
    return True


async def pause(tx: Tx, run: RunState, cause: Message) -> None:
    await monitoring.put_back(tx, run.agent_id, run.id, cause, PAUSE)
