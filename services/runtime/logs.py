"""A server's log: one JSON object a line, or text, and in either no key or token."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from urllib.parse import unquote

from opentelemetry import trace

from domain.access.users import TOKEN_PATTERN
from services.runtime.settings import read_settings

_OUR_PACKAGES = ("activities", "api", "services", "store", "worker", "workflows")
_SECRET_NAME = re.compile("KEY|TOKEN|PASSWORD|SECRET|_HEADERS$")
_PASSWORD_IN_URL = re.compile(r"(?:://[^/:@\s]*:|[?&]password=)([^@&\s]+)(?=[@&]|$)")
# A shorter value, such as the key "none", would blank out ordinary words.
_SHORTEST_SECRET = 8
# What Temporal's loggers and our own pass as `extra`.
_CONTEXTS = ("temporal_workflow", "temporal_activity", "http")


class Formatter(logging.Formatter):
    """No secret is logged on purpose, but a library's error may quote one."""

    def __init__(self, as_json: bool, secrets: Iterable[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._as_json = as_json
        self._hide = hider(secrets)

    def format(self, record: logging.LogRecord) -> str:
        if not self._as_json:
            return self._hide(super().format(record))
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for context in _CONTEXTS:
            entry |= getattr(record, context, {})
        if (span := trace.get_current_span().get_span_context()).is_valid:
            entry["trace_id"] = trace.format_trace_id(span.trace_id)
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(
            {key: self._hide(value) if isinstance(value, str) else value for key, value in entry.items()},
            default=str,
        )


def hider(secrets: Iterable[str]) -> Callable[[str], str]:
    """Takes these, and anything that looks like one of our tokens, out of a text."""
    known = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
    return partial(re.compile("|".join([TOKEN_PATTERN, *map(re.escape, known)])).sub, "[hidden]")


def secrets_in(environment: Mapping[str, str], also_named: Iterable[str | None] = ()) -> set[str]:
    names = {*filter(_SECRET_NAME.search, environment), *also_named}
    found = {value.strip() for name, value in environment.items() if name in names}
    passwords = {password for value in environment.values() for password in _PASSWORD_IN_URL.findall(value)}
    return found | passwords | set(map(unquote, passwords))


def configure(secret_variables: Iterable[str | None] = ()) -> None:
    settings = read_settings()
    level = settings.log_level.upper()
    style = settings.log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(style == "json", secrets_in(os.environ, secret_variables)))
    # Libraries stay at warnings: below that, they log URLs, headers and bodies.
    logging.basicConfig(level=logging.ERROR if level == "ERROR" else logging.WARNING, handlers=[handler])
    # Its errors quote a server's URL and pieces of its output. A failed session is reported without them.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
