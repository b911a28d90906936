"""The functions that make lanes and store them, for lanes of any size in bytes."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from skewstream.jit.lane_type import (
    LaneType,
    compiled_as,
    emit_as_lanes,
    emit_call,
    emit_repeat,
    int32_constants,
)


def _lanes_of(dtype: Any, n_bytes: int) -> LaneType:
    return LaneType(dtype, 8 * n_bytes // dtype.bitwidth)


def _lanes_in(array: Any, n_bytes: int) -> LaneType:
    if array.ndim != 1 or array.layout != "C":
        raise numba.TypingError("lanes are loaded from and stored to contiguous vectors")
    return _lanes_of(array.dtype, n_bytes)


def _emit_address(
    context: Any, builder: Any, kind: Any, lanes: LaneType, array: Any, start: Any
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), context.get_value_type(lanes).as_pointer())


def _places(array: np.ndarray, start: int, n_bytes: int) -> np.ndarray:
    """Unlike a slice, these indices make NumPy refuse lanes that reach beyond the array."""
    return np.arange(start, start + n_bytes // array.itemsize)


def loader(n_bytes: int, widens: bool = False) -> Any:
    """Make `load(array, start)`, which gives the lanes from `start` on.

    They must all lie within the array. If it `widens`, float32 numbers become float64 lanes.
    """

    def lowering(_: Any, array: Any, start: Any) -> Any:
        stored = _lanes_in(array, n_bytes)
        result = LaneType(types.float64, stored.width) if widens else stored

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = builder.load(_emit_address(context, builder, array, stored, *args), align=1)
            return builder.fpext(value, context.get_value_type(result)) if widens else value

        return result(array, types.intp), generate

    @compiled_as(lowering)
    def load(array: np.ndarray, start: int) -> np.ndarray:
        return array[_places(array, start, n_bytes)].astype(np.float64 if widens else array.dtype)

    return load


def ragged_loader(n_bytes: int) -> Any:
    """Make `load_ragged(array, start)`, which gives zeros for the lanes beyond the array's end."""

    def lowering(_: Any, array: Any, start: Any) -> Any:
        lanes = _lanes_in(array, n_bytes)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            length = context.make_array(array)(context, builder, args[0]).nitems
            n_left = builder.trunc(builder.sub(length, args[1]), ir.IntType(32))
            is_inside = builder.icmp_signed(
                "<", int32_constants(range(lanes.width)), emit_repeat(builder, n_left, lanes.width)
            )
            zeros = ir.Constant(context.get_value_type(lanes), None)
            address = _emit_address(context, builder, array, lanes, *args)
            name, alignment = f"llvm.masked.load.{lanes.llvm_suffix}.p0", ir.IntType(32)(1)
            return emit_call(builder, name, zeros.type, address, alignment, is_inside, zeros)

        return lanes(array, types.intp), generate

    @compiled_as(lowering)
    def load_ragged(array: np.ndarray, start: int) -> np.ndarray:
        return np.pad(array, (0, n_bytes))[_places(array, start, n_bytes)]

    return load_ragged


def storer(n_bytes: int) -> Any:
    """Make `store(array, start, value)`, which takes lanes, or one number for all of them."""

    def lowering(_: Any, array: Any, start: Any, value: Any) -> Any:
        lanes = _lanes_in(array, n_bytes)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _emit_address(context, builder, array, lanes, *args[:2])
            builder.store(emit_as_lanes(context, builder, args[2], value, lanes), address, align=1)

        return types.void(array, types.intp, value), generate

    @compiled_as(lowering)
    def store(array: np.ndarray, start: int, value: Any) -> None:
        array[_places(array, start, n_bytes)] = value

    return store


def spreader(n_bytes: int) -> Any:
    """Make `spread(value)`, which puts the same number in every lane."""

    def lowering(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit_repeat(builder, args[0], signature.return_type.width)

        return _lanes_of(value, n_bytes)(value), generate

    @compiled_as(lowering)
    def spread(value: float | np.floating) -> np.ndarray:
        return np.full(n_bytes // np.asarray(value).itemsize, value)

    return spread
