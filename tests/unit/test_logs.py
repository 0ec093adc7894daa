import json
import logging
import sys

import pytest

from domain.access.users import new_token
from services.runtime import tracing
from services.runtime.logs import Formatter, secrets_in

ENVIRONMENT = {
    "OPENAI_API_KEY": 'sk-with-"quotes"-and-ключ',
    "DATABASE_URL": "postgresql://user:p%40ssword-1@host/db",
    "OTHER_URL": "postgresql://host/db?sslmode=require&password=second-password",
    "ACME": "named-by-a-provider",
    "SHORT_KEY": "none",
    "HOME": "/home/somebody",
}


def test_secrets_are_found_by_name_in_urls_and_where_a_provider_points():
    assert secrets_in(ENVIRONMENT, ["ACME", None]) == {
        *(ENVIRONMENT["OPENAI_API_KEY"], "p%40ssword-1", "p@ssword-1"),
        *("second-password", "named-by-a-provider", "none"),
    }


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize("secret", [new_token(), ENVIRONMENT["OPENAI_API_KEY"]], ids=["token", "key"])
def test_a_secret_is_hidden_in_a_message_and_in_a_traceback(as_json, secret):
    try:
        raise ValueError(f"Refused {secret}.")
    except ValueError:
        record = logging.LogRecord("api", logging.ERROR, "", 0, "Sent %s,\nnone", (secret,), sys.exc_info())
    line = Formatter(as_json, secrets_in(ENVIRONMENT)).format(record)
    assert line.count("[hidden]") == 2
    if as_json:
        assert "\n" not in line
        assert json.loads(line)["message"] == "Sent [hidden],\nnone"


def test_nothing_is_traced_unless_a_collector_is_named(monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", raising=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
    before = tracing.trace.get_tracer_provider()
    tracing.configure("evaluable-api")
    assert tracing.trace.get_tracer_provider() is before
    assert tracing.temporal_interceptors() == []
