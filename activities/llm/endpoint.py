"""One provider: its connection, its limits, and a single attempt at a call."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import httpx2
import openai
from pydantic import ValidationError

from activities.llm.faults import RequestRefused, Transient, classify
from activities.llm.gate import Gate
from activities.llm.slots import Slots
from domain.agents.definitions import ModelSettings
from domain.evaluations.providers import CallContext, Completion, Provider, Reply
from domain.evaluations.usage import Account
from domain.messages import Message
from services.runtime.backend import Leases


@dataclass(frozen=True)
class Request:
    settings: ModelSettings
    messages: Sequence[dict[str, Any]]
    account: Account
    tools: Sequence[dict[str, Any]] = ()
    schema: dict[str, object] | None = None
    context: CallContext | None = None
    slots: Slots | None = None
    """The caller's own fixed concurrency."""
    improvement_id: str | None = None
    """The improvement whose budget pays for the call."""


class Endpoint:
    def __init__(self, name: str, provider: Provider, leases: Leases) -> None:
        self.provider = provider
        self._key = os.environ.get(provider.api_key_env or "", "")
        self._client = openai.AsyncOpenAI(
            base_url=provider.base_url,
            api_key=self._key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
            http_client=openai.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=2000)),
        )
        ceiling = provider.max_concurrency
        self._slots = Slots(leases, f"provider {name}", ceiling) if ceiling else None
        self._gates: dict[str, Gate] = {}
        self._wants_max_completion_tokens: set[str] = set()

    def gate(self, model: str) -> Gate:
        """Providers limit each model by itself."""
        if model not in self._gates:
            self._gates[model] = Gate(self.provider.timeout, self.provider.max_concurrency)
        return self._gates[model]

    async def attempt(self, model: str, request: Request) -> Reply:
        """Raises `Transient` or `CallFailed`."""
        body = self._body(model, request)
        try:
            return await self._send(model, body, request.slots)
        except RequestRefused as error:
            # Reasoning models refuse the older name, and many other servers ignore the newer one.
            if "max_tokens" not in body or "max_completion_tokens" not in str(error):
                raise
        self._wants_max_completion_tokens.add(model)
        return await self.attempt(model, request)

    async def close(self) -> None:
        await self._client.close()

    def _body(self, model: str, request: Request) -> dict[str, Any]:
        limit = "max_completion_tokens" if model in self._wants_max_completion_tokens else "max_tokens"
        body: dict[str, Any] = {
            "model": model,
            "messages": request.messages,
            "temperature": request.settings.temperature,
            limit: request.settings.max_tokens,
            "tools": request.tools or None,
        }
        if request.schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if (context := request.context) and self.provider.send_context:
            body["metadata"] = {
                "agent_id": context.agent_id,
                "agent_version": str(context.version or ""),
                "vars": json.dumps(context.vars),
            }
        return {key: value for key, value in body.items() if value is not None}

    async def _send(self, model: str, body: dict[str, Any], own: Slots | None) -> Reply:
        try:
            async with (
                _holding(own),
                _holding(self._slots),
                self.gate(model).call(own.size if own else 0) as call,
            ):
                began = time.perf_counter()
                try:
                    content = await self._client.post("/chat/completions", body=body, cast_to=bytes)
                except openai.APIStatusError as error:
                    fault = classify(error, self._key)
                    if isinstance(fault, Transient) and fault.kind == "rate_limited":
                        call.retry_after = fault.retry_after or 1
                    elif isinstance(fault, Transient) and fault.kind == "overloaded":
                        call.is_overloaded = True
                    raise fault from None
                completion = _parse(content)
                call.is_answered = True
        except TimeoutError:
            raise Transient(
                "overloaded",
                Message(
                    "The provider gave no answer in {seconds} s.",
                    "timeout",
                    seconds=f"{self.provider.timeout:g}",
                ),
            ) from None
        except openai.APIConnectionError:
            raise Transient("down", Message("The provider cannot be reached.", "unreachable")) from None
        latency_ms = round((time.perf_counter() - began) * 1000)
        return completion.reply(model, self.provider.prices.get(model), latency_ms)


def _holding(slots: Slots | None) -> AbstractAsyncContextManager[None]:
    return slots.hold() if slots else nullcontext()


def _parse(content: bytes) -> Completion:
    try:
        # Not pydantic's parser, which refuses a whole reply for one lone surrogate.
        return Completion.model_validate(json.loads(content.decode(errors="replace")))
    except ValidationError:
        raise Transient("fault", Message("The provider's reply has no choices.", "bad_reply")) from None
    except (ValueError, RecursionError):
        raise Transient("fault", Message("The provider's reply is not JSON.", "bad_reply")) from None
