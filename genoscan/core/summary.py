"""A run's summary: a typed record inside, and a dictionary to callers and in a table's metadata."""

import json
import os
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from genoscan.core.errors import OptionError

if TYPE_CHECKING:
    import pyarrow as pa

Summary = dict[str, Any]

METADATA_KEY = b"genoscan"


def to_summary(record: object) -> Summary:
    """Convert a Struct or dataclass to built-in types. Fields that are `msgspec.UNSET` are omitted."""
    return msgspec.to_builtins(record, enc_hook=_to_builtin)


def _to_builtin(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def to_json(summary: Summary) -> bytes:
    return (json.dumps(summary, indent=2, default=_to_builtin) + "\n").encode()


def attach_summary(table: "pa.Table", summary: Summary) -> "pa.Table":
    return table.replace_schema_metadata({METADATA_KEY: to_json(summary)})


def summary_of(table: "pa.Table") -> Summary:
    """Return the summary of the run that made a table.

    Parameters
    ----------
    table
        An Arrow table that a genoscan function returned.

    Returns
    -------
    dict
        The summary.
    """
    metadata = getattr(getattr(table, "schema", None), "metadata", None) or {}
    if METADATA_KEY not in metadata:
        raise OptionError(f"`table` must be a table that a genoscan function returned, not this {type(table).__name__}")
    return json.loads(metadata[METADATA_KEY])
