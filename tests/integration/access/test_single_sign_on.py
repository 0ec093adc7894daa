"""Signing in at a real OpenID Connect provider."""

import base64
import json
import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from api.web import identity_provider as protocol
from domain.access.sign_in import Attempt
from domain.base import new_id
from domain.errors import Unauthorized, Unavailable
from services.runtime.settings import Settings
from tests.identity_provider import CLIENT_SECRET
from tests.stack import Api, ok
from tests.visitor import Visitor

WRITER = ["writers", "staff"]


@pytest.fixture
def provider(identity_provider):
    yield identity_provider
    identity_provider.behave()


def authorized(visitor, sub, page="/"):
    """The address that the provider sends the browser back to."""
    there = visitor.get("/sign-in/provider", params={"next": page}).headers["location"]
    return visitor.post(there, data={"sub": sub}).headers["location"]


def arrive(api, sub):
    visitor = Visitor(api)
    return visitor, visitor.get(authorized(visitor, sub))


def own_token(visitor, **form):
    page = visitor.post("/tokens", data=visitor.hidden("/tokens") | form)
    return Api(str(visitor.base_url), re.search(r"evl_[\w-]+", page.text)[0])


def assert_refused(visitor, answer, status, cause):
    assert (answer.status_code, visitor.subject) == (status, None)
    assert cause in answer.text


def test_role_and_unit_follow_the_claims_at_each_sign_in(api, provider):
    unit = ok(api.post("/org-units", json={"name": "Claimed unit"}))["id"]
    name = f"person-{new_id()}"
    sub = provider.account(preferred_username=name, groups=["claimed"], realm_access={"roles": ["author"]})
    first, _ = arrive(api, sub)
    user = ok(api.get(f"/users/{name}"))
    assert first.subject == name
    assert (user["role"], user["org_unit_id"], user["issuer"]) == ("writer", unit, provider.url)
    ok(api.put(f"/users/{name}", json={"role": "admin"}), 409)
    assert ok(api.put(f"/users/{name}", json=user)) == user

    provider.account(sub, preferred_username="renamed", groups=["admins"])
    assert arrive(api, sub)[0].subject == name
    assert first.get("/users").status_code == 200
    change = ok(api.get("/events?type=user.updated&limit=1"))["events"][0]["data"]
    assert change["before"] == {"role": "writer", "org_unit_id": unit}
    assert change["after"] == {"role": "admin", "org_unit_id": None}


@pytest.mark.parametrize(
    ("claims", "status", "cause"),
    [
        ({"groups": ["staff"]}, 403, "no role"),
        ({"groups": ["staff"], "email": "guest@example.com", "email_verified": False}, 403, "no role"),
        ({"groups": ["writers"]}, 403, "no org unit"),
        ({"groups": ["writers", "lost"]}, 409, "Absent unit"),
    ],
)
def test_without_the_claims_there_is_no_access_and_no_user(api, provider, claims, status, cause):
    sub = provider.account(**claims)
    assert_refused(*arrive(api, sub), status, cause)
    ok(api.get(f"/users/{sub}"), 404)


def test_userinfo_adds_claims_but_only_of_the_same_person(api, provider):
    sub = provider.account()
    provider.withheld = {"groups": WRITER, "sub": "another"}
    assert_refused(*arrive(api, sub), 401, "not accepted")
    provider.withheld = {"groups": WRITER}
    assert arrive(api, sub)[0].subject == sub


def test_tokens_run_out_and_end_with_the_role(api, provider):
    sub = provider.account(groups=WRITER)
    visitor, _ = arrive(api, sub)
    laptop = own_token(visitor, name="Laptop")
    (token,) = ok(laptop.get("/tokens"))["tokens"]
    assert (
        timedelta(days=29) < datetime.fromisoformat(token["expires_at"]) - datetime.now(UTC) <= timedelta(30)
    )
    assert ok(laptop.post("/tokens"))["expires_at"] == token["expires_at"]
    ok(api.post(f"/users/{sub}/tokens", json={"expires_in_days": 31}), 422)

    provider.account(sub, groups=["staff"])
    assert arrive(api, sub)[1].status_code == 403
    assert visitor.subject is None
    ok(laptop.get("/me"), 401)


def test_a_deactivated_user_is_refused(api, provider):
    sub = provider.account(groups=WRITER)
    visitor, _ = arrive(api, sub)
    ok(api.put(f"/users/{visitor.subject}", json={"active": False}))
    assert visitor.subject is None
    assert_refused(*arrive(api, sub), 409, "deactivated")
    ok(api.put(f"/users/{sub}", json={"active": True}))
    assert arrive(api, sub)[0].subject == sub


def test_no_claim_takes_over_another_user(api, provider):
    address = f"{new_id()}@example.com"
    verified = {"email": address, "email_verified": True}
    assert arrive(api, provider.account(groups=WRITER, **verified))[0].subject == address
    service = api.new_user("operator", "service")
    before = api.every("/users", "users")

    for claims in (
        {"sub": api.subject},
        {"preferred_username": api.subject.upper()},
        {"preferred_username": service.subject},
        {"preferred_username": f"agent:{service.subject}"},
        verified,
        verified | {"email_verified": False},
    ):
        subject = arrive(api, provider.account(groups=WRITER, **claims))[0].subject
        assert subject.lower() not in {each["subject"].lower() for each in before}
        assert ":" not in subject
    assert api.every("/users", "users")[6:] == before
    ok(service.get("/me"))


@pytest.mark.parametrize(
    "forged",
    [{"nonce": "other"}, {"aud": "other"}, {"iss": "https://example.com"}, {"exp": 1}, {"sub": ""}],
    ids=lambda forged: next(iter(forged)),
)
def test_a_wrong_claim_is_refused(api, provider, forged):
    sub = provider.account(groups=WRITER)
    provider.forged = forged
    assert_refused(*arrive(api, sub), 401, next(iter(forged)))


def unsigned(header, claims):
    parts = (json.dumps(part).encode() for part in (header | {"alg": "none"}, claims))
    return "".join(f"{base64.urlsafe_b64encode(part).decode().rstrip('=')}." for part in parts)


def with_another_key(header, claims):
    return jwt.encode(header, claims, RSAKey.generate_key(2048))


def with_the_client_secret(header, claims):
    return jwt.encode(header | {"alg": "HS256"}, claims, OctKey.import_key(CLIENT_SECRET))


@pytest.mark.parametrize("forge", [with_another_key, with_the_client_secret, unsigned, lambda *_: "nonsense"])
def test_a_wrong_signature_is_refused(api, provider, forge):
    sub = provider.account(groups=WRITER)
    provider.forge = forge
    assert_refused(*arrive(api, sub), 401, "not accepted")


def test_a_key_is_trusted_exactly_while_it_is_published(api, provider):
    sub, signed = provider.account(groups=WRITER), []
    provider.forged = {"note": "signed again, and otherwise right"}
    for _ in range(2):
        assert arrive(api, sub)[0].subject == sub
        signed.append(provider.key)
        provider.rotate_key()
    provider.forge = lambda header, claims: jwt.encode(header | {"kid": signed[1].kid}, claims, signed[1])
    assert_refused(*arrive(api, sub), 401, "not accepted")


def test_an_answer_serves_only_the_attempt_that_asked_for_it(api, provider):
    sub, visitor, other = provider.account(groups=WRITER), Visitor(api), Visitor(api)
    back, others = authorized(visitor, sub), authorized(other, sub)
    assert_refused(other, other.get(back), 401, "another browser")
    assert_refused(visitor, visitor.get(re.sub("state=[^&]*", "state=wrong", back)), 401, "another browser")
    # With its own state and the first one's code, PKCE stops it.
    swapped = re.sub("code=[^&]*", re.search("code=[^&]*", back)[0], others)
    assert_refused(other, other.get(swapped), 401, "invalid_grant")
    visitor.get(back)
    assert visitor.subject == sub


def test_each_tab_keeps_its_page_and_back_does_no_harm(api, provider):
    sub, visitor = provider.account(groups=WRITER), Visitor(api)
    pages = "/proposals?status=applied", "/?search=a.b%20c", "//example.com"
    backs = [authorized(visitor, sub, page) for page in pages]
    assert [visitor.get(back).headers["location"] for back in backs] == [*pages[:2], "/"]
    assert visitor.get(backs[0]).headers["location"] == "/"
    assert visitor.get("/sign-in/provider?next=/templates").headers["location"] == "/templates"
    assert visitor.subject == sub


def test_after_a_refusal_at_the_provider_the_page_is_still_kept(api, provider):
    visitor = Visitor(api)
    answer = visitor.get(authorized(visitor, "nobody", "/templates"))
    assert_refused(visitor, answer, 401, "access_denied")
    assert "/sign-in/provider?next=%2Ftemplates" in answer.text


async def test_a_provider_that_hangs_or_is_not_the_issuer_is_given_up(provider, monkeypatch):
    attempt, callback = Attempt("secret", "/"), "http://127.0.0.1/sign-in/callback"
    with pytest.raises(Unauthorized, match="issuer"):
        await protocol.address(
            Settings(oidc_issuer=f"{provider.url}/", oidc_client_id="a"), callback, attempt
        )

    settings = Settings(oidc_issuer=provider.url, oidc_client_id="a")
    monkeypatch.setattr(protocol, "DEADLINE_SECONDS", 0.2)
    provider.held = threading.Event()
    try:
        for step in (
            protocol.address(settings, callback, attempt),
            protocol.claims(settings, callback, attempt, "c"),
        ):
            with pytest.raises(Unavailable):
                await step
    finally:
        provider.held.set()
