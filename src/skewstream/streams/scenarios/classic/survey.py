"""The 469 generated streams of Aguiar, Krawczyk & Cano (2024), by name and by experiment.

A name is its source, its experiment, any details, and then the speed of its drifts.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from skewstream.streams.scenarios.classic.stage import GENERATORS

Parameters = dict[str, Any]  # of a stage

_SIX_PERCENTS, _RISING = (50, 20, 10, 5, 2, 1), (50, 20, 10, 5, 1)
_FLIPPING = (1, 2, 5, 10, 20, 50, 80, 90, 95, 98, 99)
_PARTS = (20, 40, 60, 80, 100)
_FUNCTIONS = {
    "Agrawal": (1, 2, 3, 4, 5),
    "AssetNegotiation": (1, 2, 3, 4, 5),
    "Mixed": (1, 2, 1, 2, 1),
    "SEA": (1, 2, 3, 4, 1),
    "Sine": (1, 2, 3, 4, 1),
}
_MEDLEY = ("RandomRBF", "RandomTree", "Hyperplane", "RandomTree", "RandomRBF")
_DRIFTING = (*(name for name in GENERATORS if name != "Text"), "Medley")
_OF_MANY_CLASSES = ("Hyperplane", "RandomRBF", "RandomTree")
_TEN_SHARES = (50, 40, 30, 25, 20, 15, 10, 5, 3, 1)
# By the number of classes: their first shares, and how many places those turn at each stage.
_ROTATIONS = {
    3: ((50, 10, 1), 1),
    5: (_RISING, 1),
    10: (_TEN_SHARES, 2),
    20: (_TEN_SHARES * 2, 2),
    30: (_TEN_SHARES * 3, 3),
}


class Entry(NamedTuple):
    name: str
    experiment: str
    stages: list[Parameters]
    drift: str = "sudden"


@cache
def catalogue() -> dict[str, Entry]:
    """By their names in lower case."""
    entries = {}
    for name, experiment, stages, _ in (*_two_classes(), *_difficulties(), *_many_classes()):
        for speed in ("sudden", "gradual") if len(stages) > 1 else ("",):
            entry = Entry(f"{name}-{speed}".rstrip("-"), experiment, stages, speed or "sudden")
            entries[entry.name.lower()] = entry
    return entries


def _with_shares(concepts: list[Parameters], shares: Sequence[Sequence[int]]) -> list[Parameters]:
    return [own | {"shares": tuple(weights)} for own, weights in zip(concepts, shares, strict=True)]


def _with_percents(concepts: list[Parameters], percents: Sequence[int]) -> list[Parameters]:
    return _with_shares(concepts, [(100 - percent, percent) for percent in percents])


def _fixed(source: str, n_stages: int) -> list[Parameters]:
    """In the survey, two of the sources get a new concept at each stage even so."""
    is_renewed = source in ("Hyperplane", "Text")
    return [{"generator": source, "concept": 1 + number * is_renewed} for number in range(n_stages)]


def _drifting(source: str, n_classes: int = 2) -> list[Parameters]:
    if source in _FUNCTIONS:
        return [{"generator": source, "function": number} for number in _FUNCTIONS[source]]
    is_medley = source == "Medley"
    centroids = {10: 100, 20: 100, 30: 200} if is_medley else {20: 100, 30: 300}
    details: dict[str, Parameters] = {
        "Hyperplane": {"moving": True},
        "RandomRBF": {"n_centroids": centroids.get(n_classes, 50)},
        "RandomTree": {
            "n_categorical": 0 if is_medley else 5,
            "depth": 10 if n_classes >= (10 if is_medley else 30) else 5,
        },
    }
    return [
        {"generator": generator, "concept": number, **details.get(generator, {})}
        for number, generator in enumerate(_MEDLEY if is_medley else [source] * 5, 1)
    ]


def _two_classes() -> Iterator[Entry]:
    changing = {
        "increasing": _RISING,
        "increasing-decreasing": _RISING + _RISING[-2::-1],
        "flipping": _FLIPPING,
        "flipping-reflipping": _FLIPPING + _FLIPPING[-2::-1],
    }
    for source, percent in product(GENERATORS, _SIX_PERCENTS):
        yield Entry(
            f"{source}-static-{percent}", "static", _with_percents(_fixed(source, 1), [percent])
        )
    for (experiment, percents), source in product(changing.items(), GENERATORS):
        stages = _with_percents(_fixed(source, len(percents)), percents)
        yield Entry(f"{source}-{experiment}", experiment, stages)
    for source, percent in product(_DRIFTING, _SIX_PERCENTS):
        stages = _with_percents(_drifting(source), [percent] * 5)
        yield Entry(f"{source}-drifting-{percent}", "drifting", stages)
    for source in _DRIFTING:
        stages = _with_percents(_drifting(source), _RISING)
        yield Entry(f"{source}-drifting-increasing", "drifting-increasing", stages)


def _difficulties() -> Iterator[Entry]:
    def entry(name: str, concepts: list[Parameters], percents: Sequence[int]) -> Entry:
        stages = [{"generator": "Brzezinski"} | own for own in concepts]
        return Entry(f"Difficulty-{name}", "difficulties", _with_percents(stages, percents))

    def mix(part: float, *types: str) -> Parameters:
        return dict.fromkeys(types, part / 100)

    mixes = {"safe": mix(0)}
    mixes |= {
        f"{kind}{part}": mix(part, kind) for kind in ("borderline", "rare") for part in _PARTS
    }
    mixes |= {f"both{part}": mix(part, "borderline", "rare") for part in (20, 40)}
    one, five = {"concept": 1}, {"concept": 2, "n_clusters": 5}
    moves = {"layouts": _drifting("Brzezinski"), "split": [one, five], "merge": [five, one]}
    for percent in _SIX_PERCENTS:
        for name, concepts in ({name: [own] for name, own in mixes.items()} | moves).items():
            yield entry(f"{name}-{percent}", concepts, [percent] * len(concepts))
    yield entry("layouts-increasing", moves["layouts"], _RISING)
    for name, types in {
        "borderline": ["borderline"],
        "rare": ["rare"],
        "both": ["borderline", "rare"],
    }.items():
        yield entry(
            f"{name}-increasing", [mix(part / len(types), *types) for part in _PARTS], _RISING
        )
    for name in ("split", "merge"):
        yield entry(f"{name}-increasing", moves[name], (10, 1))


def _rotated(n_classes: int, direction: int) -> list[tuple[int, ...]]:
    """The shares of five stages. The direction is 1 for left, -1 for right, and 0 for none."""
    shares, step = _ROTATIONS[n_classes]
    places = (number * step * direction % n_classes for number in range(5))
    return [shares[place:] + shares[:place] for place in places]


def _many_classes() -> Iterator[Entry]:
    for source in _OF_MANY_CLASSES:
        stages = _with_shares(_fixed(source, 1), [_RISING])
        yield Entry(f"{source}-5classes-static", "classes-static", stages)
    for source, (side, direction) in product(_OF_MANY_CLASSES, {"left": 1, "right": -1}.items()):
        stages = _with_shares(_fixed(source, 5), _rotated(5, direction))
        yield Entry(f"{source}-5classes-{side}", "classes-dynamic", stages)
    for source in (*_OF_MANY_CLASSES, "Medley"):
        stages = _with_shares(_drifting(source, 5), _rotated(5, 0))
        yield Entry(f"{source}-5classes-drifting", "classes-drifting", stages)
    for source, n_classes in product((*_OF_MANY_CLASSES, "Medley"), _ROTATIONS):
        stages = _with_shares(_drifting(source, n_classes), _rotated(n_classes, 1))
        yield Entry(
            f"{source}-{n_classes}classes-drifting-left", "classes-drifting-dynamic", stages
        )


def experiment_of(stream: str) -> str | None:
    entry = catalogue().get(stream.partition("(")[0].lower())
    return entry.experiment if entry else None


SURVEY_STREAMS = tuple(entry.name for entry in catalogue().values())
