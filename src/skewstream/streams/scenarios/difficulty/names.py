"""The grammar of names such as StaticIm10_Split5+Im1+Rare40, and the 385 published ones."""

import re
from itertools import product
from typing import Any

from skewstream.errors import InputError
from skewstream.streams.scenarios.difficulty.drift import LAST_SETUP_ROW, Drift

_POST_DRIFT = "-post-drift"
_PART = re.compile(r"(staticim|statim|split|move|join|merge|im|borderline|rare|outlier)(\d+\.?\d*)")
_SPELLINGS = {"statim": "staticim", "merge": "join"}
_LAYOUTS = ("split", "move", "join")
_UNSAFE = ("borderline", "rare", "outlier")
_ORDER = ("staticim", *_LAYOUTS, "im", *_UNSAFE)

# The published runs gave these pure ratio drifts the five gathered clusters of the other scenarios.
_GATHERED_ANYWAY = ("Im1", "Im10", "StaticIm10", "StaticIm10_Im1")
_N_GATHERED = 5.0
_GATHER_AT_ONCE = Drift("gather", 1)
# A drift can only scale a weight, so an unsafe type starts with this trace of one.
_TRACE = 1e-6
_LARGEST_SHARE = 0.999999  # The safe type keeps its weight of 1, so the others never get all.


def parts_of(name: str) -> dict[str, float] | None:
    """Return each part's number, in the catalogue's order, or None if this is no such name."""
    matches = [
        _PART.fullmatch(part.strip())
        for part in re.split("[+_]", name.lower().removesuffix(_POST_DRIFT))
    ]
    parts = {_SPELLINGS.get(match[1], match[1]): float(match[2]) for match in matches if match}
    has_unknown_or_repeated_part = len(parts) < len(matches)
    if has_unknown_or_repeated_part or sum(word in parts for word in _LAYOUTS) > 1:
        return None
    return {word: parts[word] for word in _ORDER if word in parts}


def is_post_drift(name: str) -> bool:
    """Return whether the name is that of a stream which starts as its drift would leave it."""
    return name.lower().endswith(_POST_DRIFT)


def _spelled(parts: dict[str, float]) -> str:
    """Return the name as the catalogue spells it, with an underscore after a StaticIm part."""
    name = "+".join(f"{word.capitalize()}{number:g}" for word, number in parts.items())
    return re.sub(r"(Staticim[\d.]+)\+", r"\1_", name).replace("Staticim", "StaticIm")


def parameters_of(name: str, span: tuple[int, int], published: bool) -> dict[str, Any]:
    """Return the `Scenario` parameters that a name stands for.

    Its drifts take place over the rows of `span`. `published` says whether it has that geometry.
    """
    parts = parts_of(name)
    assert parts is not None
    spelled, (start, end) = _spelled(parts), span
    if is_post_drift(name):
        spelled, start, end = spelled + _POST_DRIFT, 2, LAST_SETUP_ROW
    share = parts.get("staticim", 50) / 100
    unsafe = {word: parts[word] / 100 for word in _UNSAFE if word in parts}
    if not 0 < share <= 1 or parts.get("im", 0) > 100 or sum(unsafe.values()) > 1 + _TRACE:
        raise InputError(f"{name}: shares must lie within 100 %, and StaticIm above 0")

    layout = next((word for word in _LAYOUTS if word in parts), None)
    if layout:
        n_clusters, drifts = parts[layout], _layout_drifts(layout, start, end)
    elif published and (unsafe or is_post_drift(name) or spelled in _GATHERED_ANYWAY):
        n_clusters, drifts = _N_GATHERED, [_GATHER_AT_ONCE]
    else:
        n_clusters, drifts = 1.0, []
    if "im" in parts:
        drifts.append(Drift("minority_share", start, end, (1, parts["im"] / 100 / share)))
    return {
        "name": spelled,
        "minority_share": share,
        # A fraction is left for `Scenario` to refuse.
        "n_clusters": int(n_clusters) if n_clusters.is_integer() else n_clusters,
        "drifts": drifts + _type_drifts(unsafe, start, end),
        **dict.fromkeys(unsafe, _TRACE),
    }


def _layout_drifts(layout: str, start: int, end: int) -> list[Drift]:
    """Return the drifts of a join, a move or a split, which is a move of gathered clusters."""
    if layout == "join":
        return [Drift("gather", start, end)]
    middle = start + (end - start) // 2
    moves = [Drift("move", start, middle), Drift("move", middle, end)]
    return [_GATHER_AT_ONCE, *moves] if layout == "split" else moves


def _type_drifts(final_shares: dict[str, float], start: int, end: int) -> list[Drift]:
    """Return the drifts that take each unsafe type from a trace to its share of the minority."""
    total = min(sum(final_shares.values()), _LARGEST_SHARE)
    odds = round(total / (1 - total), 6)
    drifts = []
    for word, final_share in final_shares.items():
        weight = odds * min(final_share, _LARGEST_SHARE) / total if total else 0
        drifts.append(Drift(word, start, end, (1, weight / _TRACE)))
    return drifts


def _catalogue() -> tuple[str, ...]:
    """Return the names of the published streams."""
    types = [f"{word}{n}" for word in ("Borderline", "Rare") for n in (20, 40, 60, 80, 100)]
    types += ["Borderline20+Rare20", "Borderline40+Rare40"]
    layouts = [f"{word}{k}" for word in ("Split", "Move", "Join") for k in (3, 5, 7)]
    ratios = ["Im1", "Im10", "Split5+Im1", "Split5+Im10", "StaticIm10_Im1", "StaticIm10_Split5+Im1"]
    before_types = ["", "Split5+", "StaticIm10_", "StaticIm10_Split5+", *(f"{r}+" for r in ratios)]
    with_post_drift_twin = [
        *ratios,
        "StaticIm10",
        *map("".join, product(before_types, types)),
        *map("".join, product(("", "StaticIm10_", "StaticIm1_"), layouts)),
    ]
    shares = (1, 2, 3, 5, 10, 20, 30, 40)
    ratio_only = [
        *(f"StaticIm{n}" for n in (*shares, 50)),
        *(f"Im{n}" for n in shares),
        *(
            f"StaticIm{first}_Im{final}"
            for first in shares
            for final in (*shares, 60, 70, 80, 90)
            if final < first or final > 50
        ),
        *(f"StaticIm{n}_Im{100 - n}" for n in (1, 2, 3, 5)),
    ]
    twins = [name + _POST_DRIFT for name in with_post_drift_twin]
    return tuple(sorted({*with_post_drift_twin, *twins, *ratio_only}))


CATALOGUE = _catalogue()
