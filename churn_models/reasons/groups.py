"""Which columns say the same thing, and so are one reason."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats

MOST_ROWS, MOST_LEVELS = 5_000, 12
# Two columns of three levels that share one, such as "No internet service", have a Cramér's V of 0.707.
ALIKE_CATEGORIES, ALIKE_OTHERS = 0.7, 0.8
WEAKEST_LINK = 0.5  # a weaker one is not saved

Link = tuple[int, int, float]  # two columns, and their association as a multiple of what counts as alike


def measure_links(matrix: Floats, level_counts: Sequence[int]) -> list[Link]:
    """Spearman's correlation for two numbers, Cramér's V for two categories, or else the correlation ratio.

    Each is the root mean square of the canonical correlations, so one matrix product gives them all.
    """
    matrix = matrix[:: 1 + len(matrix) // MOST_ROWS]
    bases = [_basis(values, levels) for values, levels in zip(matrix.T, level_counts, strict=True)]
    widths, every = np.array([basis.shape[1] for basis in bases]), np.hstack(bases)
    starts = np.cumsum(widths) - widths
    squares = np.add.reduceat(np.add.reduceat((every.T @ every) ** 2, starts, axis=0), starts, axis=1)
    is_category = np.array(level_counts) > 0
    alike = np.where(np.outer(is_category, is_category), ALIKE_CATEGORIES, ALIKE_OTHERS)
    strengths = np.triu(np.sqrt(squares / np.minimum.outer(widths, widths)) / alike, 1)
    pairs = np.argwhere(strengths >= WEAKEST_LINK).tolist()
    return [(one, other, round(float(strengths[one, other]), 3)) for one, other in pairs]


def _basis(values: Floats, levels: int) -> Floats:
    """Orthonormal, with a mean of 0. A missing value is 0 too: to be missing together is not to be alike."""
    known = values < levels - 1 if levels else ~np.isnan(values)
    if len(np.unique(values[known])) < 2:
        return np.zeros((len(values), 1), np.float32)
    if levels:
        codes = np.minimum(values[known], MOST_LEVELS)  # the most frequent levels come first
        columns = (codes[:, None] == np.unique(codes)[:-1]).astype(float)
    else:
        columns = pd.Series(values[known]).rank().to_numpy()[:, None]
    basis = np.zeros((len(values), max(columns.shape[1], 1)), np.float32)
    basis[known, : columns.shape[1]] = np.linalg.qr(columns - columns.mean(axis=0))[0]
    return basis


def group_columns(topics: Mapping[int, str], links: Sequence[Link]) -> list[list[int]]:
    """Starts from the columns' topics, and joins two groups while their columns are alike on average.

    The average keeps a chain of columns, each like the next, from becoming one group.
    """
    by_topic: dict[str | int, list[int]] = {}
    for column, topic in topics.items():
        by_topic.setdefault(topic or column, []).append(column)
    groups = list(by_topic.values())
    group_of = {column: number for number, group in enumerate(groups) for column in group}
    totals, sizes = np.zeros((len(groups), len(groups))), np.array([len(group) for group in groups])
    for one, other, strength in links:
        if one in group_of and other in group_of:
            totals[group_of[one], group_of[other]] += strength
    totals += totals.T
    while groups:
        np.fill_diagonal(totals, 0)
        means = totals / np.outer(sizes, sizes)
        kept, joined = divmod(int(means.argmax()), len(groups))
        if means[kept, joined] < 1:
            break
        groups[kept], groups[joined] = groups[kept] + groups[joined], []
        sizes[kept] += sizes[joined]
        totals[kept] += totals[joined]
        totals[:, kept] += totals[:, joined]
        totals[joined] = totals[:, joined] = 0
    return [group for group in groups if group]
