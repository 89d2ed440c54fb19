"""SHAP values of the first tree algorithm, for test rows, each from the model of its own fold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.features.counting import count_features
from genoscan.features.feature_set import STEPS
from genoscan.training.cross_validation import CrossValidationResult
from genoscan.training.export import export_model
from genoscan.training.learners import compute_mean_energies
from genoscan.training.metrics import compute_pearson
from genoscan.training.targets import find_a_form_class

MAX_ROWS = 500
MIN_ROWS = 20
MAX_LEAF_VISITS = 10_000_000  # each row visits every leaf, so a large forest explains fewer rows
MAX_FEATURES = 20
MIN_TREND_CORRELATION = 0.5  # between a feature's values and its SHAP values
NO_TREND = "no clear trend"


class Explanation(NamedTuple):
    """Of the most important features, in descending order."""

    title: str
    names: list[str]
    values: NDArray[np.floating]  # (rows, features)
    shap_values: NDArray[np.float64]  # (rows, features)
    outcomes: tuple[str, str]  # what a negative and a positive SHAP value favor
    energies: NDArray[np.float64] | None  # if the features are the ten steps and the classes are A and B form

    @property
    def importances(self) -> NDArray[np.float64]:
        return np.abs(self.shap_values).mean(axis=0)

    @property
    def favored_outcomes(self) -> list[str]:
        """For each feature, the outcome that larger values favor."""
        correlations = map(compute_pearson, self.values.T, self.shap_values.T)
        return [self.outcomes[r > 0] if abs(r) >= MIN_TREND_CORRELATION else NO_TREND for r in correlations]


def explain_test_rows(result: CrossValidationResult) -> Explanation:
    recipe, dataset, features = result.recipe, result.dataset, result.recipe.model_features
    learner = next(learner for learner in result.learners if learner.name == recipe.exportable_algorithms[0])
    folds = result.get_first_repeat(learner)
    window_range = int(dataset.sequences.lengths.min()), int(dataset.sequences.lengths.max())
    generator = np.random.default_rng(recipe.seed)
    fold_values, fold_shap_values = [], []
    for fold in folds:
        assert fold.fit is not None
        model = export_model(
            fold.fit, recipe, window=window_range[1], window_range=window_range, both_strands=recipe.both_strands
        )
        total_rows = np.clip(MAX_LEAF_VISITS // model.predictor.describe()["leaves"], MIN_ROWS, MAX_ROWS)
        rows = np.sort(generator.permutation(fold.split.test)[: max(total_rows // len(folds), 1)])
        sequences = dataset.sequences.take(rows)
        fold_shap_values.append(model.explain(sequences)[:, :-1])
        fold_values.append(count_features(features, sequences))
    values, shap_values = np.vstack(fold_values), np.vstack(fold_shap_values)
    order = np.argsort(-np.abs(shap_values).mean(axis=0), kind="stable")[:MAX_FEATURES]
    has_energies = features.describe() == "steps" and find_a_form_class(dataset.classes) is not None
    return Explanation(
        title=learner.title,
        names=np.array(features.names)[order].tolist(),
        values=values[:, order],
        shap_values=shap_values[:, order],
        outcomes=("a lower value", "a higher value") if recipe.is_regression else dataset.class_titles,
        energies=compute_mean_energies(STEPS)[order] if has_energies else None,
    )


def describe_trends(explanation: Explanation) -> str:
    sentences = []
    for outcome in reversed(explanation.outcomes):
        pairs = zip(explanation.names, explanation.favored_outcomes, strict=True)
        if names := [name for name, favored in pairs if favored == outcome]:
            sentences.append(f"More of these favors {outcome}: {', '.join(names)}.")
    return " ".join(sentences) or "No feature has a clear trend."
