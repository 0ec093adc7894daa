"""Which models an embedded stack uses: the user's providers, and the local model if none is the default."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path

from activities.llm.config import load_providers
from domain.base import replace
from domain.evaluations.providers import DEFAULT_PROVIDER, Provider
from services.runtime.settings import read_settings
from stack.local_model import MODELS, LocalModel

# A [default] table with none of these only tunes the local model.
_NAMES_ANOTHER = {"base_url", "model", "api_key_env"}


def use_providers_file(folder: Path) -> None:
    if not os.environ.get("EVALUABLE_PROVIDERS") and (file := folder / "providers.toml").exists():
        os.environ["EVALUABLE_PROVIDERS"] = str(file)


def local_model() -> LocalModel | None:
    settings, table = read_settings(), {}
    if settings.providers:
        with suppress(OSError, ValueError):  # `own_providers` names the mistake.
            table = tomllib.loads(settings.providers.read_text("utf-8-sig")).get(DEFAULT_PROVIDER, {})
    is_local = not settings.model and isinstance(table, dict) and not table.keys() & _NAMES_ANOTHER
    return MODELS[settings.local_model] if is_local else None


def own_providers() -> dict[str, Provider]:
    """All but the local model's, whose table is only checked."""
    if not (local := local_model()):
        return load_providers()
    providers = load_providers(replace(read_settings(), model=local.name))
    return {name: each for name, each in providers.items() if name != DEFAULT_PROVIDER}
