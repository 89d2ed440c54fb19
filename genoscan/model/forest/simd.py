"""Evaluates a tree on 1,024 rows at once, with one bit for each row.

Each distinct comparison of a value with a threshold is made once, into a bit mask. A tree's leaves are numbered left
to right, each has a mask of its rows, and all rows start in leaf 0. The splits are visited in pre-order, and each moves
the rows that pass its comparison from its first leaf to the first leaf of its right subtree: two instructions for 256
rows, and no branch. The leaves' masks are then transposed into a leaf index for each row, which looks up the leaf's
output one byte at a time. Outputs are integers, so their sums are exact.

Bit j of a mask's byte i is row `j * segment_size + i`, so that a mask is built without moving bits between bytes, and
a shifted zone's mask is the same bytes at an offset. The loops are written as LLVM vectors, which compile for any CPU.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Floats, Index, Integers
from genoscan.core.jit import nonallocating_kernel, subroutine

VECTOR_BYTES = 32
MASK_BYTES = 128
LANES = 8 * MASK_BYTES
GROUP_LEAVES = 31  # leaves that share a lookup table; index 0 is for a row in none of them
MAX_DIGITS = 6  # bytes in a leaf's output

_MASK_PAIRS = MASK_BYTES // 2
_GROUPS_PER_FLUSH = 256  # a sum of so many bytes fits 16 bits
_BYTE_VECTOR = ir.VectorType(ir.IntType(8), VECTOR_BYTES)
_PAIR_VECTOR = ir.VectorType(ir.IntType(16), VECTOR_BYTES // 2)
_SHUFFLE_MASK = ir.VectorType(ir.IntType(32), VECTOR_BYTES)
_INT64 = ir.IntType(64)


class Comparisons(NamedTuple):
    """Each array is (comparisons,). One compares a segment of rows and `extra_rows` more."""

    value_offset: Integers
    threshold: NDArray[np.int8]
    extra_rows: Integers
    mask_offset: Integers


class Trees(NamedTuple):
    first_split: Integers  # (trees + 1,)
    mask_offset: Integers  # (splits,)
    moves: NDArray[np.uint16]  # (splits, 2): the source leaf and the target leaf
    first_digit: Integers  # (groups + 1,); a tree's leaves other than leaf 0 form groups
    digits: Bytes  # (digits * (GROUP_LEAVES + 1),): one byte of each output in a group, the lowest first


class Workspace(NamedTuple):
    masks: Bytes
    leaf_masks: Bytes  # (leaves * MASK_BYTES,)
    leaf_indexes: Bytes  # (LANES,)
    sums: NDArray[np.uint16]  # (MAX_DIGITS * LANES,); zeros between calls


class _Pointer(NamedTuple):
    """An address in the LLVM code that is being generated. Offsets are in bytes."""

    builder: Any
    address: Any

    def __add__(self, offset: Any) -> "_Pointer":
        offset = _INT64(offset) if isinstance(offset, int) else offset
        return _Pointer(self.builder, self.builder.gep(self.address, [offset]))

    def load(self, vector_type: ir.Type = _BYTE_VECTOR) -> Any:
        return self.builder.load(self.builder.bitcast(self.address, vector_type.as_pointer()), align=1)

    def store(self, value: Any) -> None:
        self.builder.store(value, self.builder.bitcast(self.address, value.type.as_pointer()), align=1)


def _define_intrinsic(emit: Callable[..., None]) -> Any:
    """Make `emit(context, builder, *arguments)` callable from a kernel with one tuple. Arrays become pointers."""

    def resolve_signature(_: Any, argument_types: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, packed: Any) -> None:
            def convert_argument(argument_type: Any, value: Any) -> Any:
                if not isinstance(argument_type, types.Array):
                    return context.cast(builder, value, argument_type, types.int64)
                data = context.make_array(argument_type)(context, builder, value).data
                return _Pointer(builder, builder.bitcast(data, cgutils.voidptr_t))

            emit(context, builder, *map(convert_argument, argument_types, cgutils.unpack_tuple(builder, packed[0])))

        return types.void(argument_types), generate_code

    return intrinsic(resolve_signature)


def _emit_vector_loop(builder: Any, byte_count: Any) -> Any:
    end = _INT64(byte_count) if isinstance(byte_count, int) else byte_count
    return cgutils.for_range_slice(builder, _INT64(0), end, _INT64(VECTOR_BYTES))


@_define_intrinsic
def _build_mask(
    _: Any,
    builder: Any,
    values: Any,
    source: Any,
    segment_size: Any,
    threshold: Any,
    masks: Any,
    target: Any,
    size: Any,
) -> None:
    scalar = builder.insert_element(_BYTE_VECTOR(None), builder.trunc(threshold, _BYTE_VECTOR.element), _INT64(0))
    thresholds = builder.shuffle_vector(scalar, scalar, _SHUFFLE_MASK(None))
    wide = ir.VectorType(_PAIR_VECTOR.element, VECTOR_BYTES)
    with _emit_vector_loop(builder, size) as (offset, _):
        mask = _BYTE_VECTOR(None)
        for bit in range(8):
            row_values = (values + source + offset + builder.mul(segment_size, _INT64(bit))).load()
            # The rounded mean with 0 or 255, one instruction, shifts the mask down and sets its top bit.
            passes = builder.sext(builder.icmp_signed(">", row_values, thresholds), _BYTE_VECTOR)
            total = builder.add(builder.add(builder.zext(mask, wide), builder.zext(passes, wide)), wide(1))
            mask = builder.trunc(builder.lshr(total, wide(1)), _BYTE_VECTOR)
        (masks + target + offset).store(mask)


@_define_intrinsic
def _move_rows(_: Any, builder: Any, masks: Any, mask_offset: Any, leaf_masks: Any, source: Any, target: Any) -> None:
    mask_type = ir.VectorType(_BYTE_VECTOR.element, MASK_BYTES)
    source_rows = (leaf_masks + source).load(mask_type)
    moved_rows = builder.and_(source_rows, (masks + mask_offset).load(mask_type))
    (leaf_masks + source).store(builder.xor(source_rows, moved_rows))
    (leaf_masks + target).store(moved_rows)


@_define_intrinsic
def _fill_mask(_: Any, builder: Any, leaf_masks: Any, offset: Any, byte: Any) -> None:
    cgutils.memset(
        builder, (leaf_masks + offset).address, _INT64(MASK_BYTES), builder.trunc(byte, _BYTE_VECTOR.element)
    )


@_define_intrinsic
def _index_leaves(_: Any, builder: Any, leaf_masks: Any, group_offset: Any, leaf_indexes: Any) -> None:
    """Set leaf_indexes[lane] to n if the lane is in the nth leaf after `group_offset`, for n up to 31; otherwise 0."""
    with _emit_vector_loop(builder, MASK_BYTES) as (offset, _):

        def encode_leaves(first: int, count: int) -> list[Any]:
            """Return a mask for each bit of the index among these leaves, then the mask of the rows in any."""
            if count == 1:
                pointer = leaf_masks + group_offset + offset + first * MASK_BYTES
                return [pointer.load(_PAIR_VECTOR) if first else _PAIR_VECTOR(None)]
            lower, upper = encode_leaves(first, count // 2), encode_leaves(first + count // 2, count // 2)
            *bits, in_any = map(builder.or_, lower, upper)
            return [*bits, upper[-1], in_any]

        planes = [*encode_leaves(0, GROUP_LEAVES + 1)[:-1], *[_PAIR_VECTOR(None)] * 3]
        for shift, lower_bits in (4, 0x0F0F), (2, 0x3333), (1, 0x5555):  # transposes 8 x 8 bits
            for low in (plane for plane in range(8) if not plane & shift):
                difference = builder.xor(builder.lshr(planes[low], _PAIR_VECTOR(shift)), planes[low + shift])
                swapped = builder.and_(difference, _PAIR_VECTOR(lower_bits))
                planes[low] = builder.xor(planes[low], builder.shl(swapped, _PAIR_VECTOR(shift)))
                planes[low + shift] = builder.xor(planes[low + shift], swapped)
        for bit, plane in enumerate(planes):
            (leaf_indexes + offset + bit * MASK_BYTES).store(plane)


def _emit_lookup(context: Any, builder: Any, halves: list[Any], indexes: Any) -> Any:
    """Return the byte at each index of a table that is given as two halves of 16 bytes."""
    if "+avx2" in context.codegen().magic_tuple()[2].split(","):  # the CPU's features, which are in the cache's key
        function_type = ir.FunctionType(_BYTE_VECTOR, [_BYTE_VECTOR, _BYTE_VECTOR])
        shuffle = cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.avx2.pshuf.b")
        tables = (builder.shuffle_vector(half, half, _SHUFFLE_MASK([*range(16)] * 2)) for half in halves)
        selectors = (builder.add(indexes, _BYTE_VECTOR(shift)) for shift in (0x70, -16))  # a negative one gives 0
        return builder.or_(*(builder.call(shuffle, arguments) for arguments in zip(tables, selectors, strict=True)))
    table, result = builder.shuffle_vector(*halves, _SHUFFLE_MASK([*range(VECTOR_BYTES)])), _BYTE_VECTOR(None)
    for lane in map(_INT64, range(VECTOR_BYTES)):
        byte = builder.extract_element(table, builder.extract_element(indexes, lane))
        result = builder.insert_element(result, byte, lane)
    return result


@_define_intrinsic
def _add_digit(context: Any, builder: Any, digits: Any, table: Any, leaf_indexes: Any, sums: Any, target: Any) -> None:
    """Add each pair of lanes' bytes as one 16-bit integer, and, LANES bytes later, the odd lane's byte alone."""
    halves = [(digits + table + half).load(ir.VectorType(_BYTE_VECTOR.element, 16)) for half in (0, 16)]
    with _emit_vector_loop(builder, LANES) as (offset, _):
        pairs = builder.bitcast(_emit_lookup(context, builder, halves, (leaf_indexes + offset).load()), _PAIR_VECTOR)
        odd_bytes = builder.lshr(pairs, _PAIR_VECTOR(8))
        for total, addend in (sums + target + offset, pairs), (sums + target + offset + LANES, odd_bytes):
            total.store(builder.add(total.load(_PAIR_VECTOR), addend))


@subroutine
def _flush_sums(
    sums: NDArray[np.uint16], digit_count: int, unit: float, margins: Floats, origin: int, segment_size: int
) -> None:
    """Move `sums` into the rows of `margins` that start at `origin` in each segment. See `_add_digit`."""
    weight = unit
    for digit in range(digit_count):
        for bit in range(len(margins) // segment_size):  # 8; LLVM would unroll a constant count
            first_pair, first_row = Index(digit * LANES + bit * _MASK_PAIRS), Index(origin + bit * segment_size)
            for pair in range(Index(_MASK_PAIRS)):
                odd_sum, row = sums[first_pair + pair + Index(LANES // 2)], first_row + pair + pair
                margins[row] += weight * np.uint16(sums[first_pair + pair] - (odd_sum << 8))
                margins[row + Index(1)] += weight * odd_sum
        weight *= 256
    for index in range(Index(digit_count * LANES)):
        sums[index] = 0


@nonallocating_kernel
def add_small_trees(
    values: NDArray[np.int8], comparisons: Comparisons, trees: Trees, unit: float, workspace: Workspace, margins: Floats
) -> None:
    """Add each tree's output, times `unit`, to `margins`, whose length is a multiple of LANES."""
    masks, leaf_masks, leaf_indexes, sums = workspace
    segment_size = len(margins) // 8
    for index in range(len(comparisons.threshold)):
        source, target = comparisons.value_offset[index], comparisons.mask_offset[index]
        size = segment_size + comparisons.extra_rows[index]
        _build_mask((values, source, segment_size, comparisons.threshold[index], masks, target, size))
    first_split, mask_offset, moves, first_digit, digits = trees
    for origin in range(0, segment_size, MASK_BYTES):
        group = max_digit_count = 0
        for tree in range(len(first_split) - 1):
            first, end = first_split[tree], first_split[tree + 1]
            _fill_mask((leaf_masks, 0, 255))
            for split in range(Index(first), Index(end)):
                source_leaf, target_leaf = moves[split, 0] * MASK_BYTES, moves[split, 1] * MASK_BYTES
                _move_rows((masks, origin + mask_offset[split], leaf_masks, source_leaf, target_leaf))
            for group_start in range(0, end - first, GROUP_LEAVES):
                for unused_leaf in range(end - first + 1, group_start + GROUP_LEAVES + 1):
                    _fill_mask((leaf_masks, unused_leaf * MASK_BYTES, 0))
                _index_leaves((leaf_masks, group_start * MASK_BYTES, leaf_indexes))
                digit_count = first_digit[group + 1] - first_digit[group]
                for digit in range(digit_count):
                    table = (first_digit[group] + digit) * (GROUP_LEAVES + 1)
                    _add_digit((digits, table, leaf_indexes, sums, 2 * digit * LANES))
                group, max_digit_count = group + 1, max(max_digit_count, digit_count)
                if group % _GROUPS_PER_FLUSH == 0 or group + 1 == len(first_digit):
                    _flush_sums(sums, max_digit_count, unit, margins, origin, segment_size)
