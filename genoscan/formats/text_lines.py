"""Tab-separated text without a header, in batches of lines that keep their line numbers."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, open_input
from genoscan.formats.arrow import build_string_array, to_arrow_array

BLOCK_SIZE = 1 << 22
MAX_POSITION = 10**18
NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
ROUNDED_NUMBER_CAUSE = "was rounded to scientific notation; write all its digits"

# Comments, UCSC's directives, and lines with no content.
_IGNORED_LINE = r'^(\s*"?#|(track|browser)(\s|$)|[\s"]*$)'
# As awk (1.23457e+06) and spreadsheets (1.23E+08) print large numbers; R's 1e+05 and 1.2e+07 are exact.
_ROUNDED_NUMBER = re.compile(r"\d\.(\d{4,}(?=e)|\d\d+(?=E))[eE]\+?(\d+)")


@dataclass(frozen=True)
class LineBatch:
    path: PathLike
    lines: pa.Array
    line_numbers: Integers

    def __len__(self) -> int:
        return len(self.lines)

    def select_rows(self, rows: slice | NDArray[np.bool_]) -> "LineBatch":
        if not isinstance(rows, slice) and rows.all():
            return self
        lines = self.lines[rows] if isinstance(rows, slice) else self.lines.take(to_arrow_array(np.flatnonzero(rows)))
        return replace(self, lines=lines, line_numbers=self.line_numbers[rows])

    def split_fields(self, count: int) -> tuple[list[pa.Array], Integers]:
        """Return `count` unquoted columns, and each line's field count. The last column holds the rest of the line."""
        lists = pc.split_pattern(self.lines, "\t", max_splits=count - 1)
        offsets = np.frombuffer(lists.buffers()[1], np.int32, len(lists) + 1)
        field_counts = np.diff(offsets).astype(np.int64)
        columns = (
            lists.values.take(to_arrow_array(offsets[:-1] + index, field_counts <= index)) for index in range(count)
        )
        return [_unquote_fields(column) for column in columns], field_counts

    def parse_positions(self, texts: pa.Array, name: str) -> Integers:
        """Return a column as non-negative integers, which may be written like 1e+05 or 100.0."""
        if (
            pc.all(pc.ascii_is_decimal(texts), skip_nulls=False).as_py()
            and pc.max(pc.binary_length(texts)).as_py() <= 18
        ):
            return np.frombuffer(texts.cast(pa.int64()).buffers()[1], np.int64, len(texts))
        texts = pc.ascii_trim_whitespace(texts)
        values = parse_numbers(texts)
        is_valid = (values >= 0) & (values < MAX_POSITION) & (values == np.rint(values))
        self.check_rows(is_valid, f"{name} must be a non-negative integer")
        self.check_rows(~find_rounded_numbers(texts), f"{name} {ROUNDED_NUMBER_CAUSE}")
        return values.astype(np.int64)

    def check_rows(self, is_valid: NDArray[np.bool_], requirement: str) -> None:
        if not is_valid.all():
            self.raise_error(int(is_valid.argmin()), requirement)

    def raise_error(self, row: int, cause: str) -> NoReturn:
        line = self.lines[row].as_py()
        raise GenoscanError(f"{self.path}, line {self.line_numbers[row]}: {cause}; the line is {line[:80]!r}")


def read_line_batches(path: PathLike, errors: str = "replace") -> Iterator[LineBatch]:
    """Yield the lines with content. `errors` is the decoder's handler for bytes that are not UTF-8."""
    first_line_number = 1
    with open_input(path) as stream:
        while block := stream.read(BLOCK_SIZE) + stream.readline():
            if b"\0" in block:
                raise GenoscanError(
                    f"{path} contains NUL bytes (binary, an archive or UTF-16); extract it, or save it as UTF-8 text"
                )
            lines = _split_lines(block, errors)
            batch = LineBatch(path, lines, first_line_number + np.arange(len(lines)))
            first_line_number += len(lines)
            batch = batch.select_rows(~to_numpy_mask(pc.match_substring_regex(lines, _IGNORED_LINE)))
            if len(batch):
                yield batch


def _split_lines(block: bytes, errors: str) -> pa.Array:
    if not block.isascii():
        text = block.replace(BOM_UTF8, b"").decode(errors=errors)  # concatenated files have a BOM each
        block = text.replace("\N{NO-BREAK SPACE}", " ").encode()
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    array = build_string_array(np.array([0, len(block) - block.endswith(b"\n")]), block)
    return pc.split_pattern(array, "\n").values


def match_distinct_values(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Search for `pattern` once in each distinct text. Null does not match."""
    encoded = texts.dictionary_encode()
    return to_numpy_mask(pc.match_substring_regex(encoded.dictionary, pattern).take(encoded.indices))


def find_rounded_numbers(texts: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Return which texts are large numbers that have lost digits to scientific notation."""
    is_rounded = to_numpy_mask(pc.match_substring_regex(texts, r"\.\d\d+[eE]")).copy()
    for row in np.flatnonzero(is_rounded):
        match = _ROUNDED_NUMBER.fullmatch(texts[row].as_py())
        is_rounded[row] = match is not None and len(match[1]) < int(match[2])
    return is_rounded


def parse_numbers(texts: pa.Array | pa.ChunkedArray) -> NDArray[np.float64]:
    """Return NaN for each text that is not a number."""
    texts = pc.replace_substring(pc.ascii_trim_whitespace(texts), "\N{MINUS SIGN}", "-")
    numbers = pc.if_else(pc.match_substring_regex(texts, NUMBER_PATTERN), texts, None)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _unquote_fields(column: pa.Array) -> pa.Array:
    """Undo the quoting of R (backslashes) and of pandas and spreadsheets (doubled quotes)."""
    is_quoted = pc.starts_with(column, '"')
    if not pc.any(is_quoted).as_py():
        return column
    content = pc.replace_substring_regex(column, r'^"([^\t]*)" *(\t|$)', r"\1\2")
    return pc.if_else(is_quoted, pc.replace_substring_regex(content, r'["\\]"', '"'), column)


def to_numpy_mask(mask: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Null becomes False."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)
