"""The report's tables, as plain text cells."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support

from genoscan.core.alphabet import reverse_complement
from genoscan.core.sequences import PackedSequences
from genoscan.training.cross_validation import CrossValidationResult
from genoscan.training.learners import Learner
from genoscan.training.metrics import compute_stratified_auc
from genoscan.training.report.explanation import Explanation
from genoscan.training.report.similarity import compute_mean_similarity

METRIC_TITLES = {
    "average_precision": "Average precision",
    "auc_pr": "AUC PR",
    "roc_auc": "ROC AUC",
    "accuracy": "Accuracy",
    "f1": "F1",
    "mcc": "MCC",
    "brier": "Brier",
    "log_loss": "Log loss",
    "threshold": "Threshold",
    "pearson": "Pearson r",
    "spearman": "Spearman rho",
}
# With class 1 and with class 0 as the positive class.
METRICS_BY_POSITIVE_CLASS = {
    "ROC-AUC": ("roc_auc", "balanced_accuracy"),
    "Accuracy": ("accuracy", "accuracy"),
    "Recall": ("recall_1", "recall_0"),
    "Precision": ("precision_1", "precision_0"),
}
MAX_DISTINCT_LENGTHS = 12


class ReportTable(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int = 1  # the leading columns, which are left-aligned
    is_collapsed: bool = False


def _format_cells(values: Iterable[float]) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.3f}" for value in values]


def _list_metrics(result: CrossValidationResult) -> list[str]:
    return [name for name in METRIC_TITLES if name in result.get_fold_metrics(result.learners[0])[0]]


def build_curation_table(result: CrossValidationResult) -> ReportTable:
    kept_count, dropped = len(result.dataset), result.dataset.dropped
    counts = {"Read": kept_count + sum(dropped.values())}
    counts |= {f"Dropped: {reason}": count for reason, count in dropped.items()}
    counts["Kept"] = kept_count
    return ReportTable("Curation", ["", "Rows"], [[name, f"{count:,}"] for name, count in counts.items()])


def build_class_distribution_table(result: CrossValidationResult) -> ReportTable:
    dataset, kmer_lengths = result.dataset, result.recipe.curation.similarity
    rows = []
    for label, name in enumerate(dataset.classes):
        members = np.flatnonzero(dataset.strata == label)
        similarities = [compute_mean_similarity(dataset, members, k, result.recipe.seed) for k in kmer_lengths]
        size = f"{len(members):,} ({len(members) / len(dataset):.0%})"
        rows.append([name, str(label), size, *_format_cells(similarities)])
    header = ["Class", "Index", "Rows", *(f"Mean similarity, k = {k}" for k in kmer_lengths)]
    return ReportTable("Distribution of classes", header, rows)


def build_comparison_table(result: CrossValidationResult) -> ReportTable:
    metric_names = [name for name in _list_metrics(result) if name != "threshold"]
    rows = []
    for learner in result.learners:
        means = result.compute_mean_metrics(learner)
        title = f"{learner.title} (baseline)" if learner.is_baseline else learner.title
        rows.append([title, *_format_cells(means[name] for name in metric_names)])
    caption = "Means over the test folds" if len(result.plan.splits) > 1 else "On the test rows"
    return ReportTable(caption, ["Algorithm", *(METRIC_TITLES[name] for name in metric_names)], rows)


def build_positive_class_table(result: CrossValidationResult) -> ReportTable:
    rows = []
    for learner in result.learners:
        means = result.compute_mean_metrics(learner)
        for index, (title, metric_names) in enumerate(METRICS_BY_POSITIVE_CLASS.items()):
            rows.append(["" if index else learner.title, title, *_format_cells(means[name] for name in metric_names)])
    negative, positive = result.dataset.class_titles
    caption = f'With either class as positive. For {negative}, "ROC-AUC" is that of the predictions: balanced accuracy'
    header = ["Algorithm", "Metric", f"Positive: {positive}", f"Positive: {negative}"]
    return ReportTable(caption, header, rows, text_column_count=2)


def build_fold_table(result: CrossValidationResult, learner: Learner) -> ReportTable:
    metric_names = _list_metrics(result)
    values = np.array([[metrics[name] for name in metric_names] for metrics in result.get_fold_metrics(learner)])
    rows = [[split.name, *_format_cells(row)] for split, row in zip(result.plan.splits, values, strict=True)]
    if len(values) > 1:
        rows.append(["Mean", *_format_cells(values.mean(axis=0))])
        rows.append(["Standard deviation", *_format_cells(values.std(axis=0, ddof=1))])
    header = ["Fold", *(METRIC_TITLES[name] for name in metric_names)]
    return ReportTable(f"{learner.title} by test fold", header, rows)


def build_class_metrics_table(result: CrossValidationResult, learner: Learner) -> ReportTable:
    names = [*result.dataset.classes, "Macro average", "Weighted average"]
    rows = []
    for fold in result.get_first_repeat(learner):
        target, predicted = result.dataset.strata[fold.split.test], fold.scores >= fold.metrics["threshold"]
        *class_metrics, support = precision_recall_fscore_support(target, predicted, zero_division=0)
        by_class = np.transpose(class_metrics)
        values = [*by_class, by_class.mean(axis=0), np.average(by_class, axis=0, weights=support)]
        counts = [*support, len(target), len(target)]
        for index, name in enumerate(names):
            fold_name = "" if index else fold.split.name
            rows.append([fold_name, name, *_format_cells(values[index]), f"{counts[index]:,.0f}"])
    header = ["Fold", "", "Precision", "Recall", "F1", "Support"]
    return ReportTable(f"{learner.title} by class", header, rows, text_column_count=2)


def build_sequence_kind_tables(result: CrossValidationResult) -> list[ReportTable]:
    """For sequences of a few lengths, where a model may have learned only length or symmetry."""
    dataset = result.dataset
    lengths = np.unique(dataset.sequences.lengths)
    if not 1 < len(lengths) <= MAX_DISTINCT_LENGTHS:
        return []
    is_palindrome = _find_palindromes(dataset.sequences)
    masks = {f"{length} bases": dataset.sequences.lengths == length for length in lengths}
    masks |= {"Palindromes": is_palindrome, "Non-palindromes": ~is_palindrome}
    rows = []
    for kind, mask in masks.items():
        areas = [_compute_subset_auc(result, learner, mask) for learner in result.learners]
        counts = np.bincount(dataset.strata[mask], minlength=2)
        rows.append([kind, f"{counts[0]:,} + {counts[1]:,}", *_format_cells(areas)])
    header = ["", " + ".join(dataset.classes), *(learner.title for learner in result.learners)]
    return [ReportTable("ROC AUC by kind of sequence, over the pairs of rows within each test fold", header, rows)]


def _compute_subset_auc(result: CrossValidationResult, learner: Learner, mask: NDArray[np.bool_]) -> float:
    subsets = []
    for fold in result.fold_results[learner.name]:
        is_selected = mask[fold.split.test]
        # Rounding makes equal inputs tie, although BLAS may round them differently by their position in a matrix.
        subsets.append((result.dataset.strata[fold.split.test[is_selected]], fold.scores[is_selected].round(12)))
    return compute_stratified_auc(subsets)


def _find_palindromes(sequences: PackedSequences) -> NDArray[np.bool_]:
    split_codes = np.split(sequences.codes, sequences.offsets[1:-1])
    return np.array([np.array_equal(codes, reverse_complement(codes)) for codes in split_codes])


def build_parameter_table(result: CrossValidationResult, learner: Learner) -> ReportTable:
    folds = result.fold_results[learner.name]
    rows = [[fold.split.name, *map(_format_parameter, fold.tuning.parameters.values())] for fold in folds]
    return ReportTable(f"{learner.title}: parameters by fold", ["Fold", *folds[0].tuning.parameters], rows)


def _format_parameter(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def build_importance_table(explanation: Explanation) -> ReportTable:
    columns = {
        "Feature": explanation.names,
        "More of it favors": explanation.favored_outcomes,
        "Mean |SHAP|": _format_cells(explanation.importances),
    }
    if explanation.energies is not None:
        columns["B-to-A free energy (kcal/mol)"] = [f"{energy:.2f}" for energy in explanation.energies]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return ReportTable("Features by their mean effect", list(columns), rows, text_column_count=2)
