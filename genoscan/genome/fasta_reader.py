"""Reads intervals of a genome as base codes, from byte offsets alone, so that a task needs no index."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from genoscan.core.alphabet import OUTSIDE, UNKNOWN, A, C, Codes, G, T
from genoscan.core.arrays import Bytes, Index, Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.jit import inlined, nonallocating_kernel
from genoscan.core.paths import wrap_read_errors
from genoscan.genome.fasta_kernels import LENGTH, LINE_BASES, LINE_BYTES
from genoscan.genome.fasta_parser import get_byte_offsets
from genoscan.genome.file_signature import FileSignature

BUFFER_BYTES = 1 << 18  # stays in the L2 cache between the read, the copy and the encoding

_MAX_COALESCED_GAP = 1024  # intervals that are fewer bytes apart share a read
_FIXED_COPY_BYTES = 128  # covers the usual line lengths; a copy of constant size compiles to a few vector moves
_NOT_A_LETTER = 255
_SPACE = ord(" ")
# As 8-bit constants, which keep the vector lanes 8 bits wide.
_LOWER_CASE_BIT = np.uint8(0x20)
_UPPER_A, _UPPER_C, _UPPER_G, _UPPER_U = np.frombuffer(b"ACGU", np.uint8)
_LOWER_A, _HYPHEN, _PERIOD, _ASTERISK, _QUESTION_MARK = np.frombuffer(b"a-.*?", np.uint8)
_NO_FAILURE = -1


class FastaReader(NamedTuple):
    """The locations of some contigs on disk, one row each."""

    paths: dict[int, str]  # by file index
    signatures: dict[int, FileSignature | None]  # None for a scratch copy
    file_index: Integers
    layout: Integers  # (rows, 4), as in a FastaIndex

    @property
    def lengths(self) -> Integers:
        return self.layout[:, LENGTH]

    def take(self, rows: Integers | slice) -> "FastaReader":
        file_index = self.file_index[rows]
        paths = {index: self.paths[index] for index in np.flatnonzero(np.bincount(file_index)).tolist()}
        signatures = {index: self.signatures[index] for index in paths}
        layout = self.layout[rows] if isinstance(rows, slice) else self.layout.take(rows, axis=0)
        return FastaReader(paths, signatures, file_index, layout)

    def read_codes(self, start: Integers, end: Integers, offsets: Integers, skip_masked: bool) -> Codes:
        """Return `offsets[-1]` codes: bases `[start[i], end[i])` of row i at `offsets[i]`, and OUTSIDE elsewhere."""
        codes = np.full(offsets[-1], OUTSIDE, np.uint8)
        clipped_start, clipped_end = np.maximum(start, 0), np.minimum(end, self.lengths)
        targets = offsets[:-1] + clipped_start - start
        for file_index, path in self.paths.items():
            rows = np.flatnonzero((self.file_index == file_index) & (clipped_end > clipped_start))
            if len(rows):
                layout = self.layout.take(rows, axis=0)  # several times faster than indexing
                requests = _build_requests(layout, clipped_start[rows], clipped_end[rows], targets[rows])
                _read_file(path, self.signatures[file_index], requests, skip_masked, codes)
        return codes


# The columns of a request, which describes one interval.
_BYTE_START, _READ_END, _BASE_COUNT, _FIRST_COLUMN, _LINE_BASES, _LINE_BYTES, _TARGET = range(7)


def _build_requests(layout: Integers, start: Integers, end: Integers, targets: Integers) -> Integers:
    """Return a request for each interval, in file order."""
    byte_starts = get_byte_offsets(layout, start)
    byte_ends = get_byte_offsets(layout, end - 1) + 1
    line_bases, line_bytes = layout[:, LINE_BASES], layout[:, LINE_BYTES]
    columns = (byte_starts, byte_ends, end - start, start % line_bases, line_bases, line_bytes, targets)
    requests = np.stack(columns, axis=1, dtype=np.int64).take(np.argsort(byte_starts, kind="stable"), axis=0)

    # A read may continue to the end of its group of nearby intervals.
    running_ends = np.maximum.accumulate(requests[:, _READ_END])
    is_group_end = np.append(requests[1:, _BYTE_START] > running_ends[:-1] + _MAX_COALESCED_GAP, True)
    group_indexes = np.cumsum(is_group_end) - is_group_end
    requests[:, _READ_END] = running_ends[is_group_end][group_indexes]
    return requests


def _read_file(path: str, signature: FileSignature | None, requests: Integers, skip_masked: bool, codes: Codes) -> None:
    case_mask = 0xFF if skip_masked else 0xFF ^ int(_LOWER_CASE_BIT)
    buffer = np.empty(BUFFER_BYTES, np.uint8)
    with wrap_read_errors(path), Path(path).open("rb", buffering=0) as stream:
        failure_offset = _read_requests(stream.fileno(), requests, case_mask, buffer, codes)
        if signature:
            signature.check_unchanged(path, os.fstat(stream.fileno()))
        if failure_offset != _NO_FAILURE:
            os.pread(stream.fileno(), 1, failure_offset)  # raises the OSError, if the cause was one
            raise GenoscanError(f"{path} does not match its index; delete {path}.fai and run again")


def _get_address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@intrinsic
def _copy_bytes(_: Any, source: Any, source_start: Any, target: Any, target_start: Any, size: Any) -> Any:
    """Copy `size` bytes with memcpy: a line is too short to amortize the setup of a vectorized loop."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source_address = _get_address(context, builder, source, *arguments[:2])
        target_address = _get_address(context, builder, target, *arguments[2:4])
        cgutils.raw_memcpy(builder, target_address, source_address, arguments[4], 1)

    return types.void(source, types.int64, target, types.int64, types.int64), generate_code


@intrinsic
def _read_bytes(_: Any, descriptor: Any, buffer: Any, size: Any, offset: Any) -> Any:
    """Call POSIX pread, so that a task's many small reads do not take the GIL."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.make_array(buffer)(context, builder, arguments[1]).data
        arguments = [arguments[0], address, *arguments[2:]]
        function_type = ir.FunctionType(ir.IntType(64), [argument.type for argument in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, "pread"), arguments)

    return types.int64(types.int32, buffer, types.int64, types.int64), generate_code


@inlined
def _encode_byte(byte: int, case_mask: int) -> int:
    """Return the code of `byte`, or _NOT_A_LETTER. Comparisons vectorize, where a table lookup would not."""
    is_alphabetic = np.uint8((byte | _LOWER_CASE_BIT) - _LOWER_A) < np.uint8(26)
    is_placeholder = (byte == _HYPHEN) | (byte == _PERIOD) | (byte == _ASTERISK) | (byte == _QUESTION_MARK)
    letter = np.uint8(byte & np.uint8(case_mask))
    code = np.uint8(UNKNOWN) if is_alphabetic | is_placeholder else np.uint8(_NOT_A_LETTER)
    code = np.uint8(A) if letter == _UPPER_A else code
    code = np.uint8(C) if letter == _UPPER_C else code
    code = np.uint8(G) if letter == _UPPER_G else code
    # The letters T and U differ in bit 0.
    return np.uint8(T) if np.uint8(letter | 1) == _UPPER_U else code  # type: ignore[return-value]


@nonallocating_kernel
def _read_requests(descriptor: int, requests: Integers, case_mask: int, buffer: Bytes, codes: Codes) -> int:
    """Copy each request's bases, without line endings, to `codes`.

    Return _NO_FAILURE, or the file offset at which a read failed or the text contradicted the layout.
    """
    buffer_start = buffer_end = 0
    for row in range(len(requests)):
        offset, target = requests[row, _BYTE_START], requests[row, _TARGET]
        target_end = target + requests[row, _BASE_COUNT]
        line_bases, line_bytes = requests[row, _LINE_BASES], requests[row, _LINE_BYTES]
        line_end = offset + line_bases - requests[row, _FIRST_COLUMN]
        while target < target_end:
            if offset < buffer_start or offset >= buffer_end:
                read_size = min(len(buffer), requests[row, _READ_END] - offset)
                read_size = _read_bytes(descriptor, buffer, read_size, offset)  # type: ignore[call-arg]
                if read_size <= 0:
                    return offset
                buffer_start, buffer_end = offset, offset + read_size

            first_target = target
            while target < target_end and offset < buffer_end:
                if line_end - offset == line_bases and line_bytes <= _FIXED_COPY_BYTES:
                    # Whole lines, far enough from both ends: the next line overwrites what is copied in excess.
                    while max(target - target_end, offset - buffer_end) < -_FIXED_COPY_BYTES:
                        source = offset - buffer_start
                        _copy_bytes(buffer, source, codes, target, _FIXED_COPY_BYTES)  # type: ignore[call-arg]
                        if buffer[Index(source + line_bases)] > _SPACE:
                            return offset
                        target += line_bases
                        offset += line_bytes
                    line_end = offset + line_bases
                size = min(target_end - target, min(line_end, buffer_end) - offset)
                _copy_bytes(buffer, offset - buffer_start, codes, target, size)  # type: ignore[call-arg]
                target += size
                offset += size
                if offset == line_end and target < target_end:
                    if offset < buffer_end and buffer[Index(offset - buffer_start)] > _SPACE:
                        return offset
                    offset += line_bytes - line_bases
                    line_end = offset + line_bases

            combined_bits = np.uint8(0)
            for index in range(target - first_target):
                code = _encode_byte(codes[Index(first_target + index)], case_mask)
                codes[Index(first_target + index)] = code
                combined_bits = np.uint8(combined_bits | code)
            if combined_bits == _NOT_A_LETTER:
                return offset
    return _NO_FAILURE
