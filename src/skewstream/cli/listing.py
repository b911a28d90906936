"""skewstream list"""

from typing import Annotated, Literal

from typer import Argument


def list_names(what: Annotated[Literal["models", "detectors", "scenarios"], Argument()]) -> None:
    """List the models or the detectors, with when to use each, or the scenarios."""
    if what == "scenarios":
        from skewstream.streams.scenarios.lookup import PUBLISHED

        print(*PUBLISHED, "Payments", sep="\n")
        return
    from skewstream.registry import DETECTORS, MODELS

    for name, entry in (MODELS if what == "models" else DETECTORS).items():
        print(f"{name:<13}{entry.use}")
