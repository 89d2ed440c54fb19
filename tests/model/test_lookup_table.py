"""The lookup table and the bitmap filter against a direct evaluation of each window."""

import pickle
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import genoscan
from genoscan.core.alphabet import encode_sequence
from genoscan.core.scorer import ScorerSpec, Scores
from genoscan.model.bitmap_filter import BitmapFilter
from genoscan.model.lookup_table import add_lookup_table
from genoscan.model.window_kernels import look_up_windows
from tests.helpers import generate_dna, write_fasta
from tests.toy import Toy


def compute_kmers(codes, window, step):
    return sliding_window_view(codes & 3, window)[::step] @ 4 ** np.arange(window)[::-1]


@dataclass
class ModuloScorer:
    """Scores a window by its k-mer modulo `modulus`. A remainder of 1 has no score."""

    modulus: int
    spec: ScorerSpec

    def score(self, codes):
        window, step = self.spec.window, self.spec.step
        values = (compute_kmers(codes, window, step) % self.modulus).astype(np.float32)
        values[(values == 1) | (sliding_window_view(codes, window)[::step].max(axis=1) > 3)] = np.nan
        return Scores(values)


@pytest.mark.parametrize("step", [1, 2, 7, 4096, 5000])
@pytest.mark.parametrize("window", [1, 4, 9, 12])
def test_look_up_windows_reads_each_kmer(window, step):
    codes = encode_sequence(generate_dna(13_000))
    expected = compute_kmers(codes, window, step)
    actual = np.empty(len(expected), np.float32)
    look_up_windows(codes, window, step, np.arange(4**window, dtype=np.float32), actual)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("window", "step", "modulus"), [(1, 1, 3), (5, 3, 50), (9, 1, 65_535), (9, 1, 65_537)])
def test_lookup_table_changes_no_score(window, step, modulus):
    spec = replace(Toy().spec, window=window, step=step)
    scorer = pickle.loads(pickle.dumps(add_lookup_table(spec, partial(ModuloScorer, modulus))))
    codes = encode_sequence("NA" + generate_dna(140_000) + "NNACGN" + generate_dna(300) + "N")
    expected = ModuloScorer(modulus, spec).score(codes).values
    indexed = scorer.compute_value_indexes(codes)
    np.testing.assert_array_equal(scorer.score(codes).values, expected)
    assert (indexed is None) == (modulus > 65_535)
    if indexed:
        assert (np.diff(indexed.value_table) > 0).all()
        np.testing.assert_array_equal(indexed.decode_scores().values, expected)
    assert scorer.create_threshold_filter(0, "higher", len(codes)) is None  # it could not count the missing scores


@given(
    st.integers(1, 5), st.sampled_from(["higher", "lower", "magnitude"]), st.text("ACGTACGTN", max_size=60), st.data()
)
def test_bitmap_filter_equals_reference(window, direction, flank, data):
    sequence = flank + generate_dna(data.draw(st.sampled_from([5, 256, 600]))) + flank
    table = np.random.default_rng(window).normal(size=4**window).astype(np.float32)
    edges = sorted(data.draw(st.lists(st.integers(0, len(sequence) - window + 1), min_size=4, max_size=4)))
    first, end = np.array(edges[::2]), np.array(edges[1::2])
    digits = sequence.translate(str.maketrans("ACGT", "0123"))
    scores = {
        offset: table[int(digits[offset : offset + window], 4)]
        for offset in [*range(first[0], end[0]), *range(first[1], end[1])]
        if "N" not in digits[offset : offset + window]
    }
    is_hit = {"higher": lambda x: x >= 0.5, "lower": lambda x: x <= 0.5, "magnitude": lambda x: abs(x) >= 0.5}[
        direction
    ]
    hits = BitmapFilter(window, table, 0.5, direction)(encode_sequence(sequence), first, end - first)
    assert list(zip(hits.offsets, hits.values, strict=True)) == [pair for pair in scores.items() if is_hit(pair[1])]
    assert hits.scored_counts.sum() == len(scores)


@pytest.mark.parametrize("window", [2, 20])
def test_kmer_table_keeps_tiny_values_beside_large_ones(tmp_path, window):
    table = tmp_path / "values.tsv"
    table.write_text("kmer\tvalue\nA\t3e-15\nC\t1e6\nG\t-1e6\nT\t0.1\n")
    sequences = {"tiny": "A" * window, "cancelled": "CG" + "A" * (window - 2), "large": "C" * window}
    genome = write_fasta(tmp_path / "g.fa", sequences)
    genoscan.scan(genome, tmp_path / "t.bedgraph", model=table, window=window, step=1, exact=True)
    actual = [float(line.split()[3]) for line in (tmp_path / "t.bedgraph").read_text().splitlines()]
    np.testing.assert_allclose(actual, [3e-15, 3e-15 * (window - 2) / window, 1e6], rtol=1e-7)


def test_value_indexes_do_not_depend_on_earlier_chunks():
    scorer = genoscan.load_model("a-form").scorer()
    short_codes = encode_sequence(generate_dna(1000))
    assert scorer.compute_value_indexes(short_codes) is None
    assert scorer.compute_value_indexes(np.tile(short_codes, 600)) is not None
    assert scorer.compute_value_indexes(short_codes) is None
