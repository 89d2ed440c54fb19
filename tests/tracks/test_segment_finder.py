"""A model's segments as sites, against naive references and against `scan`."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.core.alphabet import encode_sequence
from genoscan.engine.features import select_features
from tests import toy as toys
from tests.helpers import EXAMPLE_GENOME, write_fasta
from tests.structures.sequences import generate_repeat_rich_dna


@settings(max_examples=80)
@given(
    toy=toys.toys_of_any_span,
    contigs=toys.genomes,
    chunk_size=toys.chunk_sizes,
    threshold=st.sampled_from([0.1, 0.5, 0.8]),
    min_length=st.sampled_from([0, 6, 15]),
    max_gap=st.sampled_from([0, 0, 1, 9]),
)
def test_segment_finder_equals_naive_reference(
    make_directory, toy, contigs, chunk_size, threshold, min_length, max_gap
):
    genome = write_fasta(make_directory() / "genome.fa", contigs)
    rule = {"threshold": threshold, "min_length": min_length, "max_gap": max_gap}
    table = genoscan.find(genome, model=toy, chunk_size=chunk_size, threads=1, **rule)
    windows = toys.compute_naive_windows(toy, contigs)
    assert toys.get_rows(table) == toys.compute_naive_segments(windows, toy.direction, **rule)

    orient = {"higher": float, "lower": lambda score: -score, "magnitude": abs}[toy.direction]
    limit = orient(float(np.float32(threshold)))
    for site in table.to_pylist():
        chrom, start, end = site["chrom"], site["start"], site["end"]
        scores = [row[3] for row in windows if row[0] == chrom and start <= row[1] < end and orient(row[3]) >= limit]
        assert site["mean_score"] == pytest.approx(sum(scores) / len(scores), abs=1e-6)
        assert site["area"] == pytest.approx(sum(orient(score) - limit for score in scores), abs=1e-5)
        sequence = contigs[chrom][start:end].upper().replace("R", "N")
        assert site["sequence"] == sequence
        assert site["gc"] == pytest.approx((sequence.count("G") + sequence.count("C")) / len(sequence.replace("N", "")))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("a-form", {}),
        ("a-form", {"direction": "lower", "threshold": 0.01, "min_length": 20, "max_gap": 5}),
        ("g4hunter", {}),
        ("nucleosome-occupancy", {"threshold": 0.5}),
    ],
)
def test_find_writes_same_bed_as_scan(tmp_path, model, options):
    genoscan.scan(EXAMPLE_GENOME, tmp_path / "scan.bed", model=model, **options)
    genoscan.find(EXAMPLE_GENOME, tmp_path / "find.bed", model=model, chunk_size=25_000, **options)
    assert (tmp_path / "find.bed").read_text() == (tmp_path / "scan.bed").read_text() != ""


@pytest.mark.parametrize("parameters", [{"min_length": 0}, {"direction": "lower", "threshold": 0.01}])
def test_threshold_filter_changes_no_site(parameters):
    finder = select_features("a-form", None, parameters)[0].finder
    codes = encode_sequence(generate_repeat_rich_dna(20_000))
    expected = finder.find_sites(codes)
    filtered_finder = finder.add_threshold_filter(10**9)
    assert filtered_finder.threshold_filter is not None
    actual = filtered_finder.find_sites(codes)
    assert len(expected) > 10
    np.testing.assert_array_equal(actual.coordinates, expected.coordinates)
    np.testing.assert_array_equal(actual.columns["score"], expected.columns["score"])


def test_area_sums_log_odds_of_probabilities():
    def compute_log_odds(probability):
        return math.log(probability / (1 - probability))

    table = genoscan.find(EXAMPLE_GENOME, model="a-form", threshold=0.984375)
    site = max(table.to_pylist(), key=lambda site: site["area"])
    region = f"{site['chrom']}:{site['start'] + 1}-{site['end']}"
    scores = [score for score in genoscan.scan(EXAMPLE_GENOME, region=region)["score"].to_pylist() if score >= 0.984375]
    assert site["area"] == pytest.approx(sum(compute_log_odds(score) - math.log(63) for score in scores), rel=1e-5)
