"""Evaluates the trees that have too many leaves for `simd`."""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Index, Integers
from genoscan.core.jit import kernel


@kernel
def add_large_trees(
    values: NDArray[np.int8],
    offsets: NDArray[np.uint32],
    thresholds: NDArray[np.int8],
    children: NDArray[np.uint32],
    outputs: Floats,
    roots: Integers,
    margins: Floats,
) -> None:
    """Add each tree's output to `margins`. All rows descend one level at a time, so that their loads overlap.

    offsets, thresholds and outputs are (nodes,). children is (nodes, 2); a leaf is its own child.
    """
    nodes, active_rows = np.empty(len(margins), np.uint32), np.empty(len(margins), np.uint32)
    for root in roots:
        for row in range(len(margins)):
            nodes[row], active_rows[row] = root, row
        active_count = Index(len(margins))
        while active_count:
            remaining_count = Index(0)
            for index in range(active_count):
                row = active_rows[index]
                node = nodes[row]
                child = children[node, Index(values[Index(offsets[node]) + row] > thresholds[node])]
                nodes[row], active_rows[remaining_count] = child, row
                remaining_count += Index(child != node)
            active_count = remaining_count
        for row in range(len(margins)):
            margins[row] += outputs[nodes[row]]
