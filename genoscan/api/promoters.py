"""`promoters`: segments in the promoters of genes, and whether there are more than composition explains."""

from collections.abc import Sequence
from typing import Annotated, Literal, Unpack

import msgspec
import numpy as np
import pyarrow as pa

from genoscan.analysis.plotting import FigureWriter
from genoscan.analysis.regions.aggregation import compute_profiles
from genoscan.analysis.regions.anchors import BinLayout, locate_anchors
from genoscan.analysis.regions.enrichment import UntestedCounts, measure_enrichment, merge_overlapping
from genoscan.analysis.regions.metaplot import draw_profiles
from genoscan.analysis.regions.motif import Motif, MotifGap
from genoscan.analysis.regions.promoter_elements import build_element_table, find_elements, format_bed_lines
from genoscan.analysis.regions.promoter_regions import (
    ExcludedTranscripts,
    build_promoters,
    locate_transcription_starts,
)
from genoscan.analysis.regions.signals import ModelSignal
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.finder import Finder
from genoscan.core.intervals import Intervals, find_overlaps, merge_intervals
from genoscan.core.limits import Gap, MinLength, Score
from genoscan.core.paths import PathLike, TableSource, describe_source
from genoscan.core.scorer import Scorer, ScorerSource
from genoscan.core.summary import Summary, attach_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.run import Run, RunOptions
from genoscan.formats.interval_reader import read_intervals
from genoscan.formats.suffixes import TABLE_FORMATS
from genoscan.formats.writer import OutputSpec, write_table
from genoscan.genome.reference import GenomePaths
from genoscan.model.catalog import create_scorer
from genoscan.tracks.segment_finder import SegmentFinder
from genoscan.tracks.segments import SegmentDirection, SegmentRule

PromoterFlank = Annotated[int, msgspec.Meta(ge=0, le=100_000)]

_MIN_PLOT_FLANK = 1000
_PLOT_BINS_PER_FLANK = 100


class PromoterEnrichment(msgspec.Struct):
    """Promoters that overlap are one region. `found` and `expected` count the tested regions with an element."""

    eligible_promoters: int
    compared_promoters: int
    compared_promoter_fraction: float
    compared_elements: int
    compared_element_fraction: float | None
    region_count: int
    tested_count: int
    untested: UntestedCounts
    background_regions: int
    found: int
    expected: float
    fold: float | None
    interval: tuple[float, float | None] | None
    p: float | None


class PromoterResults(msgspec.Struct):
    transcripts: int
    transcripts_left_out: ExcludedTranscripts
    promoters: int
    elements: int
    genes_with_element: int
    rows: int
    enrichment: PromoterEnrichment | None


@validate_arguments
def promoters(
    genome: GenomePaths,
    genes: TableSource,
    output: PathLike | Sequence[PathLike] | None = None,
    *,
    upstream: PromoterFlank = 500,
    downstream: PromoterFlank = 0,
    motif: str | None = None,
    motif_gap: MotifGap = 20,
    model: PathLike | ScorerSource = "a-form",
    threshold: Score | None = None,
    min_length: MinLength | None = None,
    max_gap: Gap = 0,
    direction: SegmentDirection | None = None,
    background: bool | Literal[0, 1] = True,
    plot: PathLike | None = None,
    **run_options: Unpack[RunOptions],
) -> pa.Table:
    """List a model's segments in promoters, and test whether more promoters have one than composition explains.

    Parameters
    ----------
    genome
        One or more FASTA files.
    genes
        A GTF, GFF3 or BED6 file, or a data frame with strands.
    output
        One or more TSV, CSV, Parquet or BED files, by suffix.
    upstream, downstream
        A promoter's bases before its transcription start, and from it on.
    motif
        An IUPAC motif. Only the segments near an occurrence, on either strand, are kept.
    motif_gap
        The maximum number of bases between a segment and the motif.
    model
        A model's name or file, or a `Model`.
    threshold, min_length, max_gap, direction
        The definition of a segment, as for `scan`. None is the model's default.
    background
        Whether to compare the promoters with the rest of the genome, as `enrich` does.
    plot
        A PNG, SVG or PDF file for the profile of the scores around the transcription starts.
    **run_options
        The options of `scan` that select regions and workers.

    Returns
    -------
    pyarrow.Table
        A row for each segment, gene and distinct start, by descending `area`. `summary_of(table)["enrichment"]` is
        the comparison.
    """
    if not upstream + downstream:
        raise OptionError("`upstream` and `downstream` are both 0, which leaves no promoter; increase either")
    pattern = None if motif is None else Motif.parse(motif, motif_gap)
    scorer = create_scorer(model)
    rule = SegmentRule.from_options(scorer.spec, threshold, min_length, max_gap, direction)
    finder, source = SegmentFinder(scorer, rule), describe_source(genes, "genes")
    options: Summary = {"upstream": upstream, "downstream": downstream, "background": bool(background)}
    options |= {"motif": pattern and pattern.letters, "motif_gap": pattern and pattern.max_gap}
    options |= {name: getattr(rule, name) for name in ("threshold", "min_length", "max_gap", "direction")}

    with Run(genome, inputs=[genes, model], **run_options) as run:
        output_specs = [OutputSpec(run.outputs, path, (*TABLE_FORMATS, "bed")) for path in to_list(output)]
        figure_writer = None if plot is None else FigureWriter(run.outputs, plot)
        transcripts = read_intervals(genes, "genes")
        starts = locate_transcription_starts(transcripts, run.resolver, source)
        all_promoters = build_promoters(starts.bases, upstream, downstream, run.genome)
        selected_rows = all_promoters.columns["start_row"][find_overlaps(all_promoters, run.regions)]
        bases = starts.bases
        if run_options.get("region") or run_options.get("regions") is not None:
            bases = bases.take(np.unique(selected_rows))
        if not len(bases):
            raise GenoscanError(f"{source} has no promoter in the selected regions; select others")
        selected_promoters = build_promoters(bases, upstream, downstream, run.genome)

        elements = find_elements(run, finder, selected_promoters, pattern)
        elements = elements.take(find_overlaps(elements, run.regions))
        table = build_element_table(elements, selected_promoters, bases, run.genome)
        enrichment = None
        if background:
            enrichment = _compare_promoters(
                run, finder, pattern, selected_promoters, all_promoters, elements, len(bases)
            )
        if figure_writer:
            _plot_scores(run, figure_writer, scorer, bases, max(upstream, downstream))

        provenance = run.describe_provenance("promoters", options, genes=source, model=scorer.spec.describe_model())
        gene_count = len(table["gene"].unique())
        counts = len(bases), len(elements), gene_count, len(table)
        summary = run.write_summary(provenance, PromoterResults(len(transcripts), starts.excluded, *counts, enrichment))
        for spec in output_specs:
            if spec.format == "bed":
                writer = spec.open_text_writer()
                writer.write_text(format_bed_lines(table, rule.normalize_score))
                writer.finish()
            else:
                write_table(spec.open_table_writer(table.schema, provenance=summary), table)
    return attach_summary(table, summary)


def _compare_promoters(
    run: Run,
    finder: Finder,
    motif: Motif | None,
    selected_promoters: Intervals,
    all_promoters: Intervals,
    elements: Intervals,
    promoter_count: int,
) -> PromoterEnrichment:
    regions = merge_overlapping(selected_promoters)
    enrichment = measure_enrichment(run, [finder], regions, merge_intervals(all_promoters), motif)
    (test,), tested_regions = enrichment.features, regions.take(enrichment.is_tested)
    tested_rows = selected_promoters.columns["start_row"][find_overlaps(selected_promoters, tested_regions)]
    tested_promoter_count = len(np.unique(tested_rows))
    tested_element_count = int(find_overlaps(elements, tested_regions).sum())
    return PromoterEnrichment(
        eligible_promoters=promoter_count,
        compared_promoters=tested_promoter_count,
        compared_promoter_fraction=tested_promoter_count / promoter_count,
        compared_elements=tested_element_count,
        compared_element_fraction=tested_element_count / len(elements) if len(elements) else None,
        region_count=test.region_count,
        tested_count=test.tested_count,
        untested=enrichment.untested,
        background_regions=enrichment.background_windows,
        found=test.observed,
        expected=test.expected,
        fold=test.fold,
        interval=None if test.fold_low is None else (test.fold_low, test.fold_high),
        p=test.p_value,
    )


def _plot_scores(run: Run, writer: FigureWriter, scorer: Scorer, bases: Intervals, extent: int) -> None:
    bin_size = -(-max(extent, _MIN_PLOT_FLANK) // _PLOT_BINS_PER_FLANK)
    layout = BinLayout(bin_size * _PLOT_BINS_PER_FLANK, bin_size * _PLOT_BINS_PER_FLANK, bin_size)
    signal = ModelSignal(scorer, scorer.spec.name, is_absolute=scorer.spec.direction == "magnitude")
    profiles = compute_profiles(run, [signal], bases, locate_anchors(bases, "start"), layout)
    writer.write(draw_profiles(profiles, layout, "transcription start", "promoters"))
