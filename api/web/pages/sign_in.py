from fastapi import APIRouter, Request, Response

from api.web.context import LANGUAGE_COOKIE, Browser, Context, csrf_token
from domain.access.sign_in import is_own_page, new_secret
from domain.messages import phrase
from services.access import sign_in

router = APIRouter()


@router.get("/sign-in")
async def sign_in_page(request: Request, code: str = "", next: str = "/") -> Response:
    """Only the POST consumes a link, so a chat preview or a prefetch cannot use it up."""
    browser = Browser(request)
    async with request.app.state.backend.reading() as tx:
        invited = await sign_in.holder(tx, "link", code)
        if not invited and await sign_in.holder(tx, "session", browser.secret):
            return browser.go(_safe_target(next))
    secret = browser.secret or new_secret()
    page = browser.render(
        "sign_in.html", csrf=csrf_token(secret), code=code, invited=invited, next=_safe_target(next)
    )
    return page if browser.secret else browser.with_cookie(page, browser.session_cookie, secret)


@router.post("/sign-in")
async def sign_in_browser(request: Request) -> Response:
    browser = Browser(request)
    form = await browser.form()
    async with request.app.state.backend.transaction() as tx:
        if code := form.text("code"):
            secret = await sign_in.with_link(tx, code)
        else:
            secret = await sign_in.with_token(tx, form.text("token").strip())
        await sign_in.sign_out(tx, browser.secret)
    return browser.with_cookie(browser.go(_safe_target(form.text("next"))), browser.session_cookie, secret)


@router.post("/sign-out")
async def sign_out(ctx: Context) -> Response:
    async with ctx.backend.transaction() as tx:
        await sign_in.sign_out(tx, ctx.browser.secret)
    return ctx.go("/sign-in", phrase("You are signed out."))


@router.get("/language")
async def switch_language(request: Request, next: str = "/") -> Response:
    browser = Browser(request)
    return browser.with_cookie(browser.go(_safe_target(next)), LANGUAGE_COOKIE, browser.language)


def _safe_target(address: str) -> str:
    return address if is_own_page(address) else "/"
