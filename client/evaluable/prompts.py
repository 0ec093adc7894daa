"""An agent's prompt, with the model and the settings that go with it."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from evaluable.templates import Template

_SETTINGS = ("model", "temperature", "max_tokens", "reasoning_effort")


class Served:
    """One answer of `/prompt`, shared by all reads. Raises ValueError if `body` is not one."""

    def __init__(self, body: str, etag: str) -> None:
        self.body, self.etag = body, etag
        self.fields: dict[str, Any] = json.loads(body)
        match self.fields:
            case {"agent_id": str(), "version": int(), "prompt": str(text), "variables": list(variables)}:
                self.template = Template(text, map(str, variables))
            case _:
                raise ValueError("This is not a prompt.")


class Prompt:
    """It never changes, and its lists and dicts are its own: editing them affects no other read."""

    def __init__(self, served: Served, values: Mapping[str, str]) -> None:
        self._served, fields = served, served.fields
        self.agent_id: str = fields["agent_id"]
        self.version: int = fields["version"]
        self.template: str = fields["prompt"]
        self.text = served.template.fill(values)
        """The prompt, with its variables filled in."""
        self.provider: str | None = fields.get("provider")
        self.model: str | None = fields.get("model")
        self.temperature: float | None = fields.get("temperature")
        self.max_tokens: int | None = fields.get("max_tokens")
        self.reasoning_effort: str | None = fields.get("reasoning_effort")

    def __repr__(self) -> str:
        return f"<Prompt of {self.agent_id}, version {self.version}>"

    @cached_property
    def record(self) -> dict[str, Any]:
        """All that `/prompt` serves, such as `max_turns`, `capabilities` and `variables`."""
        record: dict[str, Any] = json.loads(self._served.body)
        return record

    @property
    def functions(self) -> list[dict[str, Any]]:
        """The business tools, each `{name, description, parameters}`."""
        functions: list[dict[str, Any]] = self.record["functions"]
        return functions

    @property
    def system_message(self) -> str:
        """`text` and then the agent's skills, as runs and evaluations send them."""
        fields = self._served.fields
        names = dict.fromkeys(fields["skills"] if fields["capabilities"]["skills"] else ())
        texts = fields["skill_texts"]
        return "\n\n".join([self.text, *(texts[name] for name in names if name in texts)])

    @property
    def settings(self) -> dict[str, Any]:
        """The model and those of its settings that are set, as arguments of a chat completions request."""
        return {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}

    @property
    def attributes(self) -> dict[str, str]:
        """Set these on an OpenTelemetry span, and its trace counts as a run of this version."""
        return {"gen_ai.agent.id": self.agent_id, "gen_ai.agent.version": str(self.version)}
