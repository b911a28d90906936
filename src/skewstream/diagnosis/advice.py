"""Which models did best on the generated streams that are most like a diagnosed one.

`advice.csv` has each model's mean G-mean on each group of streams. benchmarks/leaderboard.py
measures it.
"""

from importlib.resources import files

import polars as pl

from skewstream.diagnosis.events import Event
from skewstream.diagnosis.sample import Sample

_SAFE = "in one safe region"
_BORDERLINE = "with borderline examples"
_RARE = "with rare examples"
_MOVING = "that splits, merges or moves"
TRAITS = (_SAFE, _BORDERLINE, _RARE, _MOVING)

_SCARCE_SHARE = 0.05  # A minority is scarce below this share of the stream's last quarter.
# From these shares of the minority on, its rare and outlying or its borderline examples decide.
_MANY_RARE, _MANY_BORDERLINE = 0.3, 0.25
_N_MODELS_NAMED = 3


def group_name(is_scarce: bool, trait: str) -> str:
    """Name a group of streams, as both `advice.csv` and the sentence do."""
    return f"a {'scarce ' if is_scarce else ''}minority {trait}"


def advice(sample: Sample, types: dict[str, float], events: list[Event]) -> str:
    """Name the best models for such a stream. `types` has the share of each example type."""
    late = slice(-max(sample.n_slices // 4, 1), None)
    is_scarce = bool(sample.positives[late].sum() < _SCARCE_SHARE * sample.labelled[late].sum())
    group = group_name(is_scarce, _trait(types, events))
    measured = pl.read_csv((files(__package__) / "advice.csv").read_bytes()).filter(group=group)
    best = measured.top_k(_N_MODELS_NAMED, by="gmean").sort("gmean", descending=True)
    models = ", ".join(f"{model} ({gmean:.2f})" for model, gmean in best["model", "gmean"].rows())
    return (
        f"In our study of generated streams with {group}, the best mean G-means were those of "
        f"{models}. Confirm it on this stream with `skewstream evaluate`."
    )


def _trait(types: dict[str, float], events: list[Event]) -> str:
    if any(event.criterion == "composition" for event in events):
        return _MOVING
    if types["rare"] + types["outlier"] >= _MANY_RARE:
        return _RARE
    return _BORDERLINE if types["borderline"] >= _MANY_BORDERLINE else _SAFE
