"""The client library's connection, with the CLI's credentials. It raises the library's errors."""

import json
import os
from collections.abc import Callable

from domain.errors import Refusal
from evaluable.connection import Connection, Json, given, path
from evaluable.errors import Refused
from services.runtime import paths

__all__ = ["Client", "Json", "given", "path"]

_TIMEOUT_SECONDS = 900
_EDIT_ATTEMPTS = 20


class Client(Connection):
    def __init__(self) -> None:
        try:
            super().__init__(*_credentials(), _TIMEOUT_SECONDS)
        except ValueError as error:
            raise Refusal("{error}", error=error) from None

    def edit(self, route: str, change: Callable[[Json], Json]) -> Json:
        """PUTs what `change` makes of a record. If someone saved it meanwhile, it starts over from theirs."""
        attempts = 0
        while True:
            current = self.get(route)
            try:
                return self.call("PUT", route, change(current), {"If-Match": f'"{current["revision"]}"'})
            except Refused as refusal:
                if refusal.code != "precondition_failed" or (attempts := attempts + 1) == _EDIT_ATTEMPTS:
                    raise


def _credentials() -> tuple[str, str]:
    url, token = os.environ.get("EVALUABLE_URL"), os.environ.get("EVALUABLE_TOKEN")
    if url:
        # The local stack's token is never sent to another address.
        if not token or not url.startswith(("http://", "https://")):
            raise Refusal("EVALUABLE_URL must start with http:// or https://, and needs EVALUABLE_TOKEN.")
        return url, token
    try:
        local = json.loads((paths.data_dir() / "client.json").read_text())
    except OSError:
        raise Refusal(
            "No stack runs in {folder}. Start `evaluable up`, or set EVALUABLE_URL and EVALUABLE_TOKEN.",
            folder=paths.data_dir(),
        ) from None
    return local["url"], token or local["token"]
