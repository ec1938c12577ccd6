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
from .trees.tables import TreeTables

BLOCK_ROWS = 8_192  # few enough to stay in the processor's cache
# A large net is quickest on so few rows that its activations stay there too.
LARGE_NET_BYTES, LARGE_NET_ROWS, SMALL_NET_ROWS = 1 << 20, 12, 128


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Member:
    file: str
    content: bytes
    view: NumericView
    folds: tuple[int, ...]  # it scores the rows of these folds


class TreeMember(Member):
    @cached_property
    def tables(self) -> TreeTables:
        return TreeTables(self.content.decode())


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NetMember(Member):
    inputs: NetInputs

    def margins(self, encoded: Floats, numeric: Floats, threads: int | None) -> Floats:
        inputs, workers = net_input(self.inputs, encoded, numeric), threads or os.cpu_count() or 1
        batches = equal_batches(
            inputs, LARGE_NET_ROWS if len(self.content) > LARGE_NET_BYTES else SMALL_NET_ROWS
        )
        margins, session = np.empty(batches.shape[:2]), self._session
        name = session.get_inputs()[0].name

        def run_share(first: int) -> None:
            for number in range(first, len(batches), workers):
                margins[number] = session.run(None, {name: batches[number]})[0][:, 0]

        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(run_share, range(min(workers, len(batches)))))
        return margins.ravel()[: len(inputs)]

    @cached_property
    def _session(self) -> Any:
        # Its wheels report usage by default, and read this switch when they are first imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch is too small to share, so threads take one each
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])


def margins_of(members: list[Member], matrix: Floats, folds: Integers, threads: int | None = None) -> Floats:
    """The (net, trees) margins: for each row, the mean over the members that score its fold."""
    margins = np.empty((2, len(matrix)))
    for rows, encoded, numeric in _blocks(members, matrix, folds):
        nets = [m.margins(encoded, own, threads) for m, own in numeric.items() if isinstance(m, NetMember)]
        trees = [m.tables.margins(own) for m, own in numeric.items() if isinstance(m, TreeMember)]
        margins[:, rows] = _mean(nets), _mean(trees)
    return margins


def contributions_of(
    members: list[Member], matrix: Floats, folds: Integers
) -> Iterator[tuple[Integers, Floats]]:
    """Blocks of row numbers, with the mean SHAP values of the trees that score them."""
    for rows, _, numeric in _blocks(members, matrix, folds):
        yield (
            rows,
            _mean([m.tables.contributions(own) for m, own in numeric.items() if isinstance(m, TreeMember)]),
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


def _mean(arrays: list[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else np.mean(arrays, axis=0)


def members_to_dict(members: list[Member]) -> dict[str, Any]:
    views, entries = list(dict.fromkeys(member.view for member in members)), []
    for member in members:
        inputs = {"inputs": member.inputs.to_dict()} if isinstance(member, NetMember) else {}
        entries.append(
            {"file": member.file, "folds": member.folds, **inputs, "view": views.index(member.view)}
        )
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
        yield (
            NetMember(**own | {"inputs": inputs_from_dict(own["inputs"])})
            if "inputs" in own
            else TreeMember(**own)
        )
