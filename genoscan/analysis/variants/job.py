"""The task of `variants`: from a batch of alleles with their flanks to the rows of the table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from genoscan.analysis.variants.alleles import (
    BESIDE_N,
    LEFT_OUT_REASONS,
    VALID,
    Edits,
    find_unknown_neighbors,
    normalize_alleles,
)
from genoscan.analysis.variants.effects import (
    BESIDE_UNKNOWN,
    EFFECTS,
    INCOMPLETE,
    LOST,
    NONE,
    Comparator,
    Comparison,
    StructureComparator,
)
from genoscan.core.arrays import Bytes, Integers
from genoscan.engine.interval_job import SequenceBatch
from genoscan.formats.arrow import get_string_buffers, to_arrow_array, to_string_array

VCF_COLUMNS = ("chrom", "pos", "id", "ref", "alt")

_ALIGNMENT_MARGIN = 32  # bases that an indel can move left before its flank must be read again
_FLANK_GROWTH = 4
_MAX_REREAD_BASES = 1 << 22


@dataclass(frozen=True)
class VariantJob:
    comparators: Sequence[Comparator]
    min_delta: float | None

    @property
    def flank(self) -> int:
        return max(comparator.flank for comparator in self.comparators) + _ALIGNMENT_MARGIN

    @property
    def score_type(self) -> type[np.floating]:
        """Models score in float32 and structures in float64."""
        return np.float64 if any(isinstance(one, StructureComparator) for one in self.comparators) else np.float32

    @property
    def schema(self) -> pa.Schema:
        scores = dict.fromkeys(("ref_score", "alt_score", "delta"), pa.from_numpy_dtype(self.score_type))
        alleles = dict.fromkeys(VCF_COLUMNS, pa.string()) | {"pos": pa.int64()}
        return pa.schema(alleles | {"feature": pa.string()} | scores | {"effect": pa.string()})

    def __call__(self, batch: SequenceBatch) -> tuple[pa.Table, Counter]:
        """Return the rows, and counts by reason and by (feature, effect)."""
        shape = len(batch.intervals), len(self.comparators)
        ref_score, alt_score = np.empty((2, *shape), self.score_type)
        effect = np.full(shape, INCOMPLETE, np.int8)
        status, edits = _normalize_batch(batch, self.flank)
        for column, comparator in enumerate(self.comparators):
            comparison = Comparison(ref_score[:, column], alt_score[:, column], effect[:, column])
            _compare_edits(comparator, comparator.flank, status, edits, np.arange(len(status)), comparison)
            self._complete_comparison(comparator, batch, status, comparison)
        effect[status != VALID] = INCOMPLETE

        counters = Counter[Any](dict(zip(("scored", *LEFT_OUT_REASONS), np.bincount(status).tolist(), strict=False)))
        for comparator, effects in zip(self.comparators, effect.T, strict=True):
            counts = np.bincount(effects, minlength=INCOMPLETE).tolist()
            counters.update({(comparator.name, name): count for name, count in zip(EFFECTS, counts, strict=False)})
            counters[comparator.name, "beside_n"] = counts[BESIDE_UNKNOWN]
        table = self._build_table(batch, ref_score.ravel(), alt_score.ravel(), effect.ravel())
        counters["rows"] = len(table)
        return table, counters

    def _complete_comparison(
        self, comparator: Comparator, batch: SequenceBatch, status: Bytes, comparison: Comparison
    ) -> None:
        """Read ever longer flanks for the alleles in a long repeat or a long site."""
        flank = comparator.flank + _ALIGNMENT_MARGIN
        while len(pending_rows := np.flatnonzero((comparison.effect == INCOMPLETE) & (status == VALID))):
            flank *= _FLANK_GROWTH
            for rows in _split_rows(pending_rows, _MAX_REREAD_BASES // (4 * flank) + 1):
                status[rows], edits = _normalize_batch(batch.read_again(rows, 2 * flank), 2 * flank)
                _compare_edits(comparator, flank, status[rows], edits, rows, comparison)

    def _build_table(
        self, batch: SequenceBatch, ref_score: np.ndarray, alt_score: np.ndarray, effect: np.ndarray
    ) -> pa.Table:
        is_kept = effect <= NONE
        with np.errstate(invalid="ignore", over="ignore"):  # the scores of an allele without a row are uninitialized
            delta = alt_score - ref_score
        if self.min_delta is not None:
            # Scores are rounded, so a difference that prints as `min_delta` may fall just short of it.
            is_kept &= (effect <= LOST) | (np.abs(delta) >= self.min_delta * (1 - 1e-6))
        kept = np.flatnonzero(is_kept)
        allele, feature = np.divmod(kept, len(self.comparators))
        columns = [batch.intervals.columns[name] for name in VCF_COLUMNS]
        if not np.array_equal(allele, np.arange(len(batch.intervals))):
            columns = [column.take(to_arrow_array(allele)) for column in columns]
        columns.append(to_string_array([one.name for one in self.comparators]).take(to_arrow_array(feature)))
        columns += (to_arrow_array(score[kept], np.isnan(score[kept])) for score in (ref_score, alt_score, delta))
        columns.append(to_string_array(EFFECTS).take(to_arrow_array(effect[kept])))
        return pa.Table.from_arrays(columns, schema=self.schema)


def _split_rows(rows: Integers, size: int) -> Iterator[Integers]:
    return (rows[first : first + size] for first in range(0, len(rows), size))


def _normalize_batch(batch: SequenceBatch, flank: int) -> tuple[Bytes, Edits]:
    refs, alts = (get_string_buffers(batch.intervals.columns[name]) for name in ("ref", "alt"))
    status, edits = normalize_alleles(batch.codes, batch.offsets, flank, refs, alts)
    status[(status == VALID) & find_unknown_neighbors(edits, 1)] = BESIDE_N
    return status, edits


def _compare_edits(
    comparator: Comparator, flank: int, status: Bytes, edits: Edits, rows: Integers, comparison: Comparison
) -> None:
    """Fill `rows` of `comparison` for the valid edits that have `flank` bases before them."""
    is_ready = (status == VALID) & (edits.start - edits.lower_bound > flank + 1)
    if is_ready.any():
        results = comparator.compare_alleles(edits.take(is_ready), flank)
        for target, values in zip(comparison, results, strict=True):
            target[rows[is_ready]] = values
