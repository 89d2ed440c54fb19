"""The `Writer` interface, and the choice of a writer by an output's name.

pyarrow is imported only for the formats that need it.
"""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, is_gzip_name
from genoscan.core.payloads import Buffer, FileCopy
from genoscan.core.summary import Summary
from genoscan.formats.parquet_file import ParquetDatasetWriter, ParquetFileWriter, RowGroupEncoder, is_dataset
from genoscan.formats.suffixes import TABLE_FORMATS, get_output_format
from genoscan.formats.text import TextWriter
from genoscan.formats.thrift import Struct

if TYPE_CHECKING:
    import pyarrow as pa

    from genoscan.genome.reference import Genome
    from genoscan.tracks.track import ValueTransform

TableBuilder = Callable[[Any], "pa.Table"]

_MAX_CHUNK_ROWS = {"bedgraph": 1 << 19, "parquet": 1 << 22}
_TABLE_BATCH_ROWS = 1 << 20


class Writer(Protocol):
    """The driver's half of a format. Its `encoder`, the other half, runs in the tasks and must be picklable."""

    @property
    def encoder(self) -> Callable[[Any], Any]: ...

    def append(self, encoded_chunk: Any, /) -> None:
        """Take the encoder's result for the next chunk."""

    def finish(self) -> None:
        """Complete the output, after the last chunk."""


@runtime_checkable
class CopyingWriter(Protocol):
    """A writer whose last step is to copy file ranges, which tasks can do for it."""

    def finish_with_copies(self, copy_ranges: Callable[[list[FileCopy]], None]) -> None:
        """An alternative to `finish`."""


class OutputSpec:
    """An output whose name is validated and reserved. One writer can be opened on it."""

    def __init__(self, outputs: OutputFiles, path: PathLike, formats: Sequence[str] = TABLE_FORMATS) -> None:
        self.path, self.format = path, get_output_format(path, formats)
        self._outputs = outputs
        self._dataset_directory: Path | None = None
        if self.format == "parquet" and (os.fspath(path).endswith(("/", os.sep)) or Path(path).is_dir()):
            self._dataset_directory = outputs.replace_directory(path, is_dataset)
        else:
            self._file = outputs.open_shared(path)

    @property
    def max_rows(self) -> int | None:
        """Maximum rows per chunk of a track, or None for no limit. Bounds the memory of queued chunks."""
        return _MAX_CHUNK_ROWS.get(self.format)

    def open_text_writer(self, format_lines: Callable[[Any], Buffer] = bytes, header: bytes = b"") -> TextWriter:
        """`format_lines` runs in the tasks, and converts a chunk's result to lines."""
        return TextWriter(self._file, is_gzip_name(self.path), format_lines, header)

    def open_table_writer(
        self,
        schema: "pa.Schema | None" = None,
        build_table: TableBuilder | None = None,
        provenance: Summary | None = None,
    ) -> Writer:
        """Open a TSV, CSV or Parquet writer. The parameters are those of `open_writer`."""
        import pyarrow as pa

        from genoscan.formats.memory import get_table

        if self.format == "parquet":
            from genoscan.formats.parquet_tables import TableRowGroupEncoder, encode_table

            empty_table = None if schema is None else pa.Table.from_batches([], schema)
            file_metadata = None if empty_table is None else encode_table(empty_table, provenance).file_metadata
            return self._open_parquet_writer(TableRowGroupEncoder(build_table or get_table, provenance), file_metadata)
        from genoscan.formats.delimited import DelimitedWriter

        return DelimitedWriter(self._file, is_gzip_name(self.path), self.format, build_table or get_table, schema)

    def open_track_writer(self, genome: "Genome", step: int, display: "ValueTransform", provenance: Summary) -> Writer:
        if self.format == "bigwig":
            from genoscan.formats.bigwig.assembler import BigWigWriter

            return BigWigWriter(self._outputs, self._file, genome, step, display)
        if self.format == "bedgraph":
            from genoscan.formats.bedgraph import BedGraphLines

            return self.open_text_writer(BedGraphLines(display))
        from genoscan.formats.parquet_track import TrackRowGroupEncoder, build_track_metadata

        file_metadata = build_track_metadata(provenance)
        return self._open_parquet_writer(TrackRowGroupEncoder(file_metadata), file_metadata)

    def _open_parquet_writer(self, encode_row_groups: RowGroupEncoder, file_metadata: Struct | None) -> Writer:
        if self._dataset_directory is None:
            return ParquetFileWriter(self._file, encode_row_groups, file_metadata)
        return ParquetDatasetWriter(self._dataset_directory, os.fspath(self.path), encode_row_groups, file_metadata)


def open_writer(
    outputs: OutputFiles,
    path: PathLike,
    schema: "pa.Schema | None" = None,
    build_table: TableBuilder | None = None,
    provenance: Summary | None = None,
) -> Writer:
    """Open the TSV, CSV or Parquet writer that the suffix of `path` names.

    Parameters
    ----------
    outputs
        The run's output files.
    path
        The output's name. `-` is standard output, as TSV.
    schema
        The schema of every chunk's table. If None, at least one chunk must be appended.
    build_table
        Converts a chunk's result to a table, in the task. If None, the result is a table.
    provenance
        Stored in Parquet's metadata.
    """
    return OutputSpec(outputs, path).open_table_writer(schema, build_table, provenance)


def write_table(writer: Writer, table: "pa.Table") -> None:
    """Write a complete table, and finish `writer`."""
    for first_row in range(0, max(len(table), 1), _TABLE_BATCH_ROWS):
        writer.append(writer.encoder(table.slice(first_row, _TABLE_BATCH_ROWS)))
    writer.finish()
