"""Images at full, half, quarter size and so on, and fetching pixels from their rows.

Each octave has its grey, and its colour at half that size, as two bytes a pixel.
"""

from typing import NamedTuple

import numpy as np

from haarcade.arrays import Array, Record
from haarcade.native.kernels.channels import split_bytes
from haarcade.native.kernels.window import LANES
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.lanes import (
    Vector,
    bits,
    convert,
    every_other,
    every_third,
    gather,
    lane_numbers,
    lane_value,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    store,
    vector_bits,
)
from haarcade.simd.lookup import lookup_at, lookup_pairs

OCTAVE = np.dtype([("grey", "i4"), ("colour", "i4"), ("width", "i4"), ("height", "i4")])
"""Where its two parts start. `colour` is 0 if it has none, and `width` is 0 past the last."""
MAX_OCTAVES = 15
MAX_STEP = 1.7
"""Pixels are sampled from the largest octave in which they lie closer together than this."""
SLACK = 128
"""Bytes after each part, for loads and stores that run past its end."""
_RUN = 2 * LANES
_BGR_RUN = 3 * _RUN


class Octaves(NamedTuple):
    pixels: Array
    """All of them, end to end, then a spare row."""
    table: Array
    """OCTAVE [image, octave]"""


@inlined
def _halve_grey(pixels: Array, source: Record, target: Record) -> None:
    for y in range(target["height"]):
        top = source["grey"] + 2 * y * source["width"]
        for x in range(0, target["width"], LANES):
            one, two = split_bytes(reinterpret(load(pixels, top + 2 * x, _RUN), np.int16))
            below = load(pixels, top + source["width"] + 2 * x, _RUN)
            three, four = split_bytes(reinterpret(below, np.int16))
            mean = convert((one + two + three + four + 2) >> 2, np.uint8)
            store(pixels, target["grey"] + y * target["width"] + x, mean)


@inlined
def _halve_colour(pixels: Array, source: Record, target: Record) -> None:
    stride, width = source["width"] // 2 * 2, target["width"] // 2
    for y in range(target["height"] // 2):
        top = source["colour"] + 2 * y * stride
        for x in range(0, 2 * width, LANES):
            upper = convert(load(pixels, top + 2 * x, _RUN), np.uint16)
            lower = convert(load(pixels, top + stride + 2 * x, _RUN), np.uint16)
            both = reinterpret(upper + lower, np.uint32)
            total = reinterpret(every_other(both, 0) + every_other(both, 1), np.uint16)
            mean = convert((total + 2) >> 2, np.uint8)
            store(pixels, target["colour"] + 2 * y * width + x, mean)


@inlined
def _luma(blue: Vector, green: Vector, red: Vector) -> Vector:
    """By ITU-R BT.601."""
    return convert(convert(blue * 29 + green * 150 + red * 77 + 128, np.uint16) >> 8, np.int16)


@inlined
def _colour_byte(sum_of_four: Vector) -> Vector:
    return minimum(maximum(((sum_of_four + 2) >> 2) + 128, 0), 255)


@inlined
def _separate(
    bgr: Array, is_rgb: bool, pixels: Array, octave: Record, tail: Array, above: Array
) -> bool:
    """Fill the first octave's grey and colour, and say whether there is any colour.

    `above` keeps an even row's colour for the next.
    """
    width, tints = octave["width"], splat(np.int16(0), LANES)
    for y in range(octave["height"]):
        for x in range(0, width, _RUN):
            at = 3 * (y * np.int64(width) + x)
            if at + _BGR_RUN <= len(bgr):
                run = load(bgr, at, _BGR_RUN)
            else:
                for place in range(len(bgr) - at):
                    tail[place] = bgr[at + place]
                run = load(tail, 0, _BGR_RUN)
            blue = split_bytes(reinterpret(every_third(run, 0), np.int16))
            green = split_bytes(reinterpret(every_third(run, 1), np.int16))
            red = split_bytes(reinterpret(every_third(run, 2), np.int16))
            if is_rgb:
                blue, red = red, blue
            tints |= (blue[0] ^ green[0]) | (blue[1] ^ green[1])
            tints |= (red[0] ^ green[0]) | (red[1] ^ green[1])
            even, odd = _luma(blue[0], green[0], red[0]), _luma(blue[1], green[1], red[1])
            store(pixels, octave["grey"] + y * width + x, even | (odd << 8))
            bluer, redder = blue[0] + blue[1] - even - odd, red[0] + red[1] - even - odd
            if y % 2:
                bluer = _colour_byte(bluer + load(above, x, LANES))
                redder = _colour_byte(redder + load(above, x + LANES, LANES))
                store(pixels, octave["colour"] + y // 2 * (width // 2) * 2 + x, bluer | redder << 8)
            else:
                store(above, x, bluer)
                store(above, x + LANES, redder)
    return bool(bits(tints != 0))


@kernel
def fill_octaves(
    image: Array, size: tuple[int, int], is_rgb: bool, pixels: Array, start: int, octaves: Array
) -> int:
    """Add a flat grey or colour image at `start`, and return where the next may start."""
    width, height = size
    has_colour = len(image) > width * height
    for number in range(MAX_OCTAVES):
        if number and min(width, height) < 8:
            break
        octave = octaves[number]
        octave["grey"], octave["width"], octave["height"] = start, width, height
        start += width * height + SLACK
        if has_colour and min(width, height) > 1:
            octave["colour"] = start
            start += 2 * (width // 2) * (height // 2) + SLACK
        if number:
            _halve_grey(pixels, octaves[number - 1], octave)
            if has_colour:
                _halve_colour(pixels, octaves[number - 1], octave)
        elif octave["colour"]:
            tail, above = np.zeros(_BGR_RUN, np.uint8), np.empty(width + _RUN, np.int16)
            if not _separate(image, is_rgb, pixels, octave, tail, above):
                has_colour, octave["colour"] = False, 0
        elif has_colour:  # Too thin for colour, or to hold an object.
            for at in range(width * height):
                pixels[np.uint64(octave["grey"] + at)] = image[3 * at + 1]
        else:
            for at in range(width * height):
                pixels[np.uint64(octave["grey"] + at)] = image[at]
        width, height = width // 2, height // 2
    return start


@inlined
def choose_octave(octaves: Array, step: float) -> tuple[int, float]:
    """The octave for samples that lie `step` apart in the image, and their step in it."""
    number = 0
    while step >= MAX_STEP and octaves[number + 1]["width"]:
        step, number = step / 2, number + 1
    return number, step


@inlined
def _two_tables(pixels: Array, at: int, apart: int, second: Vector, places: Vector) -> Vector:
    from_first = lookup_at(pixels, at, LANES, places)
    return select(second, lookup_at(pixels, at + apart, LANES, places), from_first)


@inlined
def _span(columns: Vector) -> tuple[int, bool, Vector]:
    """For rising or falling columns: the least, whether all lie close to it, and how far."""
    ends = lane_value(columns, 0), lane_value(columns, LANES - 1)
    least = min(ends[0], ends[1])
    return least, abs(ends[0] - ends[1]) < _RUN, convert(columns - least, np.int16)


@inlined
def _pairs_from_words(pixels: Array, row: int, columns: Vector) -> Vector:
    least, close, places = _span(columns)
    if close:
        return _two_tables(pixels, row + least, 1, (places & 1) != 0, places >> 1)
    return gather(pixels, columns + row, np.int16)


@inlined
def _pairs_from_bytes(pixels: Array, row: int, columns: Vector) -> Vector:
    """AVX2 shuffles only within each half of a register, so each half gets a load of its own."""
    low = min(lane_value(columns, 0), lane_value(columns, 7))
    high = min(lane_value(columns, 8), lane_value(columns, 15))
    places = select(lane_numbers(np.int32, 16) < 8, columns - low, columns - high)
    if not bits(places > 14):
        tables = load(pixels, row + low, 16), load(pixels, row + high, 16)
        return lookup_pairs(tables[0], tables[1], convert(places, np.int16))
    return gather(pixels, columns + row, np.int16)


_fetch_pairs = _pairs_from_bytes if vector_bits() == 256 else _pairs_from_words


@inlined
def fetch_grey(pixels: Array, row: int, columns: Vector) -> tuple[Vector, Vector]:
    """The pixels at these rising or falling columns of a row, and those to their right."""
    return split_bytes(_fetch_pairs(pixels, row, columns))


@inlined
def fetch_colour(pixels: Array, row: int, columns: Vector) -> Vector:
    least, close, places = _span(columns)
    if close:
        return _two_tables(pixels, row + 2 * least, _RUN, places >= LANES, places & (LANES - 1))
    return gather(pixels, (columns << 1) + row, np.int16)
