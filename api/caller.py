"""Who is calling, and how a route reaches the services on their behalf."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Header, Path, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from domain.access.actors import Actor
from domain.errors import Unauthorized
from domain.jobs import Job, Origin
from domain.paging import Paging
from services.access import users
from services.runtime.backend import Backend, Tx

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")
JobT = TypeVar("JobT", bound=Job)
Service = Callable[Concatenate[Tx, Actor, Arguments], Awaitable[Outcome]]

PREFIX = "/v1/workspace"
LONGEST_WAIT = 600

bearer = HTTPBearer(auto_error=False)


@dataclass(frozen=True)
class Caller:
    backend: Backend
    actor: Actor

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
        """Reads a record until it has ended or the time is up, less often the longer it takes."""
        began = time.monotonic()
        while True:
            record, waited = await self.read(service, *args, **kwargs), time.monotonic() - began
            if record.status != "running" or waited >= seconds or self.backend.is_stopping:
                return record
            await asyncio.sleep(min(0.015 + waited / 100, 0.5, seconds - waited))


def accepted(record: JobT, response: Response) -> JobT:
    """For a POST that starts a workflow: 202 while it runs, and 200 once it has ended."""
    response.status_code = 202 if record.status == "running" else 200
    return record


def with_etag(response: Response, tag: object) -> None:
    response.headers["ETag"] = f'"{tag}"'


async def authenticate(
    request: Request,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)],
) -> Caller:
    if credentials is None:
        raise Unauthorized("Send a token in the header Authorization: Bearer.")
    backend: Backend = request.app.state.backend
    async with backend.reading() as tx:
        actor = await users.authenticate(tx, credentials.credentials)
    request.state.subject = actor.subject
    return Caller(backend, actor)


async def _origin(idempotency_key: Annotated[str | None, Header(max_length=200)] = None) -> Origin:
    return Origin(key=idempotency_key or None)


SignedIn = Annotated[Caller, Depends(authenticate)]
RequestOrigin = Annotated[Origin, Depends(_origin)]
PageQuery = Annotated[Paging, Query()]
Wait = Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the end.")]
IfMatch = Annotated[str | None, Header()]
VersionNumber = Annotated[int, Path(ge=0, le=2**31 - 1)]
VersionQuery = Annotated[int | None, Query(ge=0, le=2**31 - 1)]
