"""Format 1 to 2: the manifest gets an encoder, and the arrays lose their constants and padding."""

import re
from typing import Any

import numpy as np

from skewstream.errors import InvalidStateError
from skewstream.storage.migrations.calibration_from_1 import (
    add_trees_to_experts,
    migrate_calibration,
)
from skewstream.storage.migrations.contents import Contents, Manifest, oldest_first, prefixes, take

_DERIVED_IN_1 = re.compile(
    r".*\.(forest\.(rules|categoricals|branches)|densifier\.(options|offsets|one_hot)"
    r"|wander|gain|heard|scaler\.offsets|points\.\w+|members\.settings)"
)


def from_1_to_2(manifest: Manifest, arrays: Contents) -> None:
    match manifest:
        case {
            "schema": {"features": list(features)} as schema,
            "labels": labels,
            "categories": known,
        }:
            names = [feature.get("name") for feature in features if isinstance(feature, dict)]
        case _:
            raise InvalidStateError("its manifest is incomplete")
    for feature in features:
        if isinstance(feature, dict):
            feature["switch"] = None
    manifest["encoder"] = {
        "schema": {**schema, "positive_is_known": True},
        "categories": known,
        "labels": labels,
        "positive": None,
        "others_are_positive": False,
        "decimal": None,
        "missing": [],
        "blank": [],
        "left_out": [],
        "n_made": 0,
        "time_styles": {},
        "has_names": names != [f"x{j}" for j in range(len(names))],
    }
    del manifest["schema"], manifest["labels"], manifest["categories"]

    for name in list(filter(_DERIVED_IN_1.fullmatch, arrays)):
        del arrays[name]
    for prefix in prefixes(arrays, ".n_learned"):  # Bagging stored its members' numbers and votes.
        for name in ("members", "votes"):
            arrays.pop(f"{prefix}.{name}", None)
    for prefix in prefixes(arrays, ".forest.nodes"):
        _unpad_forest(arrays, prefix, len(features))
    for prefix in prefixes(arrays, ".inverses"):
        _unpad_networks(arrays, prefix)
    for prefix in prefixes(arrays, ".densifier.moments"):
        arrays[f"{prefix}.densifier.first_values"] = np.full((len(features), 20), np.nan)
    add_trees_to_experts(manifest.get("model"))
    migrate_calibration(arrays, len(features))
    if isinstance(live := manifest.get("live"), dict):
        unused = dict.fromkeys(
            ("time", "label_time", "negative_after", "seconds_per_unit", "history")
        )
        live["setup"] = {"id": live.pop("id", None), "delay": "0", **unused}
        live["positive_is_confirmed"] = True
        _unwind_rings(arrays, live.get("max_waiting"))
        if "model.state.decider.recalls" in arrays:
            _add_empty_order(arrays)


def _unpad_forest(arrays: Contents, prefix: str, n_features: int) -> None:
    trees, columns = (take(arrays, f"{prefix}.forest.{name}", 1) for name in ("trees", "columns"))
    per_node = {
        name: take(arrays, f"{prefix}.forest.{name}", n_axes)
        for name, n_axes in {
            "nodes": 2,
            "classes": 3,
            "statistics": 5,
            "counts": 4,
            "roles": 3,
        }.items()
    }
    shapes = {array.shape[:2] for array in per_node.values()}
    has_fields = "n_nodes" in (trees.dtype.names or ()) and "slots" in (columns.dtype.names or ())
    if not has_fields or shapes != {(len(trees), per_node["nodes"].shape[1])}:
        raise InvalidStateError("the trees' arrays do not fit each other")
    is_used = np.arange(per_node["nodes"].shape[1]) < trees["n_nodes"][:, None]
    for name, array in per_node.items():
        is_padded = name in ("statistics", "roles")
        arrays[f"{prefix}.{name}"] = (array[..., :n_features] if is_padded else array)[is_used]
    slots = columns["slots"].astype(np.int64)
    arrays[f"{prefix}.trees"], arrays[f"{prefix}.n_categories"] = trees, slots[slots > 0]


def _unpad_networks(arrays: Contents, prefix: str) -> None:
    inputs, outputs = (take(arrays, f"{prefix}.{name}", 3) for name in ("inputs", "outputs"))
    inverses, width = take(arrays, f"{prefix}.inverses", 2), outputs.shape[2]
    if inverses.shape[1] != width * width:
        raise InvalidStateError("a network's arrays do not fit each other")
    n_units = int(inputs.any(axis=(0, 1)).sum())  # The padding had no weights.
    arrays[f"{prefix}.inputs"] = inputs[..., :n_units]
    arrays[f"{prefix}.outputs"] = outputs[..., :n_units]
    arrays[f"{prefix}.inverses"] = inverses.reshape(len(inverses), width, width)[
        :, :n_units, :n_units
    ]


def _add_empty_order(arrays: Contents) -> None:
    """No label waits for those of earlier rows. The rows that wait have no numbers."""
    for name in [name for name in arrays if name.startswith("timeline.waiting.")]:
        arrays["orders.0" + name.removeprefix("timeline")] = arrays[name][:0]
    n_positives = arrays["model.state.decider.n_seen"][1:2].sum()
    own = {
        "counts": np.array([0, 0, 0, 0, n_positives, 0], np.int64),
        "shares": np.ones(2),
        "habits": np.zeros(7),
        "overdue": np.zeros(1, np.int64),
        "y": np.zeros(0, np.int64),
        "is_remembered": np.zeros(0, bool),
    }
    arrays.update({f"orders.0.{name}": array for name, array in own.items()})


def _unwind_rings(arrays: Contents, max_waiting: Any) -> None:
    if not (isinstance(max_waiting, int) and 1 <= max_waiting <= 10**8):
        raise InvalidStateError("it does not say how many rows may wait")
    for name, size in {"waiting": max_waiting, "learned": 1_000_000}.items():
        keys, places = (take(arrays, f"{name}.{part}", 1) for part in ("keys", "places"))
        n_added = int(take(arrays, f"{name}.n_added", 0))
        # How many ids were added after each.
        ages = (n_added - 1 - places) % size
        if len(keys) != len(ages):
            raise InvalidStateError("its ids do not fit their places")
        order = np.argsort(-ages)
        arrays[f"timeline.ledger.{name}"] = keys[order]
        if name == "waiting":
            if len(rows := take(arrays, "waiting.rows", 2)) != len(keys) or rows.shape[1] < 2:
                raise InvalidStateError("its waiting rows do not fit their ids")
            own = {
                "ledger.ages": ages[order],
                "waiting.rows": rows[order, :-2],
                "waiting.chosen": rows[order, -2:-1].astype(np.int64),
                "waiting.scores": rows[order, -1:],
                "waiting.opinions": np.empty((len(keys), 0), np.float32),
                "waiting.numbers": np.full((len(keys), 1), -1),
                "waiting.entities": np.empty((len(keys), 0), np.int64),
                "waiting.times": np.zeros(len(keys)),
                "waiting.probes": np.empty((len(keys), 0, 4)),
                "held.y": np.empty(0, np.int64),
                "held.due": np.empty(0),
                "held.rows": np.empty(0, np.int64),
                "n_arrived": np.array(0),
                "deadlines": np.empty(0, [("due", "f8"), ("row", "i8"), ("key", "i8")]),
            }
            arrays.update({f"timeline.{part}": array for part, array in own.items()})

    arrays["monitor.overall.counts"] = counts = take(arrays, "monitor.overall.counts", 2)
    recent = take(arrays, "monitor.recent", 2)
    arrays["monitor.recent"] = oldest_first(recent, int(counts[:1].sum()))
    alarms = take(arrays, "monitor.alarms", 1)
    arrays["monitor.alarms"] = alarms[alarms > 0]
    for name, n_axes in {"seed": 0, "state.windows": 1}.items():
        arrays[f"detector.{name}"] = take(arrays, f"monitor.detector.{name}", n_axes)
