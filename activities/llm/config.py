"""Reads the providers from the environment and from the file that EVALUABLE_PROVIDERS names."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from domain.errors import Invalid, invalid_fields
from domain.evaluations.providers import DEFAULT_PROVIDER, Provider


def load_providers() -> dict[str, Provider]:
    path = os.environ.get("EVALUABLE_PROVIDERS")
    try:
        tables: dict[str, Any] = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
        if model := os.environ.get("EVALUABLE_MODEL"):
            tables[DEFAULT_PROVIDER] = {
                "model": model,
                "base_url": os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1",
                "api_key_env": "OPENAI_API_KEY",
            } | tables.get(DEFAULT_PROVIDER, {})
        return TypeAdapter(dict[str, Provider]).validate_python(tables)
    except (OSError, ValueError) as error:
        cause = invalid_fields(error.errors()) if isinstance(error, ValidationError) else error
        raise Invalid("The providers' configuration cannot be used: {cause}", cause=cause) from None
