"""Reads the providers from the environment and from the file that EVALUABLE_PROVIDERS names."""

import os
import tomllib
from typing import Any

from pydantic import TypeAdapter, ValidationError

from domain.errors import Invalid, invalid_fields
from domain.evaluations.providers import DEFAULT_PROVIDER, Provider
from services.runtime.settings import Settings, read_settings

_OPENAI_IDS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def load_providers(settings: Settings | None = None) -> dict[str, Provider]:
    settings = settings or read_settings()
    try:
        tables = tomllib.loads(settings.providers.read_text("utf-8-sig")) if settings.providers else {}
        tables = TypeAdapter(dict[str, dict[str, Any]]).validate_python(tables)
        if settings.model:
            tables[DEFAULT_PROVIDER] = _default(settings, tables.get(DEFAULT_PROVIDER, {}))
        return TypeAdapter(dict[str, Provider]).validate_python(tables)
    except (OSError, ValueError) as error:
        cause = invalid_fields(error.errors()) if isinstance(error, ValidationError) else error
        raise Invalid("The providers' configuration cannot be used: {cause}", cause=cause) from None


def _default(settings: Settings, table: dict[str, Any]) -> dict[str, Any]:
    """The OPENAI_ variables are the credentials of OPENAI_BASE_URL, and go to no other address."""
    default = {"model": settings.model, "base_url": settings.openai_base_url} | table
    if str(default["base_url"]).rstrip("/") != settings.openai_base_url.rstrip("/"):
        return default
    ids = {header: value for header, name in _OPENAI_IDS.items() if (value := os.environ.get(name))}
    lines = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    custom = {header.strip(): value.strip() for header, colon, value in lines if colon}
    own = default.get("headers", {})
    headers = ids | custom | own if isinstance(own, dict) else own
    return {"api_key_env": "OPENAI_API_KEY"} | default | {"headers": headers}
