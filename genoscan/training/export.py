"""Turns a recipe, its dataset and a fit into a model."""

from typing import Any

import msgspec
import numpy as np

from genoscan.core.arrays import Integers, compute_offsets
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.model.forest.linear_term import LinearTerm
from genoscan.model.metadata import convert_metadata
from genoscan.model.model import Model
from genoscan.training.dataset import Dataset
from genoscan.training.feature_matrix import compute_gc_fractions
from genoscan.training.fitting import FitResult
from genoscan.training.recipe import Recipe

GC_PERCENTILES = (0.5, 99.5)  # a few repeats would otherwise extend the range to every value


def select_exported_algorithm(recipe: Recipe, algorithm: str | None) -> str:
    candidates = recipe.exportable_algorithms
    if not candidates:
        raise GenoscanError(
            f"recipe {recipe.name} has no algorithm that can be saved; add lightgbm, xgboost or random_forest"
        )
    if algorithm is not None and algorithm not in candidates:
        raise OptionError(
            f"`algorithm` must be one of {', '.join(candidates)} for recipe {recipe.name}, not {algorithm!r}"
        )
    algorithm = algorithm or candidates[0]
    if by_fold := recipe.algorithms[algorithm].by_fold:
        raise GenoscanError(
            f"recipe {recipe.name}: algorithms.{algorithm}.{next(iter(by_fold))} is given by fold, so the recipe "
            "describes no single model; use it with `genoscan evaluate`, or give one value"
        )
    return algorithm


def build_metadata(recipe: Recipe, dataset: Dataset, rows: Integers) -> dict[str, Any]:
    """Return the settings of a model fitted to `rows`, validated so that an error precedes the fit."""
    overrides = msgspec.to_builtins(recipe.model)
    training = {key: overrides.pop(key) for key in ("organism", "citation") if key in overrides}
    if overrides.pop("gc_range", True):
        training["gc_range"] = np.percentile(compute_gc_fractions(dataset)[rows], GC_PERCENTILES).round(4).tolist()
    training |= {"checksum": dataset.checksum, "rows": len(rows), "dropped": dataset.dropped}
    lengths = dataset.sequences.lengths[rows]
    defaults = {
        "name": recipe.name,
        "window": int(np.bincount(lengths).argmax()),
        "window_range": (int(lengths.min()), int(lengths.max())),
        "classes": dataset.classes,
        "both_strands": recipe.both_strands,
        "scored_span": "center" if dataset.is_centered and not recipe.model.sites_only else "window",
        "training": training,
    }
    metadata = defaults | overrides
    try:
        convert_metadata({"score_range": (0, 1)} | metadata)  # the true range is known only after the fit
    except GenoscanError as error:
        cause = str(error).replace("`", "")  # these are keys of the recipe, not options
        raise GenoscanError(f"recipe {recipe.name}: {cause}; change it under [model]") from error
    return metadata


def export_model(fit: FitResult, recipe: Recipe, **metadata: Any) -> Model:
    if fit.linear_term is not None:
        metadata["linear_term"] = _align_linear_term(fit.linear_term, recipe)
    return Model.from_estimator(fit.estimator, recipe.model_features, **metadata)


def _align_linear_term(linear_term: LinearTerm, recipe: Recipe) -> LinearTerm:
    """Move the weights to the columns of the model's features. A block that only the trees use gets zeros."""
    assert recipe.linear_features is not None
    blocks = recipe.model_features.blocks
    offsets = compute_offsets(np.array([len(block.kmers) for block in blocks]))
    columns_by_block = {block: np.arange(offsets[index], offsets[index + 1]) for index, block in enumerate(blocks)}
    columns = np.concatenate([columns_by_block[block] for block in recipe.linear_features.blocks])
    weights, means = np.zeros((2, offsets[-1]))
    weights[columns], means[columns] = linear_term.weights, linear_term.means
    return LinearTerm(weights, linear_term.intercept, means)
