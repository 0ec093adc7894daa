import pytest

from domain.access.claims import Claims
from domain.access.sign_in import Attempt
from domain.errors import Forbidden, Invalid
from services.runtime.settings import read_settings

GOOGLE = {"sub": "1076", "hd": "example.com", "email": "a@example.com", "email_verified": True}
KEYCLOAK = {"sub": "6fe1", "preferred_username": "b", "resource_access": {"my.app": {"roles": ["edit"]}}}
ENTRA = {"sub": "AAAb-x", "preferred_username": "c@example.com", "email": "a@example.com", "roles": ["Ops"]}
ROLES = {
    "reader": {"hd": ["example.com"]},
    "admin": {"email": ["a@example.com"]},
    "writer": {"resource_access.my.app.roles": ["edit"], "https://example.com/groups": ["x"]},
    "operator": {"roles": ["Ops"]},
}


def claims(given, issuer="https://id.example.com"):
    return Claims({"iss": issuer} | given)


@pytest.mark.parametrize(
    ("given", "role", "subject"),
    [
        (GOOGLE, "admin", "a@example.com"),
        (GOOGLE | {"email_verified": "false"}, "reader", "1076"),
        (KEYCLOAK, "writer", "b"),
        (ENTRA, "operator", "c"),
        (ENTRA | {"preferred_username": "(workflow)"}, "operator", "AAAb-x"),
        (ENTRA | {"preferred_username": "agent:coder"}, "operator", "AAAb-x"),
        ({"sub": "a|1", "preferred_username": "аdmin", "https://example.com/groups": "x"}, "writer", "user"),
    ],
)
def test_each_providers_shape_gives_a_role_and_a_name(given, role, subject):
    assert (claims(given).grant(ROLES, {}), claims(given).subjects[0]) == ((role, ""), subject)


@pytest.mark.parametrize("given", [{}, {"roles": "Ops team"}, {"roles": {"Ops": False}}, {"hd": None}])
def test_only_a_whole_value_counts(given):
    with pytest.raises(Forbidden):
        claims(given).grant(ROLES, {})


def test_the_first_unit_that_is_met_is_taken():
    units = {"none": {}, "first": {"roles": ["Ops"]}, "second": {"roles": ["Ops"]}}
    assert claims(ENTRA).grant(ROLES, units) == ("operator", "first")


def test_the_same_sub_at_another_issuer_is_another_person():
    assert claims(GOOGLE).identity == claims({"sub": "1076"}).identity != claims(GOOGLE, "https://b").identity


def test_a_page_too_long_for_a_cookie_is_dropped_and_not_the_attempt():
    assert Attempt.unpacked(Attempt("secret", "/?" + "%20" * 1000).packed) == Attempt("secret", "/")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ROLES", "", "all of"),
        ("ROLES", "admin=a", "EVALUABLE_OIDC_ROLES: expected value"),
        ("ROLES", '{"owner": {"groups": "a"}}', "EVALUABLE_OIDC_ROLES: Input should be 'reader'"),
        ("ISSUER", "http://localhost.example.com", "https://"),
        ("SCOPES", "openid,email", "spaces"),
    ],
)
def test_a_wrong_setting_is_named_at_the_start(monkeypatch, name, value, cause):
    right = {"ISSUER": "https://id.example.com", "CLIENT_ID": "a", "ROLES": '{"admin": {"groups": "a"}}'}
    for key, each in (right | {name: value}).items():
        monkeypatch.setenv(f"EVALUABLE_OIDC_{key}", each)
    with pytest.raises(Invalid, match=cause):
        read_settings()
