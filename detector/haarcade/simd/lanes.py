"""A Numba type for LLVM vectors. Nothing here names an instruction set.

Inside a kernel, vectors of one type and length take `+ - * / & | ^ << >>` and comparisons. A
scalar on either side is cast to the vector's type, and integers wrap. A comparison gives a mask,
which takes `& | ^ ~`. Counts and types must be constants. Arrays must be C-contiguous, and are
indexed as if flat.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
_I32 = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype} x {count})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def is_signed(self) -> bool:
        return getattr(self.dtype, "signed", False)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def vector_bits() -> int:
    """The width of the vector registers that kernels are compiled for."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return 512 if "+avx512bw" in features else 256 if "+avx2" in features else 128


def joined(builder: Any, parts: list[Any]) -> Any:
    """Emit the vector that holds these 1, 2, 4 or more equal ones, end to end."""
    while len(parts) > 1:
        length = 2 * parts[0].type.count
        both = ir.VectorType(_I32, length)(list(range(length)))
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(first, second, both) for first, second in pairs]
    return parts[0]


def _native(definition: Callable[..., Any]) -> Any:
    """Make an intrinsic from a function of argument types that returns (type, emitter)."""

    def typer(typing_context: Any, *arguments: Any) -> Any:
        result, emit = definition(*arguments)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            code = _Code(context, builder)
            value = emit(code, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value() if result is types.none else value

        return result(types.StarArgTuple(arguments)), generate

    typer.__name__, typer.__doc__ = definition.__name__, definition.__doc__
    return intrinsic(prefer_literal=True)(typer)


class _Code:
    """Shorthand for emitting vector instructions."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def shuffle(self, first: Any, second: Any, picks: list[int]) -> Any:
        mask = ir.Constant(ir.VectorType(_I32, len(picks)), picks)
        return self.builder.shuffle_vector(first, second, mask)

    def spread(self, value: Any, given: Any, vector: _Vector) -> Any:
        """A vector as it is, or a scalar in every lane."""
        if isinstance(given, _Vector):
            return value
        scalar = self.context.cast(self.builder, value, given, vector.dtype)
        empty = ir.Constant(self.context.get_value_type(vector), ir.Undefined)
        return self.shuffle(
            self.builder.insert_element(empty, scalar, _I32(0)), empty, [0] * vector.count
        )

    def address(self, array: Any, value: Any, index_type: Any, index: Any, target: Any) -> Any:
        if array.layout != "C":
            raise TypeError("vectors need a C-contiguous array")
        data = self.context.make_array(array)(self.context, self.builder, value).data
        offset = self.context.cast(self.builder, index, index_type, types.intp)
        return self.builder.bitcast(self.builder.gep(data, [offset]), target.as_pointer())

    def compare(self, symbol: str, vector: _Vector, first: Any, second: Any) -> Any:
        if vector.is_float:
            return self.builder.fcmp_ordered(symbol, first, second)
        compare = self.builder.icmp_signed if vector.is_signed else self.builder.icmp_unsigned
        return compare(symbol, first, second)


def _common(first: Any, second: Any) -> _Vector | None:
    if isinstance(first, _Vector) and (second == first or isinstance(second, types.Number)):
        return first
    return second if isinstance(second, _Vector) and isinstance(first, types.Number) else None


def _define_operator(functions: list[Any], instructions: str) -> None:
    """`instructions` is a comparison's symbol, or names the float, signed and unsigned forms."""
    is_comparison = " " not in instructions

    def typer(first: Any, second: Any) -> _Vector | None:
        vector = _common(first, second)
        return _Vector(types.boolean, vector.count) if vector and is_comparison else vector

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, vector = _Code(context, builder), _common(*signature.args)
        assert vector
        pair = [code.spread(*each, vector) for each in zip(values, signature.args, strict=True)]
        if is_comparison:
            return code.compare(instructions, vector, *pair)
        form = 0 if vector.is_float else 1 if vector.is_signed else 2
        return getattr(builder, instructions.split()[form])(*pair)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
            lower_builtin(function, *operands)(generate)


_define_operator([operator.add, operator.iadd], "fadd add add")
_define_operator([operator.sub, operator.isub], "fsub sub sub")
_define_operator([operator.mul, operator.imul], "fmul mul mul")
_define_operator([operator.truediv], "fdiv - -")
_define_operator([operator.and_, operator.iand], "- and_ and_")
_define_operator([operator.or_, operator.ior], "- or_ or_")
_define_operator([operator.xor], "- xor xor")
_define_operator([operator.lshift], "- shl shl")
_define_operator([operator.rshift], "- ashr lshr")
for _name, _symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():  # noqa: C408
    _define_operator([getattr(operator, _name)], _symbol)
type_callable(operator.invert)(lambda _: lambda mask: mask if isinstance(mask, _Vector) else None)
lower_builtin(operator.invert, _Vector)(lambda _, builder, __, values: builder.not_(values[0]))


@_native
def load(array: Any, index: Any, count: Any) -> Any:
    """`count` neighbouring elements, from `index` on."""
    vector = _Vector(array.dtype, count.literal_value)

    def emit(code: _Code, data: Any, at: Any, _: Any) -> Any:
        target = code.context.get_value_type(vector)
        return code.builder.load(code.address(array, data, index, at, target), align=1)

    return vector, emit


@_native
def store(array: Any, index: Any, vector: Any) -> Any:
    """Write the vector's bytes from `index` on, whatever the array's type."""

    def emit(code: _Code, data: Any, at: Any, value: Any) -> None:
        code.builder.store(value, code.address(array, data, index, at, value.type), align=1)

    return types.none, emit


@_native
def prefetch(array: Any, index: Any) -> Any:
    """Start to bring an element into the cache. It may lie outside the array."""

    def emit(code: _Code, data: Any, at: Any) -> None:
        address = code.address(array, data, index, at, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(code.builder.module, kind, "llvm.prefetch.p0")
        code.builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.none, emit


@_native
def gather(array: Any, indices: Any, dtype: Any) -> Any:
    """For each lane, the value of type `dtype` that starts at `array[index]`."""
    vector = _Vector(dtype.dtype, indices.count)

    def emit(code: _Code, data: Any, where: Any, _: Any) -> Any:
        result = ir.Constant(code.context.get_value_type(vector), ir.Undefined)
        for lane in map(_I32, range(vector.count)):
            at = code.builder.extract_element(where, lane)
            address = code.address(array, data, indices.dtype, at, result.type.element)
            result = code.builder.insert_element(result, code.builder.load(address, align=1), lane)
        return result

    return vector, emit


@_native
def splat(scalar: Any, count: Any) -> Any:
    """The scalar, in its own type, in every lane."""
    vector = _Vector(types.unliteral(scalar), count.literal_value)
    return vector, lambda code, value, _: code.spread(value, scalar, vector)


@_native
def lane_numbers(dtype: Any, count: Any) -> Any:
    """0, 1, 2 and so on."""
    vector = _Vector(dtype.dtype, count.literal_value)
    numbers = list(range(vector.count))
    return vector, lambda code, *_: ir.Constant(code.context.get_value_type(vector), numbers)


@_native
def convert(vector: Any, dtype: Any) -> Any:
    """Each lane as another type, as C would cast it."""
    result = _Vector(dtype.dtype, vector.count)
    before, after = getattr(vector.dtype, "bitwidth", 1), result.dtype.bitwidth
    if vector.is_float and result.is_float:
        instruction = "fpext" if after > before else "fptrunc"
    elif vector.is_float:
        instruction = "fptosi" if result.is_signed else "fptoui"
    elif result.is_float:
        instruction = "sitofp" if vector.is_signed else "uitofp"
    else:
        instruction = "trunc" if after < before else "sext" if vector.is_signed else "zext"

    def emit(code: _Code, value: Any, _: Any) -> Any:
        return getattr(code.builder, instruction)(value, code.context.get_value_type(result))

    return result, emit


@_native
def reinterpret(vector: Any, dtype: Any) -> Any:
    """The same bytes, as lanes of another type."""
    result = _Vector(dtype.dtype, vector.count * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result, lambda code, value, _: code.builder.bitcast(
        value, code.context.get_value_type(result)
    )


@_native
def select(mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where the mask is set, else `other`. Either or both may be scalars."""
    vector = _common(chosen, other) or _Vector(types.unliteral(chosen), mask.count)
    return vector, lambda code, where, first, second: code.builder.select(
        where, code.spread(first, chosen, vector), code.spread(second, other, vector)
    )


@_native
def bits(mask: Any) -> Any:
    """A mask of up to 64 lanes as a uint64, lane 0 lowest."""
    return types.uint64, lambda code, value: code.builder.zext(
        code.builder.bitcast(value, ir.IntType(mask.count)), ir.IntType(64)
    )


@_native
def lowest_bit(number: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""
    return types.int64, lambda code, value: code.builder.cttz(value, cgutils.false_bit)


@_native
def sqrt(vector: Any) -> Any:
    """The correctly rounded square root of each lane."""

    def emit(code: _Code, value: Any) -> Any:
        name = f"llvm.sqrt.v{vector.count}f{vector.dtype.bitwidth}"
        kind = ir.FunctionType(value.type, [value.type])
        return code.builder.call(
            cgutils.get_or_insert_function(code.builder.module, kind, name), [value]
        )

    return vector, emit


def _extreme(symbol: str, first: Any, second: Any) -> Any:
    vector = _common(first, second)
    assert vector

    def emit(code: _Code, one: Any, two: Any) -> Any:
        one, two = code.spread(one, first, vector), code.spread(two, second, vector)
        return code.builder.select(code.compare(symbol, vector, one, two), one, two)

    return vector, emit


@_native
def maximum(first: Any, second: Any) -> Any:
    """The greater in each lane; `second` where either is NaN."""
    return _extreme(">", first, second)


@_native
def minimum(first: Any, second: Any) -> Any:
    """The lesser in each lane; `second` where either is NaN."""
    return _extreme("<", first, second)


@_native
def running_sum(vector: Any) -> Any:
    """Each integer lane plus all the lanes before it, in log2(count) shifts."""

    def emit(code: _Code, value: Any) -> Any:
        zeros, count, shift = ir.Constant(value.type, None), vector.count, 1
        while shift < count:
            picks = list(range(count - shift, 2 * count - shift))
            value = code.builder.add(value, code.shuffle(zeros, value, picks))
            shift *= 2
        return value

    return vector, emit


@_native
def spread_last(vector: Any) -> Any:
    """The last lane in every lane."""
    picks = [vector.count - 1] * vector.count
    return vector, lambda code, value: code.shuffle(value, value, picks)


@_native
def every_other(vector: Any, first: Any) -> Any:
    """The even lanes if `first` is 0, the odd ones if it is 1."""
    picks = list(range(first.literal_value, vector.count, 2))
    return _Vector(vector.dtype, len(picks)), lambda code, v, _: code.shuffle(v, v, picks)


@_native
def every_third(vector: Any, first: Any) -> Any:
    """Lanes `first`, `first` + 3 and so on."""
    picks = list(range(first.literal_value, vector.count, 3))
    return _Vector(vector.dtype, len(picks)), lambda code, v, _: code.shuffle(v, v, picks)


@_native
def lane_value(vector: Any, lane: Any) -> Any:
    return vector.dtype, lambda code, value, at: code.builder.extract_element(value, at)


@_native
def bit_count(number: Any) -> Any:
    """The number of set bits in a 64-bit integer."""
    return types.int64, lambda code, value: code.builder.ctpop(value)


@_native
def copy_transposed(source: Any, starts: Any, target: Any, places: Any) -> Any:
    """Set `target[places[j] + i]` to `source[starts[i] + j]`, for all lanes i and j."""
    count, piece = starts.count, 128 // source.dtype.bitwidth
    width = min(count, vector_bits() // source.dtype.bitwidth)
    # Shuffles are cheap only within 128 bits, so the loads put each such piece in its place.
    low = [lane - lane % piece + lane % piece // 2 + lane % 2 * width for lane in range(width)]
    high = [pick + piece // 2 for pick in low]

    def emit(code: _Code, data: Any, froms: Any, out: Any, tos: Any) -> None:
        builder, element = code.builder, code.context.get_value_type(source.dtype)

        def address(array: Any, value: Any, indices: Any, lane: int, part: int, length: int) -> Any:
            at = builder.extract_element(indices, _I32(lane))
            first = code.address(array, value, starts.dtype, at, ir.VectorType(element, length))
            return builder.gep(first, [_I32(part // length)])

        for first, column in product(range(0, count, width), range(0, count, piece)):
            lanes = range(first, first + width)
            parts = [address(source, data, froms, lane, column, piece) for lane in lanes]
            parts = [builder.load(part, align=1) for part in parts]
            rows = [joined(builder, parts[row::piece]) for row in range(piece)]
            for _ in range(piece.bit_length() - 1):
                pairs = zip(rows, rows[piece // 2 :], strict=False)
                rows = [code.shuffle(*pair, picks) for pair in pairs for picks in (low, high)]
            for lane, row in enumerate(rows, column):
                builder.store(row, address(target, out, tos, lane, first, width), align=1)

    return types.none, emit
