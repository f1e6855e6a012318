"""The model file: a NumPy archive of plain arrays, with a JSON outline that names them."""

import io
import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade.errors import ModelError
from haarcade.native.kernels.channels import CHANNEL_NAMES, NORMALISER_NAMES
from haarcade.native.kernels.merge import Merging
from haarcade.native.kernels.scoring import Scoring
from haarcade.native.kernels.window import Window
from haarcade.native.migration import from_version_1
from haarcade.native.model import (
    FEATURE,
    NOTHING,
    Cascade,
    Classifier,
    Forest,
    Landmarker,
    Preset,
    Stage,
    require,
)

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 256 * 2**20
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError, OverflowError),
    *(ValueError, TypeError, AttributeError, IndexError, RuntimeError),
)


def dump_cascade(cascade: Cascade) -> bytes:
    arrays: dict[str, Any] = {}

    def outline(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name] = part
            return name
        if hasattr(part, "_asdict"):
            part = part._asdict()
        if is_dataclass(part):
            part = {field.name: getattr(part, field.name) for field in fields(part)}
        if isinstance(part, dict):
            return {key: outline(value, f"{name}.{key}") for key, value in part.items()}
        if isinstance(part, tuple):
            return [outline(value, f"{name}.{index}") for index, value in enumerate(part)]
        return part

    header = {
        "version": FORMAT_VERSION,
        "channels": CHANNEL_NAMES,
        "normalisers": NORMALISER_NAMES,
        "cascade": outline(cascade, "cascade"),
    }
    file = io.BytesIO()
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez_compressed(file, haarcade=text, **arrays)
    return file.getvalue()


def load_cascade(content: bytes, name: str) -> Cascade:
    """Read and check the content of the model file `name`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require(size <= MAX_UNPACKED_BYTES, f"it unpacks to over {MAX_UNPACKED_BYTES} bytes")
            arrays = {
                member.removesuffix(".npy"): np.load(io.BytesIO(archive.read(member)))
                for member in archive.namelist()
            }
        header = json.loads(arrays["haarcade"].tobytes())
        if header["version"] == 1:
            header = from_version_1(header, arrays, PurePath(name).stem)
        require(header["version"] >= FORMAT_VERSION, "its version is unknown")
        unknown = {*header.get("channels", ()), *header.get("normalisers", ())}
        unknown -= {*CHANNEL_NAMES, *NORMALISER_NAMES}
        if header["version"] == FORMAT_VERSION and not unknown:
            return _cascade(header, arrays)
    except KeyError as error:
        raise ModelError(f"{name}: not a whole Haarcade model: it lacks {error}") from None
    except _DAMAGE as error:
        raise ModelError(f"{name}: the model is damaged: {error}") from None
    raise ModelError(f"{name}: the model was made by a later release; upgrade Haarcade")


def _cascade(header: dict[str, Any], arrays: dict[str, Array]) -> Cascade:
    channels = np.array([*map(CHANNEL_NAMES.index, header["channels"]), NOTHING])
    normalisers = np.array([*map(NORMALISER_NAMES.index, header["normalisers"])])

    def forest(names: dict[str, str]) -> Forest:
        parts = {key: arrays[name].copy() for key, name in names.items()}
        features = parts["features"]
        require(features.dtype == FEATURE, "features have the wrong type")
        features["channel"] = channels[features["channel"]]
        features["normaliser"] = normalisers[features["normaliser"]]
        return Forest(**parts)

    def stage(part: dict[str, Any]) -> Stage:
        move, points = (part[key] and forest(part[key]) for key in ("move", "points"))
        views = tuple(map(forest, part["views"]))
        thinning = Merging(**part["thinning"]) if part["thinning"] else None
        return Stage(Window(**part["window"]), views, move, points, thinning)

    def preset(part: dict[str, Any]) -> Preset:
        return Preset._make(
            [*(arrays[part[key]] for key in Preset._fields[:-1]), part["threshold"]]
        )

    def classifier(part: dict[str, Any]) -> Classifier:
        return Classifier(Window(**part["window"]), forest(part["logits"]))

    def landmarker(part: dict[str, Any]) -> Landmarker:
        close_ups, order = tuple(map(stage, part["close_ups"])), arrays[part["mirror_order"]]
        return Landmarker(tuple(part["names"]), stage(part["outline"]), close_ups, order)

    outline = header["cascade"]
    return Cascade(
        outline["aspect"],
        stage(outline["front"]),
        tuple(map(stage, outline["stages"])),
        {name: preset(part) for name, part in outline["presets"].items()},
        tuple(outline["band_heights"]),
        outline["carry"],
        outline["least_turn"],
        Merging(**outline["merging"]),
        Scoring(**outline["scoring"]),
        tuple(outline["class_names"]),
        tuple(outline["size_range"]) if outline["size_range"] else None,
        classifier(outline["classifier"]) if outline["classifier"] else None,
        landmarker(outline["landmarker"]) if outline["landmarker"] else None,
    )
