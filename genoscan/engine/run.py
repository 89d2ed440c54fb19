"""What the commands that read a genome share: regions, contig names, an executor, output files and a summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from time import perf_counter
from types import TracebackType
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.intervals import Intervals, concatenate_intervals, merge_intervals
from genoscan.core.limits import ChunkSize, ThreadCount
from genoscan.core.optional import require_extra
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, TableSource, describe_source, is_path, wrap_write_errors
from genoscan.core.progress import log_step
from genoscan.core.summary import Summary, to_json, to_summary
from genoscan.core.validation import to_list
from genoscan.core.version import __version__
from genoscan.engine.chunks import DEFAULT_CHUNK_SIZE, Chunk, ChunkPlan, TaskResult
from genoscan.engine.executor import Executor, LocalExecutor, SchedulerClient
from genoscan.engine.interval_job import IntervalMapper
from genoscan.engine.pipeline import NamedWriters, run_pipeline
from genoscan.formats.aliases import read_alias_groups
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import Genome, GenomePaths, list_genome_paths, open_genome
from genoscan.genome.regions import clip_intervals, parse_region

# A small genome is cut into smaller chunks, to keep every thread busy.
_MIN_DEFAULT_CHUNK_SIZE = 1 << 21
_CHUNKS_PER_THREAD = 8


class EngineOptions(TypedDict, total=False):
    """The options of every command that runs on the engine."""

    aliases: PathLike | None
    skip_masked: bool
    threads: ThreadCount | None
    scheduler: str | SchedulerClient | None
    chunk_size: ChunkSize | None
    summary: PathLike | None
    progress: bool


class RunOptions(EngineOptions, total=False):
    """Also those that restrict a command to part of the genome."""

    region: str | Sequence[str] | None
    regions: TableSource | None


class Run:
    """The genome is opened on first use, so that an invalid output path is refused before any work."""

    def __init__(self, genome: GenomePaths, *, inputs: Iterable[object] = (), **options: Unpack[RunOptions]) -> None:
        """The paths among `inputs` are protected from being overwritten."""
        self._start_time = perf_counter()
        if options.get("threads") is not None and options.get("scheduler") is not None:
            raise OptionError("`threads` has no effect on a cluster; omit it or `scheduler`, and start more workers")
        self._options = options
        self._genome_paths = list_genome_paths(genome)
        self._region_strings: list[str] = to_list(options.get("region"))
        self.skip_masked, self.progress = options.get("skip_masked", False), options.get("progress", False)
        sources = [*self._genome_paths, options.get("regions"), options.get("aliases"), *inputs]
        self.outputs = OutputFiles(filter(is_path, sources))

    def __enter__(self) -> Self:
        summary_path, scheduler = self._options.get("summary"), self._options.get("scheduler")
        with ExitStack() as stack:
            stack.enter_context(self.outputs)
            self._summary_stream = None if summary_path is None else self.outputs.open(summary_path)
            self.executor: Executor = LocalExecutor(self._options.get("threads"))
            if scheduler is not None:
                require_extra("cluster", "distributed")
                from genoscan.engine.cluster import connect_cluster

                self.executor = stack.enter_context(connect_cluster(scheduler))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._stack.__exit__(kind, error, traceback)

    @cached_property
    def genome(self) -> Genome:
        shared_directory = None if self._options.get("scheduler") is None else self.outputs.first_directory
        with log_step("Opening the genome"):
            return self._stack.enter_context(open_genome(self._genome_paths, shared_directory))

    @cached_property
    def resolver(self) -> ContigResolver:
        alias_groups = read_alias_groups(self._options.get("aliases"))
        return ContigResolver(self.genome, alias_groups)

    def load_intervals(self, source: TableSource, parameter: str) -> Intervals:
        """Read the rows that lie on the genome, unclipped. The others are counted in the summary."""
        from genoscan.formats.interval_reader import read_intervals  # pyarrow is slow to import

        name = describe_source(source, parameter)
        with log_step(f"Reading {name}"):
            return self.resolver.resolve_table(read_intervals(source, parameter), name)

    def stream_intervals(self, source: TableSource, parameter: str) -> Iterator[Intervals]:
        """Yield every row in batches, as `ContigResolver.resolve_batch` returns them."""
        from genoscan.formats.interval_reader import read_interval_batches

        name = describe_source(source, parameter)
        for table in read_interval_batches(source, parameter):
            yield self.resolver.resolve_batch(table, name)
        self.resolver.check_resolved(name)

    def load_merged_intervals(self, source: TableSource, parameter: str) -> Intervals:
        return merge_intervals(clip_intervals(self.load_intervals(source, parameter), self.genome))

    @cached_property
    def regions(self) -> Intervals:
        """The union of `region` and `regions`; the whole genome if neither is given."""
        source = self._options.get("regions")
        if not self._region_strings and source is None:
            return self.genome.to_intervals()
        rows = [parse_region(text, self.resolver) for text in self._region_strings]
        parts = [Intervals(*np.array(rows, np.int64).reshape(-1, 3).T)]
        if source is not None:
            parts.append(self.load_merged_intervals(source, "regions"))
        regions = merge_intervals(concatenate_intervals(parts))
        if not len(regions):
            raise GenoscanError(f"`regions` selects no base: {describe_source(source, 'regions')} has no interval")
        return regions

    @property
    def bases(self) -> int:
        return int(self.regions.lengths.sum())

    @property
    def chunk_size(self) -> int:
        return self.select_chunk_size(DEFAULT_CHUNK_SIZE)

    def select_chunk_size(self, preferred_size: int) -> int:
        """Return the user's chunk size, or else at most `preferred_size`, so that every thread has several chunks."""
        balanced_size = self.bases // (_CHUNKS_PER_THREAD * max(self.executor.thread_count, 1))
        default_size = min(preferred_size, max(balanced_size, _MIN_DEFAULT_CHUNK_SIZE))
        return self._options.get("chunk_size") or default_size

    @property
    def map_intervals(self) -> IntervalMapper:
        return IntervalMapper(self.genome, self.executor, self.chunk_size, self.skip_masked, self.progress)

    def stream(self, title: str, job: Callable[[Chunk], TaskResult], plan: ChunkPlan, writers: NamedWriters) -> Counter:
        """Run `job` on every chunk, append its results to `writers` in order, and return the sum of its counters."""
        return run_pipeline(self.executor, title, job, plan, writers, self.progress)

    def describe_provenance(self, command: str, options: dict[str, Any], **details: Any) -> Summary:
        """Return what determines the result. It goes into Parquet's metadata and starts the summary."""
        regions = self._options.get("regions")
        shared_options = {
            "region": self._region_strings,
            "regions": None if regions is None else describe_source(regions, "regions"),
            "skip_masked": self.skip_masked,
        }
        if aliases := self._options.get("aliases"):
            shared_options["aliases"] = str(aliases)
        header = {"command": command, "version": __version__, "genome": list(map(str, self._genome_paths))}
        return header | details | {"options": options | shared_options}

    def write_summary(self, provenance: Summary, results: object) -> Summary:
        """Complete the summary with a record of `results`, write it if a file was named, and return it."""
        summary = (
            provenance
            | to_summary(results)
            | {"inputs": to_summary(dict(self.resolver.reports) if self._genome_paths else {})}
        )
        summary |= {"threads": self.executor.thread_count, "seconds": round(perf_counter() - self._start_time, 3)}
        if self._summary_stream:
            with wrap_write_errors(str(self._options["summary"])):
                self._summary_stream.write(to_json(summary))
        return summary
