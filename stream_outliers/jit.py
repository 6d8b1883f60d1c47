"""Compiling kernels, and reaching state by its address."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numba.core import cgutils, types

from stream_outliers.kernel_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's own annotations count the typing context among an intrinsic's arguments.
intrinsic: Any = numba.extending.intrinsic


def _on_roomy_stack(call: Callable[..., Any], *arguments: Any) -> Any:
    return call(*arguments)


# CPython maps and unmaps 16 KB of stack whenever a call crosses its end, as the compiler's deep
# calls do all the time. For a frame this large it maps a megabyte, and half is left for them.
_on_roomy_stack.__code__ = _on_roomy_stack.__code__.replace(co_stacksize=1 << 16)


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """`kernel`, with further numba options such as `inline` or `fastmath`."""

    def decorate(function: Function) -> Function:
        # Without the runtime nothing can be allocated, and no time goes on reference counts.
        defaults = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "nogil": True}
        folder, config = cache_folder(function.__module__.split(".")[1]), cast(Any, numba.config)
        # numba reads this setting as it decorates, and other code keeps its own.
        configured, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            jitted = cast(Any, numba.njit)(**{"cache": bool(folder)} | defaults | options)(function)
        finally:
            config.CACHE_DIR = configured
        jitted.compile = partial(_on_roomy_stack, jitted.compile)
        return cast(Function, jitted)

    return decorate


kernel = kernel_with()
# For what only kernels call. It compiles sooner, and is cached as part of its callers.
inner = kernel_with(no_cpython_wrapper=True, cache=False)
# For small helpers of that kind, which then cost nothing to call.
inlined = kernel_with(forceinline=True, no_cpython_wrapper=True, cache=False)
# Pasted into its caller as Python. For what returns a slice, which no kernel can, and for a few
# calls of large kernels, which are compiled anew inside every function that leads to them.
pasted = kernel_with(inline="always")


def aligned_zeros(length: int, dtype: Any) -> Any:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = length * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype)


def _address_of(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, cgutils.intp_t)

    return types.intp(array), generate


def _array_at(typing_context: Any, address: Any, shape: Any, dtype: Any) -> Any:
    dimensions = len(shape) if isinstance(shape, types.BaseTuple) else 1
    array_type = types.Array(dtype.dtype, dimensions, "C")
    shape_type = types.UniTuple(types.intp, dimensions) if dimensions > 1 else types.intp

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        lengths = cgutils.unpack_tuple(builder, arguments[1]) if dimensions > 1 else [arguments[1]]
        item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        strides = [context.get_constant(types.intp, item_size)]
        for length in reversed(lengths[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=lengths, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return array_type(types.int64, shape_type, dtype), generate


# In a kernel, array_at(address, shape, dtype) views memory that the caller keeps alive.
array_at: Callable[[int, Any, Any], Any] = intrinsic(_array_at)
address_of: Callable[[Any], int] = intrinsic(_address_of)


def _stack_array(typing_context: Any, length: Any, dtype: Any) -> Any:
    if not isinstance(length, types.IntegerLiteral):
        return None
    _, view = _array_at(typing_context, types.int64, types.intp, dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item_type = context.get_data_type(dtype.dtype)
        room = cgutils.alloca_once(builder, item_type, size=length.literal_value)
        return view(
            context, builder, signature, [builder.ptrtoint(room, cgutils.intp_t), arguments[0]]
        )

    return types.Array(dtype.dtype, 1, "C")(length, dtype), generate


def _move_items(typing_context: Any, array: Any, target: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = context.make_array(array)(context, builder, arguments[0])
        to, start = (builder.gep(items.data, [index]) for index in arguments[1:3])
        cgutils.raw_memmove(builder, to, start, arguments[3], items.itemsize)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, types.intp), generate


def _choose(typing_context: Any, condition: Any, first: Any, second: Any) -> Any:
    common = typing_context.unify_types(types.unliteral(first), types.unliteral(second))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return common(types.boolean, common, common), generate


# stack_array(constant_length, dtype): uninitialised scratch that lasts until the kernel returns.
stack_array: Callable[[int, Any], Any] = intrinsic(prefer_literal=True)(_stack_array)
# move_items(array, target, source, count) is memmove; numba cannot vectorise an overlapping copy.
move_items: Callable[[Any, int, int, int], None] = intrinsic(_move_items)
# choose(condition, first, second) never branches, for conditions that no processor can predict.
choose: Callable[[Any, Any, Any], Any] = intrinsic(_choose)
# array[unsigned(i)] skips the test for a negative index, which also stops loops from vectorising.
unsigned: Callable[[Any], int] = cast(Any, numba.uintp)
# single(x) keeps arithmetic in single precision, in which twice as many numbers fit a register.
single: Callable[[Any], float] = cast(Any, np.float32)
# These give an argument the usual type; a callee is compiled anew for each literal or width.
as_int: Callable[[Any], int] = cast(Any, np.int64)
as_bool: Callable[[Any], bool] = cast(Any, np.bool_)
