"""The 469 generated streams of Aguiar, Krawczyk & Cano (2024), by name and by experiment.

A name has the family, the experiment, any details, and then the speed of the drifts. A family is
one generator, or the "Medley" of three.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from skewstream.streams.scenarios.classic.stage import GENERATORS

Parameters = dict[str, Any]  # of a `Stage`

# The percentages of class 1: one for each static stream, and one for each stage of the others.
_STATIC = (50, 20, 10, 5, 2, 1)
_INCREASING = (50, 20, 10, 5, 1)  # It is the imbalance that increases.
_FLIPPING = (1, 2, 5, 10, 20, 50, 80, 90, 95, 98, 99)
_UNSAFE_PERCENTS = (20, 40, 60, 80, 100)  # of the minority, which are borderline or rare
_N_STAGES = 5  # of a stream whose concept drifts
# Each stage's function, for the generators that drift by changing it.
_FUNCTIONS = {
    "Agrawal": (1, 2, 3, 4, 5),
    "AssetNegotiation": (1, 2, 3, 4, 5),
    "Mixed": (1, 2, 1, 2, 1),
    "SEA": (1, 2, 3, 4, 1),
    "Sine": (1, 2, 3, 4, 1),
}
_MEDLEY = ("RandomRBF", "RandomTree", "Hyperplane", "RandomTree", "RandomRBF")
_DRIFTING_FAMILIES = (*(name for name in GENERATORS if name != "Text"), "Medley")
_MULTICLASS_FAMILIES = ("Hyperplane", "RandomRBF", "RandomTree")
_TEN_SHARES = (50, 40, 30, 25, 20, 15, 10, 5, 3, 1)
# By the number of classes: their first shares, and by how many places each stage rotates those.
_ROTATIONS = {
    3: ((50, 10, 1), 1),
    5: (_INCREASING, 1),
    10: (_TEN_SHARES, 2),
    20: (_TEN_SHARES * 2, 2),
    30: (_TEN_SHARES * 3, 3),
}


class SurveyStream(NamedTuple):
    """The description of one of the survey's chains."""

    name: str
    experiment: str
    stages: list[Parameters]
    drift: str = "sudden"


@cache
def catalogue() -> dict[str, SurveyStream]:
    """Return all the streams, by their names in lower case.

    One that has several stages comes twice, with sudden and with gradual drifts.
    """
    streams = []
    for stream in (*_two_classes(), *_difficulties(), *_many_classes()):
        if len(stream.stages) == 1:
            streams.append(stream)
        else:
            for speed in ("sudden", "gradual"):
                streams.append(stream._replace(name=f"{stream.name}-{speed}", drift=speed))
    return {stream.name.lower(): stream for stream in streams}


def _with_shares(concepts: list[Parameters], shares: Sequence[Sequence[int]]) -> list[Parameters]:
    pairs = zip(concepts, shares, strict=True)
    return [concept | {"shares": tuple(weights)} for concept, weights in pairs]


def _with_percents(concepts: list[Parameters], percents: Sequence[int]) -> list[Parameters]:
    return _with_shares(concepts, [(100 - percent, percent) for percent in percents])


def _stationary(family: str, n_stages: int) -> list[Parameters]:
    """Return stages with one concept, but for two families that the survey renews even here."""
    is_renewed = family in ("Hyperplane", "Text")
    return [
        {"generator": family, "concept": number if is_renewed else 1}
        for number in range(1, n_stages + 1)
    ]


def _drifting(family: str, n_classes: int = 2) -> list[Parameters]:
    """Return stages that each have another concept, complex enough for that many classes."""
    if family in _FUNCTIONS:
        return [{"generator": family, "function": number} for number in _FUNCTIONS[family]]
    is_medley = family == "Medley"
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
        for number, generator in enumerate(_MEDLEY if is_medley else [family] * _N_STAGES, 1)
    ]


def _two_classes() -> Iterator[SurveyStream]:
    """Yield the streams of two classes, whose ratio or concept may change."""
    changing = {
        "increasing": _INCREASING,
        "increasing-decreasing": _INCREASING + _INCREASING[-2::-1],
        "flipping": _FLIPPING,
        "flipping-reflipping": _FLIPPING + _FLIPPING[-2::-1],
    }
    for family, percent in product(GENERATORS, _STATIC):
        yield SurveyStream(
            f"{family}-static-{percent}",
            "static",
            _with_percents(_stationary(family, 1), [percent]),
        )
    for (experiment, percents), family in product(changing.items(), GENERATORS):
        stages = _with_percents(_stationary(family, len(percents)), percents)
        yield SurveyStream(f"{family}-{experiment}", experiment, stages)
    for family, percent in product(_DRIFTING_FAMILIES, _STATIC):
        stages = _with_percents(_drifting(family), [percent] * _N_STAGES)
        yield SurveyStream(f"{family}-drifting-{percent}", "drifting", stages)
    for family in _DRIFTING_FAMILIES:
        stages = _with_percents(_drifting(family), _INCREASING)
        yield SurveyStream(f"{family}-drifting-increasing", "drifting-increasing", stages)


def _difficulties() -> Iterator[SurveyStream]:
    """Yield the streams of the Brzezinski generator, by the minority's types and clusters."""

    def stream(name: str, concepts: list[Parameters], percents: Sequence[int]) -> SurveyStream:
        stages = [{"generator": "Brzezinski"} | concept for concept in concepts]
        return SurveyStream(f"Difficulty-{name}", "difficulties", _with_percents(stages, percents))

    def each_with(percent: float, types: Sequence[str]) -> Parameters:
        return dict.fromkeys(types, percent / 100)

    unsafe = {"borderline": ["borderline"], "rare": ["rare"], "both": ["borderline", "rare"]}
    mixes: dict[str, list[Parameters]] = {"safe": [{}]}
    for name, types in unsafe.items():
        for percent in _UNSAFE_PERCENTS:
            if percent * len(types) <= 100:
                mixes[f"{name}{percent}"] = [each_with(percent, types)]
    one, five = {"concept": 1}, {"concept": 2, "n_clusters": 5}
    moves = {"layouts": _drifting("Brzezinski"), "split": [one, five], "merge": [five, one]}

    for percent in _STATIC:
        for name, concepts in (mixes | moves).items():
            yield stream(f"{name}-{percent}", concepts, [percent] * len(concepts))
    yield stream("layouts-increasing", moves["layouts"], _INCREASING)
    for name, types in unsafe.items():
        concepts = [each_with(percent / len(types), types) for percent in _UNSAFE_PERCENTS]
        yield stream(f"{name}-increasing", concepts, _INCREASING)
    for name in ("split", "merge"):
        yield stream(f"{name}-increasing", moves[name], (10, 1))


def _rotated(n_classes: int, direction: int) -> list[tuple[int, ...]]:
    """Return each stage's shares. The direction is 1 for left, −1 for right, and 0 for none."""
    shares, step = _ROTATIONS[n_classes]
    places = (number * step * direction % n_classes for number in range(_N_STAGES))
    return [shares[place:] + shares[:place] for place in places]


def _many_classes() -> Iterator[SurveyStream]:
    """Yield the streams of three to thirty classes."""
    for family in _MULTICLASS_FAMILIES:
        stages = _with_shares(_stationary(family, 1), [_INCREASING])
        yield SurveyStream(f"{family}-5classes-static", "classes-static", stages)
    for family, (side, direction) in product(
        _MULTICLASS_FAMILIES, {"left": 1, "right": -1}.items()
    ):
        stages = _with_shares(_stationary(family, _N_STAGES), _rotated(5, direction))
        yield SurveyStream(f"{family}-5classes-{side}", "classes-dynamic", stages)
    for family in (*_MULTICLASS_FAMILIES, "Medley"):
        stages = _with_shares(_drifting(family, 5), _rotated(5, 0))
        yield SurveyStream(f"{family}-5classes-drifting", "classes-drifting", stages)
    for family, n_classes in product((*_MULTICLASS_FAMILIES, "Medley"), _ROTATIONS):
        stages = _with_shares(_drifting(family, n_classes), _rotated(n_classes, 1))
        yield SurveyStream(
            f"{family}-{n_classes}classes-drifting-left", "classes-drifting-dynamic", stages
        )


def experiment_of(name: str) -> str | None:
    """Return the experiment of a stream's name, which may carry parameters, or None."""
    stream = catalogue().get(name.partition("(")[0].lower())
    return stream.experiment if stream else None


SURVEY_STREAMS = tuple(stream.name for stream in catalogue().values())
