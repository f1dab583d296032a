"""The update operators that MXNet kept apart as experimental. Pass ``out=weight``.

The AdamW and AdaBelief ones change nothing if ``rescale_grad`` is zero or not finite.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._arrays.updating import Slot
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._ops.updates import rules
from gluonish._ops.updates.batch import PROCEED
from gluonish.ndarray._updating import apply_rule, bias_corrections, by_dialect, common
from gluonish.ndarray.ndarray import NDArray

_LAYERWISE_DEFAULTS = {
    "beta1": 0.9,
    "beta2": 0.999,
    "epsilon": 1e-6,
    "rescale_grad": 1.0,
    "clip_gradient": -1,
    "lower_bound": -1,
    "upper_bound": -1,
}


def _slots(count: int, *columns: Sequence[NDArray]) -> list[Slot]:
    lengths = list(map(len, columns))
    if set(lengths) != {count or lengths[0]} or not lengths[0]:
        raise MXNetValueError(
            "each list must have one array for each weight.", got=f"lengths {lengths}"
        )
    rows = zip(*columns, strict=True)
    return [Slot(weight, grad, [mean, var], *master) for weight, grad, mean, var, *master in rows]


def _guarded(
    rule: rules.Rule, slots: list[Slot], out: Any, rescale_grad: Any, settings: Sequence[Any]
) -> Any:
    # The rules' rate scales the decay too, as ``eta`` does here.
    names = ("gain", "lr", "beta1", "beta2", "epsilon", "wd", "clip_gradient")
    numbers = {**dict(zip(names, settings, strict=True)), PROCEED: rescale_grad}
    return apply_rule(rule, slots, out, rescale_grad=rescale_grad, **numbers)


def _layerwise(
    rule: rules.Rule,
    slots: list[Slot],
    out: Any,
    counts: Sequence[int],
    lrs: Any,
    wds: Any,
    given: dict[str, Any],
) -> Any:
    given.pop("name", None)
    corrects = given.pop("bias_correction", True) if rule is rules.lamb else True
    for name in given:
        check_choice("argument", name, _LAYERWISE_DEFAULTS, MXNetTypeError)
    numbers: dict[str, Any] = {**_LAYERWISE_DEFAULTS, **given}
    if corrects:
        numbers.update(bias_corrections(numbers["beta1"], numbers["beta2"], counts))
    return apply_rule(rule, slots, out, lr=lrs, wd=wds, **numbers)


def adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of AdamW, scaled by ``eta``.

    ``optimizer.AdamW`` has the formula.

    Args:
        rescale_grad: multiplies the gradient: a number, or an array of one element. If that is not
            finite, nothing changes.
        eta: multiplies the whole step.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2)
        >>> y = nd.contrib.adamw_update(weight, grad, *states, rescale_grad=1.0, lr=0.1, eta=1)
        >>> print(y.asnumpy())
        [ 0.6837703 -2.3162298]
    """
    slots = [Slot(weight, grad, [mean, var])]
    settings = (lr, eta, beta1, beta2, epsilon, wd, clip_gradient)
    return _guarded(rules.adamw, slots, out, rescale_grad, settings)


def multi_adamw_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    clip_gradient: float = -1,
) -> Any:
    """``adamw_update`` of several weights.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        rescale_grad: multiplies the gradients: a number, or an array of one element.
        etas: for each weight, what multiplies its whole step.
        size: the number of weights, which may be left 0.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = [nd.array([1, -2])], [nd.array([1, 1])]
        >>> states = [nd.zeros(2)], [nd.zeros(2)]
        >>> rates = {"lrs": [0.1], "wds": [0], "etas": [1]}
        >>> _ = nd.contrib.multi_adamw_update(weights, grads, *states, 1.0, **rates, out=weights)
        >>> print(weights[0].asnumpy())
        [ 0.68377024 -2.3162298 ]
    """
    slots = _slots(size, weights, grads, mean, var)
    settings = (lrs, etas, beta1, beta2, epsilon, wds, clip_gradient)
    return _guarded(rules.adamw, slots, out, rescale_grad, settings)


def mp_adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``adamw_update`` with ``weight32``, the float32 copy of the weight.

    ``optimizer.AdamW`` has the formula.

    Args:
        rescale_grad: multiplies the gradient: a number, or an array of one element. If that is not
            finite, nothing changes.
        eta: multiplies the whole step.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = nd.zeros(2), nd.zeros(2), weight.astype("float32")
        >>> y = nd.contrib.mp_adamw_update(weight, grad, *states, rescale_grad=1.0, lr=0.1, eta=1)
        >>> print(y.asnumpy())
        [ 0.6836 -2.316 ]
    """
    slots = [Slot(weight, grad, [mean, var], weight32)]
    settings = (lr, eta, beta1, beta2, epsilon, wd, clip_gradient)
    return _guarded(rules.adamw, slots, out, rescale_grad, settings)


def multi_mp_adamw_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    weights32: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    clip_gradient: float = -1,
) -> Any:
    """``mp_adamw_update`` of several weights.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        rescale_grad: multiplies the gradients: a number, or an array of one element.
        etas: for each weight, what multiplies its whole step.
        size: the number of weights, which may be left 0.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = (
        ...     [nd.array([1, -2], dtype="float16")],
        ...     [nd.array([1, 1], dtype="float16")],
        ... )
        >>> states = [nd.zeros(2)], [nd.zeros(2)], [nd.array([1, -2])]
        >>> rates = {"lrs": [0.1], "wds": [0], "etas": [1]}
        >>> _ = nd.contrib.multi_mp_adamw_update(weights, grads, *states, 1.0, **rates, out=weights)
        >>> print(weights[0].asnumpy())
        [ 0.6836 -2.316 ]
    """
    slots = _slots(size, weights, grads, mean, var, weights32)
    settings = (lrs, etas, beta1, beta2, epsilon, wds, clip_gradient)
    return _guarded(rules.adamw, slots, out, rescale_grad, settings)


def adabelief_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of AdaBelief, scaled by ``eta``.

    ``optimizer.AdaBelief`` has the formula.

    Args:
        rescale_grad: multiplies the gradient: a number, or an array of one element. If that is not
            finite, nothing changes.
        eta: multiplies the whole step.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2)
        >>> y = nd.contrib.adabelief_update(weight, grad, *states, rescale_grad=1.0, lr=0.1, eta=1)
        >>> print(y.asnumpy())
        [ 0.64864236 -2.3513577 ]
    """
    slots = [Slot(weight, grad, [mean, var])]
    settings = (lr, eta, beta1, beta2, epsilon, wd, clip_gradient)
    return _guarded(rules.adabelief, slots, out, rescale_grad, settings)


def multi_adabelief_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    clip_gradient: float = -1,
) -> Any:
    """``adabelief_update`` of several weights.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        rescale_grad: multiplies the gradients: a number, or an array of one element.
        etas: for each weight, what multiplies its whole step.
        size: the number of weights, which may be left 0.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = [nd.array([1, -2])], [nd.array([1, 1])]
        >>> states = [nd.zeros(2)], [nd.zeros(2)]
        >>> rates = {"lrs": [0.1], "wds": [0], "etas": [1]}
        >>> _ = nd.contrib.multi_adabelief_update(
        ...     weights, grads, *states, 1.0, **rates, out=weights
        ... )
        >>> print(weights[0].asnumpy())
        [ 0.64863575 -2.3513641 ]
    """
    slots = _slots(size, weights, grads, mean, var)
    settings = (lrs, etas, beta1, beta2, epsilon, wds, clip_gradient)
    return _guarded(rules.adabelief, slots, out, rescale_grad, settings)


def mp_adabelief_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``adabelief_update`` with ``weight32``, the float32 copy of the weight.

    ``optimizer.AdaBelief`` has the formula.

    Args:
        rescale_grad: multiplies the gradient: a number, or an array of one element. If that is not
            finite, nothing changes.
        eta: multiplies the whole step.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = nd.zeros(2), nd.zeros(2), weight.astype("float32")
        >>> y = nd.contrib.mp_adabelief_update(
        ...     weight, grad, *states, rescale_grad=1.0, lr=0.1, eta=1
        ... )
        >>> print(y.asnumpy())
        [ 0.6484 -2.352 ]
    """
    slots = [Slot(weight, grad, [mean, var], weight32)]
    settings = (lr, eta, beta1, beta2, epsilon, wd, clip_gradient)
    return _guarded(rules.adabelief, slots, out, rescale_grad, settings)


def multi_mp_adabelief_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    weights32: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    clip_gradient: float = -1,
) -> Any:
    """``mp_adabelief_update`` of several weights.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        rescale_grad: multiplies the gradients: a number, or an array of one element.
        etas: for each weight, what multiplies its whole step.
        size: the number of weights, which may be left 0.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = (
        ...     [nd.array([1, -2], dtype="float16")],
        ...     [nd.array([1, 1], dtype="float16")],
        ... )
        >>> states = [nd.zeros(2)], [nd.zeros(2)], [nd.array([1, -2])]
        >>> rates = {"lrs": [0.1], "wds": [0], "etas": [1]}
        >>> _ = nd.contrib.multi_mp_adabelief_update(
        ...     weights, grads, *states, 1.0, **rates, out=weights
        ... )
        >>> print(weights[0].asnumpy())
        [ 0.6484 -2.352 ]
    """
    slots = _slots(size, weights, grads, mean, var, weights32)
    settings = (lrs, etas, beta1, beta2, epsilon, wds, clip_gradient)
    return _guarded(rules.adabelief, slots, out, rescale_grad, settings)


def multi_lamb_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """Several weights after a step of LAMB.

    ``kwargs`` are ``beta1``, ``beta2``, ``epsilon``, ``rescale_grad``, ``clip_gradient``,
    ``lower_bound``, ``upper_bound`` and ``bias_correction``.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        step_count: for each weight, the number of this step, from 1.
        num_tensors: the number of weights, which may be left 0.
        **kwargs: the settings of ``optimizer.LAMB``.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = [nd.array([1, -2])], [nd.array([1, 1])]
        >>> states = [nd.zeros(2)], [nd.zeros(2)]
        >>> _ = nd.contrib.multi_lamb_update(weights, grads, *states, [1], [0.1], [0], out=weights)
        >>> print(weights[0].asnumpy())
        [ 0.8418861 -2.158114 ]
    """
    slots = _slots(num_tensors, weights, grads, mean, var)
    return _layerwise(rules.lamb, slots, out, step_count, lrs, wds, kwargs)


def multi_mp_lamb_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    weights32: Sequence[NDArray],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """``multi_lamb_update`` with the weights' float32 copies.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        step_count: for each weight, the number of this step, from 1.
        num_tensors: the number of weights, which may be left 0.
        **kwargs: the settings of ``optimizer.LAMB``.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = (
        ...     [nd.array([1, -2], dtype="float16")],
        ...     [nd.array([1, 1], dtype="float16")],
        ... )
        >>> states = [nd.zeros(2)], [nd.zeros(2)], [nd.array([1, -2])]
        >>> _ = nd.contrib.multi_mp_lamb_update(
        ...     weights, grads, *states, [1], [0.1], [0], out=weights
        ... )
        >>> print(weights[0].asnumpy())
        [ 0.842 -2.158]
    """
    slots = _slots(num_tensors, weights, grads, mean, var, weights32)
    return _layerwise(rules.lamb, slots, out, step_count, lrs, wds, kwargs)


def multi_lans_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """Several weights after a step of LANS.

    ``kwargs`` are ``beta1``, ``beta2``, ``epsilon``, ``rescale_grad``, ``clip_gradient``,
    ``lower_bound`` and ``upper_bound``.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        step_count: for each weight, the number of this step, from 1.
        num_tensors: the number of weights, which may be left 0.
        **kwargs: the settings of ``optimizer.LANS``.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = [nd.array([1, -2])], [nd.array([1, 1])]
        >>> states = [nd.zeros(2)], [nd.zeros(2)]
        >>> _ = nd.contrib.multi_lans_update(weights, grads, *states, [1], [0.1], [0], out=weights)
        >>> print(weights[0].asnumpy())
        [ 0.8418861 -2.158114 ]
    """
    slots = _slots(num_tensors, weights, grads, mean, var)
    return _layerwise(rules.lans, slots, out, step_count, lrs, wds, kwargs)


def multi_mp_lans_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    weights32: Sequence[NDArray],
    step_count: Sequence[int],
    lrs: Sequence[float],
    wds: Sequence[float],
    out: Any = None,
    num_tensors: int = 0,
    **kwargs: Any,
) -> Any:
    """``multi_lans_update`` with the weights' float32 copies.

    Args:
        weights, grads, mean, var: lists, with an array for each weight.
        step_count: for each weight, the number of this step, from 1.
        num_tensors: the number of weights, which may be left 0.
        **kwargs: the settings of ``optimizer.LANS``.

    Returns:
        The new weights.

    Examples:
        >>> weights, grads = (
        ...     [nd.array([1, -2], dtype="float16")],
        ...     [nd.array([1, 1], dtype="float16")],
        ... )
        >>> states = [nd.zeros(2)], [nd.zeros(2)], [nd.array([1, -2])]
        >>> _ = nd.contrib.multi_mp_lans_update(
        ...     weights, grads, *states, [1], [0.1], [0], out=weights
        ... )
        >>> print(weights[0].asnumpy())
        [ 0.842 -2.158]
    """
    slots = _slots(num_tensors, weights, grads, mean, var, weights32)
    return _layerwise(rules.lans, slots, out, step_count, lrs, wds, kwargs)


def group_adagrad_update(
    weight: NDArray,
    grad: NDArray,
    history: NDArray,
    lr: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    epsilon: float = 1e-05,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of AdaGrad with one ``history`` for each row.

    ``optimizer.GroupAdaGrad`` has the formula.

    Args:
        history: ``(rows, 1)``.

    Returns:
        The new weight; ``out=weight`` updates it in place.

    Examples:
        >>> weight = nd.array([[1, -2]])
        >>> grad = nd.array([[1, 7]])
        >>> history = nd.zeros((1, 1))
        >>> print(nd.contrib.group_adagrad_update(weight, grad, history, lr=0.1).asnumpy())
        [[ 0.98      -2.1399996]]
    """
    slot = Slot(weight, grad, [history], lazy=True)
    numbers = common(lr, 0.0, rescale_grad, clip_gradient)
    return apply_rule(rules.group_adagrad, [slot], out, by_dialect(), epsilon=epsilon, **numbers)
