"""`skewstream list`, which prints the names of the models, the detectors or the scenarios."""

from typing import Annotated, Literal

from typer import Argument

lazy from skewstream.registry import DETECTORS, MODELS
lazy from skewstream.streams.scenarios.lookup import PUBLISHED


def list_names(what: Annotated[Literal["models", "detectors", "scenarios"], Argument()]) -> None:
    """List the models or the detectors, with when to use each, or the scenarios."""
    if what == "scenarios":
        print(*PUBLISHED, "Payments", sep="\n")
        return
    for name, entry in (MODELS if what == "models" else DETECTORS).items():
        print(f"{name:<13}{entry.use}")
