"""The last good copy of each prompt, for a restart during an outage. A fault here never fails a read."""

import hashlib
import json
import logging
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from evaluable.prompts import Served

_log = logging.getLogger("evaluable")


def default_folder() -> Path | None:
    """None for a user without a home."""
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, "~/.cache")
    folder = os.environ.get("EVALUABLE_CACHE_DIR") or f"{os.environ.get('XDG_CACHE_HOME') or usual}/evaluable"
    try:
        return Path(folder, "prompts").expanduser()
    except RuntimeError:
        return None


class Disk:
    def __init__(self, folder: Path | None, url: str, token: str) -> None:
        self._folder, self._owner = folder and folder.absolute(), (url, token)
        self._has_warned = False

    def load(self, key: object) -> Served | None:
        if not (file := self._file(key)):
            return None
        try:
            with file.open("rb") as opened:
                # In a shared folder, another user could have put a prompt of their own there.
                if sys.platform != "win32" and os.fstat(opened.fileno()).st_uid != os.geteuid():
                    return None
                match json.load(opened):
                    case {"body": str(body), "etag": str(etag)} if etag.isascii() and etag.isprintable():
                        return Served(body, etag)
        except (OSError, ValueError):
            pass
        return None

    def save(self, key: object, served: Served) -> None:
        stored = self.load(key)
        if not (file := self._file(key)) or (stored and stored.body == served.body):
            return
        try:
            _replace(file, json.dumps({"body": served.body, "etag": served.etag}))
        except OSError as error:
            if not self._has_warned:
                _log.warning("Prompts cannot be saved, so a restart will need the service: %s", error)
            self._has_warned = True

    def remove(self, key: object) -> None:
        if file := self._file(key):
            with suppress(OSError):
                file.unlink()

    def _file(self, key: object) -> Path | None:
        """The token is part of the hash, so one token never gets what only another may read."""
        name = hashlib.sha256(json.dumps([*self._owner, key]).encode()).hexdigest()
        return self._folder and self._folder / f"{name}.json"


def _replace(file: Path, text: str) -> None:
    """Atomically, and readable only by the user."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=file.parent, suffix=".tmp")
    try:
        with os.fdopen(descriptor, "w") as opened:
            opened.write(text)
            opened.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
