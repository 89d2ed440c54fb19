"""Finds a model by its name or its file."""

import os
from pathlib import Path

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, TableSource, get_format_suffix, is_path
from genoscan.core.scorer import Scorer, ScorerSource
from genoscan.core.validation import validate_arguments
from genoscan.model.model import Model

_PACKAGE = Path(__file__).parents[1]
SHIPPED_DIRECTORY = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "models"

_TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".parquet")


def list_shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED_DIRECTORY.glob("*.json"))


def get_rule_scorers() -> dict[str, ScorerSource]:
    """Return the scorers that follow a published rule, and so have no model file."""
    from genoscan.structures.registry import SCORERS

    return SCORERS


@validate_arguments
def load_model(name_or_path: TableSource) -> ScorerSource:
    """Load a model.

    Parameters
    ----------
    name_or_path : str, path or data frame
        A shipped model's name, a model file, or a table with the columns `kmer` and `value`.

    Returns
    -------
    Model
        For `z-hunt` and `g4hunter`, a rule-based scorer, which has no `predict` method.
    """
    if not is_path(name_or_path):
        return Model.from_table(name_or_path)
    name = os.fspath(name_or_path)
    if name in list_shipped_models():
        return Model.load(SHIPPED_DIRECTORY / f"{name}.json")
    if get_format_suffix(name) in _TABLE_SUFFIXES:
        return Model.from_table(name)
    if get_format_suffix(name) != ".json":
        if name in get_rule_scorers():
            return get_rule_scorers()[name]
        if not os.path.exists(name):  # noqa: PTH110 (pathlib's raises on a name that is too long)
            names = ", ".join([*list_shipped_models(), *get_rule_scorers()])
            raise GenoscanError(f"there is no model or file {name!r}; name a model file, or one of {names}")
    return Model.load(name)


def create_scorer(model: PathLike | ScorerSource, window: int | None = None, step: int | None = None) -> Scorer:
    return (model if isinstance(model, ScorerSource) else load_model(model)).scorer(window, step)
