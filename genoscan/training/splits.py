"""Divides rows into training and test sets. Rows of one group (a chromosome, by default) always stay together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedShuffleSplit,
)

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.training.dataset import Dataset
from genoscan.training.recipe import Recipe
from genoscan.training.recipe_schema import MAX_FOLDS

GROUP_SAMPLE_COUNT = 200
MIN_TRAINING_ROWS = 3  # of each class
MIN_TEST_ROWS = 2


class Split(NamedTuple):
    name: str
    train: Integers
    test: Integers


class SplitPlan(NamedTuple):
    description: str
    splits: list[Split]
    folds_per_repeat: int


def plan_outer_splits(dataset: Dataset, recipe: Recipe) -> SplitPlan:
    """Return the splits on which a model is evaluated."""
    settings, rows = recipe.splits, np.arange(len(dataset))
    grouping_note = "" if dataset.groups is None else f", each {dataset.groups_column} kept whole"
    if settings.held_out:
        split = _split_named_groups(dataset, rows, recipe, "held_out")
        plan = SplitPlan(f"{', '.join(settings.held_out)} held out", [split], 1)
    elif dataset.folds is not None:
        splits = _split_by_column(dataset, dataset.folds)
        groups = dataset.groups
        divides_groups = groups is not None and any(
            np.isin(groups[test], groups[train]).any() for _, train, test in splits
        )
        leak_note = f", which do not keep each {dataset.groups_column} whole" if divides_groups else ""
        plan = SplitPlan(f"the {len(splits)} folds of column {settings.column}{leak_note}", splits, len(splits))
    elif settings.test_fraction:
        split = Split("1", *_split_once(dataset, settings.test_fraction, recipe.seed))
        plan = SplitPlan(f"one split, {len(split.test) / len(rows):.0%} of rows for testing{grouping_note}", [split], 1)
    else:
        splits = _split_into_folds(dataset, rows, settings.folds, settings.repeats, recipe.seed)
        repeat_prefix = f"{settings.repeats} x " if settings.repeats > 1 else ""
        plan = SplitPlan(f"{repeat_prefix}{settings.folds} folds{grouping_note}", splits, settings.folds)
    _check_sizes(dataset, plan.splits, "fold")
    return plan


def add_final_split(plan: SplitPlan, row_count: int) -> SplitPlan:
    """The last split gives the model to save: the only split, or after folds an extra one that trains on all rows."""
    rows = np.arange(row_count)
    return plan if len(plan.splits) == 1 else plan._replace(splits=[*plan.splits, Split("all", rows, rows[:0])])


def plan_inner_splits(dataset: Dataset, rows: Integers, recipe: Recipe) -> list[Split]:
    """Return the splits of the training `rows` on which parameters and the threshold are chosen."""
    if recipe.splits.validation:
        splits = [_split_named_groups(dataset, rows, recipe, "validation")]
    else:
        splits = _split_into_folds(dataset, rows, recipe.splits.inner_folds, recipe.splits.inner_repeats, recipe.seed)
    _check_sizes(dataset, splits, "inner fold")
    return splits


def _split_named_groups(dataset: Dataset, rows: Integers, recipe: Recipe, key: str) -> Split:
    names = getattr(recipe.splits, key)
    present = [] if dataset.groups is None else np.unique(dataset.groups[rows]).tolist()
    missing = [name for name in names if name not in present]
    if missing or dataset.groups is None:
        raise GenoscanError(
            f"recipe {recipe.name}: splits.{key} names {', '.join(missing)}, but column {dataset.groups_column} of "
            f"{dataset.source} has {', '.join(present) or 'nothing':.200}; change it in a copy of the recipe"
        )
    is_named = np.isin(dataset.groups[rows], names)
    return Split("1", rows[~is_named], rows[is_named])


def _split_by_column(dataset: Dataset, folds: NDArray[np.str_]) -> list[Split]:
    names = sorted(np.unique(folds).tolist(), key=lambda name: (len(name), name))  # 2 before 10
    if not 2 <= len(names) <= MAX_FOLDS:
        raise GenoscanError(f"{dataset.source} gives {len(names):,} folds; the column must name 2 to {MAX_FOLDS}")
    return [Split(name, np.flatnonzero(folds != name), np.flatnonzero(folds == name)) for name in names]


def _split_once(dataset: Dataset, test_fraction: float, seed: int) -> tuple[Integers, Integers]:
    rows = np.arange(len(dataset))
    if dataset.groups is None:
        _check_splittable(dataset, rows, int(np.ceil(1 / min(test_fraction, 1 - test_fraction))))
        splitter = StratifiedShuffleSplit(1, test_size=test_fraction, random_state=seed)
        train, test = next(splitter.split(rows, dataset.strata))
        return np.sort(train), np.sort(test)
    _check_splittable(dataset, rows, 2)
    # Groups differ in size, so take the sample that is closest to `test_fraction` of the rows. No label is used.
    _, group_of_row, sizes = np.unique(dataset.groups, return_inverse=True, return_counts=True)
    test_group_count = int(np.clip(round(test_fraction * len(sizes)), 1, len(sizes) - 1))
    sampler = GroupShuffleSplit(GROUP_SAMPLE_COUNT, test_size=test_group_count, random_state=seed)
    samples = (test for _, test in sampler.split(sizes, groups=range(len(sizes))))
    test_groups = min(samples, key=lambda test: abs(sizes[test].sum() - test_fraction * len(rows)))
    is_tested = np.isin(group_of_row, test_groups)
    return rows[~is_tested], rows[is_tested]


def _split_into_folds(dataset: Dataset, rows: Integers, fold_count: int, repeats: int, seed: int) -> list[Split]:
    _check_splittable(dataset, rows, fold_count)
    strata = dataset.strata[rows]
    if dataset.groups is None:
        folds = list(
            RepeatedStratifiedKFold(n_splits=fold_count, n_repeats=repeats, random_state=seed).split(rows, strata)
        )
    else:
        # The stratified splitter is deterministic, so further repeats assign the groups at random.
        splitters = [StratifiedGroupKFold(fold_count)]
        splitters += [GroupKFold(fold_count, shuffle=True, random_state=seed + repeat) for repeat in range(1, repeats)]
        folds = [fold for splitter in splitters for fold in splitter.split(rows, strata, dataset.groups[rows])]
    return [Split(str(index), rows[train], rows[test]) for index, (train, test) in enumerate(folds, 1)]


def _check_splittable(dataset: Dataset, rows: Integers, folds: int) -> None:
    min_class_size = np.bincount(dataset.strata[rows]).min()
    if min_class_size < folds:
        raise GenoscanError(
            f"{dataset.source} has too few rows: the smallest class has {min_class_size} for {folds} folds; "
            "add rows or use fewer folds"
        )
    if dataset.groups is not None and (groups := len(np.unique(dataset.groups[rows]))) < folds:
        raise GenoscanError(
            f"{dataset.source} leaves {groups} chromosomes or groups to split into {folds} folds, and each stays "
            "whole because neighboring rows leak; use fewer folds, or set splits.groups to a finer column"
        )


def _check_sizes(dataset: Dataset, splits: list[Split], kind: str) -> None:
    class_count = dataset.strata.max() + 1
    for split in splits:
        train, test = (np.bincount(dataset.strata[rows], minlength=class_count) for rows in (split.train, split.test))
        if train.min() < MIN_TRAINING_ROWS or test.min() < 1 or test.sum() < MIN_TEST_ROWS:
            raise GenoscanError(
                f"{dataset.source} has too few rows: {kind} {split.name} would train on {' + '.join(map(str, train))} "
                f"and test on {' + '.join(map(str, test))} (by class); add rows or use fewer folds"
            )
