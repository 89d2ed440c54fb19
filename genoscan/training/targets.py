"""The target column of a training table: two classes, or numbers."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.errors import GenoscanError
from genoscan.formats.table_reader import get_string_column, parse_float_column

ClassNames = tuple[str, str]

DEFAULT_CLASSES = ("0", "1")
_CONVENTIONAL_LABELS = {"0": 0, "1": 1, "false": 0, "true": 1, "b": 0, "a": 1}


def parse_values(table: pa.Table, column: str, transform: str, source: str) -> NDArray[np.float64]:
    values = parse_float_column(table, column, source)
    if transform == "none":
        return values
    if len(invalid_rows := np.flatnonzero(values <= 0)):
        raise GenoscanError(
            f"{source}, row {invalid_rows[0] + 1} below the header: {column} is {values[invalid_rows[0]]:g}, and "
            'target_transform = "log2" requires positive values; add a pseudocount to the column'
        )
    return np.log2(values)


def parse_labels(
    table: pa.Table, column: str, classes: ClassNames | None, source: str
) -> tuple[NDArray[np.float64], ClassNames]:
    """Return each row's class, 0 or 1, and the names of the two classes."""
    encoded = get_string_column(table, column, source).combine_chunks().dictionary_encode()
    spellings, spelling_indexes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    labels = list(map(_normalize_label, spellings))
    classes = classes or (("B", "A") if set(labels) == {"a", "b"} else None)
    class_indexes = _map_labels(set(labels), classes) if classes else _CONVENTIONAL_LABELS
    target = np.array([class_indexes.get(label, np.nan) for label in labels], np.float64)[spelling_indexes]
    if not len(invalid_rows := np.flatnonzero(np.isnan(target))):
        return target, classes or DEFAULT_CLASSES
    if classes is None and len(set(labels)) == 2 and all(labels):
        first, second = dict(zip(labels, spellings, strict=True)).values()
        raise GenoscanError(
            f"{source}: {column} has the values {first!r:.40} and {second!r:.40}, and either could be the positive "
            f'class; name them in the recipe, the positive class last: classes = ["{first:.40}", "{second:.40}"]'
        )
    row = invalid_rows[0]
    expected = f"{classes[0]!r} or {classes[1]!r} (the recipe's classes)" if classes else "0 or 1, or B or A"
    raise GenoscanError(
        f"{source}, row {row + 1} below the header: {column} is {spellings[spelling_indexes[row]]!r:.40}; "
        f'expected {expected}; for numbers, set task = "regression" in the recipe'
    )


def find_a_form_class(classes: ClassNames) -> int | None:
    """Return the index of the class whose name marks it as A (`A`, `A-DNA`, `form A`), or the other one as B."""
    forms = [set(re.findall(r"(?<!non-)\b[AB](?=\b|DNA|_|form)", name)) for name in classes]
    for index in (1, 0):
        if forms[index] == {"A"} or forms[1 - index] == {"B"}:
            return index
    return None


def _normalize_label(label: str) -> str:
    """Ignore letter case, and the decimals that spreadsheets add to an integer."""
    return re.sub(r"^(-?\d)[.,]0{1,2}$", r"\1", label.strip().lower())


def _map_labels(labels: set[str], classes: ClassNames) -> dict[str, int]:
    """Return the class of each valid label. A label that `classes` names is always that class."""
    named = {_normalize_label(name): index for index, name in enumerate(classes)}
    if labels >= set(named):
        return named
    conventional = dict(_CONVENTIONAL_LABELS)
    if find_a_form_class(classes) == 0:
        conventional |= {"a": 0, "b": 1}
    if any(named[label] != _CONVENTIONAL_LABELS[label] for label in labels & set(named) & {"0", "1", "false", "true"}):
        return named
    return conventional | named
