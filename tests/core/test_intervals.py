import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.core.intervals import Intervals, find_overlaps, merge_intervals

interval_rows = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(1, 9)), max_size=15)


def build_intervals(rows):
    contig, start, length = np.array(rows, np.int64).reshape(-1, 3).T
    return Intervals(contig, start, start + length)


def list_bases(intervals):
    return [
        {(contig, base) for base in range(start, end)}
        for contig, start, end in zip(*intervals.coordinates, strict=True)
    ]


@given(interval_rows, interval_rows)
def test_merge_and_overlap_equal_sets_of_bases(query_rows, target_rows):
    queries, targets = build_intervals(query_rows), build_intervals(target_rows)
    merged, covered = merge_intervals(targets), set().union(*list_bases(targets))
    assert set().union(*list_bases(merged)) == covered
    start, end = merged.to_global_coordinates()
    assert (start[1:] > end[:-1]).all()
    assert find_overlaps(queries, merged).tolist() == [bool(bases & covered) for bases in list_bases(queries)]


@pytest.mark.parametrize("rows", [slice(1, 3), np.array([1, 2]), np.array([False, True, True])])
def test_take_keeps_strand_and_columns(rows):
    columns = {"name": pa.array(["a", "b", "c"]), "score": np.array([0.5, 1.5, 2.5])}
    intervals = build_intervals([(0, 1, 1)] * 3).replace(strand=np.array([0, 1, -1], np.int8), columns=columns)
    taken = intervals.take(rows)
    assert taken.strand.tolist() == [1, -1]
    assert (taken.columns["name"].to_pylist(), taken.columns["score"].tolist()) == (["b", "c"], [1.5, 2.5])
