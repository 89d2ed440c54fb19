"""zlib is the reference for the word-wise compressor."""

import zlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.core.arrays import compute_offsets
from genoscan.formats.bigwig.deflate import MAX_BLOCK_WORDS, BlockSource, deflate_blocks


def check_round_trip(blocks, header_size=0, is_indexed=False):
    """Return the compressed size."""
    blocks = [np.asarray(block, np.uint32) for block in blocks]
    offsets = compute_offsets(np.array(list(map(len, blocks))))
    headers = np.array([block[:header_size] for block in blocks])
    items = (np.concatenate(blocks),)
    if is_indexed:
        table, indexes = np.unique(items[0], return_inverse=True)
        items = table, indexes.astype(np.uint16)
    source = BlockSource(headers, offsets[:-1] + header_size, np.diff(offsets) - header_size, *items)
    data, sizes = deflate_blocks(source, "test")
    for block, (start, end) in zip(blocks, pairwise(compute_offsets(sizes)), strict=True):
        inflater = zlib.decompressobj()
        assert inflater.decompress(data[start:end]) == block.tobytes()
        assert inflater.eof and not inflater.unused_data
    return len(data)


def generate_block(seed, size, value_count, period):
    generator = np.random.default_rng(seed)
    return np.resize(generator.choice(generator.integers(1 << 32, size=value_count), period), size)


def generate_rounded_track(block_count):
    walk = np.convolve(np.random.default_rng(0).normal(size=block_count * MAX_BLOCK_WORDS), np.ones(9) / 2, "same")
    return (np.rint(1024 / (1 + np.exp(-walk))) / 1024).astype(np.float32).view(np.uint32).reshape(block_count, -1)


blocks = st.builds(
    generate_block,
    st.integers(0, 1000),
    st.integers(1, 300) | st.integers(1, MAX_BLOCK_WORDS) | st.just(MAX_BLOCK_WORDS),
    st.sampled_from([1, 2, 30, 1000, 100_000]),
    st.sampled_from([1, 3, 65, 5000, MAX_BLOCK_WORDS - 1, MAX_BLOCK_WORDS]),
)


@given(st.lists(blocks, min_size=1, max_size=7), st.integers(0, 1), st.booleans())
def test_deflate_blocks_round_trips(blocks, header_size, is_indexed):
    check_round_trip(blocks, header_size, is_indexed)


@pytest.mark.parametrize("word", [0, 0xFFFFFFFF])
def test_deflate_blocks_encodes_words_outside_the_sample(word):
    """The code is fitted to a sample. Noise in the other blocks gets its longest codes, and must still fit."""
    noise = np.random.default_rng(0).integers(1 << 32, size=MAX_BLOCK_WORDS)
    check_round_trip([np.full(MAX_BLOCK_WORDS, word), *[noise] * 4])


@pytest.mark.parametrize("has_long_codes", [False, True])
def test_value_codes_round_trip_at_every_length_and_alignment(has_long_codes):
    track = generate_rounded_track(24)
    if has_long_codes:  # noise in blocks that are not sampled
        track[1:3, ::3] = np.random.default_rng(0).integers(1 << 32, size=track[1:3, ::3].shape)
    blocks = [*track, *(track[1, :size] for size in (7, 159, *range(160, 170)))]
    # The sizes differ only if value codes replaced the matches.
    assert check_round_trip(blocks, 6, is_indexed=True) != check_round_trip(blocks, 6)


def test_deflate_blocks_is_no_larger_than_zlib_level_1_on_a_rounded_track():
    track = generate_rounded_track(8)
    assert check_round_trip(track) <= sum(len(zlib.compress(block, 1)) for block in track)
