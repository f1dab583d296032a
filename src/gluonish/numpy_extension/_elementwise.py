"""Elementwise functions that NumPy lacks. Most are the classic operators, on ``np`` arrays."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import reductions
from gluonish.ndarray._arithmetic import add_n, broadcast_greater
from gluonish.ndarray._reductions import norm
from gluonish.ndarray._unary import (
    cast,
    digamma,
    erf,
    erfinv,
    gamma,
    gammaln,
    relu,
    sigmoid,
    smooth_l1,
    softsign,
    stop_gradient,
)
from gluonish.ndarray.contrib._elementwise import round_ste, sign_ste

__all__ = [
    "add_n",
    "broadcast_greater",
    "cast",
    "constraint_check",
    "digamma",
    "erf",
    "erfinv",
    "gamma",
    "gammaln",
    "norm",
    "relu",
    "round_ste",
    "sigmoid",
    "sign_ste",
    "smooth_l1",
    "softsign",
    "stop_gradient",
]


def constraint_check(
    x: Any, msg: str = "Constraint violated.", out: Any = None, name: str | None = None
) -> Any:
    """A 0-d True if every element of ``x`` is true; otherwise raise ``ValueError(msg)``.

    In a hybridized block the error comes when something that depends on the result is read.

    Args:
        x: an array of booleans.
        msg: the error's text.

    Examples:
        >>> try:
        ...     npx.constraint_check(np.array([1, -1]) > 0, "must be positive")
        ... except ValueError as error:
        ...     print("must be positive" in str(error))
        True
    """
    holds = invoke(reductions.constraint_check, x, msg=str(msg), out=out)
    if thread.state.capture is None:
        holds.wait_to_read()  # so that it raises even if the result is dropped
    return holds
