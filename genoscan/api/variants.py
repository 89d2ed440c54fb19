"""`variants`: how each variant in a VCF changes a model's score or a structure's site."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from genoscan.analysis.variants.alleles import LEFT_OUT_REASONS
from genoscan.analysis.variants.effects import EFFECTS, Comparator, ModelComparator, StructureComparator
from genoscan.analysis.variants.job import VCF_COLUMNS, VariantJob
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.intervals import Intervals
from genoscan.core.limits import MAX_SCORE
from genoscan.core.paths import PathLike, open_input
from genoscan.core.summary import Summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.features import Feature, ModelSelection, StructureSelection, select_features, split_options
from genoscan.engine.interval_job import apply_to_task
from genoscan.engine.run import EngineOptions, Run
from genoscan.engine.table_job import TableOutput
from genoscan.formats.arrow import get_string_buffers, to_arrow_array
from genoscan.formats.vcf import VcfReader
from genoscan.genome.contig_names import UNKNOWN_CONTIG
from genoscan.genome.reference import GenomePaths
from genoscan.model.catalog import load_model
from genoscan.model.model import Model

# Against another assembly, about three quarters of the REF alleles differ.
_MAX_MISMATCH_FRACTION = 0.2
_MIN_MISMATCH_COUNT = 10
_EARLY_MISMATCH_COUNT = 10_000


class VariantResults(msgspec.Struct):
    records: int
    alleles: int
    scored: int
    left_out: dict[str, int]
    effects: dict[str, dict[str, int]]
    rows: int


@validate_arguments
def variants(
    genome: GenomePaths,
    output: PathLike | None = None,
    *,
    vcf: PathLike,
    model: ModelSelection = None,
    structure: StructureSelection = None,
    min_delta: Annotated[float, msgspec.Meta(ge=0, le=MAX_SCORE)] | None = None,
    **options: Any,
) -> Summary | pa.Table:
    """Compare each ALT allele of a VCF with the reference, for models and structures.

    Parameters
    ----------
    genome
        One or more FASTA or 2bit files.
    output
        A .tsv, .csv or .parquet file.
    vcf
        A VCF, plain or compressed; `-` is standard input.
    model, structure
        The features: one or more of each.
    min_delta
        Keep only the rows whose score changes by at least this much, or that are gained or lost.
    **options
        The features' parameters, and the options that all commands share.

    Returns
    -------
    dict or pyarrow.Table
        The summary; without `output`, the table `chrom, pos, id, ref, alt, feature, ref_score, alt_score, delta,
        effect`.
    """
    engine_options, parameters = split_options(options, EngineOptions)
    for name in ("step", "max_gap"):
        if parameters.get(name) is not None:
            raise OptionError(f"`{name}` does not apply to variants, which compares single windows at step 1")
    features = select_features(model, structure, parameters)
    sources = dict.fromkeys(to_list(model))
    job = VariantJob(
        [
            *map(_create_model_comparator, features, sources),
            *(StructureComparator(feature.finder) for feature in features[len(sources) :]),
        ],
        min_delta,
    )
    with Run(genome, inputs=[vcf, *sources], **engine_options) as run:
        table_output = TableOutput(run, output)
        with open_input(vcf) as stream:
            reader, left_out = VcfReader(stream, vcf), Counter[str]()
            tasks = run.map_intervals.generate_tasks(_locate_alleles(run, reader, str(vcf), left_out), job.flank)
            check_early = partial(_check_mismatches, vcf, _EARLY_MISMATCH_COUNT)
            counters = table_output.write_rows("Comparing", partial(apply_to_task, job), tasks, job.schema, check_early)
        _check_mismatches(vcf, _MIN_MISMATCH_COUNT, counters)

        report = run.resolver.reports[str(vcf)]
        left_out.update(unknown_contig=report.unknown_contig_rows, past_contig_end=report.past_end_rows)
        left_out.update({reason: counters[reason] for reason in LEFT_OUT_REASONS})
        if not counters["scored"]:
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items() if count)
            raise GenoscanError(f"{vcf} has no allele that can be scored ({reasons})")
        effects = {
            feature.name: {key: counters[feature.name, key] for key in (*EFFECTS, "beside_n")} for feature in features
        }
        results = VariantResults(
            reader.record_count, report.rows, counters["scored"], dict(left_out), effects, counters["rows"]
        )
        feature_options = {feature.name: _describe_parameters(feature.parameters) for feature in features}
        models = [feature.scorer.spec.describe_model() for feature in features if feature.scorer]
        provenance = run.describe_provenance(
            "variants", feature_options | {"min_delta": min_delta}, vcf=str(vcf), models=models
        )
        summary = run.write_summary(provenance, results)
    return table_output.get_result(summary)


def _describe_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    is_model = "step" in parameters
    return {
        key: value for key, value in parameters.items() if not is_model or key in ("window", "threshold", "direction")
    }


def _create_model_comparator(feature: Feature, model: Any) -> Comparator:
    assert feature.scorer is not None
    source, spec = load_model(model) if feature.path else model, feature.scorer.spec
    scorer = source.scorer(None if spec.anchor == "start" else spec.window, 1)
    direction, threshold = (feature.rule.direction, feature.rule.threshold) if feature.rule else (spec.direction, None)
    center_model = source if isinstance(source, Model) and spec.scored_span == "center" else None
    return ModelComparator(feature.name, scorer, direction, threshold, center_model)


def _locate_alleles(run: Run, reader: VcfReader, source: str, left_out: Counter) -> Iterator[Intervals]:
    """Yield the span of each REF on the genome, with the VCF's columns."""
    is_set_aside = np.zeros(len(run.genome.names), np.bool_)
    with suppress(GenoscanError):  # where most lengths differ, as for part of a genome, the REF alleles decide
        run.resolver.match_lengths(reader.contig_lengths, source)
    report = run.resolver.reports[source]
    is_set_aside[[run.resolver.find_index(name) for name in report.length_mismatches]] = True
    report.renamed_contigs, report.unknown_contigs = {}, []  # only the contigs that have records are of interest
    left_out["contig_length"] = 0
    for alleles in reader.read_batches():
        columns = {name: alleles[name].chunk(0) for name in VCF_COLUMNS}
        start = np.frombuffer(columns["pos"].buffers()[1], np.int64, len(alleles)) - 1
        end = start + np.diff(get_string_buffers(columns["ref"])[0])
        spans = pa.table({"chrom": columns["chrom"], "start": to_arrow_array(start), "end": to_arrow_array(end)})
        intervals = run.resolver.resolve_batch(spans, source).replace(strand=None, columns=columns)
        is_known = intervals.contig != UNKNOWN_CONTIG
        is_kept = is_known & ~is_set_aside[intervals.contig]
        left_out["contig_length"] += int(np.count_nonzero(is_known & ~is_kept))
        yield intervals if is_kept.all() else intervals.take(is_kept)
    run.resolver.check_resolved(source)


def _check_mismatches(vcf: PathLike, min_count: int, counters: Counter) -> None:
    mismatch_count, checked_count = counters["ref_mismatch"], counters["ref_mismatch"] + counters["scored"]
    is_all = mismatch_count == checked_count > 0 and min_count == _MIN_MISMATCH_COUNT
    if is_all or (mismatch_count >= min_count and mismatch_count > _MAX_MISMATCH_FRACTION * checked_count):
        raise GenoscanError(
            f"{vcf}: REF differs from the genome for {mismatch_count:,} of {checked_count:,} alleles, "
            "so the VCF is probably for another assembly; give the genome that the variants were called against"
        )
