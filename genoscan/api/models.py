"""`models`: the list of shipped models, or everything that one model states."""

import inspect
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from genoscan.core.paths import PathLike
from genoscan.core.validation import validate_arguments
from genoscan.formats.arrow import to_arrow_array, to_string_array
from genoscan.model.catalog import get_rule_scorers, list_shipped_models, load_model
from genoscan.model.model import Model


@validate_arguments
def models(name: PathLike | None = None) -> pa.Table | dict[str, Any]:
    """List the shipped models, or describe one.

    Parameters
    ----------
    name : str or path, optional
        A shipped model's name, a model file or a k-mer table.

    Returns
    -------
    pyarrow.Table or dict
        Without `name`, the table `name, window, step, description`. Otherwise the model's settings, its predictor's
        `kind` and size, and its `checksum`.
    """
    if name is not None:
        return _describe_model(name)
    rows = [_describe_model(name) for name in (*list_shipped_models(), *get_rule_scorers())]
    columns = {}
    for key in "name", "window", "step", "description":
        cells = [row[key] for row in rows]
        columns[key] = to_arrow_array(np.array(cells)) if key in ("window", "step") else to_string_array(cells)
    return pa.table(columns)


def _describe_model(name: PathLike) -> dict[str, Any]:
    model = load_model(name)
    if not isinstance(model, Model):
        spec = model.scorer().spec
        return {"name": spec.name, "description": (inspect.getdoc(model) or "").partition("\n")[0]} | asdict(spec)
    predictor = model.predictor
    return model.get_settings() | {"kind": predictor.kind} | predictor.describe() | {"checksum": model.checksum}
