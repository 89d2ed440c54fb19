"""A bigWig's contigs, summary and first block. They need no library, so `view` and `hub` work without pyBigWig."""

import os
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, wrap_read_errors

BIGWIG_SIGNATURE, BIGBED_SIGNATURE = bytes.fromhex("26fc8f88"), bytes.fromhex("ebf28987")
CONTIG_TREE_POINTER = 8  # the position in the header of the contig tree's offset

# Signature, version, zoom levels, three offsets, two field counts, two offsets, block size, extension offset.
FILE_HEADER = struct.Struct("<4s2H3Q2H2QIQ")
TOTAL_SUMMARY = struct.Struct("<Q4d")

_FIRST_VERSION_WITH_TRAILER = 4
_CONTIG_TREE_SIGNATURE, _BLOCK_INDEX_SIGNATURE = 0x78CA8C91, 0x2468ACE0
_CONTIG_TREE_HEADER = struct.Struct("<I4xI4xQ8x")
_BLOCK_INDEX_HEADER = struct.Struct("<I4xQ32x")
_NODE_HEADER = struct.Struct("<?xH")
_SECTION_HEADER = struct.Struct("<3I10xH")


class ValueSummary(NamedTuple):
    bases: int
    minimum: float
    maximum: float
    total: float
    sum_of_squares: float


class BigWigHeader(NamedTuple):
    contig_lengths: dict[str, int]  # in the order of the file's contig ids
    summary: ValueSummary | None  # None in the format's first version
    block_count: int
    root_offset: int  # of the block index
    is_compressed: bool


class Section(NamedTuple):
    contig_name: str
    start: int
    end: int
    value_count: int


def open_bigwig(path: PathLike) -> BinaryIO:
    if "://" in os.fspath(path) and not os.path.exists(path):  # noqa: PTH110
        raise GenoscanError(f"{path} is not a local file; download the bigWig first")
    with wrap_read_errors(path):
        return open(path, "rb")  # noqa: PTH123


def create_damage_error(path: PathLike) -> GenoscanError:
    return GenoscanError(f"{path} is a truncated or damaged bigWig; write or download it again")


@contextmanager
def _wrap_format_errors(path: PathLike) -> Iterator[None]:
    with wrap_read_errors(path):
        try:
            yield
        except (struct.error, zlib.error, ValueError, IndexError, OverflowError) as error:
            raise create_damage_error(path) from error


def read_header(stream: BinaryIO, path: PathLike) -> BigWigHeader:
    with _wrap_format_errors(path):
        stream.seek(0)
        signature = stream.read(len(BIGWIG_SIGNATURE))
        if signature == BIGBED_SIGNATURE:
            raise GenoscanError(f"{path} is a bigBed, which holds intervals; give a bigWig of values")
        if signature != BIGWIG_SIGNATURE:
            raise GenoscanError(f"{path} is not a bigWig; make one with bedGraphToBigWig, or bamCoverage from a BAM")
        _, version, _, tree_offset, _, index_offset, *_, summary_offset, buffer_size, _ = _unpack_at(
            stream, 0, FILE_HEADER
        )
        stream.seek(-len(signature), os.SEEK_END)
        if version >= _FIRST_VERSION_WITH_TRAILER and stream.read() != signature:
            raise ValueError("the closing signature is missing")
        summary = ValueSummary(*_unpack_at(stream, summary_offset, TOTAL_SUMMARY)) if summary_offset else None
        block_count = 0
        if index_offset:  # pyBigWig writes no index for a file without values
            index_signature, block_count = _unpack_at(stream, index_offset, _BLOCK_INDEX_HEADER)
            if index_signature != _BLOCK_INDEX_SIGNATURE:
                raise ValueError("the block index has no signature")
        root_offset = index_offset + _BLOCK_INDEX_HEADER.size
        return BigWigHeader(_read_contigs(stream, tree_offset), summary, block_count, root_offset, buffer_size > 0)


def find_first_section(
    stream: BinaryIO, header: BigWigHeader, contig_names: Collection[str], path: PathLike
) -> Section | None:
    """Return the first block of values that lies on one of the file's `contig_names`."""
    if not header.block_count:
        return None
    names = list(header.contig_lengths)
    with _wrap_format_errors(path):
        for contig_id, offset, size in _iterate_leaves(stream, header.root_offset, "<I12xQ", "<I12x2Q"):
            if names[contig_id] in contig_names:
                block = _read_at(stream, offset, size)
                block = zlib.decompress(block) if header.is_compressed else block
                return Section(names[contig_id], *_SECTION_HEADER.unpack_from(block)[1:])
    return None


def _read_contigs(stream: BinaryIO, tree_offset: int) -> dict[str, int]:
    signature, key_size, contig_count = _unpack_at(stream, tree_offset, _CONTIG_TREE_HEADER)
    if signature != _CONTIG_TREE_SIGNATURE:
        raise ValueError("the contig tree has no signature")
    root_offset = tree_offset + _CONTIG_TREE_HEADER.size
    leaves = _iterate_leaves(stream, root_offset, f"<{key_size}sQ", f"<{key_size}s2I")
    by_id = {contig_id: (key.rstrip(b"\0").decode(errors="replace"), length) for key, contig_id, length in leaves}
    if len(by_id) != contig_count or max(by_id, default=-1) != contig_count - 1:
        raise ValueError("the contig ids are not consecutive")
    return dict(by_id[contig_id] for contig_id in range(contig_count))


def _iterate_leaves(stream: BinaryIO, root_offset: int, branch_format: str, leaf_format: str) -> Iterator[tuple]:
    """Yield the leaves of either tree, in order. A branch's last field is its child's offset."""
    pending, visited = [root_offset], set()
    while pending:
        offset = pending.pop()
        if offset in visited:
            raise ValueError("the tree has a cycle")
        visited.add(offset)
        is_leaf, item_count = _unpack_at(stream, offset, _NODE_HEADER)
        layout = struct.Struct(leaf_format if is_leaf else branch_format)
        items = list(layout.iter_unpack(_read_at(stream, offset + _NODE_HEADER.size, item_count * layout.size)))
        if is_leaf:
            yield from items
        else:
            pending += [item[-1] for item in reversed(items)]


def _unpack_at(stream: BinaryIO, offset: int, layout: struct.Struct) -> tuple:
    return layout.unpack(_read_at(stream, offset, layout.size))


def _read_at(stream: BinaryIO, offset: int, size: int) -> bytes:
    if offset + size > stream.seek(0, os.SEEK_END):
        raise ValueError("an offset lies past the end of the file")
    stream.seek(offset)
    return stream.read(size)
