"""The columns that `predict` adds for structures: a row for each sequence and structure, with its best site."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.analysis.prediction.model_scores import Columns, to_nullable_array
from genoscan.analysis.prediction.window_statistics import join_sequences
from genoscan.core.arrays import Integers
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals
from genoscan.core.sequences import PackedSequences
from genoscan.engine.interval_job import ROW_COST, SequenceBatch
from genoscan.formats.arrow import to_arrow_array, to_string_array


@dataclass(frozen=True)
class StructureScores:
    """Each sequence, and each site of a genome, is searched alone."""

    finders: Sequence[Finder]
    flank = 0
    row_cost = ROW_COST

    def select_spans(self, sites: Intervals) -> Intervals:
        return sites

    def inspect_lengths(self, lengths: Integers) -> None:
        pass

    def check_lengths(self, minimum: int, maximum: int) -> None:
        pass

    def score_sites(self, batch: SequenceBatch, spans: PackedSequences) -> tuple[Integers, Columns, Counter]:
        return self.score_sequences(spans)

    def score_sequences(self, sequences: PackedSequences) -> tuple[Integers, Columns, Counter]:
        codes, offsets = join_sequences(sequences)
        shape = sequences.row_count, len(self.finders)
        site_counts, best = np.zeros(shape, np.int64), np.full((4, *shape), np.nan)
        for column, finder in enumerate(self.finders):
            sites = finder.find_sites(codes)
            row, score = np.searchsorted(offsets, sites.start, side="right") - 1, sites.columns["score"]
            site_counts[:, column] = np.bincount(row, minlength=sequences.row_count)
            order = np.lexsort((-score, sites.start, -np.abs(score), row))  # the leftmost of the best comes first
            rows, first = np.unique(row[order], return_index=True)
            sites = sites.take(order[first])
            best[:, rows, column] = (
                score[order[first]],
                sites.start - offsets[rows],
                sites.end - offsets[rows],
                sites.strand,
            )

        # A finder with a window has no answer for a shorter sequence, which must not pass for "no site".
        is_too_short = sequences.lengths[:, None] < [getattr(finder, "window", 0) for finder in self.finders]
        rows, finder_indexes = np.divmod(np.arange(site_counts.size), len(self.finders))
        score, start, end, strand = best.reshape(4, -1)
        columns = {
            "structure": to_string_array([finder.name for finder in self.finders]).take(to_arrow_array(finder_indexes)),
            "site_count": to_arrow_array(site_counts.ravel(), is_too_short.ravel()),
            "score": to_nullable_array(score, np.float64),
            "best_start": to_nullable_array(start, np.int64),
            "best_end": to_nullable_array(end, np.int64),
            "best_strand": to_string_array("-.+").take(to_nullable_array(strand + 1, np.int8)),
        }
        counts = np.count_nonzero(site_counts, axis=0).tolist()
        counters = Counter({finder.name: count for finder, count in zip(self.finders, counts, strict=True)})
        counters["unscored_for_length"] = int(is_too_short.sum())
        return rows, columns, counters
