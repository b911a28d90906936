"""Starting the server, and stopping it cleanly."""

import gc
import ipaddress
import re
import signal
import socket
from collections.abc import Callable
from typing import Any, NamedTuple

import uvicorn

from skewstream.errors import InputError
from skewstream.live.answers import Extras
from skewstream.live.rehearsal import rehearse
from skewstream.live.scorer import LiveModel
from skewstream.service.app import new_app

_SHORTEST_TOKEN = 16
_SECONDS_TO_FINISH = 15
_OBJECTS_PER_COLLECTION = 20_000  # A list's rows are then freed before a collection sees them.
_SECONDS_TO_KEEP_ALIVE = 75  # longer than load balancers keep an idle connection


class Address(NamedTuple):
    family: socket.AddressFamily
    socket_address: Any  # as sockets of that family take it


def require_sound_token(token: str | None) -> None:
    if token is not None and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise InputError(
            f"the token must have at least {_SHORTEST_TOKEN} ASCII characters and no space. Make "
            "one with: python -c 'import secrets; print(secrets.token_urlsafe())'"
        )


def address_for(host: str, port: int, has_token: bool) -> Address:
    """Resolve the host, preferably to IPv4. Any but a loopback address needs a token."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise InputError(f"{host!r} is no address of this machine") from None
    family, *_, socket_address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if not (has_token or ipaddress.ip_address(socket_address[0]).is_loopback):
        raise InputError(
            f"other machines could reach {host}, and teach the model whatever they like. Set a "
            "token in $SKEWSTREAM_TOKEN or with --token-file, or leave out --host"
        )
    return Address(family, socket_address)


def run(
    live: LiveModel,
    address: Address,
    token: str | None,
    extras: Extras,
    announce: Callable[[str], None],
) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that have begun."""
    with live.turn():  # It fails now if the state cannot be written.
        pass
    live.make_room()
    rehearse(live.state)
    config = uvicorn.Config(
        new_app(live, token, extras),
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_SECONDS_TO_KEEP_ALIVE,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    config.load()
    server = uvicorn.Server(config)
    # Uvicorn passes a signal on once it has stopped, which must not kill us before we have too.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    # A full collection would go through all that the libraries have loaded, for 100 ms.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    with socket.create_server(address.socket_address, family=address.family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = listener.getsockname()[:2]
        announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        server.run([listener])
