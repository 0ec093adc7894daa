"""Who is calling, and how a route reaches the services on their behalf."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from domain.access.tokens import Authenticated
from domain.agents.agents import Agent
from domain.errors import Unauthorized
from domain.jobs import Job, Origin
from domain.paging import Paging
from domain.suites.imports.options import ImportReport
from domain.suites.suggestions import Suggestion
from domain.suites.suites import SuiteSummary
from services.access import users
from services.runtime import outbox
from services.runtime.backend import Backend, Tx

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")
JobT = TypeVar("JobT", bound=Job)
New = TypeVar("New")
Revised = TypeVar("Revised", Agent, SuiteSummary, ImportReport, Suggestion)
Service = Callable[Concatenate[Tx, Authenticated, Arguments], Awaitable[Outcome]]

PREFIX = "/v1/workspace"
LONGEST_WAIT = 600
_REREAD_SECONDS = 1

bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True)
class Caller:
    backend: Backend
    actor: Authenticated
    request: Request

    async def read(
        self, service: Service[Arguments, Outcome], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Outcome:
        async with self.backend.reading() as tx:
            return await service(tx, self.actor, *args, **kwargs)

    async def write(
        self, service: Service[Arguments, Outcome], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Outcome:
        async with self.backend.transaction() as tx:
            return await service(tx, self.actor, *args, **kwargs)

    async def wait(
        self,
        seconds: float,
        service: Service[Arguments, JobT],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> JobT:
        """Reads a record until it has ended or the time is up."""
        return await self.poll(seconds, lambda: self.read(service, *args, **kwargs))

    async def poll(
        self,
        seconds: float,
        read: Callable[[], Awaitable[JobT]],
        until: Callable[[JobT], object] | None = None,
    ) -> JobT:
        """Polls until the record has ended, `until` holds, the time is up or the client has gone."""
        began, record = time.monotonic(), await read()
        waited = read_at = 0.0
        while record.status == "running" and not (until and until(record)):
            if waited >= seconds or self.backend.is_stopping or await self.request.is_disconnected():
                break
            await asyncio.sleep(min(0.015 + waited / 40, 0.25, seconds - waited))
            waited = time.monotonic() - began
            # A record takes many queries to read. Its outbox entry takes one, and closes at about its end.
            if until or waited >= min(seconds, read_at + _REREAD_SECONDS) or not await self._is_open(record):
                record, read_at = await read(), waited
        return record

    async def _is_open(self, job: Job) -> bool:
        async with self.backend.reading() as tx:
            return await outbox.is_open(tx, job.id)


def accepted(record: JobT, response: Response) -> JobT:
    """For a POST that starts a workflow: 202 while it runs, and 200 once it has ended."""
    response.status_code = 202 if record.status == "running" else 200
    return record


def with_etag(record: Revised, response: Response) -> Revised:
    response.headers["ETag"] = f'"{record.revision}"'
    return record


def attachment(filename: str) -> dict[str, str]:
    """Headers for a download. The name is not escaped, so build it only from ids."""
    return {"Content-Disposition": f'attachment; filename="{filename}"', "X-Content-Type-Options": "nosniff"}


async def authenticate(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> Caller:
    if credentials is None:
        raise Unauthorized("Send a token in the header Authorization: Bearer.")
    backend: Backend = request.app.state.backend
    async with backend.reading() as tx:
        actor = await users.authenticate(tx, credentials.credentials)
    request.state.subject = actor.subject
    return Caller(backend, actor, request)


async def _origin(idempotency_key: Annotated[str | None, Header(max_length=200)] = None) -> Origin:
    return Origin(key=idempotency_key or None)


SignedIn = Annotated[Caller, Depends(authenticate)]
Bearer = Annotated[HTTPAuthorizationCredentials, Depends(bearer)]
RequestOrigin = Annotated[Origin, Depends(_origin)]
PageQuery = Annotated[Paging, Query()]
Wait = Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the end.")]
IfMatch = Annotated[str | None, Header()]
VersionNumber = Annotated[int, Path(ge=0, le=2**31 - 1)]
VersionQuery = Annotated[int | None, Query(ge=0, le=2**31 - 1)]


@dataclass(frozen=True)
class _JobRequest:
    """The parameters of a POST that starts long work on an agent."""

    caller: SignedIn
    agent_id: str
    origin: RequestOrigin
    response: Response
    wait: Wait = 0

    async def submit(
        self, start: Service[[str, New, Origin], Any], new: New, get: Service[[str, str], JobT]
    ) -> JobT:
        started = await self.caller.write(start, self.agent_id, new, self.origin)
        return accepted(await self.caller.wait(self.wait, get, self.agent_id, started.id), self.response)


JobRequest = Annotated[_JobRequest, Depends()]
