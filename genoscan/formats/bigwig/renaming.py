"""A bigWig's bytes with other contig names: a second contig tree is appended, and the header points to it."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from genoscan.formats.bigwig.header import BIGWIG_SIGNATURE, CONTIG_TREE_POINTER
from genoscan.formats.bigwig.indexes import write_contig_tree

_BLOCK_BYTES = 1 << 20


class ContigTreePatch(NamedTuple):
    file_size: int
    trailer: bytes

    @property
    def patched_size(self) -> int:
        return self.file_size + len(self.trailer)

    def iterate_bytes(self, stream: BinaryIO, start: int, end: int) -> Iterator[bytes]:
        """Yield a range of the patched file, given the original."""
        stream.seek(0)
        prefix = stream.read(CONTIG_TREE_POINTER) + struct.pack("<Q", self.file_size)
        yield prefix[start:end]
        file_end = min(end, self.file_size)
        for offset in range(max(start, len(prefix)), file_end, _BLOCK_BYTES):
            stream.seek(offset)
            yield stream.read(min(_BLOCK_BYTES, file_end - offset))
        yield self.trailer[max(start - self.file_size, 0) : max(end - self.file_size, 0)]


class _TrailerStream(io.BytesIO):
    """Reports positions as if it followed a file of `origin` bytes."""

    def __init__(self, origin: int) -> None:
        super().__init__()
        self._origin = origin

    def tell(self) -> int:
        return self._origin + super().tell()


def create_patch(file_size: int, names: list[str], lengths: list[int]) -> ContigTreePatch:
    """`names` and `lengths` are in the order of the file's contig ids."""
    trailer = _TrailerStream(file_size)
    write_contig_tree(trailer, names, np.array(lengths, np.int64))
    return ContigTreePatch(file_size, trailer.getvalue() + BIGWIG_SIGNATURE)
