"""Cutting the objects out as windows, with the misalignments that a scan will meet."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels
from haarcade.threads import map_threads
from haarcade_training.classic.responses import inverse_norms
from haarcade_training.datasets.photo import Photo

_JITTER = np.array([1.2, 1.2, 0.1, 0.06])
"""Shifts in window pixels, zoom and radians. A detection takes several neighbouring windows, so
the cascade must accept an object a whole step of the scan away, in place and in size."""


def cut_positives(
    photos: Sequence[Photo],
    window: tuple[int, int],
    count: int,
    mirror: bool,
    seed: int,
    threads: int,
    tick: Callable[[], None],
) -> Pixels:
    """Share `count` windows among the objects, and drop those too flat for a scan to find."""
    objects = sum(photo.object_count for photo in photos)
    share, extra = divmod(count, objects or 1)
    copies = share + (np.random.default_rng(seed).permutation(objects) < extra)
    first_window = np.r_[0, copies.cumsum()]
    first_object = np.cumsum([0, *(photo.object_count for photo in photos)])
    windows = np.empty((first_window[-1], window[1], window[0]), np.uint8)

    def cut_photo(index: int) -> None:
        photo, random = photos[index], np.random.default_rng([seed, index])
        grey = photo.load()
        for number, box in enumerate(photo.boxes[~photo.ignored], first_object[index]):
            slots = windows[first_window[number] : first_window[number + 1]]
            _cut_copies(grey, box, slots, photo.is_crop, mirror, random)
        tick()

    wanted = np.flatnonzero(np.diff(first_window[first_object])).tolist()
    map_threads(cut_photo, wanted, threads)
    return windows[inverse_norms(windows) > 0]


def _cut_copies(
    grey: Pixels,
    box: Array,
    slots: Pixels,
    is_crop: bool,
    mirror: bool,
    random: np.random.Generator,
) -> None:
    """The first copy, and its mirror image, are as labelled. The jitter then grows to its full."""
    window = np.array(slots.shape[:0:-1])
    centre, size = box[:2] + box[2:] / 2, box[2:].astype(np.float64)
    if not is_crop:
        # A scan never stretches. A crop must be stretched, having no surroundings to add.
        size = window * np.sqrt(size.prod() / window.prod())
    limit = np.array(grey.shape[::-1])
    start = np.floor(centre - 0.7 * size).clip(0, limit - 1).astype(int)
    end = np.ceil(centre + 0.7 * size).clip(start + 1, limit).astype(int)
    # Warping only samples, so a large object is first shrunk by averaging.
    shrunk_size = np.ceil((end - start) * np.minimum(1, 1.5 * window / size)).astype(int)
    patch = grey[start[1] : end[1], start[0] : end[0]]
    shrunk = cv2.resize(patch, shrunk_size.tolist(), interpolation=cv2.INTER_AREA)
    shrink = shrunk_size / (end - start)
    for copy, slot in enumerate(slots):
        dx, dy, zoom, turn = random.uniform(-1, 1, 4) * _JITTER * min(copy // (1 + mirror) / 2, 1)
        flip = -1 if mirror and copy % 2 else 1
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear = (shrink * size / window)[:, None] * rotation * (flip, 1) * (1 + zoom)
        offset = (centre - start) * shrink - 0.5 - linear @ ((window - 1) / 2 + (dx, dy))
        slot[:] = cv2.warpAffine(
            shrunk,
            np.c_[linear, offset],
            window.tolist(),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
