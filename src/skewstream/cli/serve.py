"""The command `serve`."""

import importlib.util
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from skewstream.cli.live import ExplainOption, FeaturesOption, StateFileOption, open_state
from skewstream.errors import InputError
lazy from skewstream.cli import output
lazy from skewstream.live.answers import Extras
lazy from skewstream.service.running import address_for, require_sound_token, run

TOKEN_VARIABLE = "SKEWSTREAM_TOKEN"
_PACKAGES_OF_EXTRA = ("prometheus_client", "starlette", "uvicorn")


def serve(
    state: StateFileOption,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes a free one.")] = 8000,
    token_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            dir_okay=False,
            help=f"Holds the token that callers must send. By default it is ${TOKEN_VARIABLE}.",
        ),
    ] = None,
    features: FeaturesOption = False,
    explain: ExplainOption = False,
) -> None:
    """Answer rows and take labels over HTTP, with metrics and a status page."""
    if not all(map(importlib.util.find_spec, _PACKAGES_OF_EXTRA)):
        raise InputError('serve needs more packages; in the clone, run pip install ".[serve]"')
    # An option with the token itself would show it to everyone in the list of processes.
    token = os.environ.get(TOKEN_VARIABLE) or None
    if token_file:
        token = token_file.read_text("utf-8-sig", "replace").strip()
    require_sound_token(token)
    address = address_for(host, port, has_token=token is not None)
    with open_state(state) as live:
        if not live.state.setup.id:
            output.tell("The state has no ids, so a retry needs the header Idempotency-Key.")
        extras = Extras(features, explain)
        run(live, address, token, extras, lambda url: output.tell(f"Serving on {url}"))
    output.tell("Stopped.")
