"""`enrich`, against a naive reference and bedtools, and its calibration."""

import math
import re
import subprocess
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import genoscan
from benchmarks.calibration import FIXED_LENGTHS, measure_calibration
from genoscan.analysis.regions.composition import STRATUM_SHAPE, CompositionIndex
from genoscan.analysis.regions.motif import Motif
from genoscan.cli.main import run_command
from genoscan.core.alphabet import encode_sequence
from tests.helpers import EXAMPLE_GENOME, generate_dna, write_fasta

COLUMNS = [
    "feature",
    "region_count",
    "tested_count",
    "observed",
    "expected",
    "fold",
    "fold_low",
    "fold_high",
    "p_value",
]
EXAMPLE_CONTIG = "mm10_chr17_part"
QUADRUPLEX = "GGGAGGGTGGGAGGG"


def generate_isochores(block_count, seed, block_size=2500):
    """Blocks of random bases, each with its own G+C, as an array of letters. Most are poor in G+C."""
    random = np.random.default_rng(seed)
    gc_fractions = 0.33 + 0.4 * random.beta(1.2, 2.2, block_count)
    is_gc = random.random((block_count, block_size)) < gc_fractions[:, None]
    return np.frombuffer(b"ATGC", np.uint8)[2 * is_gc + random.integers(2, size=is_gc.shape)].reshape(-1)


def write_bed(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def compute_naive_stratum(sequence, cpg_length):
    unknown_count = sequence.count("N")
    known_count = len(sequence) - unknown_count
    unknown_level = math.ceil(10 * unknown_count / len(sequence)) if known_count else 11
    gc_level = int(50 * (sequence.count("G") + sequence.count("C")) / max(known_count, 1) + 0.5)
    return unknown_level, gc_level, int(math.sqrt(sequence.count("CG") * cpg_length / len(sequence)) + 0.5)


def test_assign_strata_equals_naive_counts():
    sequence = generate_dna(3000, 0, "ACGCGT" * 5 + "N") + "N" * 200 + "CG" * 1500
    random = np.random.default_rng(0)
    lengths = random.choice([1, 2, 63, 64, 65, 130, 2500], 500)
    starts = np.append(random.integers(len(sequence) - lengths[:-1]), len(sequence) - lengths[-1])
    for length in np.unique(lengths).tolist():
        selected = starts[lengths == length]
        strata = CompositionIndex.from_codes(encode_sequence(sequence)).assign_strata(selected, length, length)
        expected = [(0, *compute_naive_stratum(sequence[start:][:length], min(length, 2000))) for start in selected]
        assert list(zip(*np.unravel_index(strata, STRATUM_SHAPE), strict=True)) == expected


@pytest.mark.parametrize("chunk_size", [333, 10**6])
def test_enrich_expected_equals_naive_strata(tmp_path, chunk_size):
    contigs = {
        "a": generate_dna(9000, 1, "ACGGGT") + "N" * 700 + generate_dna(6050, 2, "ACGGT"),
        "short": "GGGAGGGTGGGAGGG",
        "b": generate_dna(12_000, 3, "ACGGT"),
    }
    regions = [(name, start, start + 300) for name in "ab" for start in range(17, 11_500, 1140)]
    genome = write_fasta(tmp_path / "g.fa", contigs)
    sites = genoscan.find(genome, structure="g4").to_pylist()

    def has_overlap(window, intervals):
        return any(name == window[0] and start < window[2] and end > window[1] for name, start, end in intervals)

    def classify_window(window):
        is_hit = has_overlap(window, [(site["chrom"], site["start"], site["end"]) for site in sites])
        return compute_naive_stratum(contigs[window[0]][window[1] : window[2]], 300), is_hit

    background = defaultdict(list)
    for name, sequence in contigs.items():
        for start in range(0, len(sequence) - 299, 100):
            if not has_overlap((name, start, start + 300), regions):
                stratum, is_hit = classify_window((name, start, start + 300))
                background[stratum].append(is_hit)
    observed, rates = 0, []
    for (unknown, gc, cpg), is_hit in map(classify_window, regions):
        steps = (-1, 0, 1)
        neighbors = [hit for up in steps for right in steps for hit in background[unknown, gc + up, cpg + right]]
        if unknown != 11 and (hits := background[unknown, gc, cpg] or neighbors):
            observed += is_hit
            rates.append(np.mean(hits))

    table = genoscan.enrich(genome, write_bed(tmp_path / "r.bed", regions), structure="g4", chunk_size=chunk_size)
    (row,) = table.to_pylist()
    assert (row["region_count"], row["tested_count"], row["observed"]) == (len(regions), len(rates), observed)
    assert row["expected"] == pytest.approx(sum(rates))
    assert 0 < observed < len(rates) < len(regions)
    assert genoscan.summary_of(table)["untested"]["without_known_base"] == 1


@pytest.fixture(scope="module")
def isochore_genome(tmp_path_factory):
    sequence = generate_isochores(1600, 0).tobytes().decode()
    return write_fasta(tmp_path_factory.mktemp("isochores") / "g.fa", {"c": sequence}, 10_000)


def draw_mixed_regions(seed, count, span):
    random = np.random.default_rng(seed)
    lengths = np.exp(random.uniform(0, np.log(3000), count)).astype(int)
    return [
        ("c", start, start + length) for start, length in zip(random.integers(span, size=count), lengths, strict=True)
    ]


def test_enrich_observed_equals_bedtools(tmp_path, isochore_genome):
    regions = sorted(draw_mixed_regions(0, 300, 400_000))
    write_bed(tmp_path / "r.bed", regions)
    table = genoscan.enrich(isochore_genome, tmp_path / "r.bed", model="a-form", structure="g4")

    def run_bedtools(arguments):
        return subprocess.run(["bedtools", *arguments.split()], cwd=tmp_path, check=True, capture_output=True).stdout

    (tmp_path / "merged.bed").write_bytes(merged := run_bedtools("merge -d -1 -i r.bed"))
    for row, feature in zip(table.to_pylist(), [{"model": "a-form"}, {"structure": "g4"}], strict=True):
        genoscan.find(isochore_genome, tmp_path / "sites.bed", **feature)
        assert row["tested_count"] == row["region_count"] == merged.count(b"\n") < len(regions)
        assert row["observed"] == run_bedtools("intersect -u -a merged.bed -b sites.bed").count(b"\n") > 5


def test_enrich_ignores_duplicates_chunk_size_and_input_type(tmp_path, isochore_genome):
    regions = draw_mixed_regions(1, 200, 3_000_000)
    features = {"model": "a-form", "structure": "g4"}
    expected = genoscan.enrich(isochore_genome, write_bed(tmp_path / "r.bed", regions), **features)
    frame = pd.DataFrame(regions[::-1] * 2, columns=["chrom", "start", "end"])
    assert genoscan.enrich(isochore_genome, frame, **features, threads=1, chunk_size=177_777).equals(expected)


@pytest.mark.parametrize("motif", [None, Motif("CCAAT", 100)], ids=["plain", "motif"])
@pytest.mark.parametrize("lengths", [FIXED_LENGTHS, (150, 900)], ids=["fixed", "mixed"])
def test_enrich_is_calibrated_on_gc_biased_regions(isochore_genome, lengths, motif):
    calibration = measure_calibration(isochore_genome, lengths, motif, draws=50, region_count=250)
    assert calibration.raw_fold >= 3
    assert calibration.mean_fold == pytest.approx(1, abs=0.05)
    assert calibration.significant_fraction <= 0.12  # 6 of 50, which a calibrated test exceeds once in 85 runs


@pytest.mark.parametrize("is_planted", [True, False], ids=["enriched", "depleted"])
def test_enrich_finds_planted_signal(tmp_path, is_planted):
    blocks = generate_isochores(400, 1).reshape(-1, 500)
    is_region = np.arange(len(blocks)) % 10 == 0
    is_carrier = np.random.default_rng(0).random(len(blocks)) < np.where(is_region == is_planted, 0.5, 0.1)
    blocks[is_carrier, 240:255] = list(QUADRUPLEX.encode())
    genome = write_fasta(tmp_path / "g.fa", {"c": blocks.tobytes().decode()})
    regions = write_bed(tmp_path / "r.bed", [("c", 500 * row, 500 * row + 500) for row in np.flatnonzero(is_region)])
    (row,) = genoscan.enrich(genome, regions, structure="g4").to_pylist()
    assert row["fold_low"] < row["fold"] < row["fold_high"]
    assert row["fold_low"] > 2 if is_planted else row["fold_high"] < 0.5
    assert row["p_value"] < 1e-10


def test_enrich_widens_interval_for_sparse_background(tmp_path):
    regions = [("c", start, start + 500) for start in range(0, 100_000, 500)]
    widths = []
    for background_length in (5000, 500_000):
        genome = write_fasta(
            tmp_path / f"{background_length}.fa", {"c": generate_dna(100_000 + background_length, 0, "ACGGT")}
        )
        (row,) = genoscan.enrich(genome, write_bed(tmp_path / "r.bed", regions), structure="g4").to_pylist()
        assert row["region_count"] == len(regions)  # regions that only touch are not merged
        widths.append(row["fold_high"] / row["fold_low"])
    assert widths[0] > widths[1] ** 2


def test_enrich_command_writes_table_and_counts_unused_rows(tmp_path, capfd):
    rows = [(EXAMPLE_CONTIG, start, start + 400) for start in range(0, 170_000, 3000)]
    regions = write_bed(tmp_path / "r.bed", [*rows, ("chrZ", 0, 9), (EXAMPLE_CONTIG, 999, 999)])
    arguments = [EXAMPLE_GENOME, "--sites", regions, "--structure", "g4hunter", "--model", "a-form"]
    arguments += ["--threshold", "g4hunter=1.5", "-o", "-", "-o", tmp_path / "a.parquet"]
    assert run_command(["enrich", *map(str, arguments)]) == 0
    output, messages = capfd.readouterr()
    assert output.splitlines()[0].split("\t") == COLUMNS
    features = {"structure": "g4hunter", "model": "a-form", "threshold": {"g4hunter": 1.5}}
    assert pq.read_table(tmp_path / "a.parquet").equals(genoscan.enrich(EXAMPLE_GENOME, regions, **features))
    assert "left out 1 of 59 rows" in messages
    assert "length is 0: 1" in messages
    assert re.search(r"g4hunter: \d+ observed, [\d.]+ expected; [\d.]+-fold", messages)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no interval"),
        ([("c", 0, 1_000_001)], "1 longer than 1,000,000 bases"),
        ([("c", start, start + 10**6) for start in range(0, 4 * 10**6, 10**6)], "4 without a window of the same"),
    ],
)
def test_enrich_with_nothing_to_test_names_cause(tmp_path, isochore_genome, rows, message):
    with pytest.raises(genoscan.GenoscanError, match=message):
        genoscan.enrich(isochore_genome, write_bed(tmp_path / "r.bed", rows), tmp_path / "a.tsv", structure="g4")
    assert not (tmp_path / "a.tsv").exists()


def test_enrich_of_few_regions_claims_little_precision():
    (row,) = genoscan.enrich(EXAMPLE_GENOME, EXAMPLE_GENOME.with_suffix(".gtf"), structure="g4").to_pylist()
    assert row["tested_count"] < 5
    assert row["fold_high"] > 10 * row["fold_low"]
