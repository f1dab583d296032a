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
    """The rates ``lrs`` multiplied by LARS's factors, given each layer's two sums of squares.

    Args:
        lrs, wds: vectors of each layer's rate and weight decay.
        weights_sum_sq, grads_sum_sq: vectors, as ``multi_sum_sq`` gives them.
        eta: the coefficient of trust.
        eps: keeps the division finite.

    Returns:
        ``lrs * eta * norm(w) / (norm(g) + wds * norm(w) + eps)``.

    Examples:
        >>> lrs = nd.array([0.1])
        >>> weights_sum_sq = nd.array([16])
        >>> grads_sum_sq = nd.array([4])
        >>> wds = nd.array([0])
        >>> print(nd.multi_lars(lrs, weights_sum_sq, grads_sum_sq, wds, eta=1, eps=0).asnumpy())
        [0.2]
    """
    numbers = switched_on({"eta": eta, "eps": eps, "rescale_grad": rescale_grad}).values()
    return invoke(phases.multi_lars, lrs, weights_sum_sq, grads_sum_sq, wds, *numbers, out=out)


def reset_arrays(
    *data: NDArray, num_arrays: int | None = None, name: str | None = None
) -> list[NDArray]:
    """Set every array to zero.

    Args:
        *data: the arrays.

    Examples:
        >>> x = nd.ones(2)
        >>> _ = nd.reset_arrays(x, num_arrays=1)
        >>> print(x.asnumpy())
        [0. 0.]
    """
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
    """``sgd_update`` of ``weight, grad`` repeated for each weight.

    Args:
        *data: those arrays.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [nd.array([1, -2]), nd.array([1, 1])]
        >>> print(nd.multi_sgd_update(*arrays, lrs=[0.5], wds=[0]).asnumpy())
        [ 0.5 -2.5]
    """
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
    """``sgd_mom_update`` of ``weight, grad, mom`` repeated for each weight.

    Args:
        *data: those arrays.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [nd.array([1, -2]), nd.array([1, 1]), nd.zeros(2)]
        >>> print(nd.multi_sgd_mom_update(*arrays, lrs=[0.5], wds=[0]).asnumpy())
        [ 0.5 -2.5]
    """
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
    """``mp_sgd_update`` of ``weight, grad, weight32`` repeated for each weight.

    Args:
        *data: those arrays.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [
        ...     nd.array([1, -2], dtype="float16"),
        ...     nd.array([1, 1], dtype="float16"),
        ...     nd.array([1, -2]),
        ... ]
        >>> print(nd.multi_mp_sgd_update(*arrays, lrs=[0.5], wds=[0]).asnumpy())
        [ 0.5 -2.5]
    """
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
    """``mp_sgd_mom_update`` of ``weight, grad, mom, weight32`` repeated for each weight.

    Args:
        *data: those arrays.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [
        ...     nd.array([1, -2], dtype="float16"),
        ...     nd.array([1, 1], dtype="float16"),
        ...     nd.zeros(2),
        ...     nd.array([1, -2]),
        ... ]
        >>> print(nd.multi_mp_sgd_mom_update(*arrays, lrs=[0.5], wds=[0]).asnumpy())
        [ 0.5 -2.5]
    """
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
    """``sgd_update`` of ``weight, grad`` repeated, then ``lrs, wds``.

    Args:
        *data: those arrays, of which the last two have a rate and a decay for each weight.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [nd.array([1, -2]), nd.array([1, 1])]
        >>> print(nd.preloaded_multi_sgd_update(*arrays, nd.array([0.5]), nd.array([0])).asnumpy())
        [ 0.5 -2.5]
    """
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
    """``sgd_mom_update`` of ``weight, grad, mom`` repeated, then ``lrs, wds``.

    Args:
        *data: those arrays, of which the last two have a rate and a decay for each weight.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [nd.array([1, -2]), nd.array([1, 1]), nd.zeros(2)]
        >>> y = nd.preloaded_multi_sgd_mom_update(*arrays, nd.array([0.5]), nd.array([0]))
        >>> print(y.asnumpy())
        [ 0.5 -2.5]
    """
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
    """``mp_sgd_update`` of ``weight, grad, weight32`` repeated, then ``lrs, wds``.

    Args:
        *data: those arrays, of which the last two have a rate and a decay for each weight.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [
        ...     nd.array([1, -2], dtype="float16"),
        ...     nd.array([1, 1], dtype="float16"),
        ...     nd.array([1, -2]),
        ... ]
        >>> y = nd.preloaded_multi_mp_sgd_update(*arrays, nd.array([0.5]), nd.array([0]))
        >>> print(y.asnumpy())
        [ 0.5 -2.5]
    """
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
    """``mp_sgd_mom_update`` of ``weight, grad, mom, weight32`` repeated, then ``lrs, wds``.

    Args:
        *data: those arrays, of which the last two have a rate and a decay for each weight.

    Returns:
        The new weight, or a list of several. Pass the weights as ``out`` to update them in place.

    Examples:
        >>> arrays = [
        ...     nd.array([1, -2], dtype="float16"),
        ...     nd.array([1, 1], dtype="float16"),
        ...     nd.zeros(2),
        ...     nd.array([1, -2]),
        ... ]
        >>> y = nd.preloaded_multi_mp_sgd_mom_update(*arrays, nd.array([0.5]), nd.array([0]))
        >>> print(y.asnumpy())
        [ 0.5 -2.5]
    """
    slots = interleaved(data[:-2], num_weights, states=1, has_master=True)
    numbers = common(data[-2], data[-1], rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, slots, out, momentum=momentum, **numbers)
