"""The report's figures, as PNG."""

from base64 import b64encode
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from genoscan.analysis.plotting import BLUE, ORANGE, REFERENCE_LINE, create_figure
from genoscan.training.cross_validation import CrossValidationResult
from genoscan.training.learners import Learner
from genoscan.training.report.explanation import Explanation

MAX_LEGEND_ENTRIES = 10
MAX_CLASS_TITLE_LENGTH = 32
CALIBRATION_BINS = 10
SWARM_BINS = 80


class ReportFigure(NamedTuple):
    caption: str
    png: str  # Base64


def _create_panels(height: float = 4.2, **options: Any) -> tuple[Figure, Any]:
    return create_figure((10, height), columns=2, **options)


def _encode_figure(figure: Figure, caption: str) -> ReportFigure:
    for text in figure.findobj(Text):
        if "$" in text.get_text():  # in the name of a class or a fold
            text.set_parse_math(False)
    png = BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return ReportFigure(caption, b64encode(png.getvalue()).decode())


def _add_legend(axes: Any, location: str) -> None:
    axes.legend(loc=location, frameon=False, fontsize="small")


def _shorten_titles(titles: tuple[str, str]) -> list[str]:
    limit = MAX_CLASS_TITLE_LENGTH
    return [title if len(title) <= limit else f"{title[: limit - 1]}…" for title in titles]


def plot_curves(result: CrossValidationResult, learner: Learner) -> ReportFigure:
    figure, (roc_axes, precision_axes) = _create_panels()
    negative, positive = _shorten_titles(result.dataset.class_titles)
    folds = result.get_first_repeat(learner)
    for fold in folds:
        target, name = result.dataset.strata[fold.split.test], f"Fold {fold.split.name:.20}"
        false_positive_rate, true_positive_rate, _ = roc_curve(target, fold.scores)
        label = f"{name}: AUC {fold.metrics['roc_auc']:.3f}"
        roc_axes.plot(false_positive_rate, true_positive_rate, alpha=0.8, label=label)
        precision, recall, _ = precision_recall_curve(target, fold.scores)
        label = f"{name}: average precision {fold.metrics['average_precision']:.3f}"
        precision_axes.step(recall, precision, where="post", alpha=0.8, label=label)
    roc_axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    roc_axes.set(xlabel=f"False positive rate (of {negative})", ylabel=f"True positive rate\n(of {positive})")
    roc_axes.set(title="ROC")
    test_rows, _ = result.pool_scores(learner)
    precision_axes.axhline(result.dataset.strata[test_rows].mean(), **REFERENCE_LINE)
    precision_axes.set(xlabel=f"Recall of {positive}", ylabel=f"Precision for {positive}")
    precision_axes.set(title="Precision and recall", ylim=(-0.05, 1.05))
    if len(folds) <= MAX_LEGEND_ENTRIES:
        _add_legend(roc_axes, "lower right")
        _add_legend(precision_axes, "lower left")
    repeat_note = " of the first repeat" if len(folds) < len(result.plan.splits) else ""
    return _encode_figure(figure, f"{learner.title} on each test fold{repeat_note}. Dotted lines mark chance.")


def plot_calibration(result: CrossValidationResult) -> ReportFigure:
    figure, (calibration_axes, histogram_axes) = _create_panels()
    titles, strata = _shorten_titles(result.dataset.class_titles), result.dataset.strata
    calibration_axes.plot([0, 1], [0, 1], **REFERENCE_LINE)
    for learner in result.learners:
        if not learner.is_baseline:
            rows, scores = result.pool_scores(learner)
            fractions, means = calibration_curve(strata[rows], scores, n_bins=CALIBRATION_BINS, strategy="quantile")
            calibration_axes.plot(means, fractions, marker="o", markersize=4, linewidth=1, label=learner.title)
    calibration_axes.set(xlabel=f"Mean probability of {titles[1]}", ylabel=f"Fraction of {titles[1]}")
    calibration_axes.set(title="Calibration")
    _add_legend(calibration_axes, "upper left")
    first_learner = result.learners[0]
    rows, scores = result.pool_scores(first_learner)
    class_scores = [scores[strata[rows] == label] for label in (0, 1)]
    histogram_axes.hist(class_scores, np.linspace(0, 1, 21), color=[BLUE, ORANGE], label=titles)
    histogram_axes.set(xlabel=f"Probability of {titles[1]}", ylabel="Test rows")
    histogram_axes.set(title=f"Scores of {first_learner.title}")
    _add_legend(histogram_axes, "upper center")
    caption = "Test scores of all folds in ten bins of equal size. A calibrated score lies on the diagonal."
    return _encode_figure(figure, caption)


def plot_predictions(result: CrossValidationResult, learner: Learner) -> ReportFigure:
    figure, (density_axes, error_axes) = _create_panels()
    rows, scores = result.pool_scores(learner)
    target = result.dataset.target[rows]
    hexagons = density_axes.hexbin(scores, target, gridsize=50, mincnt=1, bins="log")
    figure.colorbar(hexagons, label="Test rows")
    density_axes.axline((target.mean(), target.mean()), slope=1, **REFERENCE_LINE)
    density_axes.set(xlabel="Predicted", ylabel="Observed")
    error_axes.hist(scores - target, 50, color=BLUE)
    error_axes.set(xlabel="Predicted minus observed", ylabel="Test rows")
    return _encode_figure(figure, f"{learner.title} on the test rows of all folds.")


def plot_shap_values(explanation: Explanation) -> ReportFigure:
    names, positions = explanation.names, np.arange(len(explanation.names))
    figure, (swarm_axes, bar_axes) = _create_panels(1.4 + 0.34 * len(names), sharey=True, width_ratios=(5, 2))
    bin_width = (np.ptp(explanation.shap_values) or 1) / SWARM_BINS
    for position, shap_values, values in zip(positions, explanation.shap_values.T, explanation.values.T, strict=True):
        low, high = np.percentile(values, [2, 98])
        normalized_values = (values - low) / (high - low or 1)
        heights = position + _compute_swarm_offsets(shap_values, bin_width)
        swarm_axes.scatter(shap_values, heights, 9, normalized_values, cmap="coolwarm", vmin=0, vmax=1, lw=0)
    swarm_axes.axvline(0, **REFERENCE_LINE)
    if explanation.energies is not None:
        names = [f"{name}  ({energy:.2f})" for name, energy in zip(names, explanation.energies, strict=True)]
        swarm_axes.set_ylabel("Step (B-to-A free energy, kcal/mol)")
    swarm_axes.set_yticks(positions, names)
    negative, positive = _shorten_titles(explanation.outcomes)
    swarm_axes.set(xlabel=f"SHAP value\n← favors {negative}    favors {positive} →", ylim=(len(names) - 0.4, -0.6))
    colorbar = figure.colorbar(ScalarMappable(cmap="coolwarm"), ax=swarm_axes, aspect=40, pad=0.01)
    colorbar.set_ticks([0, 1], labels=["few", "many"])
    bar_axes.barh(positions, explanation.importances, 0.6, color=BLUE)
    bar_axes.set_xlabel("Mean |SHAP value|")
    caption = (
        f"SHAP values of {explanation.title} for {len(explanation.values):,} test rows, each from the model of its "
        f"fold. Points to the right favor {explanation.outcomes[1]}; color shows the feature's value."
    )
    return _encode_figure(figure, caption)


def _compute_swarm_offsets(shap_values: NDArray[np.float64], bin_width: float) -> NDArray[np.float64]:
    """Return offsets that stack the points of each bin alternately above and below their line."""
    bins = np.round(shap_values / bin_width)
    rank_in_bin = rankdata(bins, "ordinal") - rankdata(bins, "min")
    offsets = np.ceil(rank_in_bin / 2) * (-1) ** rank_in_bin
    return 0.4 * offsets / max(np.abs(offsets).max(), 5)
