"""Huffman codes for deflate (RFC 1951). A code is an integer: its bits, first one lowest, shifted above its length."""

from functools import cache
from typing import NamedTuple

import numpy as np

from genoscan.core.arrays import Floats, Integers
from genoscan.core.jit import nonallocating_kernel

END_OF_BLOCK = 256
MAX_MATCH_DISTANCE = 8192  # in 32-bit words

_LENGTH_BITS = 6
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_LITERAL_SYMBOL_COUNT, _DISTANCE_SYMBOL_COUNT = 262, 30  # together a multiple of four
_FOUR_BYTE_MATCH = 258
_MAX_CODE_LENGTH = 14  # four literals, or a match, fit one 56-bit write
_MAX_TABLE_CODE_LENGTH = 7
_TABLE_SYMBOL_ORDER = np.array([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])
_MIN_WEIGHT = 0.01  # of a symbol that the sample lacks
_ZLIB_HEADER = 0x0178


class CodeBook(NamedTuple):
    header: Integers  # the codes that start a stream
    literal: Integers  # by byte, then the end of the block
    match: Integers  # of one word, by its distance in words


def _tabulate_distances() -> tuple[Integers, Integers]:
    """For each distance in words, return its symbol and the code of its extra bits."""
    extra_bit_counts = np.repeat([0, *range(14)], 2)
    bases = 1 + np.cumsum(1 << extra_bit_counts) - (1 << extra_bit_counts)
    byte_distance = np.maximum(4 * np.arange(MAX_MATCH_DISTANCE + 1), 1)
    symbol = np.searchsorted(bases, byte_distance, side="right") - 1
    return symbol, _pack_code(byte_distance - bases[symbol], extra_bit_counts[symbol])


def _pack_code(bits: int | Integers, length: int | Integers) -> Integers:
    return np.asarray(bits << _LENGTH_BITS | length)


def concatenate_codes(first: Integers, second: Integers) -> Integers:
    return first + ((second & ~_LENGTH_MASK) << (first & _LENGTH_MASK)) + (second & _LENGTH_MASK)


_DISTANCE_SYMBOLS, _DISTANCE_EXTRA_CODES = _tabulate_distances()


def count_bits(codes: Integers, counts: Integers) -> int:
    return int((codes & _LENGTH_MASK) @ counts)


def _assemble_book(block_header: Integers, literal: Integers, distance: Integers) -> CodeBook:
    match_prefixes = concatenate_codes(literal[_FOUR_BYTE_MATCH], distance)
    match_codes = concatenate_codes(match_prefixes.take(_DISTANCE_SYMBOLS), _DISTANCE_EXTRA_CODES)
    return CodeBook(
        np.append(_pack_code(_ZLIB_HEADER, 16), block_header),
        literal[: END_OF_BLOCK + 1],
        match_codes,
    )


@cache
def get_fixed_book() -> CodeBook:
    """Return deflate's predefined code, which needs no table in the stream."""
    literal = _compute_canonical_codes(np.repeat([8, 9, 7, 8], [144, 112, 24, 8]))
    return _assemble_book(_pack_code(0b011, 3), literal, _compute_canonical_codes(np.full(_DISTANCE_SYMBOL_COUNT, 5)))


def fit_book(literal_counts: Integers, distance_counts: Integers) -> CodeBook:
    """Return a code that suits these counts, indexed as in a CodeBook, and that can still encode any symbol."""
    weights = np.zeros(_LITERAL_SYMBOL_COUNT)
    weights[: END_OF_BLOCK + 1] = literal_counts
    weights[_FOUR_BYTE_MATCH] = distance_counts.sum()
    literal = _fit_codes(weights, _MAX_CODE_LENGTH)
    distance = _fit_codes(np.bincount(_DISTANCE_SYMBOLS, distance_counts, _DISTANCE_SYMBOL_COUNT), _MAX_CODE_LENGTH)
    return _assemble_book(_encode_block_header(np.append(literal, distance) & _LENGTH_MASK), literal, distance)


def _encode_block_header(code_lengths: Integers) -> Integers:
    """Return the header of a final dynamic block. Its table lists `code_lengths` in a Huffman code of their own."""
    table_codes = _fit_codes(np.bincount(code_lengths, minlength=len(_TABLE_SYMBOL_ORDER)), _MAX_TABLE_CODE_LENGTH)
    counts = (_LITERAL_SYMBOL_COUNT - 257) | (_DISTANCE_SYMBOL_COUNT - 1) << 5 | (len(_TABLE_SYMBOL_ORDER) - 4) << 10
    table_code_lengths = _pack_code(table_codes[_TABLE_SYMBOL_ORDER] & _LENGTH_MASK, 3)
    table = table_codes[code_lengths]
    for _ in range(2):  # every block repeats the table, so join it into fewer writes
        table = concatenate_codes(table[::2], table[1::2])
    return np.concatenate(([_pack_code(0b101 | counts << 3, 17)], table_code_lengths, table))


def _fit_codes(counts: Floats | Integers, max_length: int) -> Integers:
    weights, lengths = counts + _MIN_WEIGHT, np.empty(len(counts), np.int64)
    _fill_code_lengths(weights / weights.sum(), max_length, lengths)
    return _compute_canonical_codes(lengths)


def _compute_canonical_codes(lengths: Integers) -> Integers:
    codes = np.empty_like(lengths)
    _fill_canonical_codes(lengths, codes)
    return codes


@nonallocating_kernel
def _fill_code_lengths(probabilities: Floats, max_length: int, lengths: Integers) -> None:
    """Fill `lengths` with a complete prefix code: round each length up, then shorten codes in order of gain.

    Code space is counted in units of one code of `max_length` bits.
    """
    free_space = 1 << max_length
    divisible_space = free_space - len(lengths)  # reserves a unit for every symbol
    for symbol in range(len(lengths)):
        space = 1
        lengths[symbol] = max_length
        while 2 * space <= probabilities[symbol] * divisible_space:
            space *= 2
            lengths[symbol] -= 1
        free_space -= space
    min_gain = 2 / divisible_space
    while free_space:
        min_gain *= 0.95 if min_gain * divisible_space > 0.9 else 0.25  # most symbols' gains lie within a factor of 2
        for symbol in range(len(lengths)):
            space = 1 << (max_length - lengths[symbol])
            if probabilities[symbol] >= min_gain * space and space <= free_space and lengths[symbol] > 1:
                free_space -= space
                lengths[symbol] -= 1


@nonallocating_kernel
def _fill_canonical_codes(lengths: Integers, codes: Integers) -> None:
    code = 0
    for length in range(1, _MAX_CODE_LENGTH + 1):
        for symbol in range(len(lengths)):
            if lengths[symbol] == length:
                reversed_code = 0
                for bit in range(length):
                    reversed_code = reversed_code << 1 | (code >> bit) & 1
                codes[symbol] = reversed_code << _LENGTH_BITS | length
                code += 1
        code <<= 1
