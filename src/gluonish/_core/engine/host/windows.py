"""NumPy rules for the primitives that slide a window: convolution and pooling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.blas import matmul
from gluonish._core.engine.host.interpreter import RULES, Rule, largest_array, output_size, rule

Sizes = Sequence[int]


def _windows(
    x: np.ndarray, fill: Any, size: Sizes, strides: Sizes, padding: Any, spread: Sizes, gaps: Sizes
) -> np.ndarray:
    """A view of the windows over the last axes: the positions, and then each window's elements."""
    first = x.ndim - len(size)
    edges = [(low, high, step - 1) for (low, high), step in zip(padding, spread, strict=True)]
    if any(map(any, edges)):
        x = RULES["pad"].function(x, fill, padding_config=[(0, 0, 0)] * first + edges)
    reach = [(n - 1) * gap + 1 for n, gap in zip(size, gaps, strict=True)]
    view: Any = sliding_window_view(x, reach, tuple(range(first, x.ndim)))  # type: ignore[call-overload]
    return view[(..., *(slice(None, None, step) for step in (*strides, *gaps)))]


def _is_plain(equation: JaxprEqn) -> bool:
    avals = [var.aval for var in (*equation.invars, *equation.outvars)]
    return all(aval.dtype in (np.float32, np.float64) and all(aval.shape) for aval in avals)


def _convolution_work(equation: JaxprEqn) -> float:
    kernel = equation.invars[1].aval.shape
    filters = kernel[equation.params["dimension_numbers"].rhs_spec[0]]
    terms = output_size(equation) * math.prod(kernel) / filters
    gathered = terms * equation.params["feature_group_count"] / filters
    return largest_array(equation) + 3 * gathered + terms / 30


@rule("conv_general_dilated", work=_convolution_work, applies=_is_plain)
def _convolve(
    x: np.ndarray,
    kernel: np.ndarray,
    *,
    window_strides: Sizes,
    padding: Any,
    lhs_dilation: Sizes,
    rhs_dilation: Sizes,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    **_: Any,
) -> np.ndarray:
    x_order, kernel_order, result_order = dimension_numbers
    x, kernel, groups = x.transpose(x_order), kernel.transpose(kernel_order), feature_group_count
    if batch_group_count > 1:  # as in the gradient of a grouped weight
        groups = batch_group_count
        x = np.concatenate(np.split(x, groups), 1)
    view = _windows(x, 0, kernel.shape[2:], window_strides, padding, lhs_dilation, rhs_dilation)
    positions = view.shape[2 : x.ndim]
    # One matrix for each group, with a column for each sample and position.
    view = view.transpose(1, *range(x.ndim, view.ndim), 0, *range(2, x.ndim))
    columns = view.reshape(groups, kernel[0].size, -1)
    result = matmul(kernel.reshape(groups, -1, kernel[0].size), columns)
    return result.reshape(-1, len(x), *positions).swapaxes(0, 1).transpose(np.argsort(result_order))


def _pooling_work(equation: JaxprEqn) -> float:
    return (3 * output_size(equation) + 2000) * math.prod(equation.params["window_dimensions"])


def _pool(
    combine: np.ufunc,
    identity: float,
    x: np.ndarray,
    *,
    window_dimensions: Sizes,
    window_strides: Sizes,
    padding: Any,
    base_dilation: Sizes,
    window_dilation: Sizes,
) -> np.ndarray:
    geometry = window_dimensions, window_strides, padding, base_dilation, window_dilation
    view: Any = _windows(x, identity, *geometry)
    taps = itertools.product(*map(range, window_dimensions))
    return functools.reduce(combine, (view[(..., *tap)] for tap in taps))


for _name, _combine, _identity in (("max", np.maximum, -np.inf), ("sum", np.add, 0)):
    _function = functools.partial(_pool, _combine, _identity)
    RULES[f"reduce_window_{_name}"] = Rule(_function, _pooling_work, _is_plain)


def _takes_maxima(equation: JaxprEqn) -> bool:
    return _is_plain(equation) and equation.params["select_prim"].name == "ge"


@rule("select_and_scatter_add", work=lambda x: 3 * _pooling_work(x), applies=_takes_maxima)
def _to_maxima(
    dy: np.ndarray,
    x: np.ndarray,
    *,
    select_prim: Any,
    window_dimensions: Sizes,
    window_strides: Sizes,
    padding: Any,
) -> np.ndarray:
    """The gradient of pooling by maxima. The padding, whose place is past the end, wins nothing."""
    geometry = window_dimensions, window_strides, padding, *[(1,) * x.ndim] * 2
    numbers = np.arange(x.size).reshape(x.shape)
    values, places = (
        _windows(*padded, *geometry).reshape(dy.size, -1)
        for padded in ((x, -np.inf), (numbers, x.size))
    )
    leaders, winners = values[:, 0], places[:, 0]
    for value, place in zip(values.T[1:], places.T[1:], strict=True):
        stays = leaders >= value
        leaders, winners = np.where(stays, leaders, value), np.where(stays, winners, place)
    return np.bincount(winners, dy.ravel(), x.size + 1)[:-1].reshape(x.shape).astype(x.dtype)
