"""The sequences of a training table whose rows are positions or intervals on a genome."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, reverse_complement
from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.core.limits import MAX_WINDOW
from genoscan.core.sequences import PackedSequences
from genoscan.engine.interval_job import SequenceBatch
from genoscan.engine.run import Run
from genoscan.formats.interval_reader import parse_position_column
from genoscan.formats.table_reader import check_columns, find_column, get_string_column
from genoscan.genome.contig_names import UNKNOWN_CONTIG

POSITION_COLUMNS = ("pos", "position", "center", "centre")


class GenomeRows(NamedTuple):
    """One entry for each row of the table."""

    sequences: PackedSequences  # empty for an excluded row
    exclusions: dict[str, NDArray[np.bool_]]  # by reason
    is_centered: bool  # every sequence extends beyond its row's interval


def fetch_rows(run: Run, table: pa.Table, chrom_column: str, window: int | None, source: str) -> GenomeRows:
    """Read each row's interval, or the `window` bases centered on it. A minus-strand row is reverse-complemented."""
    start, end = _parse_coordinates(table, window, source)
    columns = {"chrom": get_string_column(table, chrom_column, source), "start": start, "end": end}
    if "strand" in table.column_names:
        columns["strand"] = get_string_column(table, "strand", source)
    rows = run.resolver.resolve_batch(pa.table(columns), source)
    run.resolver.check_resolved(source)

    windows = rows if window is None else _center_windows(rows, window)
    is_off_genome = rows.contig == UNKNOWN_CONTIG
    is_truncated = (windows.start < 0) | (windows.end > run.genome.lengths[rows.contig])
    is_readable = ~(is_off_genome | is_truncated)
    batches = run.map_intervals("Reading sequences", windows.take(is_readable), _orient_sequences)
    sequences = PackedSequences(np.concatenate(batches), compute_offsets(windows.lengths * is_readable))
    exclusions = {"not on the genome": is_off_genome, "extending past a contig's end": is_truncated}
    return GenomeRows(sequences, exclusions, bool(np.all(windows.lengths > rows.lengths)))


def _parse_coordinates(table: pa.Table, window: int | None, source: str) -> tuple[Integers, Integers]:
    position_column = find_column(table.column_names, POSITION_COLUMNS)
    if {"start", "end"} <= set(table.column_names):
        check_columns(table, ["start", "end"], source)
        start, end = (parse_position_column(table, name, source) for name in ("start", "end"))
    elif position_column is None:
        raise GenoscanError(f"{source} has no coordinates; with `genome` it needs the column pos, or start and end")
    elif window is None:
        raise GenoscanError(
            f"{source} has single positions; set the window's length in the recipe, for example centre = 147"
        )
    else:
        check_columns(table, [position_column], source)
        start = parse_position_column(table, position_column, source)
        end = start + 1
    is_too_long = (end - start > MAX_WINDOW) & (window is None)
    if len(invalid_rows := np.flatnonzero((end < start) | is_too_long)):
        row = invalid_rows[0]
        raise GenoscanError(
            f"{source}, row {row + 1} below the header: start is {start[row]:,} and end is {end[row]:,}; "
            f"an interval must have 0 to {MAX_WINDOW:,} bases"
        )
    return start, end


def _center_windows(rows: Intervals, window: int) -> Intervals:
    """The 5' flank is the shorter one, as for the scored span of a scan."""
    upstream_length = (window - rows.lengths) // 2
    start = np.where(rows.strand == -1, rows.end + upstream_length - window, rows.start - upstream_length)
    return rows.replace(start=start, end=start + window)


def _orient_sequences(batch: SequenceBatch) -> Codes:
    for row in np.flatnonzero(batch.intervals.strand == -1):
        codes = batch.codes[batch.offsets[row] : batch.offsets[row + 1]]
        codes[:] = reverse_complement(codes)
    return batch.codes
