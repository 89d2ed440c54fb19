"""The outer loop: each learner is tuned and fitted on a split's training rows, then scored once on its test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.progress import show_progress
from genoscan.training.dataset import Dataset
from genoscan.training.fitting import FitResult, Fitter
from genoscan.training.learners import Learner
from genoscan.training.metrics import Metrics, compute_metrics
from genoscan.training.parallel import Job, run_jobs
from genoscan.training.recipe import Recipe
from genoscan.training.splits import Split, SplitPlan, plan_inner_splits
from genoscan.training.tuning import TuningResult, count_trials, tune_learner


@dataclass(frozen=True)
class FoldResult:
    """Of one learner on one split. Without test rows, `scores` and `metrics` are empty."""

    split: Split
    tuning: TuningResult
    scores: NDArray[np.float64]
    metrics: Metrics
    fit: FitResult | None


@dataclass(frozen=True)
class CrossValidationResult:
    recipe: Recipe
    dataset: Dataset
    plan: SplitPlan
    learners: list[Learner]
    fold_results: dict[str, list[FoldResult]]  # by learner name, in the order of the splits

    def get_fold_metrics(self, learner: Learner) -> list[Metrics]:
        return [fold.metrics for fold in self.fold_results[learner.name] if fold.metrics]

    def compute_mean_metrics(self, learner: Learner) -> Metrics:
        folds = self.get_fold_metrics(learner)
        return {name: float(np.mean([metrics[name] for metrics in folds])) for name in folds[0]}

    def get_first_repeat(self, learner: Learner) -> list[FoldResult]:
        return self.fold_results[learner.name][: self.plan.folds_per_repeat]

    def pool_scores(self, learner: Learner) -> tuple[Integers, NDArray[np.float64]]:
        """Return the test rows of all splits, concatenated, and their scores."""
        folds = self.fold_results[learner.name]
        return np.concatenate([fold.split.test for fold in folds]), np.concatenate([fold.scores for fold in folds])


def run_cross_validation(
    dataset: Dataset,
    recipe: Recipe,
    plan: SplitPlan,
    learners: list[Learner],
    keep_fit: Callable[[Learner, int], bool] = lambda _learner, _fold_index: False,
    *,
    threads: int,
    progress: bool,
) -> CrossValidationResult:
    """`keep_fit` selects, by learner and split index, the fitted estimators to return."""
    _check_fold_parameters(recipe, learners, len(plan.splits))
    is_tuned = any(count_trials(learner, recipe) for learner in learners)
    inner_plans = [plan_inner_splits(dataset, split.train, recipe) if is_tuned else [] for split in plan.splits]
    jobs = [
        Job(
            partial(_run_fold, learner, dataset, recipe, split, inner_splits, index, keep_fit(learner, index)),
            fit_count=count_trials(learner, recipe) * len(inner_splits) + 1,
            cell_count=learner.matrix.values.size,
        )
        for learner in learners
        for index, (split, inner_splits) in enumerate(zip(plan.splits, inner_plans, strict=True))
    ]
    with show_progress("Fitting", sum(job.fit_count for job in jobs), progress) as advance:
        results = iter(run_jobs(jobs, threads, advance))
    fold_results = {learner.name: [next(results) for _ in plan.splits] for learner in learners}
    return CrossValidationResult(recipe, dataset, plan, learners, fold_results)


def _run_fold(
    learner: Learner,
    dataset: Dataset,
    recipe: Recipe,
    split: Split,
    inner_splits: list[Split],
    fold_index: int,
    is_fit_kept: bool,
    threads: int,
    on_fit_done: Callable[[], None],
) -> FoldResult:
    fitter = Fitter(learner, dataset, recipe, threads, on_fit_done)
    tuning = tune_learner(fitter, inner_splits, fold_index)
    fit = fitter.fit_rows(split.train, tuning.parameters)
    scores, metrics = np.empty(0), {}
    if len(split.test):
        scores = fitter.score_rows(fit, split.test)
        metrics = compute_metrics(dataset.target[split.test], scores, tuning.threshold)
    return FoldResult(split, tuning, scores, metrics, fit if is_fit_kept else None)


def _check_fold_parameters(recipe: Recipe, learners: list[Learner], fold_count: int) -> None:
    for learner in learners:
        for name, values in learner.space.by_fold.items():
            if len(values) != fold_count:
                raise GenoscanError(
                    f"recipe {recipe.name}: algorithms.{learner.algorithm}.{name} has {len(values)} values in by_fold, "
                    f"but there are {fold_count} folds; give one for each"
                )
