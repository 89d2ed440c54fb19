"""One pass over the genome that puts the regions, and windows of their lengths everywhere else, into strata."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.analysis.regions.composition import STRATUM_COUNT, CompositionIndex, Strata, add_motif_levels
from genoscan.analysis.regions.motif import Motif
from genoscan.analysis.regions.span_sites import SpanSites, map_to_codes, search_spans
from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Integers, compute_offsets, concatenate_ranges
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, merge_sorted_intervals
from genoscan.core.jit import kernel
from genoscan.engine.chunks import Chunk, ChunkPlan, TaskResult
from genoscan.engine.run import Run
from genoscan.engine.site_job import optimize_finders

MAX_REGION_LENGTH = 1_000_000  # a task reads twice this far past its chunk
MIN_COMPOSITION_LENGTH = 50  # a shorter region takes the composition of this many bases around it
NO_CLASS = -1

# The columns of a table of strata. The hits of each feature follow.
WINDOWS, OVERLAPPING_PAIRS, FIRST_HITS = range(3)

_CLASSES_PER_DOUBLING = 2
_MAX_WINDOWS_PER_TILE = 5
_MIN_STRIDE = 100  # between windows that overlap


class StratumCounts(NamedTuple):
    """Row i of the first three arrays is region i."""

    length_classes: Integers  # NO_CLASS beyond MAX_REGION_LENGTH
    strata: Strata
    hits: NDArray[np.bool_]  # (regions, features)
    window_lengths: list[int]  # of each length class
    tables: list[Integers]  # for each length class, (STRATUM_COUNT, FIRST_HITS + features)


def assign_length_classes(lengths: Integers) -> tuple[Integers, list[int]]:
    """Return each length's class, and each class's mean length, at which its members' deviations cancel."""
    is_classified = lengths <= MAX_REGION_LENGTH
    levels = np.floor(_CLASSES_PER_DOUBLING * np.log2(lengths[is_classified]))
    members = np.unique(levels, return_inverse=True)[1]
    length_classes = np.full(len(lengths), NO_CLASS)
    length_classes[is_classified] = members
    mean_lengths = np.bincount(members, lengths[is_classified]) / np.bincount(members)
    return length_classes, np.rint(mean_lengths).astype(int).tolist()


def count_strata(
    run: Run, finders: Sequence[Finder], regions: Intervals, excluded: Intervals, motif: Motif | None
) -> StratumCounts:
    """`regions` and `excluded` are sorted and disjoint. Windows that overlap `excluded` are left out."""
    length_classes, window_lengths = assign_length_classes(regions.lengths)
    tables = [np.zeros((STRATUM_COUNT, FIRST_HITS + len(finders)), np.int64) for _ in window_lengths]
    hits = np.zeros((len(regions), len(finders)), np.bool_)
    counts = StratumCounts(length_classes, np.zeros(len(regions), np.int32), hits, window_lengths, tables)
    finders = optimize_finders(finders, int(run.genome.lengths.sum()))
    job = _StratumJob(finders, motif, run.skip_masked, regions, length_classes, window_lengths, excluded)
    plan = ChunkPlan(
        run.genome, run.genome.to_intervals(), run.chunk_size, 2 * max(finder.context for finder in finders)
    )
    run.stream("Comparing", job, plan, [("the background", _StratumCollector(counts))])
    return counts


class _ClassCounts(NamedTuple):
    """What one chunk adds to one length class."""

    region_rows: Integers
    region_strata: Strata
    region_hits: NDArray[np.bool_]
    strata: Strata
    table: Integers  # a row for each of `strata`


@dataclass(frozen=True)
class _StratumCollector:
    """A Writer that adds up the chunks' counts."""

    counts: StratumCounts
    encoder = list

    def append(self, chunk_counts: list[_ClassCounts]) -> None:
        for table, part in zip(self.counts.tables, chunk_counts, strict=True):
            self.counts.strata[part.region_rows] = part.region_strata
            self.counts.hits[part.region_rows] = part.region_hits
            table[part.strata] += part.table

    def finish(self) -> None:
        """The counts are complete already."""


class _ChunkClassifier:
    """Finds the stratum and the hits of windows, given by their span and their position in the codes."""

    def __init__(self, span_sites: SpanSites, spans: Intervals, motif: Motif | None) -> None:
        self._sites, self._motif = span_sites.sites, motif
        self._span_start, self._span_end = spans.start + span_sites.origins, spans.end + span_sites.origins
        self._index = CompositionIndex.from_codes(span_sites.codes)
        if motif is not None:
            self._motif_coverage = self._accumulate_motif_coverage(motif, span_sites.codes)

    def assign_strata(self, span_rows: Integers, start: Integers, end: Integers, window_length: int) -> Strata:
        composition_start, composition_end = start, end
        if window_length < 2 * MIN_COMPOSITION_LENGTH:
            padding = np.maximum(MIN_COMPOSITION_LENGTH - (end - start), 0)
            composition_start, composition_end = self._clip_to_spans(
                span_rows, start - padding // 2, end + (padding + 1) // 2
            )
        reference_length = max(window_length, MIN_COMPOSITION_LENGTH)
        strata = self._index.assign_strata(composition_start, composition_end - composition_start, reference_length)
        if self._motif is None:
            return strata
        # A site counts only near the motif, so what matters is how much of the window lies near an occurrence.
        bases_before_start, bases_before_end = np.interp(np.stack((start, end)), *self._motif_coverage)
        bases_per_occurrence = min(window_length, self._motif.flank + self._motif.max_gap + 2)
        return add_motif_levels(strata, (bases_before_end - bases_before_start) / bases_per_occurrence)

    def _accumulate_motif_coverage(self, motif: Motif, codes: Codes) -> tuple[Floats, Floats]:
        """Return the corners of the piecewise linear count of earlier bases that are near an occurrence."""
        motif_starts = motif.find_starts(codes)
        span_rows = np.searchsorted(self._span_start, motif_starts, side="right") - 1
        is_in_span = (span_rows >= 0) & (motif_starts < self._span_end[span_rows])
        span_rows, motif_starts = span_rows[is_in_span], motif_starts[is_in_span]
        start, end = self._clip_to_spans(span_rows, motif_starts - motif.max_gap - 1, motif_starts + motif.flank + 1)
        zones = merge_sorted_intervals(Intervals(np.zeros_like(start), start, end))[0]
        positions = np.append(-1.0, np.column_stack((zones.start, zones.end)))
        return positions, np.repeat(compute_offsets(zones.lengths), 2)[:-1].astype(float)

    def find_hits(self, start: Integers, end: Integers) -> NDArray[np.bool_]:
        return np.column_stack([_mark_overlaps(start, end, sites.start, sites.end) for sites in self._sites])

    def _clip_to_spans(self, span_rows: Integers, start: Integers, end: Integers) -> tuple[Integers, Integers]:
        return np.maximum(start, self._span_start[span_rows]), np.minimum(end, self._span_end[span_rows])


class _StratumJob:
    """A span owns the regions and the tiles that start in it. A tile is as long as a window, and starts up to five."""

    def __init__(
        self,
        finders: Sequence[Finder],
        motif: Motif | None,
        skip_masked: bool,
        regions: Intervals,
        length_classes: Integers,
        window_lengths: list[int],
        excluded: Intervals,
    ) -> None:
        self._finders, self._motif, self._skip_masked = finders, motif, skip_masked
        self._regions, self._length_classes, self._window_lengths = regions, length_classes, window_lengths
        self._region_starts = regions.to_global_coordinates()[0]
        self._excluded = excluded
        self._excluded_starts, self._excluded_ends = excluded.to_global_coordinates()

    def __call__(self, chunk: Chunk) -> TaskResult:
        flank = 2 * MIN_COMPOSITION_LENGTH + (self._motif.flank if self._motif else 0)
        start = np.maximum(chunk.spans.start - flank, 0)
        end = np.minimum(chunk.spans.end + 2 * max(self._window_lengths, default=0) + flank, chunk.reader.lengths)
        spans = Intervals(chunk.spans.contig, start, end)
        span_sites = search_spans(self._finders, spans, chunk.reader, self._skip_masked, self._motif)
        classifier, origins = _ChunkClassifier(span_sites, spans, self._motif), span_sites.origins

        global_start, global_end = spans.to_global_coordinates()
        first_rows = np.searchsorted(self._excluded_ends, global_start, side="right")
        rows, span_rows = _expand_rows(first_rows, np.searchsorted(self._excluded_starts, global_end))
        excluded = map_to_codes(self._excluded.take(rows), span_rows, spans, origins)
        rows, span_rows = _expand_rows(*np.searchsorted(self._region_starts, chunk.spans.to_global_coordinates()))

        class_counts = []
        for length_class, length in enumerate(self._window_lengths):
            is_member = self._length_classes[rows] == length_class
            members, member_spans = self._regions.take(rows[is_member]), span_rows[is_member]
            start, end = members.start + origins[member_spans], members.end + origins[member_spans]
            region_strata = classifier.assign_strata(member_spans, start, end, length)
            window_counts = _count_windows(chunk, origins, excluded, classifier, length)
            class_counts.append(
                _ClassCounts(rows[is_member], region_strata, classifier.find_hits(start, end), *window_counts)
            )
        return TaskResult([class_counts], Counter())


def _expand_rows(first_rows: Integers, end_rows: Integers) -> tuple[Integers, Integers]:
    """Return the rows of all the ranges, and the index of the range that each belongs to."""
    sizes = end_rows - first_rows
    return concatenate_ranges(first_rows, sizes), np.repeat(np.arange(len(sizes)), sizes)


def _count_windows(
    chunk: Chunk, origins: Integers, excluded: Intervals, classifier: _ChunkClassifier, length: int
) -> tuple[Strata, Integers]:
    tile_size = max(length, MIN_COMPOSITION_LENGTH)
    window_offsets = np.linspace(
        0, tile_size, np.clip(length // _MIN_STRIDE, 1, _MAX_WINDOWS_PER_TILE), False, dtype=int
    )
    first_tiles, end_tiles = -(-chunk.spans.start // tile_size), -(-chunk.spans.end // tile_size)
    bounds = np.column_stack((first_tiles * tile_size, end_tiles * tile_size, chunk.reader.lengths)) + origins[:, None]
    span_rows, tiles, start = _list_windows(bounds, tile_size, window_offsets, length, excluded.start, excluded.end)
    end = start + length
    return _tabulate_windows(
        classifier.assign_strata(span_rows, start, end, length), tiles, classifier.find_hits(start, end), STRATUM_COUNT
    )


@kernel
def _list_windows(
    bounds: Integers, tile_size: int, offsets: Integers, length: int, excluded_start: Integers, excluded_end: Integers
) -> tuple[Integers, Integers, Integers]:
    """The span, tile and start of each window that lies on its contig and overlaps nothing excluded.

    `bounds` is (spans, 3): the start of a span's first tile, the end of its last, and the end of its contig.
    """
    capacity = (bounds[:, 1] - bounds[:, 0]).sum() // tile_size * len(offsets)
    span_rows, tiles, starts = np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    count = next_excluded = 0
    for span_row in range(len(bounds)):
        for tile_start in range(bounds[span_row, 0], bounds[span_row, 1], tile_size):
            for offset in offsets:
                start = tile_start + offset
                if start + length > bounds[span_row, 2]:
                    break
                while next_excluded < len(excluded_end) and excluded_end[next_excluded] <= start:
                    next_excluded += 1
                if next_excluded == len(excluded_end) or excluded_start[next_excluded] >= start + length:
                    span_rows[count], tiles[count], starts[count] = span_row, tile_start, start
                    count += 1
    return span_rows[:count], tiles[:count], starts[:count]


@kernel
def _mark_overlaps(start: Integers, end: Integers, site_start: Integers, site_end: Integers) -> NDArray[np.bool_]:
    """Whether each window overlaps a site. Both are sorted, so one walk replaces a search for each window."""
    is_hit = np.empty(len(start), np.bool_)
    site = 0
    for row in range(len(start)):
        while site < len(site_end) and site_end[site] <= start[row]:
            site += 1
        is_hit[row] = site < len(site_end) and site_start[site] < end[row]
    return is_hit


@kernel
def _tabulate_windows(
    strata: Strata, tiles: Integers, hits: NDArray[np.bool_], stratum_count: int
) -> tuple[Strata, Integers]:
    """The strata that occur, and a row of counts for each.

    OVERLAPPING_PAIRS counts ordered pairs of a stratum's windows that share a tile, each window with itself included.
    Two windows do so with a probability equal to their overlap, so it measures how much they repeat each other.
    """
    table_rows = np.full(stratum_count, -1, np.int32)
    occurring, occurring_count = np.empty(min(len(strata), stratum_count), np.int32), 0
    for stratum in strata:
        if table_rows[stratum] < 0:
            table_rows[stratum], occurring[occurring_count] = occurring_count, stratum
            occurring_count += 1
    table = np.zeros((occurring_count, FIRST_HITS + hits.shape[1]), np.int64)
    last_tiles, tile_counts = np.full(occurring_count, -1, np.int64), np.zeros(occurring_count, np.int64)
    for window in range(len(strata)):
        row = table_rows[strata[window]]
        earlier_in_tile = tile_counts[row] * (last_tiles[row] == tiles[window])
        last_tiles[row], tile_counts[row] = tiles[window], earlier_in_tile + 1
        table[row, WINDOWS] += 1
        table[row, OVERLAPPING_PAIRS] += 2 * earlier_in_tile + 1
        for feature in range(hits.shape[1]):
            table[row, FIRST_HITS + feature] += hits[window, feature]
    return occurring[:occurring_count].copy(), table
