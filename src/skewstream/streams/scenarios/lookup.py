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
from skewstream.streams.scenarios.difficulty.scenario import Scenario
from skewstream.streams.scenarios.madelon import Madelon

AnyScenario = Scenario | Madelon | payments.Payments | Chain

PUBLISHED = (*names.CATALOGUE, *madelon.STUDY_STREAMS, *survey.SURVEY_STREAMS)

_GENERATORS = ("difficulty", "madelon", "payments", "chain")
_DRIFT_PART_OF_STREAM = (0.35, 0.5)


def is_scenario(text: str) -> bool:
    name = text.partition("(")[0].strip()
    return text.lower().endswith(".toml") or bool(
        names.parts_of(name)
        or madelon.described_by(name)
        or _names_payments(name)
        or _names_chain(name)
    )


def _names_payments(name: str) -> bool:
    return name.lower() == payments.NAME.lower()


def _names_chain(name: str) -> bool:
    return bool(generator_named(name) or survey.experiment_of(name))


def scenario(description: AnyPath, /, **parameters: Any) -> AnyScenario:
    """The scenario of a name or of a TOML file, with any of its parameters changed.

    A name with a drift also takes `span`, the first and last row of that drift.

    >>> scenario("statim10+merge3").name
    'StaticIm10_Join3'
    >>> scenario("Split4+Im2", n_features=20, n_rows=10_000, span=(2_000, 3_000)).geometry
    'ellipsoid'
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
    """`like` names a scenario to start from; without it, `generator` names the kind."""
    changes = dict(table)
    like, generator = str(changes.pop("like", "")), changes.pop("generator", "difficulty")
    if generator not in _GENERATORS:
        raise InputError(f"generator must be one of {', '.join(_GENERATORS)}, not {generator!r}")
    label = {key: value for key, value in changes.items() if key != "drifts"}
    if generator == "payments" or _names_payments(like):
        name = format_call(payments.NAME, label)
        return call_with(payments.Payments, {"name": name} | changes, "the scenario")

    if _names_chain(like):
        return _chain_like(like, changes)
    if generator == "chain" or "stages" in changes:
        return call_with(Chain, changes, "the scenario")

    described = madelon.described_by(like) or {}
    kind: Any = Madelon if described or generator == "madelon" else Scenario
    if names.parts_of(like):
        # A name keeps the catalogue's geometry unless it is given a shape that the catalogue lacks.
        reshaped = {"n_features", "cluster_radius"} & changes.keys()
        geometry = changes.setdefault("geometry", "ellipsoid" if reshaped else "published")
        described = names.described_by(like, _pop_span(changes), geometry == "published")
    elif "like" in table and not described:
        raise InputError(f"there is no scenario {like!r}.{suggestion(like, PUBLISHED)}")
    if described:
        described["name"] = format_call(described["name"], label)
    if "drifts" in changes:
        changes["drifts"] = [*described.get("drifts", []), *_drifts(changes["drifts"])]
    return call_with(kind, described | changes, "the scenario")


def _chain_like(like: str, changes: dict[str, Any]) -> Chain:
    """A stream of the survey, or one generator by itself. A stage's parameters change them all."""
    entry = survey.catalogue().get(like.lower())
    name, stages, drift = str(generator_named(like)), [{"generator": like}], "sudden"
    if entry:
        name, _, stages, drift = entry
    described: dict[str, Any] = {
        "name": format_call(name, {k: v for k, v in changes.items() if k != "name"}),
        "drift": drift,
    }
    if (share := changes.pop("minority_share", None)) is not None:
        changes["shares"] = (1 - share, share) if isinstance(share, int | float) else None
    of_stages = {own.name: changes.pop(own.name) for own in fields(Stage) if own.name in changes}
    described["stages"] = [stage | of_stages for stage in stages]
    return call_with(Chain, described | changes, "the scenario")


def _pop_span(changes: dict[str, Any]) -> tuple[int, int]:
    n_rows = changes.get("n_rows")
    length = n_rows if isinstance(n_rows, int) else Scenario.n_rows or 0
    match changes.pop("span", [round(part * length) for part in _DRIFT_PART_OF_STREAM]):
        case [int(start), int(end)]:
            return start, end
    raise InputError("span must be two row numbers, such as [70000, 100000]")


def _drifts(given: Any) -> list[Drift]:
    if not isinstance(given, list | tuple) or not all(isinstance(d, Drift | dict) for d in given):
        raise InputError("drifts must be a list of drifts; in TOML, start each with [[drifts]]")
    return [d if isinstance(d, Drift) else call_with(Drift, d, "a drift") for d in given]
