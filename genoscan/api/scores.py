"""`scores`: one contig's track as a lazy array."""

import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from genoscan.core.limits import ChunkSize, Step, Window
from genoscan.core.paths import PathLike
from genoscan.core.scorer import Scorer, ScorerSource
from genoscan.core.validation import validate_arguments
from genoscan.engine.chunks import DEFAULT_CHUNK_SIZE
from genoscan.engine.window_layout import read_windows
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.reference import GenomePaths, open_genome
from genoscan.model.catalog import create_scorer


@dataclass(frozen=True, eq=False)
class _ContigScores:
    """The minimal array interface for Dask. Dask fuses nested slices, so only the requested items are scored."""

    scorer: Scorer
    reader: FastaReader
    skip_masked: bool
    shape: tuple[int]
    first_window_item: int  # the item that holds the score of the contig's first window
    dtype = np.dtype(np.float32)
    ndim = 1

    def __getitem__(self, key: Any) -> NDArray[np.float32]:
        items = range(self.shape[0])[key[0] if isinstance(key, tuple) else key]
        if isinstance(items, int):
            return self[items : items + 1][0]
        if not items:
            return np.empty(0, np.float32)
        first_window, size = min(items[0], items[-1]) - self.first_window_item, abs(items[-1] - items[0]) + 1
        # A window that extends past the contig reads OUTSIDE codes, and so scores NaN.
        codes, layout = read_windows(
            self.reader, np.array([first_window]), np.array([size]), self.scorer.spec, self.skip_masked
        )
        return self.scorer.score(codes).values[layout.first[0] :][:size][:: items.step]


@validate_arguments
def scores(
    genome: GenomePaths,
    chrom: str,
    model: PathLike | ScorerSource = "a-form",
    *,
    window: Window | None = None,
    step: Step | None = None,
    skip_masked: bool = False,
    chunk_size: ChunkSize = DEFAULT_CHUNK_SIZE,
) -> da.Array:
    """Return one contig's scores as a lazy array.

    Parameters
    ----------
    genome
        One or more FASTA files.
    chrom
        The contig's name.
    model
        A model's name, its file, or a `Model`.
    window, step
        The bases in a window, and from one window to the next. None means the model's default.
    skip_masked
        Whether lower-case bases count as unknown.
    chunk_size
        The bases in each chunk of the array.

    Returns
    -------
    dask.array.Array
        float32, with NaN where there is no score. Item `i` is the score of the window that starts at `i * step`. For
        a model that scores its window's center, it is the score of base `i * step`, as in the bigWig.
    """
    scorer = create_scorer(model, window, step)
    spec = scorer.spec
    with ExitStack() as stack:
        reference = stack.enter_context(open_genome(genome))
        reader = reference.reader.take(np.array([ContigResolver(reference).get_index(chrom, "chrom")]))
        length = int(reader.lengths[0])
        item_count = -(-length // spec.step) if spec.scored_span == "center" else spec.count_windows(length)
        source = _ContigScores(scorer, reader, skip_masked, (item_count,), -(-spec.span_offset // spec.step))
        weakref.finalize(source, stack.pop_all().close)  # a decompressed genome must outlive the array
    chunk_item_count = max(1, chunk_size // spec.step)
    return da.from_array(source, chunk_item_count, name=False, fancy=False, meta=np.empty(0, np.float32))
