"""`enrich`: whether regions overlap a feature more often than the rest of the genome of the same composition."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa

from genoscan.analysis.regions.enrichment import (
    FeatureEnrichment,
    UntestedCounts,
    measure_enrichment,
    merge_overlapping,
)
from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, TableSource, describe_source
from genoscan.core.summary import attach_summary, to_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.features import ModelSelection, StructureSelection, select_features, split_options
from genoscan.engine.run import EngineOptions, Run
from genoscan.formats.writer import OutputSpec, write_table
from genoscan.genome.reference import GenomePaths
from genoscan.genome.regions import clip_intervals

ENRICH_SCHEMA = pa.schema(
    {"feature": pa.string()}
    | dict.fromkeys(("region_count", "tested_count", "observed"), pa.int64())
    | dict.fromkeys(("expected", "fold", "fold_low", "fold_high", "p_value"), pa.float64())
)


class EnrichResults(msgspec.Struct):
    site_count: int
    empty_site_count: int
    region_count: int
    tested_count: int
    untested: UntestedCounts
    background_windows: int
    features: list[FeatureEnrichment]


@validate_arguments
def enrich(
    genome: GenomePaths,
    sites: TableSource,
    output: PathLike | Sequence[PathLike] | None = None,
    *,
    model: ModelSelection = None,
    structure: StructureSelection = None,
    **options: Any,
) -> pa.Table:
    """Test whether regions overlap a feature more or less often than the genome's windows of the same composition.

    Parameters
    ----------
    genome
        One or more FASTA files.
    sites
        The regions: a BED, narrowPeak, GTF or GFF3 file, or a data frame. Those that overlap are merged.
    output
        One or more TSV, CSV or Parquet files, by suffix.
    model
        One or more models, whose segments are tested: names, files or `Model` objects.
    structure
        A structure's name, several in a list or separated by commas, or "all".
    **options
        The features' parameters, as for `find`; and `aliases`, `skip_masked`, `threads`, `scheduler`, `chunk_size`,
        `summary` and `progress`, as for `scan`.

    Returns
    -------
    pyarrow.Table
        A row for each feature: `feature, region_count, tested_count, observed, expected, fold, fold_low, fold_high,
        p_value`. `summary_of` returns its summary.
    """
    engine_options, parameters = split_options(options, EngineOptions)
    features = select_features(model, structure, parameters)
    finders = [feature.finder for feature in features]
    source = describe_source(sites, "sites")
    with Run(genome, inputs=[sites, *(feature.path for feature in features)], **engine_options) as run:
        output_specs = [OutputSpec(run.outputs, path) for path in to_list(output)]
        intervals = clip_intervals(run.load_intervals(sites, "sites"), run.genome)
        regions = merge_overlapping(intervals)
        if not len(regions):
            raise GenoscanError(f"{source} has no interval with a base in it; give regions to test")
        enrichment = measure_enrichment(run, finders, regions)
        tested_count, untested = int(enrichment.is_tested.sum()), enrichment.untested
        if not tested_count:
            raise GenoscanError(f"{source}: no region can be tested ({untested.describe_causes()})")

        models = {feature.name: feature.scorer.spec.describe_model() for feature in features if feature.scorer}
        recorded_options = {feature.name: feature.parameters for feature in features}
        provenance = run.describe_provenance("enrich", recorded_options, sites=source, models=models)
        results = EnrichResults(
            site_count=len(intervals),
            empty_site_count=int((intervals.lengths == 0).sum()),
            region_count=len(regions),
            tested_count=tested_count,
            untested=untested,
            background_windows=enrichment.background_windows,
            features=enrichment.features,
        )
        table = pa.Table.from_pylist(list(map(to_summary, enrichment.features)), ENRICH_SCHEMA)
        summary = run.write_summary(provenance, results)
        for spec in output_specs:
            write_table(spec.open_table_writer(table.schema, provenance=summary), table)
    return attach_summary(table, summary)
