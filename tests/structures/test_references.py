"""The finders against the reference programs' stored results for 178 kb of mouse, and against zhuntrs and hseeker."""

import hseeker
import numpy as np
import pytest
import zhuntrs
from pyarrow import csv

import genoscan
from tests.helpers import generate_dna, reverse_complement, write_fasta
from tests.structures.naive_repeats import merge_hits
from tests.structures.sequences import generate_repeat_rich_dna

GENOME_LENGTH = 178_393
PRINTED_PRECISION = 1e-6  # Z-Hunt prints seven digits


@pytest.fixture(scope="module")
def genome(reference_data):
    return reference_data / "structures" / "sequence.fa.gz"


@pytest.fixture(scope="module")
def read_expected(reference_data):
    return lambda name: csv.read_csv(
        reference_data / "structures" / name, parse_options=csv.ParseOptions(delimiter="\t")
    ).to_pylist()


@pytest.fixture(scope="module")
def zhunt_track(genome):
    return genoscan.scan(genome, model="z-hunt", chunk_size=50_000).to_pylist()


def select_columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def assert_equal_results(actual, expected):
    assert expected
    assert select_columns(actual, "start", "end") == select_columns(expected, "start", "end")
    np.testing.assert_allclose(
        select_columns(actual, "score"), select_columns(expected, "score"), rtol=PRINTED_PRECISION
    )


def merge_results(results):
    hits = select_columns(results, "start", "end", "score")
    return [{"start": start, "end": end, "score": score} for start, end, score in merge_hits(hits)]


def test_zhunt_track_equals_reference_at_every_position(zhunt_track, read_expected):
    results = read_expected("zhunt_every_position.tsv.gz")
    assert_equal_results(zhunt_track[results[0]["start"] : results[-1]["start"] + 1], results)


def test_zhunt_track_equals_reference_above_250(zhunt_track, read_expected):
    actual = [row for row in zhunt_track if row["score"] >= 250 and row["start"] <= GENOME_LENGTH - 24]
    assert_equal_results(actual, read_expected("zhunt_windows_250.tsv"))


@pytest.mark.parametrize("threshold", [250, 500, 700, 1000])
def test_z_dna_sites_are_unions_of_reference_results(genome, read_expected, threshold):
    results = [row for row in read_expected("zhunt_windows_250.tsv") if row["score"] >= threshold]
    actual = genoscan.find(genome, structure="z-dna", threshold=threshold, chunk_size=10_000).to_pylist()
    assert_equal_results(actual, merge_results(results))
    min_linking = [min(row["dl"] for row in results if site["start"] <= row["start"] < site["end"]) for site in actual]
    assert [site["linking_difference"] for site in actual] == pytest.approx(min_linking, abs=0.00051)


def test_g4_equals_quadparser(genome, read_expected):
    actual, names = genoscan.find(genome, structure="g4").to_pylist(), ("start", "end", "strand")
    assert select_columns(actual, *names) == select_columns(read_expected("quadparser.tsv"), *names)


@pytest.mark.parametrize("threshold", [1.2, 1.5])
def test_g4hunter_equals_reference(genome, read_expected, threshold):
    actual = genoscan.find(genome, structure="g4hunter", threshold=threshold).to_pylist()
    sites, names = read_expected(f"g4hunter_{threshold}.tsv"), ("start", "end", "strand")
    assert select_columns(actual, *names) == select_columns(sites, *names)
    for actual_site, expected_site in zip(actual, sites, strict=True):
        assert (
            abs(actual_site["score"] - expected_site["score"])
            <= (0.005 if abs(expected_site["score"]) >= 1 else 0.0005) + 1e-12
        )


def test_hdna_overlaps_each_gfa_triplex_mirror(genome, read_expected):
    sites = select_columns(genoscan.find(genome, structure="h-dna").to_pylist(), "start", "end")
    mirrors = select_columns(read_expected("gfa_triplex_mirrors.tsv"), "start", "end")
    assert mirrors
    assert [
        (start, end)
        for start, end in mirrors
        if not any(site_start < end and start < site_end for site_start, site_end in sites)
    ] == []


def run_zhuntrs(sequence, min_dinucleotides, max_dinucleotides):
    """For the starts at which the longest window fits: nearer the end, the two programs' rules differ."""
    actual = zhuntrs.Engine(min_dinucleotides, max_dinucleotides).predict(sequence.encode())
    results = zip(actual.start, actual.end, actual.zhscore, strict=True)
    last = len(sequence) - 2 * max_dinucleotides
    return [{"start": start, "end": end, "score": score} for start, end, score in results if start <= last]


def test_zhunt_track_equals_zhuntrs(tmp_path):
    sequence = generate_repeat_rich_dna(25_000, seed=6, has_gaps=False) + generate_dna(5_000)
    results = run_zhuntrs(sequence, 6, 12)
    actual = genoscan.scan(write_fasta(tmp_path / "genome.fa", {"chr1": sequence}), model="z-hunt").to_pylist()
    assert len(results) == len(sequence) - 23
    assert_equal_results(actual[: len(results)], results)


@pytest.mark.parametrize(
    ("min_dinucleotides", "max_dinucleotides", "length"), [(6, 12, 10_000), (8, 8, 10_000), (2, 16, 1_000)]
)
def test_z_dna_sites_equal_zhuntrs(tmp_path, min_dinucleotides, max_dinucleotides, length):
    sequence = generate_repeat_rich_dna(length, seed=7, has_gaps=False) + "A" * 50
    results = run_zhuntrs(sequence, min_dinucleotides, max_dinucleotides)
    genome = write_fasta(tmp_path / "genome.fa", {"chr1": sequence})
    for threshold in (5, 100, 700, 50_000):
        lengths = {"min_dinucleotides": min_dinucleotides, "max_dinucleotides": max_dinucleotides}
        actual = genoscan.find(genome, structure="z-dna", threshold=threshold, **lengths).to_pylist()
        assert_equal_results(actual, merge_results(row for row in results if row["score"] >= threshold))


def mark_covered_bases(rows, length=GENOME_LENGTH):
    is_covered = np.zeros(length, np.bool_)
    for row in rows:
        is_covered[row["start"] : row["end"]] = True
    return is_covered


@pytest.mark.parametrize(
    ("structure", "file_name", "min_jaccard"),
    [
        ("inverted-repeat", "IR.tsv", 0.9875),
        ("mirror-repeat", "MR.tsv", 0.96),
        ("direct-repeat", "DR.tsv", 1),
        ("tandem-repeat", "STR.tsv", 1),
    ],
)
def test_repeat_finder_covers_gfa_rows(genome, read_expected, structure, file_name, min_jaccard):
    actual = mark_covered_bases(genoscan.find(genome, structure=structure, chunk_size=30_000).to_pylist())
    expected = mark_covered_bases(read_expected(f"gfa/{file_name}"))
    assert actual[expected].all()
    assert expected.sum() / actual.sum() >= min_jaccard


def test_phased_repeats_equal_gfa_rows(genome, read_expected):
    actual = genoscan.find(genome, structure="a-phased-repeat").to_pylist()
    expected = select_columns(read_expected("gfa/APR.tsv"), "start", "end", "tracts")
    assert select_columns(actual, "start", "end", "score") == expected


@pytest.mark.parametrize(("max_mismatch", "purity"), [(0.1, 0.9), (0.05, 1), (0.2, 0.8)])
def test_hdna_with_mismatches_equals_hseeker_on_both_strands(tmp_path, max_mismatch, purity):
    """hseeker tests only the right arm's purity, so it needs both strands to find every site."""
    sequence = generate_repeat_rich_dna(20_000, seed=9, has_gaps=False) + generate_dna(5_000, letters="AAAGGGC")
    options = {"maxrep": 100, "purity": purity, "mismatch": max_mismatch, "remove_overlaps": False, "score": False}
    forward, reverse = (
        mark_covered_bases(
            ({"start": hit["start"] - 1, "end": hit["end"]} for hit in hseeker.scan_sequence(strand, **options)), 25_000
        )
        for strand in (sequence, reverse_complement(sequence))
    )
    genome = write_fasta(tmp_path / "genome.fa", {"chr1": sequence})
    sites = genoscan.find(genome, structure="h-dna", max_spacer=10, purity=purity, max_mismatch=max_mismatch)
    assert 1000 < forward.sum() < 20_000
    np.testing.assert_array_equal(mark_covered_bases(sites.to_pylist(), 25_000), forward | reverse[::-1])
