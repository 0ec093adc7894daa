"""Where Evaluable keeps its files."""

import os
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    return _folder("EVALUABLE_DATA_DIR", platformdirs.user_data_path("evaluable"))


def cache_dir() -> Path:
    return _folder("EVALUABLE_CACHE_DIR", platformdirs.user_cache_path("evaluable"))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()
