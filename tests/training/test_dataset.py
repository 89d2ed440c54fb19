from importlib import import_module

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import GenoscanError
from genoscan.core.alphabet import decode_sequence
from genoscan.features.counting import count_features
from genoscan.features.feature_set import FeatureSet
from genoscan.training import feature_matrix as matrix
from genoscan.training.dataset import load_dataset
from genoscan.training.outliers import compute_fences, compute_medcouple
from genoscan.training.recipe import load_recipe
from genoscan.training.report.similarity import compute_mean_similarity
from tests.helpers import generate_dna, reverse_complement
from tests.training.factories import QUICK

CLEAN = {"sequence": ["GGGGCCCC", "AAATTT", "ACGTAC"], "label": [1, 0, 0]}
TABLE_VARIANTS = {
    "semicolons, BOM, CRLF": "\ufeffsequence;label\r\nGGGGCCCC;1\r\nAAATTT;0\r\nACGTAC;0\r\n",
    "letter case": "Sequence,LABEL\nggggcccc,a\nAAAuuu,B\nacgTAC,b\n",
    "title and empty rows": "My oligos,\n,\nsequence,label\nGGGGCCCC,1\n,\nAAATTT,0\n\nACGTAC,0\n,\n",
    "labels as decimals": "sequence;label\nGGGGCCCC;1,0\nAAATTT;0.0\nACGTAC;0,00\n",
    "labels as target values": "sequence\tlabel\nGGGGCCCC\tTRUE\nAAATTT\tFALSE\nACGTAC\tFALSE\n",
    "the authors' columns": ",target,sequence,item\nx,1,GGGGCCCC,A\ny,0,AAATTT,B\nz,0,ACGTAC,B\n",
}


def load_columns(columns, **recipe):
    return load_dataset(pa.table(columns) if isinstance(columns, dict) else columns, load_recipe(QUICK | recipe))


def decode_sequences(dataset):
    return [decode_sequence(codes) for codes in np.split(dataset.sequences.codes, dataset.sequences.offsets[1:-1])]


@pytest.mark.parametrize("form", TABLE_VARIANTS)
def test_dataset_is_equal_for_every_table_variant(tmp_path, form):
    (tmp_path / "t.csv").write_text(TABLE_VARIANTS[form], newline="")
    dataset = load_columns(tmp_path / "t.csv")
    assert {"sequence": decode_sequences(dataset), "label": dataset.target.tolist()} == CLEAN
    assert dataset.checksum == load_columns(CLEAN).checksum != load_columns(CLEAN | {"label": [1, 0, 1]}).checksum


@pytest.mark.parametrize("labels", [[1, 0, 0], [1.0, 0.0, 0.0], [True, False, False], ["A", "B", "B"]])
def test_dataset_reads_parquet_label_types(tmp_path, labels):
    pq.write_table(pa.table(CLEAN | {"label": labels}), tmp_path / "t.parquet")
    assert load_columns(tmp_path / "t.parquet").checksum == load_columns(CLEAN).checksum


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sequence,label\nAAAAA,0\nCCCCC,Z\nACACA,1\n", "row 2 below the header: label is 'Z'"),
        ("sequence,label\nAAAAA,0\nCCCCC,\n", "row 2 below the header: label is ''"),
        ("sequence,label\nAAAAA,0\nCCCCC,0.7\nACACA,1\n", 'task = "regression"'),
        ("sequence,class\nAAAAA,0\n", "no column 'label'"),
        ("sequence,label\n", "no usable rows"),
        ("sequence,label\nMKVLE,0\nAC,1\n", "1 other letters than A, C, G, T, 1 under 5 bases"),
        ("sequence,label\nAAAAA,1\nCCCCC,1\n", "label has the same value in every usable row"),
        ("sequence,label\nAAAAC,1\nCCCCC,0\nGTTTT,0\n", "rows 1 and 3 below the header: GTTTT .* both labels"),
        ("sequence,label,chrom\nAAAAA,1,I\nCCCCC,0,\n", "row 2 below the header: chrom is empty"),
        (f"sequence,label\nAAAAA,1\n{'C' * 50_001},0\n", "50,001 bases"),
    ],
    ids=lambda text: text[:40],
)
def test_dataset_error_names_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(GenoscanError, match=rf"t\.csv.*{message}"):
        load_columns(tmp_path / "t.csv")


@given(st.lists(st.text("AT", min_size=4, max_size=5) | st.text("ACGTN", max_size=7), max_size=40))
def test_curation_equals_the_naive_reference(sequences):
    sequences = ["CCCCCCCC", *sequences, "CACACACA"]
    kept, dropped = [], [0, 0, 0, 0]
    for sequence in sequences:
        reasons = ["N" in sequence, len(sequence) < 5, sequence in kept, reverse_complement(sequence) in kept]
        if any(reasons):
            dropped[reasons.index(True)] += 1
        else:
            kept.append(sequence)
    dataset = load_columns({"sequence": sequences, "label": [1] + [0] * (len(sequences) - 1)})
    assert (decode_sequences(dataset), list(dataset.dropped.values())) == (kept, dropped)


def test_curation_keeps_the_first_of_conflicting_loci():
    columns = {"sequence": ["AAAAC", "CCCCC", "GTTTT"], "label": [1, 0, 0]}
    for dataset in (
        load_columns(columns | {"Chr": ["I", "I", "II"]}),
        load_columns(columns, curation={"conflicts": "first"}),
    ):
        assert (decode_sequences(dataset), dataset.target.tolist()) == (["AAAAC", "CCCCC"], [1, 0])


def test_screen_drops_outliers_but_not_a_skewed_tail_or_an_empty_cell():
    ph = [*np.exp(np.linspace(-2, 2, 41)), 500.0, None]
    quartiles = np.quantile(ph[:-1], [0.25, 0.75])
    assert ph[40] > quartiles[1] + 1.5 * np.ptp(quartiles)  # the plain boxplot would drop it
    sequences = [generate_dna(20, seed) for seed in range(43)]
    dataset = load_columns({"sequence": sequences, "label": np.arange(43) % 2, "pH": ph}, curation={"screen": ["pH"]})
    assert decode_sequences(dataset) == sequences[:41] + sequences[42:]
    assert [count for reason, count in dataset.dropped.items() if reason.startswith("ph outside")] == [1]


@given(st.lists(st.integers(0, 12), min_size=3, max_size=25))
def test_medcouple_equals_its_definition(values):
    median = np.median(values)
    ties = values.count(median)
    kernel = [(a + b - 2 * median) / (a - b) for a in values for b in values if a >= median >= b and a != b]
    kernel += [np.sign(i + j + 1 - ties) for i in range(ties) for j in range(ties)]
    assert compute_medcouple(np.array(values, float)) == pytest.approx(np.median(kernel))


def test_fences_without_skewness_equal_the_standard_boxplot():
    assert compute_fences(np.arange(9.0)) == (-4, 12)


def test_similarity_matches_a_worked_example():
    # Base frequencies (1, 0), (0, 1) and (1/2, 1/2): the distances are 1, 1/2 and 1/2 of the largest.
    dataset = load_columns({"sequence": ["AAAAAA", "CCCCCC", "AAAACCCC"], "label": [0, 1, 1]})
    assert compute_mean_similarity(dataset, np.arange(3), 1, 0) == pytest.approx(1 / 3)


def test_dataset_crops_each_sequence_to_its_center():
    assert decode_sequences(load_columns({"sequence": ["NAACCGTN", "TTGGGAACTT"], "label": [0, 1]}, centre=6)) == [
        "AACCGT",
        "GGGAAC",
    ]


@pytest.mark.parametrize("features", ["kmers81", [{"k": 1}], [{"k": 1, "zone": [0, 280]}, {"k": 2, "zone": [3, 9]}]])
def test_matrix_holds_both_strands_counts_in_any_batch_size(features, monkeypatch):
    monkeypatch.setattr(matrix, "_BATCH_CELLS", 700)
    sequences = ["A" * 300, *(generate_dna(280 + seed, seed) for seed in range(9))]
    counted = matrix.count_matrix(
        load_columns({"sequence": sequences, "label": [0, 1] * 5}), FeatureSet.parse(features), True
    )
    expected = count_features(features, sequences + list(map(reverse_complement, sequences)))
    np.testing.assert_array_equal(counted.take_rows(np.arange(10)), expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_dataset_reads_data_frames(library):
    assert load_columns(import_module(library).DataFrame(CLEAN)).checksum == load_columns(CLEAN).checksum


def test_dataset_groups_spellings_of_one_chromosome():
    assert load_columns(CLEAN | {"chrom": ["chr1", "1", "chr2"]}).groups.tolist() == ["chr1", "chr1", "chr2"]


def test_curation_excludes_and_counts_named_groups():
    dataset = load_columns(CLEAN | {"chrom": ["chr1", "chrX", "chr2"]}, curation={"exclude": ["chrX"]})
    assert decode_sequences(dataset) == ["GGGGCCCC", "ACGTAC"]
    assert dataset.dropped["on chrX, which the recipe excludes"] == 1


def test_log2_transform_requires_positive_values():
    regression = {"task": "regression", "target_transform": "log2"}
    assert load_columns(CLEAN | {"label": [0.25, 1, 8]}, **regression).target.tolist() == [-2, 0, 3]
    with pytest.raises(GenoscanError, match=r"row 2 below the header: label is 0, .* positive"):
        load_columns(CLEAN, **regression)
