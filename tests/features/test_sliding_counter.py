import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan.core.alphabet import encode_sequence
from genoscan.features.counting import index_kmers
from genoscan.features.kmers import format_kmer
from genoscan.features.sliding_counter import SlidingCounter, find_count_sources
from tests.features.naive import count_naive_features
from tests.helpers import generate_dna

WINDOW, WINDOW_COUNT, STRIDE = 400, 140, 1024


@pytest.mark.parametrize(("k", "kmer_count"), [(1, 4), (4, 255), (4, 256)], ids=["few", "comparison", "scatter"])
@settings(max_examples=8)
@given(step=st.sampled_from([1, 3, 10, 127, 128, 450]), start=st.integers(0, 20), width=st.integers(4, 380))
def test_sliding_counter_equals_naive_counts(k, kmer_count, step, start, width):
    sequence = generate_dna(WINDOW + (WINDOW_COUNT - 1) * step)
    sequence = sequence[:500] + "A" * len(sequence[500:1500]) + sequence[1500:]  # the largest counts and deltas
    zones = [(start, start + width), (20, 20 + width)]
    columns = np.array([(k, False, *zone, kmer) for zone in zones for kmer in range(kmer_count)])
    sources = find_count_sources(columns, step)
    floors = np.arange(len(sources.kmer)) % 3 - 1
    counter = SlidingCounter(sources, np.arange(len(floors)), floors, WINDOW, step, STRIDE)
    kmers, bands = np.empty(len(sequence), np.uint16), np.zeros((len(floors), STRIDE), np.int8)
    index_kmers(encode_sequence(sequence), 5, kmers)
    counter.fill_bands(kmers, 5, WINDOW_COUNT, counter.create_buffers(), bands)

    blocks = [{"kmers": [format_kmer(kmer, k) for kmer in range(kmer_count)], "zone": zone} for zone in zones]
    for index in *range(0, WINDOW_COUNT, 9), WINDOW_COUNT - 1:
        counts = count_naive_features(blocks, sequence[index * step :][:WINDOW])
        expected = np.clip(counts - floors[sources.column_source], 0, 255) - 128
        np.testing.assert_array_equal(bands[sources.column_source, sources.column_shift + index], expected)
