import io
import struct

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from genoscan.formats.bigwig.indexes import BlockIndex, index_blocks


def read_leaves(file, offset):
    """Return the leaves below a node, after checking that each branch has their first start and largest end."""
    is_leaf, count = struct.unpack_from("<?xH", file, offset)
    if is_leaf:
        return [struct.unpack_from("<4I2Q", file, offset + 4 + 32 * index) for index in range(count)]
    all_leaves = []
    for index in range(count):
        entry = struct.unpack_from("<4IQ", file, offset + 4 + 24 * index)
        leaves = read_leaves(file, entry[4])
        assert entry[:4] == (*leaves[0][:2], *max(leaf[2:4] for leaf in leaves))
        all_leaves += leaves
    return all_leaves


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 99), st.integers(1, 2**31)), min_size=1, max_size=70))
def test_block_index_holds_the_largest_end_of_nested_blocks(rows):
    contig, start, length = np.array(sorted(rows)).T
    stream, index = io.BytesIO(), BlockIndex(io.BytesIO(), fan_out=3)
    stream.write(bytes(7 + 5 * len(rows)))
    index.add(
        index_blocks(np.empty(5 * len(rows), np.uint8), np.full(len(rows), 5), contig, start, contig, start + length)
    )
    index.write(stream, 1)
    leaves = read_leaves(stream.getvalue(), 7 + 5 * len(rows) + 48)
    assert leaves == [
        (row[0], row[1], row[0], row[1] + row[2], 7 + 5 * rank, 5) for rank, row in enumerate(sorted(rows))
    ]
    assert struct.unpack_from("<2I", stream.getvalue(), 7 + 5 * len(rows) + 24) == max(leaf[2:4] for leaf in leaves)
