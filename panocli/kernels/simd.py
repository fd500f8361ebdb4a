"""Give kernels explicit SIMD vectors, for loops that LLVM does not vectorize well by itself.

`load(array, offset, 8)` returns eight consecutive elements. Operators are element-wise and never
widen the type; a scalar operand is converted and broadcast. LLVM maps any length onto the CPU's
registers, a power of two best. Arrays must be contiguous, are indexed as if flat, and are not
bounds-checked.

The body of an `@intrinsic` runs at compile time: it receives the Numba types of the arguments, and
returns a signature and a function that emits LLVM IR.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CACHE_LINE_BYTES = 64

# Emits one operation, given an IR builder, the operands' Vector type, and the operands.
type _Emitter = Callable[..., Any]


class Vector(types.Type):
    """The Numba type of a SIMD vector of `length` elements of `dtype`."""

    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype = dtype
        self.length = length
        self.is_float = isinstance(dtype, types.Float)
        self.is_signed = getattr(dtype, "signed", False)
        self.element_bits = getattr(dtype, "bitwidth", 1)  # a boolean has no bitwidth
        super().__init__(f"Vector({dtype}, {length})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, vector.length))


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, offset: Any, length: Any) -> Any:
    """Return `array.flat[offset : offset + length]`. `length` must be a constant."""
    vector = Vector(array.dtype, length.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, array, args, vector), align=1)

    return vector(array, types.intp, length), codegen


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, vector: Vector) -> Any:
    """Write `vector` to `array.flat` from `offset`, converted to the array's dtype."""
    target = Vector(array.dtype, vector.length)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _emit_pointer(context, builder, array, args, target)
        builder.store(_emit_conversion(context, builder, args[2], vector, target), pointer, align=1)

    return types.void(array, types.intp, vector), codegen


@intrinsic
def store_non_temporal(typing_context: Any, array: Any, offset: Any, vector: Vector) -> Any:
    """Store past the CPU cache, so that a large output is not read before it is written.

    `vector` must have the array's dtype, and its address must be a multiple of its size in bytes.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _emit_pointer(context, builder, array, args, vector)
        alignment = vector.length * vector.element_bits // 8
        instruction = builder.store(args[2], pointer, align=alignment)
        instruction.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(array, types.intp, vector), codegen


@intrinsic
def fence_stores(typing_context: Any) -> Any:
    """Make earlier non-temporal stores visible to other threads before any later store."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), codegen


@intrinsic(prefer_literal=True)
def broadcast(typing_context: Any, scalar: Any, length: Any) -> Any:
    """Return a vector of `length` copies of `scalar`. `length` must be a constant."""
    vector = Vector(types.unliteral(scalar), length.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_conversion(context, builder, args[0], scalar, vector)

    return vector(scalar, length), codegen


@intrinsic
def cast(typing_context: Any, vector: Vector, dtype: Any) -> Any:
    """Convert `vector` to `dtype`: a NumPy scalar type, or an array's dtype."""
    target = Vector(dtype.dtype, vector.length)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_conversion(context, builder, args[0], vector, target)

    return target(vector, dtype), codegen


@intrinsic
def where(typing_context: Any, mask: Vector, if_true: Any, if_false: Any) -> Any:
    """Select element-wise, as `np.where` does. One of the two choices may be a scalar."""
    vector = _find_vector_type(if_true, if_false)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = _emit_operands(context, builder, args[1:], signature.args[1:], vector)
        return builder.select(args[0], *choices)

    return vector(mask, if_true, if_false), codegen


@intrinsic(prefer_literal=True)
def extract_strided(typing_context: Any, vector: Vector, start: Any, step: Any) -> Any:
    """Return `vector[start::step]`. `start` and `step` must be constants."""
    indices = range(start.literal_value, vector.length, step.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.shuffle_vector(args[0], args[0], _create_shuffle_mask(indices))

    return Vector(vector.dtype, len(indices))(vector, start, step), codegen


@intrinsic
def to_bitmask(typing_context: Any, mask: Vector) -> Any:
    """Pack up to 64 booleans into a uint64, with the first as its least significant bit."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.length)), ir.IntType(64))

    return types.uint64(mask), codegen


@intrinsic
def count_trailing_zeros(typing_context: Any, bitmask: Any) -> Any:
    """Return the index of the lowest set bit of the uint64 `bitmask`, which must not be 0."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.intp(types.uint64), codegen


def allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate a float32 array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + _CACHE_LINE_BYTES // 4, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // 4
    return buffer[start : start + size].reshape(shape)


def _create_shuffle_mask(indices: Sequence[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), list(indices))


def _find_vector_type(*operand_types: Any) -> Any:
    """Return the first `Vector` among `operand_types`, or None."""
    return next((operand for operand in operand_types if isinstance(operand, Vector)), None)


def _emit_pointer(context: Any, builder: Any, array_type: Any, args: Any, vector: Vector) -> Any:
    """Emit a pointer to a `vector` at the array and offset with which `args` starts."""
    array, offset = args[:2]
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    return builder.bitcast(element, context.get_value_type(vector).as_pointer())


def _emit_conversion(context: Any, builder: Any, value: Any, source: Any, target: Vector) -> Any:
    """Convert `value` from the type `source` to `target`. A scalar is broadcast."""
    llvm_type = context.get_value_type(target)
    if isinstance(source, Vector):
        return getattr(builder, _select_cast_instruction(source, target))(value, llvm_type)
    scalar = context.cast(builder, value, source, target.dtype)
    seed = builder.insert_element(llvm_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(seed, seed, _create_shuffle_mask([0] * target.length))


def _select_cast_instruction(source: Vector, target: Vector) -> str:
    is_narrowing = source.element_bits > target.element_bits
    if source.is_float and target.is_float:
        return "fptrunc" if is_narrowing else "fpext"
    if source.is_float:
        return "fptosi"
    if target.is_float:
        return "sitofp" if source.is_signed else "uitofp"
    if is_narrowing:
        return "trunc"
    return "sext" if source.is_signed else "zext"


def _emit_operands(
    context: Any, builder: Any, values: Any, value_types: Any, target: Vector
) -> list[Any]:
    """Convert each of `values` to `target`."""
    return [
        _emit_conversion(context, builder, value, value_type, target)
        for value, value_type in zip(values, value_types, strict=True)
    ]


def _call_llvm_intrinsic(builder: Any, name: str, return_type: ir.Type, *args: Any) -> Any:
    """Emit a call of `llvm.<name>`, overloaded for the vector type of the last argument."""
    vector_type = args[-1].type
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(return_type, [arg.type for arg in args]),
        f"llvm.{name}.v{vector_type.count}{vector_type.element.intrinsic_name}",
    )
    return builder.call(function, args)


def _register_binary(function: Any, emit: _Emitter, result_dtype: Any = None) -> None:
    """Overload `function` for two vectors, or for a vector and a scalar."""

    def infer_type(left: Any, right: Any) -> Any:
        vector = _find_vector_type(left, right)
        return vector and Vector(result_dtype or vector.dtype, vector.length)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _find_vector_type(*signature.args)
        operands = _emit_operands(context, builder, args, signature.args, vector)
        return emit(builder, vector, *operands)

    type_callable(function)(lambda _: infer_type)
    for operand_types in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operand_types)(codegen)


def _register_unary(function: Any, emit: _Emitter, *, is_reduction: bool = False) -> None:
    """Overload `function` for one vector. A reduction returns a scalar."""

    def infer_type(operand: Any) -> Any:
        return _find_vector_type(operand) and (operand.dtype if is_reduction else operand)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, signature.args[0], args[0])

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, Vector)(codegen)


def _create_arithmetic_emitter(instruction: str) -> _Emitter:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        return getattr(builder, f"f{instruction}" if vector.is_float else instruction)(left, right)

    return emit


def _create_comparison_emitter(symbol: str) -> _Emitter:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.is_float:  # with a NaN operand, only != is true
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.is_signed else builder.icmp_unsigned
        return compare(symbol, left, right)

    return emit


def _emit_right_shift(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return builder.ashr(left, right)


def _emit_negation(builder: Any, vector: Vector, operand: Any) -> Any:
    return builder.fneg(operand) if vector.is_float else builder.neg(operand)


def _emit_abs(builder: Any, vector: Vector, operand: Any) -> Any:
    if vector.is_float:
        return _call_llvm_intrinsic(builder, "fabs", operand.type, operand)
    zero = operand.type(None)
    is_negative = builder.icmp_signed("<", operand, zero)
    return builder.select(is_negative, builder.sub(zero, operand), operand)


def _emit_sqrt(builder: Any, vector: Vector, operand: Any) -> Any:
    return _call_llvm_intrinsic(builder, "sqrt", operand.type, operand)


def _emit_sum(builder: Any, vector: Vector, operand: Any) -> Any:
    scalar_type = operand.type.element
    return _call_llvm_intrinsic(builder, "vector.reduce.fadd", scalar_type, scalar_type(0), operand)


def _emit_max(builder: Any, vector: Vector, operand: Any) -> Any:
    return _call_llvm_intrinsic(builder, "vector.reduce.fmax", operand.type.element, operand)


def _emit_any(builder: Any, vector: Vector, operand: Any) -> Any:
    return _call_llvm_intrinsic(builder, "vector.reduce.or", operand.type.element, operand)


for _name in ("add", "sub", "mul"):
    _register_binary(getattr(operator, _name), _create_arithmetic_emitter(_name))
    _register_binary(getattr(operator, f"i{_name}"), _create_arithmetic_emitter(_name))
_register_binary(operator.rshift, _emit_right_shift)
_register_binary(operator.lt, _create_comparison_emitter("<"), types.boolean)
_register_binary(operator.ge, _create_comparison_emitter(">="), types.boolean)
_register_binary(operator.eq, _create_comparison_emitter("=="), types.boolean)
_register_binary(operator.ne, _create_comparison_emitter("!="), types.boolean)
_register_binary(operator.gt, _create_comparison_emitter(">"), types.boolean)
_register_unary(operator.neg, _emit_negation)
_register_unary(abs, _emit_abs)
_register_unary(np.sqrt, _emit_sqrt)
_register_unary(np.sum, _emit_sum, is_reduction=True)
_register_unary(np.max, _emit_max, is_reduction=True)
_register_unary(np.any, _emit_any, is_reduction=True)
