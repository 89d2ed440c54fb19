"""Counts of k-mers in evenly spaced intervals, as a row of bytes for each k-mer.

A k-mer adds one at the first interval that holds it and subtracts one after the last; a prefix sum along each row
then gives the counts. The cost therefore does not depend on the intervals' width. `count_by_comparison` finds these
deltas with vector comparisons, at a cost for each counted k-mer; `count_by_scatter` has a fixed, higher cost.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.jit import nonallocating_kernel

VECTOR_LANES = 32  # counts summed at once
COMPARISON_LANES = 128  # deltas found at once
MAX_COMPARISON_STEP = 127  # a delta fits a signed byte
MAX_COMPARISON_SLOTS = 255  # a slot fits a byte, with one more for the other k-mers
_TILE_SIZE = 128  # intervals whose deltas stay in the first-level cache


@intrinsic
def _fill_band(_: Any, deltas: Any, size: Any, floor: Any, band: Any) -> Any:
    """Set band[:size] to `clip(cumsum(deltas) - floor, 0, 255) - 128`. LLVM cannot vectorize a prefix sum itself."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        deltas, band = (context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 3))
        size, floor = arguments[1:3]
        byte_vector, count_vector, shuffle_mask = (
            ir.VectorType(ir.IntType(bits), VECTOR_LANES) for bits in (8, 16, 32)
        )

        def shuffle_lanes(vector: Any, lanes: list[int]) -> Any:  # lane VECTOR_LANES is zero
            return builder.shuffle_vector(vector, count_vector(None), shuffle_mask(lanes))

        def get_pointer(data: Any, offset: Any, vector_type: ir.VectorType) -> Any:
            return builder.bitcast(builder.gep(data, [offset]), vector_type.as_pointer())

        def clamp_lanes(vector: Any, comparison: str, bound: Any) -> Any:
            return builder.select(builder.icmp_unsigned(comparison, vector, bound), bound, vector)

        # Counts start at 1, not 0, so that a floor of -1 is unsigned too.
        floors = shuffle_lanes(builder.insert_element(count_vector(None), floor, size.type(0)), [0] * VECTOR_LANES)
        floors, carry = builder.add(floors, count_vector(1)), cgutils.alloca_once_value(builder, count_vector(1))
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(VECTOR_LANES)) as (offset, _):
            sums = builder.load(get_pointer(deltas, offset, count_vector), align=2)
            for half in (1, 2, 4, 8, 16):  # each upper half gains the total of its lower half
                lower_ends = [(lane & -half) - 1 if lane & half else VECTOR_LANES for lane in range(VECTOR_LANES)]
                sums = builder.add(sums, shuffle_lanes(sums, lower_ends))
            previous = builder.load(carry)
            builder.store(builder.add(shuffle_lanes(sums, [VECTOR_LANES - 1] * VECTOR_LANES), previous), carry)
            excess = builder.sub(clamp_lanes(builder.add(sums, previous), "<", floors), floors)
            clipped = builder.trunc(clamp_lanes(excess, ">", count_vector(255)), byte_vector)
            builder.store(builder.sub(clipped, byte_vector(128)), get_pointer(band, offset, byte_vector), align=1)

    return types.void(deltas, types.int64, types.int16, band), generate_code


@intrinsic
def _compare_slots(_: Any, planes: Any, offsets: Any, phase_count: Any, slot: Any, size: Any, deltas: Any) -> Any:
    """Set deltas[i + 1] to the number of entering minus leaving k-mers in `slot`, for each i below `size`.

    A phase's leaving slot is planes[offsets[2 * phase] + i], and its entering slot planes[offsets[2 * phase + 1] + i].
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        planes, offsets, deltas = (
            context.make_array(signature.args[index])(context, builder, arguments[index]).data for index in (0, 1, 5)
        )
        phase_count, slot, size = arguments[2:5]
        byte_vector, count_vector, shuffle_mask = (
            ir.VectorType(ir.IntType(bits), COMPARISON_LANES) for bits in (8, 16, 32)
        )
        scalar = builder.insert_element(byte_vector(None), builder.trunc(slot, byte_vector.element), size.type(0))
        slots = builder.shuffle_vector(scalar, scalar, shuffle_mask(None))
        total = cgutils.alloca_once(builder, byte_vector)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(COMPARISON_LANES)) as (column, _):
            builder.store(byte_vector(None), total)
            with cgutils.for_range(builder, phase_count) as loop:
                phase_offsets = builder.gep(offsets, [builder.add(loop.index, loop.index)])
                for side, accumulate in enumerate((builder.add, builder.sub)):  # a match is -1
                    offset = builder.load(builder.gep(phase_offsets, [size.type(side)]))
                    pointer = builder.gep(planes, [builder.add(offset, column)])
                    kmer_slots = builder.load(builder.bitcast(pointer, byte_vector.as_pointer()), align=1)
                    matches = builder.sext(builder.icmp_unsigned("==", kmer_slots, slots), byte_vector)
                    builder.store(accumulate(builder.load(total), matches), total)
            target = builder.bitcast(
                builder.gep(deltas, [builder.add(column, size.type(1))]), count_vector.as_pointer()
            )
            builder.store(builder.sext(builder.load(total), count_vector), target, align=2)

    return types.void(planes, offsets, types.int64, types.int64, types.int64, deltas), generate_code


@nonallocating_kernel
def fill_slot_planes(kmers: NDArray[np.uint16], unused_bits: int, kmer_slots: Bytes, planes: Bytes) -> None:
    """Set planes[i % step, i // step] to `kmer_slots[kmers[i] >> unused_bits]`. planes is (step, columns)."""
    step, shift = Index(len(planes)), Index(unused_bits)
    for phase in range(step):
        for column in range((Index(len(kmers)) + step - phase - Index(1)) // step):
            planes[phase, column] = kmer_slots[kmers[column * step + phase] >> shift]


@nonallocating_kernel
def count_by_comparison(
    planes: Bytes,
    offsets: Integers,
    first_counts: Integers,
    interval_count: int,
    deltas: NDArray[np.uint16],
    band_slots: Integers,
    floors: Integers,
    bands: NDArray[np.int8],
) -> None:
    """Fill `bands` like `count_by_scatter`, from `planes`. See `_compare_slots` for `offsets`.

    first_counts[slot] is the count in interval 0. `deltas` is a buffer. It and the rows of `planes` extend
    COMPARISON_LANES beyond the last interval.
    """
    for band in range(len(band_slots)):
        slot = band_slots[band]
        deltas[0] = first_counts[slot]
        _compare_slots(planes, offsets, len(offsets) >> 1, slot, interval_count - 1, deltas)  # type: ignore[call-arg]
        _fill_band(deltas, interval_count, np.int16(floors[band]), bands[band])


@nonallocating_kernel
def count_by_scatter(
    kmers: NDArray[np.uint16],
    unused_bits: int,
    row_offsets: NDArray[np.uint32],
    kmer_count: int,
    step: int,
    interval_count: int,
    deltas: NDArray[np.uint16],
    band_slots: Integers,
    floors: Integers,
    bands: NDArray[np.int8],
) -> None:
    """Set bands[b, i] to `clip(count - floors[b], 0, 255) - 128`, for the count of band_slots[b] in interval i.

    Interval i holds kmers[i * step :][:kmer_count]. `deltas` has a row for each slot, which is zero between calls, and
    a last row for the k-mers that no band counts; a k-mer's row begins at row_offsets[kmer >> unused_bits].
    `band_slots` ascends. The rows of `deltas` and `bands` hold `interval_count` rounded up to VECTOR_LANES.
    """
    cells, shift, stride = deltas.reshape(deltas.size), Index(unused_bits), Index(step)
    for position in range(kmer_count):
        cells[row_offsets[kmers[position] >> shift]] += 1
    # With the phase in the outer loop, no addition depends on the previous one.
    for first in range(1, interval_count, _TILE_SIZE):
        for phase in range(min(step, kmer_count)):
            leaving = Index((first - 1) * step + phase)
            entering = leaving + Index(max(kmer_count, step))
            for interval in range(Index(first), Index(min(first + _TILE_SIZE, interval_count))):
                cells[row_offsets[kmers[leaving] >> shift] + interval] -= 1
                cells[row_offsets[kmers[entering] >> shift] + interval] += 1
                leaving += stride
                entering += stride
    size = (interval_count + VECTOR_LANES - 1) // VECTOR_LANES * VECTOR_LANES
    for band in range(len(band_slots)):
        row = deltas[band_slots[band]]
        _fill_band(row, size, np.int16(floors[band]), bands[band])  # type: ignore[call-arg]
        if band + 1 == len(band_slots) or band_slots[band + 1] != band_slots[band]:
            for interval in range(size):
                row[interval] = 0
