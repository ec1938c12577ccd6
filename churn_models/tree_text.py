"""Reads LightGBM's text format as one path per leaf, so that scoring need not import LightGBM."""

from collections.abc import Iterator
from typing import NamedTuple

DEFAULT_LEFT, CATEGORICAL, MISSING_TYPE, MISSING_IS_NAN = 0b0010, 0b0001, 0b1100, 0b1000


class Test(NamedTuple):
    """Passed by a value at or below the threshold, which then goes left."""

    column: int
    threshold: float
    missing_passes: bool


class Step(NamedTuple):
    test: Test
    passed: bool
    share: float  # of the training rows at the node that went this way


class Leaf(NamedTuple):
    value: float
    path: tuple[Step, ...]


def read_leaves(text: str) -> Iterator[Leaf]:
    """Every leaf, tree by tree and left to right, so that neighbours share most of their paths."""
    for block in text.partition("end of trees")[0].split("\nTree=")[1:]:
        lines = (line.partition("=") for line in block.splitlines())
        tree = {name: [float(word) for word in words.split()] for name, _, words in lines}
        yield from _descend(tree, 0 if tree["num_leaves"][0] > 1 else -1, ())


def _descend(tree: dict[str, list[float]], node: int, path: tuple[Step, ...]) -> Iterator[Leaf]:
    if node < 0:
        yield Leaf(tree["leaf_value"][~node], path)
        return
    kind, threshold = int(tree["decision_type"][node]), tree["threshold"][node]
    if kind & CATEGORICAL or kind & MISSING_TYPE not in (0, MISSING_IS_NAN):
        raise ValueError("Only trees with plain numeric splits can be read.")
    missing_passes = bool(kind & DEFAULT_LEFT) if kind & MISSING_IS_NAN else threshold >= 0
    test = Test(int(tree["split_feature"][node]), threshold, missing_passes)
    for side, passed in (("left_child", True), ("right_child", False)):
        child = int(tree[side][node])
        rows = tree["leaf_count"][~child] if child < 0 else tree["internal_count"][child]
        yield from _descend(tree, child, (*path, Step(test, passed, rows / tree["internal_count"][node])))
