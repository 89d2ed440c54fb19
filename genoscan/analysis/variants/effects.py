"""A feature's score on one haplotype of each variant, and the effect of the difference."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from genoscan.analysis.variants.alleles import Edits, Haplotypes, build_haplotypes, find_unknown_neighbors
from genoscan.core.alphabet import OUTSIDE
from genoscan.core.arrays import Floats, Index, Integers
from genoscan.core.finder import Finder
from genoscan.core.jit import kernel
from genoscan.core.scorer import MISSING_INDEX, Direction, Scorer, SupportsValueIndexes, passes_threshold
from genoscan.core.sequences import PackedSequences
from genoscan.model.model import Model

EFFECTS = ("gained", "lost", "changed", "none")
GAINED, LOST, CHANGED, NONE = range(4)
# Instead of an effect, for a variant that gets no row.
NO_SITE, BESIDE_UNKNOWN, INCOMPLETE = range(4, 7)


class Comparison(NamedTuple):
    """One entry for each edit. NaN is no score. An INCOMPLETE edit must be compared again with a longer flank."""

    ref_score: NDArray[np.floating]
    alt_score: NDArray[np.floating]
    effect: NDArray[np.int8]


class Comparator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def flank(self) -> int:
        """The bases that are needed on each side of an edit."""
        ...

    def compare_alleles(self, edits: Edits, flank: int) -> Comparison: ...


def _classify_effects(
    ref_score: NDArray, alt_score: NDArray, ref_passes: NDArray[np.bool_], alt_passes: NDArray[np.bool_]
) -> NDArray[np.int8]:
    is_equal = (ref_score == alt_score) | (np.isnan(ref_score) & np.isnan(alt_score))
    effect = np.int8(CHANGED) + is_equal
    effect[alt_passes & ~ref_passes] = GAINED
    effect[ref_passes & ~alt_passes] = LOST
    return effect


@dataclass(frozen=True)
class ModelComparator:
    """The best of the windows that hold a change, or for a center-scored model the window centered on it."""

    name: str
    scorer: Scorer  # at step 1
    direction: Direction
    threshold: float | None
    center_model: Model | None

    @property
    def flank(self) -> int:
        spec = self.scorer.spec
        return spec.window // 2 + 1 if self.center_model else spec.window - 1 + spec.context

    def compare_alleles(self, edits: Edits, flank: int) -> Comparison:
        ref_score, alt_score = self._score_edits(edits.get_reference_edits()), self._score_edits(edits)
        threshold = np.nan if self.threshold is None else self.threshold
        passes = (passes_threshold(score, threshold, self.direction) for score in (ref_score, alt_score))
        effect = _classify_effects(ref_score, alt_score, *passes)
        # A window with an unknown base has no score, so the best of all the windows is unknown too.
        window = self.scorer.spec.window
        effect[find_unknown_neighbors(edits, window // 2 if self.center_model else window - 1)] = BESIDE_UNKNOWN
        return Comparison(ref_score, alt_score, effect)

    def _score_edits(self, edits: Edits) -> NDArray[np.float32]:
        haplotypes, spec = build_haplotypes(edits, self.flank), self.scorer.spec
        if self.center_model:
            window_start = haplotypes.change_start - (spec.window - 1) // 2
            codes = np.lib.stride_tricks.sliding_window_view(haplotypes.codes, spec.window)[window_start]
            return self.center_model.predict(PackedSequences(codes.ravel(), np.arange(len(codes) + 1) * spec.window))
        minimum, maximum = self._find_score_extremes(haplotypes)
        if self.direction == "magnitude":
            return np.where(maximum >= -minimum, maximum, minimum)
        return maximum if self.direction == "higher" else minimum

    def _find_score_extremes(self, haplotypes: Haplotypes) -> NDArray[np.float32]:
        """(2, haplotypes), over the windows that hold the change. Value indexes sort as their scores do."""
        scorer, codes = self.scorer, haplotypes.codes
        indexed = scorer.compute_value_indexes(codes) if isinstance(scorer, SupportsValueIndexes) else None
        values, lengths = (indexed.indexes, None) if indexed else scorer.score(codes)
        missing = values.dtype.type(MISSING_INDEX if indexed else np.nan)
        extremes: NDArray = np.empty((2, len(haplotypes.change_start)), values.dtype)
        changes = haplotypes.offsets, haplotypes.change_start, haplotypes.change_end
        lengths = np.empty(0, np.uint8) if lengths is None else lengths
        _fill_extremes(values, missing, lengths, scorer.spec.window, *changes, extremes)
        return indexed._replace(indexes=extremes).decode_scores().values if indexed else extremes


@kernel
def _fill_extremes(
    values: NDArray,
    missing: Any,
    lengths: NDArray[np.uint8],
    window: int,
    offsets: Integers,
    change_start: Integers,
    change_end: Integers,
    extremes: NDArray,
) -> None:
    """`lengths` is empty where all windows have one length. `missing` is NaN or MISSING_INDEX."""
    for row in range(len(change_start)):
        minimum = maximum = missing
        first = offsets[row] if len(lengths) else change_start[row] - window + 1
        for start in range(first, min(change_end[row], len(values))):
            value = values[Index(start)]
            holds_change = not len(lengths) or start + lengths[start] > change_start[row]
            if holds_change and value == value and value != missing:
                is_first = (minimum != minimum) | (minimum == missing)
                minimum = value if is_first else min(minimum, value)
                maximum = value if is_first else max(maximum, value)
        extremes[0, row], extremes[1, row] = minimum, maximum


class _SiteScores(NamedTuple):
    """For each haplotype."""

    overlapping: Floats  # of the best site that holds a changed base or spans the junction
    adjacent: Floats  # of the best site that starts or ends at a junction
    extends_outside: NDArray[np.bool_]  # whether an overlapping site also holds an unchanged base
    is_incomplete: NDArray[np.bool_]


@dataclass(frozen=True)
class StructureComparator:
    """The best site that holds a change."""

    finder: Finder

    @property
    def name(self) -> str:
        return self.finder.name

    @property
    def flank(self) -> int:
        return 3 * self.finder.context + 1

    def compare_alleles(self, edits: Edits, flank: int) -> Comparison:
        ref, alt = (self._score_sites(build_haplotypes(one, flank)) for one in (edits.get_reference_edits(), edits))
        # A left-aligned indel in a site's first run puts the junction at the site's edge: the site is not lost.
        ref_score, alt_score = (
            np.where(np.isnan(own.overlapping) & other.extends_outside, own.adjacent, own.overlapping)
            for own, other in ((ref, alt), (alt, ref))
        )
        has_ref_site, has_alt_site = ~np.isnan(ref_score), ~np.isnan(alt_score)
        effect = _classify_effects(ref_score, alt_score, has_ref_site, has_alt_site)
        effect[~has_ref_site & ~has_alt_site] = NO_SITE
        effect[ref.is_incomplete | alt.is_incomplete] = INCOMPLETE
        return Comparison(ref_score, alt_score, effect)

    def _score_sites(self, haplotypes: Haplotypes) -> _SiteScores:
        sites, count = self.finder.find_sites(haplotypes.codes), len(haplotypes.change_start)
        row = np.searchsorted(haplotypes.offsets, sites.start, side="right") - 1
        start, end = haplotypes.change_start[row], haplotypes.change_end[row]
        overlaps = (sites.start < end) & (sites.end > start)
        is_adjacent = (start == end) & ((sites.start == start) | (sites.end == start))

        # Near a cut a site may be truncated, unless the contig ends there.
        margin, first, last = 2 * self.finder.context, haplotypes.offsets[row], haplotypes.offsets[row + 1] - 2
        is_cut_before = (sites.start <= first + margin) & (haplotypes.codes[first] != OUTSIDE)
        is_cut_after = (sites.end > last - margin) & (haplotypes.codes[last] != OUTSIDE)
        extends_outside, is_incomplete = np.zeros((2, count), np.bool_)
        extends_outside[row[overlaps & ((sites.start < start) | (sites.end > end))]] = True
        is_incomplete[row[(overlaps | is_adjacent) & (is_cut_before | is_cut_after)]] = True

        score = sites.columns["score"]
        overlapping, adjacent = (_select_best_scores(score[mask], row[mask], count) for mask in (overlaps, is_adjacent))
        return _SiteScores(overlapping, adjacent, extends_outside, is_incomplete)


def _select_best_scores(scores: Floats, rows: Integers, row_count: int) -> Floats:
    """For each row, the score of the largest magnitude; the positive one of equals."""
    best_scores = np.full(row_count, np.nan)
    order = np.lexsort((scores, np.abs(scores)))
    best_scores[rows[order]] = scores[order]  # the last assignment to a row stays
    return best_scores
