"""A recipe: the TOML file that states what to learn, from which features, and how to measure it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, open_input
from genoscan.features.feature_set import FeatureSet
from genoscan.model.catalog import SHIPPED_DIRECTORY
from genoscan.training.algorithms import ALGORITHMS
from genoscan.training.metrics import CLASSIFICATION_OBJECTIVES, REGRESSION_OBJECTIVES
from genoscan.training.recipe_schema import (
    RecipeDocument,
    RecipeKeyError,
    RecipeSettings,
    SearchSettings,
    SplitSettings,
    check_keys,
    convert_section,
    create_unknown_key_error,
)
from genoscan.training.search_space import SearchSpace, parse_search_space

MAX_RECIPE_BYTES = 1 << 20

_CLASSIFICATION_KEYS = ("threshold", "balance", "classes")
_REGRESSION_KEYS = ("target_transform", "linear_term")
_EXCLUSIVE_SPLIT_KEYS = (("folds", "column", "test_share", "held_out"), ("inner_folds", "validation"))


class Recipe(RecipeSettings, frozen=True, kw_only=True):
    name: str
    path: Path | None
    features: FeatureSet  # those of the algorithms
    linear_features: FeatureSet | None  # those of the linear term
    algorithms: dict[str, SearchSpace]

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def exportable_algorithms(self) -> list[str]:
        return [name for name in self.algorithms if ALGORITHMS[name].is_exportable]

    @property
    def model_features(self) -> FeatureSet:
        """The algorithms' blocks, then those that only the linear term has."""
        linear_blocks = self.linear_features.blocks if self.linear_features else ()
        return FeatureSet(tuple(dict.fromkeys(self.features.blocks + linear_blocks)))


def load_recipe(recipe: PathLike | Mapping[str, Any]) -> Recipe:
    """Load a shipped recipe by its name, a TOML file, or a dictionary with the same content."""
    if isinstance(recipe, Mapping):
        source, path, entries = "custom", None, recipe
    else:
        source, path = str(recipe), _find_recipe(recipe)
        entries = _read_toml(path, source)
    try:
        return _parse_recipe(entries, path)
    except RecipeKeyError as error:
        raise GenoscanError(f"recipe {source}: {error}") from error


def normalize_column_name(name: str | None) -> str | None:
    return name and name.strip().lower()


def _find_recipe(recipe: PathLike) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED_DIRECTORY.glob("*.toml"))}
    path = shipped.get(recipe, Path(recipe)) if isinstance(recipe, str) else Path(recipe)
    if not path.exists():
        raise GenoscanError(f"there is no recipe {recipe}; name a TOML file or one of {', '.join(shipped)}")
    return path


def _read_toml(path: Path, source: str) -> dict[str, Any]:
    with open_input(path) as stream:
        content = stream.read(MAX_RECIPE_BYTES + 1)
    if len(content) > MAX_RECIPE_BYTES:
        raise GenoscanError(f"recipe {source} exceeds {MAX_RECIPE_BYTES:,} bytes; name a TOML recipe")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise GenoscanError(f"recipe {source} is not valid TOML in UTF-8: {error}") from error


def _parse_recipe(entries: Mapping[str, Any], path: Path | None) -> Recipe:
    document = convert_section(entries, RecipeDocument)
    is_regression = document.task == "regression"
    for key in _CLASSIFICATION_KEYS if is_regression else _REGRESSION_KEYS:
        if key in entries:
            raise RecipeKeyError(f"{key} does not apply to a {document.task}; remove it")
    if document.classes and len({name.strip().lower() for name in document.classes}) < 2:
        raise RecipeKeyError(f"classes = {list(document.classes)!r:.60} is invalid: the two names must differ")
    features, linear_features = _parse_features(document.features, "features"), None
    if document.linear_term:
        linear_features = _parse_features(document.linear_term.features or features, "linear_term.features")
    screened_columns = tuple(name.strip().lower() for name in document.curation.screen)
    parsed: dict[str, Any] = {
        "features": features,
        "linear_features": linear_features,
        "target": normalize_column_name(document.target),
        "baselines": tuple(dict.fromkeys(document.baselines)),
        "curation": replace(document.curation, screen=screened_columns),
        "splits": _parse_splits(document.splits, entries.get("splits", {})),
        "search": _resolve_objective(document.search, is_regression),
        "algorithms": _parse_algorithms(document.algorithms, document.task),
    }
    recipe = Recipe(name=path.stem if path else "custom", path=path, **asdict(document) | parsed)
    _check_ranges(recipe)
    return recipe


def _parse_features(description: Any, key: str) -> FeatureSet:
    try:
        return FeatureSet.parse(description)
    except GenoscanError as error:
        raise RecipeKeyError(f"{key} is invalid: {error}") from error


def _parse_splits(splits: SplitSettings, entries: Mapping[str, Any]) -> SplitSettings:
    for exclusive_keys in _EXCLUSIVE_SPLIT_KEYS:
        given_keys = [key for key in exclusive_keys if key in entries]
        if len(given_keys) > 1:
            raise RecipeKeyError(f"splits.{given_keys[0]} and {given_keys[1]} are mutually exclusive; keep one")
    if splits.repeats > 1 and (splits.column or splits.test_fraction or splits.held_out):
        raise RecipeKeyError(f"splits.repeats = {splits.repeats} applies only to folds; remove it")
    if common_groups := set(splits.held_out) & set(splits.validation):
        raise RecipeKeyError(f"splits.validation names {min(common_groups)}, which is held out; choose another")
    return replace(splits, column=normalize_column_name(splits.column), groups=normalize_column_name(splits.groups))


def _resolve_objective(search: SearchSettings, is_regression: bool) -> SearchSettings:
    objectives = list(REGRESSION_OBJECTIVES if is_regression else CLASSIFICATION_OBJECTIVES)
    if search.objective not in (None, *objectives):
        raise RecipeKeyError(f"search.objective must be one of {', '.join(objectives)}, not {search.objective!r:.60}")
    return replace(search, objective=search.objective or objectives[0])


def _parse_algorithms(tables: dict[str, Any], task: str) -> dict[str, SearchSpace]:
    if not tables:
        raise RecipeKeyError("algorithms is missing; add a table such as [algorithms.lightgbm]")
    check_keys(tables, ALGORITHMS, "algorithms.")
    spaces = {}
    for name, parameters in tables.items():
        algorithm, prefix = ALGORITHMS[name], f"algorithms.{name}."
        if task not in algorithm.factories:
            raise RecipeKeyError(f"algorithms.{name} does not support {task}; remove it")
        if not isinstance(parameters, Mapping):
            raise RecipeKeyError(f"algorithms.{name} must be a table of parameters, not {parameters!r:.60}")
        # The boosting libraries would ignore a misspelled parameter.
        known = algorithm.factories[task]().get_params()
        for parameter in parameters:
            if parameter not in known and not algorithm.has_extra_parameter(parameter):
                raise create_unknown_key_error(parameter, known, prefix)
        spaces[name] = parse_search_space(parameters, prefix)
    return spaces


def _check_ranges(recipe: Recipe) -> None:
    min_window = recipe.model_features.min_window
    if recipe.center_length is not None and recipe.center_length < min_window:
        raise RecipeKeyError(f"centre = {recipe.center_length} is invalid: the features require {min_window:,} bases")
    for key in ("window_range", "score_range"):
        bounds = getattr(recipe.model, key)
        if bounds and bounds[0] > bounds[1]:
            raise RecipeKeyError(f"model.{key} must be [minimum, maximum], not {list(bounds)}")
