"""SIMD values for kernels: 8 float64 or 16 float32 numbers that act like one NumPy array.

The compiler vectorises long loops well, but ours are short and of a length known only at run time,
so their set-up took longer than their work. LLVM maps these values to whatever registers the
processor has. With the JIT off they really are NumPy arrays, through the functions decorated here.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from skewstream.jit.compiler import config

Lanes = Any

_BYTES = 64
WIDTH = _BYTES // 8
WIDTH_32 = _BYTES // 4


def padded(length: int, width: int = WIDTH) -> int:
    return -(-length // width) * width


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, where loading and storing lanes is fastest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _BYTES, np.uint8)
    start = -memory.ctypes.data % _BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


class _Vector(types.Type):
    def __init__(self, dtype: Any, width: int = 0) -> None:
        self.dtype, self.width = dtype, width or _BYTES * 8 // dtype.bitwidth
        super().__init__(f"lanes_{dtype}x{self.width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        item = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(item, vector.width))


def _compiled_as(lowering: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Have kernels use `lowering`, a Numba intrinsic, in place of the decorated function."""
    return lambda function: function if config.DISABLE_JIT else intrinsic(lowering)


def _indices(values: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), list(values))


def _repeat(builder: Any, value: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, _indices([0] * width))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    return _repeat(builder, context.cast(builder, value, kind, vector.dtype), vector.width)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _suffix(vector: _Vector) -> str:
    return f"v{vector.width}f{vector.dtype.bitwidth}"


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(_Vector(kind.dtype))
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _require_row(array: Any) -> _Vector:
    if array.ndim != 1 or array.layout != "C":
        raise numba.TypingError("lanes are loaded from and stored to contiguous vectors")
    return _Vector(array.dtype)


def _load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return _require_row(array)(array, types.intp), generate


@_compiled_as(_load)
def load(array: np.ndarray, start: int) -> Lanes:
    """The lanes from `start` on, which must all lie within the array."""
    return array[np.arange(start, start + _BYTES // array.itemsize)]


def _load_ragged(_: Any, array: Any, start: Any) -> Any:
    vector = _require_row(array)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = builder.sub(context.make_array(array)(context, builder, args[0]).nitems, args[1])
        limit = _repeat(builder, builder.trunc(left, ir.IntType(32)), vector.width)
        inside = builder.icmp_signed("<", _indices(range(vector.width)), limit)
        zeros = ir.Constant(context.get_value_type(vector), None)
        address, alignment = _address(context, builder, array, *args), ir.IntType(32)(1)
        name = f"llvm.masked.load.{_suffix(vector)}.p0"
        return _call(builder, name, zeros.type, address, alignment, inside, zeros)

    return vector(array, types.intp), generate


@_compiled_as(_load_ragged)
def load_ragged(array: np.ndarray, start: int) -> Lanes:
    """Like `load`, with zeros for the lanes beyond the array's end."""
    return load(np.pad(array, (0, _BYTES)), start)


def _load_widened(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = ir.VectorType(ir.FloatType(), WIDTH)
        address = builder.bitcast(_address(context, builder, array, *args), narrow.as_pointer())
        return builder.fpext(builder.load(address, align=1), ir.VectorType(ir.DoubleType(), WIDTH))

    _require_row(array)
    return _Vector(types.float64)(array, types.intp), generate


@_compiled_as(_load_widened)
def load_widened(array: np.ndarray, start: int) -> Lanes:
    """Float64 lanes from a float32 array."""
    return array[np.arange(start, start + WIDTH)].astype(np.float64)


def _store(_: Any, array: Any, start: Any, value: Any) -> Any:
    vector = _require_row(array)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _as_lanes(context, builder, args[2], value, vector)
        builder.store(lanes, _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, value), generate


@_compiled_as(_store)
def store(array: np.ndarray, start: int, value: Lanes) -> None:
    array[np.arange(start, start + _BYTES // array.itemsize)] = value


def _prefetch(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        to_write, to_keep, is_data = (ir.Constant(ir.IntType(32), flag) for flag in (1, 3, 1))
        address = builder.bitcast(data, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, to_write, to_keep, is_data)

    return types.none(array, types.intp), generate


@_compiled_as(_prefetch)
def prefetch(array: np.ndarray, start: int) -> None:
    """Have the processor fetch this item of a vector into its cache, without waiting for it."""


def _spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0], signature.return_type.width)

    return _Vector(value)(value), generate


@_compiled_as(_spread)
def spread(value: float | np.floating) -> Lanes:
    """The same number in every lane."""
    return np.full(_BYTES // np.asarray(value).itemsize, value)


def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    vector = _Vector(types.float64 if mask.width == WIDTH else types.float32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args[1:], signature.args[1:], strict=True)
        return builder.select(args[0], *(_as_lanes(context, builder, *p, vector) for p in pairs))

    return vector(mask, chosen, otherwise), generate


@_compiled_as(_where)
def where(mask: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.array(np.where(mask, chosen, otherwise), "f8" if len(mask) == WIDTH else "f4")


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def lowering(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                halves = (_indices(range(start, start + half)) for start in (0, half))
                value = combine(builder, *(builder.shuffle_vector(value, value, h) for h in halves))
            return builder.extract_element(value, ir.IntType(32)(0))

        return vector.dtype(vector), generate

    return lowering


@_compiled_as(_reduction(lambda builder, a, b: builder.fadd(a, b)))
def lane_sum(value: Lanes) -> float:
    return value.sum()


@_compiled_as(
    _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
)
def lane_min(value: Lanes) -> float:
    return value.min()


def _unary(emit: Callable[[Any, _Vector, Any], Any]) -> Callable[..., Any]:
    def lowering(_: Any, vector: Any) -> Any:
        return vector(vector), lambda context, builder, _, args: emit(builder, vector, args[0])

    return lowering


def _llvm(name: str) -> Callable[..., Any]:
    return _unary(lambda b, vector, x: _call(b, f"llvm.{name}.{_suffix(vector)}", x.type, x))


@_compiled_as(_llvm("sqrt"))
def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


@_compiled_as(_llvm("arithmetic.fence"))
def rounded(product: Lanes) -> Lanes:
    """Keep a product from being fused with the addition that follows it."""
    return product


@_compiled_as(_llvm("floor"))
def floor(value: Lanes) -> Lanes:
    return np.floor(value)


def _float_format(builder: Any, vector: _Vector) -> tuple[Any, Any, Any]:
    """Lanes of integers as wide as the floats; in them, the mantissa's length and the bias."""
    info, item = np.finfo(str(vector.dtype)), ir.IntType(vector.dtype.bitwidth)
    shift, bias = (_repeat(builder, item(n), vector.width) for n in (info.nmant, info.maxexp - 1))
    return shift.type, shift, bias


def _emit_exponent(builder: Any, vector: _Vector, x: Any) -> Any:
    integers, shift, bias = _float_format(builder, vector)
    whole = builder.sub(builder.lshr(builder.bitcast(x, integers), shift), bias)
    return builder.sitofp(builder.trunc(whole, _indices([0] * vector.width).type), x.type)


@_compiled_as(_unary(_emit_exponent))
def binary_exponent(value: Lanes) -> Lanes:
    """The floor of the base-2 logarithm of positive, normal numbers."""
    return np.array(np.frexp(value)[1], value.dtype) - 1


def _emit_power(builder: Any, vector: _Vector, x: Any) -> Any:
    integers, shift, bias = _float_format(builder, vector)
    whole = builder.sext(builder.fptosi(x, _indices([0] * vector.width).type), integers)
    return builder.bitcast(builder.shl(builder.add(whole, bias), shift), x.type)


@_compiled_as(_unary(_emit_power))
def power_of_two(whole: Lanes) -> Lanes:
    """For whole exponents that give a normal number."""
    return np.exp2(whole)


def _define(operators: list[Any], emit: Callable[[Any, Any, Any], Any], compares: bool) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        vector = a if isinstance(a, _Vector) else b

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, *pair, vector) for pair in pairs))

        return (_Vector(types.boolean, vector.width) if compares else vector)(a, b), generate

    def select(a, b):  # type: ignore[no-untyped-def]
        return (lambda a, b: apply(a, b)) if _Vector in (type(a), type(b)) else None

    for function in operators:
        overload(function, inline="always")(select)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define([getattr(operator, i + _name) for i in ("", "i")], _arithmetic(_instruction), False)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define([getattr(operator, _name)], _comparison(_sign), True)
_define([operator.and_], lambda builder, a, b: builder.and_(a, b), True)
