"""The sequences that `predict` is given, as batches of `name, sequence`."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.paths import PathLike, TableSource, describe_source, is_path, open_input
from genoscan.core.sequences import pack_sequences
from genoscan.formats.arrow import build_string_array, to_arrow_array, to_string_array
from genoscan.formats.suffixes import get_format
from genoscan.formats.table_reader import (
    HEADER_SEARCH_BYTES,
    check_columns,
    find_column,
    get_string_column,
    normalize_table,
    parse_text_batches,
    read_table_batches,
)
from genoscan.genome.fasta_parser import read_fasta_batches

MAX_SEQUENCE_LENGTH = 50_000_000

_BATCH_ROWS = 1 << 14
_BLOCK_SIZE = 1 << 20
_NOT_IUPAC = "[^ACGTURYSWKMBDHVN ]"
_TABLE_HEADER = re.compile(rb'(^|[\r\n\t,;#])[ "]*sequence[ "]*($|[\r\n\t,;])', re.IGNORECASE)
_CELL_PADDING = ' \t,;"\n'

# Names, or None, and sequences.
_Batch = tuple[Any, Any]


def parse_sequences(sequences: str | Mapping[str, str] | Iterable[str]) -> Iterator[pa.Table]:
    """From a string, a dictionary by name, a column, or any iterable of strings."""
    for table in _normalize_batches(_split_sequences(sequences), "`sequences`"):
        if (row := _find_invalid_row(table["sequence"])) is not None:
            raise OptionError(
                f"`sequences` holds {table['sequence'][row].as_py()!r:.60}, which is not DNA; give a file as `input`"
            )
        yield table


def read_sequences(source: TableSource) -> Iterator[pa.Table]:
    """From FASTA, a table with a column `sequence`, or a file with one sequence a line."""
    name = describe_source(source, "input")
    if is_path(source) and get_format(source) != "parquet":
        return _normalize_batches(_read_text(source), name)
    return _normalize_batches(_select_columns(read_table_batches(source, ["sequence"]), name), name)


def fill_missing_names(names: Any, first_row: int, row_count: int) -> Any:
    """A row without a name goes by its number, from 1."""
    if names is not None and pc.all(pc.binary_length(names).cast(pa.bool_())).as_py():
        return names
    numbers = to_arrow_array(first_row + np.arange(1, row_count + 1)).cast(pa.string())
    return numbers if names is None else pc.if_else(pc.binary_length(names).cast(pa.bool_()), names, numbers)


def _split_sequences(sequences: Any) -> Iterator[_Batch]:
    try:
        if hasattr(sequences, "__arrow_c_stream__") or hasattr(sequences, "__arrow_c_array__"):
            column = pa.chunked_array([sequences] if hasattr(sequences, "__arrow_c_array__") else sequences)
            for first in range(0, len(column), _BATCH_ROWS):
                yield None, normalize_table(pa.table({"s": column[first : first + _BATCH_ROWS]}))["s"]
            return
        names = map(str, sequences) if isinstance(sequences, Mapping) else None
        values = iter([sequences] if isinstance(sequences, str) else sequences.values() if names else sequences)
        while batch := list(islice(values, _BATCH_ROWS)):
            yield names and to_string_array(list(islice(names, len(batch)))), to_string_array(batch)
    except (AttributeError, TypeError, UnicodeError, pa.ArrowException) as error:
        raise OptionError("`sequences` must be a string, or a list, dictionary or column of strings") from error


def _read_text(path: PathLike) -> Iterator[_Batch]:
    with open_input(path) as stream:
        head = stream.read(HEADER_SEARCH_BYTES).removeprefix(BOM_UTF8)
        if b"\0" in head:
            raise GenoscanError(f"{path} is not UTF-8 text; save it as FASTA, CSV UTF-8, TSV or Parquet")
        if head.lstrip().startswith(b">"):
            for names, letters, offsets in read_fasta_batches(stream, path, MAX_SEQUENCE_LENGTH, head):
                yield to_string_array(names), build_string_array(offsets, letters)
        elif _TABLE_HEADER.search(head):
            yield from _select_columns(parse_text_batches(head, stream, ["sequence"], path), path)
        else:
            yield from _read_lines(head, stream, path)


def _select_columns(tables: Iterable[pa.Table], source: PathLike) -> Iterator[_Batch]:
    for table in tables:
        name_column = find_column(table.column_names, ("name", "id"))
        check_columns(table, ["sequence", name_column or "sequence"], source)
        names = get_string_column(table, name_column, source) if name_column else None
        yield names, get_string_column(table, "sequence", source)


def _read_lines(head: bytes, stream: BinaryIO, path: PathLike) -> Iterator[_Batch]:
    line_count = 0
    while block := head + stream.read(_BLOCK_SIZE) + stream.readline():
        text = io.TextIOWrapper(io.BytesIO(block), "utf-8", "replace").read().removesuffix("\n")
        lines = pc.ascii_trim(pc.split_pattern(to_string_array([text]), "\n").values, _CELL_PADDING)
        if (row := _find_invalid_row(pc.ascii_upper(lines))) is not None:
            raise GenoscanError(
                f"{path}, line {line_count + row + 1}: {lines[row].as_py()!r:.60} is not a sequence; "
                "give FASTA, one sequence a line, or a table whose header names a column 'sequence'"
            )
        yield None, lines.filter(pc.binary_length(lines).cast(pa.bool_()))
        head, line_count = b"", line_count + len(lines)


def _normalize_batches(batches: Iterable[_Batch], source: str) -> Iterator[pa.Table]:
    """In upper case, and without the spaces that people put between codons."""
    row_count = 0
    for names, sequences in batches:
        if not len(sequences):
            continue
        if sequences.type != pa.string():
            raise OptionError(f"{source} must hold strings, not {sequences.type!s:.60}")
        sequences = pc.ascii_upper(sequences)
        if pack_sequences(sequences).has_unknown.any():
            sequences = pc.replace_substring_regex(sequences, r"[\s\x{a0}]+", "")
        yield pa.table({"name": fill_missing_names(names, row_count, len(sequences)), "sequence": sequences})
        row_count += len(sequences)


def _find_invalid_row(sequences: pa.Array | pa.ChunkedArray) -> int | None:
    rows = pc.indices_nonzero(pc.match_substring_regex(sequences, _NOT_IUPAC))
    return rows[0].as_py() if len(rows) else None
