"""MCP servers, which admins register and agents name in their bindings."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from domain.agents.definitions import CAPABILITIES, Capability
from domain.base import Model, Note, Slug, Text
from domain.errors import Invalid
from domain.runs.resources import NewResource, Resource

Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]
HeaderValue = Annotated[str, StringConstraints(pattern=r"^[!-~]([ -~]*[!-~])?$")]


class McpConnection(Model):
    """How to reach a server. Any part of it may hold a key, so it is never shown again."""

    command: Annotated[list[Text], Field(min_length=1)] | None = None
    """A program that workers start and speak to over stdio."""
    env: dict[Variable, Text] = Field(default_factory=dict)
    url: Annotated[Text, StringConstraints(pattern=r"^https?://\S+$")] | None = None
    """A streamable HTTP endpoint."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)

    @property
    def secrets(self) -> list[str]:
        """The parts that may be keys: each value, and its last word, as in `Bearer KEY` or `--key=KEY`."""
        values = [*(self.command or [])[1:], *self.env.values(), *self.headers.values(), self.url or ""]
        return [*values, *(value.replace("=", " ").strip().rpartition(" ")[2] for value in values)]

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command or self.env) == bool(self.url or self.headers) or not (self.command or self.url):
            raise Invalid("give either a command, with its env, or a url, with its headers")
        return self


class NewMcpServer(NewResource, McpConnection):
    name: Slug
    description: Note = ""
    needs: list[Capability] = Field(default_factory=lambda: list(CAPABILITIES))
    """A run gets the server's tools only if it has all of these: the server itself is not sandboxed."""


class McpServer(Resource):
    name: str
    description: str
    needs: list[Capability]
    transport: Literal["stdio", "http"]
