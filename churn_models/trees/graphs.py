"""Trees of any depth as ONNX graphs: one for their margins, and one for the leaves that a row reaches."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..arrays import Floats, Integers
from .text import Tree

ML_DOMAIN, ML_OPSET, IR_VERSION = "ai.onnx.ml", 3, 8


class TreeGraphs:
    """Each graph takes rows of `width` numbers. The arrays here have an item for every node of every tree."""

    def __init__(self, trees: Sequence[Tree], width: int) -> None:
        self.width = width
        sizes = np.array([len(tree.rows) for tree in trees])
        self.tree = np.repeat(np.arange(len(trees)), sizes)
        self.root = (np.cumsum(sizes) - sizes)[self.tree]
        self.number = np.arange(sizes.sum()) - self.root
        self.is_split = self.number < (sizes // 2)[self.tree]
        self.leaves = np.flatnonzero(~self.is_split)

        def of_splits(name: str, kind: type) -> Integers:
            array: Integers = np.zeros(len(self.tree), kind)
            array[self.is_split] = list(chain.from_iterable(getattr(tree, name) for tree in trees))
            return array

        self.column, self.left, self.right, self.missing_goes_left = (
            of_splits(name, np.int32) for name in ("columns", "left", "right", "missing_goes_left")
        )
        self.threshold = of_splits("thresholds", float)
        self.rows = np.concatenate([tree.rows for tree in trees])
        self.leaf_values = np.concatenate([tree.values for tree in trees])

    def margins(self) -> bytes:
        return self._graph(self.leaves, np.zeros_like(self.leaves), self.leaf_values, outputs=1)

    def leaf_numbers(self) -> bytes:
        """An output for each tree. The leaves are numbered across all the trees."""
        trees, numbers = self.tree[self.leaves], np.arange(len(self.leaves), dtype=float)
        return self._graph(self.leaves, trees, numbers, outputs=int(trees[-1]) + 1)

    def contributions(self, leaf_numbers: Floats) -> Floats:
        """Each split on a row's path credits its column with the change in the mean value (Saabas's method).

        Like SHAP values, they add up to the margin less its mean. Exact SHAP values would visit every leaf.
        """
        totals = np.zeros((len(leaf_numbers), self.width))
        for leaves in leaf_numbers.T.astype(np.intp, order="C"):
            totals += self._credits.take(leaves, axis=0)
        return totals

    @cached_property
    def _credits(self) -> Floats:
        """For each leaf and column."""
        leaf, child, parent = self._steps()
        totals = np.bincount(parent, (self.leaf_values * self.rows[self.leaves])[leaf], len(self.rows))
        means = totals / self.rows
        means[self.leaves] = self.leaf_values
        credits = np.zeros((len(self.leaves), self.width), np.float32)
        np.add.at(credits, (leaf, self.column[parent]), (means[child] - means[parent]).astype(np.float32))
        return credits

    def _steps(self) -> Integers:
        """(leaf, child, parent) for every step of every leaf's path."""
        parents, splits = np.full(len(self.tree), -1), np.flatnonzero(self.is_split)
        for side in (self.left, self.right):
            parents[(self.root + side)[splits]] = splits
        steps, leaf, node = [], np.arange(len(self.leaves)), self.leaves
        while (below_root := parents[node] >= 0).any():
            leaf, child = leaf[below_root], node[below_root]
            node = parents[child]
            steps.append([leaf, child, node])
        return np.concatenate(steps, axis=1)

    def _graph(self, leaves: Integers, targets: Integers, amounts: Floats, *, outputs: int) -> bytes:
        """A row that reaches one of `leaves` gets that amount added to that target."""
        node = helper.make_node(
            "TreeEnsembleRegressor",
            ["inputs"],
            ["outputs"],
            domain=ML_DOMAIN,
            n_targets=outputs,
            nodes_values_as_tensor=numpy_helper.from_array(self.threshold),
            target_weights_as_tensor=numpy_helper.from_array(amounts),
        )
        lists = {
            "nodes_treeids": self.tree,
            "nodes_nodeids": self.number,
            "nodes_featureids": self.column,
            "nodes_truenodeids": self.left,
            "nodes_falsenodeids": self.right,
            "nodes_missing_value_tracks_true": self.missing_goes_left,
            "target_treeids": self.tree[leaves],
            "target_nodeids": self.number[leaves],
            "target_ids": targets,
        }
        # `make_node` would check the type of every item, which takes seconds.
        for name, array in lists.items():
            node.attribute.add(name=name, type="INTS", ints=array.tolist())
        modes = np.where(self.is_split, b"BRANCH_LEQ", b"LEAF").tolist()
        node.attribute.add(name="nodes_modes", type="STRINGS", strings=modes)
        graph = helper.make_graph(
            [node],
            "trees",
            [helper.make_tensor_value_info("inputs", TensorProto.DOUBLE, ["rows", self.width])],
            [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, ["rows", outputs])],
        )
        opsets = [helper.make_opsetid(ML_DOMAIN, ML_OPSET)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
        )
