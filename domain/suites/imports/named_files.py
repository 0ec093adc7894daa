"""The files that a promptfoo configuration names."""

import re
from pathlib import PurePosixPath
from typing import Any

from domain.base import clip
from domain.errors import Invalid
from domain.suites.imports.context import Context
from domain.suites.imports.documents import decode, json_documents, yaml_documents
from domain.suites.imports.options import Unsupported
from domain.suites.imports.placeholders import variable_text

OUTSIDE = ("file://", "package:")
_CODE = re.compile(r"^(?:package|exec):|\.(?:py|[cm]?[jt]s|rb|go|sh|bash|pl|ps1|bat|cmd|exe)(?::[\w.]+)?$")
_MEDIA = re.compile(
    r"\.(?:pdf|png|jpe?g|gif|webp|bmp|svg|tiff?|ico|avif|hei[cf]|wav|mp[34]|ogg|m4[av]|aac|flac|opus|webm|mov|avi|mkv)$",
    re.IGNORECASE,
)
_DOCUMENTS = {
    ".json": json_documents,
    ".jsonl": json_documents,
    ".yaml": yaml_documents,
    ".yml": yaml_documents,
}


def read_files(reference: str, context: Context) -> list[tuple[str, bytes]]:
    path = reference.removeprefix("file://")
    shown = clip(path, 80)
    if _CODE.search(path):
        raise Unsupported("{path} is code, which an import never runs.", path=shown)
    if _MEDIA.search(path):
        raise Unsupported("{path} is not text.", path=shown)
    if "://" in path:
        raise Unsupported("{path} is an address, and an import fetches nothing.", path=shown)
    if not context.opener:
        raise Unsupported(
            "{path} is another file, and the service opens none. Import with the command line.",
            path=shown,
        )
    files = context.opener(path)
    context.budget.spend(sum(len(data) for _, data in files))
    return files


def content(name: str, data: bytes, context: Context, parse: bool = True) -> Any:
    """The values in JSON or YAML, and the text of anything else."""
    suffix = PurePosixPath(name).suffix.lower()
    try:
        text = decode(data, context.options.encoding)
        if not parse or suffix not in _DOCUMENTS:
            return text.replace("\r\n", "\n").strip()
        documents = list(_DOCUMENTS[suffix](text))
    except Invalid as refusal:
        raise Invalid("{file}: {cause}", file=name, cause=refusal.message) from None
    return documents[0] if len(documents) == 1 else documents


def texts(reference: str, context: Context) -> list[str]:
    """As a variable gets them: YAML turns into JSON, and anything else stays as it is written."""
    return [
        variable_text(content(name, data, context, parse=name.endswith((".yaml", ".yml"))))
        for name, data in read_files(reference, context)
    ]


def contents(reference: str, context: Context) -> list[Any]:
    return [content(name, data, context) for name, data in read_files(reference, context)]


def only_content(reference: str, context: Context) -> Any:
    first, *others = contents(reference, context)
    if others:
        raise Unsupported("{path} matches several files, where one is needed.", path=clip(reference, 80))
    return first
