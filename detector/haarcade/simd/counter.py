"""A counter by which kernels on several threads share out work without returning to Python."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _fetch_and_increment(_: Any, counter: Any) -> Any:
    """Return the first element of an int64 array and add 1 to it, in one step."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


fetch_and_increment = intrinsic(_fetch_and_increment)
