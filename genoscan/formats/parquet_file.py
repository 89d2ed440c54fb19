"""Parquet files and datasets, assembled from the row groups that tasks encode. Field ids are from parquet.thrift."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from genoscan.core.paths import wrap_write_errors
from genoscan.core.payloads import Buffer, EncodedChunk, Payload, SharedFile
from genoscan.formats.thrift import I64, LIST, STRUCT, Struct, Template, encode_struct, resolve_template

MAGIC = b"PAR1"
ROW_COUNT_FIELD, ROW_GROUPS_FIELD = 3, 4  # of FileMetaData

_PART_PATTERN = "part-" + "[0-9]" * 7 + ".parquet"


class RowGroups(NamedTuple):
    pages: list[Buffer]
    templates: list[Template]  # a RowGroup struct each, with offsets relative to the first page
    row_count: int
    file_metadata: Struct  # FileMetaData, whose row count and row groups are ignored


RowGroupEncoder = Callable[[Any], RowGroups]


def _encode_footer(file_metadata: Struct, row_groups: list[bytes], row_count: int) -> bytes:
    contents = {ROW_COUNT_FIELD: (I64, row_count), ROW_GROUPS_FIELD: (LIST, (STRUCT, row_groups))}
    footer = encode_struct(dict(sorted((file_metadata | contents).items())))
    return footer + len(footer).to_bytes(4, "little") + MAGIC


@dataclass(frozen=True)
class _FileChunkEncoder:
    encode_row_groups: RowGroupEncoder
    is_regular_file: bool
    needs_file_metadata: bool

    def __call__(self, chunk_result: Any) -> EncodedChunk:
        groups = self.encode_row_groups(chunk_result)
        metadata = groups.templates, groups.row_count, groups.file_metadata if self.needs_file_metadata else None
        return EncodedChunk([Payload(*groups.pages, is_detachable=self.is_regular_file)], metadata)


class ParquetFileWriter:
    def __init__(self, file: SharedFile, encode_row_groups: RowGroupEncoder, file_metadata: Struct | None) -> None:
        """If `file_metadata` is None, that of the first chunk is used."""
        self.encoder = _FileChunkEncoder(encode_row_groups, file.path is not None, file_metadata is None)
        self._file, self._file_metadata = file, file_metadata
        self._row_groups: list[bytes] = []
        self._row_count = 0
        file.append(MAGIC)

    def append(self, encoded_chunk: EncodedChunk) -> None:
        templates, row_count, file_metadata = encoded_chunk.metadata
        offset = self._file.append(encoded_chunk.payloads[0])
        self._row_groups += [resolve_template(template, offset) for template in templates]
        self._row_count += row_count
        self._file_metadata = self._file_metadata or file_metadata

    def finish(self) -> None:
        assert self._file_metadata is not None, "a writer without a schema requires at least one chunk"
        self._file.append(_encode_footer(self._file_metadata, self._row_groups, self._row_count))


@dataclass(frozen=True)
class _PartEncoder:
    encode_row_groups: RowGroupEncoder

    def __call__(self, chunk_result: Any) -> EncodedChunk:
        groups = self.encode_row_groups(chunk_result)
        if not groups.row_count:
            return EncodedChunk([], groups.file_metadata)
        row_groups = [resolve_template(template, len(MAGIC)) for template in groups.templates]
        footer = _encode_footer(groups.file_metadata, row_groups, groups.row_count)
        return EncodedChunk([Payload(MAGIC, *groups.pages, footer)])


def is_dataset(directory: Path) -> bool:
    """Return whether `directory` contains nothing but the parts of a dataset."""
    return all(entry.match(_PART_PATTERN) and entry.is_file() for entry in directory.iterdir())


class ParquetDatasetWriter:
    """Writes a part file for each chunk that has rows."""

    def __init__(
        self, directory: Path, output_name: str, encode_row_groups: RowGroupEncoder, file_metadata: Struct | None
    ) -> None:
        self.encoder = _PartEncoder(encode_row_groups)
        self._directory, self._output_name, self._file_metadata = directory, output_name, file_metadata
        self._part_count = 0

    def append(self, encoded_chunk: EncodedChunk) -> None:
        self._file_metadata = self._file_metadata or encoded_chunk.metadata
        if encoded_chunk.payloads:
            self._create_part().append(encoded_chunk.payloads[0])

    def finish(self) -> None:
        if not self._part_count:  # readers take the schema from a part
            assert self._file_metadata is not None, "a writer without a schema requires at least one chunk"
            self._create_part().append(MAGIC + _encode_footer(self._file_metadata, [], 0))

    def _create_part(self) -> SharedFile:
        path = self._directory / f"part-{self._part_count:07}.parquet"
        with wrap_write_errors(self._output_name):
            path.touch(exist_ok=False)
        self._part_count += 1
        return SharedFile(self._output_name, path)
