"""LightGBM, XGBoost and scikit-learn forests as a `Forest`, through treelite.

treelite drops some settings silently, so each conversion is checked against the estimator's own predictions.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import treelite
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.sequences import PackedSequences
from genoscan.features.counting import count_features
from genoscan.features.feature_set import FeatureSet
from genoscan.model.forest.batch import BatchEvaluator
from genoscan.model.forest.linear_term import LinearTerm
from genoscan.model.forest.trees import LEAF, Forest, Link, check_size
from genoscan.model.predictor import MAX_VALUE

TOLERANCE = 1e-5
_LINKS: dict[str, Link] = {
    "identity": "identity",
    "identity_multiclass": "identity",
    "sigmoid": "logistic",
    "exponential": "exp",
}
_CATEGORICAL_NODE, _LESS_THAN = 2, 2  # in treelite's node_type and cmp
_PROBE_CELLS = 1 << 21


class _ImportedEstimator(NamedTuple):
    trees: treelite.Model
    predict: Callable[[NDArray], NDArray]
    reads_float32: bool
    cover_field: str


class Conversion(NamedTuple):
    forest: Forest
    is_classifier: bool
    score_range: tuple[float, float]  # a regression's is that of the probes


def _create_error(cause: str) -> GenoscanError:
    return GenoscanError(f"cannot make a model of this estimator: {cause}")


def convert_estimator(
    estimator: Any, features: FeatureSet, window: int, linear_term: LinearTerm | None = None
) -> Conversion:
    if window < features.min_window:
        raise OptionError(f"`window` must be at least {features.min_window:,} to hold the features, not {window:,}")
    libraries = {base.__module__.partition(".")[0] for base in type(estimator).__mro__}
    reader = next((reader for library, reader in _READERS.items() if library in libraries), None)
    if reader is None:
        raise OptionError(
            f"`estimator` must be a LightGBM, XGBoost or scikit-learn forest, not {type(estimator).__name__}"
        )
    try:
        source = reader(estimator)
    except (treelite.TreeliteError, ValueError, AttributeError, NotImplementedError) as error:
        cause = str(error).partition("\n")[0]
        raise _create_error(f"{cause:.200}; give a fitted forest of plain numeric trees") from error
    column_count = source.trees.num_feature
    if column_count > len(features) or (column_count < len(features) and not linear_term):
        raise _create_error(f"it has {column_count} columns, but the features have {len(features)}")
    forest, is_classifier = _build_forest(source, features)

    probes = _generate_probes(forest, window)
    with warnings.catch_warnings(action="ignore"):  # from an estimator that was fitted with column names
        expected = np.asarray(source.predict(probes[:, :column_count].copy()), np.float64)
    margins = BatchEvaluator(forest).compute_margins(probes)
    scores = forest.apply_link(margins)
    max_error = TOLERANCE * max(np.abs(scores).max(), 1)
    if expected.shape != scores.shape or not np.abs(expected - scores).max() <= max_error:
        raise _create_error(
            "its predictions differ from those of its trees; train with a standard objective and booster"
        )
    if linear_term:
        if is_classifier and forest.link != "logistic":
            raise OptionError("`linear_term` cannot be added to a classifier that averages probabilities")
        forest = replace(forest, linear_term=linear_term)
        real_count = len(probes) // 2  # no sequence has the other probes' counts, so the term would extrapolate
        scores = forest.apply_link((margins + linear_term.compute_margins(probes))[:real_count])
    return Conversion(forest, is_classifier, (0, 1) if is_classifier else (float(scores.min()), float(scores.max())))


def _get_predict_function(estimator: Any) -> Callable[[NDArray], NDArray]:
    if hasattr(estimator, "predict_proba"):
        return lambda matrix: estimator.predict_proba(matrix)[:, -1]
    return estimator.predict


def _read_lightgbm(estimator: Any) -> _ImportedEstimator:
    booster = estimator if hasattr(estimator, "model_to_string") else estimator.booster_
    text = booster.model_to_string()  # up to the best iteration, as in predict
    if "\nis_linear=1" in text:
        raise _create_error("its leaves are linear models; train without linear_tree")
    if "[zero_as_missing: 1]" in text:
        raise _create_error("it reads a count of zero as missing; train without zero_as_missing")
    return _ImportedEstimator(
        treelite.frontend.from_lightgbm(booster), _get_predict_function(estimator), False, "data_count"
    )


def _read_xgboost(estimator: Any) -> _ImportedEstimator:
    if hasattr(estimator, "get_booster"):
        if estimator.missing is not None and not np.isnan(estimator.missing):
            raise _create_error(f"it reads {estimator.missing} as missing; train without the missing parameter")
        booster, predict = estimator.get_booster(), _get_predict_function(estimator)
        if hasattr(estimator, "best_iteration"):  # the wrapper predicts with these trees alone, a Booster with all
            booster = booster[: estimator.best_iteration + 1]
    else:
        booster, predict = estimator, lambda matrix: estimator.inplace_predict(matrix, validate_features=False)
    return _ImportedEstimator(treelite.frontend.from_xgboost(booster), predict, True, "sum_hess")


def _read_sklearn(estimator: Any) -> _ImportedEstimator:
    is_binned = type(estimator).__name__.startswith("Hist")
    trees = treelite.sklearn.import_model(estimator)
    return _ImportedEstimator(
        trees, _get_predict_function(estimator), not is_binned, "data_count" if is_binned else "sum_hess"
    )


_READERS = {"lightgbm": _read_lightgbm, "xgboost": _read_xgboost, "sklearn": _read_sklearn}


def _build_forest(source: _ImportedEstimator, features: FeatureSet) -> tuple[Forest, bool]:
    header: Callable[[str], Any] = source.trees.get_header_accessor().get_field
    classes, leaf_size = header("num_class"), header("leaf_vector_shape").prod()
    if len(classes) > 1 or classes[0] > 2 or classes[0] != leaf_size:
        raise _create_error("it has several classes or targets; train it on two classes or one number")
    if (link := _LINKS.get(header("postprocessor"))) is None:
        raise _create_error(f"its output goes through {header('postprocessor')}; train with a standard objective")
    tree_count = source.trees.num_tree
    tree_fields = [source.trees.get_tree_accessor(tree).get_field for tree in range(tree_count)]
    check_size(tree_count, sum(int(get_field("num_nodes")[0]) for get_field in tree_fields))
    trees = [_flatten_tree(get_field, source) for get_field in tree_fields]
    feature, value, cover = map(np.concatenate, zip(*trees, strict=True))

    slope = float(header("sigmoid_alpha")[0]) if link == "logistic" else 1.0
    is_leaf = feature == LEAF
    value[is_leaf] *= slope / (tree_count if header("average_tree_output")[0] else 1)
    is_count = ~is_leaf & ~features.is_gc_column[feature]
    value[is_count] = np.floor(value[is_count])
    value[~is_leaf] = np.clip(value[~is_leaf], -MAX_VALUE, MAX_VALUE)
    roots = np.cumsum([0, *(len(tree[0]) for tree in trees)])
    forest = Forest(features, link, float(header("base_scores")[-1]) * slope, roots, feature, value, cover)
    return forest, link == "logistic" or classes[0] == 2


def _flatten_tree(get_field: Callable[[str], NDArray], source: _ImportedEstimator) -> tuple[NDArray, NDArray, NDArray]:
    if (get_field("node_type") == _CATEGORICAL_NODE).any():
        raise _create_error("it has categorical splits; train with numeric features")
    left, right = get_field("cleft").tolist(), get_field("cright").tolist()
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if left[node] >= 0:
            pending += right[node], left[node]
    is_leaf = get_field("cleft") < 0
    output = (
        get_field("leaf_vector")[get_field("leaf_vector_end").astype(int) - 1]
        if len(get_field("leaf_vector"))
        else None
    )
    threshold = _convert_thresholds(get_field("threshold"), get_field("cmp") == _LESS_THAN, source.reads_float32)
    value = np.where(is_leaf, get_field("leaf_value") if output is None else output, threshold)
    cover = get_field(source.cover_field) if len(get_field(source.cover_field)) else np.ones(len(left))
    feature = np.where(is_leaf, LEAF, get_field("split_index")).astype(np.int64)
    return feature[order], value[order].astype(np.float64), cover[order].astype(np.float64)


def _convert_thresholds(threshold: NDArray, is_strict: NDArray[np.bool_], reads_float32: bool) -> Floats:
    """Return the largest float64 that goes left in a library that rounds values to its type before it compares."""
    dtype = np.float32 if reads_float32 else np.float64
    max_left: NDArray = threshold.astype(dtype)
    goes_right = (max_left > threshold) | (is_strict & (max_left == threshold))
    max_left = np.where(goes_right, np.nextafter(max_left, dtype(-np.inf)), max_left)
    if not reads_float32:
        return max_left
    midpoint = (max_left.astype(np.float64) + np.nextafter(max_left, dtype(np.inf))) / 2
    return np.where(midpoint.astype(dtype) == max_left, midpoint, np.nextafter(midpoint, -np.inf))


def _generate_probes(forest: Forest, window: int) -> Floats:
    """Return features of random DNA of varied G+C, then as many rows with values next to the trees' thresholds."""
    features, generator = forest.features, np.random.default_rng(0)
    row_count = min(max(_PROBE_CELLS // max(len(features), window), 32), 1024)
    is_gc = generator.random((row_count, window)) < generator.uniform(0.2, 0.8, (row_count, 1))
    codes = (is_gc ^ 3 * generator.integers(0, 2, (row_count, window))).astype(np.uint8)
    sequences = PackedSequences(codes.ravel(), np.arange(row_count + 1) * window)
    sequence_rows = count_features(features, sequences).astype(np.float64)
    boundary_rows = sequence_rows.copy()
    splits = np.flatnonzero(~forest.is_leaf)
    if len(splits):
        sampled_splits = generator.choice(splits, (row_count, 2 * len(features)))
        column = forest.feature[sampled_splits]
        block_divisors = [block.get_width(window) if block.gc else 1 for block in features.blocks]
        divisor = features.expand_to_columns(block_divisors)[column]
        counts = np.floor(forest.value[sampled_splits] * divisor) + generator.integers(0, 2, sampled_splits.shape)
        boundary_rows[np.arange(row_count)[:, None], column] = np.clip(counts, 0, window) / divisor
    return np.vstack([sequence_rows, boundary_rows])
