"""Model files: a format version, a checksum, and then a NumPy archive of arrays and one JSON text.

Nothing is unpickled. Loading starts a fresh model from the stored parameters and schema, and then
accepts only arrays that fit it.
"""

import dataclasses
import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

import skewstream
from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InputError
from skewstream.jit.lanes import aligned_zeros
from skewstream.learners.base import Learner
from skewstream.online.component import Component
from skewstream.schema import Feature, Schema

FORMAT = 1

_HEADER = re.compile(rb"skewstream model (\d{1,9}) ([0-9a-f]{64})\n")

Arrays = Mapping[str, np.ndarray]


def save(model: Learner, path: AnyPath) -> None:
    write_archive(path, *pack(model))


def load(path: AnyPath) -> Learner:
    """The model in a file that `save` or `skewstream learn` wrote."""
    with read_archive(path) as (manifest, arrays):
        return unpack(manifest, arrays)


def write_archive(path: AnyPath, manifest: dict[str, Any], arrays: Arrays) -> None:
    archive = io.BytesIO()
    text = json.dumps(manifest, default=lambda number: number.item()).encode()
    np.savez_compressed(
        archive, allow_pickle=False, manifest=np.frombuffer(text, np.uint8), **arrays
    )
    checksum = hashlib.sha256(archive.getbuffer()).hexdigest()
    with atomic_write(path) as file:
        file.write(f"skewstream model {FORMAT} {checksum}\n".encode())
        file.write(archive.getbuffer())


@contextmanager
def read_archive(path: AnyPath) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Any error within the block is taken for a fault of the file."""
    with Path(path).open("rb") as file:
        header = _HEADER.fullmatch(file.readline(100))
        if not header or int(header[1]) < 1:
            raise InputError(f"{path} is not a skewstream model file")
        if int(header[1]) > FORMAT:
            raise InputError(
                f"{path} has format {int(header[1])}, from a newer skewstream; upgrade"
            )
        content = file.read()
    if hashlib.sha256(content).hexdigest().encode() != header[2]:
        raise InputError(f"{path} is damaged: it was cut short or altered")
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            yield json.loads(arrays["manifest"].tobytes()), arrays
    except Exception as error:
        raise InputError(f"{path} does not hold a valid model: {error}") from None


def pack(model: Learner) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not model.__sklearn_is_fitted__():
        raise InputError("the model has not learned anything, so there is nothing to save")
    manifest = {
        "model": describe(model),
        "schema": dataclasses.asdict(model.schema_),
        "labels": model.encoder_.labels,
        "categories": {name: list(codes) for name, codes in model.encoder_.vocabularies.items()},
    }
    return manifest, dict(arrays_of(model, "model"))


def unpack(manifest: dict[str, Any], arrays: Arrays) -> Learner:
    stored = manifest["schema"]
    features = (
        Feature(f["name"], None if f["categories"] is None else tuple(f["categories"]))
        for f in stored["features"]
    )
    schema = Schema(tuple(features), tuple(stored["classes"]), stored["target"])
    model = filled(build(manifest["model"]).start(schema), arrays, "model", schema)
    model.encoder_.restore(manifest["labels"], manifest["categories"])
    return model


def describe(value: Any) -> Any:
    """A parameter, or a component with its parameters, in terms of JSON."""
    if value is None or np.isscalar(value):
        return value
    name = type(value).__name__
    if not isinstance(value, Component) or getattr(skewstream, name, None) is not type(value):
        raise InputError(
            f"a model file holds skewstream's own classes only, and {name} is not one; "
            "such a model can be pickled instead"
        )
    parameters = value.get_params(deep=False)
    return {"class": name, "parameters": {key: describe(v) for key, v in parameters.items()}}


def build(description: Any) -> Any:
    if not isinstance(description, dict):
        return description
    kind = getattr(skewstream, description["class"])
    if not issubclass(kind, Component):
        raise ValueError(f"{description['class']} is not a model")
    return kind(**{key: build(value) for key, value in description["parameters"].items()})


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, Component):
        return {"seed": np.array(value.seed_), "state": value.state_}
    if isinstance(value, list):
        return {str(i): item for i, item in enumerate(value)}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return vars(value)
    raise InputError(
        f"a model file cannot hold a {type(value).__name__}; pickle this model instead"
    )


def arrays_of(value: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield path, value
    else:
        for name, part in _parts(value).items():
            yield from arrays_of(part, f"{path}.{name}")


def filled(fresh: Any, arrays: Arrays, path: str, schema: Schema, marks: tuple = ()) -> Any:
    """`fresh` with the stored arrays in place of its own."""
    if isinstance(fresh, np.ndarray):
        return _checked(arrays[path], fresh, path, marks)
    hints = get_type_hints(type(fresh), include_extras=True) if isinstance(fresh, tuple) else {}
    if isinstance(fresh, Component):  # Fixed arrays may follow from the seed.
        fresh.start(schema, int(arrays[f"{path}.seed"]))
    parts = {
        name: filled(part, arrays, f"{path}.{name}", schema, get_args(hints.get(name)))
        for name, part in _parts(fresh).items()
    }
    if isinstance(fresh, Component):
        fresh.state_ = parts["state"]
        return fresh
    whole = list(parts.values()) if isinstance(fresh, list) else type(fresh)(**parts)
    if hasattr(whole, "validate"):
        whole.validate(schema)
    return whole


def _checked(stored: np.ndarray, fresh: np.ndarray, path: str, marks: tuple) -> np.ndarray:
    shape = (
        (fresh.shape[0], stored.shape[1], *fresh.shape[2:]) if "growing" in marks else fresh.shape
    )
    if (stored.dtype, stored.shape) != (fresh.dtype, shape):
        raise ValueError(f"{path} has the wrong type or shape")
    if "fixed" in marks and not np.array_equal(stored, fresh):
        raise ValueError(f"{path} does not follow from the model's parameters")
    if stored.dtype == np.int64 and stored.min(initial=0) < 0:
        raise ValueError(f"{path} holds a negative count")
    aligned = aligned_zeros(shape, fresh.dtype)
    aligned[...] = stored
    return aligned
