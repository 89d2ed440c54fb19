"""The steps of `train` and `evaluate`, from a table and a recipe to their outputs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from genoscan.core.errors import OptionError
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, TableSource, is_path, wrap_write_errors
from genoscan.core.progress import log_step
from genoscan.core.summary import attach_summary, to_summary
from genoscan.engine.executor import LocalExecutor
from genoscan.engine.run import Run
from genoscan.formats.text import compress_for_path
from genoscan.formats.writer import open_writer, write_table
from genoscan.genome.contig_names import InputReport
from genoscan.genome.reference import GenomePaths
from genoscan.model.model import Model
from genoscan.training.cross_validation import run_cross_validation
from genoscan.training.dataset import Dataset, load_dataset
from genoscan.training.export import build_metadata, export_model, select_exported_algorithm
from genoscan.training.learners import Learner, create_baselines, create_learners
from genoscan.training.metrics import Metrics
from genoscan.training.recipe import Recipe, normalize_column_name
from genoscan.training.splits import add_final_split, plan_outer_splits


class EvaluationSummary(msgspec.Struct):
    recipe: str
    rows: int
    dropped: dict[str, int]
    checksum: str
    splits: str
    metrics: dict[str, Metrics]  # means over the folds, by learner name
    classes: tuple[str, str] | msgspec.UnsetType
    inputs: dict[str, InputReport]


@dataclass(frozen=True)
class TrainingRun:
    table: TableSource
    recipe: Recipe
    genome_run: Run | None
    outputs: OutputFiles
    threads: int
    progress: bool

    def load_dataset(self) -> Dataset:
        with log_step("Loading the table"):
            return load_dataset(self.table, self.recipe, self.genome_run)

    @property
    def input_reports(self) -> dict[str, InputReport]:
        return {} if self.genome_run is None else dict(self.genome_run.resolver.reports)


@contextmanager
def open_training_run(
    table: TableSource,
    recipe: Recipe,
    genome: GenomePaths | None,
    aliases: PathLike | None,
    threads: int | None,
    progress: bool,
) -> Iterator[TrainingRun]:
    inputs = [source for source in (table, recipe.path) if is_path(source)]
    if genome is not None:
        with Run(genome, inputs=inputs, aliases=aliases, threads=threads, progress=progress) as run:
            yield TrainingRun(table, recipe, run, run.outputs, run.executor.thread_count, progress)
    elif aliases is not None:
        raise OptionError("`aliases` requires `genome`")
    else:
        with OutputFiles(inputs) as outputs:
            yield TrainingRun(table, recipe, None, outputs, LocalExecutor(threads).thread_count, progress)


def use_folds_column(recipe: Recipe, column: str) -> Recipe:
    splits = msgspec.structs.replace(recipe.splits, column=normalize_column_name(column), held_out=())
    return msgspec.structs.replace(recipe, splits=splits)


def train_model(run: TrainingRun, algorithm: str | None, output: PathLike | None) -> Model:
    recipe = run.recipe
    algorithm = select_exported_algorithm(recipe, algorithm)
    stream = None if output is None else run.outputs.open(output)
    dataset = run.load_dataset()
    plan = add_final_split(plan_outer_splits(dataset, recipe), len(dataset))
    metadata = build_metadata(recipe, dataset, plan.splits[-1].train)
    [learner] = create_learners(dataset, recipe, [algorithm])

    def is_final_fit(_learner: Learner, fold_index: int) -> bool:
        return fold_index == len(plan.splits) - 1

    result = run_cross_validation(
        dataset, recipe, plan, [learner], is_final_fit, threads=run.threads, progress=run.progress
    )
    final_fold = result.fold_results[algorithm][-1]
    assert final_fold.fit is not None
    metadata["training"] |= {"algorithm": algorithm, "parameters": final_fold.tuning.parameters, "seed": recipe.seed}
    if reports := run.input_reports:  # by file name, since a model file is shared
        metadata["training"]["inputs"] = to_summary({Path(source).name: reports[source] for source in reports})
    metrics: dict[str, Any] = {"splits": plan.description}
    metrics |= {name: round(value, 4) for name, value in result.compute_mean_metrics(learner).items()}
    model = export_model(final_fold.fit, recipe, threshold=final_fold.tuning.threshold, metrics=metrics, **metadata)
    if stream is not None and output is not None:
        with wrap_write_errors(output):
            stream.write(compress_for_path(model.to_json(), output))
    return model


def evaluate_recipe(run: TrainingRun, output: PathLike | None) -> pa.Table:
    recipe = run.recipe
    if output is not None:
        output_directory = run.outputs.make_directory(output)
        metrics_writer = open_writer(run.outputs, output_directory / "metrics.tsv")
        report_stream = run.outputs.open(output_directory / "report.html")
    dataset = run.load_dataset()
    plan = plan_outer_splits(dataset, recipe)
    learners = create_learners(dataset, recipe, list(recipe.algorithms))
    learners += create_baselines(dataset, recipe, learners[0])
    explained_algorithms = [] if output is None else recipe.exportable_algorithms[:1]

    def is_explained(learner: Learner, fold_index: int) -> bool:
        return learner.name in explained_algorithms and fold_index < plan.folds_per_repeat

    result = run_cross_validation(
        dataset, recipe, plan, learners, is_explained, threads=run.threads, progress=run.progress
    )
    metrics = pa.Table.from_pylist(
        [
            {"algorithm": name, "fold": fold.split.name} | fold.metrics
            for name, folds in result.fold_results.items()
            for fold in folds
        ]
    )
    if output is not None:
        from genoscan.training.report.page import render_report  # Matplotlib is slow to import

        write_table(metrics_writer, metrics)
        with log_step("Rendering the report"):
            page = render_report(result)
        with wrap_write_errors(output_directory / "report.html"):
            report_stream.write(page.encode(errors="replace"))
    summary = EvaluationSummary(
        recipe=recipe.name,
        rows=len(dataset),
        dropped=dataset.dropped,
        checksum=dataset.checksum,
        splits=plan.description,
        metrics={learner.name: result.compute_mean_metrics(learner) for learner in learners},
        classes=msgspec.UNSET if recipe.is_regression else dataset.classes,
        inputs=run.input_reports,
    )
    return attach_summary(metrics, to_summary(summary))
