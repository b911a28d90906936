"""The service's routes."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from skewstream.errors import InputError
from skewstream.live.scorer import LiveModel
from skewstream.reports.parts import as_html
from skewstream.reports.status import status_page
from skewstream.service.description import LEARN_COUNTS, MOST_BYTES, MOST_ROWS, openapi_of
from skewstream.service.desk import Desk, UnavailableError
from skewstream.service.guard import Guard
from skewstream.service.metrics import Metrics
from skewstream.service.retries import Retries

# JSON is written in ASCII, so that no text from a request can fail to be encoded.
_as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_PAGE_HEADERS = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}


def new_app(live: LiveModel, token: str | None, features: bool) -> ASGIApp:
    service = _Service(live, token is not None, features)
    routes = [
        Route("/predict", service.taking_rows("predict", service.predict), methods=["POST"]),
        Route("/learn", service.taking_rows("learn", service.learn), methods=["POST"]),
        Route("/healthz", service.health),
        Route("/metrics", service.metrics),
        Route("/status", service.status),
        Route("/openapi.json", service.description),
        Route("/", service.page),
    ]
    handlers: dict[Any, Any] = {HTTPException: _refusal, UnavailableError: _unavailable}
    return Guard(
        Starlette(routes=routes, exception_handlers=handlers, lifespan=service.life), token
    )


class _Service:
    def __init__(self, live: LiveModel, has_token: bool, features: bool) -> None:
        self._live, self._has_token = live, has_token
        self._desk, self._retries = Desk(live, features), Retries()
        self._metrics = Metrics(partial(self._status, n_days=1))

    @asynccontextmanager
    async def life(self, _: Starlette) -> AsyncIterator[None]:
        keeping_up = asyncio.create_task(self._desk.keep_up())
        yield
        keeping_up.cancel()

    def taking_rows(
        self, name: str, handle: Callable[[Request, Any], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        """An endpoint that gives `handle` the request's one object, or its list."""

        async def respond(request: Request, body: bytes) -> Response:
            return await handle(request, _parsed(body))

        async def endpoint(request: Request) -> Response:
            started, status = time.perf_counter(), 500
            try:
                body = await _body_of(request)
                if key := request.headers.get("idempotency-key"):
                    work = partial(respond, request, body)
                    response = await self._retries.once(f"{name} {key}", body, work)
                else:
                    response = await respond(request, body)
                status = response.status_code
                return response
            except (HTTPException, UnavailableError) as error:
                status = getattr(error, "status_code", 503)
                raise
            finally:
                self._metrics.count_request(name, status, time.perf_counter() - started)

        return endpoint

    async def predict(self, _: Request, sent: Any) -> Response:
        replies = await self._desk.answer(sent if isinstance(sent, list) else [sent])
        n_bad = sum("error" in reply and "probability" not in reply for reply in replies)
        self._metrics.count_bad_rows(n_bad)
        if isinstance(sent, list):
            return _json(replies)
        return _json(replies[0], 422 if n_bad else 200)

    async def learn(self, request: Request, sent: Any) -> Response:
        overrule = request.query_params.get("overrule", "false")
        if overrule not in ("true", "false"):
            raise HTTPException(422, "overrule must be true or false")
        rows = sent if isinstance(sent, list) else [sent]
        try:
            counts, errors, skipped, new_classes = await self._desk.learn(rows, overrule == "true")
        except InputError as error:
            raise HTTPException(409, str(error)) from None
        self._metrics.count_bad_rows(len(errors))
        id_in = self._live.dict_reader().id_in
        if errors and not isinstance(sent, list):
            return _json(id_in(sent) | {"error": str(errors[0])}, 422)
        return _json(
            {
                **{name: counts[name] for name in LEARN_COUNTS},
                "new_classes": new_classes,
                "skipped": [id_in(rows[i]) | {"index": i, "as": why} for i, why in skipped.items()],
                "errors": [
                    id_in(rows[i]) | {"index": i, "error": str(errors[i])} for i in sorted(errors)
                ],
            }
        )

    async def health(self, _: Request) -> Response:
        if self._desk.trouble:  # This route needs no token, so it does not say what.
            raise UnavailableError("nothing can be recorded just now")
        return _json({"status": "ok"})

    async def metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._metrics.registry), headers={"Content-Type": content_type})

    async def status(self, _: Request) -> Response:
        return _json(self._status())

    async def page(self, _: Request) -> Response:
        return HTMLResponse(as_html(status_page(self._status())), headers=_PAGE_HEADERS)

    async def description(self, _: Request) -> Response:
        return _json(openapi_of(self._live.state, self._has_token))

    def _status(self, n_days: int | None = None) -> dict[str, Any]:
        try:
            return self._live.status(n_days)
        except (OSError, InputError) as error:
            raise UnavailableError(f"the state cannot be read: {error}") from None


async def _body_of(request: Request) -> bytes:
    # A page may post a form or plain text anywhere, but JSON only with the server's leave.
    content_type = request.headers.get("content-type", "").partition(";")[0]
    if content_type.strip().lower() != "application/json":
        raise HTTPException(415, "send the header Content-Type: application/json")
    chunks, n_bytes = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (n_bytes := n_bytes + len(chunk)) > MOST_BYTES:
                raise HTTPException(413, f"a body may have at most {MOST_BYTES:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return b"".join(chunks)


def _parsed(body: bytes) -> Any:
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if not isinstance(sent, dict | list):
        raise HTTPException(422, "the body must be an object, or a list of objects")
    if len(sent) > MOST_ROWS:
        raise HTTPException(413, f"a list may have at most {MOST_ROWS:,} rows")
    return sent


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(_as_json(content), status, headers, "application/json")


async def _refusal(_: Request, error: HTTPException) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


async def _unavailable(_: Request, error: UnavailableError) -> Response:
    return _json({"error": str(error)}, 503, {"Retry-After": "1"})
