"""Outputs that appear complete or not at all."""

import io
import os
import re
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from types import TracebackType
from typing import Any, BinaryIO, Self

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.paths import STANDARD_STREAM, PathLike, wrap_write_errors
from genoscan.core.payloads import SharedFile

_STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_MAX_SYMLINK_DEPTH = 40
_MAX_SPOOLED_BYTES = 12 << 20  # holds the index of a mammal's per-base bigWig; deleting a file can wait for the disk


def get_file_descriptor(path: PathLike) -> int | None:
    """Return the open descriptor that `path` names, such as 1 for /dev/stdout or a symbolic link to it."""
    name = os.path.abspath(path)  # noqa: PTH100 (resolving would follow the link to the redirected file)
    for _ in range(_MAX_SYMLINK_DEPTH):
        if match := _DESCRIPTOR_PATH.fullmatch(name):
            return int(match[1])
        if name in _STANDARD_DESCRIPTORS or not os.path.islink(name):  # noqa: PTH114
            break
        name = os.path.normpath(Path(name).parent / Path(name).readlink())
    return _STANDARD_DESCRIPTORS.get(name)


class OutputFiles:
    """A run's outputs. They are written under hidden names and renamed together if the `with` block succeeds.

    Open them before the work starts, so that an invalid path is refused at once.
    """

    def __init__(self, inputs: Iterable[PathLike | None] = ()) -> None:
        self._inputs = [Path(path) for path in inputs if path is not None and os.path.exists(path)]  # noqa: PTH110
        self._temporary_paths: dict[Path, Path] = {}  # by final path
        self._scratch_paths: list[Path] = []
        self._streams: list[tuple[PathLike, Any]] = []
        self._new_directories: list[Path] = []
        self._uses_stdout = False

    def open(self, path: PathLike) -> BinaryIO:
        """Return a binary stream for `path`, which is closed on exit. `-` is standard output."""
        with wrap_write_errors(path):
            return self._open_stream(path) or self._create_file(path)[1]

    def open_shared(self, path: PathLike) -> SharedFile:
        """Return a file for `path` that tasks can write to, unless `path` is a pipe or a device."""
        with wrap_write_errors(path):
            name = "standard output" if path == STANDARD_STREAM else os.fspath(path)
            return SharedFile(name, self._open_stream(path) or self._create_file(path)[0])

    def open_temporary_file(self, path: PathLike) -> BinaryIO:
        """Return an unnamed scratch file, on the disk of the output `path` if it grows. A killed run leaves none."""
        directory = os.fspath(Path(path).resolve().parent)
        return self._register_stream(path, SpooledTemporaryFile(_MAX_SPOOLED_BYTES, prefix=".genoscan-", dir=directory))

    def open_shared_scratch(self, path: PathLike) -> SharedFile:
        """Return a scratch file beside the output `path`. It has a name, so that workers can open it."""
        scratch_path = _make_temporary_name(Path(path).resolve())
        self._scratch_paths.append(scratch_path)
        with wrap_write_errors(path):
            scratch_path.touch(0o600, exist_ok=False)
        return SharedFile(os.fspath(path), scratch_path)

    @property
    def first_directory(self) -> Path:
        """The directory of the first output, or the working directory if no output is a file."""
        return next(iter(self._temporary_paths)).parent if self._temporary_paths else Path.cwd()

    def make_directory(self, path: PathLike) -> Path:
        """Create the directory `path` and its parents. A failed run removes those that it created."""
        with wrap_write_errors(path):
            self._new_directories += [entry for entry in (Path(path), *Path(path).parents) if not entry.exists()]
            Path(path).mkdir(parents=True, exist_ok=True)
        return Path(path)

    def replace_directory(self, path: PathLike, is_replaceable: Callable[[Path], bool]) -> Path:
        """Return an empty temporary directory that replaces the directory `path` if the run succeeds.

        An existing `path` is refused unless it is empty or `is_replaceable(path)` confirms that genoscan wrote it.
        """
        with wrap_write_errors(path):
            temporary_path = self._reserve_path(path)
            if Path(path).exists() and any(Path(path).iterdir()) and not is_replaceable(Path(path)):
                raise GenoscanError(
                    f"cannot write {path}: it contains files that genoscan did not write; choose another directory"
                )
            temporary_path.mkdir()
            _copy_mode(Path(path), temporary_path, stat.S_IRWXU)
        return temporary_path

    def _register_stream(self, path: PathLike, stream: Any) -> BinaryIO:
        self._streams.append((path, stream))
        return stream

    def _open_stream(self, path: PathLike) -> BinaryIO | None:
        """Open `path` if a rename would replace it instead of writing to it; return None for a regular file."""
        if path == STANDARD_STREAM:
            if self._uses_stdout:
                raise OptionError("only one output can go to standard output")
            self._uses_stdout = True
            if not isinstance(sys.stdout.buffer, io.RawIOBase):
                return sys.stdout.buffer
            # With PYTHONUNBUFFERED the stream is raw, and reports a closed pipe only by a short write.
            return self._register_stream("standard output", os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
        if (descriptor := get_file_descriptor(path)) is not None:
            # A duplicate shares the offset and the append flag of the shell's redirection.
            return self._register_stream(path, os.fdopen(os.dup(descriptor), "wb"))
        if Path(path).is_fifo() or Path(path).is_char_device():
            return self._register_stream(path, Path(path).open("wb"))
        return None

    def _create_file(self, path: PathLike) -> tuple[Path, BinaryIO]:
        if Path(path).is_dir():
            raise GenoscanError(f"cannot write {path}: it is a directory; name a file")
        temporary_path = self._reserve_path(path)
        # Created and opened in one step: ext4 flushes a truncated file when it is closed.
        stream = self._register_stream(path, temporary_path.open("xb"))
        _copy_mode(Path(path), temporary_path, stat.S_IRUSR | stat.S_IWUSR)
        return temporary_path, stream

    def _reserve_path(self, path: PathLike) -> Path:
        final_path = Path(path).resolve()
        for input_path in self._inputs:
            if final_path.exists() and final_path.samefile(input_path):
                raise OptionError(f"{path} is both an input and an output; choose another name for the output")
            if final_path in input_path.resolve().parents:
                raise OptionError(f"the output {path} would be replaced, but it contains the input {input_path}")
        if final_path in self._temporary_paths:
            raise OptionError(f"{path} is named twice as an output")
        for other_path in self._temporary_paths:
            outer_path, inner_path = sorted((other_path, final_path))
            if outer_path in inner_path.parents:
                raise OptionError(f"the output {inner_path} is inside the output {outer_path}, which is replaced whole")
        self._temporary_paths[final_path] = _make_temporary_name(final_path)
        return self._temporary_paths[final_path]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self._publish_outputs()
        finally:
            self._remove_temporary_files()

    def _publish_outputs(self) -> None:
        if self._uses_stdout:
            with wrap_write_errors("standard output"):
                sys.stdout.buffer.flush()
        for path, stream in self._streams:
            with wrap_write_errors(path):
                stream.close()
        for final_path, temporary_path in self._temporary_paths.items():
            with wrap_write_errors(final_path):
                _copy_mode(final_path, temporary_path)
                if temporary_path.is_dir() and final_path.exists():
                    _swap_directory(temporary_path, final_path)
                else:
                    temporary_path.replace(final_path)
        self._new_directories.clear()

    def _remove_temporary_files(self) -> None:
        for _, stream in self._streams:
            # Closing the buffered layer would wait for a thread that is blocked on a pipe.
            with suppress(OSError, ValueError):
                getattr(stream, "raw", stream).close()
        for path in (*self._temporary_paths.values(), *self._scratch_paths):
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for directory in sorted(self._new_directories, reverse=True):
            with suppress(OSError):
                directory.rmdir()


def _make_temporary_name(final_path: Path) -> Path:
    return final_path.with_name(f".genoscan-{secrets.token_hex(6)}.tmp")


def _copy_mode(source: Path, destination: Path, extra_bits: int = 0) -> None:
    """Copy the group and mode of `source`, if it exists and the file system allows it."""
    with suppress(OSError):
        status = source.stat()
        with suppress(OSError, AttributeError):
            os.chown(destination, -1, status.st_gid)
        destination.chmod(stat.S_IMODE(status.st_mode) | extra_bits)


def _swap_directory(temporary_path: Path, final_path: Path) -> None:
    """A rename cannot replace a directory that contains files, so the old one is moved away first."""
    old_path = temporary_path.with_suffix(".old")
    try:
        final_path.rename(old_path)
        temporary_path.rename(final_path)
    finally:
        if not final_path.exists():
            old_path.rename(final_path)
    shutil.rmtree(old_path)
