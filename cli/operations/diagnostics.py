"""The checks of `evaluable doctor`. They are slow to import, so they are apart from the command."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path

from activities.llm.config import load_providers
from activities.llm.faults import Transient
from activities.llm.wire.transport import Transport
from activities.tools.sandbox import Sandbox
from cli.client import Client, Json
from domain.errors import Invalid, Refusal, Unavailable
from domain.evaluations.providers import Provider
from domain.runs.tools import RunCommand
from services.runtime import readiness
from services.runtime.backend import Backend
from services.runtime.paths import data_dir
from stack.doors.guarded import OPEN_TO_OTHERS, why_not_private
from stack.programs import program
from stack.providers import own_providers, use_providers_file


class _Warning(Refusal):
    """A finding that does not fail the check: the service may work anyway."""


async def examine() -> list[Json]:
    is_deployment = bool(os.environ.get("DATABASE_URL"))
    findings = []
    if not is_deployment or os.environ.get("EVALUABLE_TOKEN"):
        findings.append(await _finding("api", asyncio.to_thread(_api)))
    if is_deployment:
        return findings + await _worker_checks(load_providers)
    if not os.environ.get("EVALUABLE_URL") and (client_file := data_dir() / "client.json").exists():
        local = json.loads(client_file.read_text())
        await _use_stack_settings(client_file.parent)
        findings.append(await _finding("privacy", asyncio.to_thread(_privacy)))
        served = {"default": Provider(**local["local_model"])} if "local_model" in local else {}
        return findings + await _worker_checks(
            lambda: own_providers() | served, local["database_url"], local["temporal_address"]
        )
    return findings


async def _use_stack_settings(folder: Path) -> None:
    use_providers_file(folder)
    if sys.platform == "linux":
        os.environ.setdefault("EVALUABLE_BWRAP", str(await program("bwrap")))


async def _worker_checks(
    load: Callable[[], dict[str, Provider]],
    database_url: str | None = None,
    temporal_address: str | None = None,
) -> list[Json]:
    async with Backend.connect(database_url, temporal_address) as backend:
        checks = [
            _finding("database", readiness.check_database(backend)),
            _finding("temporal", _temporal(backend)),
            _finding("workers", readiness.check_workers(backend)),
            _finding("sandbox", _sandbox()),
        ]
        findings, providers_findings = await asyncio.gather(asyncio.gather(*checks), _providers(load))
    return [*findings, *providers_findings]


async def _finding(name: str, check: Awaitable[str | None]) -> Json:
    try:
        return {"check": name, "status": "ok", "detail": await check or ""}
    except Refusal as refusal:
        # The API's outage message hides the cause, which an operator needs.
        cause = refusal.__cause__ if refusal.code == "database_unavailable" else ""
        status = "warning" if isinstance(refusal, _Warning) else "failed"
        return {"check": name, "status": status, "detail": f"{refusal} {cause}".strip()}


def _api() -> str:
    client = Client()
    me = client.get("/me")
    return f"{client.url}, as {me['subject']} ({me['role']})"


def _privacy() -> None:
    if cause := why_not_private():
        raise _Warning("{risk} The cause: {cause}.", risk=OPEN_TO_OTHERS, cause=cause)


async def _temporal(backend: Backend) -> str:
    await readiness.check_temporal(backend)
    await readiness.check_search_attributes(backend)
    return f"namespace {backend.temporal.namespace}, task queue {backend.settings.task_queue}"


async def _sandbox() -> None:
    """Only a warning: without a sandbox, everything but commands still works."""
    try:
        result = await Sandbox(None).run(RunCommand(command=["true"]))
    except Refusal as refusal:
        raise _Warning("{cause}", cause=refusal) from None
    if result.status != "ok":
        raise _Warning("A trial command failed: {output}", output=result.content)


async def _providers(load: Callable[[], dict[str, Provider]]) -> list[Json]:
    try:
        providers = load()
    except Invalid as refusal:
        return [{"check": "providers", "status": "failed", "detail": str(refusal)}]
    if not providers:
        detail = "None is set here: see EVALUABLE_MODEL. Without one, `up` serves its small local model."
        return [{"check": "providers", "status": "warning", "detail": detail}]
    return await asyncio.gather(
        *(_finding(f"provider {name}", _provider(each)) for name, each in providers.items())
    )


async def _provider(provider: Provider) -> None:
    async with aclosing(Transport(provider)) as transport:
        url = transport.url("models")
        try:
            response = await asyncio.wait_for(transport.request("GET", url), 10)
        except (Transient, TimeoutError):
            raise Unavailable("It cannot be reached at {host}.", host=url.host) from None
    if response.status == 404:
        raise _Warning("It has no list of models, so its base_url and key could not be tried.")
    if response.status >= 300:
        # Leave out the provider's message, which may quote the key.
        raise Unavailable(
            "It answered {status}. Check its base_url and its key ({variable}).",
            status=response.status,
            variable=", ".join(provider.secret_variables) or "none is set",
        )
