"""Samplers that are several of MXNet's operators, so that their graphs can be saved."""

from __future__ import annotations

import math
from typing import Any

from gluonish.symbol import random


def rand_zipfian(true_classes: Any, num_sampled: int, range_max: int) -> tuple[Any, Any, Any]:
    """Draw classes under ``range_max``, with replacement, by the weights ``log((k + 2) / (k + 1))``.

    Returns:
        The classes, then how often each of ``true_classes`` and each drawn class is expected in
        a draw of this size.
    """
    total = math.log(range_max + 1)

    def expected(classes: Any) -> Any:
        return (1 / (classes.astype("float64") + 1)).log1p() * (num_sampled / total)

    logs = random.uniform(0, total, shape=(num_sampled,), dtype="float64")
    drawn = logs.expm1().astype("int64") % range_max
    return drawn, expected(true_classes), expected(drawn)
