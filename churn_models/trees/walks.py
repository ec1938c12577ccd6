"""Walks trees of any size with all the rows at once.

A set of rows is a bit for each row. A split is then one AND of the rows that reached it with the rows that
pass its test, so there are no branches to mispredict.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from .text import Test, Tree

RowSets = NDArray[np.uint8]
GROUP_LEAVES = 2_048  # few enough for their sets of rows to stay in the processor's cache
WORD = 64  # rows are padded to a multiple of this


class TreeWalks:
    def __init__(self, trees: Iterable[Tree]) -> None:
        tests: dict[Test, int] = {}
        self.groups = [_Group(group, tests) for group in _grouped(trees)]
        self.test_count = len(tests)
        # The tests of a column are made together: one `Test` with many thresholds, and the tests' numbers.
        self.tests: list[tuple[Test, list[int]]] = []
        kind = attrgetter("column", "missing_passes")
        for (column, missing_passes), alike in groupby(sorted(tests, key=kind), kind):
            numbers = {test.threshold: tests[test] for test in alike}
            self.tests.append((Test(column, np.c_[list(numbers)], missing_passes), list(numbers.values())))

    def margins(self, matrix: Floats) -> Floats:
        passing = self._passing(matrix)
        margins = np.zeros(8 * passing.shape[1])
        for group in self.groups:
            for values, leaves in _paired(group.leaf_values, group.leaves_reached(passing)):
                margins += values.take(leaves, mode="wrap")
        return margins[: len(matrix)]

    def contributions(self, matrix: Floats) -> Floats:
        """Each split on a row's path credits its column with the change in the mean value (Saabas's method).

        Like SHAP values, they add up to the margin less its mean. Exact SHAP values would visit every leaf.
        """
        passing, totals = self._passing(matrix), np.zeros(matrix.shape)
        for group in self.groups:
            columns, credits = group.credits
            own = np.zeros((len(matrix), len(columns)), np.float32)
            for table, leaves in zip(credits, group.leaves_reached(passing), strict=True):
                own += table.take(leaves[: len(matrix)], axis=0, mode="wrap")
            totals[:, columns] += own
        return totals

    def _passing(self, matrix: Floats) -> RowSets:
        """For each test."""
        columns = np.pad(np.ascontiguousarray(matrix.T), ((0, 0), (0, -len(matrix) % WORD)))
        passing = np.empty((self.test_count, columns.shape[1] // 8), np.uint8)
        for test, numbers in self.tests:
            passing[numbers] = np.packbits(test.passes(columns[test.column]), axis=1)
        return passing


def _paired(values: Floats, leaves: Integers) -> Iterator[tuple[Floats, Integers]]:
    """Each tree's values, and the leaves reached. Small trees share a look-up while their numbers fit a byte."""
    while len(values) > 1 and (size := values.shape[1]) <= 16:
        half = len(values) // 2
        yield from zip(values[2 * half :], leaves[2 * half :], strict=True)
        values = (values[:half, :, None] + values[half : 2 * half, None, :]).reshape(half, -1)
        leaves = leaves[:half] * size + leaves[half : 2 * half]
    yield from zip(values, leaves, strict=True)


def _bits(tree: Tree) -> int:
    """Of a leaf's number."""
    return max(tree.splits.bit_length(), 1)


def _grouped(trees: Iterable[Tree]) -> Iterator[list[Tree]]:
    for bits, alike in groupby(sorted(trees, key=_bits), _bits):
        own, size = list(alike), max(GROUP_LEAVES >> bits, 1)
        yield from (own[first : first + size] for first in range(0, len(own), size))


class _Group:
    """Trees of about one size. Their nodes are numbered together, level by level: left children, then right."""

    def __init__(self, trees: list[Tree], tests: dict[Test, int]) -> None:
        """Adds its tests to `tests`, which numbers them."""
        sizes = np.array([len(tree.rows) for tree in trees])
        roots = np.cumsum(sizes) - sizes
        tree_of = np.repeat(np.arange(len(trees)), sizes)
        leaf = np.arange(sizes.sum()) - (roots + sizes // 2)[tree_of]  # negative for a split

        def of_splits(items: Iterable[Iterable[int]]) -> Integers:
            array = np.zeros(len(leaf), np.intp)
            array[leaf < 0] = list(chain.from_iterable(items))
            return array

        test = of_splits((tests.setdefault(one, len(tests)) for one in tree.tests) for tree in trees)
        column = of_splits((one.column for one in tree.tests) for tree in trees)
        left = of_splits(tree.left for tree in trees) + roots[tree_of]
        right = of_splits(tree.right for tree in trees) + roots[tree_of]

        # For each level: the number of its first child, and its splits' numbers, tests and columns.
        self.levels: list[tuple[int, Integers, Integers, Integers]] = []
        order, first = [roots], 0
        while len(places := np.flatnonzero(leaf[order[-1]] < 0)):
            splits, end = order[-1][places], first + len(order[-1])
            self.levels.append((end, first + places, test[splits], column[splits]))
            order.append(np.concatenate([left[splits], right[splits]]))
            first = end
        nodes = np.concatenate(order)
        leaves = np.flatnonzero(leaf[nodes] >= 0)
        self.rows = np.concatenate([tree.rows for tree in trees])[nodes]
        # For each tree and leaf. Smaller trees are filled with a last node that no row reaches.
        self.leaf_nodes = np.full((len(trees), 2 ** _bits(trees[0])), len(nodes))
        self.leaf_nodes[tree_of[nodes[leaves]], leaf[nodes[leaves]]] = leaves
        self.leaf_values = np.zeros(self.leaf_nodes.shape)
        self.leaf_values[self.leaf_nodes < len(nodes)] = np.concatenate([tree.values for tree in trees])

    def leaves_reached(self, passing: RowSets) -> Integers:
        """For each tree and row."""
        reached = np.empty((len(self.rows) + 1, passing.shape[1]), np.uint8)
        reached[: len(self.leaf_nodes)], reached[-1] = 255, 0
        for first, splits, tests, _ in self.levels:
            middle, rows = first + len(splits), reached.take(splits, axis=0)
            left = np.bitwise_and(rows, passing.take(tests, axis=0), out=reached[first:middle])
            np.bitwise_xor(rows, left, out=reached[middle : middle + len(splits)])
        # The rows in the upper half of the leaves have a 1 in the first bit of their leaf's number, and so on.
        in_leaf = reached.take(self.leaf_nodes.T, axis=0)
        numbers = np.zeros((len(self.leaf_nodes), 8 * passing.shape[1]), np.min_scalar_type(len(in_leaf) - 1))
        while half := len(in_leaf) // 2:
            in_leaf, upper = in_leaf[:half], in_leaf[half:]
            in_leaf |= upper
            numbers += numbers
            numbers += np.unpackbits(np.bitwise_or.reduce(upper), axis=1)
        return numbers

    @cached_property
    def credits(self) -> tuple[Integers, Floats]:
        """The columns in use, and the credit for each tree, leaf and one of those columns."""
        used = np.unique([column for *_, columns in self.levels for column in columns]).astype(np.intp)
        totals = np.zeros(len(self.rows) + 1)
        totals[self.leaf_nodes] = self.leaf_values * np.append(self.rows, 0)[self.leaf_nodes]
        for first, splits, *_ in reversed(self.levels):
            totals[splits] = totals[first : first + 2 * len(splits)].reshape(2, -1).sum(axis=0)
        means, credits = totals[:-1] / self.rows, np.zeros((len(totals), len(used)), np.float32)
        for first, splits, _, columns in self.levels:
            children, parents = first + np.arange(2 * len(splits)), np.tile(splits, 2)
            credits[children] = credits[parents]
            credits[children, np.tile(used.searchsorted(columns), 2)] += means[children] - means[parents]
        return used, credits[self.leaf_nodes]
