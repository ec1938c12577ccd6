"""The exact SHAP values of small trees, by table look-up.

Leaves are packed into groups whose paths use at most eight different tests. The outcomes of those tests
make one byte per row, and the group's SHAP values depend on that byte alone.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers, Mask
from .text import Test, Tree

BITS = 8  # and so the greatest depth of a tree
MOST_LEAVES = 32  # the tables of larger trees take too long to build and to read
PATTERNS = np.arange(2**BITS, dtype=np.uint8)


class Step(NamedTuple):
    test: Test
    passed: bool
    share: float  # of the training rows at the node that went this way


class Leaf(NamedTuple):
    value: float
    path: tuple[Step, ...]


def _leaves(tree: Tree, node: int = 0, path: tuple[Step, ...] = ()) -> Iterator[Leaf]:
    """Left to right, so that neighbours share most of their paths."""
    if node >= tree.splits:
        yield Leaf(tree.values[node - tree.splits], path)
        return
    test = tree.tests[node]
    for child, passed in ((tree.left[node], True), (tree.right[node], False)):
        yield from _leaves(tree, child, (*path, Step(test, passed, tree.rows[child] / tree.rows[node])))


def suits_tables(tree: Tree) -> bool:
    return len(tree.values) <= MOST_LEAVES and max(tree.depths()) <= BITS


class TreeTables:
    def __init__(self, trees: Iterable[Tree]) -> None:
        self.groups = list(_pack(leaf for tree in trees for leaf in _leaves(tree)))

    def contributions(self, matrix: Floats) -> Floats:
        """Path-dependent SHAP values (rows, columns), equal to LightGBM's `pred_contrib`."""
        totals = np.zeros(matrix.shape[::-1])
        for group, patterns in self._patterns(matrix):
            for column, table in group.shap_tables:
                totals[column] += table.take(patterns, mode="wrap")
        return totals.T

    def _patterns(self, matrix: Floats) -> Iterator[tuple["_Group", Integers]]:
        columns = np.ascontiguousarray(matrix.T)
        outcomes: dict[Test, NDArray[np.uint8]] = {}
        for group in self.groups:
            patterns = np.zeros(len(matrix), np.uint8)
            for test in reversed(group.tests):
                if test not in outcomes:
                    outcomes[test] = test.passes(columns[test.column]).view(np.uint8)
                patterns += patterns  # a shift, which NumPy does not vectorise for bytes
                patterns += outcomes[test]
            yield group, patterns.astype(np.intp)


class _Group:
    def __init__(self, tests: list[Test], leaves: list[Leaf]) -> None:
        self.tests, self.leaves = tests, leaves
        self.columns = sorted({test.column for test in tests})
        self.values = np.array([leaf.value for leaf in leaves])

    def _conditions(self) -> tuple[Mask, Floats]:
        """Per leaf and column: which patterns meet the path's tests, and what share of training did."""
        shape = (len(self.leaves), len(self.columns))
        needed, forbidden, shares = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8), np.ones(shape)
        for number, leaf in enumerate(self.leaves):
            for test, passed, share in leaf.path:
                cell = number, self.columns.index(test.column)
                (needed if passed else forbidden)[cell] |= 1 << self.tests.index(test)
                shares[cell] *= share
        return ((needed[..., None] & ~PATTERNS) | (forbidden[..., None] & PATTERNS)) == 0, shares[..., None]

    @cached_property
    def shap_tables(self) -> list[tuple[int, Floats]]:
        """Column i gets value * change_i * the integral of prod_{j != i} (share_j + t * change_j).

        That is Shapley's sum over coalitions, as an integral over t from 0 to 1. The integrand is a
        polynomial of degree under eight, which four Gauss-Legendre points integrate exactly.
        """
        met, shares = self._conditions()
        change, tables = met - shares, np.zeros((len(self.columns), len(PATTERNS)))
        for point, weight in _quadrature():
            factors = shares + point * change
            reach = factors.prod(axis=1) * (weight * self.values)[:, None]
            tables += np.einsum("lp,lcp->cp", reach, change / factors)
        return list(zip(self.columns, tables, strict=True))


@cache
def _quadrature() -> list[tuple[float, float]]:
    points, weights = np.polynomial.legendre.leggauss(BITS // 2)
    return list(zip((points + 1) / 2, weights / 2, strict=True))


def _pack(leaves: Iterator[Leaf]) -> Iterator[_Group]:
    tests: list[Test] = []
    packed: list[Leaf] = []
    for leaf in leaves:
        own = list(dict.fromkeys(step.test for step in leaf.path))
        if len(own) > BITS:
            raise ValueError(f"Trees can be at most {BITS} levels deep.")
        joined = list(dict.fromkeys(tests + own))
        if len(joined) > BITS:
            yield _Group(tests, packed)
            joined, packed = own, []
        tests = joined
        packed.append(leaf)
    if packed:
        yield _Group(tests, packed)
