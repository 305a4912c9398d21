"""Times and sizes are counted in buckets, ten to each power of ten, so that percentiles can be read from totals."""

import math
from collections.abc import Mapping

from tools_app.calls.usage.ledger import Figure


def of(value: int) -> str:
    return str(math.ceil(10 * math.log10(max(value, 1))))


def percentile(buckets: Mapping[str, Figure], percent: int) -> int:
    """The mean of the bucket that it falls in. That is at most 26% off, and exact if the bucket's values are equal."""
    left = sum(figure.count for figure in buckets.values()) * percent / 100
    for key in sorted(buckets, key=int):
        figure = buckets[key]
        left -= figure.count
        if left <= 0:
            return figure.amount // figure.count
    return 0
