from unittest.mock import Mock

import numba
import numpy as np
import pytest

from haarcade.simd import lanes
from haarcade.simd.compiler import inlined, kernel
from haarcade.simd.integral import extend_integral
from haarcade.simd.lookup import lookup


@inlined
def mixed(first, second):
    total = first * 3 - (second >> 2)
    total += lanes.select((first > second) & ~(first == 7), first, 5)
    return lanes.maximum(total, lanes.minimum(second, 100))


@kernel
def apply_all(first, second, pixels, out, roots):
    one, two = lanes.load(first, 0, 32), lanes.load(second, 0, 32)
    lanes.store(out, 0, mixed(one, two))
    lanes.store(out, 32, lookup(one, two & 31))
    lanes.store(out, 64, lanes.gather(pixels, lanes.convert(two & 63, np.int32), np.int16))
    carry = extend_integral(out, 96, one, two, lanes.splat(np.int16(9), 32))
    lanes.store(out, 128, carry + lanes.lane_numbers(np.int16, 32))
    lanes.store(out, 160, lanes.reinterpret(lanes.load(pixels, 1, 64), np.int16))
    lanes.store(roots, 0, lanes.sqrt(lanes.convert(one & 1023, np.float32)) / 2)
    return lanes.bits(one < two), lanes.lowest_bit(lanes.bits(one < two))


@pytest.mark.slow
def test_operations_match_numpy():
    random = np.random.default_rng(0)
    for _ in range(50):
        one, two = random.integers(-(2**15), 2**15, (2, 32)).astype(np.int16)
        pixels = random.integers(0, 256, 65, dtype=np.uint8)
        out, roots = np.zeros((6, 32), np.int16), np.zeros(32, np.float32)
        mask, lowest = apply_all(one, two, pixels, out, roots)

        total = one * 3 - (two >> 2) + np.where((one > two) & (one != 7), one, 5)
        sums = one.cumsum(dtype=np.int16) + 9
        expected = [
            np.maximum(total, np.minimum(two, 100)),
            one[two & 31],
            [pixels[at : at + 2].view(np.int16)[0] for at in two & 63],
            sums + two,
            sums[-1] + np.arange(32, dtype=np.int16),
            pixels[1:].view(np.int16),
        ]
        np.testing.assert_array_equal(out, expected)
        np.testing.assert_array_equal(roots, np.sqrt((one & 1023).astype(np.float32)) / 2)
        assert mask == sum(1 << int(lane) for lane in np.flatnonzero(one < two))
        assert lowest == np.argmax(one < two)


@pytest.mark.slow
@pytest.mark.parametrize("register_bits", [128, 256, 512])
@pytest.mark.parametrize(("dtype", "count"), [(np.uint8, 16), (np.uint16, 32), (np.int32, 16)])
def test_transposing_is_right_for_registers_of_any_width(monkeypatch, register_bits, dtype, count):
    monkeypatch.setattr(lanes, "vector_bits", width := Mock(return_value=register_bits))
    # An intrinsic remembers what it emitted, so each width gets a new one.
    fresh = numba.extending.intrinsic(lanes.copy_transposed.__wrapped__)

    @numba.njit
    def transpose(source, starts, target, places):
        fresh(source, lanes.load(starts, 0, count), target, lanes.load(places, 0, count))

    random = np.random.default_rng(0)
    source, target = random.integers(0, 256, 200).astype(dtype), np.zeros((count, count), dtype)
    starts, rows = random.integers(0, 160, count), random.permutation(count)
    transpose(source, starts, target, rows * count)
    assert width.called
    np.testing.assert_array_equal(target[rows], source[starts + np.arange(count)[:, None]])
