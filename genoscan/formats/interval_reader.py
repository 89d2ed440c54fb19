"""Intervals from any file or data frame, as one kind of table."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, TableSource, describe_source, is_path, open_input
from genoscan.formats.arrow import to_arrow_array
from genoscan.formats.bed_reader import read_bed_batches
from genoscan.formats.gff import read_transcripts
from genoscan.formats.gff_sites import is_site_file, read_site_batches
from genoscan.formats.suffixes import get_format
from genoscan.formats.table_reader import (
    CHROM_COLUMNS,
    HEADER_SEARCH_BYTES,
    find_column,
    find_header,
    get_string_column,
    parse_float_column,
    read_table_batches,
    replace_decimal_commas,
)
from genoscan.formats.text_lines import MAX_POSITION, ROUNDED_NUMBER_CAUSE, find_rounded_numbers, parse_numbers

INTERVAL_SCHEMA = pa.schema(
    {
        "chrom": pa.string(),
        "start": pa.int64(),
        "end": pa.int64(),
        "name": pa.string(),  # "" if missing
        "strand": pa.string(),  # "+", "-" or "."
        "score": pa.float64(),  # null if missing
        "summit": pa.int64(),  # a position on the contig; null if missing
    }
)

START_COLUMNS, END_COLUMNS = ("start", "chromstart", "txstart"), ("end", "chromend", "stop", "txend")
_REQUIRED_COLUMNS = (CHROM_COLUMNS, START_COLUMNS, END_COLUMNS)
_NAME_COLUMNS = ("name", "gene", "gene_name", "structure", "feature", "id")
_STRAND_SYMBOLS = dict.fromkeys(("+", "1", "+1", "1.0", "plus", "forward"), "+") | dict.fromkeys(
    ("-", "-1", "-1.0", "minus", "reverse", "\N{MINUS SIGN}", "\N{EN DASH}"), "-"
)


def read_intervals(source: TableSource, parameter: str) -> pa.Table:
    return pa.concat_tables(read_interval_batches(source, parameter))


def read_interval_batches(source: TableSource, parameter: str, extra_columns: bool = False) -> Iterator[pa.Table]:
    """Yield one or more tables that start with INTERVAL_SCHEMA, in the source's order.

    An annotation gives its transcripts, and `is_circular`. A file that is no annotation or table is read as BED. With
    `extra_columns`, the source's other columns follow.
    """
    is_empty = True
    for batch in _read_source_batches(source, parameter, extra_columns):
        if len(batch):
            is_empty = False
            yield _complete_columns(batch)
    if is_empty:
        yield INTERVAL_SCHEMA.empty_table()


def _read_source_batches(source: TableSource, parameter: str, extra_columns: bool) -> Iterator[pa.Table]:
    if is_path(source) and get_format(source) == "gff3" and is_site_file(source):
        yield from read_site_batches(source, extra_columns)
    elif is_path(source) and get_format(source) in ("gtf", "gff3"):
        yield read_transcripts(source, extra_columns)
    elif is_path(source) and not _is_table(source):
        yield from read_bed_batches(source, extra_columns)
    else:
        row_count = 0
        for table in read_table_batches(source, _REQUIRED_COLUMNS, parameter):
            yield _convert_table(table, describe_source(source, parameter), row_count, extra_columns)
            row_count += len(table)


def _is_table(path: PathLike) -> bool:
    """A .tsv or .txt file without a header is BED."""
    if get_format(path) in ("parquet", "csv"):
        return True
    if get_format(path) == "tsv" and Path(path).is_file():
        with open_input(path) as stream, suppress(GenoscanError):
            return bool(find_header(stream.read(HEADER_SEARCH_BYTES), _REQUIRED_COLUMNS, path))
    return False


def parse_position_column(table: pa.Table, name: str, source: str, first_row: int = 0) -> np.ndarray:
    values = parse_float_column(table, name, source, first_row=first_row)
    is_valid = (values >= 0) & (values < MAX_POSITION) & (values == np.rint(values))
    _check_rows(is_valid, source, first_row, f"{name} must be a non-negative integer")
    if table[name].type == pa.string():
        _check_rows(~find_rounded_numbers(table[name]), source, first_row, f"{name} {ROUNDED_NUMBER_CAUSE}")
    return values.astype(np.int64)


def _check_rows(is_valid: np.ndarray, source: str, first_row: int, requirement: str) -> None:
    if not is_valid.all():
        raise GenoscanError(f"{source}, row {first_row + is_valid.argmin() + 1} below the header: {requirement}")


def _convert_table(table: pa.Table, source: str, first_row: int, extra_columns: bool) -> pa.Table:
    names = table.column_names
    chrom_name, start_name, end_name = (str(find_column(names, synonyms)) for synonyms in _REQUIRED_COLUMNS)
    start, end = (parse_position_column(table, name, source, first_row) for name in (start_name, end_name))
    _check_rows(start <= end, source, first_row, f"{start_name} must not lie after {end_name}")
    if chrom_name == "seqnames" and "width" in names:
        # Bioconductor's GRanges count from 1 and include the end, as their width shows.
        is_one_based = parse_numbers(get_string_column(table, "width", source)) == end - start + 1
        start = np.maximum(start - is_one_based, 0)
    columns = {
        "chrom": get_string_column(table, chrom_name, source),
        "start": to_arrow_array(start),
        "end": to_arrow_array(end),
    }
    if name_column := find_column(names, _NAME_COLUMNS):
        columns["name"] = get_string_column(table, name_column, source)
    if "strand" in names:
        columns["strand"] = get_string_column(table, "strand", source)
    if "score" in names:
        score = parse_numbers(replace_decimal_commas(get_string_column(table, "score", source)))
        columns["score"] = to_arrow_array(score, np.isnan(score))
    if extra_columns:
        used_names = {"", chrom_name, start_name, end_name, name_column, *INTERVAL_SCHEMA.names}
        extra_names = [name for name in names if name not in used_names and names.count(name) == 1]
        columns |= {name: table[name] for name in extra_names if not pa.types.is_nested(table[name].type)}
    return pa.table(columns)


def _complete_columns(table: pa.Table) -> pa.Table:
    columns = {field.name: pa.nulls(len(table), field.type) for field in INTERVAL_SCHEMA}
    columns |= dict(zip(table.column_names, table.combine_chunks().columns, strict=True))
    strands = pa.chunked_array(columns["strand"]).combine_chunks().dictionary_encode(null_encoding="encode")
    symbols = [_STRAND_SYMBOLS.get(symbol, ".") for symbol in strands.dictionary.to_pylist()]
    columns |= {"name": columns["name"].fill_null(""), "strand": pa.array(symbols, pa.string()).take(strands.indices)}
    return pa.table(columns)
