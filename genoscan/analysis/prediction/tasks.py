"""The tasks of `predict`. The input is spooled first, since its lengths decide the table's columns."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.analysis.prediction.model_scores import Columns, ModelScores
from genoscan.analysis.prediction.structure_scores import StructureScores
from genoscan.core.alphabet import decode_letters
from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.core.sequences import gather_sequences, pack_sequences
from genoscan.engine.interval_job import SequenceBatch, split_rows
from genoscan.formats.arrow import build_string_array, to_arrow_array, to_dictionary_array
from genoscan.formats.sequence_reader import MAX_SEQUENCE_LENGTH, fill_missing_names
from genoscan.genome.contig_names import UNKNOWN_CONTIG

ColumnBuilder = ModelScores | StructureScores

_SPAN_COLUMNS = ("contig", "span_start", "span_end")


@dataclass
class InputInspector:
    """Sees every batch once, before any is scored."""

    builder: ColumnBuilder
    source: str
    row_count: int = 0
    min_length: int = MAX_SEQUENCE_LENGTH
    max_length: int = 0

    def inspect_sequences(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            self._record_lengths(pc.binary_length(table["sequence"]).to_numpy())
            yield table
        self._check_input()

    def inspect_sites(self, batches: Iterable[Intervals]) -> Iterator[pa.Table]:
        """Yield the sites' own columns and the spans to read. A site that is not on the genome gets an empty span."""
        for sites in batches:
            spans, is_known = self.builder.select_spans(sites), sites.contig != UNKNOWN_CONTIG
            columns = {
                "chrom": sites.columns["chrom"],
                "start": to_arrow_array(sites.start),
                "end": to_arrow_array(sites.end),
            }
            columns["name"] = fill_missing_names(sites.columns["name"], self.row_count, len(sites))
            columns["strand"] = to_dictionary_array("-.+", np.asarray(sites.strand) + 1).cast(pa.string())
            columns |= {
                name: to_arrow_array(values * is_known)
                for name, values in zip(_SPAN_COLUMNS, spans.coordinates, strict=True)
            }
            self._record_lengths(spans.lengths * is_known)
            yield pa.table(columns)
        self._check_input()

    def _record_lengths(self, lengths: Integers) -> None:
        self.row_count += len(lengths)
        self.min_length, self.max_length = lengths.min(initial=self.min_length), lengths.max(initial=self.max_length)
        if self.max_length > MAX_SEQUENCE_LENGTH:
            raise GenoscanError(
                f"{self.source} holds a sequence of over {MAX_SEQUENCE_LENGTH:,} bases; use scan for it"
            )
        self.builder.inspect_lengths(lengths)

    def _check_input(self) -> None:
        if not self.row_count:
            raise GenoscanError(f"{self.source} holds nothing to score; give at least one sequence or site")
        self.builder.check_lengths(self.min_length, self.max_length)


def split_sequences(tables: Iterable[pa.Table], row_cost: int, chunk_size: int) -> Iterator[pa.Table]:
    for table in tables:
        for rows in split_rows(pc.binary_length(table["sequence"]).to_numpy().astype(np.int64) + row_cost, chunk_size):
            yield table.take(to_arrow_array(np.arange(rows.start, rows.stop)))


def to_span_intervals(table: pa.Table) -> Intervals:
    columns = {name: table[name] for name in table.column_names if name not in _SPAN_COLUMNS}
    contig, start, end = (table[name].to_numpy() for name in _SPAN_COLUMNS)
    return Intervals(contig, start, end, columns=columns)


def predict_sequences(builder: ColumnBuilder, table: pa.Table) -> tuple[pa.Table, Counter]:
    rows, columns, counters = builder.score_sequences(pack_sequences(table["sequence"]))
    return _append_columns(table, rows, columns), counters


def predict_sites(builder: ColumnBuilder, batch: SequenceBatch) -> tuple[pa.Table, Counter]:
    spans = batch.sequences
    if builder.flank:
        spans = gather_sequences(batch.codes, batch.offsets[:-1] + builder.flank, batch.intervals.lengths)
    sequences = build_string_array(spans.offsets, decode_letters(spans.codes))
    sites = pa.table({**batch.intervals.columns, "sequence": sequences})
    rows, columns, counters = builder.score_sites(batch, spans)
    table = _append_columns(sites, rows, columns)
    return table.drop_columns("strand").append_column("strand", table["strand"]), counters


def _append_columns(table: pa.Table, rows: Integers, columns: Columns) -> pa.Table:
    table = table if len(rows) == len(table) else table.take(to_arrow_array(rows))
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
