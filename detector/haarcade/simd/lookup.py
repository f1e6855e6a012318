"""`lookup(table, indices)`: each lane's entry of a table that is itself a vector.

This is the one place that names instructions. LLVM has no portable form of a variable shuffle,
and for 32 lanes of int16 it sends the plain form through memory, lane by lane.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from haarcade.simd.lanes import joined, vector_bits

_I32 = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), 32)
_WORDS = ir.VectorType(ir.IntType(16), 16)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)


def _pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def _with_avx512(builder: Any, table: Any, indices: Any) -> Any:
    count = indices.type.count
    padded = _pick(builder, indices, indices.type(ir.Undefined), list(range(32)))
    found = _call(builder, "llvm.x86.avx512.permvar.hi.512", table, padded)
    return _pick(builder, found, found, list(range(count)))


def _with_avx2(builder: Any, table: Any, indices: Any) -> Any:
    starts = range(0, table.type.count, 8)
    eights = [_pick(builder, table, table, list(range(at, at + 8))) for at in starts]
    return _among_eights(builder, eights, indices)


def _among_eights(builder: Any, eights: list[Any], indices: Any) -> Any:
    """A byte shuffle reaches eight entries, so several are made and one is chosen."""
    if indices.type.count == 32:
        halves = (_pick(builder, indices, indices, list(range(at, at + 16))) for at in (0, 16))
        return joined(builder, [_among_eights(builder, eights, half) for half in halves])
    low = builder.mul(builder.and_(indices, _WORDS([7] * 16)), _WORDS([0x0202] * 16))
    places = builder.bitcast(builder.add(low, _WORDS([0x0100] * 16)), _BYTES)
    result = None
    for number, eight in enumerate(eights):
        twice = builder.bitcast(_pick(builder, eight, eight, list(range(8)) * 2), _BYTES)
        found = builder.bitcast(_call(builder, "llvm.x86.avx2.pshuf.b", twice, places), _WORDS)
        reached = builder.icmp_signed(">=", indices, _WORDS([8 * number] * 16))
        result = found if result is None else builder.select(reached, found, result)
    return result


def _among_bytes(builder: Any, table: Any, indices: Any) -> Any:
    width = vector_bits() // 8
    name = "llvm.x86.avx512.pshuf.b.512" if width == 64 else "llvm.x86.avx2.pshuf.b"
    tables, starts = joined(builder, [table] * (width // 16)), range(0, 64, width)
    parts = (_pick(builder, indices, indices, list(range(at, at + width))) for at in starts)
    return joined(builder, [_call(builder, name, tables, part) for part in parts])


def _with_neon(builder: Any, table: Any, indices: Any) -> Any:
    """`tbl` picks sixteen bytes from a table of up to four registers."""
    size, lanes = table.type.element.width // 8, indices.type.count

    def registers(vector: Any) -> list[Any]:
        count = vector.type.count * size
        flat = builder.bitcast(vector, ir.VectorType(ir.IntType(8), count))
        return [_pick(builder, flat, flat, list(range(at, at + 16))) for at in range(0, count, 16)]

    # Entry i lies in the bytes from size × i on.
    stride, offsets = (int.from_bytes(each, "little") for each in ([size] * size, range(size)))
    places = builder.mul(indices, indices.type([stride] * lanes))
    places = builder.add(places, indices.type([offsets] * lanes))
    entries = registers(table)
    name = f"llvm.aarch64.neon.tbl{len(entries)}.v16i8"
    parts = [_call(builder, name, *entries, part) for part in registers(places)]
    return builder.bitcast(joined(builder, parts), indices.type)


def _suits_neon(table: Any, indices: Any) -> bool:
    return (
        binding.get_process_triple().startswith(("aarch64", "arm64"))
        and isinstance(table.dtype, types.Integer)
        and table.dtype.bitwidth == indices.dtype.bitwidth
        and all(each.count * each.dtype.bitwidth in (128, 256, 512) for each in (table, indices))
    )


def _plainly(builder: Any, table: Any, indices: Any) -> Any:
    result = ir.VectorType(table.type.element, indices.type.count)(ir.Undefined)
    for lane in map(_I32, range(indices.type.count)):
        entry = builder.extract_element(table, builder.extract_element(indices, lane))
        result = builder.insert_element(result, entry, lane)
    return result


_ON_X86 = {
    types.int16: dict.fromkeys([(512, 32, 32), (512, 32, 16)], _with_avx512)
    | dict.fromkeys([(256, 32, 32), (256, 32, 16), (256, 16, 16)], _with_avx2),
    types.uint8: dict.fromkeys([(512, 16, 64), (256, 16, 64)], _among_bytes),
}
"""By type, then by the registers' bits and the counts of entries and indices."""


def _emitter(table: Any, indices: Any) -> Any:
    if _suits_neon(table, indices):
        return _with_neon
    if table.dtype == indices.dtype and table.dtype in _ON_X86:
        return _ON_X86[table.dtype].get((vector_bits(), table.count, indices.count), _plainly)
    return _plainly


def _lookup(typing_context: Any, table: Any, indices: Any) -> Any:
    emit, result = _emitter(table, indices), type(table)(table.dtype, indices.count)
    return result(table, indices), lambda _, builder, __, values: emit(builder, *values)


def _lookup_at(typing_context: Any, array: Any, start: Any, entries: Any, indices: Any) -> Any:
    """The table is so many int16 in an array of any type. AVX2 then loads each part in place."""
    count = entries.literal_value
    emit = _emitter(type(indices)(types.int16, count), indices)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        first = builder.gep(data, [context.cast(builder, values[1], start, types.intp)])
        length = 8 if emit is _with_avx2 else count
        first = builder.bitcast(first, ir.VectorType(_WORDS.element, length).as_pointer())
        parts = [
            builder.load(builder.gep(first, [_I32(n)]), align=1) for n in range(count // length)
        ]
        if emit is _with_avx2:
            return _among_eights(builder, parts, values[3])
        return emit(builder, parts[0], values[3])

    return indices(array, start, entries, indices), generate


def _lookup_pairs(typing_context: Any, low: Any, high: Any, places: Any) -> Any:
    """AVX2 alone. Each of 16 lanes gets two neighbouring bytes: eight from each table of 16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tables = joined(builder, values[:2])
        both = builder.add(builder.mul(values[2], _WORDS([0x0101] * 16)), _WORDS([0x0100] * 16))
        found = _call(builder, "llvm.x86.avx2.pshuf.b", tables, builder.bitcast(both, _BYTES))
        return builder.bitcast(found, _WORDS)

    return places(low, high, places), emit


lookup, lookup_pairs = intrinsic(_lookup), intrinsic(_lookup_pairs)
lookup_at = intrinsic(prefer_literal=True)(_lookup_at)
