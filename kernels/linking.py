"""A shorter way through numba's compiler, for a shorter wait on the first run.

Numba optimises every function and makes machine code for it, then does both again inside each caller. Here a function
that only kernels call stops at LLVM's intermediate form, and the kernel is optimised once, as a whole. This leans on
numba's internals, which is why pyproject.toml bounds its version closely.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage, parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Part(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Whole(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal  # so that unused arguments are dropped, and single calls inlined
        # Numba first runs a round whose purpose is to prune reference counts, which kernels do not have.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """The cache keeps this beside the machine code. No kernel calls another, so it need only name the symbols."""
        module = self._final_module
        defined = (each.name for each in (*module.functions, *module.global_variables) if not each.is_declaration)
        return parse_assembly("\n".join(f'@"{name}" = global i8 0' for name in defined))


class _Compiler(Compiler):
    library: type[JITCodeLibrary]

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class PartCompiler(_Compiler):
    library = _Part


class KernelCompiler(_Compiler):
    library = _Whole
