"""Many sequences in one array of base codes."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import Codes, T, encode_sequence, reverse_complement
from genoscan.core.arrays import Integers, compute_offsets, concatenate_ranges
from genoscan.core.errors import OptionError

if TYPE_CHECKING:
    import pyarrow as pa

# A pandas or polars Series is an iterable of strings too.
Sequences: TypeAlias = Union[str, Iterable[str], "pa.Array", "pa.ChunkedArray", "PackedSequences"]

_GATHER_BATCH_BASES = 1 << 20  # a gather's indexes take 16 bytes for each base


class PackedSequences(NamedTuple):
    """Sequence i is `codes[offsets[i] : offsets[i + 1]]`; the offsets run from 0 to `len(codes)`."""

    codes: Codes
    offsets: Integers

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    @property
    def has_unknown(self) -> NDArray[np.bool_]:
        unknown_positions = np.flatnonzero(self.codes > T)
        return np.diff(np.searchsorted(unknown_positions, self.offsets)) > 0

    def iter_batches(self, base_count: int) -> Iterator["PackedSequences"]:
        """Yield at least one batch of consecutive sequences, each of about `base_count` bases."""
        for first, end in _split_rows(self.offsets, base_count):
            yield self.slice_rows(first, end)

    def slice_rows(self, first: int, end: int) -> "PackedSequences":
        offsets = self.offsets[first : end + 1]
        return PackedSequences(self.codes[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: Integers) -> "PackedSequences":
        """Return the sequences at the indexes `rows`, in that order."""
        return gather_sequences(self.codes, self.offsets[rows], self.lengths[rows])

    def reverse_complement(self) -> "PackedSequences":
        """Return each sequence's reverse complement, in the same row."""
        return gather_sequences(reverse_complement(self.codes), len(self.codes) - self.offsets[1:], self.lengths)


def gather_sequences(codes: Codes, starts: Integers, lengths: Integers) -> PackedSequences:
    """Return the sequences `codes[starts[i] : starts[i] + lengths[i]]`."""
    offsets = compute_offsets(lengths)
    if len(lengths) and (lengths == lengths[0]).all():  # copies whole rows, about 20 times as fast
        windows = np.lib.stride_tricks.sliding_window_view(codes, int(lengths[0]))
        return PackedSequences(windows[starts].ravel(), offsets)
    gathered = np.empty(offsets[-1], np.uint8)
    for first, end in _split_rows(offsets, _GATHER_BATCH_BASES):
        gathered[offsets[first] : offsets[end]] = codes[concatenate_ranges(starts[first:end], lengths[first:end])]
    return PackedSequences(gathered, offsets)


def _split_rows(offsets: Integers, base_count: int) -> Iterator[tuple[int, int]]:
    boundaries = np.flatnonzero(np.diff(offsets[:-1] // base_count)) + 1
    return pairwise([0, *boundaries.tolist(), len(offsets) - 1])


def pack_sequences(sequences: Sequences) -> PackedSequences:
    """Encode a string, an iterable of strings, a mapping's values or a column. A missing value is an empty sequence."""
    if isinstance(sequences, PackedSequences):
        return sequences
    if hasattr(sequences, "__arrow_c_stream__") or hasattr(sequences, "__arrow_c_array__"):
        return _pack_column(sequences)
    if isinstance(sequences, Mapping):
        sequences = sequences.values()
    values = (
        list(sequences) if isinstance(sequences, Iterable) and not isinstance(sequences, str | bytes) else [sequences]
    )
    strings: list[Any] = ["" if value is None else value for value in values]
    if sequences is None or not all(isinstance(string, str) for string in strings):
        raise _create_type_error(f"{sequences!r:.60}")
    return PackedSequences(encode_sequence("".join(strings)), np.cumsum([0, *map(len, strings)]))


def _pack_column(sequences: Any) -> PackedSequences:
    import pyarrow as pa

    try:
        column = pa.chunked_array([sequences] if hasattr(sequences, "__arrow_c_array__") else sequences)
    except pa.ArrowException as error:
        raise _create_type_error(f"a column of mixed types ({error!s:.100})") from error
    if column.null_count == len(column):
        return pack_sequences([""] * len(column))
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int64(), pa.large_string()))  # Arrow cannot decode string views
    elif column.type not in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        raise _create_type_error(f"a column of {column.type!s:.60}")
    column = column.cast(pa.large_string())
    array = (column.fill_null("") if column.null_count else column).combine_chunks()
    _, offset_buffer, letter_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(array) + 1]
    letters = np.frombuffer(letter_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return PackedSequences(encode_sequence(letters), offsets - offsets[0])


def _create_type_error(actual: str) -> OptionError:
    return OptionError(f"`sequences` must be a string, a list of strings or a column of strings, not {actual}")
