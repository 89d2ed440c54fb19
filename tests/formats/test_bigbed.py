"""bigBed under UCSC's own reader."""

import bbi
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.core.intervals import Intervals
from genoscan.formats import bigbed

LENGTHS = {"z": 100_000, "a:1": 100_000, "m": 100_000}
SCHEMA = bigbed.BigBedSchema([bigbed.Field("string", "name", "name")], [])

contigs, positions = st.integers(0, 2), st.integers(0, 49_999)
row_lists = st.lists(st.tuples(contigs, positions, st.integers(1, 30) | st.integers(1, 50_000)), min_size=20)


def write_bigbed(path, rows, batch_size, lengths=LENGTHS):
    """`rows` are sorted tuples of contig, start and length. A row's name is its index."""
    contig, start, length = np.array(rows, np.int64).T
    intervals, names = Intervals(contig, start, start + length), pa.array(map(str, range(len(rows))))
    with path.open("wb") as stream:
        writer = bigbed.BigBedWriter(stream, lengths, SCHEMA, len(rows))
        for first in range(0, len(rows), batch_size):
            writer.append(intervals.take(slice(first, first + batch_size)), names[first : first + batch_size])
        writer.finish()
    return str(path)


@given(row_lists, st.integers(1, 40), st.lists(st.tuples(contigs, st.integers(0, 99_000), st.integers(1, 999))))
def test_range_query_equals_naive_overlap(make_directory, monkeypatch, rows, batch_size, queries):
    monkeypatch.setattr(bigbed, "_ROWS_PER_BLOCK", 2)
    monkeypatch.setattr(bigbed, "FAN_OUT", 2)  # 20 rows make an index of at least four levels
    rows = sorted(rows)
    last_bases = [(contig, start + length - 1, 1) for contig, start, length in rows]
    with bbi.open(write_bigbed(make_directory() / "a.bb", rows, batch_size)) as reader:
        for query_contig, query_start, query_length in queries + last_bases:
            name, query_end = list(LENGTHS)[query_contig], query_start + query_length
            expected = [
                (name, start, start + length, str(index))
                for index, (contig, start, length) in enumerate(rows)
                if contig == query_contig and start < query_end and query_start < start + length
            ]
            assert list(reader.fetch_intervals(name, query_start, query_end, iterator=True)) == expected


@given(row_lists, st.integers(1, 40))
def test_summaries_equal_naive_coverage(make_directory, rows, batch_size):
    depth = np.zeros((3, 100_000))
    for contig, start, length in rows:
        depth[contig, start : start + length] += 1
    covered = depth[depth > 0]
    with bbi.open(write_bigbed(make_directory() / "a.bb", sorted(rows), batch_size)) as reader:
        summary = reader.info["summary"]
        assert (summary["basesCovered"], summary["sum"]) == (len(covered), covered.sum())
        assert (summary["min"], summary["max"]) == (covered.min(), covered.max())


def test_zoom_levels_give_mean_depth(tmp_path):
    rows = [(0, start, 20) for start in range(0, 50_000, 10)] + [(0, start, 5) for start in range(50_000, 100_000, 10)]
    with bbi.open(write_bigbed(tmp_path / "a.bb", rows, 777)) as reader:
        assert reader.zooms[0] < 1000
        assert reader.fetch("z", 0, 100_000, bins=10)[[1, 8]] == pytest.approx([2, 1], rel=0.01)


def test_writer_takes_over_65535_contigs(tmp_path):
    lengths = {f"s{index}": 50 for index in range(70_000)}
    rows = [(index, index % 40, 5) for index in range(70_000)]
    with bbi.open(write_bigbed(tmp_path / "a.bb", rows, 50_000, lengths)) as reader:
        for index in (0, 9999, 65_535, 65_536, 69_999):
            name, start = f"s{index}", index % 40
            assert list(reader.fetch_intervals(name, 0, 50, iterator=True)) == [(name, start, start + 5, str(index))]
