"""Format 1 to 2: the manifest gets an encoder, and the arrays lose their constants and padding."""

import re

import numpy as np

from skewstream.errors import InvalidStateError
from skewstream.storage.migrations.calibration_from_1 import (
    add_trees_to_experts,
    migrate_calibration,
)
from skewstream.storage.migrations.contents import Contents, Manifest, prefixes, take
from skewstream.storage.migrations.detectors_from_1 import with_old_constants
from skewstream.storage.migrations.live_from_1 import migrate_live_parts

_CATEGORIES_PER_BLOCK = 4
_N_FIRST_VALUES = 20  # that a densifier keeps of each feature
# Format 1 stored these constants and scratch arrays, under the names that they had then.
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
        arrays[f"{prefix}.densifier.first_values"] = np.full(
            (len(features), _N_FIRST_VALUES), np.nan
        )
    add_trees_to_experts(manifest.get("model"))
    manifest["model"] = with_old_constants(manifest.get("model"))
    migrate_calibration(arrays, len(features))
    if isinstance(live := manifest.get("live"), dict):
        unused = dict.fromkeys(
            ("time", "label_time", "negative_after", "seconds_per_unit", "history")
        )
        live["setup"] = {"id": live.pop("id", None), "delay": "0", **unused}
        live["positive_is_confirmed"] = True
        migrate_live_parts(arrays, live)


def _unpad_forest(arrays: Contents, prefix: str, n_features: int) -> None:
    """Keep only the nodes that are in use, and drop the features' padding."""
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
    arrays[f"{prefix}.trees"] = trees
    _put_counts_in_blocks(arrays, prefix, [n for n in columns["slots"].tolist() if n])


def _put_counts_in_blocks(arrays: Contents, prefix: str, slots: list[int]) -> None:
    """Store the categories' counts in blocks, of which the empty ones are left out.

    Each categorical feature had two totals, and then a count for every category.
    """
    counts = take(arrays, f"{prefix}.counts", 3)
    if counts.shape[2] != sum(slots) + 2 * len(slots):
        raise InvalidStateError("the trees' arrays do not fit each other")
    totals, blocks, start = [counts[..., :0]], [counts[..., :0]], 0
    for n_slots in slots:
        of_feature, start = counts[..., start : start + 2 + n_slots], start + 2 + n_slots
        totals.append(of_feature[..., :2])
        blocks.append(
            np.pad(of_feature[..., 2:], ((0, 0), (0, 0), (0, -n_slots % _CATEGORIES_PER_BLOCK)))
        )
    joined = np.concatenate(blocks, axis=2)
    by_entry = joined.reshape(
        *joined.shape[:2], joined.shape[2] // _CATEGORIES_PER_BLOCK, _CATEGORIES_PER_BLOCK
    ).swapaxes(1, 2)
    has_block = np.asarray(by_entry.any(axis=(2, 3)))
    arrays[f"{prefix}.totals"] = np.concatenate(totals, axis=2)
    arrays[f"{prefix}.has_block"], arrays[f"{prefix}.blocks"] = has_block, by_entry[has_block]


def _unpad_networks(arrays: Contents, prefix: str) -> None:
    """Drop the hidden units that only padded an extreme learning machine's arrays."""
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
