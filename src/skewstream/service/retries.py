"""Giving a request that is sent again the same response, where rows have no ids to tell that by."""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

MOST_KEYS, _MOST_BYTES = 10_000, 2**26


class Reply(NamedTuple):
    status: int
    body: bytes


class Retries:
    """The latest responses, by the `Idempotency-Key` of their requests. They are kept in memory."""

    def __init__(self) -> None:
        # By the hash of each key: its body's hash with its response, and that response's size.
        self._known: dict[bytes, tuple[bytes, asyncio.Task[Reply]]] = {}
        self._sizes: dict[bytes, int] = {}
        self._n_bytes = 0

    async def once(
        self, key: bytes, body: bytes, respond: Callable[[], Coroutine[Any, Any, Reply]]
    ) -> Reply:
        """Respond to the first request with this key, and give any later one the same response."""
        name, digest = hashlib.sha256(key).digest(), hashlib.sha256(body).digest()
        if name not in self._known:
            self._known[name] = digest, asyncio.create_task(self._respond_and_keep(name, respond))
        first_digest, task = self._known[name]
        if digest != first_digest:
            raise HTTPException(422, "this Idempotency-Key was sent before, with another body")
        return await task

    async def _respond_and_keep(
        self, name: bytes, respond: Callable[[], Coroutine[Any, Any, Reply]]
    ) -> Reply:
        """Respond, and forget the oldest responses if too many are kept."""
        try:
            response = await respond()
        except BaseException:  # It may succeed another time.
            del self._known[name]
            raise
        self._sizes[name] = len(response.body)
        self._n_bytes += len(response.body)
        while len(self._sizes) > MOST_KEYS or self._n_bytes > _MOST_BYTES:
            oldest = next(iter(self._sizes))
            self._n_bytes -= self._sizes.pop(oldest)
            del self._known[oldest]
        return response
