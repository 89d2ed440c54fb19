"""`predict`: a model's score, or a structure's best site, for each of some sequences or sites."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from genoscan.analysis.prediction.model_scores import ModelScores
from genoscan.analysis.prediction.structure_scores import StructureScores
from genoscan.analysis.prediction.tasks import (
    ColumnBuilder,
    InputInspector,
    predict_sequences,
    predict_sites,
    split_sequences,
    to_span_intervals,
)
from genoscan.core.errors import OptionError
from genoscan.core.paths import PathLike, TableSource, describe_source, is_path
from genoscan.core.scorer import ScorerSource
from genoscan.core.summary import Summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.features import StructureSelection, select_features, split_options
from genoscan.engine.interval_job import apply_to_task
from genoscan.engine.run import EngineOptions, Run
from genoscan.engine.table_job import TableOutput
from genoscan.formats.sequence_reader import parse_sequences, read_sequences
from genoscan.formats.spool import spool_tables
from genoscan.genome.reference import GenomePaths
from genoscan.model.catalog import load_model

_DEFAULT_CHUNK_SIZE = 1 << 21


class ModelResults(msgspec.Struct):
    model: dict[str, str | None]
    sequences: int
    scored_whole: int = 0
    scored_by_windows: int = 0
    unscored_for_length: int = 0
    unscored_for_letters: int = 0


class StructureResults(msgspec.Struct):
    sequences: int
    sequences_with_site: dict[str, int]
    unscored_for_length: int


@validate_arguments
def predict(
    sequences: "str | Mapping[str, str] | Iterable[str] | None" = None,
    output: PathLike | None = None,
    *,
    input: TableSource | None = None,
    genome: GenomePaths | None = None,
    sites: TableSource | None = None,
    model: PathLike | ScorerSource | None = None,
    structure: StructureSelection = None,
    explain: bool = False,
    **options: Any,
) -> Summary | pa.Table:
    """Score separate sequences, or sites of a genome.

    Parameters
    ----------
    sequences
        A sequence, a list or column of them, a dictionary of them by name, or a data frame as for `input`.
    output
        A .tsv, .csv or .parquet file.
    input
        Instead of `sequences`: FASTA, a table with a column `sequence`, or a file with one sequence a line.
    genome
        The genome that `sites` lie on.
    sites
        Instead of `sequences`: intervals to score.
    model
        A name, a file or a `Model`; by default `a-form`.
    structure
        Instead of `model`: one or more structures to search each sequence for.
    explain
        Add each feature's SHAP value, the base value and the margin.
    **options
        The structures' parameters, and the options that all commands share.

    Returns
    -------
    dict or pyarrow.Table
        The summary; without `output`, the table.
    """
    engine_options, parameters = split_options(options, EngineOptions)
    has_genome = genome is not None and bool(len(to_list(genome)))
    if sum(source is not None for source in (sequences, input, sites)) != 1 or has_genome != (sites is not None):
        raise OptionError("give one of these: `sequences`, `input`, or `genome` with `sites`")
    if hasattr(sequences, "columns"):
        sequences, input = None, sequences
    builder = _create_builder(model, structure, parameters, explain, sites is not None)
    with Run(() if genome is None else genome, inputs=[input, sites, model], **engine_options) as run:
        table_output = TableOutput(run, output)
        if sites is not None:
            inspector = InputInspector(builder, describe_source(sites, "sites"))
            with spool_tables(inspector.inspect_sites(run.stream_intervals(sites, "sites"))) as tables:
                tasks = run.map_intervals.generate_tasks(
                    map(to_span_intervals, tables), builder.flank, builder.row_cost
                )
                job = partial(apply_to_task, partial(predict_sites, builder))
                counters = table_output.write_rows("Scoring", job, tasks)
        else:
            inspector = InputInspector(builder, "`sequences`" if input is None else describe_source(input, "input"))
            source = parse_sequences(() if sequences is None else sequences) if input is None else read_sequences(input)
            with spool_tables(inspector.inspect_sequences(source)) as tables:
                batches = split_sequences(
                    tables, builder.row_cost, engine_options.get("chunk_size") or _DEFAULT_CHUNK_SIZE
                )
                counters = table_output.write_rows("Scoring", partial(predict_sequences, builder), batches)
        provenance = run.describe_provenance("predict", {"explain": explain})
        summary = run.write_summary(provenance, _summarize_results(builder, inspector.row_count, counters))
    return table_output.get_result(summary)


def _create_builder(
    model: PathLike | ScorerSource | None,
    structure: StructureSelection,
    parameters: dict[str, Any],
    explain: bool,
    is_for_sites: bool,
) -> ColumnBuilder:
    if to_list(structure):
        if model is not None or explain:
            raise OptionError(f"`structure` cannot be combined with `{'explain' if explain else 'model'}`")
        return StructureScores([feature.finder for feature in select_features(None, structure, parameters)])
    if given_names := [name for name, value in parameters.items() if value is not None]:
        raise OptionError(f"`{given_names[0]}` applies only with `structure`")
    model = "a-form" if model is None else model
    return ModelScores(load_model(model) if is_path(model) else model, explain, is_for_sites)  # type: ignore[arg-type]


def _summarize_results(builder: ColumnBuilder, row_count: int, counters: Counter) -> ModelResults | StructureResults:
    if isinstance(builder, ModelScores):
        return ModelResults(builder.describe_model(), row_count, **counters)
    site_counts = {finder.name: counters[finder.name] for finder in builder.finders}
    return StructureResults(row_count, site_counts, counters["unscored_for_length"])
