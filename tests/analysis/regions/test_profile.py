"""`profile`, against a naive computeMatrix on the bigWig that `scan` writes."""

from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyBigWig
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import genoscan
from genoscan.analysis.regions import aggregation
from genoscan.cli.main import run_command
from tests.analysis.regions.test_enrich import compute_naive_stratum, generate_isochores, write_bed
from tests.helpers import EXAMPLE_GENOME, generate_dna, write_fasta
from tests.toy import genomes, toys

CONTIGS = {"a": generate_dna(1500, 1, "ACGGGT") + "N" * 130 + generate_dna(1200, 2, "ACCCGT"), "b": generate_dna(90, 3)}
SITES = [
    (name, start, end, f"site{start}{strand}", 0, strand)
    for name, start, end in [("a", 2700, 2830), ("a", 0, 7), ("a", 1450, 1561), ("a", 800, 900), ("b", 30, 31)]
    for strand in "+-."
]


def compute_naive_matrix(base_values, sites, anchor, flank, bin_size):
    matrix = np.full((len(sites), 2 * flank // bin_size), np.nan)
    for row, (name, start, end, _, _, strand) in enumerate(sites):
        five_prime, three_prime = (end, start) if strand == "-" else (start, end)
        position = {"start": five_prime, "end": three_prime, "center": (start + end) // 2}[anchor]
        for column, offset in enumerate(range(-flank, flank, bin_size)):
            left = position - offset - bin_size if strand == "-" else position + offset
            values = base_values[name][max(left, 0) : max(left + bin_size, 0)].astype(float)
            if not np.isnan(values).all():
                matrix[row, column] = np.nanmean(values)
    return matrix


def read_exact_track(genome, path, contigs, **options):
    genoscan.scan(genome, path, exact=True, **options)
    with pyBigWig.open(str(path)) as track:
        return {name: np.array(track.values(name, 0, len(sequence))) for name, sequence in contigs.items()}


def read_matrix(path, feature=None):
    rows = [row for row in pq.read_table(path).to_pylist() if feature in (None, row["feature"])]
    return np.array([row["values"] for row in rows], float)


@pytest.fixture
def inputs(tmp_path):
    return write_fasta(tmp_path / "g.fa", CONTIGS), write_bed(tmp_path / "sites.bed", SITES)


@pytest.mark.parametrize(
    ("model", "anchor"),
    [
        ("a-form", "center"),
        ("a-form", "start"),
        ("g4hunter", "end"),
        ("z-hunt", "start"),
        ("nucleosome-occupancy", "end"),
    ],
)
def test_profile_of_model_and_of_its_track_equal_naive_matrix(tmp_path, inputs, model, anchor):
    base_values = read_exact_track(inputs[0], tmp_path / "exact.bw", CONTIGS, model=model)
    expected = compute_naive_matrix(base_values, SITES, anchor, 210, 7)
    options = {"model": model, "track": tmp_path / "exact.bw", "anchor": anchor, "flank": 210, "bin": 7}
    table = genoscan.profile(*inputs, tmp_path / "m.parquet", **options).to_pandas()
    for feature in (model, "exact"):
        np.testing.assert_allclose(read_matrix(tmp_path / "m.parquet", feature), expected, atol=1e-6)
        bins, columns = table[table.feature == feature], pd.DataFrame(expected)
        assert bins.offset.tolist() == list(range(-210, 210, 7))
        assert bins.region_count.tolist() == columns.count().tolist()
        np.testing.assert_allclose(bins["mean"], columns.mean(), atol=1e-6)
        np.testing.assert_allclose(bins.standard_error, columns.sem(), atol=1e-6)
    assert 0.2 < np.isnan(expected).mean() < 0.8


@settings(max_examples=15)
@given(toys, genomes, st.sampled_from([1, 3]), st.booleans())
def test_profile_equals_naive_matrix_for_any_window_and_step(make_directory, toy, contigs, bin_size, skip_masked):
    directory = make_directory()
    genome = write_fasta(directory / "g.fa", contigs)
    sites = [(name, len(contigs[name]) // 3, len(contigs[name]), "", 0, strand) for name in contigs for strand in "+-"]
    options = {"model": toy, "skip_masked": skip_masked}
    base_values = read_exact_track(genome, directory / "a.bw", contigs, **options)
    frame = pd.DataFrame(sites, columns=["chrom", "start", "end", "name", "score", "strand"])
    genoscan.profile(genome, frame, directory / "m.parquet", anchor="start", flank=30, bin=bin_size, **options)
    expected = compute_naive_matrix(base_values, sites, "start", 30, bin_size)
    np.testing.assert_allclose(read_matrix(directory / "m.parquet"), expected, atol=1e-6)


def test_profile_of_structure_is_site_coverage(tmp_path, inputs):
    coverage = {name: np.zeros(len(sequence)) for name, sequence in CONTIGS.items()}
    for site in genoscan.find(inputs[0], structure="g4hunter").to_pylist():
        coverage[site["chrom"]][site["start"] : site["end"]] = 1
    genoscan.profile(*inputs, tmp_path / "m.parquet", structure="g4hunter", flank=100, bin=5, chunk_size=900)
    expected = compute_naive_matrix(coverage, SITES, "center", 100, 5)
    np.testing.assert_allclose(read_matrix(tmp_path / "m.parquet"), expected, atol=1e-6)
    assert 0.05 < np.nanmean(expected) < 0.95
    rows = pq.read_table(tmp_path / "m.parquet").drop_columns("values").to_pylist()
    assert [tuple(row.values()) for row in rows] == [("g4hunter", *site[:4], site[5]) for site in SITES]


def test_profile_expected_equals_naive_stratum_means(tmp_path, inputs):
    base_values = read_exact_track(inputs[0], tmp_path / "a.bw", CONTIGS)

    def classify_window(name, start):
        local_sequence = ("N" * 500 + CONTIGS[name] + "N" * 500)[start + 450 : start + 560]
        return compute_naive_stratum(local_sequence, 110)

    def compute_bin(name, start):
        return compute_naive_matrix(base_values, [(name, start + 5, 0, "", 0, "+")], "start", 5, 10)[0, 0]

    background = defaultdict(list)
    for name, sequence in CONTIGS.items():
        for start in range(0, len(sequence), 10):
            if not np.isnan(value := compute_bin(name, start)):
                background[classify_window(name, start)].append(value)
    expected = []
    for offset in range(-50, 50, 10):
        bins = [
            (name, end - offset - 10 if strand == "-" else start + offset) for name, start, end, *_, strand in SITES
        ]
        bins = [one for one in bins if not np.isnan(compute_bin(*one))]
        expected.append(np.mean([np.mean(background[classify_window(*one)] or compute_bin(*one)) for one in bins]))
    table = genoscan.profile(*inputs, model="a-form", anchor="start", flank=50)
    np.testing.assert_allclose(table["expected"], expected, atol=1e-6)


def test_profile_expected_follows_composition_but_not_planted_signal(tmp_path, monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_BACKGROUND_BASES", 500_000)  # half of the genome
    blocks = generate_isochores(400, 0).reshape(-1, 2500)
    gc_rich_rows = np.flatnonzero(np.isin(blocks, list(b"GC")).mean(axis=1) > 0.55)
    blocks[gc_rich_rows, 500:520] = list(b"ACCCCGGGGTACCCCGGGGT")
    genome = write_fasta(tmp_path / "g.fa", {"c": blocks.tobytes().decode()})
    sites = write_bed(tmp_path / "s.bed", [("c", 2500 * row, 2500 * row + 1) for row in gc_rich_rows])
    bins = genoscan.profile(genome, sites, model="a-form", bin=20).to_pandas().set_index("offset")
    deviation = bins["mean"] - bins.expected
    assert bins.expected.loc[100:400].mean() > 1.3 * bins.expected.loc[-400:-100].mean()
    assert abs(deviation.loc[100:400].mean()) < 0.01
    assert deviation.idxmax() == 500
    assert deviation[500] > 0.3


def test_profile_is_independent_of_chunk_size(tmp_path, inputs):
    options = {"model": "a-form", "structure": "g4hunter", "flank": 100}
    expected = genoscan.profile(*inputs, tmp_path / "a.parquet", **options)
    assert genoscan.profile(*inputs, tmp_path / "b.parquet", **options, chunk_size=1000, threads=2).equals(expected)
    assert pq.read_table(tmp_path / "a.parquet").equals(pq.read_table(tmp_path / "b.parquet"))


def test_profile_centers_on_narrowpeak_summit(tmp_path, inputs):
    peaks = write_bed(tmp_path / "p.narrowPeak", [("a", 500, 900, "p", 0, ".", 1, 1, 1, summit) for summit in (37, -1)])
    summits = write_bed(tmp_path / "s.bed", [("a", 537, 538), ("a", 700, 701)])
    assert genoscan.profile(inputs[0], peaks, model="a-form").equals(
        genoscan.profile(inputs[0], summits, model="a-form")
    )


def test_profile_command_writes_table_and_labeled_figures(tmp_path, capfd):
    arguments = [EXAMPLE_GENOME, "--sites", EXAMPLE_GENOME.with_suffix(".gtf"), "--anchor", "start", "--flank", 200]
    arguments += [
        "--model",
        "a-form",
        "--structure",
        "g4",
        "-o",
        "-",
        "-o",
        tmp_path / "a.svg",
        "-o",
        tmp_path / "a.pdf",
    ]
    assert run_command(["profile", *map(str, arguments)]) == 0
    header, *rows = capfd.readouterr().out.splitlines()
    assert header.split("\t") == ["feature", "offset", "mean", "standard_error", "expected", "region_count"]
    assert len(rows) == 80
    labels = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {"a-form", "g4", "Mean score", "Distance from 5\N{PRIME} end (bp)", "From G+C and CpG"} <= labels
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`track` is required"),
        ({"model": "a-form", "bin": 7}, "`bin` 7 must divide"),
        ({"model": "a-form", "flank": 10**6, "bin": 1}, "over 100,000 bins"),
        ({"model": "a-form", "anchor": "summit"}, "`anchor` must be"),
        ({"model": "a-form", "threshold": 0.5}, "`threshold` has no effect"),
        ({"model": "a-form", "output": "a.bed"}, "cannot tell the format"),
    ],
)
def test_profile_refuses_invalid_options(inputs, options, message):
    with pytest.raises(genoscan.OptionError, match=message):
        genoscan.profile(*inputs, **options)


def test_profile_and_enrich_on_cluster_equal_threads(tmp_path, inputs):
    genoscan.scan(inputs[0], tmp_path / "a.bw")
    features = {"model": "a-form", "structure": "g4hunter", "chunk_size": 1500}
    profile_options = features | {"track": tmp_path / "a.bw", "flank": 100}
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
        bins = genoscan.profile(*inputs, tmp_path / "a.parquet", **profile_options, scheduler=client)
        tests = genoscan.enrich(*inputs, **features, scheduler=client)
    assert bins.equals(genoscan.profile(*inputs, tmp_path / "b.parquet", **profile_options))
    assert pq.read_table(tmp_path / "a.parquet").equals(pq.read_table(tmp_path / "b.parquet"))
    assert tests.equals(genoscan.enrich(*inputs, **features))
