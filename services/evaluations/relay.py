"""Relays a job's model calls to its author's command, which makes them to a target."""

from collections.abc import Callable

from domain.access.actors import Actor
from domain.base import digest
from domain.evaluations.targets import Fetch, Fetched, NewTarget, TargetAnswers
from domain.jobs import JobT, Origin
from services.agents import agents
from services.runtime.backend import Tx
from services.runtime.lifecycle import Lifecycle, NewT, Start
from store.base import lock
from store.evaluations import relay
from store.evaluations.relay import Answered as Answered
from store.evaluations.relay import Posted as Posted
from store.suites import suites

close, exchange, withdraw, absences = relay.remove, relay.exchange, relay.withdraw, relay.absences


def for_targets(
    lifecycle: Lifecycle[JobT], targets: Callable[[NewT], list[NewTarget | None]], start: Start[NewT, JobT]
) -> Start[NewT, JobT]:
    """A job with a target gets a relay. While it runs, the same request takes it over."""

    async def start_or_take_over(tx: Tx, actor: Actor, agent_id: str, new: NewT, origin: Origin) -> JobT:
        if not any(targets(new)):
            return await start(tx, actor, agent_id, new, origin)
        agent = await agents.find(tx, actor, agent_id, "writer")
        suite = await suites.current(tx, agent.id)
        request = digest(lifecycle.workflow, new, origin, agent.revision, suite.revision)
        await lock(tx, f"relay {request}")
        # Without a revision, the same request may stand for another branch's code.
        is_same_code = any(each and each.revision for each in targets(new))
        if is_same_code and (job_id := await relay.started_by(tx, agent.id, actor.subject, request)):
            return await lifecycle.load(tx, job_id)
        job = await start(tx, actor, agent_id, new, origin)
        # An idempotency key may have found an earlier job.
        if job.status == "running" and not await relay.absences(tx, [job.id]):
            await relay.add(tx, job.id, agent.id, actor.subject, request)
        return job

    return start_or_take_over


async def renew(tx: Tx, actor: Actor, agent_id: str, fetch: Fetch) -> list[str]:
    """Returns the calls that were withdrawn. Only a job's author has its calls, as the record names them."""
    await agents.find(tx, actor, agent_id, "writer")
    is_own = await relay.is_running(tx, fetch.job_id, agent_id, actor.subject)
    wanted = await relay.renew(tx, fetch.job_id, fetch.holding) if is_own else set()
    return [each for each in fetch.holding if each not in wanted]


async def claim(tx: Tx, actor: Actor, agent_id: str, job_id: str) -> Fetched:
    """After `renew`, which checks the role."""
    if not await relay.is_running(tx, job_id, agent_id, actor.subject):
        return Fetched(status="ended")
    return Fetched(status="running", calls=await relay.claim(tx, job_id))


async def answer(tx: Tx, actor: Actor, agent_id: str, given: TargetAnswers) -> None:
    """The first answer to a call counts. One to a call that is gone, or is another user's, is dropped."""
    await agents.find(tx, actor, agent_id, "writer")
    await relay.answer(tx, agent_id, actor.subject, given.answers)
