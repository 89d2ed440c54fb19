"""Zoom records: summaries of the values in bins of increasing width."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Index, Integers, compute_offsets, concatenate_ranges
from genoscan.core.jit import nonallocating_kernel, reducing_kernel, subroutine
from genoscan.formats.bigwig.deflate import BlockSource, Words, deflate_blocks
from genoscan.formats.bigwig.indexes import Blocks, index_blocks
from genoscan.tracks.track import Track

# (records, 8), columns as in the file. float64 holds any position exactly, and keeps sums of sums precise.
Records = NDArray[np.float64]
CONTIG, START, END, BASES, MINIMUM, MAXIMUM, SUM, SQUARES = range(8)
_COLUMN_COUNT = 8

LEVEL_RATIO = 4
RECORDS_PER_BLOCK = 512
_FINEST_BIN_ITEMS = 256  # a finer first level would cost more than it saves a browser
_MAX_LEVEL_COUNT = 10
_MAX_PROGRESSION_TERM = 4095  # the sum of squares of a finest bin fits 32 bits

u32 = np.uint32


def compute_reductions(step: int, max_contig_length: int) -> list[int]:
    """Return the bin width of each level. There is always one level, because IGV needs it."""
    widths = [min(_FINEST_BIN_ITEMS * step, (1 << 31) - 1)]
    while len(widths) < _MAX_LEVEL_COUNT and widths[-1] < max_contig_length and widths[-1] * LEVEL_RATIO < 1 << 31:
        widths.append(widths[-1] * LEVEL_RATIO)
    return widths


class _Progression(NamedTuple):
    """Value index i stands for `(first_multiple + (i >> shift)) * grid`, so sums need no table."""

    first_multiple: float
    shift: int
    grid: float


def _find_progression(table: NDArray[np.float32], grid: float | None) -> _Progression | None:
    if grid is None or not len(table):
        return None
    multiples = np.divide(table, grid, dtype=np.float64)
    for shift in (0, 1):
        terms = np.arange(len(table)) >> shift
        if terms[-1] <= _MAX_PROGRESSION_TERM and np.array_equal(multiples, multiples[0] + terms):
            return _Progression(float(multiples[0]), shift, float(grid))
    return None


def summarize_track(track: Track, reduction: int, grid: float | None) -> Records:
    """Return a record for each bin of `reduction` bases. A value belongs wholly to the bin in which it starts."""
    start, span = track.get_display_intervals()
    records = np.empty((int((track.size * track.step // reduction + 2).sum()), _COLUMN_COUNT))
    arguments = track.contig, start, track.first, track.size, span, track.step, reduction, records
    if track.value_table is None:
        count = _summarize_runs(track.values, track.values, None, None, *arguments)
    elif progression := _find_progression(track.value_table, grid):
        count = _summarize_runs(track.values, None, None, progression, *arguments)
    else:
        count = _summarize_runs(track.values, None, track.value_table.astype(np.float64), None, *arguments)
    return fold_records(records[:count], reduction)


@subroutine
def _flip_negative(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer that sorts like the float, and back. LLVM vectorizes only integer extremes."""
    return np.int32(bits ^ np.int32(np.int32(bits >> 31) & 0x7FFFFFFF))


@reducing_kernel
def _summarize_floats(values: NDArray[np.float32]) -> tuple[float, float, float, float]:
    """Return the minimum, maximum, sum and sum of squares."""
    low, high = np.int32(0x7FFFFFFF), np.int32(-0x80000000)
    total = squares = 0.0
    for item in range(len(values)):
        key, value = _flip_negative(np.float32(values[item]).view(np.int32)), np.float64(values[item])
        low, high = min(low, key), max(high, key)
        total += value
        squares += value * value
    minimum, maximum = np.int32(_flip_negative(low)).view(np.float32), np.int32(_flip_negative(high)).view(np.float32)
    return np.float64(minimum), np.float64(maximum), total, squares


@reducing_kernel
def _summarize_runs(
    values: NDArray,
    floats: NDArray[np.float32] | None,
    table: Floats | None,
    progression: _Progression | None,
    contig: Integers,
    start: Integers,
    first: Integers,
    size: Integers,
    span: Integers,
    step: int,
    reduction: int,
    records: Records,
) -> int:
    """Fill a record for each run's part of each bin, and return their count.

    `values` are the same array as `floats`, or indexes into the ascending `table` or into `progression`. Numba compiles
    only the branches whose argument is not None.
    """
    row = 0
    for run in range(len(size)):
        item = np.int64(0)
        while item < size[run]:
            position = start[run] + item * step
            count = np.int64((Index(reduction - 1) - Index(position) % Index(reduction)) // Index(step)) + 1
            count = size[run] - item if size[run] - item < count else count
            part = values[first[run] + item : first[run] + item + count]
            minimum = maximum = total = squares = 0.0
            if floats is not None:
                minimum, maximum, total, squares = _summarize_floats(part)
            low = high = part[0]
            if floats is None:
                for offset in range(Index(count)):
                    low = part[offset] if part[offset] < low else low
                    high = part[offset] if part[offset] > high else high
            if table is not None:
                minimum, maximum = table[low], table[high]
                for offset in range(Index(count)):
                    value = table[part[offset]]
                    total += value
                    squares += value * value
            if progression is not None:
                origin, shift, grid = progression
                minimum, maximum = (origin + (low >> shift)) * grid, (origin + (high >> shift)) * grid
                term_sum = square_sum = u32(0)
                for offset in range(Index(count)):
                    term = u32(u32(part[offset]) >> u32(shift & 1))
                    term_sum, square_sum = u32(term_sum + term), u32(square_sum + u32(term * term))
                total = (count * origin + term_sum) * grid
                squares = ((count * origin + 2.0 * term_sum) * origin + square_sum) * grid * grid
            record = records[row]
            record[CONTIG], record[START] = contig[run], position
            record[END], record[BASES] = position + (count - 1) * step + span[run], count * span[run]
            record[MINIMUM], record[MAXIMUM] = minimum, maximum
            record[SUM], record[SQUARES] = total * span[run], squares * span[run]
            row += 1
            item += count
    return row


def fold_records(records: Records, reduction: int) -> Records:
    """Merge the records that start in the same bin of `reduction` bases."""
    folded = np.empty(records.shape)
    return folded[: _fill_folded_records(records, reduction, folded)]


@nonallocating_kernel
def _fill_folded_records(records: Records, reduction: int, folded: Records) -> int:
    row, bin_end = -1, np.int64(0)
    for source_row in range(len(records)):
        record = records[source_row]
        if row < 0 or record[CONTIG] != folded[row, CONTIG] or record[START] >= bin_end:
            row += 1
            bin_end = (np.int64(record[START]) // reduction + 1) * reduction
            for column in range(_COLUMN_COUNT):
                folded[row, column] = record[column]
        else:
            merged = folded[row]
            merged[END] = record[END]
            merged[MINIMUM] = record[MINIMUM] if record[MINIMUM] < merged[MINIMUM] else merged[MINIMUM]
            merged[MAXIMUM] = record[MAXIMUM] if record[MAXIMUM] > merged[MAXIMUM] else merged[MAXIMUM]
            merged[BASES] += record[BASES]
            merged[SUM] += record[SUM]
            merged[SQUARES] += record[SQUARES]
    return row + 1


def encode_records(records: Records) -> Words:
    """Return `records` as the file holds them: four integers and four floats."""
    with np.errstate(over="ignore"):  # a sum of squares may exceed float32
        words = records.astype(np.float32).view(np.uint32)
    for column in range(MINIMUM):  # faster than one assignment, whose inner loop would have four items
        words[:, column] = records[:, column]
    return words


def compress_levels(levels: list[Records]) -> list[Blocks]:
    """Compress each level's records. The levels share one code book, which costs more to fit than to apply."""
    level_offsets = compute_offsets(np.array([len(level) for level in levels]))
    words = np.concatenate(list(map(encode_records, levels)))
    block_counts = -(-np.diff(level_offsets) // RECORDS_PER_BLOCK)
    first_rows = concatenate_ranges(level_offsets[:-1], block_counts, RECORDS_PER_BLOCK)
    row_counts = np.diff(first_rows, append=len(words))
    first, last = words[first_rows], words[first_rows + row_counts - 1]
    no_headers = np.empty((len(first_rows), 0), np.uint32)
    source = BlockSource(no_headers, first_rows * _COLUMN_COUNT, row_counts * _COLUMN_COUNT, words.ravel())
    data, sizes = deflate_blocks(source, "zoom blocks")
    bounds = first[:, CONTIG], first[:, START], last[:, CONTIG], last[:, END]
    byte_offsets = compute_offsets(sizes)
    return [
        index_blocks(
            data[byte_offsets[start] : byte_offsets[end]], sizes[start:end], *(bound[start:end] for bound in bounds)
        )
        for start, end in pairwise(compute_offsets(block_counts))
    ]
