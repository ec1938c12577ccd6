"""The saved nets and trees that a bundle scores with. Each is built when a row first needs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Floats, Integers
from .folds import FOLDS, NO_FOLD
from .net_inputs import NetInputs, inputs_from_dict, net_input
from .numeric_view import NumericView
from .onnx_net import OnnxNet
from .tree_tables import BLOCK_ROWS, TreeTables

EVERY_FOLD = (NO_FOLD, *range(FOLDS))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Member:
    file: str
    content: bytes
    view: NumericView
    folds: tuple[int, ...]  # it scores the rows of these folds

    def to_dict(self) -> dict[str, Any]:
        return {"file": self.file, "folds": self.folds}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetMember(Member):
    inputs: NetInputs

    def margins(self, encoded: Floats, numeric: Floats, threads: int | None) -> Floats:
        return self._session.margins(net_input(self.inputs, encoded, numeric), threads)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "inputs": self.inputs.to_dict()}

    @cached_property
    def _session(self) -> OnnxNet:
        return OnnxNet(self.content)


class TreeMember(Member):
    @cached_property
    def tables(self) -> TreeTables:
        return TreeTables(self.content.decode())


@dataclass(frozen=True)
class Block:
    """Rows of one fold, few enough to stay in the processor's cache, and the members that score them."""

    rows: slice | Integers
    encoded: Floats
    numeric: dict[NumericView, Floats]
    nets: list[NetMember]
    trees: list[TreeMember]

    def margins(self, threads: int | None) -> Floats:
        nets = [net.margins(self.encoded, self.numeric[net.view], threads) for net in self.nets]
        trees = [trees.tables.margins(self.numeric[trees.view]) for trees in self.trees]
        return np.stack([_mean(nets), _mean(trees)])

    def contributions(self) -> Floats:
        return _mean([trees.tables.contributions(self.numeric[trees.view]) for trees in self.trees])


def blocks(members: list[Member], matrix: Floats, folds: Integers | None) -> Iterator[Block]:
    for number, rows in _rows_by_fold(len(matrix), folds):
        chosen, encoded = [member for member in members if number in member.folds], matrix[rows]
        yield Block(
            rows,
            encoded,
            {view: view.transform(encoded) for view in {member.view for member in chosen}},
            [member for member in chosen if isinstance(member, NetMember)],
            [member for member in chosen if isinstance(member, TreeMember)],
        )


def margins_of(
    members: list[Member], matrix: Floats, folds: Integers | None, threads: int | None = None
) -> Floats:
    """The (net, trees) margins: for each row, the mean over the members that score its fold."""
    margins = np.empty((2, len(matrix)))
    for block in blocks(members, matrix, folds):
        margins[:, block.rows] = block.margins(threads)
    return margins


def _rows_by_fold(rows: int, folds: Integers | None) -> Iterator[tuple[int, slice | Integers]]:
    if folds is None:
        for start in range(0, rows, BLOCK_ROWS):
            yield NO_FOLD, slice(start, start + BLOCK_ROWS)
        return
    for number in EVERY_FOLD:
        chosen = np.flatnonzero(folds == number)
        for start in range(0, len(chosen), BLOCK_ROWS):
            yield number, chosen[start : start + BLOCK_ROWS]


def _mean(arrays: list[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else np.mean(arrays, axis=0)


def members_to_dict(members: list[Member]) -> dict[str, Any]:
    views = list(dict.fromkeys(member.view for member in members))
    return {
        "views": [view.to_dict() for view in views],
        "members": [{**member.to_dict(), "view": views.index(member.view)} for member in members],
    }


def members_from_dict(saved: dict[str, Any], files: dict[str, bytes]) -> list[Member]:
    if "members" not in saved:  # format 1: one net and one set of trees score every row
        shared = {"view": 0, "folds": EVERY_FOLD}
        net = {**shared, "file": "net.onnx", "inputs": saved["net_inputs"]}
        saved = {"views": [saved["view"]], "members": [net, {**shared, "file": "trees.txt"}]}
    views = [NumericView.from_dict(view) for view in saved["views"]]

    def member(file: str, view: int, folds: list[int], inputs: dict[str, Any] | None = None) -> Member:
        common: Any = {"file": file, "content": files[file], "view": views[view], "folds": tuple(folds)}
        return (
            TreeMember(**common) if inputs is None else NetMember(**common, inputs=inputs_from_dict(inputs))
        )

    return [member(**entry) for entry in saved["members"]]
