"""Selects the features of a command, models and structures, and assigns each parameter to one of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from genoscan.core.errors import OptionError
from genoscan.core.finder import Finder
from genoscan.core.limits import Gap, MinLength, Score, Step, Window
from genoscan.core.paths import PathLike
from genoscan.core.scorer import Scorer, ScorerSource
from genoscan.core.validation import check_keywords, convert_argument, to_list
from genoscan.engine.run import RunOptions
from genoscan.structures.registry import FINDERS, parse_structure_names
from genoscan.tracks.segment_finder import SegmentFinder
from genoscan.tracks.segments import SegmentDirection, SegmentRule

ModelSelection = PathLike | ScorerSource | Sequence[PathLike | ScorerSource] | None
StructureSelection = str | Sequence[str] | None

_SCORER_PARAMETERS = {"window": Window, "step": Step}
_SEGMENT_PARAMETERS = {
    "threshold": Score,
    "min_length": MinLength,
    "max_gap": Gap,
    "direction": SegmentDirection,
}
_MODEL_PARAMETERS: dict[str, Any] = _SEGMENT_PARAMETERS | _SCORER_PARAMETERS
_STRUCTURE_PARAMETERS = {name: [field.name for field in fields(finder)] for name, finder in FINDERS.items()}
_FEATURE_PARAMETERS = list(
    dict.fromkeys([*_MODEL_PARAMETERS, *(name for names in _STRUCTURE_PARAMETERS.values() for name in names)])
)


@dataclass(frozen=True)
class Feature:
    """A structure, which has only a finder, or a model, whose finder returns its segments."""

    name: str
    parameters: Mapping[str, Any]  # with the defaults filled in, for the summary
    optional_finder: Finder | None  # None for a model without a threshold
    scorer: Scorer | None = None
    rule: SegmentRule | None = None
    path: PathLike | None = None  # the model's name or file, for `Run(inputs=...)`

    @property
    def finder(self) -> Finder:
        if self.optional_finder is None:
            raise OptionError(f"the model {self.name} has no default threshold for segments; give `threshold`")
        return self.optional_finder


def split_options(options: Mapping[str, Any], engine_options: Any = RunOptions) -> tuple[Any, dict[str, Any]]:
    """Split keyword arguments into the validated keys of the TypedDict `engine_options`, and features' parameters."""
    annotations = engine_options.__annotations__
    check_keywords(options, [*annotations, *_FEATURE_PARAMETERS])
    run_options = {
        name: convert_argument(name, value, annotations[name]) for name, value in options.items() if name in annotations
    }
    return run_options, {name: value for name, value in options.items() if name not in annotations}


def select_features(
    model: ModelSelection, structure: StructureSelection, parameters: Mapping[str, Any], allow_empty: bool = False
) -> list[Feature]:
    """Return the models, then the structures, each in the order given.

    A parameter's value is None for the default, a mapping from features' names to values, or a single value if exactly
    one of the selected features has that parameter.
    """
    check_keywords(parameters, _FEATURE_PARAMETERS)
    structure_names = parse_structure_names(structure)
    models = [_load_model(item) for item in dict.fromkeys(to_list(model))]
    names = [name for name, _, _ in models] + structure_names
    if not names and not allow_empty:
        raise OptionError("`structure` or `model` is required")
    for name in names:
        if names.count(name) > 1:
            raise OptionError(f"`model` gives a second feature the name {name!r}; run the two separately")
    accepted_parameters = {name: list(_MODEL_PARAMETERS) for name, _, _ in models}
    accepted_parameters |= {name: _STRUCTURE_PARAMETERS[name] for name in structure_names}
    names_by_path = {os.fspath(path): name for name, _, path in models if path is not None}
    values = _assign_parameters(parameters, accepted_parameters, names_by_path)
    features = [_create_model_feature(name, source, path, values[name]) for name, source, path in models]
    finders = [FINDERS[name](**values[name]) for name in structure_names]
    return features + [Feature(finder.name, asdict(finder), finder) for finder in finders]


def _load_model(model: PathLike | ScorerSource) -> tuple[str, ScorerSource, PathLike | None]:
    """Return the model's name as a feature, the model, and its path if it has one."""
    from genoscan.model.catalog import load_model  # not needed for structures alone

    source, path = (load_model(model), model) if isinstance(model, str | os.PathLike) else (model, None)
    return "_".join(source.scorer().spec.name.split()), source, path


def _assign_parameters(
    parameters: Mapping[str, Any], accepted_parameters: Mapping[str, list[str]], names_by_path: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Return the parameter values of each feature."""
    values: dict[str, dict[str, Any]] = {name: {} for name in accepted_parameters}
    for parameter, value in parameters.items():
        if value is None:
            continue
        candidates = [name for name, accepted in accepted_parameters.items() if parameter in accepted]
        alternatives = " or ".join(candidates)
        if not candidates:
            raise OptionError(f"`{parameter}` is not a parameter of {' or '.join(values) or 'a track'}; omit it")
        if not isinstance(value, Mapping) and len(candidates) > 1:
            example = f"{candidates[0]}={value}, or {{{candidates[0]!r}: {value!r}}} in Python"
            raise OptionError(f"`{parameter}` could be for {alternatives}; name the feature, as in {example}")
        for key, item in value.items() if isinstance(value, Mapping) else [(candidates[0], value)]:
            name = key if key in values else names_by_path.get(str(key))
            if name not in candidates:
                raise OptionError(f"`{parameter}` names {key!r}, but here it applies only to {alternatives}")
            if item is not None:
                values[name][parameter] = item
    return values


def _create_model_feature(name: str, source: ScorerSource, path: PathLike | None, values: Mapping[str, Any]) -> Feature:
    values = {key: convert_argument(key, value, _MODEL_PARAMETERS[key]) for key, value in values.items()}
    scorer = source.scorer(values.get("window"), values.get("step"))
    spec = scorer.spec
    parameters: dict[str, Any] = {"window": spec.window, "step": spec.step}
    segment_values = {key: value for key, value in values.items() if key in _SEGMENT_PARAMETERS}
    if not segment_values and spec.segment_threshold is None:
        return Feature(name, parameters, None, scorer, None, path)
    rule = SegmentRule.from_options(spec, **segment_values)
    parameters |= {"threshold": rule.threshold, "min_length": rule.min_length, "max_gap": rule.max_gap}
    parameters |= {"direction": rule.direction}
    return Feature(name, parameters, SegmentFinder(scorer, rule), scorer, rule, path)
