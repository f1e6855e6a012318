"""Version 1 of the model file, rewritten as version 2 with the values that it left unsaid."""

import re
from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade.detections import FACE_POINTS, UNNAMED, numbered_points
from haarcade.native.model import FEATURE, NOTHING, require

_CHANNELS = ["grey", "vertical", "horizontal", "rising", "falling", "edges"]


def from_version_1(header: dict[str, Any], arrays: dict[str, Array], stem: str) -> dict[str, Any]:
    """Return the new header, and change `arrays` to suit. The file's `stem` names the class."""
    cascade = header["cascade"]
    is_face = bool({"face", "faces"} & set(re.split("[^a-z]", stem.lower())))
    stages = [cascade["front"], *cascade["stages"]]
    if landmarker := cascade["landmarker"]:
        stages += [landmarker["outline"], *landmarker["close_ups"]]
        count = len(landmarker["close_ups"])
        are_facial = is_face and count == len(FACE_POINTS)
        landmarker["names"] = FACE_POINTS if are_facial else numbered_points(count)
    for stage in stages:
        stage["window"] |= {"variance_floor": 64, "brightness_floor": 0}
        stage["thinning"] = None
        for forest in filter(None, [*stage["views"], stage["move"], stage["points"]]):
            arrays[forest["features"]] = _features(arrays[forest["features"]])
    for name, preset in cascade["presets"].items():
        arrays[name] = np.array([preset["levels_per_octave"]], np.int32)
        arrays[preset["rejection"]] = arrays[preset["rejection"]][None]
        arrays[preset["gates"]] = arrays[preset["gates"]][:, None]
        arrays[preset["blend"]] = np.insert(arrays[preset["blend"]], -1, 0)  # For rivalry.
        preset |= {"levels_per_octave": name, "stage_thresholds": preset["gates"]}
    cascade |= {
        "band_heights": [],
        "carry": 0.5,
        "least_turn": 0.0,
        "merging": {"supporting": 0.5, "suppressing": 0.3, "nested": 0.7, "softness": 4.0},
        "scoring": {"prior_weight": 0.0, "usual_room": 1.0, "expected": 1.0, "knee": 1e9},
        "class_names": ["face" if is_face else stem or UNNAMED],
        "size_range": None,
        "classifier": None,
    }
    return {"version": 2, "channels": _CHANNELS, "normalisers": ["contrast"], "cascade": cascade}


def _features(table: Array) -> Array:
    """Its columns were each rectangle's channel, x and y; columns and rows; and the threshold."""
    places = table[..., :8]
    require(table.dtype == np.int16 and 0 <= places.min() <= places.max() < 128, "bad features")
    features = np.zeros(table.shape[:2], FEATURE)
    channels = table[..., [0, 3]]
    features["channel"] = np.where(channels == len(_CHANNELS), NOTHING, channels)
    features["x"], features["y"] = table[..., [1, 4]], table[..., [2, 5]]
    features["columns"], features["rows"], features["threshold"] = np.moveaxis(table[..., 6:], 2, 0)
    return features
