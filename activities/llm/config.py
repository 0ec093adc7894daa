"""Reads the providers from the environment and from the file that EVALUABLE_PROVIDERS names."""

import tomllib

from pydantic import TypeAdapter, ValidationError

from domain.errors import Invalid, invalid_fields
from domain.evaluations.providers import DEFAULT_PROVIDER, Provider
from services.runtime.settings import read_settings


def load_providers() -> dict[str, Provider]:
    settings = read_settings()
    try:
        tables = tomllib.loads(settings.providers.read_text("utf-8-sig")) if settings.providers else {}
        if settings.model:
            default = {
                "model": settings.model,
                "base_url": settings.openai_base_url,
                "api_key_env": "OPENAI_API_KEY",
            }
            tables[DEFAULT_PROVIDER] = default | tables.get(DEFAULT_PROVIDER, {})
        return TypeAdapter(dict[str, Provider]).validate_python(tables)
    except (OSError, ValueError) as error:
        cause = invalid_fields(error.errors()) if isinstance(error, ValidationError) else error
        raise Invalid("The providers' configuration cannot be used: {cause}", cause=cause) from None
