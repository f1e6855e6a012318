"""Finding a model by name or path, and the engine that runs it."""

from os import PathLike, fspath
from pathlib import Path

from haarcade.checks import require
from haarcade.engine import Engine
from haarcade.errors import ModelError
from haarcade.files import open_regular
from haarcade.opencv.stock import missing_model_hint

BUNDLED = {"face": Path(__file__).parent / "native" / "face.npz"}
MAX_FILE_BYTES = 64 * 2**20


def read_model(model: str | PathLike[str]) -> bytes:
    """The content of a bundled model or a model file."""
    require("model", model, isinstance(model, str | PathLike), 'a name such as "face", or a path')
    name = fspath(model)
    path = BUNDLED[name] if isinstance(model, str) and name in BUNDLED else Path(name)
    try:
        with open_regular(path) as file:
            content = file.read(min(path.stat().st_size, MAX_FILE_BYTES) + 1)
    except FileNotFoundError:
        hint = missing_model_hint(name) or 'The bundled model is "face".'
        raise ModelError(f"{name}: no such model file. {hint}") from None
    except OSError as error:
        raise ModelError(f"{name}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ModelError(f"{name}: a model file may be at most {MAX_FILE_BYTES // 2**20} MB")
    return content


def is_native(content: bytes) -> bool:
    return content.startswith(b"PK")


def open_engine(content: bytes, model: str | PathLike[str]) -> Engine:
    """Each engine is imported when first needed, which spares a short run the other's kernels."""
    if is_native(content):
        from haarcade.native.engine import NativeEngine
        from haarcade.native.file import load_cascade

        return NativeEngine(load_cascade(content, fspath(model)))
    from haarcade.opencv.engine import OpenCVEngine

    return OpenCVEngine(content, fspath(model))
