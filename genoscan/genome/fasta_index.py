"""The .fai index that samtools and pyfaidx share. It is checked against the file, never trusted for its date."""

import os
import re
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

import numpy as np

from genoscan.core.errors import GenoscanError
from genoscan.core.output_files import OutputFiles
from genoscan.genome.fasta_kernels import LENGTH, LINE_BASES, LINE_BYTES, OFFSET
from genoscan.genome.fasta_parser import FastaIndex, get_byte_offsets

# Below this mean contig size, indexing the whole file again is faster than a spot check of each contig.
_MIN_SPOT_CHECKED_CONTIG_BYTES = 32_768
_ALWAYS_SPOT_CHECKED_CONTIG_COUNT = 100
_MAX_BOUNDARY_BYTES = 1 << 20
_MAX_CHECKED_LINE_BASES = 1000
_MAX_INDEX_VALUE = 1 << 48

_LETTER = rb"[A-Za-z.*?-]"
# Each pattern spans from the last letter before a boundary to the first letter after it.
_RECORD_BOUNDARY = re.compile(rb"%b\s*>[ \t]*+(\S*)(?:[ \t][^\r\n]*)?[\r\n]\s*%b" % (_LETTER, _LETTER))
_LINE_BOUNDARY = re.compile(rb"%b\s+%b" % (_LETTER, _LETTER))
_FILE_END = re.compile(_LETTER + rb"\s*")
_LETTERS = re.compile(_LETTER + b"+")


def _get_fai_path(fasta_path: Path) -> Path:
    return fasta_path.with_name(fasta_path.name + ".fai")


def read_fai(fasta_path: Path) -> FastaIndex | None:
    """Return the saved index, or None if it is missing, empty or malformed."""
    try:
        fields = _get_fai_path(fasta_path).read_bytes().split()
        names = fields[::5]
        del fields[::5]
        layout = np.fromiter(map(int, fields), np.int64).reshape(len(names), 4)
    except (OSError, ValueError, OverflowError):
        return None
    return FastaIndex(names, layout) if names else None


def save_fai(fasta_path: Path, index: FastaIndex, saved_index: FastaIndex | None) -> None:
    """Write the index if possible: it is only a cache, so a read-only directory is not an error."""
    fai_path = _get_fai_path(fasta_path)
    with suppress(GenoscanError, OSError):
        if saved_index and saved_index.names == index.names and np.array_equal(saved_index.layout, index.layout):
            fai_path.touch()
        elif index.layout[:, LENGTH].all():  # other tools reject an index with an empty record
            rows = zip(index.names, *index.layout.T.tolist(), strict=True)
            with OutputFiles() as outputs:
                outputs.open(fai_path).writelines(b"%s\t%d\t%d\t%d\t%d\n" % row for row in rows)


def passes_spot_check(fasta_path: Path, index: FastaIndex) -> bool:
    """Return whether every header, every contig's ends and first line, and the file's end agree with `index`."""
    status, layout = fasta_path.stat(), index.layout
    if status.st_mtime_ns > _get_fai_path(fasta_path).stat().st_mtime_ns:
        return False
    if len(layout) > max(_ALWAYS_SPOT_CHECKED_CONTIG_COUNT, status.st_size // _MIN_SPOT_CHECKED_CONTIG_BYTES):
        return False
    if layout.min() <= 0 or layout.max() >= _MAX_INDEX_VALUE:
        return False
    last_letter_offsets = get_byte_offsets(layout, layout[:, LENGTH] - 1).tolist()
    with fasta_path.open("rb", buffering=0) as stream:

        def read_range(start: int, end: int) -> bytes:
            is_valid = 0 <= start < end <= min(status.st_size, start + _MAX_BOUNDARY_BYTES)
            return os.pread(stream.fileno(), end - start, start) if is_valid else b""

        for row, (length, offset, line_bases, line_bytes) in enumerate(layout.tolist()):
            if row == 0:
                boundary = b"N" + read_range(0, offset + 1).removeprefix(BOM_UTF8)
            else:
                boundary = read_range(last_letter_offsets[row - 1], offset + 1)
            header = _RECORD_BOUNDARY.fullmatch(boundary)
            if not header or header[1] != index.names[row]:
                return False
            # Other indexers count comments and position numbers as bases.
            if not _LETTERS.fullmatch(read_range(offset, offset + min(length, line_bases, _MAX_CHECKED_LINE_BASES))):
                return False
            first_line_ending = read_range(offset + line_bases - 1, offset + line_bytes + 1)
            if length > line_bases and not _LINE_BOUNDARY.fullmatch(first_line_ending):
                return False
        return bool(_FILE_END.fullmatch(read_range(last_letter_offsets[-1], status.st_size)))


def check_not_truncated(fasta_path: Path, index: FastaIndex, saved_index: FastaIndex | None) -> None:
    """Raise an error if the file's own `index` is a proper prefix of `saved_index`."""
    if saved_index is None or index.has_ignored_text or len(index.names) > len(saved_index.names):
        return
    last_row = len(index.names) - 1
    actual, expected = index.layout, saved_index.layout
    columns = [LENGTH, OFFSET]
    if index.names[:last_row] != saved_index.names[:last_row]:
        return
    if not np.array_equal(actual[:last_row, columns], expected[:last_row, columns]):
        return

    actual_name, expected_name = index.names[last_row], saved_index.names[last_row]
    last_length = actual[last_row, LENGTH]
    if last_length == 0:  # truncated in or just after a header
        is_same_record = expected_name.startswith(actual_name)
    else:
        has_whole_line = last_length > actual[last_row, LINE_BASES]
        columns = [OFFSET, LINE_BASES, LINE_BYTES] if has_whole_line else [OFFSET]
        is_same_layout = np.array_equal(actual[last_row, columns], expected[last_row, columns])
        is_same_record = actual_name == expected_name and is_same_layout
    missing_base_count = int(expected[:, LENGTH].sum() - actual[:, LENGTH].sum())
    if is_same_record and last_length <= expected[last_row, LENGTH] and missing_base_count > 0:
        raise GenoscanError(
            f"{fasta_path} is truncated: it ends {missing_base_count:,} bases before its index does; "
            f"get the whole file or, if you shortened it yourself, delete {_get_fai_path(fasta_path)}"
        )
