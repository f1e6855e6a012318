"""Keeping compiled kernels between runs. This rests on Numba's private interface."""

import hashlib
import inspect
import logging
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_OWN_IMPORT = re.compile(rb"^from (haarcade\w*\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _sources(path: Path) -> frozenset[bytes]:
    """Digests of a module, and of every module of ours that it imports, however indirectly."""
    source = path.read_bytes()
    specs = (find_spec(name.decode()) for name in _OWN_IMPORT.findall(source))
    imported = (Path(spec.origin) for spec in specs if spec and spec.origin)
    return frozenset({hashlib.sha256(source).digest()}).union(*map(_sources, imported))


@cache
def _announce_compiling() -> None:
    logging.getLogger("haarcade").warning("Compiling for this processor; later runs start at once.")


class _CheckedFiles:
    """A file for each signature and processor, in Numba's own serial form, behind a checksum.

    The checksum covers the sources too, so a stale, damaged or half-written file is a miss.
    """

    def __init__(self, stem: Path, module: Path) -> None:
        self._stem = stem
        self._origin = numba.__version__.encode() + b"".join(sorted(_sources(module)))

    def load(self, key: Any) -> Any:
        path = self._path(key)
        stored = path.read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(content) if checksum == self._checksum(path, content) else None

    def save(self, key: Any, compiled: Any) -> None:
        path, content = self._path(key), dumps(compiled)
        path.write_bytes(self._checksum(path, content) + content)

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, path: Path, content: bytes) -> bytes:
        return hashlib.sha256(self._origin + path.name.encode() + content).digest()


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Whatever goes wrong in loading or saving costs a compilation, and never the run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CheckedFiles(stem, Path(inspect.getfile(function)))

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with suppress(Exception):
            # Numba's own method first imports its whole compiler, and SciPy, which takes half of
            # a short run. Compiled code needs only the runtime.
            rtsys.initialize(arguments[1])
            if (compiled := self._load_overload(*arguments, **keywords)) is not None:
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments, **keywords)
