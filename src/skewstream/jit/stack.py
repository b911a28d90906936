"""Arrays on a kernel's stack."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from skewstream.jit.caching import config


@intrinsic
def _stack_array(typing_context: Any, length: Any, dtype: Any) -> Any:
    vector = numba.types.Array(dtype.instance_type, 1, "C")

    def allocate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(vector.dtype)
        size = context.get_constant(numba.intp, context.get_abi_sizeof(item))
        array = context.make_array(vector)(context, builder)
        data = builder.alloca(item, size=args[0])
        data.align = 64  # for lanes
        context.populate_array(
            array, data=data, shape=args[:1], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return vector(numba.intp, dtype), allocate


# Small scratch space for a kernel that may not allocate, to be made outside its loops. Scratch
# space within a model would keep two threads from predicting with it at once.
stack_array: Any = np.empty if config.DISABLE_JIT else _stack_array
