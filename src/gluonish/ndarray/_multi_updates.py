"""The update operators of several weights at once. Pass ``out=weights``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.updates import phases, rules
from gluonish.ndarray._updating import apply_rule, common, interleaved, switched_on
from gluonish.ndarray.ndarray import NDArray


def multi_lars(
    lrs: NDArray,
    weights_sum_sq: NDArray,
    grads_sum_sq: NDArray,
    wds: NDArray,
    eta: float | None = None,
    eps: float | None = None,
    rescale_grad: float = 1.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The rates ``lrs`` multiplied by LARS's factors, given each layer's two sums of squares."""
    numbers = switched_on({"eta": eta, "eps": eps, "rescale_grad": rescale_grad}).values()
    return invoke(phases.multi_lars, lrs, weights_sum_sq, grads_sum_sq, wds, *numbers, out=out)


def reset_arrays(
    *data: NDArray, num_arrays: int | None = None, name: str | None = None
) -> list[NDArray]:
    """Set every array to zero."""
    if num_arrays not in (None, len(data)):
        raise MXNetValueError("bad num_arrays.", expected=len(data), got=num_arrays)
    with scope(recording=False):
        for array in data:
            array[...] = 0
    return []


def multi_sgd_update(
    *data: NDArray,
    lrs: Sequence[float],
    wds: Sequence[float],
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``sgd_update`` of ``weight, grad`` repeated for each weight."""
    slots = interleaved(data, num_weights, states=0, has_master=False)
    numbers = common(lrs, wds, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, **numbers)


def multi_sgd_mom_update(
    *data: NDArray,
    lrs: Sequence[float],
    wds: Sequence[float],
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``sgd_mom_update`` of ``weight, grad, mom`` repeated for each weight."""
    slots = interleaved(data, num_weights, states=1, has_master=False)
    numbers = common(lrs, wds, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, momentum=momentum, **numbers)


def multi_mp_sgd_update(
    *data: NDArray,
    lrs: Sequence[float],
    wds: Sequence[float],
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``mp_sgd_update`` of ``weight, grad, weight32`` repeated for each weight."""
    slots = interleaved(data, num_weights, states=0, has_master=True)
    numbers = common(lrs, wds, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, **numbers)


def multi_mp_sgd_mom_update(
    *data: NDArray,
    lrs: Sequence[float],
    wds: Sequence[float],
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``mp_sgd_mom_update`` of ``weight, grad, mom, weight32`` repeated for each weight."""
    slots = interleaved(data, num_weights, states=1, has_master=True)
    numbers = common(lrs, wds, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, momentum=momentum, **numbers)


def preloaded_multi_sgd_update(
    *data: NDArray,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``sgd_update`` of ``weight, grad`` repeated, then ``lrs, wds``."""
    slots = interleaved(data[:-2], num_weights, states=0, has_master=False)
    numbers = common(data[-2], data[-1], rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, **numbers)


def preloaded_multi_sgd_mom_update(
    *data: NDArray,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``sgd_mom_update`` of ``weight, grad, mom`` repeated, then ``lrs, wds``."""
    slots = interleaved(data[:-2], num_weights, states=1, has_master=False)
    numbers = common(data[-2], data[-1], rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, momentum=momentum, **numbers)


def preloaded_multi_mp_sgd_update(
    *data: NDArray,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``mp_sgd_update`` of ``weight, grad, weight32`` repeated, then ``lrs, wds``."""
    slots = interleaved(data[:-2], num_weights, states=0, has_master=True)
    numbers = common(data[-2], data[-1], rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, **numbers)


def preloaded_multi_mp_sgd_mom_update(
    *data: NDArray,
    momentum: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    num_weights: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``mp_sgd_mom_update`` of ``weight, grad, mom, weight32`` repeated, then ``lrs, wds``."""
    slots = interleaved(data[:-2], num_weights, states=1, has_master=True)
    numbers = common(data[-2], data[-1], rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, momentum=momentum, **numbers)
