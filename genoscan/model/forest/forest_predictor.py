"""A forest as a model's predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.errors import OptionError
from genoscan.core.scorer import Scorer, ScorerSpec
from genoscan.core.sequences import PackedSequences
from genoscan.features.counting import count_features
from genoscan.features.feature_set import FeatureSet
from genoscan.model.forest.batch import BatchEvaluator
from genoscan.model.forest.shap import compute_shap_values
from genoscan.model.forest.trees import Forest

_BATCH_CELLS = 1 << 21
_MIN_BATCH_ROWS = 256


@dataclass(frozen=True, eq=False)
class ForestPredictor:
    kind: ClassVar[str] = "forest"

    forest: Forest

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> Self:
        return cls(Forest.from_dict(entries))

    def to_dict(self) -> dict[str, Any]:
        return self.forest.to_dict()

    def describe(self) -> dict[str, Any]:
        forest = self.forest
        return {
            "features": forest.features.describe(),
            "columns": len(forest.features),
            "link": forest.link,
            "trees": len(forest.roots) - 1,
            "leaves": int(forest.is_leaf.sum()),
            "linear_weights": int(np.count_nonzero(forest.linear_term.weights)) if forest.linear_term else 0,
        }

    @property
    def features(self) -> FeatureSet:
        return self.forest.features

    @property
    def is_probability(self) -> bool:
        return self.forest.link == "logistic"

    @property
    def caveat(self) -> None:
        return None

    def check_settings(self, window_range: tuple[int, int], both_strands: bool) -> None:
        if window_range[0] < (min_window := self.features.min_window):
            raise OptionError(f"`window_range` starts at {window_range[0]}, but the features need {min_window} bases")

    def predict_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        return self._map_features(self._evaluator.compute_margins, sequences, both_strands)

    def apply_link(self, margins: Floats) -> NDArray[np.float32]:
        return self.forest.apply_link(margins)

    def explain_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        return self._map_features(partial(compute_shap_values, self.forest), sequences, both_strands)

    def create_scorer(self, spec: ScorerSpec, both_strands: bool) -> Scorer:
        from genoscan.model.scorers import create_forest_scorer

        return create_forest_scorer(spec, self.forest, both_strands)

    @cached_property
    def _evaluator(self) -> BatchEvaluator:
        return BatchEvaluator(self.forest)

    def _map_features(
        self, function: Callable[[NDArray[np.floating]], Floats], sequences: PackedSequences, both_strands: bool
    ) -> Floats:
        """Apply `function` to the feature matrix in batches; with `both_strands`, average it over the two strands."""
        batch_rows = max(_BATCH_CELLS // len(self.features), _MIN_BATCH_ROWS)
        results = []
        for first_row in range(0, max(sequences.row_count, 1), batch_rows):
            batch = sequences.slice_rows(first_row, first_row + batch_rows)
            result = function(count_features(self.features, batch))
            if both_strands:
                result = (result + function(count_features(self.features, batch.reverse_complement()))) / 2
            results.append(result)
        return np.concatenate(results)
