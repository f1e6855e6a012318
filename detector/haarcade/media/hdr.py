"""Tone mapping: showing high-dynamic-range video (BT.2100) on an ordinary screen (BT.709)."""

from functools import cache

import cv2
import numpy as np

from haarcade.arrays import Array, Pixels

PQ, HLG = 16, 18
"""FFmpeg's numbers for the two transfer functions."""

_PAPER_WHITE_NITS = 203  # BT.2408
_KNEE = 0.5  # Light up to this share of paper white is left as it is.
_GAMMA = 2.4  # BT.1886
_LEVELS = np.linspace(0, 1, 1 << 16)
# For linear light in BGR order (BT.2087).
_WIDE_TO_ORDINARY = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)


def tone_map(deep: Array, transfer: int, *, colour: bool) -> Pixels:
    """Turn 16-bit BGR into 8-bit BGR or grey."""
    to_light, to_signal = _tables(transfer)
    light = cv2.transform(to_light.take(deep), _WIDE_TO_ORDINARY)
    pixels = to_signal.take(np.asarray(light, np.uint16))
    return np.asarray(pixels if colour else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)


@cache
def _tables(transfer: int) -> tuple[Array, Array]:
    light = _nits(_LEVELS, transfer) / _PAPER_WHITE_NITS
    excess, room = np.maximum(light - _KNEE, 0), 1 - _KNEE
    light = np.minimum(light, _KNEE) + room * excess / (excess + room)
    signal = _LEVELS ** (1 / _GAMMA)
    return np.rint(light * 65535).astype(np.uint16), np.rint(signal * 255).astype(np.uint8)


def _nits(signal: Array, transfer: int) -> Array:
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        share = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return np.asarray(10_000 * share ** (1 / 0.1593017578125))
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
