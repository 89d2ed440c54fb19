"""Metrics of scores against the target. A row is predicted to be class 1 if `score >= threshold`."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn import metrics

Values = NDArray[np.float64]
Metrics = dict[str, float]
Objective = Callable[[Values, Values], float]


def compute_pearson(target: Values, scores: Values) -> float:
    """Return 0 if either is constant, since the correlation is then undefined."""
    return float(np.corrcoef(target, scores)[0, 1]) if np.ptp(target) and np.ptp(scores) else 0.0


def compute_spearman(target: Values, scores: Values) -> float:
    return compute_pearson(rankdata(target), rankdata(scores))


# The objectives of a search, with signs such that larger is better. The first is the default.
CLASSIFICATION_OBJECTIVES: dict[str, Objective] = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": lambda target, scores: -metrics.log_loss(target, scores),
}
REGRESSION_OBJECTIVES: dict[str, Objective] = {
    "pearson": compute_pearson,
    "squared_error": lambda target, scores: -metrics.mean_squared_error(target, scores),
}
OBJECTIVES = CLASSIFICATION_OBJECTIVES | REGRESSION_OBJECTIVES


def compute_metrics(target: Values, scores: Values, threshold: float | None) -> Metrics:
    """Return the columns of `metrics.tsv`. A regression has no threshold."""
    if threshold is None:
        return {"pearson": compute_pearson(target, scores), "spearman": compute_spearman(target, scores)}
    predicted = (scores >= threshold).astype(np.float64)
    curve_precision, curve_recall, _ = metrics.precision_recall_curve(target, scores)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        target, predicted, labels=[0, 1], zero_division=0
    )
    values = {
        "roc_auc": metrics.roc_auc_score(target, scores),
        "average_precision": metrics.average_precision_score(target, scores),
        "auc_pr": metrics.auc(curve_recall, curve_precision),
        "accuracy": np.mean(predicted == target),
        "f1": f1[1],
        "mcc": metrics.matthews_corrcoef(target, predicted),
        "balanced_accuracy": recall.mean(),
        "precision_0": precision[0],
        "recall_0": recall[0],
        "precision_1": precision[1],
        "recall_1": recall[1],
        "brier": metrics.brier_score_loss(target, scores),
        "log_loss": metrics.log_loss(target, scores),
        "threshold": threshold,
    }
    return {name: float(value) for name, value in values.items()}


def compute_stratified_auc(folds: Iterable[tuple[NDArray, Values]]) -> float:
    """Return the ROC AUC over the pairs of rows within each `(target, scores)`, or NaN if there is no pair.

    Scores of different folds come from different models, so they are never compared.
    """
    concordant_pairs = pair_count = 0.0
    for target, scores in folds:
        positive_count = np.count_nonzero(target)
        if fold_pair_count := positive_count * (len(target) - positive_count):
            concordant_pairs += fold_pair_count * metrics.roc_auc_score(target, scores)
            pair_count += fold_pair_count
    return concordant_pairs / pair_count if pair_count else float("nan")


def find_best_f1_threshold(target: Values, scores: Values) -> float:
    """Return the midpoint between the lowest positive score at the best F1 and the next lower score."""
    precision, recall, thresholds = metrics.precision_recall_curve(target, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny))[:-1]
    best_index = int(np.argmax(f1))
    return float(thresholds[best_index] + thresholds[max(best_index - 1, 0)]) / 2
