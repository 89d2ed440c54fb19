"""Any genome file as blocks of FASTA text, and the rejection of files in other formats."""

import re
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Literal

from genoscan.core.errors import GenoscanError
from genoscan.core.optional import require_extra
from genoscan.core.paths import PathLike, get_format_suffix, is_gzip_name, open_input

BLOCK_BYTES = 1 << 20

_TWO_BIT_BLOCK_BASES = 1 << 23
_TWO_BIT_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"\x43\x27\x41\x1a": "little",
    b"\x1a\x41\x27\x43": "big",
}

_SAMPLED_LETTER_COUNT = 10_000
_LETTER_RUN = re.compile(rb"[>;#][^\r\n]*|([A-Za-z]{1,%d})" % _SAMPLED_LETTER_COUNT)
_LEADING_COMMENTS = re.compile(rb"(?:\s*+[;#][^\r\n]*+)*+\s*")

_EXTRACT_HINT = "extract it and give the FASTA files"
_CONVERT_HINT = "convert it to FASTA"
# Patterns that match the start of a decompressed file, with the format's name and the remedy.
_OTHER_FORMATS = [
    (rb"(?s).{257}ustar[\0 ][0 ][0\0]", "a tar archive", _EXTRACT_HINT),
    (rb"PK\x03\x04", "a zip archive", _EXTRACT_HINT),
    (rb"7z\xbc\xaf", "a 7z archive", _EXTRACT_HINT),
    (rb"Rar!\x1a", "a RAR archive", _EXTRACT_HINT),
    (rb"\x1f\x8b", "compressed twice", "decompress it once"),
    (rb"BAM\x01|CRAM[\x01-\x04]|@(HD|SQ)\t", "an alignment file", "give the reference genome as FASTA"),
    (rb"@", "FASTQ reads", "give an assembled genome as FASTA"),
    (rb"LOCUS  ", "a GenBank record", _CONVERT_HINT),
    (rb"ID   ", "an EMBL record", _CONVERT_HINT),
]


def read_genome_blocks(path: Path) -> Generator[bytes, None, None]:
    """Yield a FASTA or 2bit genome as FASTA text. A file that is neither is rejected before the first block."""
    with open_input(path, threads=int(is_gzip_name(path))) as stream:
        head = stream.read(BLOCK_BYTES)
        if head[:4] in _TWO_BIT_BYTE_ORDERS:
            yield from _read_two_bit_blocks(path, head)
            return
        if get_format_suffix(path) == ".2bit":
            raise GenoscanError(f"{path} is not a 2bit file: it lacks the 2bit signature; rename or download it again")
        _check_format(path, head)
        blocks = read_text_blocks(stream, path, head)
        first_block = next(blocks, b"")
        _check_is_dna_fasta(path, first_block)
        yield first_block
        yield from blocks


def read_text_blocks(stream: BinaryIO, source: PathLike, head: bytes = b"") -> Iterator[bytes]:
    """Yield `head` and the rest of `stream` in blocks that split no header, comment or position number."""
    block = head or stream.read(BLOCK_BYTES)
    while block:
        if _requires_rest_of_line(block):
            block += stream.readline()
        if b"\0" in block:
            raise GenoscanError(
                f"{source} is not FASTA: it contains NUL bytes (binary, damaged or UTF-16); give plain FASTA or .2bit"
            )
        yield block
        block = stream.read(BLOCK_BYTES)


def is_stored_verbatim(path: Path, first_block: bytes) -> bool:
    """Return whether the file's bytes start with `first_block`: false for a pipe and a compressed file."""
    if str(path) == "-" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(64).startswith(first_block[:64])


def _requires_rest_of_line(block: bytes) -> bool:
    """Return whether `block` ends inside a line other than plain sequence, which can be as long as a chromosome."""
    line_start = block.rfind(b"\n") + 1
    line_start = max(line_start, block.rfind(b"\r", line_start) + 1)
    if line_start == len(block):
        return False
    first_and_last = block[line_start : line_start + 1] + block[-1:]
    return not first_and_last.isalpha() or block.find(b">", line_start) >= 0


def _check_format(path: Path, head: bytes) -> None:
    for pattern, format_name, hint in _OTHER_FORMATS:
        if re.match(pattern, head):
            raise GenoscanError(f"{path} is {format_name}, not FASTA; {hint}")


def _check_is_dna_fasta(path: Path, first_block: bytes) -> None:
    text = first_block.removeprefix(BOM_UTF8)
    if not text or text.isspace():
        raise GenoscanError(f"{path} is empty; give a FASTA or 2bit genome")
    comments = _LEADING_COMMENTS.match(text)
    if not text.startswith(b">", comments.end() if comments else 0):
        raise GenoscanError(f"{path} is not FASTA: it does not start with a '>name' line; give a FASTA or 2bit genome")
    letters = b""
    for match in islice(_LETTER_RUN.finditer(text), 2 * _SAMPLED_LETTER_COUNT):
        letters += match[1] or b""
        if len(letters) >= _SAMPLED_LETTER_COUNT:
            break
    letters = letters[:_SAMPLED_LETTER_COUNT].upper()
    other_letter_count = len(letters.translate(None, b"ACGTUN"))
    if 2 * other_letter_count > len(letters):
        raise GenoscanError(
            f"{path} is not DNA: under half of its first letters are A, C, G, T, U or N (protein?); give a genome"
        )


def _read_two_bit_blocks(path: Path, head: bytes) -> Iterator[bytes]:
    if not is_stored_verbatim(path, head):
        raise GenoscanError(f"{path} is 2bit, which cannot be read compressed or from a pipe; give the .2bit file")
    version_one = (1).to_bytes(4, _TWO_BIT_BYTE_ORDERS[head[:4]])
    if head[4:8] == version_one:
        raise GenoscanError(
            f"{path} is a version-1 2bit file (64-bit offsets), which is not supported; "
            "convert it to FASTA with UCSC's twoBitToFa"
        )
    require_extra("2bit", "Bio")  # py2bit crashes the process on a damaged file
    from Bio.SeqIO.TwoBitIO import TwoBitIterator

    try:
        with path.open("rb") as stream:
            records = TwoBitIterator(stream)
            if not len(records):
                raise ValueError("it has no sequence")
            for record in records:
                if not len(record):  # faToTwoBit writes no empty record, but one past the file's end reads as empty
                    raise ValueError("a sequence is missing")
                header = f"\n>{record.id}\n".encode()
                for start in range(0, len(record), _TWO_BIT_BLOCK_BASES):
                    yield header + bytes(record.seq[start : start + _TWO_BIT_BLOCK_BASES])
                    header = b""
    except (ValueError, RuntimeError) as error:
        raise GenoscanError(f"{path} is a truncated or damaged 2bit file ({error}); download it again") from error
