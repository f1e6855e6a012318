"""The model file: a NumPy archive of plain arrays, with a JSON outline that names them."""

import io
import json
import zipfile
import zlib
from dataclasses import fields
from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import ModelError
from haarcade.native.kernels.window import Window
from haarcade.native.model import Cascade, Forest, Landmarker, Preset, Stage, require

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 256 * 2**20


def dump_cascade(cascade: Cascade) -> bytes:
    arrays: dict[str, Any] = {}

    def outline(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name] = part
            return name
        if isinstance(part, Window | Preset):
            part = part._asdict()
        if isinstance(part, Cascade | Landmarker | Stage | Forest):
            part = {field.name: getattr(part, field.name) for field in fields(part)}
        if isinstance(part, dict):
            return {key: outline(value, f"{name}.{key}") for key, value in part.items()}
        if isinstance(part, tuple):
            return [outline(value, f"{name}.{index}") for index, value in enumerate(part)]
        return part

    text = json.dumps({"version": FORMAT_VERSION, "cascade": outline(cascade, "cascade")})
    file = io.BytesIO()
    np.savez_compressed(file, haarcade=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def load_cascade(content: bytes, name: str) -> Cascade:
    """Read and check a model file's content. `name` is for messages."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require(size <= MAX_UNPACKED_BYTES, f"it unpacks to over {MAX_UNPACKED_BYTES} bytes")
            arrays = {
                member.removesuffix(".npy"): np.load(io.BytesIO(archive.read(member)))
                for member in archive.namelist()
            }
        outline = json.loads(arrays["haarcade"].tobytes())
        if outline["version"] == FORMAT_VERSION:
            return _cascade(outline["cascade"], arrays)
    except KeyError as error:
        raise ModelError(f"{name}: not a whole Haarcade model: it lacks {error}") from None
    except _DAMAGE as error:
        raise ModelError(f"{name}: the model is damaged: {error}") from None
    raise ModelError(
        f"{name}: the model has format version {outline['version']}, and this Haarcade reads "
        f"version {FORMAT_VERSION}; upgrade Haarcade"
    )


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError, OverflowError),
    *(ValueError, TypeError, AttributeError, RuntimeError),
)


def _cascade(outline: dict[str, Any], arrays: dict[str, Array]) -> Cascade:
    def forest(names: dict[str, str]) -> Forest:
        return Forest(**{key: arrays[name] for key, name in names.items()})

    def stage(part: dict[str, Any]) -> Stage:
        move, points = (forest(part[key]) if part[key] else None for key in ("move", "points"))
        return Stage(Window(**part["window"]), tuple(map(forest, part["views"])), move, points)

    def preset(part: dict[str, Any]) -> Preset:
        named = (arrays[part[key]] for key in ("rejection", "gates", "blend"))
        return Preset._make((part["levels_per_octave"], *named, part["threshold"]))

    def landmarker(part: dict[str, Any]) -> Landmarker:
        close_ups = tuple(map(stage, part["close_ups"]))
        return Landmarker(stage(part["outline"]), close_ups, arrays[part["mirror_order"]])

    return Cascade(
        outline["aspect"],
        stage(outline["front"]),
        tuple(map(stage, outline["stages"])),
        {name: preset(part) for name, part in outline["presets"].items()},
        landmarker(outline["landmarker"]) if outline["landmarker"] else None,
    )
