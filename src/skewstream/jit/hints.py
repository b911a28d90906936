"""Telling the processor what the compiler cannot know. Without the JIT these change nothing."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from skewstream.jit.lane_type import compiled_as, emit_call


def _prefetch(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        to_write, to_keep, is_data = (ir.Constant(ir.IntType(32), flag) for flag in (1, 3, 1))
        address = builder.bitcast(data, cgutils.voidptr_t)
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, to_write, to_keep, is_data)

    return types.none(array, types.intp), generate


@compiled_as(_prefetch)
def prefetch(array: np.ndarray, start: int) -> None:
    """Have the processor fetch this item of a vector into its cache, without waiting for it."""


def _choose(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = builder.select(*args)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    kind = types.unliteral(chosen)
    return kind(types.boolean, kind, kind), generate


@compiled_as(_choose)
def choose[Number](condition: bool, chosen: Number, otherwise: Number) -> Number:
    """`chosen if condition else otherwise`, in the type of `chosen`, and without a branch.

    It is for conditions that follow the data, which the processor would often guess wrong.
    """
    return chosen if condition else otherwise
