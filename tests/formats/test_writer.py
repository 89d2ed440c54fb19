import gzip
import subprocess

import duckdb
import fastparquet
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import genoscan
from genoscan.core.output_files import OutputFiles
from genoscan.formats import thrift
from genoscan.formats.memory import MemoryWriter
from genoscan.formats.text import compress_for_path
from genoscan.formats.writer import open_writer, write_table
from tests.helpers import EXAMPLE_GENOME

TABLE = pa.table(
    {
        "name": ["=1+1", 'a\t"b', None],
        "start": [0, 2**40, 5],
        "is_hit": [True, None, False],
        "x,y": [[1.5, None], None, [2.0]],
    }
)


def write_chunks(path, tables, schema=None):
    with OutputFiles() as outputs:
        writer = open_writer(outputs, path, schema, provenance={"command": "test"})
        for table in tables:
            writer.append(writer.encoder(table))
        writer.finish()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("t.TSV", "name\tstart\tis_hit\tx,y\n'=1+1\t0\ttrue\t1.5,\na \"b\t1099511627776\t\t\n\t5\tfalse\t2\n"),
        ("t.csv", 'name,start,is_hit,"x,y"\n"\'=1+1",0,true,"1.5,"\n"a ""b",1099511627776,,\n,5,false,"2"\n'),
    ],
)
def test_delimited_writer_formats_lists_booleans_and_nulls(tmp_path, name, expected):
    write_chunks(tmp_path / name, [TABLE[:0], TABLE[:1], TABLE[1:]])
    assert (tmp_path / name).read_text() == expected


@pytest.mark.parametrize("name", ["t.parquet", "t.parquet/"])
@pytest.mark.parametrize("schema", [None, TABLE.schema])
def test_parquet_writer_joins_chunks(tmp_path, name, schema):
    write_chunks(f"{tmp_path}/{name}", [TABLE[:0], *[TABLE] * 20], schema)
    actual = pq.read_table(tmp_path / name)
    assert actual.to_pylist() == TABLE.to_pylist() * 20
    assert genoscan.summary_of(actual) == {"command": "test"}
    assert duckdb.read_parquet(str(tmp_path / name)).fetchall() == [tuple(row.values()) for row in actual.to_pylist()]
    assert fastparquet.ParquetFile(str(tmp_path / name)).to_pandas(["start"])["start"].tolist() == [0, 2**40, 5] * 20


def test_open_writer_writes_the_schema_without_chunks(tmp_path):
    for name in ("t.tsv.gz", "t.parquet", "d.parquet/"):
        write_chunks(f"{tmp_path}/{name}", [], TABLE.schema)
    assert gzip.decompress((tmp_path / "t.tsv.gz").read_bytes()) == b"name\tstart\tis_hit\tx,y\n"
    assert pq.read_schema(tmp_path / "t.parquet").names == pq.read_table(tmp_path / "d.parquet").column_names
    assert pq.read_schema(tmp_path / "t.parquet").names == TABLE.column_names


@pytest.mark.parametrize(
    ("name", "message"), [("t.bw", r"one of \.tsv, .*\.csv"), ("t.parquet.gz", "compressed already")]
)
def test_open_writer_refuses_other_suffixes(tmp_path, name, message):
    with pytest.raises(genoscan.OptionError, match=message):
        write_chunks(tmp_path / name, [TABLE])


def test_memory_writer_decodes_dictionaries():
    writer = MemoryWriter()
    write_table(writer, TABLE.set_column(0, "name", TABLE["name"].dictionary_encode()))
    assert writer.table.equals(TABLE)


@pytest.mark.parametrize(
    ("command", "suffix", "options"),
    [("scan", "bedgraph", {}), ("scan", "bed", {}), ("find", "bed", {"structure": "g4"})],
)
def test_gzipped_text_is_indexed_by_tabix(tmp_path, command, suffix, options):
    plain_path, compressed_path = tmp_path / f"t.{suffix}", tmp_path / f"t.{suffix}.gz"
    for path in (plain_path, compressed_path):
        getattr(genoscan, command)(EXAMPLE_GENOME, path, chunk_size=20_000, **options)
    assert gzip.decompress(compressed_path.read_bytes()) == plain_path.read_bytes()
    assert subprocess.run(["tabix", "-p", "bed", compressed_path], capture_output=True, check=True).stderr == b""
    rows = [line.split("\t") for line in plain_path.read_text().splitlines()]
    chrom, start = rows[len(rows) // 2][0], int(rows[len(rows) // 2][1])
    expected = [row for row in rows if row[0] == chrom and int(row[2]) > start and int(row[1]) < start + 9000]
    actual = subprocess.check_output(["tabix", compressed_path, f"{chrom}:{start + 1}-{start + 9000}"], text=True)
    assert [line.split("\t") for line in actual.splitlines()] == expected


def test_compress_for_path_stores_incompressible_data():
    data = np.random.default_rng(0).bytes(200_000)
    assert compress_for_path(data, "m.json") == data
    assert subprocess.check_output(["bgzip", "-d"], input=compress_for_path(data, "m.json.GZ")) == data


def test_thrift_codec_reproduces_the_footer_of_pyarrow():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.concat_tables([TABLE] * 20), sink, row_group_size=3)
    file = sink.getvalue().to_pybytes()
    footer = file[-8 - int.from_bytes(file[-8:-4], "little") : -8]
    assert thrift.encode_struct(thrift.decode_struct(footer)) == footer
    struct = {1: (thrift.I64, -(2**40)), 40: (thrift.TRUE, None)}
    assert thrift.decode_struct(thrift.encode_struct(struct)) == struct
