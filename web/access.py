"""Who may read, and who may change things. Every request to the server passes through here."""

import hmac
import ipaddress
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from .questions import DRAFTS
from .tokens import Token, find_tokens

_OPEN = "/healthz", "/readyz"
_READING = "GET", "HEAD"
_COOKIE_SECONDS = 30 * 86_400
_SIGN_IN = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>wowcast</title>
<body style="font: 1rem/1.5 system-ui; max-width: 30rem; margin: 15vh auto; padding: 1rem">
<h1>wowcast</h1><p>{}</p>
<form><input hidden autocomplete="username" value="wowcast">
<label>Token <input name="token" type="password" autocomplete="current-password" required autofocus></label>
<button>Open</button></form>
"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _host_and_port(request: web.Request) -> tuple[str, str]:
    host = request.host.lower()
    name, _, port = host[1:].partition("]") if host.startswith("[") else host.partition(":")
    return name, port.removeprefix(":")


def _from_another_origin(request: web.Request) -> bool:
    """Browsers send one of these headers, and a page cannot forge them. Other programs send neither."""
    if site := request.headers.get("Sec-Fetch-Site"):  # unlike Host, a proxy leaves it as it is
        return site != "same-origin"
    origin = request.headers.get("Origin")
    return origin is not None and origin.lower().partition("://")[2] != request.host.lower()


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def _cookie(token: Token) -> str:
    """It does not give the token away, and it ends when the token is changed."""
    return hmac.new(token.secret.encode(), b"wowcast cookie", "sha256").hexdigest()


def _cookie_name(request: web.Request) -> str:
    """A browser shares cookies among a host's ports, where there may be servers with other tokens."""
    port = _host_and_port(request)[1]
    return f"wowcast-{port}" if port.isascii() and port.isdecimal() else "wowcast"


def _sign_in_page(advice: str) -> web.Response:
    return web.Response(text=_SIGN_IN.format(advice), status=401, content_type="text/html")


class Access:
    """Tokens are needed off loopback, and wherever one is given."""

    def __init__(self, on_loopback: bool) -> None:
        self._on_loopback = on_loopback
        self._tokens = find_tokens(needed=not on_loopback)

    @property
    def signs_in(self) -> bool:
        """Whether everybody who is shown results has given a token."""
        return bool(self._tokens)

    def directions(self, url: str) -> list[str]:
        """Lines for whoever started the server. They show a token only if it has just been made."""
        if not self._tokens:
            return []
        return [
            f"{use}: use the token in {token.origin}" if token.origin else f"{use}: {url}/?token={token.secret}"
            for use, token in zip(("Full access", "Read-only access"), self._tokens, strict=True)
        ]

    async def handle(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # A web page can point its own name at 127.0.0.1 to read from us, but then that name is in the Host header.
        if self._on_loopback and not is_loopback(_host_and_port(request)[0]):
            raise web.HTTPForbidden(reason="Listening on loopback, so the Host header must be localhost")
        reading = request.method in _READING
        if not reading and _from_another_origin(request):
            raise web.HTTPForbidden(reason="Changes from another origin are refused")
        if reading and request.path in _OPEN:
            return await handler(request)
        if self._tokens:
            at_page = reading and request.path == "/"
            if at_page and "token" in request.query:
                return self._trade(request)
            if self._token_of(request) is None:
                if at_page:
                    return _sign_in_page("This page needs a token. Ask whoever runs wowcast, or see what it printed.")
                raise web.HTTPUnauthorized(reason="Send a token, as Authorization: Bearer TOKEN")
            if not reading and request.path != DRAFTS and not self.may_change(request):  # a draft changes nothing
                raise web.HTTPForbidden(reason="This token is read-only")
        return await handler(request)

    def may_change(self, request: web.Request) -> bool:
        return not self._tokens or self._token_of(request) is self._tokens.full

    def _matching(self, offered: str) -> Token | None:
        return next((token for token in self._tokens or () if _same(offered, token.secret)), None)

    def _token_of(self, request: web.Request) -> Token | None:
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._matching(offered.strip())
        cookie = request.cookies.get(_cookie_name(request), "")
        return next((token for token in self._tokens or () if _same(cookie, _cookie(token))), None)

    def _trade(self, request: web.Request) -> web.Response:
        """Swap the token in the page's address for a cookie, and take it out of the address bar."""
        if (token := self._matching(request.query["token"].strip())) is None:
            return _sign_in_page("That is not the token. One that wowcast printed lasts until it is started again.")
        rest = urlencode([(name, value) for name, value in request.query.items() if name != "token"])
        response = web.Response(status=303, headers={"Location": f"./?{rest}" if rest else "./"})
        response.set_cookie(
            _cookie_name(request),
            _cookie(token),
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="Lax",  # so that a link in a notification opens the page
            secure=request.headers.get("X-Forwarded-Proto") == "https" or None,
        )
        return response
