"""Verifies a delivery, as Standard Webhooks specifies."""

import base64
import hmac
import json
import re
import time
from collections.abc import Iterable
from typing import Any, Protocol, TypedDict

from evaluable.errors import InvalidSignature


class WebhookEvent(TypedDict):
    type: str
    timestamp: str
    data: dict[str, Any]


class Headers(Protocol):
    """A dict, or any web framework's headers."""

    def items(self) -> Iterable[tuple[str, str]]: ...


def verify_webhook(
    secret: str, body: bytes | str, headers: Headers, *, tolerance: float = 300
) -> WebhookEvent:
    """Returns the event, or raises InvalidSignature. `body` must be exactly as it arrived.

    `tolerance` is the most seconds between the delivery's time and this machine's.
    """
    key = _key(secret)
    if not isinstance(body, bytes | bytearray | str):
        raise TypeError("Give the body as it arrived, in bytes: the signature does not cover parsed JSON.")
    found = {name.lower(): value for name, value in headers.items()}
    try:
        delivery, sent, signatures = (found[f"webhook-{name}"] for name in ("id", "timestamp", "signature"))
    except KeyError as missing:
        raise InvalidSignature(f"The header {missing.args[0]} is missing.") from None
    if not re.fullmatch(r"[0-9]{1,12}", sent) or abs(time.time() - int(sent)) > tolerance:
        raise InvalidSignature(
            f"The delivery's timestamp is not within {tolerance:g} s of this machine's time."
        )
    signed = _bytes(f"{delivery}.{sent}.") + _bytes(body)
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    # There are several while a secret is being rotated.
    if not any(hmac.compare_digest(expected, each) for each in _bytes(signatures).split()):
        raise InvalidSignature("The signature does not match the secret and the body.")
    event: WebhookEvent = json.loads(body)
    return event


def _key(secret: str) -> bytes:
    encoded = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:  # Anyone could sign with an empty one.
        raise ValueError("The secret must be the `whsec_…` that registering the webhook gave.")
    return key


def _bytes(text: bytes | str) -> bytes:
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text
