"""The Jinja environment of each language, with its filters and globals."""

from functools import cache
from hashlib import blake2b
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic_core import from_json, to_json

from api.web.differences import marked
from api.web.forms import rubrics
from api.web.forms.posted import as_json
from api.web.i18n import vocabulary
from api.web.i18n.languages import LANGUAGES, translations
from api.web.i18n.translator import translator
from domain.agents.definitions import CAPABILITIES
from domain.agents.versions import aligned
from domain.base import clip, new_id
from domain.evaluations.excerpts import excerpt, side_by_side
from domain.judges.labels import status_by_people
from domain.suites.trajectories import as_shell
from services.runtime.backend import Backend

STATIC = Path(__file__).parent / "static"


def url(*segments: object, **query: object) -> str:
    path = "".join(f"/{quote(str(segment), safe='')}" for segment in segments) or "/"
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def agent_url(agent_id: str, *segments: object, **query: object) -> str:
    return url("agents", agent_id, *segments, **query)


@cache
def _static_url(name: str) -> str:
    """The URL has a hash of the content, so browsers can cache the file forever."""
    return url("static", name, v=blake2b((STATIC / name).read_bytes(), digest_size=6).hexdigest())


def _temporal_url(backend: Backend, workflow_id: str) -> str:
    address, namespace = backend.settings.temporal_ui, backend.temporal.namespace
    return address and address.rstrip("/") + url("namespaces", namespace, "workflows", workflow_id)


def _arguments(call: str) -> dict[str, str]:
    """A tool call's arguments by name. A model may have written anything in their place."""
    try:
        return {
            name: each if isinstance(each, str) else to_json(each).decode()
            for name, each in from_json(call).items()
        }
    except (ValueError, AttributeError):
        return {"": call} if call.strip() else {}


@cache
def environment(language: str) -> Environment:
    env = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    env.policies["ext.i18n.trimmed"] = True
    env.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]
    for name in ("say", "stored", "refusal", "sentence", "number", "percent", "duration", "moment", "ago"):
        env.filters[name] = getattr(translator(language), name)
    say = translator(language).say
    env.filters |= {
        "cost": translator(language).cost,
        "worded": translator(language).worded,
        "field": lambda name: say(vocabulary.FIELDS.get(name) or name),
        "term": lambda name: say(vocabulary.TERMS.get(name) or name),
        "said": lambda words: {name: say(text) for name, text in words.items()},
        "capability": lambda name: say(vocabulary.CAPABILITIES[name]),
        "aligned": aligned,
        "arguments": _arguments,
        "clip": clip,
        "command": as_shell,
        "excerpt": excerpt,
        "json": as_json,
        "marked": marked,
        "rubric": rubrics.split,
        "side_by_side": side_by_side,
    }
    env.globals |= {
        "language": language,
        "LANGUAGES": LANGUAGES,
        "CAPABILITIES": CAPABILITIES,
        "vocabulary": vocabulary,
        "new_id": new_id,
        "status_by_people": status_by_people,
        "url": url,
        "agent_url": agent_url,
        "static_url": _static_url,
        "temporal_url": _temporal_url,
    }
    for name in ("ui", "forms", "tool_forms", "show"):
        env.globals[name] = env.get_template(f"macros/{name}.html").module
    return env
