"""Reads LightGBM's text format, so that scoring need not import LightGBM."""

from collections.abc import Iterator
from dataclasses import dataclass

DEFAULT_LEFT, CATEGORICAL, MISSING_TYPE, MISSING_IS_NAN = 0b0010, 0b0001, 0b1100, 0b1000


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered from the root: the splits first, each before its children, and then the leaves."""

    columns: list[int]  # these five have an item for each split
    thresholds: list[float]  # a value at or below it goes left
    missing_goes_left: list[bool]
    left: list[int]
    right: list[int]
    values: list[float]  # for each leaf
    rows: list[int]  # for each node, the training rows that reached it

    @property
    def splits(self) -> int:
        return len(self.columns)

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


def column_count(text: str) -> int:
    return int(text.partition("max_feature_idx=")[2].partition("\n")[0]) + 1


def read_trees(text: str) -> Iterator[Tree]:
    return map(_tree, split_text(text)[1])


def _tree(fields: dict[str, str]) -> Tree:
    def integers(name: str) -> list[int]:
        return list(map(int, fields[name].split()))

    kinds = integers("decision_type")
    if any(kind & CATEGORICAL or kind & MISSING_TYPE not in (0, MISSING_IS_NAN) for kind in set(kinds)):
        raise ValueError("Only trees with plain numeric splits can be read.")
    thresholds, values = (list(map(float, fields[name].split())) for name in ("threshold", "leaf_value"))
    missing_goes_left = [
        bool(kind & DEFAULT_LEFT) if kind & MISSING_IS_NAN else threshold >= 0
        for kind, threshold in zip(kinds, thresholds, strict=True)
    ]
    left, right = (
        [child if child >= 0 else len(kinds) + ~child for child in integers(side)]
        for side in ("left_child", "right_child")
    )
    rows = integers("internal_count") + integers("leaf_count")
    return Tree(integers("split_feature"), thresholds, missing_goes_left, left, right, values, rows)
