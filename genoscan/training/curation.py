"""Selects the rows of a training table to keep, and counts the others by reason."""

from collections.abc import Mapping
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.alphabet import decode_sequence
from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.sequences import PackedSequences
from genoscan.formats.table_reader import parse_float_column
from genoscan.training.outliers import compute_fences
from genoscan.training.recipe_schema import CurationSettings

_COMPLEMENT = bytes.maketrans(b"\0\1\2\3", b"\3\2\1\0")


def curate_rows(
    table: pa.Table,
    sequences: PackedSequences,
    labels: NDArray[np.float64] | None,
    exclusions: Mapping[str, NDArray[np.bool_]],
    settings: CurationSettings,
    source: str,
) -> tuple[Integers, dict[str, int]]:
    """Return the rows to keep, and the number dropped for each reason. A row counts under its first reason.

    `exclusions` are masks of rows to drop first, by reason. If `labels` are given, duplicates must agree in them.
    """
    is_kept = np.ones(len(table), bool)
    dropped: dict[str, int] = {}

    def drop_rows(reason: str, mask: NDArray[np.bool_]) -> None:
        dropped[reason] = int(np.count_nonzero(mask & is_kept))
        is_kept[mask] = False

    for reason, mask in exclusions.items():
        drop_rows(reason, mask)
    drop_rows("other letters than A, C, G, T", sequences.has_unknown)
    drop_rows(f"under {settings.min_length} bases", sequences.lengths < settings.min_length)
    # Before duplicates, so that a sequence measured twice keeps the row with typical conditions.
    is_screened = is_kept.copy()
    for column in settings.screen:
        values = parse_float_column(table, column, source, allow_empty=True)
        screened_values = values[is_screened & ~np.isnan(values)]
        low, high = compute_fences(screened_values) if len(screened_values) else (-np.inf, np.inf)
        drop_rows(f"{column} outside {low:.4g} to {high:.4g}", (values < low) | (values > high))
    first_rows, is_reversed = _find_first_occurrences(sequences, is_kept)
    if labels is not None:
        _check_labels_agree(sequences, labels, first_rows, source)
    is_duplicate = first_rows != np.arange(len(first_rows))
    drop_rows("duplicates", is_duplicate & ~is_reversed)
    drop_rows("reverse-complement duplicates", is_duplicate)
    return np.flatnonzero(is_kept), dropped


def _find_first_occurrences(
    sequences: PackedSequences, is_kept: NDArray[np.bool_]
) -> tuple[Integers, NDArray[np.bool_]]:
    """Return for each row the first kept row with its sequence on either strand, and whether on the other strand."""
    first_rows, is_canonical = np.arange(len(is_kept)), np.zeros(len(is_kept), bool)
    rows_by_digest: dict[bytes, int] = {}
    for row, (start, end) in enumerate(pairwise(sequences.offsets.tolist())):
        if is_kept[row]:
            forward = sequences.codes[start:end].tobytes()
            canonical = min(forward, forward[::-1].translate(_COMPLEMENT))
            is_canonical[row] = canonical == forward
            first_rows[row] = rows_by_digest.setdefault(blake2b(canonical, digest_size=16).digest(), row)
    return first_rows, is_canonical != is_canonical[first_rows]


def _check_labels_agree(
    sequences: PackedSequences, labels: NDArray[np.float64], first_rows: Integers, source: str
) -> None:
    conflicts = np.flatnonzero(labels != labels[first_rows])
    if len(conflicts):
        row = conflicts[0]
        sequence = decode_sequence(sequences.codes[sequences.offsets[row] : sequences.offsets[row + 1]])
        raise GenoscanError(
            f"{source}, rows {first_rows[row] + 1} and {row + 1} below the header: {sequence:.40} (on either strand) "
            'has both labels; remove the wrong row, or set curation.conflicts = "first" in the recipe'
        )
