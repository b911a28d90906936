"""SIMD values for kernels: 8 float64 or 16 float32 numbers that act like one NumPy array.

The compiler vectorises long loops well, but ours are short and of a length known only at run time,
so their set-up would take longer than their work. LLVM maps these values to whatever registers the
processor has. With the JIT off they really are NumPy arrays.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from skewstream.jit.lane_access import loader, ragged_loader, spreader, storer
from skewstream.jit.lane_type import (
    Emitter,
    LaneType,
    compiled_as,
    emit_as_lanes,
    emit_call,
    emit_repeat,
    int32_constants,
)

Lanes = Any

_BYTES = 64
WIDTH = _BYTES // 8
WIDTH_32 = _BYTES // 4

load = loader(_BYTES)
load_widened = loader(_BYTES // 2, widens=True)
load_ragged = ragged_loader(_BYTES)
store = storer(_BYTES)
spread = spreader(_BYTES)


def padded(length: int, width: int = WIDTH) -> int:
    """The length rounded up to a multiple of the width."""
    return -(-length // width) * width


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, where loading and storing lanes is fastest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _BYTES, np.uint8)
    start = -memory.ctypes.data % _BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = LaneType(types.float32 if mask.width == WIDTH_32 else types.float64, mask.width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args[1:], signature.args[1:], strict=True)
        sides = (emit_as_lanes(context, builder, *pair, lanes) for pair in pairs)
        return builder.select(args[0], *sides)

    return lanes(mask, chosen, otherwise), generate


@compiled_as(_where)
def where(mask: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.array(np.where(mask, chosen, otherwise), "f4" if len(mask) == WIDTH_32 else "f8")


def _reduction(combine: Emitter) -> Callable[..., Any]:
    """Combine the two halves of the lanes, again and again, until one number is left."""

    def lowering(_: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low = builder.shuffle_vector(value, value, int32_constants(range(half)))
                high = builder.shuffle_vector(value, value, int32_constants(range(half, 2 * half)))
                value = combine(builder, low, high)
            return builder.extract_element(value, ir.IntType(32)(0))

        return lanes.dtype(lanes), generate

    return lowering


@compiled_as(_reduction(lambda builder, a, b: builder.fadd(a, b)))
def lane_sum(value: Lanes) -> float:
    return value.sum()


@compiled_as(
    _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
)
def lane_min(value: Lanes) -> float:
    return value.min()


def _lane_by_lane(emit: Callable[[Any, LaneType, Any], Any]) -> Callable[..., Any]:
    def lowering(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda context, builder, _, args: emit(builder, lanes, args[0])

    return lowering


def _built_into_llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, lanes: LaneType, value: Any) -> Any:
        return emit_call(builder, f"llvm.{name}.{lanes.llvm_suffix}", value.type, value)

    return _lane_by_lane(emit)


@compiled_as(_built_into_llvm("sqrt"))
def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


@compiled_as(_built_into_llvm("arithmetic.fence"))
def rounded(value: Lanes) -> Lanes:
    """Keep a result from being fused with what follows it, such as a product with an addition."""
    return value


@compiled_as(_built_into_llvm("floor"))
def floor(value: Lanes) -> Lanes:
    return np.floor(value)


def _float_format(builder: Any, lanes: LaneType) -> tuple[Any, Any]:
    """The mantissa's length and the exponent's bias, in lanes of integers as wide as the floats."""
    info, integer = np.finfo(str(lanes.dtype)), ir.IntType(lanes.dtype.bitwidth)
    return (
        emit_repeat(builder, integer(info.nmant), lanes.width),
        emit_repeat(builder, integer(info.maxexp - 1), lanes.width),
    )


def _int32_type(lanes: LaneType) -> Any:
    """AVX2 converts between floats and 32-bit integers in one instruction, but not 64-bit ones."""
    return ir.VectorType(ir.IntType(32), lanes.width)


def _emit_exponent(builder: Any, lanes: LaneType, value: Any) -> Any:
    shift, bias = _float_format(builder, lanes)
    whole = builder.sub(builder.lshr(builder.bitcast(value, shift.type), shift), bias)
    return builder.sitofp(builder.trunc(whole, _int32_type(lanes)), value.type)


@compiled_as(_lane_by_lane(_emit_exponent))
def binary_exponent(value: Lanes) -> Lanes:
    """The floor of the base-2 logarithm of positive, normal numbers."""
    return np.array(np.frexp(value)[1], value.dtype) - 1


def _emit_binary_floor(builder: Any, lanes: LaneType, value: Any) -> Any:
    shift, _ = _float_format(builder, lanes)
    bits = builder.shl(builder.lshr(builder.bitcast(value, shift.type), shift), shift)
    return builder.bitcast(bits, value.type)


@compiled_as(_lane_by_lane(_emit_binary_floor))
def binary_floor(value: Lanes) -> Lanes:
    """Positive, normal numbers rounded down to a power of two."""
    return np.exp2(binary_exponent(value))


def _emit_power(builder: Any, lanes: LaneType, value: Any) -> Any:
    shift, bias = _float_format(builder, lanes)
    whole = builder.sext(builder.fptosi(value, _int32_type(lanes)), shift.type)
    return builder.bitcast(builder.shl(builder.add(whole, bias), shift), value.type)


@compiled_as(_lane_by_lane(_emit_power))
def power_of_two(whole: Lanes) -> Lanes:
    """For whole exponents that give a normal number."""
    return np.exp2(whole)
