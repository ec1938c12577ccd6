"""Removes the leaves of too few rows, which would show those customers' outcomes.

LightGBM's own limit estimates a leaf's rows from their Hessians, so one surprising row can pass for five.
"""

from typing import Any

from .text import TEST_FIELDS


def pruned(tree: dict[str, str], fewest: int) -> dict[str, str]:
    """`tree` has LightGBM's fields, in which split n is numbered n and leaf n is numbered ~n."""
    leaf_rows = list(map(int, tree["leaf_count"].split()))
    if len(leaf_rows) < 2 or min(leaf_rows) >= fewest:
        return tree
    old = {name: words.split() for name, words in tree.items()}
    rows = [*map(int, old["internal_count"]), *reversed(leaf_rows)]
    values = [*old["internal_value"], *reversed(old["leaf_value"])]
    splits: list[int] = []
    leaves: list[int] = []
    children: dict[int, tuple[int, int]] = {}

    def keep(node: int) -> int:
        """The node's new number. A split with one small side gives way to the other; with two, it is a leaf."""
        sides = [int(old[side][node]) for side in ("left_child", "right_child")] if node >= 0 else []
        large = [side for side in sides if rows[side] >= fewest]
        if len(large) == 1:
            return keep(large[0])
        if not large:
            leaves.append(node)
            return -len(leaves)
        number = len(splits)
        splits.append(node)
        children[node] = left, right = keep(large[0]), keep(large[1])
        rows[node] = sum(rows[splits[new] if new >= 0 else leaves[~new]] for new in (left, right))
        return number

    keep(0)
    new: dict[str, list[Any]] = {name: [old[name][node] for node in splits] for name in TEST_FIELDS}
    new |= {
        "num_leaves": [len(leaves)],
        "left_child": [children[node][0] for node in splits],
        "right_child": [children[node][1] for node in splits],
        "internal_count": [rows[node] for node in splits],
        "leaf_count": [rows[node] for node in leaves],
        "leaf_value": [values[node] for node in leaves],
    }
    return tree | {name: " ".join(map(str, items)) for name, items in new.items()}
