"""Arrays that start on a cache line, so that no aligned vector straddles two."""

from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade.simd.compiler import kernel

CACHE_LINE = 64


@kernel
def aligned_empty(count: int, dtype: Any) -> Array:
    spare: Array = np.empty(count + CACHE_LINE, dtype)
    start = (-np.int64(spare.ctypes.data) & (CACHE_LINE - 1)) // spare.itemsize
    return spare[start : start + count]


@kernel
def aligned_zeros(count: int, dtype: Any) -> Array:
    array = aligned_empty(count, dtype)
    array[:] = 0
    return array
