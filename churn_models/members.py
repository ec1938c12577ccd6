"""The saved nets and trees that a bundle scores with. Each is built when a row first needs it."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Floats, Integers, equal_batches
from .data.net_inputs import NetInputs, inputs_from_dict, net_input
from .data.numeric_view import NumericView
from .data.rows import EVERY_FOLD
from .trees.forest import forest_logits, in_logits
from .trees.tables import TreeTables, suits_tables
from .trees.text import Tree, read_trees
from .trees.walks import TreeWalks

BLOCK_ROWS = 8_192  # few enough to stay in the processor's cache
# A large net is quickest on so few rows that its activations stay there too.
LARGE_NET_BYTES, LARGE_NET_ROWS, SMALL_NET_ROWS = 1 << 20, 32, 256


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Member:
    file: str
    content: bytes
    view: NumericView
    folds: tuple[int, ...]  # it scores the rows of these folds


class TreeMember(Member):
    def margins(self, numeric: Floats) -> Floats:
        return self._walks.margins(numeric)

    def contributions(self, numeric: Floats) -> Floats:
        tables, walks = self._explained
        return self.view.by_source_column(tables.contributions(numeric) + walks.contributions(numeric))

    @cached_property
    def _walks(self) -> TreeWalks:
        return TreeWalks(read_trees(self.content.decode()))

    @cached_property
    def _explained(self) -> tuple[TreeTables, TreeWalks]:
        """The small trees, whose contributions are exact, and the others."""
        small, large = list[Tree](), list[Tree]()
        for tree in read_trees(self.content.decode()):
            (small if suits_tables(tree) else large).append(tree)
        return TreeTables(small), TreeWalks(large)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ForestMember(TreeMember):
    weight: float

    def margins(self, numeric: Floats) -> Floats:
        return self.weight * forest_logits(super().margins(numeric))

    def contributions(self, numeric: Floats) -> Floats:
        contributions = self.view.by_source_column(self._walks.contributions(numeric))
        return self.weight * in_logits(contributions, super().margins(numeric))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetMember(Member):
    inputs: NetInputs

    def margins(self, encoded: Floats, numeric: Floats, threads: int | None) -> Floats:
        inputs = net_input(self.inputs, encoded, numeric)
        size = LARGE_NET_ROWS if len(self.content) > LARGE_NET_BYTES else SMALL_NET_ROWS
        return _run(self._session, list(equal_batches(inputs, size)), threads)[: len(inputs), 0]

    @cached_property
    def _session(self) -> Any:
        return _open_session(self.content)


def _open_session(graph: bytes) -> Any:
    # Its wheels report usage by default, and read this switch when they are first imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a batch is too small to share, so threads take one each
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _run(session: Any, batches: list[Floats], threads: int | None) -> Floats:
    """The outputs for all the rows of `batches`, in order."""
    workers, name = threads or os.cpu_count() or 1, session.get_inputs()[0].name
    outputs = [np.empty((0, 1))] * max(len(batches), 1)

    def run_share(first: int) -> None:
        for number in range(first, len(batches), workers):
            outputs[number] = session.run(None, {name: batches[number]})[0]

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(run_share, range(min(workers, len(batches)))))
    return np.concatenate(outputs, dtype=np.float64)


def margins_of(members: list[Member], matrix: Floats, folds: Integers, threads: int | None = None) -> Floats:
    """The (net, trees) margins: for each row, the sum over the members that score its fold."""
    margins = np.empty((2, len(matrix)))
    for rows, encoded, numeric in _blocks(members, matrix, folds):
        nets = [m.margins(encoded, own, threads) for m, own in numeric.items() if isinstance(m, NetMember)]
        trees = [m.margins(own) for m, own in numeric.items() if isinstance(m, TreeMember)]
        margins[:, rows] = _total(nets), _total(trees)
    return margins


def contributions_of(
    members: list[Member], matrix: Floats, folds: Integers
) -> Iterator[tuple[Integers, Floats]]:
    """Blocks of row numbers, with the contributions of the trees that score them."""
    for rows, _, numeric in _blocks(members, matrix, folds):
        yield (
            rows,
            _total([m.contributions(own) for m, own in numeric.items() if isinstance(m, TreeMember)]),
        )


def _blocks(
    members: list[Member], matrix: Floats, folds: Integers
) -> Iterator[tuple[Integers, Floats, dict[Member, Floats]]]:
    """Row numbers of one fold, those rows, and each of the fold's members with its numeric view of them."""
    for fold in EVERY_FOLD:
        chosen, in_fold = (
            [member for member in members if fold in member.folds],
            np.flatnonzero(folds == fold),
        )
        for start in range(0, len(in_fold), BLOCK_ROWS):
            encoded = matrix[rows := in_fold[start : start + BLOCK_ROWS]]
            numeric = {view: view.transform(encoded) for view in {member.view for member in chosen}}
            yield rows, encoded, {member: numeric[member.view] for member in chosen}


def _total(arrays: list[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else np.sum(arrays, axis=0)


def members_to_dict(members: list[Member]) -> dict[str, Any]:
    views, entries = list(dict.fromkeys(member.view for member in members)), []
    for member in members:
        entry = {"file": member.file, "folds": member.folds, "view": views.index(member.view)}
        if isinstance(member, NetMember):
            entry["inputs"] = member.inputs.to_dict()
        if isinstance(member, ForestMember):
            entry["weight"] = member.weight
        entries.append(entry)
    return {"views": [view.to_dict() for view in views], "members": entries}


def members_from_dict(saved: dict[str, Any], files: Mapping[str, bytes]) -> Iterator[Member]:
    if "members" not in saved:  # format 1: one net and one set of trees score every row
        shared = {"view": 0, "folds": EVERY_FOLD}
        net = {**shared, "file": "net.onnx", "inputs": saved["net_inputs"]}
        saved = {"views": [saved["view"]], "members": [net, {**shared, "file": "trees.txt"}]}
    views = [NumericView.from_dict(view) for view in saved["views"]]
    for entry in saved["members"]:
        own = entry | {
            "content": files[entry["file"]],
            "view": views[entry["view"]],
            "folds": tuple(entry["folds"]),
        }
        if "inputs" in own:
            yield NetMember(**own | {"inputs": inputs_from_dict(own["inputs"])})
        else:
            yield (ForestMember if "weight" in own else TreeMember)(**own)
