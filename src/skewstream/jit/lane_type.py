"""Numba's type for lanes, its operators, and the pieces from which their other functions are built.

A function of lanes is written twice: as LLVM instructions for kernels, and in NumPy for when the
JIT is off. `compiled_as` joins the two.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from skewstream.jit.caching import config

# Emits the instruction for two operands, given LLVM's builder.
type Emitter = Callable[[Any, Any, Any], Any]


class LaneType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"lanes_{dtype}x{width}")

    @property
    def llvm_suffix(self) -> str:
        """How the names of LLVM's built-in functions spell this type."""
        return f"v{self.width}f{self.dtype.bitwidth}"


@register_model(LaneType)
class _LaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LaneType) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.width))


def compiled_as(lowering: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Have kernels use `lowering`, a Numba intrinsic, in place of the decorated function."""
    return lambda function: function if config.DISABLE_JIT else intrinsic(lowering)


def int32_constants(values: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(values)), list(values))


def emit_repeat(builder: Any, value: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), None)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, int32_constants([0] * width))


def emit_as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: LaneType) -> Any:
    """Lanes stay as they are, and a single number is put in every lane."""
    if isinstance(kind, LaneType):
        return value
    return emit_repeat(builder, context.cast(builder, value, kind, lanes.dtype), lanes.width)


def emit_call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _define(operators: list[Any], emit: Emitter, gives_mask: bool) -> None:
    """Let these operators take lanes on either side, and lanes or a number on the other."""

    def result_type(left: Any, right: Any) -> LaneType | None:
        lanes = _lanes_among(left, right)
        return LaneType(types.boolean, lanes.width) if lanes and gives_mask else lanes

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes, pairs = _lanes_among(*signature.args), zip(args, signature.args, strict=True)
        assert lanes is not None
        return emit(builder, *(emit_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    for function in operators:
        type_callable(function)(lambda _: result_type)
        for pair in (LaneType, LaneType), (LaneType, types.Number), (types.Number, LaneType):
            lower_builtin(function, *pair)(generate)


def _lanes_among(*kinds: Any) -> LaneType | None:
    return next((kind for kind in kinds if isinstance(kind, LaneType)), None)


def _arithmetic(instruction: str) -> Emitter:
    # "contract" lets a product be fused with the addition that follows it.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Emitter:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


_define([operator.add, operator.iadd], _arithmetic("fadd"), gives_mask=False)
_define([operator.sub, operator.isub], _arithmetic("fsub"), gives_mask=False)
_define([operator.mul, operator.imul], _arithmetic("fmul"), gives_mask=False)
_define([operator.truediv, operator.itruediv], _arithmetic("fdiv"), gives_mask=False)
_define([operator.lt], _comparison("<"), gives_mask=True)
_define([operator.le], _comparison("<="), gives_mask=True)
_define([operator.gt], _comparison(">"), gives_mask=True)
_define([operator.ge], _comparison(">="), gives_mask=True)
_define([operator.eq], _comparison("=="), gives_mask=True)
_define([operator.and_], lambda builder, a, b: builder.and_(a, b), gives_mask=True)
