"""Numba's compiler, without the optimization passes that cost a first run time and make no kernel faster."""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

_WRAPPER_PREFIX = "_ZN7cpython"
_ALLOCATION_PASSES = {InlineClosureLikes, NopythonRewrites}  # they rewrite comprehensions and array expressions


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """The wrapper that Python calls only unpacks the arguments, but it is often larger than the kernel."""
        for function in module.functions:
            if function.name.startswith(_WRAPPER_PREFIX):
                function.attributes.add("noinline")  # LLVM requires it with optnone
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _NonallocatingLibrary(_KernelLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """These passes prepare the pruning of reference counts. The module's passes repeat them."""
        module.data_layout = self._codegen._data_layout


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:
            pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in _ALLOCATION_PASSES]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        library_class = _KernelLibrary if self.state.flags.nrt else _NonallocatingLibrary
        self.state.library = library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
