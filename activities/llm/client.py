"""The one way in which activities call a model."""

import time
from collections.abc import Mapping
from functools import lru_cache

from activities.batching import LINGER_SECONDS, Batcher
from activities.llm.classification import require_finished
from activities.llm.endpoint import Endpoint
from activities.llm.faults import ProviderGone, ProviderRefused, RetryLater, Transient
from activities.llm.gate import Gate
from activities.llm.lobby import Lobby, Ticket
from activities.llm.relay import Relay, RelayTransport, as_provider
from activities.llm.request import Request
from activities.llm.retries import retry_or_give_up
from domain.agents.definitions import ModelSettings
from domain.agents.variants import Variant
from domain.evaluations.providers import ModelDefaults, Provider, SettingsT
from domain.evaluations.replies import Reply
from domain.evaluations.targets import Target
from domain.evaluations.usage import Charge
from services.evaluations import usage
from services.proposals import improvements
from services.runtime.backend import Backend, Leases

_TARGETS_REMEMBERED = 1000


class Models:
    def __init__(self, backend: Backend, providers: Mapping[str, Provider], worker_id: str) -> None:
        self._backend = backend
        self.leases = Leases(backend.database_url)
        charge = Batcher(self._record_charges, LINGER_SECONDS).submit
        self._endpoints = {
            name: Endpoint(name, each, backend, worker_id, self.leases, charge)
            for name, each in providers.items()
        }
        self._lobby, self._relay = Lobby(backend), Relay(backend)

        @lru_cache(_TARGETS_REMEMBERED)
        def endpoint_of(target: Target) -> Endpoint:
            """One for each job, so that nobody's target holds up another's."""
            name, transport = f"{target.job_id} {target.name}", RelayTransport(self._relay, target)
            return Endpoint(name, as_provider(target), backend, worker_id, self.leases, charge, transport)

        self._endpoint_of = endpoint_of
        judge = ModelSettings(provider=backend.settings.judge_provider, model=backend.settings.judge_model)
        self.defaults = ModelDefaults(
            prices={model: price for each in providers.values() for model, price in each.prices.items()},
            models={name: each.model for name, each in providers.items()},
            judge=judge,
        )

    def resolve(self, settings: SettingsT) -> SettingsT:
        """Fills in the default provider and its model. A target needs neither of the workers."""
        resolved = self.defaults.resolve(settings)
        if _has_target(settings):
            return resolved
        if (name := resolved.provider) not in self._endpoints:
            known = ", ".join(self._endpoints) or "none (set EVALUABLE_MODEL)"
            raise ProviderRefused(
                "The workers have no provider “{name}”. They have: {known}.", name=name, known=known
            )
        if not resolved.model:
            raise ProviderRefused(
                "The provider “{name}” has no default model, so one must be named.", name=name
            )
        return resolved

    def resolve_judge(self, asked: ModelSettings, judged: ModelSettings) -> ModelSettings:
        judge = self.defaults.resolve_judge(asked, judged)
        # Workers with no model can grade a target, up to the first case that needs a judge.
        return judge if _has_target(judged) else self.resolve(judge)

    def gate(self, resolved: ModelSettings, target: Target | None = None) -> Gate:
        endpoint, model = self._route(resolved, target)
        return endpoint.gate(model)

    def _route(self, settings: ModelSettings, target: Target | None) -> tuple[Endpoint, str]:
        if target:
            return self._endpoint_of(target), settings.model or "default"
        settings = self.resolve(settings)
        return self._endpoints[str(settings.provider)], str(settings.model)

    async def ask(self, request: Request) -> Reply:
        """Raises `CallFailed`, or `RetryLater`, which the activity must let through to Temporal."""
        endpoint, model = self._route(request.settings, request.target)
        gate = endpoint.gate(model)
        try:
            async with self._lobby.enter(gate, request) as ticket:
                return await self._attempt(endpoint, model, ticket)
        except RetryLater as retry:
            await self._lobby.note(gate, request, retry)
            raise

    async def _attempt(self, endpoint: Endpoint, model: str, ticket: Ticket) -> Reply:
        payer, patience = ticket.request.improvement_id, endpoint.provider.patience
        if payer and not await self._spend(payer, 1):
            raise ProviderRefused("The improvement's budget of model calls is spent.")
        try:
            reply = await endpoint.attempt(model, ticket)
            require_finished(reply)
        except Transient as fault:
            if payer and fault.kind in ("rate_limited", "down"):
                await self._spend(payer, -1)  # No model worked on it.
            gate = endpoint.gate(model)
            outcome = retry_or_give_up(fault, gate, patience, ticket)
            if isinstance(outcome, ProviderGone):
                self._lobby.evict(gate, time.time() - patience, outcome)
            raise outcome from None
        return reply

    async def aclose(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()
        self._relay.close()
        await self.leases.close()

    async def _spend(self, improvement_id: str, calls: int) -> bool:
        async with self._backend.transaction() as tx:
            return await improvements.spend(tx, improvement_id, calls)

    async def _record_charges(self, charges: list[Charge]) -> list[None]:
        async with self._backend.transaction() as tx:
            await usage.charge(tx, charges)
        return [None] * len(charges)


def _has_target(settings: ModelSettings) -> bool:
    return isinstance(settings, Variant) and settings.target is not None
