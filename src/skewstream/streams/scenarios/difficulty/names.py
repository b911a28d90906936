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
_TRACE = 1e-6
_LARGEST_SHARE = 0.999999


def parts_of(name: str) -> dict[str, float] | None:
    """Each part's number, in the catalogue's order; None if the name breaks the grammar."""
    matches = [
        _PART.fullmatch(part.strip())
        for part in re.split("[+_]", name.lower().removesuffix(_POST_DRIFT))
    ]
    parts = {_SPELLINGS.get(m[1], m[1]): float(m[2]) for m in matches if m}
    if len(parts) < len(matches) or sum(word in parts for word in _LAYOUTS) > 1:
        return None
    return {word: parts[word] for word in _ORDER if word in parts}


def is_post_drift(name: str) -> bool:
    return name.lower().endswith(_POST_DRIFT)


def _spelled(parts: dict[str, float]) -> str:
    name = "+".join(f"{word.capitalize()}{number:g}" for word, number in parts.items())
    return re.sub(r"(Staticim[\d.]+)\+", r"\1_", name).replace("Staticim", "StaticIm")


def described_by(name: str, span: tuple[int, int], published: bool) -> dict[str, Any]:
    """The `Scenario` parameters that a name stands for."""
    parts = parts_of(name)
    assert parts is not None
    start, end = (2, LAST_SETUP_ROW) if is_post_drift(name) else span
    spelled = _spelled(parts) + _POST_DRIFT * is_post_drift(name)
    share = parts.get("staticim", 50) / 100
    unsafe = {word: parts[word] / 100 for word in _UNSAFE if word in parts}
    if not 0 < share <= 1 or parts.get("im", 0) > 100 or sum(unsafe.values()) > 1 + _TRACE:
        raise InputError(f"{name}: shares must lie within 100 %, and StaticIm above 0")

    layout = next((word for word in _LAYOUTS if word in parts), None)
    one_blob_of_five = (
        published and not layout and (unsafe or is_post_drift(name) or spelled in _GATHERED_ANYWAY)
    )
    n_clusters = parts[layout] if layout else 5.0 if one_blob_of_five else 1.0

    drifts = []
    if layout == "split" or one_blob_of_five:
        drifts.append(Drift("gather", 1))
    if layout in ("split", "move"):
        middle = start + (end - start) // 2
        drifts += [Drift("move", start, middle), Drift("move", middle, end)]
    if layout == "join":
        drifts.append(Drift("gather", start, end))
    if "im" in parts:
        drifts.append(Drift("minority_share", start, end, (1, parts["im"] / 100 / share)))
    total = min(sum(unsafe.values()), _LARGEST_SHARE)
    odds = round(total / (1 - total), 6)
    for word, final_share in unsafe.items():
        weight = odds * min(final_share, _LARGEST_SHARE) / total if total else 0
        drifts.append(Drift(word, start, end, (1, weight / _TRACE)))

    return {
        "name": spelled,
        "minority_share": share,
        "n_clusters": int(n_clusters) if n_clusters.is_integer() else n_clusters,
        "drifts": drifts,
        **dict.fromkeys(unsafe, _TRACE),
    }


def _catalogue() -> tuple[str, ...]:
    types = [f"{word}{n}" for word in ("Borderline", "Rare") for n in (20, 40, 60, 80, 100)]
    types += ["Borderline20+Rare20", "Borderline40+Rare40"]
    layouts = [f"{word}{k}" for word in ("Split", "Move", "Join") for k in (3, 5, 7)]
    ratios = ["Im1", "Im10", "Split5+Im1", "Split5+Im10", "StaticIm10_Im1", "StaticIm10_Split5+Im1"]
    before_types = ["", "Split5+", "StaticIm10_", "StaticIm10_Split5+", *(f"{r}+" for r in ratios)]
    twinned = [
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
            f"StaticIm{n}_Im{m}"
            for n in shares
            for m in (*shares, 60, 70, 80, 90)
            if not n <= m < 50
        ),
        *(f"StaticIm{n}_Im{100 - n}" for n in (1, 2, 3, 5)),
    ]
    return tuple(sorted({*twinned, *(name + _POST_DRIFT for name in twinned), *ratio_only}))


CATALOGUE = _catalogue()
