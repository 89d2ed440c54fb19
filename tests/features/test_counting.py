import csv

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import OptionError
from genoscan.features.counting import count_features
from genoscan.features.feature_set import FeatureSet
from tests.features.naive import count_naive_features

ZONED_FEATURES = [
    {"k": 1},
    {"k": 3, "symmetric": True, "zone": [2, 11]},
    {"k": 4, "zone": [5, 30]},
    {"kmers": ["TT", "CA", "AT"], "symmetric": True, "zone": [0, 20]},
    {"gc": True, "zone": [3, 9]},
]


@pytest.mark.parametrize("features", ["steps", "kmers81", ZONED_FEATURES])
@given(sequences=st.lists(st.text("ACGTUacgt", max_size=40), min_size=1, max_size=5))
def test_count_features_equals_naive_counts(features, sequences):
    expected = [count_naive_features(features, sequence) for sequence in sequences]
    assert count_features(features, sequences).tolist() == expected


def test_count_features_equals_published_step_counts(reference_data):
    with (reference_data / "a_b_dna/curated_data.csv").open() as file:
        rows = list(csv.DictReader(file))
    published = [[int(row[name]) for name in FeatureSet.parse("steps").names] for row in rows]
    assert count_features("steps", [row["sequence"] for row in rows]).tolist() == published


def test_count_features_reads_arrow_columns():
    column = pa.chunked_array([pa.array(["TTTT", "ACGT", None])[1:], ["GGé", "ggcc", "ANA"]])
    counts = count_features("kmers81", column)
    np.testing.assert_array_equal(counts, count_features("kmers81", ["ACGT", "", "GGé", "GGCC", "ANA"]))
    assert np.isnan(counts).all(axis=1).tolist() == [False, False, True, False, True]
    assert count_features("steps", pa.array([], pa.string())).shape == (0, 10)


def test_feature_set_expands_repeated_blocks():
    repeated = FeatureSet.parse([{"k": 1, "zone": [2, 9], "times": 3, "every": 5}])
    assert repeated == FeatureSet.parse([{"k": 1, "zone": zone} for zone in ([2, 9], [7, 14], [12, 19])])
    for change, cause in ({"every": 0}, "every = 0"), ({"times": 10**12}, "over 2,000"):
        with pytest.raises(OptionError, match=cause):
            FeatureSet.parse([{"k": 1, "zone": [2, 9], "times": 3, "every": 5} | change])


def test_feature_set_names_and_describes_columns():
    names = FeatureSet.parse("kmers81").names
    assert (len(set(names)), names[:2], names[16], names[-1]) == (81, ["AA", "AC"], "AAA", "G+C")
    zoned = FeatureSet.parse(ZONED_FEATURES)
    assert (zoned.names[4], zoned.names[-1], zoned.min_window) == ("AAA/TTT@2-11", "G+C@3-9", 30)
    assert FeatureSet.parse(zoned.describe()) == zoned
    assert FeatureSet.parse([{"k": 2, "symmetric": True}]).describe() == "steps"


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ("trimers", "must be steps, kmers81"),
        ([], "must be steps, kmers81"),
        ([3], r"\[0\] = 3: expected .object"),
        ([{"k": 9}], "k = 9: expected .int. <= 8"),
        ([{"k": 2, "gc": True}], "exactly one of"),
        ([{"k": 2, "times": 2, "every": 1}], "requires zone"),
        ([{"k": 2, "zone": [0, 9], "times": 2, "every": 50_000}], "ends past 50,000"),
        ([{"k": 2, "zones": [0, 5]}], "unknown field .zones"),
        ([{"kmers": ["AC", "ACG"]}], "one length"),
        ([{"kmers": ["ANC"]}], "= .ANC"),
        ([{"kmers": ["AAC", "GTT"], "symmetric": True}], "each k-mer once"),
        ([{"gc": True, "zone": [0, end]} for end in range(1, 2002)], "over 2,000"),
        ([{"k": 2, "symmetric": "yes"}], "symmetric = .yes.: expected .bool"),
        ([{"k": 3, "zone": [4, 6]}], "at least 3 bases"),
        ([{"k": 2}, {"k": 2, "symmetric": False}], "twice"),
        ([{"k": 8}, {"k": 8, "zone": [0, 9]}], "over 100,000"),
    ],
)
def test_feature_set_rejects_invalid_descriptions(description, cause):
    with pytest.raises(OptionError, match=cause):
        FeatureSet.parse(description)
