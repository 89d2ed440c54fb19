"""`scan`: a model's score for every window of a genome."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np
from msgspec import UNSET, Struct, UnsetType

from genoscan.core.errors import OptionError
from genoscan.core.jit import COMPILE_TIMER
from genoscan.core.limits import BinSize, Gap, MinLength, Score, Step, Window
from genoscan.core.paths import PathLike
from genoscan.core.scorer import ScorerSource, ScorerSpec, SupportsScoreMerging
from genoscan.core.summary import Summary, attach_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.chunks import DEFAULT_CHUNK_SIZE
from genoscan.engine.run import Run, RunOptions
from genoscan.engine.segment_job import create_segment_job
from genoscan.engine.window_counts import WindowCounter
from genoscan.engine.window_job import WindowJob
from genoscan.engine.window_layout import get_anchor_offset, plan_windows
from genoscan.formats.suffixes import TRACK_FORMATS
from genoscan.formats.writer import OutputSpec, Writer
from genoscan.genome.reference import GenomePaths
from genoscan.model.catalog import create_scorer
from genoscan.tracks.binning import Binning, BinStatistic
from genoscan.tracks.score_merger import ScoreMerger
from genoscan.tracks.segments import SegmentDirection, SegmentRule
from genoscan.tracks.track import ValueTransform

if TYPE_CHECKING:
    import pyarrow as pa

    from genoscan.formats.bed_writer import SegmentWriter

STAGES = ("read", "score", "encode", "write")


class ContigResults(Struct):
    """Columns with an entry for each contig that the scan selects. Columns keep a genome of many contigs cheap."""

    name: list[str]
    bases: list[int]
    windows_scored: list[int]
    windows_skipped: list[int]
    windows_above_threshold: list[int] | UnsetType = UNSET
    segments: list[int] | UnsetType = UNSET
    segment_bases: list[int] | UnsetType = UNSET


class ScanResults(Struct, kw_only=True):
    bases: int
    windows_scored: int
    windows_skipped: int
    share_above_threshold: float | UnsetType | None = UNSET
    share_outside_gc_range: float | UnsetType | None = UNSET
    segments: int | UnsetType = UNSET
    segment_bases: int | UnsetType = UNSET
    cpu_seconds: dict[str, float]
    compile_seconds: float = 0
    contigs: ContigResults


@validate_arguments
def scan(
    genome: GenomePaths,
    output: PathLike | Sequence[PathLike] | None = None,
    *,
    model: PathLike | ScorerSource = "a-form",
    window: Window | None = None,
    step: Step | None = None,
    bin: BinSize | None = None,
    stat: BinStatistic | None = None,
    exact: bool = False,
    threshold: Score | None = None,
    min_length: MinLength | None = None,
    max_gap: Gap = 0,
    direction: SegmentDirection | None = None,
    **run_options: Unpack[RunOptions],
) -> "Summary | pa.Table":
    """Score every window of a genome, and write each output in one pass.

    Parameters
    ----------
    genome
        One or more FASTA files.
    output
        Tracks (`.bw`, `.parquet`, `.bedgraph`) and segments (`.bed`).
    model
        A model's name, its file, or a `Model`.
    window, step
        The bases in a window, and from one window to the next. None means the model's default.
    bin, stat
        Write one value for each bin of `bin` bases: the "mean" (default) or "max" of its windows.
    exact
        Do not round bigWig and bedGraph values to the model's grid.
    threshold, direction
        A segment's windows score at least ("higher") or at most ("lower") `threshold`. None means the model's default.
    min_length, max_gap
        The shortest segment to keep, and the largest gap between windows to bridge.
    **run_options
        `region`, `regions`, `aliases`, `skip_masked`, `threads`, `scheduler`, `chunk_size`, `summary` and `progress`.

    Returns
    -------
    dict or pyarrow.Table
        The summary. Without `output`, the table `chrom, start, end, score`, whose summary `summary_of` returns.
    """
    if bin is None and stat is not None:
        raise OptionError(f"`stat` {stat!r} requires `bin`")
    initial_compile_seconds = COMPILE_TIMER.seconds
    with Run(genome, inputs=[model], **run_options) as run:
        scorer = create_scorer(model, window, step)
        spec = scorer.spec.apply_direction(direction)
        binning = Binning(bin, stat or "mean", get_anchor_offset(spec) - spec.span_offset) if bin else None
        outputs = [OutputSpec(run.outputs, path, TRACK_FORMATS) for path in to_list(output)]
        rule = _create_segment_rule(spec, outputs, threshold, min_length, max_gap)
        threshold = _get_threshold(spec, threshold)
        options: Summary = {"window": spec.window, "step": spec.step, "bin": bin, "stat": binning and binning.statistic}
        options |= {"exact": exact, "threshold": threshold, "direction": spec.direction}
        options |= {"min_length": rule.min_length, "max_gap": rule.max_gap} if rule else {}
        provenance = run.describe_provenance("scan", options, model=spec.describe_model())

        item_step = bin or spec.step
        transform = ValueTransform.from_spec(spec, exact, 1 if stat == "max" else -(-item_step // spec.step))
        chunk_size = min([DEFAULT_CHUNK_SIZE, *(entry.max_rows * item_step for entry in outputs if entry.max_rows)])
        # Value indexes take little memory, which allows larger chunks, with a lower fixed cost per base.
        formats = {entry.format for entry in outputs}
        if formats == {"parquet"} and isinstance(scorer, SupportsScoreMerging):
            chunk_size += chunk_size // 4
        if formats == {"bigwig"} and transform.grid and isinstance(scorer, SupportsScoreMerging):
            chunk_size *= 2
            if not binning and not transform.log_scale:
                scorer = scorer.merge_scores(ScoreMerger(transform.grid, threshold, spec.direction))
        plan = plan_windows(run.genome, run.regions, spec, run.select_chunk_size(chunk_size), bin or 1)
        writers: list[tuple[PathLike, Writer]] = []
        segment_writer = None
        for entry in outputs:
            if rule and entry.format == "bed":
                from genoscan.formats.bed_writer import SegmentWriter  # pyarrow is slow to import

                segment_writer = SegmentWriter(entry.open_text_writer(), rule, run.genome.names)
                writers.append((entry.path, segment_writer))
            else:
                writers.append((entry.path, entry.open_track_writer(run.genome, item_step, transform, provenance)))
        if not outputs:
            from genoscan.formats.memory import MemoryWriter
            from genoscan.formats.track_table import TRACK_SCHEMA, build_track_table

            writers.append(("memory", memory_writer := MemoryWriter(build_track_table, TRACK_SCHEMA)))

        takes_bins = [entry.format != "bed" for entry in outputs] or [True]
        encoders = [(writer.encoder, flag) for (_, writer), flag in zip(writers, takes_bins, strict=True)]
        job = create_segment_job(scorer, rule, run.bases, run.skip_masked) if rule and takes_bins == [False] else None
        window_job = WindowJob(scorer, run.skip_masked, binning, threshold, spec.direction, encoders)
        window_counter = WindowCounter(len(run.genome.names))
        counters = run.stream("Scanning", job or window_job, plan, [*writers, ("summary", window_counter)])

        results = _collect_results(run, spec, threshold is not None, counters, window_counter, segment_writer)
        results.compile_seconds = round(COMPILE_TIMER.seconds - initial_compile_seconds, 3)
        summary = run.write_summary(provenance, results)
    return summary if outputs else attach_summary(memory_writer.table, summary)


def _get_threshold(spec: ScorerSpec, threshold: float | None) -> float | None:
    """Return the threshold that the summary counts windows against. It does not depend on the outputs."""
    return next((value for value in (threshold, spec.segment_threshold, spec.threshold) if value is not None), None)


def _create_segment_rule(
    spec: ScorerSpec, outputs: list[OutputSpec], threshold: float | None, min_length: int | None, max_gap: int
) -> SegmentRule | None:
    if any(entry.format == "bed" for entry in outputs):
        return SegmentRule.from_options(spec, threshold, min_length, max_gap)
    if min_length is not None or max_gap:
        raise OptionError("`min_length` and `max_gap` apply only to segments; add an output that ends in .bed")
    return None


def _collect_results(
    run: Run,
    spec: ScorerSpec,
    has_threshold: bool,
    counters: Counter,
    window_counter: WindowCounter,
    segment_writer: "SegmentWriter | None",
) -> ScanResults:
    base_counts = np.bincount(run.regions.contig, run.regions.lengths).astype(np.int64)
    rows = np.flatnonzero(base_counts)
    contigs = ContigResults(
        name=[run.genome.names[row] for row in rows.tolist()],
        bases=base_counts[rows].tolist(),
        windows_scored=window_counter.scored[rows].tolist(),
        windows_skipped=(window_counter.windows - window_counter.scored)[rows].tolist(),
    )
    scored_count = sum(contigs.windows_scored)
    results = ScanResults(
        bases=run.bases,
        windows_scored=scored_count,
        windows_skipped=sum(contigs.windows_skipped),
        cpu_seconds={stage: round(counters[stage] / 1e9, 4) for stage in STAGES},
        contigs=contigs,
    )
    if has_threshold:
        contigs.windows_above_threshold = window_counter.hits[rows].tolist()
        results.share_above_threshold = int(window_counter.hits.sum()) / scored_count if scored_count else None
    if spec.gc_range is not None:
        results.share_outside_gc_range = counters["outside_gc_range"] / scored_count if scored_count else None
    if segment_writer:
        contigs.segments = segment_writer.segment_counts[rows].tolist()
        contigs.segment_bases = segment_writer.base_counts[rows].tolist()
        results.segments, results.segment_bases = sum(contigs.segments), sum(contigs.segment_bases)
    return results
