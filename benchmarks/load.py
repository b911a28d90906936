"""A small HTTP client that costs less than the servers which it measures."""

import asyncio
import selectors
import time
from collections import deque

import numpy as np


def run_punctually(coroutine):
    """Run a coroutine on an event loop that wakes on time.

    The usual event loop sleeps by whole milliseconds, which would count as the server's.
    """
    with asyncio.Runner(
        loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())
    ) as runner:
        return runner.run(coroutine)


def post(path, body):
    """The bytes of a POST request with a JSON body."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


class Connection(asyncio.Protocol):
    """One kept-alive connection, with at most one request under way."""

    def __init__(self):
        self.received, self.on_response = b"", None

    def connection_made(self, transport):
        self.transport = transport

    def send(self, request, on_response):
        self.on_response = on_response
        self.transport.write(request)

    def data_received(self, data):
        self.received += data
        head, found, body = self.received.partition(b"\r\n\r\n")
        if found and len(body) >= int(head.partition(b"content-length:")[2].split()[0]):
            if not head.startswith(b"HTTP/1.1 200") or b'"error"' in body:
                raise SystemExit(f"The server refused a request: {self.received[:400]}")
            self.received = b""
            self.on_response(self)


async def connections(port, n):
    loop = asyncio.get_running_loop()
    return [(await loop.create_connection(Connection, "127.0.0.1", port))[1] for _ in range(n)]


async def as_fast_as_answered(port, requests, n_connections):
    """Requests a second, when each connection sends its next as soon as it has a response."""
    left, done, n_open = iter(requests), asyncio.Event(), n_connections

    def send_next(connection):
        nonlocal n_open
        if request := next(left, None):
            return connection.send(request, send_next)
        connection.transport.close()
        if not (n_open := n_open - 1):
            done.set()
        return None

    opened, started = await connections(port, n_connections), time.perf_counter()
    for connection in opened:
        send_next(connection)
    await done.wait()
    return len(requests) / (time.perf_counter() - started)


async def at_a_steady_rate(port, requests, per_second, n_connections=64):
    """Each request's seconds from when it was due, so that a stall counts for all it delays."""
    idle, due, seconds = deque(await connections(port, n_connections)), deque(), []

    def send_due():
        while idle and due:
            request, since = due.popleft()
            idle.popleft().send(request, lambda own, since=since: note(own, since))

    def note(connection, since):
        seconds.append(time.perf_counter() - since)
        idle.append(connection)
        send_due()

    started = time.perf_counter()
    for i, request in enumerate(requests):
        if (early := started + i / per_second - time.perf_counter()) > 0:
            await asyncio.sleep(early)
        due.append((request, min(started + i / per_second, time.perf_counter())))
        send_due()
    while len(seconds) < len(requests):
        await asyncio.sleep(0.01)
    for connection in idle:
        connection.transport.close()
    return np.array(seconds)
