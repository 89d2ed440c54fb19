"""A genome: the contigs of one or more files, each read directly or from a scratch copy of its letters."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial
from itertools import chain, compress
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from genoscan.core.alphabet import Codes
from genoscan.core.arrays import Bytes, Integers, compute_offsets
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.intervals import Intervals
from genoscan.core.paths import PathLike, wrap_read_errors, wrap_write_errors
from genoscan.core.validation import to_list
from genoscan.genome.fasta_index import check_not_truncated, passes_spot_check, read_fai, save_fai
from genoscan.genome.fasta_kernels import LENGTH
from genoscan.genome.fasta_parser import FastaIndex, decode_names, index_records
from genoscan.genome.fasta_reader import FastaReader
from genoscan.genome.fasta_stream import is_stored_verbatim, read_genome_blocks
from genoscan.genome.file_signature import FileSignature


@runtime_checkable
class PyfaidxFasta(Protocol):
    """A `pyfaidx.Fasta`, of which only the file name is used."""

    filename: str
    faidx: object


GenomePaths = PathLike | PyfaidxFasta | Sequence[PathLike | PyfaidxFasta]


class Genome:
    """The non-empty contigs, in the input's order."""

    def __init__(self, names: list[str], reader: FastaReader) -> None:
        self.names = names
        self.reader = reader
        self.lengths = reader.lengths.copy()

    @cached_property
    def contig_indexes(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def to_intervals(self) -> Intervals:
        """Return an interval for each whole contig."""
        return Intervals(np.arange(len(self.names)), np.zeros_like(self.lengths), self.lengths)

    def read_intervals(self, intervals: Intervals, skip_masked: bool = False) -> tuple[Codes, Integers]:
        """Return codes and offsets: interval i is `codes[offsets[i] : offsets[i + 1]]`, OUTSIDE beyond its contig."""
        offsets = compute_offsets(intervals.end - intervals.start)
        reader = self.reader.take(intervals.contig)
        return reader.read_codes(intervals.start, intervals.end, offsets, skip_masked), offsets

    def read_codes(self, contig: int, start: int, end: int, skip_masked: bool = False) -> Codes:
        interval = Intervals(*np.array([[contig], [start], [end]], np.int64))
        return self.read_intervals(interval, skip_masked)[0]


class _GenomeFile(NamedTuple):
    data_path: str  # the file itself, or its scratch copy
    fasta_index: FastaIndex
    signature: FileSignature | None = None
    save_index: Callable[[], None] | None = None


def list_genome_paths(genome: GenomePaths) -> list[PathLike]:
    return [item.filename if isinstance(item, PyfaidxFasta) else item for item in to_list(genome)]


@contextmanager
def open_genome(genome: GenomePaths, scratch_directory: PathLike | None = None) -> Iterator[Genome]:
    """Scratch copies go to `scratch_directory` (by default the system's) and are deleted after the `with` block."""
    paths = [Path(path) for path in list_genome_paths(genome)]
    if not paths:
        raise OptionError("`genome` must name at least one file")
    with ExitStack() as stack:
        yield _combine_files(paths, [_open_file(path, stack, scratch_directory) for path in paths])


def _combine_files(paths: list[Path], files: list[_GenomeFile]) -> Genome:
    file_index = np.repeat(np.arange(len(files)), [len(file.fasta_index.names) for file in files])
    names = decode_names(chain.from_iterable(file.fasta_index.names for file in files))
    _check_names(names, paths, file_index)
    layout = np.concatenate([file.fasta_index.layout for file in files])
    is_nonempty = layout[:, LENGTH] > 0
    if not is_nonempty.any():
        raise GenoscanError(f"{paths[0]} is empty: it has headers but no sequence; give a FASTA or 2bit genome")
    for file in files:  # only now, so that a rejected genome leaves no index
        if file.save_index:
            file.save_index()
    data_paths = {index: file.data_path for index, file in enumerate(files)}
    signatures = {index: file.signature for index, file in enumerate(files)}
    reader = FastaReader(data_paths, signatures, file_index[is_nonempty], layout[is_nonempty])
    return Genome(list(compress(names, is_nonempty.tolist())), reader)


def _check_names(names: list[str], paths: list[Path], file_index: Integers) -> None:
    distinct_names = set(names)
    if "" in distinct_names:
        path = paths[file_index[names.index("")]]
        raise GenoscanError(f"{path} has a contig with an empty name; write a name after each '>'")
    if len(distinct_names) < len(names):
        duplicate_name = Counter(names).most_common(1)[0][0]
        is_duplicate = [name == duplicate_name for name in names]
        duplicate_paths = dict.fromkeys(str(paths[index]) for index in file_index[is_duplicate])
        raise GenoscanError(
            f"{' and '.join(duplicate_paths)}: duplicate contig name {duplicate_name!r}; "
            "make the names differ in their first word"
        )


def _open_file(path: Path, stack: ExitStack, scratch_directory: PathLike | None) -> _GenomeFile:
    with wrap_read_errors(path):
        signature = FileSignature.from_status(path.stat()) if path.is_file() else None
        file = _index_file(path, stack, scratch_directory, signature)
        if signature:
            signature.check_unchanged(path, path.stat())
    return file


def _index_file(
    path: Path, stack: ExitStack, scratch_directory: PathLike | None, signature: FileSignature | None
) -> _GenomeFile:
    saved_index = read_fai(path)
    with closing(read_genome_blocks(path)) as remaining_blocks:
        first_block = next(remaining_blocks)
        blocks: Iterable[bytes] = chain([first_block], remaining_blocks)
        if is_stored_verbatim(path, first_block):
            if saved_index and passes_spot_check(path, saved_index):
                return _GenomeFile(str(path.absolute()), saved_index, signature)
            index = index_records(blocks, source=path)
            if index.has_regular_lines and not index.has_ignored_text:
                check_not_truncated(path, index, saved_index)
                return _GenomeFile(str(path.absolute()), index, signature, partial(save_fai, path, index, saved_index))
            blocks = read_genome_blocks(path)
        copy_path, index = _copy_letters(path, blocks, stack, scratch_directory or gettempdir())
    check_not_truncated(path, index, saved_index)
    lengths = index.layout[:, LENGTH]
    single_line_layout = np.column_stack((lengths, compute_offsets(lengths)[:-1], lengths, lengths))
    return _GenomeFile(copy_path, FastaIndex(index.names, single_line_layout))


def _copy_letters(path: Path, blocks: Iterable[bytes], stack: ExitStack, directory: PathLike) -> tuple[str, FastaIndex]:
    """Write the letters of `blocks` to a scratch file, and return its path and the index of `blocks`."""
    description = f"a scratch copy of the genome in {directory} (set TMPDIR to move it)"
    with wrap_write_errors(description):
        copy = stack.enter_context(NamedTemporaryFile(buffering=0, prefix=".genoscan-", dir=directory))  # noqa: SIM115

    def write_letters(letters: Bytes) -> None:
        with wrap_write_errors(description):
            while len(letters):  # an unbuffered write may be partial
                letters = letters[copy.write(letters.data) :]

    return str(Path(copy.name).absolute()), index_records(blocks, write_letters, path)
