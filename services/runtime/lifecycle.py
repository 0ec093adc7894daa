"""What every kind of job goes through: it begins, is read, and ends once."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, TypeVar

from domain.access.actors import Actor
from domain.agents.agents import Agent
from domain.base import new_id, replace
from domain.errors import Conflict, NotFound
from domain.jobs import Ending, Identity, JobT, Origin, OutboxEntry, WaitingOn
from domain.messages import Message, phrase
from services.access import events
from services.agents import agents
from services.runtime import outbox
from services.runtime.backend import Tx
from store import waits, workers
from store.jobs import JobTable

NewT = TypeVar("NewT")
Start = Callable[[Tx, Actor, str, NewT, Origin], Awaitable[JobT]]

note_waits = waits.note


class Lifecycle(ABC, Generic[JobT]):
    """A kind of job sets these attributes, and overrides what it needs of the methods up to `wind_up`."""

    workflow: str
    table: JobTable[JobT]
    noun: str
    """Begins its workflow ids, and names the id in its workflow's input: `<noun>_id`."""
    missing: str
    already_ended = phrase("It has already ended.")
    event_prefix = "agent"
    events_are_private = False
    """Whether only the job's org unit sees its events, or all who see its agent."""

    @abstractmethod
    def describe(self, job: JobT) -> tuple[str, int | None]:
        """For Temporal's UI: a summary, and the agent's version."""

    async def is_visible(self, tx: Tx, actor: Actor, job: JobT, agent: Agent) -> bool:
        return actor.sees(job.org_unit_id)

    def require_may_cancel(self, actor: Actor, job: JobT, agent: Agent) -> None:
        actor.require_may_cancel(job.org_unit_id, agent.org_unit_id)

    async def event_data(self, tx: Tx, job: JobT) -> Mapping[str, object] | None:
        """None for a job that writes no events."""
        return None

    async def waiting_on(self, tx: Tx, job: JobT) -> WaitingOn | None:
        return await waits.of(tx, job.id)

    async def wind_up(self, tx: Tx, job: JobT) -> JobT:
        """Gets the record as it is about to end. Stops what the job started, and totals its results."""
        return job

    def identity(
        self, actor: Actor, agent_id: str, job_id: str = "", workflow_id: str | None = None
    ) -> Identity:
        job_id = job_id or new_id()
        workflow_id = workflow_id or f"{self.noun}-{agent_id}-{job_id}"
        return Identity(
            id=job_id, workflow_id=workflow_id, author=actor.subject, org_unit_id=actor.org_unit_id
        )

    def starts(
        self, create: Callable[[Tx, Actor, Agent, NewT, Identity], Awaitable[JobT]]
    ) -> Start[NewT, JobT]:
        """Makes a use case of a function that adds the record. A repeated request gets the first record."""

        async def start(tx: Tx, actor: Actor, agent_id: str, new: NewT, origin: Origin) -> JobT:
            agent = await agents.find(tx, actor, agent_id, "writer")
            job_id, is_new = await outbox.claim(tx, actor, origin, self.workflow, agent_id, new)
            if not is_new:
                return await self.load(tx, job_id)
            identity = self.identity(actor, agent_id, job_id, origin.workflow_id)
            return await self.enqueue(tx, await create(tx, actor, agent, new, identity), origin)

        return start

    async def load(self, tx: Tx, job_id: str, *, lock: bool = False) -> JobT:
        if lock:
            await self.table.lock(tx, job_id)
        if job := await self.table.get(tx, job_id):
            return job
        raise NotFound(self.missing, id=job_id)

    async def get(self, tx: Tx, actor: Actor, agent_id: str, job_id: str) -> JobT:
        agent, job = await agents.find(tx, actor, agent_id), await self.load(tx, job_id)
        if job.agent_id != agent_id or not await self.is_visible(tx, actor, job, agent):
            raise NotFound(self.missing, id=job_id)
        return await self.with_waiting_on(tx, job)

    async def with_waiting_on(self, tx: Tx, job: JobT) -> JobT:
        if job.status != "running":
            return job
        has_worker = await workers.alive(tx)
        return replace(job, waiting_on=await self.waiting_on(tx, job) if has_worker else "no worker")

    def entry(self, job: JobT) -> OutboxEntry:
        summary, version = self.describe(job)
        return OutboxEntry(
            workflow=self.workflow,
            workflow_id=job.workflow_id,
            record_id=job.id,
            input={"agent_id": job.agent_id, f"{self.noun}_id": job.id},
            summary=summary,
            agent_id=job.agent_id,
            agent_version=version,
        )

    async def enqueue(self, tx: Tx, job: JobT, origin: Origin | None) -> JobT:
        """Has its workflow started after the commit. A follow-up to other work has no origin."""
        await outbox.add(tx, replace(self.entry(job), follow_up=origin is None), origin or Origin())
        return job

    async def announce(self, tx: Tx, job_id: str) -> JobT:
        """Writes the event for a record that was just added or ended, and returns the record."""
        job = await self.load(tx, job_id)
        if data := await self.event_data(tx, job):
            what = {"running": "started", "incomplete": "completed"}.get(job.status, job.status)
            unit = job.org_unit_id if self.events_are_private else None
            await events.record(tx, job.author, f"{self.event_prefix}.{what}", job.agent_id, unit, **data)
        return job

    async def end_as(self, tx: Tx, job: JobT, ended: JobT) -> JobT:
        """Ends the job, saving the fields of `ended` that differ from `job`. No-op if it has ended."""
        if not await self.table.lock(tx, job.id):
            return await self.load(tx, job.id)
        await self.table.save(tx, job, replace(await self.wind_up(tx, ended), waiting_on=None))
        await waits.end(tx, job.id)
        return await self.announce(tx, job.id)

    async def end(self, tx: Tx, job_id: str, ending: Ending, error: str | None = None) -> JobT:
        job = await self.load(tx, job_id, lock=True)
        if job.status != "running":
            return job
        return await self.end_as(tx, job, replace(job, status=ending, error=error))

    async def end_with_workflow(self, tx: Tx, job_id: str, ending: Ending, error: str | None) -> JobT:
        """For a workflow that is closing, or has closed."""
        job = await self.end(tx, job_id, ending, error)
        await outbox.remove(tx, job_id)
        return job

    async def stop(self, tx: Tx, job_id: str, cause: Message) -> JobT:
        """Marks the record cancelled, and cancels its workflow after the commit."""
        job = await self.end(tx, job_id, "cancelled", cause)
        await outbox.stop(tx, job_id)
        return job

    async def cancel(self, tx: Tx, actor: Actor, agent_id: str, job_id: str) -> JobT:
        agent = await agents.find(tx, actor, agent_id, "writer")
        self.require_may_cancel(actor, await self.get(tx, actor, agent_id, job_id), agent)
        return await self.cancel_as(tx, actor, job_id)

    async def cancel_as(self, tx: Tx, actor: Actor, job_id: str) -> JobT:
        """The caller has checked that the actor may."""
        if not await self.table.lock(tx, job_id):
            raise Conflict(self.already_ended, code="already_ended")
        return await self.stop(
            tx, job_id, Message("Cancelled by {subject}.", "cancelled", subject=actor.subject)
        )
