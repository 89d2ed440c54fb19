"""The one reader of users' tables: CSV, TSV, Parquet and data frames, as scripts and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from genoscan.core.arrays import Floats
from genoscan.core.errors import GenoscanError
from genoscan.core.paths import (
    PathLike,
    TableSource,
    describe_source,
    is_path,
    open_input,
    wrap_read_errors,
)
from genoscan.formats.suffixes import get_format
from genoscan.formats.text_lines import parse_numbers

DELIMITERS = "\t,;"
HEADER_SEARCH_BYTES = 1 << 16
BLOCK_BYTES = 1 << 22
CHROM_COLUMNS = (
    *("chrom", "chr", "chromosome", "chromosome_name", "chrom_name", "chr_name", "chromname", "chrom_id", "chr_id"),
    *("contig", "contig_name", "contig_id", "scaffold", "scaffold_name", "scaffold_id"),
    *("seqid", "seqname", "seqnames", "seq_region_name", "rname", "reference_name"),
)

_PARQUET_BATCH_ROWS = 1 << 14
_MAX_CELL_LINES = 1000
_SAMPLED_ROW_COUNT = 20
_THOUSANDS_PATTERN = r"^[+-]?[1-9]\d{0,2}(,\d{3})+$"

# A required column is a name, or a tuple of synonyms.
RequiredColumns = Sequence[str | tuple[str, ...]]


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    end: int  # the offset of the first byte below it


def read_table(source: TableSource, required: RequiredColumns, parameter: str = "input") -> pa.Table:
    """Return the whole table, as `read_table_batches` yields it."""
    return pa.concat_tables(read_table_batches(source, required, parameter))


def read_table_batches(source: TableSource, required: RequiredColumns, parameter: str = "input") -> Iterator[pa.Table]:
    """Yield one or more batches of a table that has the `required` columns. Column names are in lower case.

    A text file's header is the first line that names them all. Its cells stay text (see `parse_float_column`), without
    surrounding spaces, and its empty rows are dropped. Parquet and data frames keep their types, with one for text.
    """
    name = describe_source(source, parameter)
    if not is_path(source):
        batches = _split_data_frame(source, name)
    elif get_format(source) == "parquet":
        batches = _read_parquet_batches(source)
    else:
        batches = _read_text_batches(source, required)
    for batch in batches:
        check_columns(batch, required, name)
        yield batch


def find_column(names: Sequence[str], synonyms: str | tuple[str, ...]) -> str | None:
    synonyms = (synonyms,) if isinstance(synonyms, str) else synonyms
    return next((synonym.lower() for synonym in synonyms if synonym.lower() in names), None)


def check_columns(table: pa.Table, required: RequiredColumns, source: PathLike) -> None:
    for synonyms in required:
        name = find_column(table.column_names, synonyms)
        if name is None:
            columns = _format_names(table.column_names)
            raise GenoscanError(f"{source} has no column {_format_names([synonyms])}; its columns are {columns}")
        if table.column_names.count(name) > 1:
            raise GenoscanError(f"{source} has more than one column {name!r}; rename or remove the others")


def normalize_table(table: pa.Table) -> pa.Table:
    """Return a typed table in the form that `read_table` gives."""
    columns = []
    for column in table.columns:
        value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if value_type in (pa.string(), pa.large_string(), pa.string_view()):
            if pa.types.is_dictionary(column.type):  # Arrow cannot decode a dictionary of string views directly
                column = column.cast(pa.dictionary(column.type.index_type, pa.string()))
            column = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
        columns.append(column)
    return pa.table(columns, names=[name.strip().lower() for name in table.column_names])


def parse_float_column(
    table: pa.Table, name: str, source: PathLike, allow_empty: bool = False, first_row: int = 0
) -> Floats:
    """Return the column `name` as finite numbers; empty cells are NaN where they are allowed."""
    cells = table[name]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        is_empty = np.isnan(values)
    else:
        texts = replace_decimal_commas(get_string_column(table, name, source))
        values, is_empty = parse_numbers(texts), pc.equal(texts, "").to_numpy()
    if len(invalid_rows := np.flatnonzero(~np.isfinite(values) & ~(is_empty & allow_empty))):
        row = invalid_rows[0]
        raise GenoscanError(
            f"{source}, row {first_row + row + 1} below the header: {name} is {cells[row].as_py()!r:.40}, "
            "not a number; write it like 1234.5, or remove the row"
        )
    return values


def get_string_column(table: pa.Table, name: str, source: PathLike) -> pa.ChunkedArray:
    """Return the column `name` as text, whatever its type."""
    try:
        return table[name].cast(pa.string()).fill_null("")
    except pa.ArrowException as error:
        raise GenoscanError(f"{source}: column {name!r} holds {table[name].type}; store it as text") from error


def replace_decimal_commas(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Commas become points only if some cell shows that they do not group thousands."""
    with_comma = texts.filter(pc.match_substring(texts, ","))
    may_be_thousands = pc.all(pc.match_substring_regex(with_comma, _THOUSANDS_PATTERN), min_count=0).as_py()
    if may_be_thousands or pc.any(pc.match_substring(texts, ".")).as_py():
        return texts
    return pc.replace_substring(texts, ",", ".")


def _split_data_frame(frame: object, name: str) -> Iterator[pa.Table]:
    try:
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise GenoscanError(f"cannot convert {name} to Arrow: {error!s:.200}") from error
    for first in range(0, max(len(table), 1), 4 * _PARQUET_BATCH_ROWS):
        yield normalize_table(table.slice(first, 4 * _PARQUET_BATCH_ROWS))


def _read_parquet_batches(path: PathLike) -> Iterator[pa.Table]:
    """`path` is a file, or a directory of parts."""
    from pyarrow.parquet import ParquetFile

    with wrap_read_errors(path):
        try:
            for part in sorted(Path(path).glob("*.parquet")) or [Path(path)]:
                with ParquetFile(part, pre_buffer=False, buffer_size=BLOCK_BYTES) as file:
                    yield normalize_table(file.schema_arrow.empty_table())
                    yield from (normalize_table(pa.table(batch)) for batch in file.iter_batches(_PARQUET_BATCH_ROWS))
        except pa.ArrowException as error:
            raise GenoscanError(f"{path} is not a complete Parquet file ({error}); write it again") from error


def _read_text_batches(path: PathLike, required: RequiredColumns) -> Iterator[pa.Table]:
    with open_input(path) as stream:
        yield from parse_text_batches(stream.read(HEADER_SEARCH_BYTES), stream, required, path)


def parse_text_batches(head: bytes, stream: BinaryIO, required: RequiredColumns, path: PathLike) -> Iterator[pa.Table]:
    """As `read_table_batches`, for a text stream whose `head` has been read already."""
    header = find_header(head, required, path)
    line_count, prefix = len(head[: header.end].splitlines()), head[header.end :]
    if _has_row_names(prefix, header):
        header = header._replace(names=["", *header.names])
    yield pa.schema([(name, pa.string()) for name in header.names]).empty_table()
    while block := prefix + stream.read(BLOCK_BYTES) + stream.readline():
        if block.count(b'"') % 2:  # the block may end inside a quoted cell
            for line in islice(stream, _MAX_CELL_LINES):
                block += line
                if line.count(b'"') % 2:
                    break
        yield _parse_block(block, header, path, line_count)
        line_count, prefix = line_count + block.count(b"\n"), b""


def _has_row_names(head: bytes, header: Header) -> bool:
    """R's write.table starts each row with its name, quoted or a number, and gives that column no header cell."""
    lines = head.decode(errors="replace").replace("\0", " ").splitlines()[:_SAMPLED_ROW_COUNT]
    if not lines or not all(re.match(rf'("[^"]+"|[0-9]+){header.delimiter}', line) for line in lines):
        return False
    rows = [_parse_names(line, header.delimiter) for line in lines]
    has_extra_cell = all(len(row) == len(header.names) + 1 for row in rows) and any(row[-1] for row in rows)
    # Commas are also decimal marks, so between commas only the row's number counts as its name.
    is_numbered = all(row[0] == str(index) for index, row in enumerate(rows, 1))
    return has_extra_cell and (is_numbered or header.delimiter != ",")


def _parse_block(block: bytes, header: Header, path: PathLike, line_count: int) -> pa.Table:
    has_quotes = b'"' in block
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=header.names, block_size=len(block) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=has_quotes,
                invalid_row_handler=lambda row: "error" if row.text.strip(DELIMITERS + " ") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        _check_records(block, header, path, line_count)
        raise GenoscanError(f"cannot read {path} ({error!s:.200}); save it as UTF-8 text") from error
    if has_quotes and any(pc.any(pc.match_substring_regex(column, r"[\r\n]")).as_py() for column in table.columns):
        _check_records(block, header, path, line_count)
    table = normalize_table(table)
    has_content = reduce(pc.or_, (pc.not_equal(column, "") for column in table.columns))
    return table if pc.all(has_content).as_py() else table.filter(has_content)


def _check_records(block: bytes, header: Header, path: PathLike, line_count: int) -> None:
    """Raise an error with the line of the first record that has too few or too many cells, or swallows other rows."""
    text = io.StringIO(block.decode(errors="replace").replace("\0", " "), newline=None)
    reader = csv.reader(text, delimiter=header.delimiter, strict=True)
    cause, last_line = "", 0
    quote_cause = "a quotation mark opens a cell and is not closed in this row; remove it, or quote the whole cell"
    try:
        for cells in reader:
            is_multiline = reader.line_num > last_line + 1
            separator_count = sum(cell.count(header.delimiter) for cell in cells if "\n" in cell)
            if is_multiline and (separator_count >= len(header.names) - 1 or len(cells) != len(header.names)):
                cause = quote_cause
            elif len(cells) != len(header.names) and "".join(cells).strip(DELIMITERS + " "):
                cause = f"expected {len(header.names)} cells, as in the header, but found {len(cells)}"
            if cause:
                break
            last_line = reader.line_num
    except csv.Error:
        cause = quote_cause
    if cause:
        raise GenoscanError(f"{path}, line {line_count + last_line + 1}: {cause}")


def find_header(head: bytes, required: RequiredColumns, path: PathLike) -> Header:
    def count_required(names: list[str]) -> int:
        return sum(find_column(names, synonyms) is not None for synonyms in required)

    closest: list[str] = []
    end = 0
    for line in head.splitlines(keepends=True):
        end += len(line)
        text = line.decode("utf-8-sig", "replace").lstrip("#")
        if "\0" in text:
            raise GenoscanError(f"{path} is not UTF-8 text; save it as CSV UTF-8, TSV or Parquet")
        headers = [Header(_parse_names(text, delimiter), delimiter, end) for delimiter in DELIMITERS]
        header = max(headers, key=lambda header: (count_required(header.names), len(header.names)))
        if any(header.names) and count_required(header.names) == len(required):
            return header
        if not any(closest) or count_required(header.names) > count_required(closest):
            closest = header.names
    expected = _format_names(required)
    if not any(closest):
        raise GenoscanError(f"{path} is empty; it needs a header that names {expected}, and rows below it")
    raise GenoscanError(f"{path} has no header that names {expected}; the nearest line has {_format_names(closest)}")


def _parse_names(line: str, delimiter: str) -> list[str]:
    return [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _format_names(names: RequiredColumns) -> str:
    return f"{', '.join(repr(name if isinstance(name, str) else name[0]) for name in names):.300}"
