"""Bytes that a task encodes and later writes itself, at an offset that the driver assigns."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import wrap_write_errors

Buffer = bytes | memoryview

COPY_SIZE = 1 << 22

_MAX_BUFFERS_PER_WRITE = 1024  # IOV_MAX on Linux and macOS


class FileRange(NamedTuple):
    path: str  # the temporary file
    output_name: str  # for error messages
    offset: int
    size: int
    prefix: bytes = b""  # the driver's own bytes, which directly precede `offset`

    def write(self, parts: Sequence[Buffer]) -> None:
        """Fill the range. Repeating the call is harmless: it never creates, truncates or appends to the file."""
        self.check_size(parts)
        with wrap_write_errors(self.output_name), _open_existing(self.path) as stream:
            stream.seek(self.offset - len(self.prefix))
            # Without a range lock, an NFS client may write back whole pages, over a neighboring range.
            with suppress(OSError):
                os.lockf(stream.fileno(), os.F_TLOCK, len(self.prefix) + self.size)
            _write_buffers(stream.fileno(), [self.prefix, *parts])

    def check_size(self, parts: Sequence[Buffer]) -> None:
        if (size := sum(map(len, parts))) != self.size:
            raise GenoscanError(
                f"cannot write {self.output_name}: a repeated task encoded {size:,} bytes, not {self.size:,}; "
                "install the same package versions on every worker"
            )


RangeWrite = tuple[FileRange, list[Buffer]]


def merge_writes(writes: Iterable[RangeWrite]) -> list[RangeWrite]:
    """Join the writes of adjacent ranges, so that each takes the file's lock once."""
    merged: list[RangeWrite] = []
    for file_range, parts in sorted(writes, key=lambda write: write[0]):
        file_range.check_size(parts)
        if merged:
            previous, previous_parts = merged[-1]
            gap = file_range.offset - len(file_range.prefix) - previous.offset - previous.size
            if file_range.path == previous.path and gap == 0:
                previous_parts += [file_range.prefix, *parts]
                size = previous.size + len(file_range.prefix) + file_range.size
                merged[-1] = previous._replace(size=size), previous_parts
                continue
        merged.append((file_range, list(parts)))
    return merged


def _open_existing(path: str) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_WRONLY), "wb")


def _write_buffers(descriptor: int, buffers: list[Buffer]) -> None:
    pending = deque(buffers)
    while pending:
        written_size = os.writev(descriptor, list(islice(pending, _MAX_BUFFERS_PER_WRITE)))
        while pending and written_size >= len(pending[0]):
            written_size -= len(pending.popleft())
        if written_size:
            pending[0] = pending[0][written_size:]


class FileCopy(NamedTuple):
    source_path: str
    source_offset: int
    destination: FileRange

    def run(self) -> None:
        with wrap_write_errors(self.destination.output_name), Path(self.source_path).open("rb") as source:
            source.seek(self.source_offset)
            self.destination.write([source.read(self.destination.size)])


def run_copies(copies: list[FileCopy]) -> None:
    for copy in copies:
        copy.run()


class Payload:
    """Encoded bytes. An executor may detach them, so that the driver sees only their size."""

    def __init__(self, *parts: Any, is_detachable: bool = True) -> None:
        """`parts` are contiguous buffers of bytes. Those for a pipe are not detachable: only the driver has it open."""
        self.parts: list[Buffer] | None = [memoryview(part) for part in parts]
        self.size = sum(map(len, parts))
        self.is_detachable = is_detachable
        self.destination: FileRange | None = None

    def detach_parts(self) -> list[Buffer]:
        parts, self.parts = self.parts, None
        assert parts is not None
        return parts

    def __sizeof__(self) -> int:
        return self.size if self.parts else 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"parts": None if self.parts is None else [b"".join(self.parts)]}


class EncodedChunk(NamedTuple):
    """The result of an encoder whose bytes the task may write itself."""

    payloads: list[Payload]
    metadata: Any = None


class SharedFile:
    """A file that the driver allocates in order, and that any process may fill."""

    def __init__(self, output_name: str, target: Path | BinaryIO) -> None:
        """`target` is an existing empty file, or a stream that only the driver can write."""
        self.output_name = output_name
        self.path = str(target) if isinstance(target, Path) else None
        self._stream = None if isinstance(target, Path) else target
        self.size = 0

    def append(self, content: Payload | Buffer, prefix: bytes = b"") -> int:
        """Append `prefix` and `content`, and return the offset of `content`. A detached payload is written later."""
        payload = content if isinstance(content, Payload) else Payload(content)
        offset = self.size + len(prefix)
        self.size = offset + payload.size
        if self.path is not None:
            payload.destination = FileRange(self.path, self.output_name, offset, payload.size, prefix)
            if payload.parts and (payload.size or prefix):
                payload.destination.write(payload.parts)
        else:
            assert self._stream is not None and payload.parts is not None
            with wrap_write_errors(self.output_name):
                self._stream.writelines([prefix, *payload.parts])
                self._stream.flush()
        return offset

    @contextmanager
    def open_at_end(self) -> Iterator[BinaryIO]:
        """Open the file for the driver alone: before the first task, or after the last has written its ranges."""
        assert self.path is not None
        with wrap_write_errors(self.output_name), _open_existing(self.path) as stream:
            stream.seek(self.size)
            yield stream
            self.size = stream.seek(0, os.SEEK_END)

    def plan_copies(self, destination: "SharedFile", destination_offset: int) -> list[FileCopy]:
        """Return independent copies that together put this file's content at `destination_offset`."""
        assert self.path is not None and destination.path is not None
        copies = []
        for offset in range(0, self.size, COPY_SIZE):
            size = min(COPY_SIZE, self.size - offset)
            file_range = FileRange(destination.path, destination.output_name, destination_offset + offset, size)
            copies.append(FileCopy(self.path, offset, file_range))
        return copies
