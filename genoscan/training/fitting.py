"""One fit. Every step that learns from data (scaling, weights, resampling) sees only the training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import Ridge
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.model.forest.linear_term import LinearTerm
from genoscan.training.algorithms import ALGORITHMS, Algorithm, Estimator, Parameters, create_estimator
from genoscan.training.dataset import Dataset
from genoscan.training.learners import Learner
from genoscan.training.recipe import Recipe

SMOTE_NEIGHBORS = 5
SPLINE_KNOTS = 5
MIN_PROBABILITY = 1e-15


class FitResult(NamedTuple):
    estimator: Estimator
    transformer: Any
    linear_term: LinearTerm | None  # on the columns of the learner's `linear_matrix`
    best_tree_count: int | None  # from early stopping


@dataclass(frozen=True)
class Fitter:
    learner: Learner
    dataset: Dataset
    recipe: Recipe
    threads: int
    on_fit_done: Callable[[], None]

    @property
    def algorithm(self) -> Algorithm:
        return ALGORITHMS[self.learner.algorithm]

    def fit_rows(self, rows: Integers, parameters: Parameters, validation_rows: Integers | None = None) -> FitResult:
        """With `validation_rows`, boosting stops when the loss on them no longer decreases."""
        recipe = self.recipe
        linear_term = self._fit_linear_term(rows)
        values, target = self.learner.matrix.take_rows(rows), self._get_residuals(rows, linear_term)
        transformer = None
        if not self.algorithm.is_exportable:
            transformer = SplineTransformer(SPLINE_KNOTS) if self.learner.is_spline else StandardScaler()
            values = transformer.fit_transform(values)
        fit_options: dict[str, Any] = {}
        if recipe.balance == "class_weight":
            fit_options["sample_weight"] = compute_sample_weight("balanced", target)
        elif recipe.balance == "smote_tomek":
            values, target = _resample_smote_tomek(values, target, recipe.seed)
        early_stopping = None
        if validation_rows is not None and (early_stopping := self.algorithm.early_stopping):
            parameters = parameters | {"early_stopping_rounds": recipe.search.early_stopping}
            validation_target = self._get_residuals(validation_rows, linear_term)
            validation_values = self.learner.matrix.take_rows(validation_rows)
            fit_options |= early_stopping.get_fit_options(validation_values, validation_target)
        try:
            estimator = create_estimator(self.algorithm, recipe.task, parameters, recipe.seed, self.threads)
            estimator.fit(values, target, **fit_options)
        except Exception as error:  # each library has its own exception classes for an invalid parameter
            cause = str(error).strip().partition("\n")[0]
            raise GenoscanError(
                f"recipe {recipe.name}: algorithms.{self.learner.algorithm} cannot be fitted to {self.dataset.source} "
                f"({cause:.300}); check its parameters"
            ) from error
        self.on_fit_done()
        best_tree_count = early_stopping.get_tree_count(estimator) if early_stopping else None
        return FitResult(estimator, transformer, linear_term, best_tree_count)

    def score_rows(self, fit: FitResult, rows: Integers) -> NDArray[np.float64]:
        """Return the predicted value, or the probability of class 1. Strands are averaged as in a saved model."""
        values = self.learner.matrix.take_rows(rows)
        if fit.transformer is not None:
            values = fit.transformer.transform(values)
        if self.recipe.is_regression:
            scores = fit.estimator.predict(values) + self._predict_linear_term(rows, fit.linear_term)
        else:
            scores = fit.estimator.predict_proba(values)[:, 1]
        strand_scores = scores.astype(np.float64).reshape(-1, len(rows))
        if len(strand_scores) == 1 or self.recipe.is_regression or not self.algorithm.averages_log_odds:
            return strand_scores.mean(axis=0)
        log_odds = logit(strand_scores.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        return expit(log_odds.mean(axis=0))

    def _fit_linear_term(self, rows: Integers) -> LinearTerm | None:
        """Fit a ridge regression to standardized features, and return its weights for the raw counts."""
        if self.learner.linear_matrix is None or self.recipe.linear_term is None:
            return None
        # Solved in float64 and rounded to float32, so that the weights do not depend on the BLAS thread count.
        values = self.learner.linear_matrix.take_rows(rows).astype(np.float64)
        scaler = StandardScaler(copy=False)
        ridge = Ridge(self.recipe.linear_term.alpha, copy_X=False)
        ridge.fit(scaler.fit_transform(values), self._get_residuals(rows, None))
        weights = (ridge.coef_ / scaler.scale_).astype(np.float32).astype(np.float64)
        intercept = float(np.float32(ridge.intercept_ - weights @ scaler.mean_))
        return LinearTerm(weights, intercept, scaler.mean_)

    def _predict_linear_term(self, rows: Integers, linear_term: LinearTerm | None) -> NDArray[np.float64] | int:
        if linear_term is None or self.learner.linear_matrix is None:
            return 0
        return linear_term.compute_margins(self.learner.linear_matrix.take_rows(rows))

    def _get_residuals(self, rows: Integers, linear_term: LinearTerm | None) -> NDArray:
        """Return the target of each strand's rows, less the linear term if there is one."""
        target = self.dataset.target if self.recipe.is_regression else self.dataset.strata
        return np.tile(target[rows], self.learner.matrix.strand_count) - self._predict_linear_term(rows, linear_term)


def has_early_stopping(learner: Learner, recipe: Recipe) -> bool:
    return recipe.search.early_stopping is not None and ALGORITHMS[learner.algorithm].early_stopping is not None


def _resample_smote_tomek(
    values: NDArray[np.floating], target: NDArray, seed: int
) -> tuple[NDArray[np.floating], NDArray]:
    from imblearn.combine import SMOTETomek
    from imblearn.over_sampling import SMOTE

    smote = SMOTE(k_neighbors=min(SMOTE_NEIGHBORS, np.bincount(target).min() - 1), random_state=seed)
    return SMOTETomek(smote=smote, random_state=seed).fit_resample(values, target)
