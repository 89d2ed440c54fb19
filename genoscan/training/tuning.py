"""The inner loop: parameters, number of trees and threshold, chosen on splits of the training rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.training.algorithms import Parameters
from genoscan.training.fitting import Fitter, has_early_stopping
from genoscan.training.learners import Learner
from genoscan.training.metrics import OBJECTIVES, find_best_f1_threshold
from genoscan.training.recipe import Recipe
from genoscan.training.search_space import TREE_COUNT_PARAMETERS
from genoscan.training.splits import Split


class TuningResult(NamedTuple):
    parameters: Parameters
    threshold: float | None  # None for a regression


class Trial(NamedTuple):
    objective_value: float
    parameters: Parameters
    scores: NDArray[np.float64]  # of each inner split's validation rows, concatenated


def count_trials(learner: Learner, recipe: Recipe) -> int:
    """Return the number of passes over the inner splits."""
    if learner.space.searched:
        return recipe.search.trials
    return int(recipe.threshold == "f1" or has_early_stopping(learner, recipe))


def tune_learner(fitter: Fitter, inner_splits: list[Split], fold_index: int) -> TuningResult:
    recipe, space = fitter.recipe, fitter.learner.space
    parameters = space.get_parameters(fold_index)
    threshold = None if recipe.is_regression or recipe.threshold == "f1" else recipe.threshold
    if not count_trials(fitter.learner, recipe):
        return TuningResult(parameters, threshold)
    find_best_trial = _search_parameters if space.searched else _run_trial
    best_trial = find_best_trial(fitter, inner_splits, parameters)
    if recipe.threshold == "f1":
        validation_rows = np.concatenate([split.test for split in inner_splits])
        threshold = find_best_f1_threshold(fitter.dataset.target[validation_rows], best_trial.scores)
    return TuningResult(best_trial.parameters, threshold)


def _search_parameters(fitter: Fitter, inner_splits: list[Split], fixed_parameters: Parameters) -> Trial:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    recipe = fitter.recipe
    sampler = optuna.samplers.TPESampler if recipe.search.sampler == "tpe" else optuna.samplers.RandomSampler
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=recipe.seed))

    def run_next_trial() -> Trial:
        optuna_trial = study.ask()
        parameters = fixed_parameters | fitter.learner.space.sample_parameters(optuna_trial)
        trial = _run_trial(fitter, inner_splits, parameters)
        study.tell(optuna_trial, trial.objective_value)
        return trial

    return max((run_next_trial() for _ in range(recipe.search.trials)), key=lambda trial: trial.objective_value)


def _run_trial(fitter: Fitter, inner_splits: list[Split], parameters: Parameters) -> Trial:
    compute_objective = OBJECTIVES[str(fitter.recipe.search.objective)]
    stops_early = has_early_stopping(fitter.learner, fitter.recipe)
    scores, objective_values, tree_counts = [], [], []
    for _, training_rows, validation_rows in inner_splits:
        fit = fitter.fit_rows(training_rows, parameters, validation_rows if stops_early else None)
        scores.append(fitter.score_rows(fit, validation_rows))
        objective_values.append(compute_objective(fitter.dataset.target[validation_rows], scores[-1]))
        tree_counts.append(fit.best_tree_count or 1)
    if stops_early:
        parameters = {name: value for name, value in parameters.items() if name not in TREE_COUNT_PARAMETERS}
        parameters["n_estimators"] = round(float(np.mean(tree_counts)))
    return Trial(float(np.mean(objective_values)), parameters, np.concatenate(scores))
