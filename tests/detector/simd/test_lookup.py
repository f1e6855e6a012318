import platform

import numpy as np
import pytest

from haarcade.simd.compiler import kernel
from haarcade.simd.lanes import load, store
from haarcade.simd.lookup import lookup, lookup_at

pytestmark = pytest.mark.slow


def look_up_leaves(table, indices, out):
    store(out, 0, lookup(load(table, 0, 32), load(indices, 0, 32)))


def look_up_few_leaves(table, indices, out):
    store(out, 0, lookup_at(table, 0, 32, load(indices, 0, 16)))


def look_up_codes(table, indices, out):
    store(out, 0, lookup(load(table, 0, 8), load(indices, 0, 16)))


def look_up_bytes(table, indices, out):
    store(out, 0, lookup(load(table, 0, 16), load(indices, 0, 64)))


@pytest.mark.parametrize(
    ("function", "dtype", "entries", "lanes"),
    [
        (look_up_leaves, np.int16, 32, 32),
        (look_up_few_leaves, np.int16, 32, 16),
        (look_up_codes, np.uint32, 8, 16),
        (look_up_bytes, np.uint8, 16, 64),
    ],
)
def test_each_lane_gets_its_entry(function, dtype, entries, lanes):
    compiled, random, limits = kernel(function), np.random.default_rng(0), np.iinfo(dtype)
    for _ in range(20):
        table = random.integers(limits.min, limits.max, entries, dtype)
        indices, out = random.integers(0, entries, lanes, dtype), np.zeros(lanes, dtype)
        compiled(table, indices, out)
        np.testing.assert_array_equal(out, table[indices])


@pytest.mark.skipif(platform.machine() not in ("aarch64", "arm64"), reason="needs NEON")
def test_arm_looks_up_leaves_in_four_instructions():
    import numba

    compiled = numba.njit("void(int16[::1], int16[::1], int16[::1])")(look_up_leaves)
    (assembly,) = compiled.inspect_asm().values()
    assert assembly.partition(".Lfunc_end0")[0].count("\ttbl") == 4
