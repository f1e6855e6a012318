"""Integral images, built a vector at a time. Sums wrap, and differences of them are still right."""

from haarcade.arrays import Array
from haarcade.simd.compiler import inlined
from haarcade.simd.lanes import Vector, running_sum, spread_last, store


@inlined
def extend_integral(
    integral: Array, index: int, values: Vector, above: Vector, carry: Vector
) -> Vector:
    """Write the next lanes of an integral's row at `index`, and return the new `carry`.

    `above` is the integral one row up, and `carry` the row's sum so far, in every lane.
    """
    sums = running_sum(values) + carry
    store(integral, index, sums + above)
    return spread_last(sums)
