"""`label`: a training table of regions and their nucleosome patterns."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import combinations
from typing import Annotated, Unpack

import msgspec
import numpy as np
import pyarrow as pa

from genoscan.analysis.nucleosomes.coverage import Coverage
from genoscan.analysis.nucleosomes.labeling import (
    LEFT_OUT_REASONS,
    SITE_SCHEMA,
    TILE_SCHEMA,
    LabelJob,
    RegionFilter,
    build_windows,
    measure_backgrounds,
)
from genoscan.analysis.nucleosomes.pattern_plot import plot_patterns
from genoscan.analysis.nucleosomes.patterns import PATTERNS, REGION_LENGTH, Background, compute_cohen_kappa
from genoscan.analysis.nucleosomes.sampling import generate_tile_centers, get_site_centers
from genoscan.analysis.plotting import FigureWriter
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.limits import Seed
from genoscan.core.paths import PathLike, TableSource, describe_source
from genoscan.core.summary import Summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.interval_job import apply_to_task
from genoscan.engine.run import EngineOptions, Run
from genoscan.engine.table_job import TableOutput
from genoscan.formats.arrow import to_string_array
from genoscan.formats.bigwig.reader import BigWigReader
from genoscan.genome.contig_names import UNKNOWN_CONTIG, InputReport
from genoscan.genome.reference import GenomePaths


class Agreement(msgspec.Struct):
    files: list[str]
    same: float | None
    kappa: float | None


class LabelResults(msgspec.Struct):
    bases: int
    background: dict[str, float]
    regions: int
    patterns: dict[str, int]
    left_out: dict[str, int]
    agreement: list[Agreement]
    contigs: dict[str, dict[str, int]]


@validate_arguments
def label(
    genome: GenomePaths,
    output: PathLike | None = None,
    *,
    coverage: PathLike | Sequence[PathLike],
    sites: TableSource | None = None,
    tile: Annotated[int, msgspec.Meta(ge=1, le=1_000_000_000)] | None = None,
    exclude: TableSource | None = None,
    fold: Annotated[float, msgspec.Meta(ge=1, le=1000)] = 1.25,
    context: Annotated[int, msgspec.Meta(ge=REGION_LENGTH, le=10_000)] = REGION_LENGTH,
    seed: Seed = 0,
    plot: PathLike | None = None,
    **engine_options: Unpack[EngineOptions],
) -> Summary | pa.Table:
    """Label 500-base regions with their nucleosome pattern, from measured coverage.

    Parameters
    ----------
    genome
        One or more FASTA or 2bit files.
    output
        A .tsv, .csv or .parquet file.
    coverage
        One or more bigWigs of read coverage, which are summed.
    sites
        Intervals to center the regions on. A narrowPeak's center is its summit.
    tile
        Instead of `sites`, the distance between the starts of consecutive regions.
    exclude
        Intervals; the regions that overlap them are left out.
    fold
        A flank is higher than the center if its peak exceeds this multiple of the center's.
    context
        The length of the stored sequence. No label depends on it.
    seed
        The seed of the background's random regions.
    plot
        A .png, .svg or .pdf file for each pattern's mean profile.
    **engine_options
        The options that all commands share.

    Returns
    -------
    dict or pyarrow.Table
        The summary; without `output`, the table `chrom, start, end, sequence, pattern, label, occupancy`, and for
        sites also `name, strand`.
    """
    paths = list(map(str, to_list(coverage)))
    if not paths:
        raise OptionError("`coverage` must name at least one bigWig")
    if (sites is None) == (tile is None):
        raise OptionError("give either `sites` or `tile`")
    with Run(genome, inputs=[*paths, sites, exclude], **engine_options) as run, ExitStack() as stack:
        table_output = TableOutput(run, output)
        figure_writer = None if plot is None else FigureWriter(run.outputs, plot)
        signals = Coverage([stack.enter_context(BigWigReader(path, run.resolver)) for path in paths], run.genome.names)
        excluded = None if exclude is None else run.load_merged_intervals(exclude, "exclude")
        region_filter = RegionFilter(run.genome.lengths, signals.has_contig, excluded)
        backgrounds = measure_backgrounds(run.map_intervals, signals, region_filter, seed)

        if sites is None:
            centers = generate_tile_centers(run.genome.lengths, tile or 1)
        else:
            batches = run.stream_intervals(sites, "sites")
            centers = (get_site_centers(batch.take(batch.contig != UNKNOWN_CONTIG)) for batch in batches)
        job = LabelJob(
            signals, region_filter, backgrounds, to_string_array(run.genome.names), fold, context, bool(plot)
        )
        tasks = run.map_intervals.generate_tasks(build_windows(batch, context) for batch in centers)
        schema = TILE_SCHEMA if sites is None else SITE_SCHEMA
        counters = table_output.write_rows("Labeling", partial(apply_to_task, job), tasks, schema)

        sites_name = None if sites is None else describe_source(sites, "sites")
        results = _summarize_labels(run, counters, backgrounds[0], paths, run.resolver.reports.get(str(sites_name)))
        if not results.regions:
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in results.left_out.items() if count)
            raise GenoscanError(f"no region is left to label ({reasons or f'{sites_name} has no row'})")
        if figure_writer:
            figure_writer.write(plot_patterns(np.divide(counters["profiles"], backgrounds[0].mean), results.patterns))
        options = {"coverage": paths, "sites": sites_name, "tile": tile, "fold": fold, "context": context, "seed": seed}
        options["exclude"] = None if exclude is None else describe_source(exclude, "exclude")
        summary = run.write_summary(run.describe_provenance("label", options), results)
    return table_output.get_result(summary)


def _summarize_labels(
    run: Run, counters: Counter, background: Background, paths: list[str], sites: InputReport | None
) -> LabelResults:
    if sites:
        counters.update(unknown_contig=sites.unknown_contig_rows, contig_end=sites.past_end_rows)
    labeled_contigs = sorted({key[0] for key in counters if isinstance(key, tuple) and len(key) == 2})
    contigs = {
        run.genome.names[contig]: {name: counters[contig, pattern] for pattern, name in enumerate(PATTERNS)}
        for contig in labeled_contigs
    }
    patterns = {name: sum(counts[name] for counts in contigs.values()) for name in PATTERNS}
    agreement = []
    for first, second in combinations(range(len(paths)), 2):
        confusion = np.array([[counters[first, second, row, column] for column in (0, 1)] for row in (0, 1)])
        same = int(confusion.trace()) / int(confusion.sum()) if confusion.any() else None
        agreement.append(Agreement([paths[first], paths[second]], same, compute_cohen_kappa(confusion)))
    left_out = {reason: counters[reason] for reason in LEFT_OUT_REASONS}
    return LabelResults(run.bases, background._asdict(), sum(patterns.values()), patterns, left_out, agreement, contigs)
