"""The one JIT policy: serial kernels that release the GIL, cached on disk where that is possible.

A kernel may call other kernels, and use constants that can change, only from its own file: Numba validates a cached
kernel against that file alone.
"""

import gc
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from genoscan.core.compiler import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileTimer(event.Listener):
    """The wall time of compilation in this process. Numba compiles under one lock, so only nesting overlaps.

    It also suspends garbage collection, which would otherwise traverse the compiler's objects over and over.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self.on_first_compile: Callable[[], object] | None = None
        self._depth, self._start_time, self._was_gc_enabled = 0, 0.0, False

    def on_start(self, _: object) -> None:
        callback, self.on_first_compile = self.on_first_compile, None
        if callback:
            callback()
        if not self._depth:
            self._start_time, self._was_gc_enabled = perf_counter(), gc.isenabled()
            gc.disable()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += perf_counter() - self._start_time
            if self._was_gc_enabled:
                gc.enable()


COMPILE_TIMER = _CompileTimer()
event.register("numba:compile", COMPILE_TIMER)


def _create_read_only_cache_class(locator_name: str) -> type:
    """Numba ignores a cache directory that it cannot write to, such as a warmed one in a container image."""
    locator_class = getattr(caching, locator_name, None) or getattr(caching, f"_{locator_name}")  # before Numba 0.62
    locator = type("ReadOnlyLocator", (locator_class,), {"ensure_cache_path": lambda _: None})
    implementation = type("ReadOnlyImpl", (caching.CompileResultCacheImpl,), {"_locator_classes": [locator]})
    return type("ReadOnlyCache", (caching.FunctionCache,), {"_impl_class": implementation})


_CONFIGURED_CACHE_CLASS = _create_read_only_cache_class("UserProvidedCacheLocator")  # in NUMBA_CACHE_DIR
_IN_TREE_CACHE_CLASS = _create_read_only_cache_class("InTreeCacheLocator")


class _TolerantCache(caching.NullCache):
    """A cache that is damaged, full or unwritable costs only the time to compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # Numba's own `load_overload` first imports the whole compiler and SciPy. Cached code needs only the runtime.
        rtsys.initialize(target_context)
        read_only_class = _CONFIGURED_CACHE_CLASS if numba.config.CACHE_DIR else _IN_TREE_CACHE_CLASS  # type: ignore[attr-defined]
        for cache_class in (read_only_class, caching.FunctionCache):
            with suppress(Exception):  # unpickling a damaged file can raise anything
                if result := cache_class(self._function)._load_overload(signature, target_context):
                    return result
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            cache = caching.FunctionCache(self._function)
            try:
                cache.save_overload(signature, result)
            except Exception:
                cache.flush()  # replaces a damaged index
                cache.save_overload(signature, result)


def kernel(function: Function) -> Function:
    return _compile_cached(function)


def nonallocating_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays. Without reference counting it compiles faster."""
    return _compile_cached(function, _nrt=False)


def reducing_kernel(function: Function) -> Function:
    """A nonallocating kernel whose float sums vectorize, because it may add in any order."""
    return _compile_cached(function, _nrt=False, fastmath={"reassoc", "nsz"})


def subroutine(function: Function) -> Function:
    """A function that only kernels call, and that allocates nothing. It compiles faster than an `inlined` one."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", pipeline_class=KernelCompiler, **options)(function))


def inlined(function: Function) -> Function:
    """A helper that is compiled into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _compile_cached(function: Function, **options: Any) -> Function:
    options["no_cfunc_wrapper"] = True
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", pipeline_class=KernelCompiler, **options)(function)
    if dispatcher is not function:  # it is when NUMBA_DISABLE_JIT is set
        dispatcher._cache = _TolerantCache(function)
    return dispatcher
