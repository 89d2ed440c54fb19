"""What a cross-validation compares: the recipe's algorithms and its baselines, each with its features."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from genoscan.core.errors import GenoscanError
from genoscan.core.sequences import Sequences
from genoscan.features.feature_set import FeatureSet
from genoscan.model.catalog import SHIPPED_DIRECTORY
from genoscan.model.model import Model
from genoscan.training.algorithms import ALGORITHMS
from genoscan.training.dataset import Dataset
from genoscan.training.feature_matrix import FeatureMatrix, compute_gc_fractions, count_matrix
from genoscan.training.recipe import Recipe
from genoscan.training.search_space import SearchSpace


@dataclass(frozen=True)
class Learner:
    name: str
    title: str
    algorithm: str
    space: SearchSpace
    matrix: FeatureMatrix
    linear_matrix: FeatureMatrix | None = None  # if given, the algorithm fits the residuals of a ridge regression on it
    is_spline: bool = False  # a smooth function of its one feature
    is_baseline: bool = False


def compute_mean_energies(sequences: Sequences) -> NDArray[np.float64]:
    return Model.load(SHIPPED_DIRECTORY / "a-form-energy.json").margins(sequences)


_SINGLE_FEATURE_BASELINES = {
    "gc": ("GC alone", compute_gc_fractions),
    "length": ("Length alone", lambda dataset: dataset.sequences.lengths.astype(float)),
    "energy": ("Mean free energy", lambda dataset: compute_mean_energies(dataset.sequences)),
}


def create_learners(dataset: Dataset, recipe: Recipe, algorithms: list[str]) -> list[Learner]:
    for name in algorithms:
        max_rows = ALGORITHMS[name].max_rows
        if max_rows is not None and len(dataset) > max_rows:
            raise GenoscanError(
                f"{dataset.source} has {len(dataset):,} rows, and {name} takes at most {max_rows:,}; "
                "remove it from the recipe, or give a sample of the rows"
            )
    matrix, linear_matrix = count_matrix(dataset, recipe.features, recipe.both_strands), None
    if recipe.linear_features:
        linear_matrix = count_matrix(dataset, recipe.linear_features, recipe.both_strands)
    suffix = " with a linear term" if recipe.linear_features else ""
    return [
        Learner(name, ALGORITHMS[name].title + suffix, name, recipe.algorithms[name], matrix, linear_matrix)
        for name in algorithms
    ]


def create_baselines(dataset: Dataset, recipe: Recipe, first_learner: Learner) -> list[Learner]:
    """A baseline that names a feature set uses the algorithm of `first_learner`, without a linear term."""
    baselines = []
    for name in recipe.baselines:
        if name in _SINGLE_FEATURE_BASELINES:
            title, compute_feature = _SINGLE_FEATURE_BASELINES[name]
            matrix = FeatureMatrix(compute_feature(dataset).reshape(1, -1, 1))
            algorithm = "linear_regression" if recipe.is_regression else "logistic_regression"
            learner = Learner(name, title, algorithm, SearchSpace(), matrix, is_spline=True)
        else:
            title = f"{ALGORITHMS[first_learner.algorithm].title} on {name}"
            matrix = count_matrix(dataset, FeatureSet.parse(name), recipe.both_strands)
            learner = replace(first_learner, title=title, matrix=matrix, linear_matrix=None)
        baselines.append(replace(learner, name=f"baseline_{name}", is_baseline=True))
    return baselines
