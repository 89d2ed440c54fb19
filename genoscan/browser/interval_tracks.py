"""Any list of intervals as bigBed tracks: one for each structure or model in it, or else one for all rows."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.browser.bed_layout import BED_SCORE_LABEL, EXON_COLUMNS, SHADE_LABEL, choose_layout
from genoscan.browser.name_index import NameIndex
from genoscan.browser.row_sorter import RowSorter
from genoscan.browser.track_config import FLANK, IntervalTrack, Locus
from genoscan.core.errors import GenoscanError
from genoscan.core.intervals import Intervals
from genoscan.core.paths import TableSource, is_path
from genoscan.formats.bigbed import MAX_CONTIG_LENGTH, BigBedWriter
from genoscan.formats.interval_reader import read_interval_batches
from genoscan.formats.suffixes import get_format
from genoscan.genome.contig_names import UNKNOWN_CONTIG, ContigResolver
from genoscan.genome.reference import Genome
from genoscan.model.catalog import get_rule_scorers, list_shipped_models
from genoscan.structures.registry import FINDERS

_COORDINATE_COLUMNS = "contig", "start", "end"
_NAME_COLUMNS = "name", "transcript_id", "transcript_name", "gene_id"
_FEATURE_COLUMNS = "structure", "feature", "name"
_MAX_FEATURES = 16
_MAX_BED_SCORE = 1000


class _Statistics:
    """What must be known of a track's rows before its first byte is written."""

    def __init__(self, contig_count: int) -> None:
        self.row_count = 0
        self.has_contig = np.zeros(contig_count, np.bool_)
        self.filled_columns: set[str] = set()
        self.has_only_bed_scores = True
        self.best_row: tuple[float, Locus] | None = None

    def add(self, table: pa.Table) -> None:
        self.row_count += len(table)
        self.has_contig[table["contig"].to_numpy()] = True
        unfilled = set(table.column_names) - self.filled_columns - set(_COORDINATE_COLUMNS)
        self.filled_columns.update(name for name in unfilled if _has_value(table[name]))
        score = table["score"].fill_null(-np.inf).to_numpy()
        self.has_only_bed_scores &= bool(np.all(score == np.clip(np.rint(score), 0, _MAX_BED_SCORE)))
        row = int(score.argmax())
        if self.best_row is None or score[row] > self.best_row[0]:
            contig, start, end = (table[name][row].as_py() for name in _COORDINATE_COLUMNS)
            self.best_row = score[row], (contig, start - FLANK, end + FLANK)


def _has_value(column: pa.ChunkedArray) -> bool:
    if column.null_count == len(column):
        return False
    return column.type != pa.string() or not pc.all(pc.is_in(column.drop_null(), pa.array(["", "."]))).as_py()


def prepare_interval_tracks(
    source: TableSource, report_name: str, source_name: str, resolver: ContigResolver, directory: Path
) -> list[IntervalTrack]:
    """Write the bigBed files into `directory`. The rows are streamed, and sorted on disk."""
    batches = _read_resolved_batches(source, report_name, resolver)
    first_batch = next(batches, None)
    if first_batch is None:
        return [IntervalTrack(source_name=source_name, path=None)]
    columns, spool_path = first_batch.column_names, directory / "rows.arrow"
    feature_column = next(name for name in _FEATURE_COLUMNS if name in columns)
    with closing(RowSorter(spool_path, first_batch.schema)) as sorter:
        groups = _spool_rows(chain([first_batch], batches), sorter, feature_column, len(resolver.genome.names))
    is_bed = is_path(source) and get_format(source) in ("bed", "narrowpeak", "broadpeak")

    tracks: list[IntervalTrack] = []
    outputs = []
    with ExitStack() as stack:
        for feature, statistics in groups.items():
            filled_columns = [name for name in columns if name in statistics.filled_columns]
            score_label = "score"
            if is_bed and statistics.has_only_bed_scores:
                score_label = BED_SCORE_LABEL if feature is None else SHADE_LABEL
            layout, path = choose_layout(filled_columns, score_label), directory / f"{len(tracks)}.bb"
            track = IntervalTrack(source_name=source_name, path=path, feature=feature, row_count=statistics.row_count)
            track.schema, track.popup_fields = layout.schema, layout.popup_fields
            track.has_exons = EXON_COLUMNS[0] in filled_columns
            if not track.has_exons and statistics.best_row:
                track.initial_locus = statistics.best_row[1]
            name_columns = [name for name in _NAME_COLUMNS if name in filled_columns]
            if name_columns and (feature is None or feature_column != "name"):
                track.name_index = NameIndex(spool_path, name_columns)
            contigs = np.flatnonzero(statistics.has_contig)
            lengths = _get_contig_lengths(resolver.genome, contigs)
            stream = stack.enter_context(path.open("wb"))
            writer = BigBedWriter(stream, lengths, layout.schema, statistics.row_count)
            tracks.append(track)
            outputs.append((feature, layout, contigs, writer))

        for table in sorter.iterate_sorted():
            for feature, layout, contigs, writer in outputs:
                rows = table if feature is None else table.filter(pc.equal(table[feature_column], feature))
                if len(rows):
                    contig, start, end = (rows[name].to_numpy() for name in _COORDINATE_COLUMNS)
                    writer.append(Intervals(np.searchsorted(contigs, contig), start, end), layout.format_fields(rows))
        for *_, writer in outputs:
            writer.finish()
    if not any(track.name_index for track in tracks):
        spool_path.unlink()
    return tracks


def _read_resolved_batches(source: TableSource, report_name: str, resolver: ContigResolver) -> Iterator[pa.Table]:
    """Yield the rows that lie on the genome, clipped to their contigs. The resolver counts the others."""
    for table in read_interval_batches(source, "tracks", extra_columns=True):
        intervals = resolver.resolve_batch(table.select(["chrom", "start", "end"]), report_name)
        end = np.minimum(intervals.end, resolver.genome.lengths[intervals.contig])
        columns = {"contig": intervals.contig, "start": intervals.start, "end": end}
        for name in table.column_names:
            if name not in ("chrom", "start", "end", "is_circular"):
                column = table[name]
                is_text = name in _FEATURE_COLUMNS or pa.types.is_dictionary(column.type)
                unique_name = "contig_" if name == "contig" else name
                columns[unique_name] = column.cast(pa.string()).fill_null("") if is_text else column
        columns["summit"] = pc.add(table["summit"], 1)  # shown beside the browser's 1-based positions
        rows = pa.table(columns).filter(intervals.contig != UNKNOWN_CONTIG)
        if len(rows):
            yield rows
    resolver.check_resolved(report_name)


def _spool_rows(
    batches: Iterator[pa.Table], sorter: RowSorter, feature_column: str, contig_count: int
) -> dict[str | None, _Statistics]:
    """Return the statistics of each structure or model in `feature_column`; if it names none, of all rows."""
    overall = _Statistics(contig_count)
    by_feature: dict[str, _Statistics] | None = {}
    for table in batches:
        sorter.append(table)
        overall.add(table)
        if by_feature is None or EXON_COLUMNS[0] in table.column_names:
            continue
        features = pc.unique(table[feature_column])[: _MAX_FEATURES + 1].to_pylist()
        if "" in features or len({*by_feature, *features}) > _MAX_FEATURES:
            by_feature = None
            continue
        for feature in features:
            rows = table.filter(pc.equal(table[feature_column], feature))
            by_feature.setdefault(feature, _Statistics(contig_count)).add(rows)
    known_features = {*FINDERS, *list_shipped_models(), *get_rule_scorers()}
    # The others may be the user's own models; but in a list of genes, one may happen to be named g4.
    if not by_feature or 2 * len(known_features & set(by_feature)) < len(by_feature):
        return {None: overall}
    return {feature: by_feature[feature] for feature in sorted(by_feature)}


def _get_contig_lengths(genome: Genome, contigs: np.ndarray) -> dict[str, int]:
    lengths = {genome.names[contig]: int(genome.lengths[contig]) for contig in contigs.tolist()}
    longest = max(lengths, key=lengths.__getitem__)
    if lengths[longest] > MAX_CONTIG_LENGTH:
        raise GenoscanError(
            f"contig {longest!r} has {lengths[longest]:,} bases, and genome browsers read at most "
            f"{MAX_CONTIG_LENGTH:,}; split it"
        )
    return lengths
