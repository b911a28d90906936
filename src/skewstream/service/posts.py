"""The two routes that take rows, as plain ASGI applications."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter
from functools import partial
from typing import Any

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from skewstream.errors import InputError
from skewstream.live.by_dicts import FATES
from skewstream.live.state import SKIPPED
from skewstream.service.batcher import Batcher
from skewstream.service.description import MOST_BYTES, MOST_ROWS
from skewstream.service.metrics import Metrics
from skewstream.service.retries import Reply, Retries

# In ASCII, so that no text from a request can fail to be encoded.
_as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


class _Endpoint(ABC):
    """Reads a JSON body, hands its rows to `_take`, and sends the reply or the refusal."""

    def __init__(self, batcher: Batcher, metrics: Metrics) -> None:
        self._batcher, self._metrics, self._retries = batcher, metrics, Retries()

    @abstractmethod
    async def _take(self, rows: list[Any], is_list: bool, scope: Scope) -> tuple[int, Any]:
        """Process the rows, and return the response's status and content."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, request_headers = time.perf_counter(), dict(scope["headers"])
        headers = [(b"content-type", b"application/json")]
        try:
            body = await _body_of(request_headers, receive)
            if key := request_headers.get(b"idempotency-key"):
                reply = await self._retries.once(key, body, partial(self._reply, body, scope))
            else:
                reply = await self._reply(body, scope)
        except HTTPException as error:
            reply = Reply(error.status_code, _as_json({"error": error.detail}).encode())
            headers += [
                (name.encode(), value.encode()) for name, value in (error.headers or {}).items()
            ]
        headers.append((b"content-length", b"%d" % len(reply.body)))
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})
        self._metrics.count_request(scope["path"], reply.status, time.perf_counter() - started)

    async def _reply(self, body: bytes, scope: Scope) -> Reply:
        try:
            sent = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise HTTPException(400, f"the body is not JSON: {error}") from None
        if not isinstance(sent, (dict, list)):
            raise HTTPException(422, "the body must be an object, or a list of objects")
        is_list = isinstance(sent, list)
        rows: Any = sent if is_list else [sent]
        if len(rows) > MOST_ROWS:
            raise HTTPException(413, f"a list may have at most {MOST_ROWS:,} rows")
        status, content = await self._take(rows, is_list, scope)
        return Reply(status, _as_json(content).encode())


class PredictEndpoint(_Endpoint):
    """`POST /predict`."""

    async def _take(self, rows: list[Any], is_list: bool, scope: Scope) -> tuple[int, Any]:
        replies = await self._batcher.answer(
            rows, _flag(scope, "explain", self._batcher.extras.reasons)
        )
        if bad_rows := [reply for reply in replies if "probability" not in reply]:
            self._metrics.count_bad_rows(len(bad_rows))
        if is_list:
            return 200, replies
        return 422 if bad_rows else 200, replies[0]


class LearnEndpoint(_Endpoint):
    """`POST /learn`."""

    async def _take(self, rows: list[Any], is_list: bool, scope: Scope) -> tuple[int, Any]:
        fates, new_classes = await self._batcher.learn(
            rows, _flag(scope, "overrule", False), _flag(scope, "new_classes", False)
        )
        counts, skipped, errors = Counter(fates), [], []
        for index, fate in enumerate(fates):
            if isinstance(fate, InputError):
                errors.append(self._identify(rows, index) | {"error": str(fate)})
            elif fate in SKIPPED.values():
                skipped.append(self._identify(rows, index) | {"as": fate})
        if errors:
            self._metrics.count_bad_rows(len(errors))
        if errors and not is_list:
            return 422, errors[0]
        lists = {"skipped": skipped, "errors": errors, "new_classes": new_classes}
        return 200, {name: counts[name] for name in FATES} | lists

    def _identify(self, rows: list[Any], index: int) -> dict[str, Any]:
        return {"index": index} | self._batcher.live.dict_reader().id_in(rows[index])


def _flag(scope: Scope, name: str, default: bool) -> bool:
    """Read a query parameter that is true or false."""
    query = scope["query_string"]
    value = QueryParams(query).get(name) if query else None
    if value not in (None, "true", "false"):
        raise HTTPException(422, f"{name} must be true or false")
    return default if value is None else value == "true"


async def _body_of(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    # A page may post a form or plain text anywhere, but JSON only with the server's leave.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise HTTPException(415, "send the header Content-Type: application/json")
    chunks, n_bytes = [], 0
    while (message := await receive())["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if (n_bytes := n_bytes + len(chunks[-1])) > MOST_BYTES:
            raise HTTPException(413, f"a body may have at most {MOST_BYTES:,} bytes")
        if not message.get("more_body"):
            return b"".join(chunks)
    raise HTTPException(400, "the body was cut short")
