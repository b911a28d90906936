"""The service's routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from skewstream.errors import InputError
from skewstream.live.answers import Extras
from skewstream.live.scorer import LiveModel
from skewstream.reports.parts import as_html
from skewstream.reports.status import status_page
from skewstream.service.batcher import Batcher, unavailable
from skewstream.service.description import openapi_of
from skewstream.service.guard import Guard
from skewstream.service.metrics import Metrics
from skewstream.service.posts import LearnEndpoint, PredictEndpoint

_PAGE_HEADERS = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}


def new_app(live: LiveModel, token: str | None, extras: Extras) -> ASGIApp:
    """Build the ASGI application. With a `token`, callers must send it."""
    batcher = Batcher(live, extras)
    views = _Views(batcher, token is not None)
    posts = {
        "/predict": PredictEndpoint(batcher, views.metrics),
        "/learn": LearnEndpoint(batcher, views.metrics),
    }
    routes = [
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in posts.items()),
        Route("/healthz", views.health),
        Route("/metrics", views.for_prometheus),
        Route("/status", views.status),
        Route("/openapi.json", views.description),
        Route("/", views.page),
    ]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        keeping_up = asyncio.create_task(batcher.keep_up())
        yield
        keeping_up.cancel()

    handlers: dict[Any, Any] = {HTTPException: _refusal}
    router = Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette's layers would take a third of the time of a request with one row.
        shortcut = posts.get(scope["path"]) if scope.get("method") == "POST" else None
        await (shortcut or router)(scope, receive, send)

    return Guard(app, token)


class _Views:
    """The routes that change nothing."""

    def __init__(self, batcher: Batcher, has_token: bool) -> None:
        self._batcher, self._has_token = batcher, has_token
        self.metrics = Metrics(partial(self._status, n_days=1))

    async def health(self, _: Request) -> Response:
        if self._batcher.trouble:  # This route needs no token, so it does not say what.
            raise unavailable("nothing can be recorded just now")
        return JSONResponse({"status": "ok"})

    async def for_prometheus(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self.metrics.registry), headers={"Content-Type": content_type})

    async def status(self, _: Request) -> Response:
        return JSONResponse(self._status())

    async def page(self, _: Request) -> Response:
        return HTMLResponse(as_html(status_page(self._status())), headers=_PAGE_HEADERS)

    async def description(self, _: Request) -> Response:
        return JSONResponse(openapi_of(self._batcher.live.state, self._has_token))

    def _status(self, n_days: int | None = None) -> dict[str, Any]:
        try:
            return self._batcher.live.status(n_days)
        except (OSError, InputError) as error:
            raise unavailable(f"the state cannot be read: {error}") from None


async def _refusal(_: Request, error: HTTPException) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)
