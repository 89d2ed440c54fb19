"""A genome as UCSC's 2bit, which an assembly hub needs and no Python library writes."""

import struct
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from genoscan.core.alphabet import UNKNOWN, Codes
from genoscan.core.arrays import Bytes
from genoscan.core.errors import GenoscanError
from genoscan.core.jit import kernel
from genoscan.genome.reference import Genome

MAX_CONTIG_LENGTH = (1 << 31) - 1
MAX_NAME_BYTES = 255

_SIGNATURE = 0x1A412743
_CHUNK_BASES = 1 << 22  # a multiple of the four that share a byte
_MAX_VERSION_0_OFFSET = (1 << 32) - 1


def write_two_bit(genome: Genome, stream: BinaryIO) -> None:
    """Write version 0 if every record's offset fits in 32 bits, since IGV reads no other; else version 1."""
    if genome.lengths.max() > MAX_CONTIG_LENGTH or max(len(name.encode()) for name in genome.names) > MAX_NAME_BYTES:
        raise GenoscanError(
            f"2bit holds contigs of at most {MAX_CONTIG_LENGTH:,} bases with names of at most {MAX_NAME_BYTES} bytes; "
            "split or rename the genome's contigs"
        )
    # The offsets also depend on the runs of N and of lower case, which are known only once they are written.
    may_fit = genome.lengths[:-1].sum() // 4 <= _MAX_VERSION_0_OFFSET
    if not (may_fit and _try_write_version(genome, stream, 0)):
        _try_write_version(genome, stream, 1)


def _try_write_version(genome: Genome, stream: BinaryIO, version: int) -> bool:
    names = [name.encode() for name in genome.names]
    offset_layout = struct.Struct("<Q" if version else "<I")
    stream.seek(0)
    index_start = stream.write(struct.pack("<4I", _SIGNATURE, version, len(names), 0))
    stream.seek(index_start + sum(map(len, names)) + len(names) * (1 + offset_layout.size))
    index_entries = []
    for contig, name in enumerate(names):
        if version == 0 and stream.tell() > _MAX_VERSION_0_OFFSET:
            return False
        index_entries.append(bytes([len(name)]) + name + offset_layout.pack(stream.tell()))
        stream.writelines(_encode_record(genome, contig))
    stream.seek(index_start)
    stream.writelines(index_entries)
    return True


def _encode_record(genome: Genome, contig: int) -> list[bytes]:
    length = int(genome.lengths[contig])
    packed, unknown_edges, masked_edges = [], [], []
    for start in range(0, length, _CHUNK_BASES):
        end = min(length, start + _CHUNK_BASES)
        codes = genome.read_codes(contig, start, end)
        packed.append(_pack_bases(codes).tobytes())
        unknown_edges.append(start + _find_run_edges(codes == UNKNOWN))
        masked_edges.append(start + _find_run_edges(codes != genome.read_codes(contig, start, end, skip_masked=True)))
    return [struct.pack("<I", length), _encode_runs(unknown_edges), _encode_runs(masked_edges), bytes(4), *packed]


def _find_run_edges(is_inside: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the runs' starts and ends, alternating."""
    padded = np.concatenate(([False], is_inside, [False]))
    return np.flatnonzero(padded[1:] != padded[:-1])


def _encode_runs(edges: list[NDArray[np.intp]]) -> bytes:
    start, end = np.concatenate(edges).reshape(-1, 2).T
    return np.concatenate(([len(start)], start, end - start)).astype("<u4").tobytes()


@kernel
def _pack_bases(codes: Codes) -> Bytes:
    """Four bases a byte, the first in the highest bits, as T, C, A, G = 0, 1, 2, 3."""
    bits = np.zeros((len(codes) + 3) // 4 * 4, np.uint8)
    for index in range(len(codes)):
        code = codes[index]
        bits[index] = 2 * (code == 0) + (code == 1) + 3 * (code == 2)
    packed = np.empty(len(bits) // 4, np.uint8)
    for index in range(len(packed)):
        first = 4 * index
        packed[index] = bits[first] << 6 | bits[first + 1] << 4 | bits[first + 2] << 2 | bits[first + 3]
    return packed
