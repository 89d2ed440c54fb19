"""zlib streams for bigWig blocks, encoded one 32-bit word at a time.

A general compressor spends most of a scan searching bytes for matches. A track consists of whole floats with few
distinct values, so one hash lookup per word finds the matches that matter. Rounded values are mostly zero bytes: where
Huffman coding alone does nearly as well, each value index maps straight to the joined codes of its four bytes.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numba import void
from numba.extending import intrinsic
from numpy.typing import NDArray

from genoscan.core.arrays import Bytes, Integers
from genoscan.core.buffers import allocate_pooled_array
from genoscan.core.jit import nonallocating_kernel, subroutine
from genoscan.core.scorer import ValueIndexes
from genoscan.formats.bigwig.huffman import (
    MAX_MATCH_DISTANCE,
    CodeBook,
    concatenate_codes,
    count_bits,
    fit_book,
    get_fixed_book,
)

Words = NDArray[np.uint32]
Longs = NDArray[np.uint64]
# The number of bits written, and the last 64 of them, with the newest at the top.
BitState = tuple[np.uint64, np.uint64]

MAX_BLOCK_WORDS = MAX_MATCH_DISTANCE  # any earlier word of a block can be matched

_END_OF_BLOCK = 256
_HASH_BITS = 13
_SAMPLE_WORDS = 16_384
_MIN_WORDS_FOR_FITTED_BOOK = 160  # in a block; a shorter one does not amortize the table
_MIN_WORDS_FOR_VALUE_CODES = 1 << 17  # in a chunk
_MAX_VALUE_CODE_GROWTH = 1.3  # the size relative to that with matches
_MAX_WRITE_BITS = 56
_MAX_BLOCK_OVERHEAD = 280  # bytes: the header with its table, the end of the block and the checksum
_ADLER_MODULUS = 65_521
_TERM_FIELD_BITS = 36  # holds the sum of a block's running byte sums
_BYTE_TERMS = np.arange(4)[:, None] << _TERM_FIELD_BITS | 1
_ALTERNATE_BYTES = np.uint32(0x00FF00FF)
_NO_INDEXES = np.empty(0, np.uint16)

u32, u64 = np.uint32, np.uint64


class BlockSource(NamedTuple):
    """Block i is `headers[i]`, then `size[i]` items from `first[i]`. With `indexes`, item j is `words[indexes[j]]`."""

    headers: Words  # (blocks, header words)
    first: Integers
    size: Integers
    words: Words
    indexes: ValueIndexes = _NO_INDEXES


class ValueCodes(NamedTuple):
    """For each value index, what writing the four bytes of its word adds to the stream."""

    bits: Longs  # at the top of the integer
    lengths: Bytes
    checksum_terms: Longs  # the sum of the bytes, and above it their sum weighted by offset


_NO_VALUE_CODES = ValueCodes(np.empty(0, u64), np.empty(0, np.uint8), np.empty(0, u64))


class CompressedBlocks(NamedTuple):
    data: Bytes
    sizes: Integers  # of each block in `data`


def deflate_blocks(source: BlockSource, pool_name: str) -> CompressedBlocks:
    """Compress each block, of at most MAX_BLOCK_WORDS words, as a zlib stream of its own.

    The output comes from the buffer pool `pool_name`, which sources of similar size should share.
    """
    word_count = source.headers.size + int(source.size.sum())
    assert word_count < 1 << 31  # serial numbers must not carry into the words above them
    block = np.empty(MAX_BLOCK_WORDS, np.uint32)
    book, uses_value_codes = _select_book(source, word_count, block)
    value_codes = _tabulate_value_codes(source.words, book) if uses_value_codes else _NO_VALUE_CODES
    can_pair = 2 * int(value_codes.lengths.max(initial=0)) <= _MAX_WRITE_BITS
    sizes = np.empty(len(source.size), np.int64)
    max_size = word_count * _MAX_WRITE_BITS // 8 + len(sizes) * _MAX_BLOCK_OVERHEAD + 8
    output = allocate_pooled_array(pool_name, max_size, np.uint8)
    history = np.zeros(1 << _HASH_BITS, np.uint64)
    _write_blocks(source, get_fixed_book(), book, value_codes, can_pair, block, history, output, sizes)
    return CompressedBlocks(output[: sizes.sum()], sizes)


def _select_book(source: BlockSource, word_count: int, block: Words) -> tuple[CodeBook, bool]:
    """Fit a code book to a sample of the blocks. Also return whether to write value codes instead of matches."""
    if source.headers.shape[1] + source.size.max(initial=0) < _MIN_WORDS_FOR_FITTED_BOOK:
        return get_fixed_book(), False
    all_bytes, unmatched_bytes = np.zeros((2, _END_OF_BLOCK + 1), np.int64)
    distances = np.zeros(MAX_BLOCK_WORDS + 1, np.int64)
    history = np.zeros(1 << _HASH_BITS, np.uint64)
    _count_symbols(source, word_count // _SAMPLE_WORDS | 1, block, history, all_bytes, unmatched_bytes, distances)
    match_book = fit_book(unmatched_bytes, distances)
    if len(source.indexes) and word_count >= _MIN_WORDS_FOR_VALUE_CODES:
        literal_book = fit_book(all_bytes, np.zeros_like(distances))
        match_bits = count_bits(match_book.literal, unmatched_bytes) + count_bits(match_book.match, distances)
        if count_bits(literal_book.literal, all_bytes) <= _MAX_VALUE_CODE_GROWTH * match_bits:
            return literal_book, True
    return match_book, False


def _tabulate_value_codes(words: Words, book: CodeBook) -> ValueCodes:
    word_bytes = words.view(np.uint8).reshape(-1, 4).T.astype(np.int64, order="C")
    codes = reduce(concatenate_codes, book.literal.take(word_bytes))
    lengths = codes & 63
    terms = (word_bytes * _BYTE_TERMS).sum(axis=0)
    return ValueCodes((codes >> 6 << 64 - lengths).view(u64), lengths.astype(np.uint8), terms.view(u64))


@subroutine
def _load_block(source: BlockSource, row: int, item_count: int, block: Words) -> int:
    """Copy the header and the first `item_count` items of block `row` to `block`, and return their word count."""
    header_size = source.headers.shape[1]
    for column in range(header_size):
        block[column] = source.headers[row, column]
    words, indexes, first = source.words, source.indexes, u64(source.first[row])
    for item in range(u64(item_count)):
        offset = first + u64(item)
        block[u64(header_size) + u64(item)] = words[indexes[offset]] if len(indexes) else words[offset]
    return header_size + item_count


@subroutine
def _find_match(word: np.uint32, serial: np.uint64, history: Longs) -> np.uint64:
    """Return the distance to the last occurrence of `word`, or a huge number. An entry is a word above its serial."""
    slot = u64(u32(word * u32(0x9E3779B1))) >> u64(32 - _HASH_BITS)
    entry, previous_entry = u64(word) << u64(32) | serial, history[slot]
    history[slot] = entry
    return entry - previous_entry


@nonallocating_kernel
def _count_symbols(
    source: BlockSource,
    stride: int,
    block: Words,
    history: Longs,
    all_bytes: Integers,
    unmatched_bytes: Integers,
    distances: Integers,
) -> None:
    """Count the bytes and match distances of every `stride`-th block."""
    serial = u64(0)
    for row in range(0, len(source.size), stride):
        words = block[: _load_block(source, row, source.size[row], block)]
        for offset in range(u64(len(words))):
            serial += u64(1)
            distance = _find_match(words[offset], serial, history)
            if distance <= offset:
                distances[distance] += 1
            for shift in range(0, 32, 8):
                byte = u64(words[offset] >> shift & 255)
                all_bytes[byte] += 1
                unmatched_bytes[byte] += distance > offset
        all_bytes[_END_OF_BLOCK] += 1
        unmatched_bytes[_END_OF_BLOCK] += 1


@intrinsic
def _store_unaligned(typing_context: Any, array: Any, offset: Any, value: Any) -> Any:
    """Store a 64-bit `value` at any `offset` of a contiguous byte array."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), arguments[2].type.as_pointer())
        builder.store(arguments[2], pointer, align=1)

    return void(array, offset, value), generate_code


@subroutine
def _write_bits(output: Bytes, state: BitState, top_bits: np.uint64, length: np.uint64) -> BitState:
    """Write the highest `length` bits of `top_bits`, whose others are 0."""
    offset = state[0] >> u64(3)
    position, recent_bits = state[0] + length, state[1] >> length | top_bits
    # All eight bytes are stored, so that no branch is needed.
    _store_unaligned(output, offset, recent_bits >> (offset * u64(8) - position & u64(63)))  # type: ignore[call-arg]
    return position, recent_bits


@subroutine
def _write_code(output: Bytes, state: BitState, code: int) -> BitState:
    return _write_bits(output, state, u64(code) >> u64(6) << (u64(-code) & u64(63)), u64(code) & u64(63))


@subroutine
def _encode_literals(word: np.uint32, literal: Integers) -> int:
    """Return the codes of the four bytes of `word`, joined into one."""
    bits = length = 0
    for shift in range(0, 32, 8):
        code = literal[u64(word >> shift & 255)]
        bits |= code >> 6 << length
        length += code & 63
    return bits << 6 | length


@subroutine
def _write_values(
    output: Bytes,
    state: BitState,
    indexes: ValueIndexes,
    value_codes: ValueCodes,
    can_pair: bool,
    low: np.int64,
    high: np.int64,
) -> tuple[BitState, np.int64, np.int64]:
    """Write the code of each value, and extend the checksum's sums `low` and `high` by its bytes."""
    bits, lengths, terms = value_codes
    term_sum = prefix_sum = u64(0)
    paired_count = u64(len(indexes) & ~1 if can_pair else 0)
    for pair in range(paired_count >> u64(1)):  # two values share a write
        first, second = indexes[pair + pair], indexes[pair + pair + u64(1)]
        second_length = u64(lengths[second])
        state = _write_bits(output, state, bits[first] >> second_length | bits[second], second_length + lengths[first])
        term_sum += terms[first]
        prefix_sum += term_sum
        term_sum += terms[second]
        prefix_sum += term_sum
    for item in range(paired_count, u64(len(indexes))):
        index = indexes[item]
        state = _write_bits(output, state, bits[index], u64(lengths[index]))
        term_sum += terms[index]
        prefix_sum += term_sum
    field_mask = u64((1 << _TERM_FIELD_BITS) - 1)
    weighted_sum = np.int64(term_sum >> u64(_TERM_FIELD_BITS))
    high += 4 * (len(indexes) * low + np.int64(prefix_sum & field_mask)) - weighted_sum
    return state, low + np.int64(term_sum & field_mask), high


@subroutine
def _compute_adler_sums(block: Words) -> tuple[np.int64, np.int64]:
    """Return the two sums of zlib's checksum, over groups short enough for two byte sums to share a 32-bit lane."""
    low, high = np.int64(1), np.int64(4 * len(block))
    for start in range(0, len(block), 256):
        group = block[start : start + 256]
        even_sums = odd_sums = weighted_sum = u32(0)
        for offset in range(len(group)):
            even = u32(group[offset] & _ALTERNATE_BYTES)
            odd = u32(u32(group[offset] >> u32(8)) & _ALTERNATE_BYTES)
            byte_sum = u32(u32(u32(even + odd) * u32(0x10001)) >> u32(16))
            even_sums, odd_sums = u32(even_sums + even), u32(odd_sums + odd)
            weighted_sum = u32(weighted_sum + u32(byte_sum * u32(offset)))
        sum0, sum2 = np.int64(even_sums) & 0xFFFF, np.int64(even_sums) >> 16
        sum1, sum3 = np.int64(odd_sums) & 0xFFFF, np.int64(odd_sums) >> 16
        total = sum0 + sum1 + sum2 + sum3
        low += total
        high += 4 * ((len(block) - start) * total - np.int64(weighted_sum)) - sum1 - 2 * sum2 - 3 * sum3
    return low, high


@nonallocating_kernel
def _write_blocks(
    source: BlockSource,
    fixed_book: CodeBook,
    fitted_book: CodeBook,
    value_codes: ValueCodes,
    can_pair: bool,
    block: Words,
    history: Longs,
    output: Bytes,
    sizes: Integers,
) -> None:
    """Write every block to `output` and its size to `sizes`. `value_codes` is used unless it is empty."""
    header_size = source.headers.shape[1]
    state, serial = (u64(0), u64(0)), u64(0)
    for row in range(len(sizes)):
        block_start, size = state[0], source.size[row]
        is_long = header_size + size >= _MIN_WORDS_FOR_FITTED_BOOK
        book = fitted_book if is_long else fixed_book
        for code in book.header:
            state = _write_code(output, state, code)
        coded_count = size if is_long and len(value_codes.bits) else 0
        words = block[: _load_block(source, row, size - coded_count, block)]
        literal, match = book.literal, book.match
        for offset in range(u64(len(words))):
            serial += u64(1)
            distance = _find_match(words[offset], serial, history)
            code = match[distance] if distance <= offset else _encode_literals(words[offset], literal)
            state = _write_code(output, state, code)
        indexes = source.indexes[source.first[row] : source.first[row] + coded_count]
        low, high = _compute_adler_sums(words)
        state, low, high = _write_values(output, state, indexes, value_codes, can_pair, low, high)
        state = _write_code(output, state, literal[_END_OF_BLOCK])
        checksum = u64(high) % u64(_ADLER_MODULUS) << u64(16) | u64(low) % u64(_ADLER_MODULUS)
        big_endian = u64(0)
        for byte in range(u64(4)):
            big_endian |= (checksum >> u64(8) * byte & u64(255)) << u64(56) - u64(8) * byte
        state = _write_bits(output, state, big_endian, u64(32) + (u64(0) - state[0] & u64(7)))  # from a byte boundary
        sizes[row] = state[0] - block_start >> u64(3)
