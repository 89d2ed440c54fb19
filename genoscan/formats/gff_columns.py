"""The nine columns of GTF, GFF2 and GFF3, validated, in batches."""

import re
from collections.abc import Generator
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.arrays import Integers
from genoscan.core.paths import PathLike
from genoscan.formats.text_lines import LineBatch, match_distinct_values, read_line_batches, to_numpy_mask

_HEADER_ROW = re.compile(r'(?i)([^\t]*\t){3}"?(start|V4|X4|3)"?\t"?(end|stop|V5|X5|4)"?\t"?(score|V6|X6|5)')
_STRAND = r"^\s*([-+.?*\x{2212}\x{2013}]|[-+]?[01]|NA)?\s*$"
_PHASE = r"^\s*([-.]|-?\d(\.0)?|NA)?\s*$"


class GffColumns(NamedTuple):
    lines: LineBatch
    chrom: pa.Array
    source: pa.Array
    type: pa.Array
    start: Integers  # 0-based
    end: Integers
    is_reversed: np.ndarray  # the file has the start and the end in the wrong order
    score: pa.Array
    strand: pa.Array
    attributes: pa.Array


def read_gff_columns(path: PathLike) -> Generator[GffColumns, None, None]:
    """Yield the feature rows. They may continue after a FASTA section, as in concatenated files."""
    is_first_batch, has_sequence = True, False
    for batch in read_line_batches(path):
        if is_first_batch and _HEADER_ROW.match(batch.lines[0].as_py()):
            batch = batch.select_rows(slice(1, None))
        is_first_batch = False
        is_fasta_header = to_numpy_mask(pc.starts_with(batch.lines, ">"))
        if has_sequence or is_fasta_header.any():
            follows_header = has_sequence | np.logical_or.accumulate(is_fasta_header)
            is_letters = to_numpy_mask(pc.match_substring_regex(batch.lines, r"^[A-Za-z*.\- ]+\s*$"))
            batch = batch.select_rows(~(is_fasta_header | (follows_header & is_letters)))
            has_sequence = True
        if len(batch):
            yield _parse_columns(batch)


def _parse_columns(batch: LineBatch) -> GffColumns:
    fields, field_counts = batch.split_fields(9)
    chrom, source, feature_type, start_text, end_text, score, strand, phase, attributes = fields
    batch.check_rows(field_counts >= 8, "GTF and GFF need nine columns with tabs between them")
    # Only the attributes may be omitted. With any other column missing or extra, the strand or the phase is invalid.
    has_phase = match_distinct_values(phase, _PHASE)
    batch.check_rows(has_phase | (field_counts > 8), "one of the first eight columns is missing; restore it")
    batch.check_rows(
        has_phase & match_distinct_values(strand, _STRAND),
        "columns 7 and 8 must be the strand and the phase; remove any extra column before them, such as row names",
    )
    first, last = batch.parse_positions(start_text, "the start"), batch.parse_positions(end_text, "the end")
    is_reversed = last < first - 1
    start, end = np.maximum(np.where(is_reversed, last, first) - 1, 0), np.where(is_reversed, first, last)
    chrom, feature_type, strand = map(pc.ascii_trim_whitespace, (chrom, feature_type, strand))
    return GffColumns(
        batch, chrom, source, feature_type, start, end, is_reversed, score, strand, attributes.fill_null("")
    )


def decode_values(values: pa.Array) -> pa.Array:
    """Return the values without GFF3's percent escapes, each on one line."""
    if not pc.any(pc.match_substring_regex(values, r"%|\s\s|^\s|\s$")).as_py():
        return values
    encoded = values.dictionary_encode()
    decoded = [" ".join(unquote(value, errors="replace").split()) for value in encoded.dictionary.to_pylist()]
    return pa.array(decoded, pa.string()).take(encoded.indices)
