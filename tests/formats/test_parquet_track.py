"""pyarrow, DuckDB, polars and fastparquet are the reference readers of the directly written pages."""

import json

import duckdb
import fastparquet
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genoscan
from genoscan.core.output_files import OutputFiles
from genoscan.core.scorer import MISSING_INDEX
from genoscan.formats import parquet_track
from genoscan.formats.parquet_encodings import encode_indexes
from genoscan.formats.thrift import encode_varint
from genoscan.formats.writer import OutputSpec
from genoscan.tracks.track import ChunkMetadata, Track
from tests.helpers import EXAMPLE_GENOME

COLUMNS = ["chrom", "start", "end", "score"]
NAMES = ["chr2", "chr10", "é"]


def make_track(runs, step=1, table_size=6760, has_lengths=False, seed=0):
    """Return a track of `(contig, start, size)` runs, and its expected columns."""
    generator = np.random.default_rng(seed)
    contig, start, size = np.array(runs, np.int64).reshape(-1, 3).T.copy()
    first = np.cumsum(size + 3) - size
    item_count = int((size + 3).sum())
    offsets = [run_first + item for run_first, run_size in zip(first, size, strict=True) for item in range(run_size)]
    if table_size:
        table = np.sort(generator.random(table_size, np.float32))
        values = np.full(item_count, MISSING_INDEX, np.uint16)
        values[offsets] = generator.integers(table_size, size=len(offsets))
    else:
        table, values = None, np.full(item_count, np.nan, np.float32)
        values[offsets] = generator.random(len(offsets), np.float32)
    lengths = generator.integers(1, 256, item_count, np.uint8) if has_lengths else None
    starts = np.array(
        [run_start + item * step for _, run_start, run_size in runs for item in range(run_size)], np.int64
    )
    expected = {
        "chrom": np.repeat(np.array(NAMES)[contig], size),
        "start": starts,
        "end": starts + (lengths[offsets] if has_lengths else 10),
        "score": table[values[offsets]] if table_size else values[offsets],
    }
    width = np.full_like(size, 10)
    return Track(
        ChunkMetadata(0, 0, NAMES), values, contig, start, first, size, width, step, 0, lengths, table
    ), expected


def write_tracks(path, tracks):
    with OutputFiles() as outputs:
        writer = OutputSpec(outputs, path).open_track_writer(None, 1, None, {"command": "scan"})
        for track in tracks:
            writer.append(writer.encoder(track))
        writer.finish()
    return path


def check_readers(path, expected):
    pattern = f"{path}*.parquet" if path.endswith("/") else path
    tables = {
        "pyarrow": pq.read_table(path),
        "DuckDB": duckdb.read_parquet(pattern).fetchnumpy(),
        "polars": polars.read_parquet(pattern),
        "fastparquet": fastparquet.ParquetFile(path).to_pandas(),
    }
    for reader, table in tables.items():
        for column in COLUMNS:
            assert np.asarray(table[column]).tolist() == expected[column].tolist(), f"{reader}: {column}"


@pytest.mark.parametrize("min_run_rows", [1, 10**9], ids=["page per run", "explicit deltas"])
@pytest.mark.parametrize(
    "options",
    [{}, {"table_size": 0, "step": 7}, {"table_size": 1}, {"table_size": 300, "has_lengths": True}],
    ids=str,
)
@pytest.mark.parametrize("name", ["t.parquet", "t.parquet/"])
def test_track_writer_is_read_across_gaps_and_past_2_31(tmp_path, monkeypatch, name, options, min_run_rows):
    monkeypatch.setattr(parquet_track, "MAX_PAGE_ROWS", 5000)
    monkeypatch.setattr(parquet_track, "MIN_MEAN_RUN_ROWS", min_run_rows)
    chunks = [
        [(0, 0, 1), (0, 50, 2049), (0, 2**27, 129), (0, 2**31 - 100, 12_001), (0, 2**33, 2), (1, 5, 128)],
        [],
        [(1, 2**32 - 1, 1)],
        [(1, 2**32 + 99, 300), (2, 2**27 - 9, 5), (2, 2**28 - 9, 5)],
        [(0, 2**27 - 9, 5), (1, 1, 5), (1, 2**27 - 9, 5)],  # the widest deltas that share a page
    ]
    tracks, parts = zip(*(make_track(runs, **options) for runs in chunks), strict=True)
    path = write_tracks(f"{tmp_path}/{name}", tracks)
    check_readers(path, {column: np.concatenate([part[column] for part in parts]) for column in COLUMNS})


@pytest.mark.parametrize("name", ["t.parquet", "t.parquet/"])
def test_track_writer_writes_an_empty_track(tmp_path, name):
    track, expected = make_track([])
    check_readers(write_tracks(f"{tmp_path}/{name}", [track]), expected)


def test_track_writer_compresses_repetitive_scores(tmp_path):
    track, expected = make_track([(0, 0, 50_000)])
    track.values[3:], expected["score"][:] = 77, track.value_table[77]
    path = write_tracks(f"{tmp_path}/t.parquet", [track])
    check_readers(path, expected)
    assert pq.read_metadata(path).row_group(0).column(3).total_compressed_size < 30_000


def test_track_writer_statistics_let_readers_skip_row_groups(tmp_path):
    """The first row group is overwritten with zeros, so a query succeeds only if it is skipped."""
    chunks = [[(0, 0, 100), (0, 200, 100)], [(0, 2**31, 100), (1, 400, 100)]]
    path = write_tracks(f"{tmp_path}/t.parquet", [make_track(runs)[0] for runs in chunks])
    metadata = pq.read_metadata(path)
    statistics = [metadata.row_group(1).column(index).statistics for index in range(3)]
    extremes = [("chr10", "chr2"), (400, 2**31 + 99), (410, 2**31 + 109)]
    assert [(column.min, column.max) for column in statistics] == extremes
    with open(path, "r+b") as stream:  # noqa: PTH123
        stream.seek(4)
        stream.write(bytes(metadata.row_group(1).column(0).dictionary_page_offset - 4))
    with pytest.raises(OSError):
        pq.read_table(path)
    for column, operator, value in [("start", ">=", 2**31), ("end", ">=", 2**31), ("chrom", "==", "chr10")]:
        condition = f'"{column}" {operator} {value!r}'
        assert len(pq.read_table(path, filters=[(column, operator, value)])) == 100
        assert len(duckdb.read_parquet(path).filter(condition).fetchall()) == 100
        assert len(polars.scan_parquet(path).filter(polars.sql_expr(condition)).collect()) == 100
        # fastparquet filters whole row groups only.
        assert len(fastparquet.ParquetFile(path).to_pandas(filters=[(column, operator, value)])) == 200


@pytest.mark.parametrize("options", [{}, {"skip_masked": True}, {"bin": 100}, {"model": "g4hunter"}], ids=str)
def test_scan_parquet_equals_the_returned_table(tmp_path, options):
    genoscan.scan(EXAMPLE_GENOME, tmp_path / "t.parquet", chunk_size=50_000, **options)
    actual = pq.read_table(tmp_path / "t.parquet")
    types = [pa.string(), pa.int64(), pa.int64(), pa.float32()]
    assert actual.schema == pa.schema(pa.field(*field, nullable=False) for field in zip(COLUMNS, types, strict=True))
    assert actual.equals(genoscan.scan(EXAMPLE_GENOME, **options))
    assert json.loads(actual.schema.metadata[b"genoscan"])["version"] == genoscan.__version__


@given(st.integers(1, 16), st.integers(1, 300), st.integers(0, 3))
def test_encode_indexes_matches_naive_bit_packing(width, count, offset):
    indexes = np.random.default_rng(count).integers(1 << width, size=offset + count, dtype=np.uint16)[offset:]
    group_count = -(-count // 8)
    bits = sum(index << width * position for position, index in enumerate(indexes.tolist()))
    expected = bytes([width]) + encode_varint(2 * group_count + 1) + bits.to_bytes(group_count * width, "little")
    assert encode_indexes(indexes, width) == expected
