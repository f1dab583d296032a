"""Limiting the norm of all gradients taken together."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from gluonish._arrays.updating import on_each_device, scale_all
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError, MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.updates import scaling


def clip_global_norm(arrays: Iterable[Any], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale arrays in place so that their joint 2-norm is at most ``max_norm``; give the old norm.

    With ``check_isfinite`` the norm is read, returned as a number, and warned about unless it is
    finite. Without, it is an array of shape ``(1,)``, and the training step stays one program.
    """
    listed = [arrays] if isinstance(arrays, Array) else list(arrays)
    if not listed:
        raise MXNetAssertionError("clip_global_norm needs at least one array.")
    for x in listed:
        if not isinstance(x, Array):
            raise MXNetTypeError(
                "clip_global_norm takes arrays.",
                got=type(x).__name__,
                fix='pass [p.grad() for p in params.values() if p.grad_req != "null"]',
            )
    if not isinstance(max_norm, Array) and not max_norm >= 0:
        raise MXNetValueError("bad max_norm.", expected="0 or more", got=max_norm)
    distinct = list({id(x): x for x in listed}.values())  # a shared gradient is scaled once
    with scope(recording=False):
        squares = on_each_device(scaling.sum_of_squares, listed)
        kind = None if is_legacy() else Array._frontends["np"]
        norm, factor = invoke(scaling.clipping_factor, max_norm, *squares, kind=kind)
        scale_all(distinct, factor)
    if not check_isfinite:
        return norm
    value = norm._host().item()
    if not math.isfinite(value):
        warnings.warn(f"the norm is {value}, so the clipped arrays are not finite", stacklevel=2)
    return np.float32(value) if is_legacy() else value
