"""From a name, a TOML file or a table of parameters to a scenario."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from skewstream.calls import call_with, format_call, parse_call, suggestion
from skewstream.disk import AnyPath, read_toml
from skewstream.errors import InputError
from skewstream.streams.scenarios import madelon, payments
from skewstream.streams.scenarios.classic import survey
from skewstream.streams.scenarios.classic.chain import Chain
from skewstream.streams.scenarios.classic.stage import Stage, generator_named
from skewstream.streams.scenarios.difficulty import names
from skewstream.streams.scenarios.difficulty.drift import Drift
from skewstream.streams.scenarios.difficulty.scenario import PUBLISHED_LENGTH, Scenario
from skewstream.streams.scenarios.madelon import Madelon

AnyScenario = Scenario | Madelon | payments.Payments | Chain

PUBLISHED = (*names.CATALOGUE, *madelon.STUDY_STREAMS, *survey.SURVEY_STREAMS)

_GENERATORS = ("difficulty", "madelon", "payments", "chain")
# Where a named drift starts and ends, as parts of the stream: rows 70,000 and 100,000 of 200,000.
_DRIFT_PART_OF_STREAM = (0.35, 0.5)


def is_scenario(text: str) -> bool:
    """Return whether the text names a scenario or a TOML file, rather than a file of data."""
    name = text.partition("(")[0].strip()
    return text.lower().endswith(".toml") or bool(
        names.parts_of(name)
        or madelon.parameters_of(name)
        or _names_payments(name)
        or _names_chain(name)
    )


def _names_payments(name: str) -> bool:
    return name.lower() == payments.NAME.lower()


def _names_chain(name: str) -> bool:
    return bool(generator_named(name) or survey.experiment_of(name))


def scenario(description: AnyPath, /, **parameters: Any) -> AnyScenario:
    """Return the generated stream that a name or a TOML file describes.

    Parameters
    ----------
    description : str or path
        A name such as "StaticIm10_Split5", "Sudden5-seed4", "SEA" or "Payments", in any case, or
        the path of a `.toml` file. A name may carry parameters, as in "SEA(function=2)".
    **parameters
        Any parameters of the stream's class, which override the description's. A difficulty
        scenario's name also takes `span`, the first and the last row of its drift. A chain's name
        also takes `minority_share` and the parameters of `Stage`, which apply to all its stages.

    Returns
    -------
    Scenario, Madelon, Chain or Payments

    Examples
    --------
    >>> scenario("statim10+merge3").name
    'StaticIm10_Join3'
    >>> stream = scenario("Split4+Im2", n_features=20, n_rows=10_000, span=(2_000, 3_000))
    >>> [(span.start, span.end) for span in stream.drift_spans]
    [(2000, 3000)]
    """
    text = os.fspath(description)
    if not text.lower().endswith(".toml"):
        name, written = parse_call(text)
        return from_table({"like": name, **written, **parameters})
    table = {"name": Path(text).stem, **read_toml(text), **parameters}
    try:
        return from_table(table)
    except InputError as error:
        raise InputError(f"{text}: {error}") from None


def from_table(table: Mapping[str, Any]) -> AnyScenario:
    """Return the scenario of a table of parameters, such as a TOML file holds.

    Its `like` names a scenario to start from. Without that, its `generator` names the kind.
    """
    changes = dict(table)
    like, generator = str(changes.pop("like", "")), changes.pop("generator", "difficulty")
    if generator not in _GENERATORS:
        raise InputError(f"generator must be one of {', '.join(_GENERATORS)}, not {generator!r}")
    shown_in_name = {key: value for key, value in changes.items() if key != "drifts"}
    if generator == "payments" or _names_payments(like):
        name = format_call(payments.NAME, shown_in_name)
        return call_with(payments.Payments, {"name": name} | changes, "the scenario")

    if _names_chain(like):
        return _chain_like(like, changes)
    if generator == "chain" or "stages" in changes:
        return call_with(Chain, changes, "the scenario")

    described = madelon.parameters_of(like) or {}
    kind: Any = Madelon if described or generator == "madelon" else Scenario
    if names.parts_of(like):
        # A name keeps the catalogue's geometry unless it is given a shape that the catalogue lacks.
        reshaped = {"n_features", "cluster_radius"} & changes.keys()
        geometry = changes.setdefault("geometry", "ellipsoid" if reshaped else "published")
        described = names.parameters_of(like, _pop_span(changes), geometry == "published")
    elif "like" in table and not described:
        raise InputError(f"there is no scenario {like!r}.{suggestion(like, PUBLISHED)}")
    if described:
        described["name"] = format_call(described["name"], shown_in_name)
    if "drifts" in changes:
        changes["drifts"] = [*described.get("drifts", []), *_as_drifts(changes["drifts"])]
    return call_with(kind, described | changes, "the scenario")


def _chain_like(like: str, changes: dict[str, Any]) -> Chain:
    """Return a stream of the survey, or one generator by itself, with these changes.

    A parameter of `Stage` changes all the stages.
    """
    if known := survey.catalogue().get(like.lower()):
        name, stages, drift = known.name, known.stages, known.drift
    else:
        name, stages, drift = str(generator_named(like)), [{"generator": like}], "sudden"
    shown_in_name = {key: value for key, value in changes.items() if key != "name"}
    described: dict[str, Any] = {"name": format_call(name, shown_in_name), "drift": drift}
    if (share := changes.pop("minority_share", None)) is not None:
        # A share that is no number is left for the stage to refuse.
        changes["shares"] = (1 - share, share) if isinstance(share, int | float) else None
    stage_changes = {
        field.name: changes.pop(field.name) for field in fields(Stage) if field.name in changes
    }
    described["stages"] = [stage | stage_changes for stage in stages]
    return call_with(Chain, described | changes, "the scenario")


def _pop_span(changes: dict[str, Any]) -> tuple[int, int]:
    """Take `span` out of the changes, or else scale the published span to the stream's length."""
    n_rows = changes.get("n_rows")
    length = n_rows if isinstance(n_rows, int) else PUBLISHED_LENGTH
    match changes.pop("span", [round(part * length) for part in _DRIFT_PART_OF_STREAM]):
        case [int(start), int(end)]:
            return start, end
    raise InputError("span must be two row numbers, such as [70000, 100000]")


def _as_drifts(given: Any) -> list[Drift]:
    is_list = isinstance(given, list | tuple)
    if not is_list or not all(isinstance(drift, Drift | dict) for drift in given):
        raise InputError("drifts must be a list of drifts; in TOML, start each with [[drifts]]")
    return [
        drift if isinstance(drift, Drift) else call_with(Drift, drift, "a drift") for drift in given
    ]
