"""The nucleosome pattern rule of Tevanyan and Poptsova 2019, applied to predicted occupancy.

The contrast at a position is the highest occupancy within `flank` bases on either side, sampled every `spacing` bases,
minus the occupancy at the position. The score is the contrast's quantile in a calibration sample.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Floats, Integers
from genoscan.core.errors import OptionError
from genoscan.core.limits import Window
from genoscan.core.schema import convert_entry
from genoscan.core.scorer import Scorer, ScorerSpec, Scores
from genoscan.core.sequences import PackedSequences, gather_sequences
from genoscan.features.feature_set import FeatureSet
from genoscan.model.forest.forest_predictor import ForestPredictor
from genoscan.model.forest.sliding import SlidingForest
from genoscan.model.predictor import Value

_CALIBRATION_POINTS = 513
_QUANTILE_DECIMALS = 7
_BATCH_WINDOWS = 1 << 16  # so that the temporary arrays stay in the cache
_BATCH_BASES = 1 << 22

_Quantile = Annotated[float, Meta(ge=0, le=1)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """The contrast's cumulative distribution, at evenly spaced points from `minimum` to `maximum`."""

    minimum: Value
    maximum: Value
    quantiles: Annotated[tuple[_Quantile, ...], Meta(min_length=2, max_length=100_000)]

    def __post_init__(self) -> None:
        if not self.minimum + 1e-30 < self.maximum or (np.diff(self.quantiles) < 0).any():
            raise ValueError("minimum must be below maximum, and the quantiles must not decrease")

    @classmethod
    def from_contrasts(cls, contrasts: NDArray[np.float32]) -> Self:
        """Return the distribution of `contrasts`, which has at least two different values and no NaN."""
        points = np.linspace(float(contrasts.min()), float(contrasts.max()), _CALIBRATION_POINTS)
        quantiles = np.searchsorted(np.sort(contrasts), points, "right") / len(contrasts)
        return cls(float(points[0]), float(points[-1]), tuple(quantiles.round(_QUANTILE_DECIMALS).tolist()))

    def interpolate_quantiles(self, contrasts: NDArray[np.floating]) -> NDArray[np.float32]:
        """NaN stays NaN. Even spacing avoids the binary search of `np.interp`."""
        quantiles = np.array(self.quantiles)
        slopes, last_index = np.append(np.diff(quantiles), 0), len(quantiles) - 1
        scale = last_index / (self.maximum - self.minimum)
        positions = ((contrasts.astype(np.float64) - self.minimum) * scale).clip(0, last_index)
        indexes = np.fmax(positions, 0).astype(np.int64)
        return (quantiles[indexes] + (positions - indexes) * slopes[indexes]).astype(np.float32)


class FlankRule(Struct, frozen=True, forbid_unknown_fields=True):
    occupancy_window: Window
    flank: Window
    spacing: Window

    def __post_init__(self) -> None:
        if self.flank % self.spacing or self.spacing > self.occupancy_window:
            raise ValueError("spacing must divide flank, and be at most occupancy_window")

    @property
    def window(self) -> int:
        return self.occupancy_window + 2 * self.flank


class SlidingContrast:
    """The contrasts of the windows at 0, step, 2 * step, ... Each occupancy is computed once."""

    def __init__(self, occupancy: ForestPredictor, rule: FlankRule, step: int, both_strands: bool) -> None:
        self._rule, self._step = rule, step
        self._occupancy_step = math.gcd(step, rule.spacing)
        self._occupancy = SlidingForest(occupancy.forest, rule.occupancy_window, self._occupancy_step, both_strands)

    def iter_contrasts(self, codes: Codes) -> Iterable[NDArray[np.float32]]:
        """Yield the contrasts in consecutive batches."""
        window, step = self._rule.window, self._step
        flank, spacing = self._rule.flank // self._occupancy_step, self._rule.spacing // self._occupancy_step
        stride = step // self._occupancy_step
        batch_bases = max(_BATCH_WINDOWS // stride, 1) * step
        for start in range(0, len(codes) - window + 1, batch_bases):
            occupancy = self._occupancy.score(codes[start : start + batch_bases - step + window])
            peaks = _compute_running_maxima(occupancy, flank // spacing, spacing)
            size = len(occupancy) - 2 * flank
            left_peaks, right_peaks = peaks[:size:stride], peaks[flank + spacing :: stride]
            yield np.maximum(left_peaks, right_peaks) - occupancy[flank:-flank:stride]


def _compute_running_maxima(values: NDArray[np.float32], count: int, spacing: int) -> NDArray[np.float32]:
    """Return, for each i, the maximum of `values[i::spacing][:count]`, in log2(count) passes. NaN propagates."""
    covered_count = 1
    while covered_count < count:
        added_count = min(covered_count, count - covered_count)
        values = np.maximum(values[: -added_count * spacing], values[added_count * spacing :])
        covered_count += added_count
    return values


@dataclass(frozen=True, eq=False)
class FlankContrast:
    kind: ClassVar[str] = "flank_contrast"

    occupancy: ForestPredictor
    rule: FlankRule
    calibration: Calibration

    @classmethod
    def from_sequences(
        cls, occupancy: ForestPredictor, rule: FlankRule, both_strands: bool, sequences: PackedSequences
    ) -> Self:
        """Return the predictor whose scores are quantiles among the windows of `sequences`, every `rule.spacing`."""
        sliding = SlidingContrast(occupancy, rule, rule.spacing, both_strands)
        batches = [np.empty(0, np.float32)]
        for row in range(sequences.row_count):
            batches += sliding.iter_contrasts(sequences.slice_rows(row, row + 1).codes)
        contrasts = np.concatenate(batches)
        contrasts = contrasts[~np.isnan(contrasts)]
        if not len(contrasts) or contrasts.min() == contrasts.max():
            raise OptionError(f"`sequences` must hold windows of {rule.window} bases with different contrasts")
        return cls(occupancy, rule, Calibration.from_contrasts(contrasts))

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> Self:
        forest_entries = dict(entries)
        rule = convert_entry("rule", forest_entries.pop("rule", None), FlankRule)
        calibration = convert_entry("calibration", forest_entries.pop("calibration", None), Calibration)
        return cls(ForestPredictor.from_dict(forest_entries), rule, calibration)

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins({"rule": self.rule, "calibration": self.calibration}) | self.occupancy.to_dict()

    def describe(self) -> dict[str, Any]:
        return {"rule": msgspec.to_builtins(self.rule)} | self.occupancy.describe()

    @property
    def features(self) -> FeatureSet:
        return self.occupancy.features

    @property
    def is_probability(self) -> bool:
        return True

    @property
    def caveat(self) -> None:
        return None

    def check_settings(self, window_range: tuple[int, int], both_strands: bool) -> None:
        if window_range != (self.rule.window, self.rule.window):
            raise OptionError(f"`window_range` is {list(window_range)}, but the rule's window is {self.rule.window}")
        self.occupancy.check_settings((self.rule.occupancy_window, self.rule.occupancy_window), both_strands)

    def predict_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        return self._find_peaks(sequences, both_strands)[0]

    def apply_link(self, margins: Floats) -> NDArray[np.float32]:
        return self.calibration.interpolate_quantiles(margins)

    def explain_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        """Return the occupancy's SHAP values at the peak minus those at the center. The base values cancel."""
        contrasts, peak_starts = self._find_peaks(sequences, both_strands)
        center_starts = sequences.offsets[:-1] + self.rule.flank
        peak_values, center_values = (
            self.occupancy.explain_margins(self._gather_windows(sequences, starts), both_strands)
            for starts in (peak_starts, center_starts)
        )
        return np.where(np.isnan(contrasts)[:, None], np.nan, peak_values - center_values)

    def create_scorer(self, spec: ScorerSpec, both_strands: bool) -> Scorer:
        return FlankContrastScorer(spec, self, both_strands)

    def _find_peaks(self, sequences: PackedSequences, both_strands: bool) -> tuple[Floats, Integers]:
        """Return each sequence's contrast, and the start of its peak's occupancy window in `sequences.codes`."""
        rule = self.rule
        sliding = SlidingForest(self.occupancy.forest, rule.occupancy_window, rule.spacing, both_strands)
        padded_length = -(-rule.window // rule.spacing) * rule.spacing  # each row starts at a multiple of spacing
        center = rule.flank // rule.spacing
        contrasts, peak_indexes = [], []
        for batch in sequences.iter_batches(_BATCH_BASES):
            rows = np.zeros((batch.row_count + 1, padded_length), np.uint8)
            rows[:-1, : rule.window] = batch.codes.reshape(-1, rule.window)
            occupancy = sliding.score(rows.ravel())[: rows[:-1].size // rule.spacing]
            occupancy = occupancy.reshape(-1, padded_length // rule.spacing)[:, : 2 * center + 1]
            differences = occupancy - occupancy[:, center, None]
            differences[:, center] = -np.inf
            contrasts.append(differences.max(axis=1))
            peak_indexes.append(differences.argmax(axis=1))
        peak_starts = sequences.offsets[:-1] + np.concatenate(peak_indexes) * rule.spacing
        return np.concatenate(contrasts).astype(np.float64), peak_starts

    def _gather_windows(self, sequences: PackedSequences, starts: Integers) -> PackedSequences:
        return gather_sequences(sequences.codes, starts, np.full(len(starts), self.rule.occupancy_window))


class FlankContrastScorer:
    def __init__(self, spec: ScorerSpec, predictor: FlankContrast, both_strands: bool) -> None:
        self.spec, self._calibration = spec, predictor.calibration
        self._sliding = SlidingContrast(predictor.occupancy, predictor.rule, spec.step, both_strands)

    def score(self, codes: Codes) -> Scores:
        contrasts = self._sliding.iter_contrasts(np.ascontiguousarray(codes))
        batches = map(self._calibration.interpolate_quantiles, contrasts)
        return Scores(np.concatenate([np.empty(0, np.float32), *batches]))
