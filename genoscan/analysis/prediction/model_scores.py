"""The columns that `predict` adds for a model."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.analysis.prediction.window_statistics import WindowStatistics, summarize_windows
from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.intervals import Intervals
from genoscan.core.scorer import Scorer, ScorerSource, passes_threshold
from genoscan.core.sequences import PackedSequences, gather_sequences
from genoscan.engine.interval_job import ROW_COST, SequenceBatch
from genoscan.formats.arrow import to_arrow_array, to_string_array
from genoscan.model.model import Model

Columns = dict[str, pa.Array]


def to_nullable_array(values: NDArray[np.floating], dtype: type[np.number]) -> pa.Array:
    is_missing = np.isnan(values)
    return to_arrow_array(np.where(is_missing, 0, values).astype(dtype), is_missing)


@dataclass
class ModelScores:
    """Every batch gets the same columns, so `inspect_lengths` must first see the lengths of all sequences."""

    source: ScorerSource
    explain: bool
    is_for_sites: bool
    has_long: bool = False
    has_whole: bool = False

    def __post_init__(self) -> None:
        self._model = self.source if isinstance(self.source, Model) else None
        if self.explain and not self._model:
            raise OptionError(f"`explain` needs a model with features, and {self.name} is a rule")
        self.row_cost = ROW_COST + 2 * len(self._model.features) if self._model and self.explain else ROW_COST
        self._sites_only = bool(self._model and self._model.sites_only)
        # A rule scores no sequence whole: each is long from its first window on.
        self._min_length, self._max_length = (
            self._model.window_range if self._model else (self._window, self._window - 1)
        )
        self._averages_site = self.is_for_sites and not self._sites_only and self._scorer.spec.scored_span == "center"

    @cached_property
    def _scorer(self) -> Scorer:
        return self.source.scorer()

    @property
    def name(self) -> str:
        return self._model.name if self._model else self._scorer.spec.name

    @property
    def _window(self) -> int:
        return self._model.window if self._model else self._scorer.spec.window

    @property
    def flank(self) -> int:
        """The bases to read on each side of a site."""
        return self._window + self._scorer.spec.step if self._averages_site else 0

    def describe_model(self) -> dict[str, str | None]:
        if self._model:
            return {
                "name": self.name,
                "checksum": self._model.checksum,
                "organism": self._model.training.get("organism"),
            }
        return self._scorer.spec.describe_model()

    def select_spans(self, sites: Intervals) -> Intervals:
        """A site that is too short for the model, or any if the model is for sites, gets a window around it."""
        if self._averages_site:
            return sites.replace(end=np.maximum(sites.end, sites.start + 1))
        is_centered = (sites.lengths < self._min_length) | self._sites_only
        start = np.where(is_centered, (sites.start + sites.end) // 2 - self._window // 2, sites.start)
        return sites.replace(start=start, end=np.where(is_centered, start + self._window, sites.end))

    def inspect_lengths(self, lengths: Integers) -> None:
        self.has_whole |= bool(self._is_whole(lengths).any())
        self.has_long |= bool(self._is_long(lengths).any())

    def check_lengths(self, minimum: int, maximum: int) -> None:
        if self._averages_site or self.has_whole or (self.has_long and not self.explain):
            return
        valid = self._model.valid_lengths if self._model else f"at least {self._window}"
        actual = " to ".join(f"{length:,}" for length in dict.fromkeys([minimum, maximum]))
        raise GenoscanError(
            f"the model {self.name} {'explains' if self.explain else 'scores'} sequences of {valid} bases, "
            f"but these have {actual}; give sequences of that length"
        )

    def score_sequences(self, sequences: PackedSequences) -> tuple[Integers, Columns, Counter]:
        """Return the sequence of each output row, the rows' columns, and counts for the summary."""
        is_whole, is_long = self._is_whole(sequences.lengths), self._is_long(sequences.lengths)
        scores = np.full(len(is_whole), np.nan, np.float32)
        if self._model and is_whole.any():
            scores = self._model.predict(sequences)
        columns = {"class": self._classify_scores(scores)}
        if self.has_long:
            long_sequences = sequences if is_long.all() else sequences.take(np.flatnonzero(is_long))
            statistics = np.full((4, len(scores)), np.nan)
            statistics[:, is_long] = summarize_windows(self._scorer, long_sequences)
            scores[is_long] = statistics[0, is_long]
            columns |= _get_window_columns(WindowStatistics(*statistics))
        return self._complete_columns(scores, columns | self._explain_scores(sequences), is_whole, is_long)

    def score_sites(self, batch: SequenceBatch, spans: PackedSequences) -> tuple[Integers, Columns, Counter]:
        """For a center-scored model, a site gets the mean over its bases of the values that a scan gives them."""
        if not self._averages_site:
            return self.score_sequences(spans)
        spec, sites = self._scorer.spec, batch.intervals
        first_start = (sites.start - spec.span_offset) // spec.step * spec.step
        last_start = (sites.end - 1 - spec.span_offset) // spec.step * spec.step
        shift = batch.offsets[:-1] + self.flank - sites.start  # from a contig's positions to the batch's
        lengths = (last_start - first_start + spec.window) * (sites.lengths > 0)
        windows = gather_sequences(batch.codes, first_start + shift, lengths)
        statistics = summarize_windows(self._scorer, windows, np.array([sites.start, sites.end]) - first_start)
        scores = statistics.mean.astype(np.float32)
        columns = {"class": self._classify_scores(scores)} | _get_window_columns(statistics)
        if self.explain:
            central_start = (sites.start + sites.end) // 2 - spec.window // 2 + shift
            columns |= self._explain_scores(
                gather_sequences(batch.codes, central_start, spec.window * (sites.lengths > 0))
            )
        return self._complete_columns(scores, columns, np.zeros(len(sites), np.bool_), sites.lengths > 0)

    def _complete_columns(
        self, scores: NDArray[np.float32], columns: Columns, is_whole: NDArray[np.bool_], is_long: NDArray[np.bool_]
    ) -> tuple[Integers, Columns, Counter]:
        is_scored = ~np.isnan(scores)
        masks = {
            "scored_whole": is_scored & is_whole,
            "scored_by_windows": is_scored & is_long,
            "unscored_for_length": ~is_whole & ~is_long,
            "unscored_for_letters": ~is_scored & (is_whole | is_long),
        }
        counters = Counter({key: int(np.count_nonzero(mask)) for key, mask in masks.items()})
        return np.arange(len(scores)), {"score": to_nullable_array(scores, np.float32)} | columns, counters

    def _is_whole(self, lengths: Integers) -> NDArray[np.bool_]:
        return (lengths >= self._min_length) & (lengths <= self._max_length)

    def _is_long(self, lengths: Integers) -> NDArray[np.bool_]:
        return (lengths > self._max_length) & (not self._sites_only)

    def _classify_scores(self, scores: NDArray[np.float32]) -> pa.Array:
        model = self._model
        if model is None or model.threshold is None:
            return pa.nulls(len(scores), pa.string())
        class_indexes = passes_threshold(scores, model.threshold, model.direction).astype(np.int8)
        return to_string_array(model.classes).take(to_arrow_array(class_indexes, np.isnan(scores)))

    def _explain_scores(self, sequences: PackedSequences) -> Columns:
        if not (self.explain and self._model):
            return {}
        *shap_values, base_value = self._model.explain(sequences).T
        columns = {"margin": self._model.margins(sequences), "base_value": base_value}
        for name, values in zip(self._model.features.names, shap_values, strict=True):
            columns[f"shap_{name}"] = columns.get(f"shap_{name}", 0) + values  # two blocks may count the same k-mer
        return {name: to_nullable_array(values, np.float32) for name, values in columns.items()}


def _get_window_columns(statistics: WindowStatistics) -> Columns:
    return {
        "share_above_threshold": to_nullable_array(statistics.passing_fraction, np.float32),
        "best_start": to_nullable_array(statistics.best_start, np.int64),
        "best_score": to_nullable_array(statistics.best_score, np.float32),
    }
