"""`load_runs(array, starts, offset, count)`: scattered runs of an array, as one long vector."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from haarcade.simd.lanes import joined

_I32 = ir.IntType(32)


def _load_runs(_: Any, array: Any, starts: Any, offset: Any, count: Any) -> Any:
    """`count` elements from `start + offset`, for each of the 1, 2, 4 or more `starts`."""
    if not isinstance(count, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        run = ir.VectorType(context.get_value_type(array.dtype), count.literal_value)
        parts = []
        for lane in map(_I32, range(starts.count)):
            # The start is added first, so that a loop over offsets adds it only once.
            start = builder.gep(data, [builder.extract_element(values[1], lane)])
            address = builder.bitcast(builder.gep(start, [values[2]]), run.as_pointer())
            parts.append(builder.load(address, align=1))
        return joined(builder, parts)

    result = type(starts)(array.dtype, starts.count * count.literal_value)
    return result(array, starts, types.intp, count), generate


load_runs = intrinsic(prefer_literal=True)(_load_runs)
