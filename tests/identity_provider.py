"""An OpenID Connect provider on loopback: Authlib's authorization server, with ways to go wrong.

It checks the client's secret, the redirect address, PKCE and that a code is used once.
"""

import json
import threading
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import flask
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import AuthorizationCodeGrant, AuthorizationSessionMixin, ClientMixin
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oidc.core import AuthorizationCodeMixin, OpenIDCode, UserInfo
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug.serving import WSGIRequestHandler, make_server

from domain.base import new_id

CLIENT_ID, CLIENT_SECRET = "evaluable", "client-secret-that-must-stay-secret"
ROLES = {
    "admin": {"groups": "admins"},
    "writer": {"groups": ["writers"], "realm_access.roles": "author"},
    "reader": {"email": "guest@example.com"},
}
UNITS = {"Claimed unit": {"groups": "claimed"}, "Absent unit": {"groups": "lost"}, "": {"groups": "staff"}}


class IdentityProvider:
    def __enter__(self):
        self.accounts = {}
        self.behave()
        self.rotate_key()
        self._server = make_server("localhost", 0, _app(self), threaded=True, request_handler=_Quiet)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        # Another site than the service's 127.0.0.1, so that the browser's rules for cookies apply.
        self.url = f"http://localhost:{self._server.server_port}"
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def behave(self):
        self.forged = {}
        """Claims that replace the ID token's."""
        self.forge = None
        """A function of the ID token's header and claims, which gives the token to send."""
        self.withheld = {}
        """Claims that only the UserInfo endpoint gives."""
        self.held = None
        """An event that each request waits for."""

    @property
    def settings(self):
        return {
            "EVALUABLE_OIDC_ISSUER": self.url,
            "EVALUABLE_OIDC_CLIENT_ID": CLIENT_ID,
            "EVALUABLE_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "EVALUABLE_OIDC_ROLES": json.dumps(ROLES),
            "EVALUABLE_OIDC_UNITS": json.dumps(UNITS),
        }

    def account(self, sub=None, **claims):
        """Makes or replaces one, and returns its `sub`."""
        sub = sub or new_id()
        self.accounts[sub] = UserInfo(claims, sub=sub)
        return sub

    def rotate_key(self):
        self.key = RSAKey.generate_key(2048, auto_kid=True)

    def tampered(self, id_token):
        if not (self.forged or self.forge):
            return id_token
        real = jwt.decode(id_token, self.key)
        claims = real.claims | self.forged
        return self.forge(real.header, claims) if self.forge else jwt.encode(real.header, claims, self.key)


def _app(provider):
    codes, holders = {}, {}

    class Grant(AuthorizationCodeGrant):
        def save_authorization_code(self, code, request):
            codes[code] = _Code(code=code, user=request.user, **request.payload.data)

        def query_authorization_code(self, code, client):
            return codes.get(code)

        def delete_authorization_code(self, code):
            del codes[code.code]

        def authenticate_user(self, code):
            return code.user

    class IdTokens(OpenIDCode):
        def exists_nonce(self, nonce, request):
            return any(code.nonce == nonce for code in codes.values())

        def get_client_claims(self, client):
            return {"iss": provider.url}

        def generate_user_info(self, user, scope, claims):
            return user

        def encode_id_token(self, token, request):
            holders[token["access_token"]] = request.user
            return provider.tampered(super().encode_id_token(token, request))

    app = flask.Flask(__name__)
    server = AuthorizationServer(app, {CLIENT_ID: _Client()}.get, lambda *_: None, lambda: provider.key)
    server.register_grant(Grant, [IdTokens(require_nonce=True), CodeChallenge()])

    @app.before_request
    def hold():
        if provider.held:
            provider.held.wait(60)

    @app.get("/.well-known/openid-configuration")
    def discovery():
        paths = {
            "issuer": "",
            "authorization_endpoint": "/in",
            "token_endpoint": "/token",
            "jwks_uri": "/keys",
        }
        paths["userinfo_endpoint"] = "/userinfo"
        return {name: provider.url + path for name, path in paths.items()}

    @app.get("/userinfo")
    def userinfo():
        return {"sub": holders[flask.request.authorization.token].sub} | provider.withheld

    @app.get("/keys")
    def keys():
        return KeySet([provider.key]).as_dict(private=False)

    @app.get("/in")
    def ask():
        return '<form method="post"><input name="sub" placeholder="sub"><button>Authorize</button></form>'

    @app.post("/in")
    def authorize():
        user = provider.accounts.get(flask.request.form["sub"])
        grant = server.get_consent_grant(session=_Session(user))
        return server.create_authorization_response(grant_user=user, grant=grant)

    @app.post("/token")
    def token():
        return server.create_token_response()

    return app


class _Client(ClientMixin):
    def get_client_id(self):
        return CLIENT_ID

    def get_allowed_scope(self, scope):
        return scope

    def check_redirect_uri(self, address):
        return (urlsplit(address).hostname, urlsplit(address).path) == ("127.0.0.1", "/sign-in/callback")

    def check_client_secret(self, secret):
        return secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return method == "client_secret_basic"

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return grant_type == "authorization_code"


class _Code(SimpleNamespace, AuthorizationCodeMixin):
    def get_redirect_uri(self):
        return self.redirect_uri

    def get_scope(self):
        return self.scope

    def get_nonce(self):
        return self.nonce

    def get_auth_time(self):
        return None


class _Session(AuthorizationSessionMixin):
    def __init__(self, user):
        super().__init__()
        self._user = user

    def get_user(self):
        return self._user

    def get_interaction_time(self, request, interaction):
        return time.time()


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass
