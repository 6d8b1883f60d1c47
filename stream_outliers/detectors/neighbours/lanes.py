"""Thirty-two numbers, or fewer, as one value in a kernel, held in vector registers.

numba vectorises neither a comparison into a bit mask nor a sum kept in registers across a loop
of unknown length, and neighbour search is little else. Lanes support `+`, `-`, `*`, `&` and `|`,
with each other or a number on the right; `<`, `<=` and `==` give an integer with a bit for each.
Nothing is reassociated or fused, so every processor gives the same results.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from stream_outliers.jit import intrinsic

LANES = 32
FEW_LANES = 16


class LanesType(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        item = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.count))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: LanesType) -> Any:
    if given == lanes:
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    item = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(empty, item, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _define(operation: Callable[..., Any], emit: Callable[..., Any], *, mask: bool) -> None:
    @type_callable(operation)
    def type_operation(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, LanesType):
                return types.int64 if mask else left
            return None

        return typer

    @lower_builtin(operation, LanesType, types.Any)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        right = _as_lanes(context, builder, arguments[1], signature.args[1], signature.args[0])
        return emit(builder, arguments[0], right)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        whole = isinstance(left.type.element, ir.IntType)
        flags = (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, left, right)
        return builder.zext(builder.bitcast(flags, ir.IntType(left.type.count)), ir.IntType(64))

    return emit


def _subtract(builder: Any, left: Any, right: Any) -> Any:
    return (builder.sub if isinstance(left.type.element, ir.IntType) else builder.fsub)(left, right)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def lesser(left: Any, right: Any) -> Any:
    """The minimum in each lane. Only kernels can call it."""


def greater(left: Any, right: Any) -> Any:
    """And the maximum."""


_define(operator.add, ir.IRBuilder.fadd, mask=False)
_define(operator.sub, _subtract, mask=False)
_define(operator.mul, ir.IRBuilder.fmul, mask=False)
_define(operator.and_, ir.IRBuilder.and_, mask=False)
_define(operator.or_, ir.IRBuilder.or_, mask=False)
_define(lesser, _lesser, mask=False)
_define(greater, _greater, mask=False)
_define(operator.lt, _comparison("<"), mask=True)
_define(operator.le, _comparison("<="), mask=True)
_define(operator.eq, _comparison("=="), mask=True)


def _pointer(context: Any, builder: Any, array: Any, arguments: Any, lanes: LanesType) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    vector = context.get_value_type(lanes)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())


def _loader(count: int) -> Any:
    def load(typing_context: Any, array: Any, start: Any) -> Any:
        lanes = LanesType(array.dtype, count)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, array, arguments, lanes), align=1)

        return lanes(array, types.intp), generate

    return intrinsic(load)


def _store(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, array, arguments, lanes), align=1)
        return context.get_dummy_value()

    return types.void(array, types.intp, LanesType(array.dtype, lanes.count)), generate


def _splice(typing_context: Any, head: Any, at: Any, tail: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = LanesType(types.int32, head.count)
        numbers = context.get_value_type(places)(list(range(head.count)))
        cut = _as_lanes(context, builder, arguments[1], at, places)
        rest = _as_lanes(context, builder, arguments[2], tail, head)
        return builder.select(builder.icmp_signed("<", numbers, cut), arguments[0], rest)

    return head(head, at, tail), generate


def _least_unsigned(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        name = f"llvm.vector.reduce.umin.v{vector.count}{vector.element}"
        kind = ir.FunctionType(vector.element, [vector])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return lanes.dtype(lanes), generate


def _filled(typing_context: Any, array: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[1], value, signature.return_type)

    return LanesType(array.dtype, LANES)(array, value), generate


def _count_bits(typing_context: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


def _lowest_bit(typing_context: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


# load(array, start) and store(array, start, lanes) index a contiguous array as if it were flat.
load: Callable[[Any, int], Any] = _loader(LANES)
load_eight: Callable[[Any, int], Any] = _loader(8)
load_few: Callable[[Any, int], Any] = _loader(FEW_LANES)
store: Callable[[Any, int, Any], None] = intrinsic(_store)
# filled(array, value): lanes of the array's type that all hold the value.
filled: Callable[[Any, float], Any] = intrinsic(_filled)
# splice(head, at, tail): the lanes of `head` before lane `at`, and those of `tail` from there on.
splice: Callable[[Any, int, Any], Any] = intrinsic(_splice)
least_unsigned: Callable[[Any], int] = intrinsic(_least_unsigned)
count_bits: Callable[[int], int] = intrinsic(_count_bits)
lowest_bit: Callable[[int], int] = intrinsic(_lowest_bit)
