"""The context of a page request: the signed-in user, the language, and helpers for responding."""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import FormData

from api.caller import Caller
from api.web.forms.posted import Form
from api.web.i18n.languages import choose_language
from api.web.i18n.numbers import with_plain_numbers
from api.web.i18n.translator import translator
from api.web.rendering import environment
from domain import limits
from domain.agents.agents import Agent
from domain.base import digest
from domain.errors import Forbidden, Unauthorized
from domain.jobs import Origin
from services.access import sign_in
from services.agents import agents
from services.runtime.backend import Backend
from services.verdicts import overview

LANGUAGE_COOKIE = "evaluable_language"
_NOTICE_COOKIE = "evaluable_notice"
_YEAR = 365 * 24 * 3600


@dataclass(frozen=True)
class Browser:
    request: Request

    @property
    def backend(self) -> Backend:
        backend: Backend = self.request.app.state.backend
        return backend

    @property
    def home(self) -> str:
        """The service's public address."""
        return (self.backend.settings.url or str(self.request.base_url)).rstrip("/")

    @property
    def exports(self) -> str:
        """The shell's line that points the command line at this service."""
        return f"export EVALUABLE_URL={self.home} EVALUABLE_TOKEN=TOKEN"

    @property
    def language(self) -> str:
        request = self.request
        return choose_language(
            request.query_params.get("language"),
            request.cookies.get(LANGUAGE_COOKIE),
            accept_language=request.headers.get("accept-language", ""),
        )

    @property
    def session_cookie(self) -> str:
        """Browsers share cookies between the ports of a host, and several stacks may run on one."""
        return f"evaluable_session_{self.request.url.port or ''}".rstrip("_")

    @property
    def secret(self) -> str:
        """The session secret. Before sign-in it is a random value, used only for the CSRF token."""
        return self.request.cookies.get(self.session_cookie, "")

    @property
    def is_script(self) -> bool:
        """Our script posts forms and follows progress without leaving the page."""
        return "x-in-page" in self.request.headers

    @property
    def here(self) -> str:
        return self.address()

    def address(self, **changes: object) -> str:
        """This page's URL with changed query parameters. None removes a parameter."""
        kept = self.request.url.remove_query_params(["language", *changes])
        changed = kept.include_query_params(**{k: v for k, v in changes.items() if v is not None})
        return quote(self.request.scope["path"]) + (f"?{changed.query}" if changed.query else "")

    async def form(self) -> Form:
        """The posted form, after the CSRF checks."""
        if self.request.method != "POST":
            return Form(FormData())
        posted = await self.request.form(max_files=1, max_fields=10_000, max_part_size=limits.FORM_BYTES)
        form = Form(with_plain_numbers(posted, self.language))
        is_ours = self.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        is_signed = compare_digest(form.text("csrf").encode(), csrf_token(self.secret).encode())
        if not (self.secret and is_ours and is_signed):
            raise Forbidden("This form was not made for this sign-in. Send it again.", code="foreign_form")
        return form

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        notice = None if self.is_script else self.request.cookies.get(_NOTICE_COOKIE)
        shared = {"browser": self, "csrf": csrf_token(self.secret), "notice": unquote(notice or "")}
        html = environment(self.language).get_template(template).render(shared | {"ctx": None} | values)
        response = HTMLResponse(html, status)
        if notice:
            response.delete_cookie(_NOTICE_COOKIE)
        return response

    def go(self, address: str, notice: str = "") -> Response:
        """Redirects to a page, which shows the notice once."""
        response = (
            Response(None, 204, {"X-Go": address}) if self.is_script else RedirectResponse(address, 303)
        )
        if notice:
            response.set_cookie(
                _NOTICE_COOKIE, quote(translator(self.language).say(notice)), 60, httponly=True
            )
        return response

    def with_cookie(
        self, response: Response, cookie: str, value: str, seconds: int = _YEAR, path: str = "/"
    ) -> Response:
        # Behind a proxy that ends TLS, only the browser's Origin tells the scheme. The identity provider's
        # pages get none, but are always reached at the public address.
        address = self.home if self.request.url.path.startswith("/sign-in/") else str(self.request.url)
        secure = self.request.headers.get("origin", address).startswith("https:")
        response.set_cookie(cookie, value, seconds, path=path, httponly=True, samesite="lax", secure=secure)
        return response


@dataclass(frozen=True)
class PageContext(Caller):
    browser: Browser
    form: Form

    def origin(self, request: object) -> Origin:
        """An idempotency key, so that submitting the same form twice starts one job."""
        once = self.form.text("once")
        return Origin(key=digest(once, request) if once else None)

    async def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        async with self.backend.reading() as tx:
            pending = await overview.pending_proposals(tx, self.actor)
            defaults = await overview.model_defaults(tx)
        return self.fragment(template, status, pending=pending, defaults=defaults, **values)

    def fragment(self, template: str, status: int = 200, /, **values: object) -> Response:
        return self.browser.render(template, status, ctx=self, **values)

    def go(self, address: str, notice: str = "") -> Response:
        return self.browser.go(address, notice)


def csrf_token(secret: str) -> str:
    return digest("csrf", secret)


async def signed_in(request: Request) -> PageContext:
    browser = Browser(request)
    async with browser.backend.reading() as tx:
        actor = await sign_in.signed_in(tx, browser.secret)
    if actor is None:
        raise Unauthorized("You are signed out.", code="signed_out")
    request.state.subject = actor.subject
    request.state.ctx = PageContext(browser.backend, actor, request, browser, await browser.form())
    ctx: PageContext = request.state.ctx
    return ctx


Context = Annotated[PageContext, Depends(signed_in)]


async def _agent(ctx: Context, agent_id: str) -> Agent:
    return await ctx.read(agents.find, agent_id)


async def _agent_to_change(ctx: Context, agent_id: str) -> Agent:
    return await ctx.write(agents.find_to_change, agent_id)


TheAgent = Annotated[Agent, Depends(_agent)]
OwnAgent = Annotated[Agent, Depends(_agent_to_change)]
