"""promptfoo's settings that a case has no place for. Each is named, unless it changes no result."""

from collections.abc import Collection
from typing import Any

from domain.errors import Invalid
from domain.messages import Message, phrase
from domain.suites.imports.context import Context
from domain.suites.imports.named_files import contents
from domain.suites.imports.options import Unsupported
from domain.suites.imports.values import as_list, near_miss

_READ = ("prompts", "providers", "targets", "tests", "scenarios", "defaultTest")
_WITHOUT_EFFECT = (
    *("$schema", "description", "tags", "metadata", "outputPath", "sharing", "writeLatestResults"),
    *("assertionTemplates", "definitions", "$defs"),  # They only hold what `$ref` names.
)
_OF_RUNNING = ("cache", "delay", "maxConcurrency", "showProgressBar", "progressBar", "verbose", "share")
_PLAY_THE_USER = ("promptfoo:simulated-user", "sequence")
_TOOLS = ("tools", "functions", "toolConfig", "mcp")


def not_read(name: str, context: Context) -> None:
    context.mention(phrase("These settings were not read: {names}."), name)


def name_others(fields: Any, where: str, known: Collection[str], context: Context) -> None:
    """Only names are shown, since a value may be a secret."""
    if isinstance(fields, dict):
        for key, value in fields.items():
            if key not in known and value is not None:
                not_read(f"{where}.{key}", context)
    elif fields:
        not_read(where, context)


def unsupported(setting: str) -> Unsupported:
    return Unsupported("The setting {setting} is not supported.", setting=setting)


def check_configuration(config: dict[str, Any], context: Context) -> None:
    for key, value in config.items():
        if key in _READ or key in _WITHOUT_EFFECT:
            continue
        if near_miss(key, ("defaulttest",)):
            raise Invalid("The field {field} is unknown. Is it {meant}?", field=key, meant="defaultTest")
        if key in ("evaluateOptions", "commandLineOptions", "env"):
            name_others(value, key, _OF_RUNNING, context)
        elif value:
            # These two write tests of their own.
            if key in ("extensions", "redteam") and not context.options.skip_unsupported:
                raise unsupported(key)
            not_read(key, context)


def has_tools(config: Any, context: Context) -> bool:
    """Whether a model's settings give it any."""
    if found := isinstance(config, dict) and any(map(config.get, _TOOLS)):
        context.note(
            Message(
                "A provider's tools were not read. Give them to the agent as functions. "
                "Checks see only the answer, where promptfoo's also see tool calls.",
                "not_read",
            )
        )
    return found


def replace_providers(written: Any, where: str, context: Context) -> bool:
    """Says what is lost with them, and returns whether one has tools."""
    context.note(Message("The agent takes the place of “{name}”.", "not_read", name=where))
    with_tools = False
    for provider in (each for item in as_list(written) for each in _loaded(item, context)):
        if not isinstance(provider, dict):
            continue
        key, inner = next(iter(provider.items()), ("", None))
        if len(provider) == 1 and key != "config" and isinstance(inner, dict):
            provider = {"id": key} | inner
        if where == "provider" and provider.get("id") in _PLAY_THE_USER:
            raise Unsupported(
                "The provider {name} plays the user, which is not imported. Write such a case with a “user”.",
                name=provider["id"],
            )
        if provider.get("transform"):
            context.note(
                Message("A provider's transform was not read, so checks see the whole answer.", "not_read")
            )
        name_others(provider, where, ("id", "label", "delay", "config", "transform"), context)
        for config in _loaded(provider.get("config"), context):
            name_others(config, f"{where}.config", _TOOLS, context)
            with_tools |= has_tools(config, context)
    return with_tools


def _loaded(written: Any, context: Context) -> list[Any]:
    if not isinstance(written, str):
        return [written]
    if written.startswith("file://") and written.endswith((".yaml", ".yml", ".json")):
        try:
            return [each for content in contents(written, context) for each in as_list(content)]
        except Unsupported:
            not_read(written, context)
            return []
    return [{"id": written}]
