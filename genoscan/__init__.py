"""Whole-genome tracks of A-DNA propensity, non-B structures and nucleosome patterns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.version import __version__ as __version__

if TYPE_CHECKING:
    from genoscan.api.bench import bench as bench
    from genoscan.api.enrich import enrich as enrich
    from genoscan.api.evaluate import evaluate as evaluate
    from genoscan.api.find import find as find
    from genoscan.api.hub import hub as hub
    from genoscan.api.label import label as label
    from genoscan.api.models import models as models
    from genoscan.api.predict import predict as predict
    from genoscan.api.profile import profile as profile
    from genoscan.api.promoters import promoters as promoters
    from genoscan.api.scan import scan as scan
    from genoscan.api.scores import scores as scores
    from genoscan.api.train import train as train
    from genoscan.api.variants import variants as variants
    from genoscan.api.view import view as view
    from genoscan.core.summary import summary_of as summary_of
    from genoscan.features.counting import count_features as count_features
    from genoscan.model.catalog import load_model as load_model
    from genoscan.model.model import Model as Model

COMMANDS = (
    "scan",
    "predict",
    "find",
    "label",
    "train",
    "evaluate",
    "enrich",
    "profile",
    "promoters",
    "variants",
    "view",
    "hub",
    "models",
    "bench",
)

# Imported on first use: Numba, Dask and pyarrow would add most of a second to `--help`.
_LAZY_IMPORTS = {name: f"api.{name}" for name in (*COMMANDS, "scores")} | {
    "count_features": "features.counting",
    "load_model": "model.catalog",
    "Model": "model.model",
    "summary_of": "core.summary",
}

__all__ = ["GenoscanError", "OptionError"]
__all__ += list(_LAZY_IMPORTS)


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'genoscan' has no attribute {name!r}")
    return getattr(import_module(f"genoscan.{_LAZY_IMPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
