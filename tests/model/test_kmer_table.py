import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genoscan
from genoscan import Model
from genoscan.cli.main import run_command
from tests.features.naive import STEPS
from tests.helpers import generate_dna, reverse_complement, write_fasta
from tests.model.fitted import scan_sequence, split_windows


def write_table(directory, rows):
    (directory / "t.csv").write_text("kmer,value\n" + "".join(f"{kmer},{value}\n" for kmer, value in rows.items()))
    return directory / "t.csv"


def compute_naive_means(values, sequence, window, step=1):
    k = len(next(iter(values)))
    windows = split_windows(sequence, window, step)
    return np.array([np.mean([values.get(kmer, np.nan) for kmer in split_windows(bases, k, 1)]) for bases in windows])


@given(st.integers(1, 4), st.integers(0, 30), st.integers(1, 5), st.integers(20, 600), st.integers(0, 2))
def test_kmer_table_scores_mean_and_skips_missing_kmers(
    make_directory, k, extra_bases, step, chunk_size, missing_count
):
    directory, sequence, window = make_directory(), generate_dna(200) + "N" + generate_dna(99, 1), k + extra_bases
    kmers = sorted(set(split_windows(sequence[:200], k, 1)))
    values = dict(zip(kmers[missing_count:], np.random.default_rng(0).normal(size=len(kmers)).tolist(), strict=False))
    table = write_table(directory, dict.fromkeys(kmers, "") | values)
    expected = compute_naive_means(values, sequence, window, step)
    actual = scan_sequence(directory, table, sequence, window=window, step=step, chunk_size=chunk_size)
    np.testing.assert_allclose(actual, expected[~np.isnan(expected)], atol=1e-6)
    predicted = genoscan.load_model(table).predict(split_windows(sequence, window, step))
    np.testing.assert_allclose(predicted, expected, atol=1e-6)


def test_kmer_table_of_unique_steps_serves_both_strands(tmp_path):
    values, sequence = {step: index for index, step in enumerate(STEPS)}, generate_dna(500)
    both_strands = values | {reverse_complement(step): value for step, value in values.items()}
    actual = scan_sequence(tmp_path, write_table(tmp_path, values), sequence, window=10)
    np.testing.assert_allclose(actual, compute_naive_means(both_strands, sequence, 10), atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"AA": 1, "GG": 2, "AT": 3}, [1, 2]),
        ({"AA": 1, "TT": 5, "GG": 2}, [5, np.nan]),
        ({"AA/TT": 1, "GG": 2}, [1, np.nan]),
        ({"AA": 1, "TT": "", "GG": 2}, [np.nan, np.nan]),
    ],
)
def test_kmer_table_fills_other_strand_only_without_complementary_pair(tmp_path, rows, expected):
    np.testing.assert_array_equal(genoscan.load_model(write_table(tmp_path, rows)).predict(["TT", "CC"]), expected)


def test_kmer_table_in_model_file_is_not_filled():
    document = genoscan.load_model("a-form-energy").predictor.from_dict({"kmer_values": {"AA": 1}})
    assert document.to_dict() == {"kmer_values": {"AA": 1}}


def test_kmer_table_reports_missing_kmers(tmp_path, capfd):
    genome = write_fasta(tmp_path / "g.fa", {"a": "AAACTT"})
    assert run_command(["scan", str(genome), "--model", str(write_table(tmp_path, {"AA": 1})), "-o", "-"]) == 0
    output, messages = capfd.readouterr()
    assert output.count("\n") == 3
    assert "lacks 14 of 16" in messages


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_from_table_reads_data_frames(create_frame):
    frame = create_frame({"Kmer": ["A", "C"], "value": [1, 3]})
    for model in Model.from_table(frame, window=4), genoscan.load_model(frame):
        assert (model.name, model.predict("ATTG").tolist()) == ("table", [1.5])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"AA": 1, "AAA": 2}, "differ in length"),
        ({"AA": 1, "aa": 2}, "two different"),
        ({"AN": 1}, "'AN' has a letter other than"),
        ({}, "no k-mer"),
    ],
)
def test_from_table_rejects_invalid_rows(tmp_path, rows, cause):
    with pytest.raises(genoscan.GenoscanError, match=f"t.csv.*{cause}"):
        genoscan.load_model(write_table(tmp_path, rows))
