"""Edits that accept a whole record, so that what a GET returned can be PUT back."""

from typing import Any

from pydantic import model_validator


def ignoring(*read_only: str) -> Any:
    """A model validator that drops these keys from the input."""

    def drop(data: Any) -> Any:
        return {key: data[key] for key in data if key not in read_only} if isinstance(data, dict) else data

    return model_validator(mode="before")(staticmethod(drop))
