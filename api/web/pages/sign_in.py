from fastapi import APIRouter, Request, Response

from api.web.context import LANGUAGE_COOKIE, Browser, Context, csrf_token
from api.web.rendering import url
from domain.access.sign_in import ATTEMPT_LIFETIME, Attempt, new_secret, own_page_or_home
from domain.base import clip
from domain.errors import NotFound, Refusal, Unauthorized
from domain.messages import phrase
from services.access import sign_in

router = APIRouter()

_CALLBACK = "/sign-in/callback"
# Each attempt has its own cookie, so that several tabs can sign in at once.
_ATTEMPT_COOKIE = "evaluable_attempt_"


@router.get("/sign-in")
async def sign_in_page(request: Request, code: str = "", next: str = "/") -> Response:
    """Only the POST consumes a link, so a chat preview or a prefetch cannot use it up."""
    browser, page = Browser(request), own_page_or_home(next)
    async with browser.backend.reading() as tx:
        invited = await sign_in.invited(tx, code)
    if not invited and await _is_signed_in(browser):
        return browser.go(page)
    return _form(browser, page, code=code, invited=invited)


@router.post("/sign-in")
async def sign_in_browser(request: Request) -> Response:
    browser = Browser(request)
    form = await browser.form()
    async with browser.backend.transaction() as tx:
        if code := form.text("code"):
            secret = await sign_in.with_link(tx, code)
        else:
            secret = await sign_in.with_token(tx, form.text("token").strip())
    return await _enter(browser, secret, form.text("next"))


@router.get("/sign-in/provider")
async def go_to_provider(request: Request, next: str = "/") -> Response:
    browser, attempt = _require_provider(request), Attempt(new_secret(), own_page_or_home(next))
    # Another tab has signed in since. A new session would spoil the forms that are open there.
    if await _is_signed_in(browser):
        return browser.go(attempt.page)
    from api.web import identity_provider

    try:
        address = await identity_provider.address(browser.backend.settings, browser.home + _CALLBACK, attempt)
    except Refusal as refusal:
        return _form(browser, attempt.page, refusal)
    cookie, seconds = _ATTEMPT_COOKIE + attempt.state, int(ATTEMPT_LIFETIME.total_seconds())
    return browser.with_cookie(browser.go(address), cookie, attempt.packed, seconds, _CALLBACK)


@router.get(_CALLBACK)
async def back_from_provider(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
    browser = _require_provider(request)
    attempt = Attempt.unpacked(request.cookies.get(_ATTEMPT_COOKIE + state, ""))
    if not attempt.secret or attempt.state != state:
        # The Back button leads here after a sign-in that went well.
        if await _is_signed_in(browser):
            return browser.go("/")
        stray = Unauthorized("This sign-in took too long, or was begun in another browser. Try again.")
        return _form(browser, "/", stray)
    from api.web import identity_provider

    try:
        if error or not code:
            raise Unauthorized("The identity provider did not sign you in: {cause}", cause=clip(error, 100))
        backend = browser.backend
        claims = await identity_provider.claims(backend.settings, browser.home + _CALLBACK, attempt, code)
        response = await _enter(browser, await sign_in.with_claims(backend, claims), attempt.page)
    except Refusal as refusal:
        response = _form(browser, attempt.page, refusal)
    response.delete_cookie(_ATTEMPT_COOKIE + state, _CALLBACK)
    return response


@router.post("/sign-out")
async def sign_out(ctx: Context) -> Response:
    async with ctx.backend.transaction() as tx:
        await sign_in.sign_out(tx, ctx.browser.secret)
    return ctx.go("/sign-in", phrase("You are signed out."))


@router.get("/language")
async def switch_language(request: Request, next: str = "/") -> Response:
    browser = Browser(request)
    return browser.with_cookie(browser.go(own_page_or_home(next)), LANGUAGE_COOKIE, browser.language)


def _require_provider(request: Request) -> Browser:
    browser = Browser(request)
    if not browser.backend.settings.oidc_issuer:
        raise NotFound("There is no such page.")
    return browser


async def _is_signed_in(browser: Browser) -> bool:
    async with browser.backend.reading() as tx:
        return await sign_in.signed_in(tx, browser.secret) is not None


def _form(browser: Browser, page: str, refusal: Refusal | None = None, **link: object) -> Response:
    secret = browser.secret or new_secret()
    # On the address that the provider comes back to, as the attempt's cookie must be there.
    provider = browser.backend.settings.oidc_issuer and browser.home + url("sign-in", "provider", next=page)
    values = {"code": "", "invited": None, "next": page, "refusal": refusal, "provider": provider} | link
    status = refusal.status if refusal else 200
    form = browser.render("sign_in.html", status, csrf=csrf_token(secret), **values)
    return form if browser.secret else browser.with_cookie(form, browser.session_cookie, secret)


async def _enter(browser: Browser, secret: str, page: str) -> Response:
    async with browser.backend.transaction() as tx:
        await sign_in.sign_out(tx, browser.secret)
    return browser.with_cookie(browser.go(own_page_or_home(page)), browser.session_cookie, secret)
