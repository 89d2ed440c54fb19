"""BED, peak files, tables and data frames as intervals."""

import bz2
import gzip
import lzma
import os

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from genoscan import GenoscanError
from genoscan.formats import text_lines
from genoscan.formats.interval_reader import INTERVAL_SCHEMA, read_interval_batches, read_intervals

BED = "chr1\t10\t20\nchr1\t100\t100000\nchr2\t0\t5\n"
COLUMNS = {"chrom": ["chr1", "chr1", "chr2"], "start": [10, 100, 0], "end": [20, 100_000, 5]}
GTF = "".join(
    f'{chrom}\tx\tgene\t{start + 1}\t{end}\t.\t+\t.\tgene_id "g{end}";\n'
    for chrom, start, end in zip(*COLUMNS.values(), strict=True)
)


def write_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_coordinates(source):
    return read_intervals(source, "regions").select(list(COLUMNS)).to_pydict()


def read_all_columns(source):
    return pa.concat_tables(read_interval_batches(source, "tracks", extra_columns=True)).to_pydict()


@pytest.mark.parametrize("block_size", [1, 1 << 16])
@pytest.mark.parametrize(
    "content",
    [
        BED,
        BED.replace("\n", "\r\n").rstrip(),
        BED.replace("\n", "\r"),
        BED.replace("chr", "\ufeffchr"),
        'browser position chr1:1-9\ntrack name="my peaks"\n# note\n\n' + BED + "\n\t\t\n",
        "chrom\tchromStart\tchromEnd\n" + BED,
        '"V1"\t"V2"\t"V3"\n' + BED.replace("chr1", '"chr1"'),
        "0\t1\t2\n" + BED,
        BED.replace("\t", "  "),
        BED.replace("\t", " \t"),
        BED.replace("100000", "1e+05").replace("\t20", "\t20.0"),
        BED.replace("\n", "\tpeak one\t5\t+\t1\t2\n"),
        BED.replace("\n", '\t"odd\n', 1),
        BED.replace("\n", "\tcaf\xe9\n").encode("latin-1"),
        gzip.compress(BED.encode()),
    ],
)
def test_read_intervals_is_equal_across_bed_variants(tmp_path, monkeypatch, content, block_size):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", block_size)
    assert read_coordinates(write_file(tmp_path / "a.bed", content)) == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BED + "chr1\t5\n", "line 4: BED needs"),
        (BED + "\n# note\nchr1\t-5\t9\n", "line 6: the start must be a non-negative integer"),
        (BED + "chr1\t9\t5\n", "line 4: a start must not lie after its end"),
        (BED + "chr1\t1.5\t5\n", "line 4: the start must be"),
        ("chr1\tNA\tNA\n" + BED, "line 1: the start must be"),
        ("chr1\tnan\tnan\n" + BED, "line 1: the start must be"),
        ("chr1\t\t\n" + BED, "line 1"),
        ("chr1\t1.23457e+06\t2000000\n", "line 1: the start was rounded"),
        ("chr1\t0\t1.23E+08\n", "line 1: the end was rounded"),
        ('"V1"\t"V2"\t"V3"\n"1"\t"chr1"\t10\t20\n', "line 2: .*row names"),
        ("\tchrom\tstart\tend\n0\t1\t10\t20\n", "line 1: .*row names"),
        ("1\t7\t10\t20\n2\t7\t30\t40\n", "line 1: .*row names"),
        ("585\tchr1\t10\t20\n", "line 1: .*UCSC's bin"),
        (GTF, "line 1: this is GTF or GFF"),
        (BED.encode("utf-16"), "UTF-16"),
        (gzip.compress(BED.encode())[:-9], "truncated"),
    ],
)
def test_read_intervals_rejects_malformed_bed(tmp_path, content, message):
    with pytest.raises(GenoscanError, match=rf"a\.bed.*{message}"):
        read_intervals(write_file(tmp_path / "a.bed", content), "regions")


def test_read_intervals_counts_lines_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", 13)
    with pytest.raises(GenoscanError, match="line 41:"):
        read_intervals(write_file(tmp_path / "a.bed", (BED + "\n").replace("\n", "\r\n") * 10 + "chr1 9 5"), "regions")


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".gz", gzip.compress),
        (".bgz", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
@pytest.mark.parametrize(("name", "text"), [("a.bed", BED), ("a.gtf", GTF), ("a.tsv", "chr\tstart\tend\n" + BED)])
def test_read_intervals_decompresses_every_format(tmp_path, name, text, suffix, compress):
    content = compress(text.encode())
    assert read_coordinates(write_file(tmp_path / (name + suffix), content)) == COLUMNS
    with pytest.raises(GenoscanError, match="truncated"):
        read_coordinates(write_file(tmp_path / (name + suffix), content[:-10]))


def test_read_intervals_reads_pipe():
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(write_descriptor, "wb") as stream:
        stream.write(BED.encode())
    with os.fdopen(read_descriptor, "rb"):
        assert read_coordinates(f"/dev/fd/{read_descriptor}") == COLUMNS


@pytest.mark.parametrize("name", ["a.bed", "a.gff3", "a.txt"])
def test_read_intervals_accepts_file_without_rows(tmp_path, name):
    assert read_intervals(write_file(tmp_path / name, "##gff-version 3\n"), "sites") == INTERVAL_SCHEMA.empty_table()


def test_read_intervals_completes_optional_bed_fields(tmp_path):
    columns = read_all_columns(write_file(tmp_path / "a.bed", "c\t1\t2\tpeak one\t1231.55\t-\nc\t3\t4\nc 5 6 x . +\n"))
    assert columns["name"] == ["peak one", "", "x"]
    assert columns["score"] == [1231.55, None, None]
    assert columns["strand"] == ["-", ".", "+"]


def test_read_intervals_returns_narrow_peak_summits(tmp_path):
    text = "c\t100\t200\tp1\t0\t.\t5.5\t3\t2\t30 \nc\t300\t400\tp2\t0\t.\t7\t3\t2\t-1\n"
    columns = read_all_columns(write_file(tmp_path / "a.narrowPeak", text))
    assert (columns["summit"], columns["signal_value"]) == ([130, None], ["5.5", "7"])
    with pytest.raises(GenoscanError, match="line 1: the summit"):
        read_all_columns(write_file(tmp_path / "a.narrowPeak", text.replace("\t30 ", "\t130")))


def test_read_intervals_returns_bed12_exons(tmp_path):
    text = "c\t100\t900\tt\t0\t+\t100\t900\t0\t2\t50,100,\t0,700, \nc\t10\t20\tu\t0\t-\t10\t20\t0\t1\t10\t0\n"
    columns = read_all_columns(write_file(tmp_path / "a.bed", text))
    assert (columns["exon_starts"], columns["exon_ends"]) == ([[100, 800], [10]], [[150, 900], [20]])


def test_read_intervals_keeps_other_twelve_columns_as_text(tmp_path):
    columns = read_all_columns(write_file(tmp_path / "a.bed", "c\t1\t2\tm\t9\t+\t1\t2\t0\t9\t50\t4\n"))
    assert "exon_starts" not in columns
    assert columns["column_12"] == ["4"]


def test_read_intervals_returns_sites_of_find_gff3(tmp_path, monkeypatch):
    monkeypatch.setattr(text_lines, "BLOCK_SIZE", 1)
    text = (
        "##gff-version 3\n"
        "c%2C1\tgenoscan\tZ_DNA\t11\t30\t1231.55\t.\t.\tName=z-dna;length=20\n"
        "c\tgenoscan\tG_quartet\t41\t60\t2\t-\t.\tName=g4;tetrads=3\n"
    )
    assert read_all_columns(write_file(tmp_path / "a.gff3", text)) == {
        "chrom": ["c,1", "c"],
        "start": [10, 40],
        "end": [30, 60],
        "name": ["z-dna", "g4"],
        "strand": [".", "-"],
        "score": [1231.55, 2],
        "summit": [None, None],
        "length": ["20", None],
        "tetrads": [None, "3"],
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", BED),
        ("a.tsv", "#Chromosome\tStart\tStop\n" + BED.replace("100000", "1e+05")),
        ("a.csv", "end,contig,start\n20,chr1,10\n100000,chr1,100\n5,chr2,0\n"),
        ("a.csv", "seqnames,start,end,width\nchr1,11,20,10\nchr1,101,100000,99900\nchr2,1,5,5\n"),
    ],
)
def test_read_intervals_reads_tables(tmp_path, name, text):
    assert read_coordinates(write_file(tmp_path / name, text)) == COLUMNS


@pytest.mark.parametrize(
    ("row", "message"),
    [("c,9,5", "must not lie after"), ("c,NA,5", "not a number"), ("c,0,1.23E+08", "rounded"), ("c,-1,5", "negative")],
)
def test_read_intervals_rejects_invalid_table_row(tmp_path, row, message):
    with pytest.raises(GenoscanError, match=f"row 2 below the header: .*{message}"):
        read_coordinates(write_file(tmp_path / "a.csv", f"chrom,start,end\nc,1,2\n{row}\n"))


@pytest.mark.parametrize(
    "frame",
    [
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS, index=[7, 3, 5]).astype({"chrom": "category", "start": float}).rename(columns=str.title),
        pl.DataFrame(COLUMNS).cast({"chrom": pl.Categorical, "end": pl.UInt32}),
    ],
)
def test_read_intervals_reads_data_frames(frame):
    assert read_coordinates(frame) == COLUMNS


def test_read_intervals_converts_numeric_contigs_and_strands():
    columns = read_all_columns(pd.DataFrame({"chr": [1, 2, 3], "start": 0, "end": 9, "strand": [1, -1, None]}))
    assert (columns["chrom"], columns["strand"]) == (["1", "2", "3"], ["+", "-", "."])


def test_read_intervals_names_parameter_of_data_frame():
    with pytest.raises(GenoscanError, match="the regions table has no column 'end'"):
        read_coordinates(pa.table(COLUMNS).drop_columns("end"))
