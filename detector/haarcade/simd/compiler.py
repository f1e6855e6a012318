"""The one place for compiler options, and a cache of compiled code that cannot fail a run."""

import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OWN_IMPORT = re.compile(rb"^from (haarcade\w*\.[\w.]+) import", re.MULTILINE)


@cache
def _sources(path: Path) -> frozenset[bytes]:
    """Digests of a module, and of every module of ours that it imports, however indirectly."""
    source = path.read_bytes()
    specs = (find_spec(name.decode()) for name in _OWN_IMPORT.findall(source))
    imported = (Path(spec.origin) for spec in specs if spec and spec.origin)
    return frozenset({hashlib.sha256(source).digest()}).union(*map(_sources, imported))


@cache
def _announce_compiling(sequel: str) -> None:
    logging.getLogger("haarcade").warning("Compiling for this processor%s", sequel)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a damaged entry is a miss, and imported code counts as source."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _sources(Path(inspect.getfile(function)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = None
        try:
            # Numba's own method first imports its whole compiler, and SciPy, which takes half of
            # a short run. Compiled code needs only the runtime.
            rtsys.initialize(context)
            compiled = self._load_overload(signature, context)
        except Exception:  # A truncated entry can raise nearly anything.
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce_compiling("; later runs start at once.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _NoCache(numba.core.caching.NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling(". Set NUMBA_CACHE_DIR to a writable folder to do so only once.")


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # Numba found no writable folder.
        return _NoCache()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: serial, cached, and without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _cache_for(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a part of a kernel. It counts no references, so it may not make or return arrays."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None where no folder is writable."""
    folder = _cache_for(cache_folder).cache_path
    return Path(folder) if folder else None
