"""Exact TreeSHAP (Lundberg et al. 2020), with node covers for the features left out.

Along a leaf's path, feature j has `z[j]`, the fraction of the cover that passes its splits, and `o[j]`, 1 if the row
passes them. The leaf gives feature i `value * (o[i] - z[i])` times the integral from 0 to 1 of the product over the
other features of `z[j] * (1 - t) + o[j] * t`. That is a polynomial, so Gauss-Legendre quadrature is exact.
"""

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Integers
from genoscan.core.errors import GenoscanError
from genoscan.core.jit import kernel
from genoscan.model.forest.trees import Forest

MAX_PATH_LENGTH = 500
_BATCH_ROWS = 512


def compute_shap_values(forest: Forest, matrix: NDArray[np.floating]) -> Floats:
    """Return (rows, features + 1), the base value last. Each row sums to its margin; a row of NaN gives NaN."""
    parent, cover_fraction = _find_parents(forest)
    path_length = max(min(_compute_max_depth(parent), len(forest.features)), 1)
    if path_length > MAX_PATH_LENGTH:
        raise GenoscanError(f"cannot explain trees over {MAX_PATH_LENGTH} splits deep; train with a smaller max_depth")
    points, weights = np.polynomial.legendre.leggauss((path_length + 1) // 2)
    nodes = forest.feature, forest.value, parent, cover_fraction

    shap_values = np.empty((len(matrix), len(forest.features) + 1))
    for first_row in range(0, len(matrix), _BATCH_ROWS):
        rows = slice(first_row, first_row + _BATCH_ROWS)
        columns = np.ascontiguousarray(matrix[rows].T, np.float64)
        sums = np.zeros_like(columns)
        expected_output = _add_shap_values(*nodes, path_length, (points + 1) / 2, weights / 2, columns, sums)
        shap_values[rows, :-1], shap_values[rows, -1] = sums.T, forest.base + expected_output
    if forest.linear_term:
        shap_values += forest.linear_term.compute_shap_values(matrix)
    shap_values[np.isnan(matrix[:, 0])] = np.nan
    return shap_values


def _find_parents(forest: Forest) -> tuple[Integers, Floats]:
    """Return each node's parent (-1 for a root), and its fraction of the cover of that parent's two children."""
    splits = np.flatnonzero(~forest.is_leaf)
    parent, cover_fraction = np.full(len(forest.feature), -1), np.ones(len(forest.feature))
    left, right = splits + 1, forest.right_child[splits]
    total_cover = forest.cover[left] + forest.cover[right]
    for children in left, right:
        parent[children] = splits
        halves = np.full(len(splits), 0.5)
        cover_fraction[children] = np.divide(forest.cover[children], total_cover, halves, where=total_cover > 0)
    return parent, cover_fraction


@kernel
def _compute_max_depth(parent: Integers) -> int:
    depth, max_depth = np.zeros(len(parent), np.int64), 0
    for node in range(len(parent)):
        if parent[node] >= 0:
            depth[node] = depth[parent[node]] + 1
            max_depth = max(max_depth, depth[node])
    return max_depth


@kernel
def _trace_path(
    leaf: int,
    feature: Integers,
    value: Floats,
    parent: Integers,
    cover_fraction: Floats,
    path_features: Integers,
    path: Floats,
) -> int:
    """List the distinct features above `leaf` in `path_features`, and return their count.

    path is (3, features): the lower bound, upper bound and z of each.
    """
    size, node = 0, leaf
    while parent[node] >= 0:
        split, index = parent[node], 0
        while index < size and path_features[index] != feature[split]:
            index += 1
        if index == size:
            path_features[index] = feature[split]
            path[0, index], path[1, index], path[2, index] = -np.inf, np.inf, 1.0
            size += 1
        if node == split + 1:
            path[1, index] = min(path[1, index], value[split])
        else:
            path[0, index] = max(path[0, index], value[split])
        path[2, index] *= cover_fraction[node]
        node = split
    return size


@kernel
def _add_shap_values(
    feature: Integers,
    value: Floats,
    parent: Integers,
    cover_fraction: Floats,
    max_path_length: int,
    points: Floats,
    weights: Floats,
    columns: Floats,
    sums: Floats,
) -> float:
    """Add the SHAP values of `columns`, (features, rows), to `sums`. Return the trees' expected output."""
    path_features, path = np.empty(max_path_length, np.int64), np.empty((3, max_path_length))
    product = np.empty(columns.shape[1])
    expected_output = 0.0
    for leaf in range(len(feature)):
        if feature[leaf] >= 0:
            continue
        size = _trace_path(leaf, feature, value, parent, cover_fraction, path_features, path)
        weighted_output = value[leaf]
        for index in range(size):
            weighted_output *= path[2, index]
        expected_output += weighted_output
        for point in range(len(points)):
            t = points[point]
            for row in range(len(product)):
                product[row] = value[leaf] * weights[point]
            for index in range(size):
                column, lower, upper = path_features[index], path[0, index], path[1, index]
                fail_factor = path[2, index] * (1 - t)
                for row in range(len(product)):
                    passes = (columns[column, row] > lower) & (columns[column, row] <= upper)
                    product[row] *= fail_factor + t if passes else fail_factor
            for index in range(size):
                column, lower, upper, z = path_features[index], path[0, index], path[1, index], path[2, index]
                pass_weight, fail_weight = (1 - z) / (z * (1 - t) + t), -1 / (1 - t)
                for row in range(len(product)):
                    passes = (columns[column, row] > lower) & (columns[column, row] <= upper)
                    sums[column, row] += product[row] * (pass_weight if passes else fail_weight)
    return expected_output
