"""The two indexes of bigWig and bigBed: the B+ tree of contig names and the R-tree of blocks."""

import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Integers, compute_offsets

FAN_OUT = 256

_CONTIG_TREE_MAGIC, _BLOCK_TREE_MAGIC = 0x78CA8C91, 0x2468ACE0
_NODE_HEADER = struct.Struct("<?xH")
_BOUNDS = [("first_contig", "<u4"), ("start", "<u4"), ("last_contig", "<u4"), ("end", "<u4")]
_BRANCH = np.dtype([*_BOUNDS, ("offset", "<u8")])
_LEAF = np.dtype([*_BOUNDS, ("offset", "<u8"), ("size", "<u8")])
LEAF = struct.Struct("<4I2Q")  # the same layout

_NODES_PER_BATCH = 256

ParentBuilder = Callable[[NDArray, int], NDArray]


class Blocks(NamedTuple):
    """Compressed blocks in genome order, and the leaves that index them, with offsets from the start of `data`."""

    data: NDArray[np.uint8]
    leaves: NDArray


def index_blocks(data: NDArray[np.uint8], sizes: Integers, *bounds: NDArray) -> Blocks:
    """`bounds` are each block's first contig, start, last contig, and largest end on its last contig."""
    leaves = np.empty(len(sizes), _LEAF)
    for name, column in zip(_LEAF.fields or (), (*bounds, compute_offsets(sizes)[:-1], sizes), strict=True):
        leaves[name] = column
    return Blocks(data, leaves)


def _encode_nodes(entries: NDArray, is_leaf: bool, fan_out: int) -> Iterator[bytes]:
    """Yield nodes that are padded to one size, as UCSC's writer makes them."""
    for first_entry in range(0, max(1, len(entries)), fan_out):
        node = entries[first_entry : first_entry + fan_out]
        yield _NODE_HEADER.pack(is_leaf, len(node)) + node.tobytes().ljust(fan_out * entries.itemsize, b"\0")


def _write_branches(
    stream: BinaryIO, leaf_parents: NDArray, leaf_size: int, fan_out: int, build_parents: ParentBuilder
) -> None:
    """Write all levels but the leaves, root first. `leaf_parents` has an entry, without offset, for each leaf node."""
    levels = []
    level = leaf_parents
    while len(level) > 1:
        levels.append(level)
        level = build_parents(level, fan_out)
    for level in reversed(levels):
        node_count = -(-len(level) // fan_out)
        children_offset = stream.tell() + node_count * (_NODE_HEADER.size + fan_out * level.itemsize)
        child_entry_size = leaf_size if level is leaf_parents else level.itemsize
        level["offset"] = children_offset + np.arange(len(level)) * (_NODE_HEADER.size + fan_out * child_entry_size)
        stream.writelines(_encode_nodes(level, False, fan_out))


def _build_key_parents(entries: NDArray, fan_out: int) -> NDArray:
    first_keys = entries["key"][::fan_out]
    parents = np.zeros(len(first_keys), [("key", first_keys.dtype), ("offset", "<u8")])
    parents["key"] = first_keys
    return parents


def _build_range_parents(entries: NDArray, fan_out: int) -> NDArray:
    """Return an entry for each node of `entries`, which are sorted by start. It has the node's largest end."""
    first_entries = np.arange(0, len(entries), fan_out)
    parents = np.zeros(len(first_entries), _BRANCH)
    parents["first_contig"], parents["start"] = entries["first_contig"][::fan_out], entries["start"][::fan_out]
    global_ends = entries["last_contig"].astype(np.uint64) << 32 | entries["end"]
    largest_ends = np.maximum.reduceat(global_ends, first_entries)
    parents["last_contig"], parents["end"] = largest_ends >> 32, largest_ends & 0xFFFFFFFF
    return parents


def write_contig_tree(stream: BinaryIO, names: list[str], lengths: Integers) -> None:
    """A contig's id is its index in `names`. The keys are sorted, because UCSC's reader bisects them."""
    keys = np.array([name.encode() for name in names])
    order = np.argsort(keys)
    leaves = np.empty(len(keys), [("key", keys.dtype), ("id", "<u4"), ("length", "<u4")])
    leaves["key"], leaves["id"], leaves["length"] = keys[order], order, lengths[order]
    fan_out = min(FAN_OUT, len(keys))
    stream.write(struct.pack("<4IQ8x", _CONTIG_TREE_MAGIC, fan_out, keys.itemsize, 8, len(keys)))
    _write_branches(stream, _build_key_parents(leaves, fan_out), leaves.itemsize, fan_out, _build_key_parents)
    stream.writelines(_encode_nodes(leaves, True, fan_out))


class BlockIndex:
    """An R-tree of consecutive blocks. Its leaves are spooled to disk: a soft-masked genome has millions."""

    def __init__(self, spool: BinaryIO, fan_out: int = FAN_OUT) -> None:
        self._spool, self._fan_out = spool, fan_out
        self.block_count = 0

    def add(self, blocks: Blocks) -> None:
        """Add the blocks that follow those added before."""
        self.add_leaves(blocks.leaves.tobytes())

    def add_leaves(self, leaves: bytes) -> None:
        """Add encoded leaves. Their offsets are ignored: `write` derives them from the sizes."""
        self._spool.write(leaves)
        self.block_count += len(leaves) // LEAF.size

    def write(self, stream: BinaryIO, items_per_block: int) -> None:
        """Write the tree at the position of `stream`, which must be the end of the blocks that it indexes."""
        data_end, data_size, parent_batches = stream.tell(), 0, []
        for leaves in self._read_leaves():
            parent_batches.append(_build_range_parents(leaves, self._fan_out))
            data_size += int(leaves["size"].sum())
        leaf_parents = np.concatenate(parent_batches)
        bounds = _build_range_parents(leaf_parents, len(leaf_parents))[0].item()[:4] if self.block_count else (0,) * 4
        header = _BLOCK_TREE_MAGIC, self._fan_out, self.block_count, *bounds, data_end, items_per_block
        stream.write(struct.pack("<2IQ4IQI4x", *header))
        _write_branches(stream, leaf_parents, LEAF.size, self._fan_out, _build_range_parents)
        offset = data_end - data_size
        for leaves in self._read_leaves():
            offsets = offset + compute_offsets(leaves["size"].astype(np.int64))
            leaves["offset"], offset = offsets[:-1], int(offsets[-1])
            stream.writelines(_encode_nodes(leaves, True, self._fan_out))

    def _read_leaves(self) -> Iterator[NDArray]:
        """Yield batches of whole nodes; at least one batch, even if it is empty."""
        batch_size = _NODES_PER_BATCH * self._fan_out
        self._spool.seek(0)
        for _ in range(0, max(1, self.block_count), batch_size):
            yield np.frombuffer(bytearray(self._spool.read(batch_size * LEAF.size)), _LEAF)
