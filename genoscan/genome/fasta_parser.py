"""One pass over FASTA text, which gives either its index or its records in batches."""

import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from genoscan.core.arrays import Bytes, Integers, compute_offsets
from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike
from genoscan.genome.fasta_kernels import (
    COLUMN_COUNT,
    IS_RAGGED,
    LAST_LETTER_OFFSET,
    LENGTH,
    LINE_BASES,
    LINE_BYTES,
    OFFSET,
    UNSET,
    parse_text,
)
from genoscan.genome.fasta_stream import read_text_blocks

# A no-break space, a zero-width space, a BOM (`cat` leaves one before a header) and DOS's end-of-file mark.
_INVISIBLE = rb"\xc2\xa0|\xa0|\xe2\x80\x8b|\xef\xbb\xbf|\x1a"
_NON_SEQUENCE = re.compile(
    rb"(?=[^A-Za-z.*?\s-])"  # lets the search pass quickly over sequence
    rb"(?:(?P<header>>[^\r\n]*)"
    rb"|(?P<comment>[;#][^\r\n]*)"
    rb"|(?<![^\s\xa0])[0-9]+(?![^\s\xc2\xa0])"  # a position number is a word of its own
    rb"|" + _INVISIBLE + rb"|(?P<invalid>.))"
)
_INDENTATION = re.compile(rb"(?:[ \t]|" + _INVISIBLE + rb")*")


class FastaIndex(NamedTuple):
    names: list[bytes]
    layout: Integers  # (records, 4): LENGTH, OFFSET, LINE_BASES, LINE_BYTES
    has_regular_lines: bool = True  # `layout` locates every letter
    has_ignored_text: bool = False  # such as comments, which other indexers count as bases


class FastaBatch(NamedTuple):
    """Whole records. Record i is `letters[offsets[i] : offsets[i + 1]]`, in the file's letter case."""

    names: list[str]
    letters: Bytes
    offsets: Integers


class _ParsedBlock(NamedTuple):
    names: list[bytes]  # of the headers in the block
    closed_records: Integers  # (len(names), COLUMN_COUNT): the record before each of those headers
    open_record: Integers
    letters: Bytes
    line_count: int
    has_ignored_text: bool = False


def index_records(
    blocks: Iterable[bytes], write_letters: Callable[[Bytes], object] | None = None, source: PathLike = "the input"
) -> FastaIndex:
    """Index the blocks of `read_text_blocks`, and pass the letters of each to `write_letters`."""
    names: list[bytes] = []
    closed_records = []
    has_ignored_text = False
    for block in _parse_blocks(blocks, source, keep_letters=write_letters is not None):
        names += block.names
        closed_records.append(block.closed_records)
        has_ignored_text |= block.has_ignored_text
        if write_letters:
            write_letters(block.letters)
    records = np.vstack([*closed_records, block.open_record])[1:]
    is_single_line = records[:, LINE_BYTES] == UNSET
    records[is_single_line, LINE_BASES] = records[is_single_line, LENGTH]
    records[is_single_line, LINE_BYTES] = records[is_single_line, LENGTH] + 1

    # If no letter lies in a line ending, the last letter is at its expected offset only if no line is short.
    nonempty = records[records[:, LENGTH] > 0]
    expected_offsets = get_byte_offsets(nonempty, nonempty[:, LENGTH] - 1)
    is_regular = (expected_offsets == nonempty[:, LAST_LETTER_OFFSET]) & (nonempty[:, IS_RAGGED] == UNSET)
    return FastaIndex(names, records[:, :4], bool(is_regular.all()), has_ignored_text)


def read_fasta_batches(stream: BinaryIO, source: PathLike, max_length: int, head: bytes = b"") -> Iterator[FastaBatch]:
    """Yield the records that end in each block of text, empty ones included. `head` was already read from `stream`."""
    names: list[bytes] = []
    letter_parts: list[Bytes] = []
    for block in _parse_blocks(read_text_blocks(stream, source, head), source, keep_letters=True):
        lengths = block.closed_records[0 if names else 1 :, LENGTH]
        if max(lengths.max(initial=0), block.open_record[LENGTH]) > max_length:
            raise GenoscanError(f"{source} has a sequence of over {max_length:,} bases; scan it as a genome")
        names += block.names
        letter_parts.append(block.letters)
        if len(lengths):
            letters, offsets = np.concatenate(letter_parts), compute_offsets(lengths)
            yield FastaBatch(decode_names(names[:-1]), letters[: offsets[-1]], offsets)
            names, letter_parts = names[-1:], [letters[offsets[-1] :].copy()]
    if names:
        letters = np.concatenate(letter_parts)
        yield FastaBatch(decode_names(names), letters, np.array([0, len(letters)]))


def decode_names(names: Iterable[bytes]) -> list[str]:
    """Decode at least one name."""
    return b"\n".join(names).decode(errors="backslashreplace").split("\n")


def get_byte_offsets(layout: Integers, position: Integers) -> Integers:
    """Return the file offset of each record's base at `position`."""
    line, column = np.divmod(position, layout[:, LINE_BASES])
    return layout[:, OFFSET] + line * layout[:, LINE_BYTES] + column  # type: ignore[return-value]


def _parse_blocks(blocks: Iterable[bytes], source: PathLike, keep_letters: bool) -> Iterator[_ParsedBlock]:
    open_record = np.full(COLUMN_COUNT, UNSET)  # stands for the text before the first header
    open_record[LENGTH] = 0
    block_offset = line_count = header_count = 0
    for block in blocks:
        if block_offset == 0 and block.startswith(BOM_UTF8):
            block = b" " * len(BOM_UTF8) + block[len(BOM_UTF8) :]
        parsed = _parse_block(block, block_offset, open_record, keep_letters)
        if parsed is None:
            blanked_block = _blank_non_sequence(block, source, line_count)
            parsed = _parse_block(blanked_block, block_offset, open_record, keep_letters)
            assert parsed is not None
            parsed = parsed._replace(has_ignored_text=True)
        first_record = parsed.closed_records[0] if parsed.names else parsed.open_record
        if header_count == 0 and first_record[LENGTH]:
            raise GenoscanError(f"{source} is not FASTA: it does not start with a '>name' line")
        yield parsed
        open_record = parsed.open_record
        block_offset += len(block)
        header_count += len(parsed.names)
        line_count += parsed.line_count


def _parse_block(block: bytes, block_offset: int, open_record: Integers, keep_letters: bool) -> _ParsedBlock | None:
    """Return None if the block has text other than headers, letters and whitespace."""
    text = np.frombuffer(block, np.uint8)
    max_header_count = np.count_nonzero(text == ord(">")) if b">" in block else 0
    records = np.empty((max_header_count + 1, COLUMN_COUNT), np.int64)
    records[0] = open_record
    names = np.empty(len(text) if max_header_count else 0, np.uint8)
    letters = np.empty(len(text) + 1 if keep_letters else 0, np.uint8)
    record_count, names_size, letters_size, line_count = parse_text(text, block_offset, records, names, letters)
    if record_count == 0:
        return None
    name_list = names[:names_size].tobytes().split(b"\n")[:-1]
    last_row = record_count - 1
    return _ParsedBlock(name_list, records[:last_row], records[last_row], letters[:letters_size], line_count)


def _blank_non_sequence(block: bytes, source: PathLike, preceding_line_count: int) -> bytes:
    """Replace comment lines, position numbers and invisible characters with spaces, and reject any other text."""

    def replace_match(match: re.Match[bytes]) -> bytes:
        if match.lastgroup == "header":
            return match[0]
        if match.lastgroup == "invalid" or (match.lastgroup == "comment" and not _is_line_start(block, match.start())):
            line_number = preceding_line_count + len(block[: match.start() + 1].splitlines())
            raise GenoscanError(
                f"{source}, line {line_number:,}: {_describe_character(block, match.start())} is not a base; "
                "delete it, or replace it with N if it stands for one"
            )
        return b" " * len(match[0])

    return _NON_SEQUENCE.sub(replace_match, block)


def _is_line_start(block: bytes, index: int) -> bool:
    line_start = block.rfind(b"\n", 0, index) + 1
    line_start = max(line_start, block.rfind(b"\r", line_start, index) + 1)
    return bool(_INDENTATION.fullmatch(block, line_start, index))


def _describe_character(block: bytes, index: int) -> str:
    character = block[index : index + 4].decode(errors="surrogateescape")[0]
    name = unicodedata.name(character, "")
    return f"{character!r} ({name.lower()})" if name else f"the byte 0x{block[index]:02x}"
