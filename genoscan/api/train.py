"""`genoscan train`: fit a model that can be scanned."""

from collections.abc import Mapping
from typing import Any

from genoscan.core.limits import ThreadCount
from genoscan.core.paths import PathLike, TableSource
from genoscan.core.validation import validate_arguments
from genoscan.genome.reference import GenomePaths
from genoscan.model.model import Model
from genoscan.training.algorithms import require_training_extra


@validate_arguments
def train(
    table: TableSource,
    *,
    recipe: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    algorithm: str | None = None,
    genome: GenomePaths | None = None,
    aliases: PathLike | None = None,
    threads: ThreadCount | None = None,
    progress: bool = False,
) -> Model:
    """Fit a tree model by a recipe.

    With a single split, the model never sees the test rows. With folds, the procedure is cross-validated and then run
    on all rows.

    Parameters
    ----------
    table
        A file or data frame with the target column and `sequence`; with `genome`, `chrom` and either `pos` or `start`
        and `end` (0-based) replace `sequence`.
    recipe
        A shipped recipe's name, a TOML file, or its content as a dictionary.
    output
        The model file to write: `.json` or `.json.gz`.
    algorithm
        One of the recipe's tree algorithms; by default its first.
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
    Model
        Its `metrics` are the test results, and its `training` counts the used and the dropped rows.
    """
    require_training_extra()
    from genoscan.training.recipe import load_recipe
    from genoscan.training.workflows import open_training_run, train_model

    with open_training_run(table, load_recipe(recipe), genome, aliases, threads, progress) as run:
        return train_model(run, algorithm, output)
