"""The most common reasons, counted from the sentences that the retention team reads."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ..store.summaries import SMALLEST_GROUP

MOST_SHOWN = 6
_COMPARISON = re.compile(r" \(typical: .*|, usually .*")
_NUMBER, _PLURAL = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?"), re.compile(r"(?<=\w)[eisy]+\b")


class CommonReason(NamedTuple):
    example: str  # the median customer's sentence
    customers: int
    varies: bool  # other customers have it with other numbers


def common_reasons(combinations: Iterable[tuple[Sequence[str | None], int]]) -> list[CommonReason]:
    """From each combination of sentences and its customers. Sentences that differ only in numbers are one reason."""
    kind_of = cache(_kind)
    customers: Counter[str] = Counter()
    examples: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for sentences, count in combinations:
        for kind, sentence in {kind_of(one): one for one in sentences if one}.items():
            customers[kind] += count
            examples[kind][sentence] += count
    return [
        CommonReason(_median(examples[kind]), customers[kind], len(examples[kind]) > 1)
        for kind in sorted(customers, key=lambda kind: (-customers[kind], kind))[:MOST_SHOWN]
        if customers[kind] >= SMALLEST_GROUP
    ]


def _kind(sentence: str) -> str:
    return _PLURAL.sub("", _NUMBER.sub("0", _COMPARISON.sub("", sentence)))


def _median(sentences: Counter[str]) -> str:
    def numbers(sentence: str) -> tuple[list[float], str]:
        return [float(number.replace(",", "")) for number in _NUMBER.findall(sentence)], sentence

    ordered = sorted(sentences, key=numbers)
    so_far = list(accumulate(sentences[one] for one in ordered))
    return ordered[bisect_left(so_far, so_far[-1] / 2)]
