"""An encoder in terms of JSON and arrays, and back."""

import dataclasses
from typing import Any

import numpy as np

from skewstream.encoding.classes import Classes
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.first_rows import FirstRows
from skewstream.encoding.times import TimeStyle
from skewstream.encoding.values import Marks
from skewstream.errors import InvalidStateError
from skewstream.online.recent import require_encoded
from skewstream.schema import Feature, Schema
from skewstream.storage.states import Arrays, Stored

LABEL_TYPES = (str, int, float, type(None))


def pack_encoder(encoder: Encoder) -> tuple[dict[str, Any], Arrays]:
    """The encoder's part of the manifest, and the arrays of any first rows that it keeps."""
    description = {
        "schema": dataclasses.asdict(encoder.schema),
        "categories": {name: list(codes) for name, codes in encoder.vocabularies.items()},
        "labels": encoder.classes.labels,
        "positive": encoder.classes.positive,
        "others_are_positive": encoder.classes.others_are_positive,
        "decimal": encoder.marks.decimal,
        "missing": encoder.marks.missing,
        "blank": sorted(encoder.blank),
        "left_out": sorted(encoder.left_out),
        "has_names": encoder.has_names,
        "n_made": encoder.n_made,
        "time_styles": encoder.time_styles,
    }
    if encoder.first_rows is None:
        return description, {}
    X, y, w = encoder.first_rows.in_order()
    return description, {"first_rows.X": X, "first_rows.y": y, "first_rows.w": w}


def unpack_encoder(description: Any) -> Encoder:
    """Rebuild an encoder from its part of the manifest, without its first rows."""
    match description:
        case {
            "schema": stored_schema,
            "categories": dict(categories),
            "labels": labels,
            "positive": str() | int() | float() | None as positive,
            "others_are_positive": bool(others_are_positive),
            "decimal": "." | "," | None as decimal,
            "missing": missing,
            "blank": blank,
            "left_out": left_out,
            "has_names": bool(has_names),
            "n_made": int(n_made),
            "time_styles": dict(time_styles),
        }:
            schema = _schema(stored_schema)
            classes = Classes(listed(labels, *LABEL_TYPES), positive, others_are_positive)
            marks = Marks(decimal, listed(missing, str))
            encoder = Encoder(schema, marks, classes, listed(blank, str), listed(left_out, str))
            encoder.has_names, encoder.n_made = has_names, n_made
            encoder.time_styles = {name: _time_style(style) for name, style in time_styles.items()}
        case _:
            raise InvalidStateError("its encoder is incomplete")
    numeric = set(schema.names) - set(encoder.vocabularies)
    if len(classes.labels) != schema.n_classes or not encoder.blank <= numeric:
        raise InvalidStateError("its encoder does not fit its schema")
    for name, vocabulary in encoder.vocabularies.items():
        if len(known := listed(categories.get(name), str)) > encoder.room[name]:
            raise InvalidStateError(f"it has too many categories for {name!r}")
        vocabulary.clear()
        vocabulary.update((category, code) for code, category in enumerate(dict.fromkeys(known)))
    return encoder


def unpack_first_rows(stored: Stored) -> FirstRows | None:
    """The first rows that the encoder kept in order to learn them again, if it still did."""
    if "first_rows.X" not in stored:
        return None
    n_features = stored.schema.n_features
    X = stored.array("first_rows.X", np.float64, None, n_features)
    y, w = stored.counts("first_rows.y", len(X)), stored.array("first_rows.w", np.float64, len(X))
    require_encoded(X, y, stored.schema)
    first_rows = FirstRows(n_features)
    return first_rows if first_rows.add(X, y, w) else None


def _schema(description: Any) -> Schema:
    match description:
        case {
            "features": list(features),
            "classes": classes,
            "target": str(target),
            "positive_is_known": bool(is_known),
        } if features:
            labels = listed(classes, *LABEL_TYPES)
            return Schema(tuple(map(_feature, features)), labels, target, is_known)
    raise InvalidStateError("its schema is incomplete")


def _time_style(description: Any) -> TimeStyle:
    match description:
        case [str() | None as pattern, bool() | None as is_date, str() | None as date_pattern]:
            return TimeStyle(pattern, is_date, date_pattern)
    raise InvalidStateError("it does not say how its times are written")


def _feature(description: Any) -> Feature:
    match description:
        case {"name": str(name), "categories": categories, "switch": str() | None as switch}:
            return Feature(name, None if categories is None else listed(categories, str), switch)
    raise InvalidStateError("one of its features is incomplete")


def listed(values: Any, *types: type) -> tuple:
    """A list from the manifest, all of whose values must be of these types."""
    if not (isinstance(values, list) and all(isinstance(value, types) for value in values)):
        raise InvalidStateError(f"its manifest has {str(values)[:60]} in place of a list")
    return tuple(values)
