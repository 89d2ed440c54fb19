"""Paths and their suffixes, the one way to open an input, and I/O errors as messages."""

import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol, TypeGuard, cast, runtime_checkable

from isal import isal_zlib
from xopen import xopen

from genoscan.core.errors import GenoscanError

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
GZIP_SUFFIXES = (".gz", ".bgz")
COMPRESSION_SUFFIXES = (*GZIP_SUFFIXES, ".bz2", ".xz", ".zst")
BGZF_END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@runtime_checkable
class DataFrame(Protocol):
    """A pandas, polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


TableSource = PathLike | DataFrame


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def describe_source(source: object, parameter: str) -> str:
    """Return the name of an input in messages and summaries: its path, or the parameter that a table was given as."""
    return os.fspath(source) if is_path(source) else f"the {parameter} table"


def get_compression_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    return suffix if suffix in COMPRESSION_SUFFIXES else ""


def get_format_suffix(path: PathLike) -> str:
    """Return the suffix that names the format: `.bed` for `Peaks.BED.gz`."""
    return Path(Path(path).name.lower().removesuffix(get_compression_suffix(path))).suffix


def is_gzip_name(path: PathLike) -> bool:
    return get_compression_suffix(path) in GZIP_SUFFIXES


@contextmanager
def open_input(path: PathLike, threads: int = 0) -> Iterator[BinaryIO]:
    """Open any input for reading bytes, decompressed. `-` is standard input."""
    with wrap_read_errors(path):
        _check_bgzf_is_complete(Path(path))
        with xopen(os.fspath(path), "rb", threads=threads) as stream:
            yield cast(BinaryIO, stream)


def _check_bgzf_is_complete(path: Path) -> None:
    """BGZF that is truncated between two blocks is still valid gzip, so no decompressor reports it."""
    if not path.is_file():
        return
    with path.open("rb") as stream:
        header = stream.read(16)
        stream.seek(max(0, path.stat().st_size - len(BGZF_END_MARKER)))
        is_bgzf = header[:4] == BGZF_END_MARKER[:4] and header[12:] == BGZF_END_MARKER[12:16]
        if is_bgzf and stream.read() != BGZF_END_MARKER:
            raise EOFError("the BGZF end marker is missing")


@contextmanager
def wrap_read_errors(path: PathLike) -> Iterator[None]:
    """Turn a failure to open or decompress `path` into a message."""
    try:
        yield
    except BrokenPipeError:  # of an output that is written while `path` is open
        raise
    except OSError as error:
        raise GenoscanError(f"cannot read {path}: {error.strerror or error}; check the path and the file") from error
    except Exception as error:
        # The module of ZstdError depends on the versions of Python and xopen.
        is_damaged = isinstance(error, EOFError | zlib.error | isal_zlib.error | lzma.LZMAError)
        if not is_damaged and type(error).__name__ != "ZstdError":
            raise
        raise GenoscanError(f"{path} is truncated or damaged ({error}); download or compress it again") from error


@contextmanager
def wrap_write_errors(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path` into a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GenoscanError(
            f"cannot write {path}: {error.strerror or error}; choose a writable directory with enough space"
        ) from error
