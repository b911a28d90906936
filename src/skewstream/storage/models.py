"""Saving and loading models.

Nothing is unpickled, and nothing that a file names is imported. Loading starts a fresh model of one
of our own classes from the stored parameters, and then fills in its state.
"""

from dataclasses import replace
from typing import Any

import numpy as np

import skewstream
from skewstream import registry
from skewstream.calls import call_with
from skewstream.disk import AnyPath
from skewstream.errors import InputError, InvalidStateError
from skewstream.online.component import Component
from skewstream.storage.archive import write_archive
from skewstream.storage.encoders import pack_encoder, unpack_encoder, unpack_first_rows
from skewstream.storage.states import Stored, arrays_of

# These parameters may name a component by a text, which must not make loading import anything.
_COMPONENT_PARAMETERS = {"estimator": registry.model, "detector": registry.detector}


def save(model: Any, path: AnyPath) -> None:
    write_archive(path, *pack(model))


def pack(model: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the arrays of a started model."""
    if not hasattr(model, "encoder_"):
        raise InputError("the model has not learned anything, so there is nothing to save")
    encoder, arrays = pack_encoder(model.encoder_)
    manifest = {"model": describe(model), "encoder": encoder}
    return manifest, {**arrays, **dict(arrays_of(model, "model"))}


def unpack(manifest: dict[str, Any], stored: Stored) -> Any:
    """Start a fresh model as the manifest describes it, and fill in its stored arrays."""
    try:
        encoder, model = unpack_encoder(manifest.get("encoder")), _build(manifest.get("model"))
        if not hasattr(model, "start_with"):
            raise InvalidStateError("it names no model")
        model.start_with(encoder)
    except InputError as error:  # Its parameters or its schema are not allowed.
        raise InvalidStateError(str(error)) from None
    stored = replace(stored, schema=encoder.schema)
    stored.fill("model", model)
    encoder.first_rows = unpack_first_rows(stored)
    return model


def describe(value: Any, parameter: str = "") -> Any:
    """Write a component with its parameters, or the value of one `parameter`, in terms of JSON."""
    if parameter in _COMPONENT_PARAMETERS and registry.names_an_import(value):
        value = _COMPONENT_PARAMETERS[parameter](value)
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # The seed that was drawn from it is stored.
    if value is None or np.isscalar(value):
        return value
    name = type(value).__name__
    if _own_class(name) is not type(value):
        raise InputError(
            f"a model file holds skewstream's own classes only, and {name} is not one; "
            "such a model can be pickled instead"
        )
    parameters = value.get_params(deep=False)
    return {
        "class": name,
        "parameters": {key: describe(inner, key) for key, inner in parameters.items()},
    }


def _build(description: Any, parameter: str = "") -> Any:
    """The reverse of `describe`."""
    match description:
        case {"class": str(name), "parameters": dict(parameters)}:
            if (kind := _own_class(name)) is None:
                raise InvalidStateError(f"{name} is not one of skewstream's models")
            return call_with(
                kind, {key: _build(inner, key) for key, inner in parameters.items()}, name
            )
        case str() if parameter != "positive" and registry.names_an_import(description):
            raise InvalidStateError(f"it names {description!r}, and loading imports no code")
        case str() | int() | float() | None:
            return description
    raise InvalidStateError("its model is incomplete")


def _own_class(name: str) -> type[Component] | None:
    """Our model or detector class of this name, or None."""
    names = {entry.class_name for entry in (registry.MODELS | registry.DETECTORS).values()}
    return getattr(skewstream, name) if name in names else None
