"""Decision trees as flat arrays. Nodes are in pre-order, which determines a tree's shape without child indexes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from genoscan.core.arrays import Floats, Integers, compute_offsets
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.schema import convert_entry
from genoscan.features.feature_set import MAX_FEATURES, FeatureSet
from genoscan.model.forest.linear_term import LinearTerm, LinearTermRecord
from genoscan.model.predictor import MAX_VALUE, Value

LEAF = -1
MAX_TREES = 20_000
MAX_NODES = 10_000_000

Link = Literal["identity", "logistic", "exp"]


class _TreeRecord(Struct, forbid_unknown_fields=True):
    feature: list[Annotated[int, Meta(ge=LEAF, lt=MAX_FEATURES)]]
    value: list[Value]
    cover: list[Annotated[float, Meta(ge=0, le=MAX_VALUE)]]

    def __post_init__(self) -> None:
        if not len(self.feature) == len(self.value) == len(self.cover):
            raise ValueError("feature, value and cover must have one length")


class _ForestRecord(Struct, forbid_unknown_fields=True):
    features: Any  # validated by FeatureSet.parse
    link: Link
    base: Value
    trees: list[_TreeRecord]
    linear_term: LinearTermRecord | None = None


@dataclass(frozen=True, eq=False)
class Forest:
    """margin = base + one leaf of each tree + the linear term; score = link(margin). A left child is the next node."""

    features: FeatureSet
    link: Link
    base: float
    roots: Integers  # (trees + 1,): tree t is the nodes from roots[t] to roots[t + 1]
    feature: Integers  # (nodes,): the column that a split tests, or LEAF
    value: Floats  # (nodes,): a leaf's output, or the threshold above which a split sends values to the right
    cover: Floats  # (nodes,): the weight of the training rows that reached the node
    linear_term: LinearTerm | None = None

    def __post_init__(self) -> None:
        column_count = len(self.features)
        if (max_column := self.feature.max()) >= column_count:
            raise GenoscanError(f"a tree tests feature {max_column}, which is not among the {column_count:,} described")
        if self.linear_term and (weight_count := len(self.linear_term.weights)) != column_count:
            raise OptionError(f"`linear_term` has {weight_count:,} weights, but there are {column_count:,} features")
        # A tree is complete at the first node where it has one leaf more than it has splits.
        leaf_surplus = np.append(0, np.cumsum(np.where(self.is_leaf, 1, -1)))
        tree_ends = np.flatnonzero(np.diff(np.maximum.accumulate(leaf_surplus))) + 1
        if not np.array_equal(tree_ends, self.roots[1:]):
            raise GenoscanError("a tree's nodes do not form a binary tree in pre-order")

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> Self:
        record = convert_entry("", entries, _ForestRecord)
        roots = compute_offsets(np.array([len(tree.feature) for tree in record.trees], np.int64))
        check_size(len(record.trees), roots[-1])
        return cls(
            FeatureSet.parse(record.features),
            record.link,
            record.base,
            roots,
            np.array([column for tree in record.trees for column in tree.feature], np.int64),
            np.array([value for tree in record.trees for value in tree.value], np.float64),
            np.array([cover for tree in record.trees for cover in tree.cover], np.float64),
            LinearTerm.from_record(record.linear_term) if record.linear_term else None,
        )

    def to_dict(self) -> dict[str, Any]:
        entries: dict[str, Any] = {"features": self.features.describe(), "link": self.link, "base": self.base}
        if self.linear_term:
            entries["linear_term"] = self.linear_term.to_dict()
        nodes = {"feature": self.feature.tolist(), "value": _to_numbers(self.value), "cover": _to_numbers(self.cover)}
        trees = [{key: items[first:end] for key, items in nodes.items()} for first, end in pairwise(self.roots)]
        return entries | {"trees": trees}

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return self.feature == LEAF

    @cached_property
    def right_child(self) -> Integers:
        """(nodes,): each split's right child, which is the next node with as many subtrees pending; a leaf's index."""
        change = np.where(self.is_leaf, -1, 1)
        order = np.argsort(np.cumsum(change) - change, kind="stable")
        right_child = np.empty_like(order)
        right_child[order] = np.roll(order, -1)
        return np.where(self.is_leaf, np.arange(len(order)), right_child)

    def apply_link(self, margins: Floats) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):
            if self.link == "logistic":
                return 1 / (1 + np.exp(-margins.astype(np.float32)))
            if self.link == "exp":
                return np.minimum(np.exp(margins), MAX_VALUE).astype(np.float32)
        return margins.astype(np.float32)


def check_size(tree_count: int, node_count: int) -> None:
    if not 1 <= tree_count <= MAX_TREES or not 1 <= node_count <= MAX_NODES:
        raise GenoscanError(
            f"a model may have 1 to {MAX_TREES:,} trees and up to {MAX_NODES:,} nodes, "
            f"not {tree_count:,} and {node_count:,}"
        )


def _to_numbers(values: Floats) -> list[float]:
    """Return integers where possible, which JSON writes without `.0`."""
    return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in values.tolist()]
