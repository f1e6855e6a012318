"""The one place for compiler options."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from haarcade.errors import HaarcadeError

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: serial, cached, and without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher._cache = _cache_for(function)
    except HaarcadeError as error:
        _warn_once(str(error))
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a part of a kernel. It counts no references, so it may not make or return arrays."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def cache_folder() -> Path:
    """Where compiled kernels are kept. If they cannot be, the error gives the remedy."""
    return Path(_cache_for(cache_folder).cache_path)


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        from haarcade.simd.cache import KernelCache

        return KernelCache(function)
    except RuntimeError:  # Numba found no writable folder.
        remedy = "Set NUMBA_CACHE_DIR to a folder that you can write"
    except Exception:  # A private interface may change in any way.
        remedy = f"Upgrade Haarcade, or install a Numba older than {numba.__version__}"
    raise HaarcadeError(f"Compiling on every run, since nothing can be cached. {remedy}")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("haarcade").warning(message)
