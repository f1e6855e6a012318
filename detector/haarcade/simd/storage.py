"""Arrays that start on a cache line, so that no aligned vector straddles two."""

from typing import Any

import numpy as np

from haarcade.arrays import Array
from haarcade.simd.compiler import kernel

CACHE_LINE = 64


def aligned_by_numpy(count: int, dtype: Any) -> Array:
    """For a large array: NumPy asks for huge pages, and Numba does not."""
    spare: Array = np.empty(count + CACHE_LINE, dtype)
    start = (-np.int64(spare.ctypes.data) & (CACHE_LINE - 1)) // spare.itemsize
    return spare[start : start + count]


aligned_empty = kernel(aligned_by_numpy)


@kernel
def aligned_zeros(count: int, dtype: Any) -> Array:
    array = aligned_empty(count, dtype)
    array[:] = 0
    return array
