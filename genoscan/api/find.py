"""`find`: the sites of non-B structures, and the segments of models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import UNSET, Struct, UnsetType

from genoscan.core.arrays import Integers
from genoscan.core.finder import Finder
from genoscan.core.paths import PathLike, TableSource, describe_source
from genoscan.core.summary import Summary, attach_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.features import ModelSelection, StructureSelection, select_features, split_options
from genoscan.engine.run import Run
from genoscan.engine.site_job import stream_sites
from genoscan.formats.memory import MemoryWriter
from genoscan.formats.site_tables import GFF3_HEADER, SiteFormats
from genoscan.formats.suffixes import SITE_FORMATS
from genoscan.formats.writer import OutputSpec, Writer
from genoscan.genome.reference import GenomePaths
from genoscan.tracks.segment_finder import SegmentFinder
from genoscan.tracks.site_counts import SiteCountWriter


class SiteCounts(Struct):
    found: int
    supported: int | UnsetType = UNSET
    share: float | UnsetType | None = UNSET


class ContigResults(Struct):
    """Columns with an entry for each contig that the search selects."""

    name: list[str]
    bases: list[int]
    sites: dict[str, list[int]]


class FindResults(Struct):
    bases: int
    sites: dict[str, SiteCounts]
    contigs: ContigResults


@validate_arguments
def find(
    genome: GenomePaths,
    output: PathLike | Sequence[PathLike] | None = None,
    *,
    structure: StructureSelection = None,
    model: ModelSelection = None,
    supported_by: TableSource | None = None,
    **options: Any,
) -> Summary | pa.Table:
    """Find the sites of structures and the segments of models, in one pass over a genome.

    Parameters
    ----------
    genome
        One or more FASTA files.
    output
        One or more BED, GFF3, TSV, CSV or Parquet files, by suffix.
    structure
        A structure's name, several in a list or separated by commas, or "all".
    model
        One or more models: names, files or `Model` objects.
    supported_by
        An interval file or a data frame. Only the sites that overlap one of its intervals are kept.
    **options
        The options of `scan` that select regions and workers, and the features' parameters, which docs/structures.md
        lists. If several features have a parameter, name each: `threshold={"z-dna": 500, "g4hunter": 1.5}`.

    Returns
    -------
    dict or pyarrow.Table
        The summary, or the table of sites if there is no `output`.
    """
    run_options, parameters = split_options(options)
    features = select_features(model, structure, parameters)
    finders = [feature.finder for feature in features]
    with Run(genome, inputs=[supported_by, *(feature.path for feature in features)], **run_options) as run:
        output_specs = [OutputSpec(run.outputs, path, SITE_FORMATS) for path in to_list(output)]
        if {spec.format for spec in output_specs} != {"bed"}:
            finders = [_enable_statistics(finder) for finder in finders]
        recorded_options: Summary = {feature.name: feature.parameters for feature in features}
        has_support = supported_by is not None
        recorded_options["supported_by"] = describe_source(supported_by, "supported_by") if has_support else None
        models = {feature.name: feature.scorer.spec.describe_model() for feature in features if feature.scorer}
        provenance = run.describe_provenance("find", recorded_options, **({"models": models} if models else {}))
        support = None if supported_by is None else run.load_merged_intervals(supported_by, "supported_by")

        formats = SiteFormats.from_finders(finders)
        memory_writer = MemoryWriter(formats.build_table, formats.schema)
        count_writer = SiteCountWriter(len(run.genome.names), len(finders))
        writers = [(spec.path, _open_site_writer(spec, formats, provenance)) for spec in output_specs]
        writers = [*(writers or [("memory", memory_writer)]), ("summary", count_writer)]
        counters = stream_sites(run, finders, run.regions, writers, support)
        site_counts = {name: _get_site_counts(counters, name, has_support) for name in formats.names}
        results = FindResults(run.bases, site_counts, _build_contig_results(run, formats.names, count_writer.counts))
        summary = run.write_summary(provenance, results)
    return summary if output_specs else attach_summary(memory_writer.table, summary)


def _enable_statistics(finder: Finder) -> Finder:
    return replace(finder, has_statistics=True) if isinstance(finder, SegmentFinder) else finder


def _open_site_writer(spec: OutputSpec, formats: SiteFormats, provenance: Summary) -> Writer:
    if spec.format == "bed":
        return spec.open_text_writer(formats.format_bed_lines)
    if spec.format == "gff3":
        return spec.open_text_writer(formats.format_gff3_lines, GFF3_HEADER)
    return spec.open_table_writer(formats.schema, formats.build_table, provenance)


def _get_site_counts(counters: Counter, name: str, has_support: bool) -> SiteCounts:
    site_count, supported_count = counters[name, "found"], counters[name, "supported"]
    if not has_support:
        return SiteCounts(site_count)
    return SiteCounts(site_count, supported_count, supported_count / site_count if site_count else None)


def _build_contig_results(run: Run, feature_names: Sequence[str], site_counts: Integers) -> ContigResults:
    base_counts = np.bincount(run.regions.contig, run.regions.lengths).astype(np.int64)
    rows = np.flatnonzero(base_counts)
    return ContigResults(
        name=[run.genome.names[row] for row in rows.tolist()],
        bases=base_counts[rows].tolist(),
        sites=dict(zip(feature_names, site_counts[rows].T.tolist(), strict=True)),
    )
