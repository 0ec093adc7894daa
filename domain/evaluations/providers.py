"""Providers: named OpenAI-compatible endpoints."""

from typing import Annotated, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
)

from domain.agents.definitions import ModelSettings
from domain.base import Model, Record, replace
from domain.errors import Invalid
from domain.evaluations.prices import Price

DEFAULT_PROVIDER = "default"
SettingsT = TypeVar("SettingsT", bound=ModelSettings)
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]


def _only_additions(extra_body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := extra_body.keys() & {"model", "messages", "input", "stream", "background"}:
        raise Invalid("{keys} cannot be set here", keys=", ".join(sorted(taken)))
    return extra_body


class Provider(Model):
    base_url: Annotated[
        str, StringConstraints(pattern=r"^https?://[^/]"), AfterValidator(lambda url: AnyHttpUrl(url) and url)
    ]
    api: Literal["chat", "responses"] = "chat"
    api_key_env: str | None = None
    """The environment variable that holds the key."""
    headers: dict[HeaderName, str] = Field(default_factory=dict, repr=False)
    headers_env: dict[HeaderName, str] = Field(default_factory=dict)
    """For each header, the environment variable that holds its value."""
    query: dict[str, str] = Field(default_factory=dict)
    extra_body: Annotated[dict[str, JsonValue], AfterValidator(_only_additions)] = Field(default_factory=dict)
    """Added to every request. An agent's own settings take precedence."""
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

    @property
    def secret_variables(self) -> list[str]:
        return [name for name in (self.api_key_env, *self.headers_env.values()) if name]


class ModelDefaults(Record):
    """What the workers use where no provider or model is named."""

    models: dict[str, str | None] = Field(default_factory=dict)
    """By provider."""
    judge: ModelSettings = ModelSettings()
    prices: dict[str, Price] = Field(default_factory=dict)
    """By model, from all providers, for traffic: the API does not read the providers' configuration."""

    def model_of(self, provider: str | None = None) -> str | None:
        return self.models.get(provider or DEFAULT_PROVIDER)

    def resolve(self, settings: SettingsT) -> SettingsT:
        provider = settings.provider or DEFAULT_PROVIDER
        return replace(settings, provider=provider, model=settings.model or self.model_of(provider))

    def resolve_judge(self, asked: ModelSettings, judged: ModelSettings) -> ModelSettings:
        """The default judge does not follow the judged model, so that two models face the same one."""
        if not (asked.provider or asked.model):
            has_default = self.judge.provider or self.judge.model or self.model_of()
            named = self.judge if has_default else judged
            asked = replace(asked, provider=named.provider, model=named.model)
        return self.resolve(asked)


class CallContext(Record):
    agent_id: str
    version: int | None
    vars: dict[str, str]
