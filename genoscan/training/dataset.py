"""A training table after curation: sequences, targets, and the columns that splits follow."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genoscan.core.arrays import Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.limits import MAX_WINDOW
from genoscan.core.paths import TableSource, describe_source
from genoscan.core.sequences import PackedSequences, pack_sequences
from genoscan.engine.run import Run
from genoscan.formats.table_reader import CHROM_COLUMNS, check_columns, find_column, get_string_column, read_table
from genoscan.genome.contig_names import UNKNOWN_CONTIG, normalize_contig_name
from genoscan.training.curation import curate_rows
from genoscan.training.genome_rows import fetch_rows
from genoscan.training.recipe import Recipe
from genoscan.training.targets import DEFAULT_CLASSES, ClassNames, parse_labels, parse_values

_LABEL_COMMAND_COLUMNS = {"pattern", "occupancy", "start", "end"}


@dataclass(frozen=True)
class Dataset:
    source: str
    sequences: PackedSequences
    target: NDArray[np.float64]
    strata: Integers  # the class; all 0 for a regression
    classes: ClassNames
    groups_column: str
    groups: NDArray[np.str_] | None
    folds: NDArray[np.str_] | None
    dropped: dict[str, int]
    is_centered: bool  # the target describes a sequence's center, and the flanks are only context

    def __len__(self) -> int:
        return len(self.target)

    @property
    def class_titles(self) -> ClassNames:
        return ("class 0", "class 1") if self.classes == DEFAULT_CLASSES else self.classes

    @cached_property
    def checksum(self) -> str:
        """Of the kept sequences and targets, so it does not depend on the table's file format."""
        digest = sha256()
        for array in (self.sequences.codes, self.sequences.offsets, self.target):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def load_dataset(table_source: TableSource, recipe: Recipe, run: Run | None = None) -> Dataset:
    """With a `run`, the sequences come from its genome; otherwise from the column `sequence`."""
    source, splits = describe_source(table_source, "training"), recipe.splits
    table = _read_training_table(table_source, recipe, has_genome=run is not None)
    columns = table.column_names
    target_column = recipe.target or ("target" if "target" in columns and "label" not in columns else "label")
    chrom_column = find_column(columns, CHROM_COLUMNS)
    groups_column = splits.groups or chrom_column or "chrom"
    is_grouped = splits.groups != "" and groups_column in columns
    check_columns(table, [target_column, groups_column] if is_grouped else [target_column], source)

    if recipe.is_regression:
        target, classes = parse_values(table, target_column, recipe.target_transform, source), DEFAULT_CLASSES
    else:
        target, classes = parse_labels(table, target_column, recipe.classes, source)
    exclusions: dict[str, NDArray[np.bool_]] = {}
    if run is None:
        sequences = pack_sequences(get_string_column(table, "sequence", source))
        if recipe.center_length is not None:
            sequences = _crop_centers(sequences, recipe.center_length, source)
        is_centered = set(columns) >= _LABEL_COMMAND_COLUMNS
    else:
        assert chrom_column is not None
        sequences, exclusions, is_centered = fetch_rows(run, table, chrom_column, recipe.center_length, source)

    groups = _parse_names(table, groups_column, source) if is_grouped else None
    if groups is not None and groups_column == chrom_column:
        groups = _merge_spellings(groups, lambda name: _identify_contig(name, run))
    exclusions |= _find_excluded_groups(groups, recipe, source)
    # A genomic repeat may have a different label at each locus.
    may_conflict = recipe.curation.conflicts == "first" or recipe.is_regression or chrom_column is not None
    kept, dropped = curate_rows(table, sequences, None if may_conflict else target, exclusions, recipe.curation, source)
    _check_usable_rows(target[kept], dropped, target_column, source)
    _check_lengths(sequences.lengths, kept, recipe.model_features.min_window, source)
    return Dataset(
        source=source,
        sequences=sequences if len(kept) == len(table) else sequences.take(kept),
        target=target[kept],
        strata=np.zeros(len(kept), np.int64) if recipe.is_regression else target[kept].astype(np.int64),
        classes=classes,
        groups_column=groups_column,
        groups=None if groups is None else groups[kept],
        folds=_parse_names(table, splits.column, source)[kept] if splits.column else None,
        dropped=dropped,
        is_centered=is_centered,
    )


def _read_training_table(table_source: TableSource, recipe: Recipe, has_genome: bool) -> pa.Table:
    named_columns = (recipe.target, recipe.splits.column, recipe.splits.groups, *recipe.curation.screen)
    required = [name for name in named_columns if name]
    return read_table(table_source, [CHROM_COLUMNS if has_genome else "sequence", *required], "training")


def _parse_names(table: pa.Table, column: str, source: str) -> NDArray[np.str_]:
    names = get_string_column(table, column, source).to_numpy().astype(str)
    if len(empty_rows := np.flatnonzero(names == "")):
        raise GenoscanError(f"{source}, row {empty_rows[0] + 1} below the header: {column} is empty; fill it in")
    return names


def _identify_contig(name: str, run: Run | None) -> Hashable:
    index = UNKNOWN_CONTIG if run is None else run.resolver.find_index(name)
    return normalize_contig_name(name) if index == UNKNOWN_CONTIG else index


def _merge_spellings(names: NDArray[np.str_], get_identity: Callable[[str], Hashable]) -> NDArray[np.str_]:
    """Give one name to rows that spell a chromosome differently (`chr1` and `1`), so that they form one group."""
    spellings, spelling_indexes = np.unique(names, return_inverse=True)
    identities = list(map(get_identity, spellings.tolist()))
    preferred_spellings = dict(zip(identities, spellings.tolist(), strict=True))
    return np.array([preferred_spellings[identity] for identity in identities], str)[spelling_indexes]


def _find_excluded_groups(groups: NDArray[np.str_] | None, recipe: Recipe, source: str) -> dict[str, NDArray[np.bool_]]:
    exclusions = {}
    for name in recipe.curation.exclude:
        if groups is None or name not in groups:
            raise GenoscanError(
                f"recipe {recipe.name}: curation.exclude names {name!r:.60}, but {source} has no such chromosome or "
                "group; change it in a copy of the recipe"
            )
        exclusions[f"on {name}, which the recipe excludes"] = groups == name
    return exclusions


def _crop_centers(sequences: PackedSequences, length: int, source: str) -> PackedSequences:
    rows = np.arange(len(sequences.lengths))
    _check_lengths(sequences.lengths, rows, length, source)
    if not len(rows):
        return sequences
    starts = sequences.offsets[:-1] + (sequences.lengths - length) // 2
    codes = np.lib.stride_tricks.sliding_window_view(sequences.codes, length)[starts]
    return PackedSequences(codes.ravel(), np.arange(len(rows) + 1) * length)


def _check_lengths(lengths: Integers, rows: Integers, min_length: int, source: str) -> None:
    invalid_rows = rows[(lengths[rows] < min_length) | (lengths[rows] > MAX_WINDOW)]
    if len(invalid_rows):
        row = invalid_rows[0]
        raise GenoscanError(
            f"{source}, row {row + 1} below the header: the sequence has {lengths[row]:,} bases, and the recipe "
            f"requires {min_length:,} to {MAX_WINDOW:,}; give sequences of such a length, or coordinates and `genome`"
        )


def _check_usable_rows(target: NDArray[np.float64], dropped: dict[str, int], column: str, source: str) -> None:
    if not len(target):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count)
        raise GenoscanError(f"{source} has no usable rows ({reasons or 'it is empty'}); add rows of DNA sequences")
    if not np.ptp(target):
        raise GenoscanError(f"{source}: {column} has the same value in every usable row; add rows that differ")
