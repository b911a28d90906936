"""Compiling an `inlined` helper no further than its callers need.

Numba would optimise each helper and make machine code of it, and then do both again within every
caller. Nothing ever runs a helper by itself, so its LLVM code is only kept for linking.
"""

import copy
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _CodeForLinking(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba would tell the machine code where its Python globals are, but there is none."""
        codegen: Any = copy.copy(self._codegen)
        codegen.set_env = lambda name, environment: None
        return codegen


class HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _CodeForLinking(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
