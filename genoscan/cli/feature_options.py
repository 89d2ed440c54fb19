"""The options that select features and set their parameters, generated from the finders' declarations."""

from collections import defaultdict
from dataclasses import Field, fields
from functools import partial
from typing import Any, get_args

import click

from genoscan.cli.options import Decorator
from genoscan.structures.registry import FINDERS

_CLICK_TYPES: dict[type, click.ParamType] = {int: click.INT, float: click.FLOAT}
_METAVARS = {click.INT: "N", click.FLOAT: "X"}

# Each parameter of a model, with its type, description and default.
_MODEL_PARAMETERS: dict[str, tuple[click.ParamType, str, str]] = {
    "threshold": (click.FLOAT, "Score that a window must reach", "the model's"),
    "min_length": (click.INT, "Minimum length of a segment or repeat", "the model's"),
    "max_gap": (click.INT, "Merge a model's windows that are at most this far apart", "0"),
    "direction": (
        click.Choice(["higher", "lower"]),
        "Whether a segment's windows lie above or below the threshold",
        "the model's",
    ),
    "window": (click.INT, "Bases in a window", "the model's"),
    "step": (click.INT, "Bases from one of a model's windows to the next", "the model's"),
}


def add_feature_options(*excluded: str) -> Decorator:
    """Return a decorator that adds --model, --structure and every feature parameter, except those in `excluded`.

    The command receives them in the form that `engine.features.select_features` takes.
    """
    options = _create_selection_options() | _create_parameter_options()

    def decorate(command: Any) -> Any:
        for name, option in reversed(options.items()):
            if name not in excluded:
                command = option(command)
        return command

    return decorate


def _create_selection_options() -> dict[str, Decorator]:
    structure_help = f"{', '.join(FINDERS)}, or all. Repeat it, or separate names with commas."
    model_help = "A shipped model (see `genoscan models`), a model file, or a `kmer, value` table. Repeatable."
    return {
        "structure": click.option("--structure", multiple=True, metavar="NAME", help=structure_help),
        "model": click.option("--model", multiple=True, metavar="NAME|FILE", help=model_help),
    }


def _create_parameter_options() -> dict[str, Decorator]:
    declarations: dict[str, dict[str, Field]] = defaultdict(dict, {name: {} for name in _MODEL_PARAMETERS})
    for structure, finder in FINDERS.items():
        for field in fields(finder):
            declarations[field.name][structure] = field
    return {name: _create_parameter_option(name, by_structure) for name, by_structure in declarations.items()}


def _create_parameter_option(name: str, declarations: dict[str, Field]) -> Decorator:
    defaults = [f"{structure}={field.default:g}" for structure, field in declarations.items()]
    if name in _MODEL_PARAMETERS:
        value_type, description, model_default = _MODEL_PARAMETERS[name]
        defaults.insert(0, model_default)
    else:
        python_type, metadata = get_args(next(iter(declarations.values())).type)
        value_type, description = _CLICK_TYPES[python_type], metadata.description
    value_metavar = "|".join(value_type.choices) if isinstance(value_type, click.Choice) else _METAVARS[value_type]
    return click.option(
        "--" + name.replace("_", "-"),
        multiple=True,
        metavar=f"[FEATURE=]{value_metavar}",
        callback=partial(_parse_assignments, value_type),
        help=f"{description}.  [default: {', '.join(defaults)}]",
    )


def _parse_assignments(
    value_type: click.ParamType, context: click.Context, option: click.Parameter, arguments: tuple[str, ...]
) -> Any:
    """Return None, one value, or a dictionary from features' names to values. A later value overrides an earlier."""
    assignments = (argument.rpartition("=") for argument in arguments)
    values = {feature: value_type(text, option, context) for feature, _, text in assignments}
    if "" in values and len(values) > 1:
        raise click.BadParameter("give one value, or FEATURE=VALUE for each feature")
    return values.get("", values or None)
