"""Who may call the service: whoever has its token, and never another site's page in a browser."""

import base64
import hmac
import ipaddress
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

Headers = dict[bytes, bytes]


class Guard:
    """ASGI middleware that answers with 401 or 403 in place of the application, where it must."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        if _is_from_another_site(headers, scope["method"]):
            return JSONResponse({"error": "pages of other sites may not call this service"}, 403)
        if not self._token:
            # By DNS rebinding, a site's name can lead here, and its pages then pass as our own.
            if _names_loopback(headers.get(b"host", b"localhost")):
                return None
            problem = "without a token, this service answers only as localhost or 127.0.0.1"
            return JSONResponse({"error": problem}, 403)
        if scope["path"] == "/healthz" or hmac.compare_digest(_token_in(headers), self._token):
            return None
        problem = (
            "send the header Authorization: Bearer TOKEN, or the token as a browser's password"
        )
        return JSONResponse(
            {"error": problem}, 401, {"WWW-Authenticate": 'Basic realm="skewstream"'}
        )


def _is_from_another_site(headers: Headers, method: str) -> bool:
    """Whether a browser sent the request for another site's page, other than by a followed link.

    Browsers set these headers themselves, and no page can change them.
    """
    origin = headers.get(b"origin")
    if origin is not None and origin.partition(b"://")[2] != headers.get(b"host"):
        return True
    is_followed_link = (
        headers.get(b"sec-fetch-user") == b"?1" and headers.get(b"sec-fetch-dest") == b"document"
    )
    is_own = headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
    return not (is_own or (is_followed_link and method == "GET"))


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    with suppress(ValueError):
        name = urlsplit("//" + host.decode()).hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    return False


def _token_in(headers: Headers) -> bytes:
    """The token, from a bearer header or as the password of basic authentication."""
    scheme, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""
