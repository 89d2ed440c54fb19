"""An algorithm's parameters in a recipe: fixed, given for each fold, or searched."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from genoscan.core.limits import Score
from genoscan.model.forest.trees import MAX_TREES
from genoscan.training.algorithms import Parameters
from genoscan.training.recipe_schema import RecipeKeyError, Section, convert_section

TREE_COUNT_PARAMETERS = ("n_estimators", "num_iterations")


class Range(Section, frozen=True):
    low: int | Score
    high: int | Score
    log: bool = False
    step: int | Score | None = None

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError("low exceeds high")
        if self.log and (self.low <= 0 or self.step is not None):
            raise ValueError("log = true requires a positive low and no step")
        if self.step is not None and self.step <= 0:
            raise ValueError("step must be positive")

    @property
    def is_integer(self) -> bool:
        return all(isinstance(value, int) for value in (self.low, self.high, self.step or 1))


class _FoldValues(Section, frozen=True):
    by_fold: list[Any]


@dataclass(frozen=True)
class SearchSpace:
    fixed: Parameters = field(default_factory=dict)
    by_fold: dict[str, list[Any]] = field(default_factory=dict)
    searched: dict[str, Range | list[Any]] = field(default_factory=dict)

    def get_parameters(self, fold_index: int) -> Parameters:
        """Return the parameters that are not searched."""
        return self.fixed | {name: values[fold_index] for name, values in self.by_fold.items()}

    def sample_parameters(self, trial: Any) -> Parameters:
        """Return the searched parameters of one Optuna trial."""
        sampled = {}
        for name, domain in self.searched.items():
            if isinstance(domain, list):
                sampled[name] = trial.suggest_categorical(name, domain)
            elif domain.is_integer:
                sampled[name] = trial.suggest_int(name, domain.low, domain.high, step=domain.step or 1, log=domain.log)
            else:
                sampled[name] = trial.suggest_float(name, domain.low, domain.high, step=domain.step, log=domain.log)
        return sampled


def parse_search_space(entries: Mapping[str, Any], prefix: str) -> SearchSpace:
    space = SearchSpace()
    for name, entry in entries.items():
        key = prefix + name
        if isinstance(entry, Mapping) and "by_fold" in entry:
            values = space.by_fold[name] = convert_section(entry, _FoldValues, f"{key}.").by_fold
        elif isinstance(entry, Mapping):
            space.searched[name] = domain = convert_section(entry, Range, f"{key}.")
            values = [domain.high]
        elif isinstance(entry, list | tuple):
            values = space.searched[name] = list(entry)
        else:
            space.fixed[name] = entry
            values = [entry]
        if not values or not all(map(_is_scalar, values)):
            forms = "a value, [choices], {low = 1, high = 9} or {by_fold = [values]}"
            raise RecipeKeyError(f"{key} must be {forms}, not {entry!r:.60}")
        if name in TREE_COUNT_PARAMETERS and not all(type(value) is int and 0 < value <= MAX_TREES for value in values):
            raise RecipeKeyError(f"{key} must be an integer from 1 to {MAX_TREES:,}, not {entry!r:.60}")
    return space


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
