"""Calling one kernel from another by its address.

Numba copies a callee into each of its callers, and optimises it again there. For a large callee
that takes most of the caller's compilation, and gains nothing.
"""

import hashlib
import importlib
from functools import partial
from typing import Any

import llvmlite.binding
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def link_by_address(kernel: Any) -> None:
    """Let kernels call this Python object, and so run the machine code of its `dispatcher`."""

    class Template(AbstractTemplate):
        key = kernel

        def generic(self, arguments: Any, _: Any) -> Any:
            return _compiled(kernel, tuple(map(_plain, arguments))).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        where = kernel.__module__, kernel.__name__, tuple(signature.args)
        symbol = hashlib.sha256(repr(where).encode()).hexdigest()
        bind = partial(_bind, symbol, *where)
        bind()
        # Numba runs these before it takes the caller from the cache, in any later process.
        context.active_code_library._reload_init.add(bind)
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        callee = cgutils.get_or_insert_function(
            builder.module, convention.get_function_type(*kinds), symbol
        )
        status, result = convention.call_function(builder, callee, *kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    infer_global(kernel, types.Function(Template))
    lower_builtin(kernel, types.VarArg(types.Any))(lower)


def _plain(kind: Any) -> Any:
    """An argument's type as Python would pass it, so that the kernel is compiled only once."""
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) else kind


def _compiled(kernel: Any, kinds: tuple) -> Any:
    kernel.dispatcher.compile(kinds)
    return kernel.dispatcher.overloads[kinds]


def _bind(symbol: str, module: str, name: str, kinds: tuple) -> None:
    """Tell LLVM that `symbol` is the address of a kernel's machine code in this process."""
    result = _compiled(getattr(importlib.import_module(module), name), kinds)
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    llvmlite.binding.add_symbol(symbol, address)
