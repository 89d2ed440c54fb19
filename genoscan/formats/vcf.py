"""The alleles of a VCF, in batches. pyarrow parses the first five columns and skips the others."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike
from genoscan.formats.arrow import to_arrow_array

BLOCK_BYTES = 1 << 22

_COLUMN_TYPES = {"chrom": pa.string(), "pos": pa.int64(), "id": pa.string(), "ref": pa.string(), "alt": pa.string()}
_RECORD = re.compile(rb"[^\t]+\t\d+\t[^\t]*\t(?i:[ACGTN]+)\t")
_CONTIG_LINE = re.compile(r"##contig=<(?=(?:.*,)?ID=([^,>]+))(?=(?:.*,)?length=(\d{1,18})[,>])")


class VcfReader:
    """Reads the header on construction. `record_count` grows as batches are read."""

    def __init__(self, stream: BinaryIO, path: PathLike) -> None:
        self._stream, self._path = stream, path
        self.contig_lengths: dict[str, int] = {}
        self.record_count = 0
        self._line_count = 0
        self._first_record = self._read_header()
        ignored_count = self._first_record.count(b"\t") + 1 - len(_COLUMN_TYPES)
        self._column_names = [*_COLUMN_TYPES, *map(str, range(ignored_count))]

    def _read_header(self) -> bytes:
        """Return the first line after the header."""
        has_column_header = False
        for line in iter(self._stream.readline, b""):
            text = line.decode("utf-8-sig", "replace")
            if text.startswith("BCF"):
                raise GenoscanError(
                    f"{self._path} is BCF; convert it with: bcftools view -G -Oz -o variants.vcf.gz FILE.bcf"
                )
            if text.strip() and not text.lstrip('"').startswith("#"):
                if _RECORD.match(line) or (has_column_header and line.count(b"\t") >= len(_COLUMN_TYPES) - 1):
                    return line if self._line_count else line.removeprefix("\ufeff".encode())
                raise GenoscanError(
                    f"{self._path}, line {self._line_count + 1}: expected a VCF record in UTF-8 with CHROM, POS, ID, "
                    f"REF and ALT between tabs, not {text.rstrip()!r:.80}"
                )
            self._line_count += 1
            has_column_header |= text.startswith("#CHROM")
            if contig := _CONTIG_LINE.match(text):
                self.contig_lengths[contig[1]] = int(contig[2])
        raise GenoscanError(f"{self._path} has no VCF record; its lines must end in LF or CRLF")

    def read_batches(self) -> Iterator[pa.Table]:
        """Yield tables of `chrom, pos, id, ref, alt`, with one row for each ALT allele."""
        prefix = self._first_record
        while block := b"".join((prefix, self._stream.read(BLOCK_BYTES), self._stream.readline())):
            records = self._parse_block(block)
            self._line_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            self.record_count += len(records)
            prefix = b""
            if len(records):
                yield _split_alternates(records)

    def _parse_block(self, block: bytes) -> pa.Table:
        try:
            records = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(column_names=self._column_names, block_size=len(block) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=_handle_invalid_row),
                pyarrow.csv.ConvertOptions(
                    column_types=_COLUMN_TYPES, include_columns=list(_COLUMN_TYPES), null_values=[]
                ),
            )
        except pa.ArrowInvalid as error:
            raise self._describe_invalid_line(block, error) from error
        return records.combine_chunks()

    def _describe_invalid_line(self, block: bytes, error: Exception) -> GenoscanError:
        expected_count = len(self._column_names)
        for line_number, line in enumerate(block.splitlines(), self._line_count + 1):
            fields = line.split(b"\t")
            if len(fields) != expected_count and line.strip() and not line.startswith(b"#"):
                cause = f"it has {len(fields)} columns, but the first record has {expected_count}; is it truncated?"
            elif len(fields) == expected_count and not fields[1].isdigit():
                cause = f"POS must be an integer, not {fields[1].decode(errors='replace')!r:.40}"
            else:
                continue
            return GenoscanError(f"{self._path}, line {line_number}: {cause}")
        return GenoscanError(f"{self._path} is not a VCF in UTF-8: {error!s:.200}")


def _handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
    return "skip" if not row.text.strip() or row.text.startswith("#") else "error"


def _split_alternates(records: pa.Table) -> pa.Table:
    alternates = records["alt"].chunk(0)
    if ord(",") not in np.frombuffer(alternates.buffers()[2], np.uint8):
        return records
    alleles = pc.split_pattern(alternates, ",")
    allele_counts = np.from_dlpack(pc.list_value_length(alleles)).astype(np.int64)
    rows = to_arrow_array(np.repeat(np.arange(len(records)), allele_counts))
    return records.drop_columns("alt").take(rows).append_column("alt", alleles.values)
