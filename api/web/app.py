"""Puts the pages together, with the headers and the error page that they share."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders, State
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.errors import as_refusal
from api.web.context import Browser
from api.web.forms.edits import Collision
from api.web.i18n.translator import translator
from api.web.pages import (
    agents,
    amend,
    comparisons,
    coverage,
    drafts,
    evaluations,
    evolution,
    forgetting,
    imports,
    improvements,
    journal,
    judges,
    model_comparisons,
    proposals,
    propose,
    runs,
    sign_in,
    suggestions,
    suite_history,
    suites,
    users,
    webhooks,
)
from api.web.rendering import STATIC, url
from domain.errors import Invalid, NotFound, Refusal

_PAGES = (
    sign_in,
    agents,
    drafts,
    suites,
    suite_history,
    imports,
    suggestions,
    evaluations,
    comparisons,
    evolution,
    propose,
    proposals,
    amend,
    improvements,
    coverage,
    model_comparisons,
    runs,
    judges,
    users,
    webhooks,
    forgetting,
    journal,
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_pages() -> FastAPI:
    # A span would hold the query string, and with it a sign-in code.
    app = FastAPI(
        openapi_url=None,
        telemetry={"auto_configure": False, "metrics": False, "logs": False, "tracing": False},
    )
    for pages in _PAGES:
        app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (Refusal, Collision, RequestValidationError, ValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_page)
    return app


def create_app(state: State) -> ASGIApp:
    app = create_pages()
    app.state = state
    return _with_headers(app)


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith("/static/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = (
                    "max-age=31536000, immutable" if is_static and message["status"] < 400 else "no-store"
                )
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        await app(scope, receive, send_with_headers)

    return serve


async def _error_page(request: Request, error: Exception) -> Response:
    """Renders an error. The page's script shows it beside the form, so typed input is not lost."""
    browser = Browser(request)
    if isinstance(error, Collision):
        return browser.render("collision.html", 409, clashes=error.clashes, form=request.state.ctx.form)
    refusal = _as_refusal(error)
    if refusal.code == "signed_out" and request.method == "GET":
        return browser.go(url("sign-in", next=browser.here.removesuffix("/")))
    return browser.render(
        "refusal.html",
        refusal.status,
        ctx=getattr(request.state, "ctx", None),
        pending={},
        refusal=refusal,
        problems=translator(browser.language).problems(refusal),
    )


def _as_refusal(error: Exception) -> Refusal:
    if not isinstance(error, HTTPException) or isinstance(error.__cause__, Refusal):
        return as_refusal(error)
    if error.status_code == 400:
        return Invalid("The form cannot be read: {cause}", cause=error.detail)
    return NotFound("There is no such page.")
