"""BED, narrowPeak and broadPeak files, in batches."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.paths import PathLike, get_format_suffix
from genoscan.formats.arrow import to_arrow_array
from genoscan.formats.text_lines import LineBatch, parse_numbers, read_line_batches, to_numpy_mask

_PEAK_COLUMNS = {
    ".narrowpeak": ("signal_value", "minus_log10_p", "minus_log10_q", "peak"),
    ".broadpeak": ("signal_value", "minus_log10_p", "minus_log10_q"),
}
_STANDARD_FIELD_COUNT = 6
_BED12_FIELD_COUNT = 12
_MAX_FIELD_COUNT = 100
# Column names, including the default ones of R and pandas.
_HEADER_ROW = re.compile(r'(?i)\S+\s+\S*(start|begin|from|pos|left|V2|X2|column)\S*\s+"?[^\d\s"-]|0\t1\t2(\t3|$)')
_HEADER_WITH_INDEX = re.compile(r'(?i)("")?\t(\S*(chr|V1)\S*\t\S*(start|V2)|0\t1\t2)')
_SHIFTED_ROW = re.compile(r'\S+\t(?!NA\t)"?[A-Za-z]\S*\t\d+\t\d+(\t|$)')
_GFF_ROW = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t\d][^\t]*\t\d+\t\d+\t[^\t]*\t[-+.?]\t")
_EXTRA_COLUMN_CAUSE = "there is an extra column before the contig, such as row names or UCSC's bin; remove it"
_SAMPLED_ROW_COUNT = 20
_TAB_SEPARATED = r"^\S+\t\S+\t\S+(\t|$)"
_BLOCK_LIST = r"^\d{1,10}(,\d{1,10})*,?$"


def read_bed_batches(path: PathLike, extra_columns: bool = False) -> Iterator[pa.Table]:
    """Yield tables of `chrom, start, end, name, score, strand, summit`; a missing field is null.

    With `extra_columns`, the first row's further fields follow as text, or BED12's as `exon_starts` and `exon_ends`.
    """
    peak_columns = _PEAK_COLUMNS.get(get_format_suffix(path), ())
    field_count, has_blocks = 0, False
    for batch in read_line_batches(path, "backslashreplace"):  # as a genome's contig names are decoded
        if not field_count and _HEADER_ROW.match(batch.lines[0].as_py()):
            batch = batch.select_rows(slice(1, None))
        if not len(batch):
            continue
        if not field_count and _HEADER_WITH_INDEX.match(batch.lines[0].as_py()):
            batch.raise_error(0, _EXTRA_COLUMN_CAUSE)
        batch = _normalize_separators(batch)
        if not field_count:
            _check_layout(batch)
            first_fields = batch.lines[0].as_py().replace('"', "").rstrip().split("\t")[:_MAX_FIELD_COUNT]
            field_count = max(_STANDARD_FIELD_COUNT + len(peak_columns), len(first_fields) * extra_columns)
            has_blocks = _is_bed12_row(first_fields)
        fields, field_counts = batch.split_fields(field_count + 1)
        batch.check_rows(field_counts >= 3, "BED needs a contig, a start and an end between tabs or spaces")
        columns = _parse_standard_fields(batch, fields, "peak" in peak_columns)
        if extra_columns and has_blocks:
            columns |= _parse_blocks(batch, fields, columns["start"].to_numpy())
        elif extra_columns:
            names = [
                *peak_columns,
                *(f"column_{index + 1}" for index in range(_STANDARD_FIELD_COUNT + len(peak_columns), field_count)),
            ]
            columns |= dict(zip(names, fields[_STANDARD_FIELD_COUNT:field_count], strict=True))
        yield pa.table(columns)


def _check_layout(batch: LineBatch) -> None:
    """Reject a file whose first columns are not BED's."""
    lines = batch.lines[:_SAMPLED_ROW_COUNT].to_pylist()
    if _GFF_ROW.match(lines[0]):
        batch.raise_error(0, "this is GTF or GFF, not BED; give a file whose name ends in .gtf or .gff3")
    if _SHIFTED_ROW.match(lines[0]) or _has_row_numbers(lines):
        batch.raise_error(0, _EXTRA_COLUMN_CAUSE)


def _has_row_numbers(lines: list[str]) -> bool:
    """Before contigs named 1, 2, 3, row numbers would pass for the contig, and the contig for the start."""
    rows = [line.replace('"', "").split("\t")[:4] for line in lines]
    if len(rows) < 2 or not all(
        len(row) == 4 and re.fullmatch("([0-9]{1,18} ){4}", " ".join(row) + " ") for row in rows
    ):
        return False
    row_number, contig, start, end = np.array(rows, np.int64).T
    is_consecutive = row_number[0] <= 1 and (np.diff(row_number) == 1).all()
    return bool(is_consecutive and ((contig > 0) & (contig < 100) & (start <= end)).all())


def _is_bed12_row(fields: list[str]) -> bool:
    """Other files have numbers in columns 10 to 12 too, but not blocks that start at the row's start."""
    if len(fields) < _BED12_FIELD_COUNT or not all(re.match(_BLOCK_LIST, text) for text in fields[9:12]):
        return False
    count, sizes, offsets = (text.rstrip(",").split(",") for text in fields[9:12])
    return int(count[0]) == len(sizes) == len(offsets) and int(offsets[0]) == 0 < int(sizes[0])


def _normalize_separators(batch: LineBatch) -> LineBatch:
    """Spaces separate the first three fields; they separate the later ones only in a line without tabs."""
    is_tab_separated = pc.match_substring_regex(batch.lines, _TAB_SEPARATED)
    if pc.all(is_tab_separated).as_py():
        return batch
    lines = pc.ascii_trim_whitespace(batch.lines)
    with_tabs = pc.replace_substring_regex(lines, r"^(\S+)\s+(\S+)\s+(\S+)( *\t| +|$)", "\\1\t\\2\t\\3\t")
    without_tabs = pc.replace_substring_regex(lines, " +", "\t")
    return replace(batch, lines=pc.if_else(pc.match_substring(lines, "\t"), with_tabs, without_tabs))


def _parse_standard_fields(batch: LineBatch, fields: list[pa.Array], has_summit: bool) -> dict[str, pa.Array]:
    start, end = batch.parse_positions(fields[1], "the start"), batch.parse_positions(fields[2], "the end")
    batch.check_rows(start <= end, "a start must not lie after its end")
    name, strand = map(pc.ascii_trim_whitespace, (fields[3], fields[5]))
    score = parse_numbers(fields[4])
    summit_offset = parse_numbers(fields[9]) if has_summit else np.full(len(batch), np.nan)
    batch.check_rows(~(summit_offset > end - start), "the summit in column 10 must be an offset within the peak")
    summit = start + np.nan_to_num(summit_offset).astype(np.int64)
    return {
        "chrom": fields[0],
        "start": to_arrow_array(start),
        "end": to_arrow_array(end),
        "name": name,
        "score": to_arrow_array(score, np.isnan(score)),
        "strand": strand,
        "summit": to_arrow_array(summit, ~(summit_offset >= 0)),
    }


def _parse_blocks(batch: LineBatch, fields: list[pa.Array], start: np.ndarray) -> dict[str, pa.Array]:
    requirement = "BED12 needs as many block sizes as block starts, between commas"
    lists = []
    for texts in map(pc.ascii_trim_whitespace, fields[10:12]):
        batch.check_rows(to_numpy_mask(pc.match_substring_regex(texts, _BLOCK_LIST)), requirement)
        lists.append(pc.split_pattern(pc.ascii_rtrim(texts, ","), ",").cast(pa.list_(pa.int64())))
    sizes, offsets = lists
    batch.check_rows(to_numpy_mask(pc.equal(*map(pc.list_value_length, lists))), requirement)
    exon_starts = offsets.values.to_numpy() + start[pc.list_parent_indices(offsets).to_numpy()]
    bounds = {"exon_starts": exon_starts, "exon_ends": exon_starts + sizes.values.to_numpy()}
    return {name: pa.ListArray.from_arrays(offsets.offsets, to_arrow_array(values)) for name, values in bounds.items()}
