"""Providers: named OpenAI-compatible endpoints, and what their replies mean."""

import json
import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from domain.agents.definitions import ModelSettings
from domain.base import Model, Number, Record, replace, storable
from domain.errors import Invalid
from domain.evaluations.usage import Usage

DEFAULT_PROVIDER = "default"
SettingsT = TypeVar("SettingsT", bound=ModelSettings)

# Some chat templates open the tag themselves, and a reply that was cut off never closes it.
_REASONING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)|\A(?:(?!<think>).)*?^</think>\s*", re.S | re.M)
# Other servers' words for the finish reason "length".
_CUT_OFF = ("model_length", "max_tokens")


class Price(Model):
    """For a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class Provider(Model):
    base_url: Annotated[str, StringConstraints(pattern=r"^https?://")]
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    model: str | None = None
    """For agents that name none."""
    max_concurrency: PositiveInt | None = None
    """A ceiling for all workers together."""
    prices: dict[str, Price] = Field(default_factory=dict)
    daily_budget: PositiveFloat | None = None
    timeout: PositiveFloat = 300
    """Seconds for a call, not counting those in which the provider was answering earlier calls."""
    patience: PositiveFloat = 120
    """Seconds to keep retrying while no call at all gets through."""
    send_context: bool = False
    """Tell the endpoint the agent, version and vars of each call."""

    @model_validator(mode="after")
    def _budget_has_prices(self) -> Self:
        if self.daily_budget and not self.prices:
            raise Invalid("a daily_budget needs prices")
        return self


class ModelDefaults(Record):
    """What the workers use where no provider or model is named."""

    models: dict[str, str | None] = Field(default_factory=dict)
    """By provider."""
    judge: ModelSettings = ModelSettings()

    def resolve(self, settings: SettingsT) -> SettingsT:
        provider = settings.provider or DEFAULT_PROVIDER
        return replace(settings, provider=provider, model=settings.model or self.models.get(provider))

    def resolve_judge(self, asked: ModelSettings, judged: ModelSettings) -> ModelSettings:
        """The default judge does not follow the judged model, so that two models face the same one."""
        if not (asked.provider or asked.model):
            has_default = self.judge.provider or self.judge.model or self.models.get(DEFAULT_PROVIDER)
            named = self.judge if has_default else judged
            asked = replace(asked, provider=named.provider, model=named.model)
        return self.resolve(asked)


class CallContext(Record):
    agent_id: str
    version: int | None
    vars: dict[str, str]


class ToolCall(Record):
    id: str
    name: str
    arguments: str


class Reply(Record):
    text: str
    finish_reason: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    model: str = ""
    usage: Usage = Usage()
    latency_ms: int = 0


class _Function(Record):
    name: str = ""
    arguments: Any = ""


class _ToolCall(Record):
    id: str | None = None
    function: _Function


class _Part(Record):
    type: str = "text"
    text: str = ""


class _Message(Record):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(Record):
    message: _Message
    finish_reason: str | None = None


class _Tokens(Record):
    prompt_tokens: Number | None = None
    completion_tokens: Number | None = None


class Completion(Record):
    """A chat completion as servers really send it, with most parts optional."""

    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Tokens | None = None

    @field_validator("usage", mode="wrap")
    @classmethod
    def _nonsense_is_absent(cls, usage: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(usage)
        except ValidationError:
            return None

    def reply(self, model: str, price: Price | None, latency_ms: int) -> Reply:
        choice, tokens = self.choices[0], self.usage or _Tokens()
        content = choice.message.content or choice.message.refusal or ""
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        read, written = tokens.prompt_tokens or 0, tokens.completion_tokens or 0
        cost = (read * price.input + written * price.output) / 1e6 if price and self.usage else None
        ending = choice.finish_reason
        return Reply(
            text=storable(_REASONING.sub("", content, count=1) if "think>" in content else content),
            finish_reason="length" if ending in _CUT_OFF else ending and storable(ending),
            tool_calls=[_tool_call(*each) for each in enumerate(choice.message.tool_calls or [])],
            model=model,
            usage=Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost),
            latency_ms=latency_ms,
        )


def _tool_call(index: int, call: _ToolCall) -> ToolCall:
    arguments = call.function.arguments
    return ToolCall(
        id=storable(call.id or f"call_{index}"),
        name=storable(call.function.name),
        arguments=storable(arguments if isinstance(arguments, str) else json.dumps(arguments)),
    )
