"""Reads LightGBM's text format, so that scoring need not import LightGBM."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ..arrays import Floats, Mask

DEFAULT_LEFT, CATEGORICAL, MISSING_TYPE, MISSING_IS_NAN = 0b0010, 0b0001, 0b1100, 0b1000
TEST_FIELDS = ("split_feature", "threshold", "decision_type")


class Test(NamedTuple):
    """Passed by a value at or below the threshold, which then goes left."""

    column: int
    threshold: float
    missing_passes: bool

    def passes(self, values: Floats) -> Mask:
        return ~(values > self.threshold) if self.missing_passes else values <= self.threshold


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered from the root: the splits first, each before its children, and then the leaves."""

    tests: list[Test]  # these three have an item for each split
    left: list[int]
    right: list[int]
    values: list[float]  # for each leaf
    rows: list[int]  # for each node, the training rows that reached it

    @property
    def splits(self) -> int:
        return len(self.tests)

    def depths(self) -> list[int]:
        """Of the leaves."""
        depths = [0] * (self.splits + len(self.values))
        for node, (left, right) in enumerate(zip(self.left, self.right, strict=True)):
            depths[left] = depths[right] = depths[node] + 1
        return depths[self.splits :]


def split_text(text: str) -> tuple[str, list[dict[str, str]]]:
    """The header, and each tree's fields."""
    header, *blocks = text.partition("end of trees")[0].split("\nTree=")
    return header, [dict(line.split("=") for line in block.splitlines() if "=" in line) for block in blocks]


def read_trees(text: str) -> Iterator[Tree]:
    test = cache(_test)  # most tests are in many trees
    return (_tree(fields, test) for fields in split_text(text)[1])


def _test(column: str, threshold: str, decision_type: str) -> Test:
    kind = int(decision_type)
    if kind & CATEGORICAL or kind & MISSING_TYPE not in (0, MISSING_IS_NAN):
        raise ValueError("Only trees with plain numeric splits can be read.")
    missing_passes = bool(kind & DEFAULT_LEFT) if kind & MISSING_IS_NAN else float(threshold) >= 0
    return Test(int(column), float(threshold), missing_passes)


def _tree(fields: dict[str, str], test: Callable[[str, str, str], Test]) -> Tree:
    def integers(name: str) -> list[int]:
        return list(map(int, fields[name].split()))

    tests = list(map(test, *(fields[name].split() for name in TEST_FIELDS)))
    left, right = (
        [child if child >= 0 else len(tests) + ~child for child in integers(side)]
        for side in ("left_child", "right_child")
    )
    values = list(map(float, fields["leaf_value"].split()))
    return Tree(tests, left, right, values, integers("internal_count") + integers("leaf_count"))
