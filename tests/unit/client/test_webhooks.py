import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from evaluable import InvalidSignature, verify_webhook

SECRET, OTHER = (f"whsec_{base64.b64encode(each * 32).decode()}" for each in (b"\xfb", b"b"))
EVENT = {"type": "agent.released", "timestamp": "2027-01-01T00:00:00Z", "data": {"reason": "Готово"}}
BODY = json.dumps(EVENT, ensure_ascii=False)


def signed(*secrets, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    signatures = " ".join(Webhook(each).sign("msg_1", at, BODY) for each in secrets)
    return {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": signatures,
    }


@pytest.mark.parametrize("body", [BODY, BODY.encode()])
def test_what_the_standard_library_signs_is_verified(body):
    assert verify_webhook(SECRET, body, signed(OTHER, SECRET, age=200)) == EVENT


def test_anything_else_is_refused():
    good = signed(SECRET)
    wrong = [signed(OTHER), signed(SECRET, age=400), signed(SECRET, age=-400), {}]
    wrong += [good | {name: value} for name in good for value in ("", "v1,é", "nan", "9" * 5000)]
    for body, headers in [(BODY + " ", good), *((BODY, each) for each in wrong)]:
        with pytest.raises(InvalidSignature):
            verify_webhook(SECRET, body, headers)


@pytest.mark.parametrize("secret", ["", "whsec_", "not a secret"])
def test_a_missing_secret_verifies_nothing(secret):
    with pytest.raises(ValueError, match="whsec_"):
        verify_webhook(secret, BODY, signed(SECRET))
