"""Merging changes no rounded value and no hit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.core.scorer import MISSING_INDEX, IndexedScores, passes_threshold
from genoscan.tracks.score_merger import ScoreMerger
from genoscan.tracks.track import ValueTransform
from tests.helpers import generate_dna, write_fasta

# Sixteenths fall on the grids' multiples and on their rounding boundaries.
scores = st.integers(-40, 40).map(lambda numerator: numerator / 16) | st.floats(-3, 3, width=32)


def index_all(table):
    table = np.unique(np.array(table, np.float32))
    return IndexedScores(np.append(np.arange(len(table)), MISSING_INDEX).astype(np.uint16), table)


@settings(max_examples=300)
@given(
    st.lists(scores, max_size=40),
    st.sampled_from([2.0, 0.25, 2**-10, 2**-20]),
    scores,
    st.sampled_from(["higher", "lower", "magnitude"]),
)
def test_score_merger_keeps_rounded_values_and_hits(table, grid, threshold, direction):
    original = index_all(table)
    merged = ScoreMerger(grid, threshold, direction)(original)
    expected, actual = original.decode_scores().values, merged.decode_scores().values
    round_scores = ValueTransform(log_scale=False, grid=grid).transform_scores
    np.testing.assert_array_equal(round_scores(actual), round_scores(expected))
    np.testing.assert_array_equal(*(passes_threshold(values, threshold, direction) for values in (actual, expected)))
    assert (np.diff(merged.value_table) >= 0).all()


def test_score_merger_gives_each_multiple_two_entries():
    merged = ScoreMerger(1.0, 2.0, "higher")(index_all([0.1, 0.2, 0.3, 1.8, 1.9, 2.0, 2.1]))
    assert merged.indexes.tolist() == [0, 0, 0, 4, 4, 5, 5, MISSING_INDEX]
    np.testing.assert_allclose(merged.value_table, [0.1, 0.3, 1, 1, 1.8, 2.1])


@pytest.mark.parametrize("model", ["a-form", "a-form-energy"])
def test_scan_to_bigwig_alone_equals_that_beside_an_exact_output(tmp_path, model):
    genome = write_fasta(tmp_path / "g.fa", {"a": generate_dna(400_000) + "NN" + generate_dna(200_000)})
    options = {"model": model, "chunk_size": 1 << 20}  # large enough for the lookup table
    alone = genoscan.scan(genome, tmp_path / "a.bw", **options)
    beside = genoscan.scan(genome, [tmp_path / "b.bw", tmp_path / "b.parquet"], **options)
    assert (tmp_path / "a.bw").read_bytes() == (tmp_path / "b.bw").read_bytes()
    assert alone["contigs"] == beside["contigs"]
    assert alone["share_above_threshold"] > 0
