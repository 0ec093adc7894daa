"""What the servers read from the environment. docs/deployment.md describes each setting."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt, ValidationError
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode

from domain.access.actors import Role
from domain.access.claims import Condition
from domain.errors import Invalid, invalid_fields
from domain.jobs import TASK_QUEUE

_ANY_CASE = BeforeValidator(lambda value: value and value.lower())
# pydantic-settings would decode it too, but with an error that does not say what is wrong.
_JSON = BeforeValidator(lambda value: from_json(value) if isinstance(value, str) else value)
_SAFE_ISSUER = re.compile(r"https://\S+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/\S*)?")
Hosts = Annotated[
    list[str], NoDecode, BeforeValidator(lambda text: text.replace(",", " ").split() if text else [])
]


class Settings(BaseSettings, env_prefix="EVALUABLE_", env_ignore_empty=True):
    database_url: str = Field(default="", validation_alias="DATABASE_URL")
    task_queue: str = TASK_QUEUE
    url: str = ""
    temporal_ui: str = ""
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = "info"
    log_format: Annotated[Literal["json", "text"] | None, _ANY_CASE] = None
    providers: Path | None = None
    model: str | None = None
    local_model: Annotated[Literal["small", "large"], _ANY_CASE] = "small"
    openai_base_url: str = Field(default="https://api.openai.com/v1", validation_alias="OPENAI_BASE_URL")
    judge_provider: str | None = None
    judge_model: str | None = None
    bwrap: str = "bwrap"
    run_disk_mib: PositiveInt = 4096
    command_memory_mib: PositiveInt | None = None
    network_allow: Hosts = Field(default_factory=list)
    network_deny: Hosts = Field(default_factory=list)
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = Field(default="", repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_roles: Annotated[dict[Role, Condition], NoDecode, _JSON] = Field(default_factory=dict)
    oidc_units: Annotated[dict[str, Condition], NoDecode, _JSON] = Field(default_factory=dict)

    def check_oidc(self) -> None:
        if not (self.oidc_issuer or self.oidc_client_id or self.oidc_roles):
            return
        if not (self.oidc_issuer and self.oidc_client_id and self.oidc_roles):
            raise Invalid("Set all of EVALUABLE_OIDC_ISSUER, _CLIENT_ID and _ROLES, or none of them.")
        if not _SAFE_ISSUER.fullmatch(self.oidc_issuer):
            raise Invalid("EVALUABLE_OIDC_ISSUER must begin with https://, unless it is on this machine.")
        if "openid" not in self.oidc_scopes.split():
            raise Invalid("EVALUABLE_OIDC_SCOPES must include openid, with spaces between the scopes.")

    def require_database_url(self) -> str:
        if not self.database_url.startswith(("postgresql://", "postgres://")):
            raise Invalid("Set DATABASE_URL to a URL that begins with postgresql://.")
        return self.database_url


def read_settings() -> Settings:
    try:
        settings = Settings()
    except ValidationError as error:
        named = [{**each, "loc": [f"EVALUABLE_{each['loc'][0]}".upper()]} for each in error.errors()]
        raise invalid_fields(named) from None
    settings.check_oidc()
    return settings
