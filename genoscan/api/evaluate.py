"""`genoscan evaluate`: cross-validate a recipe."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from genoscan.core.limits import ThreadCount
from genoscan.core.paths import PathLike, TableSource
from genoscan.core.validation import validate_arguments
from genoscan.genome.reference import GenomePaths
from genoscan.training.algorithms import require_training_extra


@validate_arguments
def evaluate(
    table: TableSource,
    *,
    recipe: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    folds_column: str | None = None,
    genome: GenomePaths | None = None,
    aliases: PathLike | None = None,
    threads: ThreadCount | None = None,
    progress: bool = False,
) -> pa.Table:
    """Measure a recipe's algorithms and baselines on rows that none of them was fitted or tuned on.

    Parameters
    ----------
    table
        A file or data frame with the target column and `sequence`; with `genome`, `chrom` and either `pos` or `start`
        and `end` (0-based) replace `sequence`.
    recipe
        A shipped recipe's name, a TOML file, or its content as a dictionary.
    output
        The directory for `metrics.tsv` and `report.html`.
    folds_column
        A column that gives the outer folds, instead of the recipe's splits.
    genome
        The genome from which to read the rows' sequences.
    aliases
        A file of other names for the genome's contigs.
    threads
        The number of threads; by default the available CPUs.
    progress
        Whether to show a progress bar on a terminal.

    Returns
    -------
    pyarrow.Table
        The metrics, with a row for each algorithm and outer fold. `summary_of` gives their means.
    """
    require_training_extra()
    from genoscan.training.recipe import load_recipe
    from genoscan.training.workflows import evaluate_recipe, open_training_run, use_folds_column

    loaded_recipe = load_recipe(recipe)
    if folds_column is not None:
        loaded_recipe = use_folds_column(loaded_recipe, folds_column)
    with open_training_run(table, loaded_recipe, genome, aliases, threads, progress) as run:
        return evaluate_recipe(run, output)
