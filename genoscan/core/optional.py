"""Imports of the packages that belong to an extra."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from genoscan.core.errors import GenoscanError


def require_extra(extra: str, *modules: str) -> None:
    """Raise an error with the install command unless all of `modules` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise GenoscanError(
            f"this feature requires {', '.join(missing)}; "
            f"install the extra from genoscan's source directory: pip install '.[{extra}]'"
        )


def import_optional(module: str, extra: str) -> ModuleType:
    require_extra(extra, module)
    return import_module(module)
