"""Text outputs, plain or BGZF. BGZF blocks are independent gzip members, so each task compresses its own lines."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from zlib_ng import zlib_ng

from genoscan.core.paths import PathLike, is_gzip_name
from genoscan.core.payloads import Buffer, EncodedChunk, Payload, SharedFile

# SAM specification, section 4.1: a gzip header whose extra field "BC" holds the block's size minus 1.
_BLOCK_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
_BLOCK_OVERHEAD = len(_BLOCK_HEADER) + 2 + 8
_MAX_BLOCK_INPUT = 0xFF00  # fits a 64 KiB block even if it is incompressible
_END_OF_FILE_BLOCK = _BLOCK_HEADER + bytes.fromhex("1b000300") + bytes(8)
_RAW_DEFLATE = -15


def compress_bgzf(data: Buffer) -> bytes:
    """Return `data` as BGZF blocks, without the end-of-file block."""
    view, parts = memoryview(data), []
    for offset in range(0, len(view), _MAX_BLOCK_INPUT):
        block = view[offset : offset + _MAX_BLOCK_INPUT]
        # ISA-L is faster, but its output varies between calls, and a repeated task must encode the same bytes.
        deflated = zlib_ng.compress(block, 2, _RAW_DEFLATE)
        size_field = struct.pack("<H", len(deflated) + _BLOCK_OVERHEAD - 1)
        parts += [_BLOCK_HEADER, size_field, deflated, struct.pack("<2I", zlib_ng.crc32(block), len(block))]
    return b"".join(parts)


def compress_for_path(data: bytes, path: PathLike) -> bytes:
    """Return the content of a whole file: `data`, compressed if `path` ends in `.gz`."""
    return compress_bgzf(data) + _END_OF_FILE_BLOCK if is_gzip_name(path) else data


@dataclass(frozen=True)
class TextEncoder:
    format_lines: Callable[[Any], Buffer]
    is_compressed: bool
    is_regular_file: bool

    def __call__(self, chunk_result: Any) -> EncodedChunk:
        text = self.format_lines(chunk_result)
        data = compress_bgzf(text) if self.is_compressed else text
        return EncodedChunk([Payload(data, is_detachable=self.is_regular_file)])


class TextWriter:
    """Writes `header`, then the lines that `format_lines` makes of each chunk's result."""

    def __init__(
        self, file: SharedFile, is_compressed: bool, format_lines: Callable[[Any], Buffer], header: bytes = b""
    ) -> None:
        self.encoder = TextEncoder(format_lines, is_compressed, file.path is not None)
        self._file = file
        self.write_text(header)

    def write_text(self, text: Buffer) -> None:
        """Append lines that the driver has formatted."""
        self._file.append(compress_bgzf(text) if self.encoder.is_compressed else text)

    def append(self, encoded_chunk: EncodedChunk) -> None:
        self._file.append(encoded_chunk.payloads[0])

    def finish(self) -> None:
        if self.encoder.is_compressed:
            self._file.append(_END_OF_FILE_BLOCK)
