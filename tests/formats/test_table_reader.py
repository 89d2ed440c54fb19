import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import GenoscanError
from genoscan.formats import table_reader
from genoscan.formats.table_reader import parse_float_column, read_table

CLEAN = {"name": ["007", "NA"], "sequence": ["ACGT", "GGCC"], "value": ["0.5", "-2"]}
TABLE_VARIANTS = {
    "tabs": b"name\tsequence\tvalue\n007\tACGT\t0.5\nNA\tGGCC\t-2\n",
    "no final newline": b"name,sequence,value\n007,ACGT,0.5\nNA,GGCC,-2",
    "semicolons, BOM, CRLF": b"\xef\xbb\xbfname;sequence;value\r\n007;ACGT;0.5\r\nNA;GGCC;-2\r\n",
    "CR": b"name,sequence,value\r007,ACGT,0.5\rNA,GGCC,-2\r",
    "case and spaces": b"Name, SEQUENCE , Value\n007, ACGT ,0.5\nNA, GGCC, -2\n",
    "empty rows": b"\nname,sequence,value\n,,\n007,ACGT,0.5\n\n   \nNA,GGCC,-2\n,,\n",
    "title": b"Oligos, by sequence\nsep=;\n;;\nname;sequence;value\n007;ACGT;0.5\nNA;GGCC;-2\n",
    "quotes": b'"name","sequence","value"\n"007","ACGT","0.5"\n"NA","GGCC","-2"\n',
    "commented header": b"#name\tsequence\tvalue\n007\tACGT\t0.5\nNA\tGGCC\t-2\n",
}


def write_table(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_read_table_is_equal_across_variants(tmp_path, variant):
    assert read_table(write_table(tmp_path, TABLE_VARIANTS[variant]), ["sequence"]).to_pydict() == CLEAN
    assert (
        read_table(write_table(tmp_path, gzip.compress(TABLE_VARIANTS[variant]), "t.CSV.gz"), ["Value"]).to_pydict()
        == CLEAN
    )


def test_read_table_keeps_parquet_numbers_and_normalizes_text(tmp_path):
    columns = {"Sequence": pa.array([" AC", None], pa.large_string()), "c": pa.array(["x", "y"]).dictionary_encode()}
    pq.write_table(pa.table(columns | {"n": [1, 2]}), tmp_path / "t.parquet")
    expected = pa.table({"sequence": ["AC", ""], "c": ["x", "y"], "n": [1, 2]})
    assert read_table(tmp_path / "t.parquet", ["sequence"]) == expected


def test_read_table_accepts_header_without_rows(tmp_path):
    for content in (b"sequence,label", b"sequence,label\n", b"sequence,label\n\n"):
        assert read_table(write_table(tmp_path, content), ["sequence"]).to_pydict() == {"sequence": [], "label": []}


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "t.csv", "is empty"),
        (b"seq,label\nAC,1\n", "t.csv", "no header that names 'sequence'.*'seq', 'label'"),
        (b"sequence,Sequence\nAC,GT\n", "t.csv", "more than one column"),
        (b"sequence,label\nAC,1,2\n", "t.csv", "line 2: expected 2 cells"),
        ("sequence,label\nAC,1\n".encode("utf-16"), "t.csv", "UTF-8"),
        (b"sequence,name\nAC,caf\xe9\n", "t.csv", "UTF-8"),
        (gzip.compress(TABLE_VARIANTS["tabs"])[:-12], "t.tsv.gz", "truncated"),
        (b"sequence\nAC\n", "t.parquet", "not a complete Parquet file"),
    ],
)
def test_read_table_rejects_malformed_files(tmp_path, content, name, cause):
    with pytest.raises(GenoscanError, match=f"{name}.*{cause}"):
        read_table(write_table(tmp_path, content, name), ["sequence"])


def test_read_table_names_missing_file(tmp_path):
    with pytest.raises(GenoscanError, match=r"cannot read .*absent\.tsv"):
        read_table(tmp_path / "absent.tsv", ["sequence"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "\N{MINUS SIGN}.5", "+2e3"], [1, -0.5, 2000]),
        (["0,5", "1,234"], [0.5, 1.234]),
        ([1, 2], [1, 2]),
        ([], []),
    ],
)
def test_parse_float_column_reads_notations(cells, expected):
    assert parse_float_column(pa.table({"x": cells}), "x", "t").tolist() == expected


@pytest.mark.parametrize("cell", ["", "n/a", "nan", "1e999", "1,234", "3 kcal"])
def test_parse_float_column_rejects_invalid_cell_with_row(cell):
    with pytest.raises(GenoscanError, match=f"row 2 .*{cell!r}"):
        parse_float_column(pa.table({"x": ["1", cell]}), "x", "t")


def test_parse_float_column_allows_empty_cells():
    np.testing.assert_array_equal(
        parse_float_column(pa.table({"x": ["1", ""]}), "x", "t", allow_empty=True), [1, np.nan]
    )


@given(st.lists(st.sampled_from([b"sequence", b"AC", b",", b";", b"\t", b"\n", b"\r", b'"', b" ", b"\xff", b"\0"])))
def test_read_table_returns_table_or_message_for_any_bytes(tmp_path_factory, tokens):
    path = write_table(tmp_path_factory.getbasetemp(), b"".join(tokens))
    try:
        assert "sequence" in read_table(path, ["sequence"]).to_pydict()
    except GenoscanError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("block_bytes", [40, 1 << 16])
@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("notes", [{5: '"odd crystal'}, {5: '"'}, {5: '"a', 9: 'b"'}, {5: '"', 6: '"'}, {19: '"last'}])
def test_read_table_rejects_stray_quote_with_its_line(tmp_path, monkeypatch, notes, delimiter, block_bytes):
    monkeypatch.setattr(table_reader, "HEADER_SEARCH_BYTES", 30)
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", block_bytes)
    text = "sequence,note\n" + "".join(f"ACGT,{notes.get(row, 'none')}\n" for row in range(20))
    with pytest.raises(GenoscanError, match=f"line {min(notes) + 2}: a quotation mark"):
        read_table(write_table(tmp_path, text.replace(",", delimiter).encode()), ["sequence"])


def test_read_table_keeps_quote_inside_cell(tmp_path):
    path = write_table(tmp_path, b'sequence\tnote\nAC\t5" end\nGT\tnone\nCC\t3" end\n')
    assert read_table(path, ["sequence"])["note"].to_pylist() == ['5" end', "none", '3" end']


@pytest.mark.parametrize("block_bytes", [1, 7, 50, 1 << 16])
def test_read_table_matches_csv_module_across_batches(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(table_reader, "HEADER_SEARCH_BYTES", 30)
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", block_bytes)
    notes = ["plain", "a, b", "two\nlines", 'a "word"', "three\nshort\nlines"] * 5
    stream = io.StringIO()
    csv.writer(stream).writerows([("sequence", "note"), *(("ACGT", note) for note in notes)])
    assert read_table(write_table(tmp_path, stream.getvalue().encode()), ["sequence"])["note"].to_pylist() == notes


@pytest.mark.parametrize(
    "content",
    [
        b'"sequence"\t"value"\n"1"\t"AC"\t0.5\n"7"\t"GT"\t2\n',
        b"sequence,value\n1,AC,0.5\n2,GT,2\n",
        b'"","sequence","value"\n"1","AC",0.5\n"2","GT",2\n',
        b",sequence,value\n0,AC,0.5\n1,GT,2\n",
    ],
)
def test_read_table_accepts_row_names(tmp_path, content):
    table = read_table(write_table(tmp_path, content), ["sequence"])
    assert table.select(["sequence", "value"]).to_pydict() == {"sequence": ["AC", "GT"], "value": ["0.5", "2"]}


@pytest.mark.parametrize("content", [b"sequence,value\nAC,0,5\nGT,1,5\n", b'"sequence","value"\n"AC",0,5\n"GT",1,5\n'])
def test_read_table_does_not_take_decimal_commas_for_row_names(tmp_path, content):
    with pytest.raises(GenoscanError, match="line 2: expected 2 cells"):
        read_table(write_table(tmp_path, content), ["sequence"])
