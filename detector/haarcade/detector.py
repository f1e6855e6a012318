"""The public detector: checks its arguments, then hands the image to the model's engine."""

import hashlib
import math
from os import PathLike

from haarcade.arrays import Floats
from haarcade.detections import Detections
from haarcade.engine import PRESETS, PresetName, Query
from haarcade.errors import UsageError
from haarcade.media.images import ImageInput, to_grey
from haarcade.models import open_engine, read_model
from haarcade.threads import thread_count

SMALLEST_SIZE = 8


class Detector:
    """Finds objects in images. Threads may share one, and it survives pickling and forking.

    `model` is "face", a model file, or an OpenCV cascade's XML. `preset` is "fast", "default" or
    "thorough". `min_size` is the height in pixels of the smallest object to find. `threshold` is
    the lowest score to keep; None is the model's own. `threads=None` uses every core.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "face",
        preset: PresetName = "default",
        min_size: float = 24,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        _check_settings(preset, min_size, None, threshold)
        self.preset, self.min_size, self.threads = preset, min_size, thread_count(threads)
        content = read_model(model)
        self.fingerprint = hashlib.sha256(content).hexdigest()
        self.engine = open_engine(content, model)
        self.class_names, self.landmark_names, self.size_range, self.uses_colour = (
            self.engine.description
        )
        self.threshold = self.engine.default_threshold(preset) if threshold is None else threshold

    def detect(
        self,
        image: ImageInput,
        *,
        preset: PresetName | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> Detections:
        """Search a path, a PIL image, or a uint8 array in grey, BGR or BGRA.

        The keywords override the detector's settings for this call alone.
        """
        preset = preset or self.preset
        min_size = self.min_size if min_size is None else min_size
        threshold = self.threshold if threshold is None else threshold
        threads = self.threads if threads is None else thread_count(threads)
        _check_settings(preset, min_size, max_size, threshold)
        return self.engine.find(
            to_grey(image), Query(preset, min_size, max_size, threshold, threads)
        )

    def attention(self, image: ImageInput) -> Floats:
        """A map the size of the image: how deep the windows centred there got, from 0 to 1."""
        query = Query(self.preset, self.min_size, None, self.threshold, self.threads)
        return self.engine.attention(to_grey(image), query)


def _check_settings(
    preset: PresetName, min_size: float, max_size: float | None, threshold: float | None
) -> None:
    if preset not in PRESETS:
        raise UsageError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    if not SMALLEST_SIZE <= min_size < math.inf:
        raise UsageError(f"min_size must be at least {SMALLEST_SIZE} pixels, not {min_size}")
    if max_size is not None and not max_size >= min_size:
        raise UsageError(f"max_size must be at least min_size ({min_size}), not {max_size}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"threshold must be from 0 to 1, not {threshold}")
