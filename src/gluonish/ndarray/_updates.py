"""The optimizers' update operators.

Each changes its state arrays in place and returns the new weight, so pass ``out=weight``. A negative
``clip_gradient``, ``clip_weights`` or bound means none.
"""

from __future__ import annotations

from gluonish._arrays.updating import Slot
from gluonish._core.base.state import scope
from gluonish._core.tracing.dispatch import CAST, invoke
from gluonish._ops.updates import phases, rules
from gluonish.ndarray._updating import apply_rule, bias_corrections, by_dialect, common, switched_on
from gluonish.ndarray.ndarray import NDArray


def sgd_update(
    weight: NDArray,
    grad: NDArray,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    lazy_update: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of SGD.

    ``optimizer.SGD`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> print(nd.sgd_update(weight, grad, lr=0.1).asnumpy())
        [ 0.95 -2.05]
    """
    slot = Slot(weight, grad, (), lazy=lazy_update)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, [slot], out, **numbers)


def sgd_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    lazy_update: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of SGD with momentum.

    ``optimizer.SGD`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = [nd.zeros(2)]
        >>> print(nd.sgd_mom_update(weight, grad, *states, lr=0.1, momentum=0.9).asnumpy())
        [ 0.95 -2.05]
    """
    slot = Slot(weight, grad, [mom], lazy=lazy_update)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, [slot], out, momentum=momentum, **numbers)


def nag_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of Nesterov's method.

    ``optimizer.NAG`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = [nd.zeros(2)]
        >>> print(nd.nag_mom_update(weight, grad, *states, lr=0.1, momentum=0.9).asnumpy())
        [ 0.905 -2.095]
    """
    slot = Slot(weight, grad, [mom])
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.nag, [slot], out, by_dialect(), momentum=momentum, **numbers)


def mp_sgd_update(
    weight: NDArray,
    grad: NDArray,
    weight32: NDArray,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    lazy_update: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of SGD. ``weight32`` is the float32 copy.

    ``optimizer.SGD`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = [weight.astype("float32")]
        >>> print(nd.mp_sgd_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.95 -2.05]
    """
    slot = Slot(weight, grad, (), weight32, lazy=lazy_update)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, [slot], out, **numbers)


def mp_sgd_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    weight32: NDArray,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    lazy_update: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of SGD with momentum. ``weight32`` is the float32 copy.

    ``optimizer.SGD`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = nd.zeros(2), weight.astype("float32")
        >>> print(nd.mp_sgd_mom_update(weight, grad, *states, lr=0.1, momentum=0.9).asnumpy())
        [ 0.95 -2.05]
    """
    slot = Slot(weight, grad, [mom], weight32, lazy=lazy_update)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.sgd, [slot], out, momentum=momentum, **numbers)


def mp_nag_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    weight32: NDArray,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of Nesterov's method. ``weight32`` is the float32 copy.

    ``optimizer.NAG`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = nd.zeros(2), weight.astype("float32")
        >>> print(nd.mp_nag_mom_update(weight, grad, *states, lr=0.1, momentum=0.9).asnumpy())
        [ 0.905 -2.096]
    """
    slot = Slot(weight, grad, [mom], weight32)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.nag, [slot], out, by_dialect(), momentum=momentum, **numbers)


def adam_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    lr: float | None = None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    lazy_update: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of Adam. ``lr`` must include any bias correction.

    ``optimizer.Adam`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2)
        >>> print(nd.adam_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.6837703 -2.3162298]
    """
    slot = Slot(weight, grad, [mean, var], lazy=lazy_update)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    numbers.update(beta1=beta1, beta2=beta2, epsilon=epsilon)
    return apply_rule(rules.adam, [slot], out, by_dialect(), **numbers)


def adagrad_update(
    weight: NDArray,
    grad: NDArray,
    history: NDArray,
    lr: float | None = None,
    epsilon: float = 1e-07,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of AdaGrad.

    ``optimizer.AdaGrad`` has the formula.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = [nd.zeros(2)]
        >>> print(nd.adagrad_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.90000004 -2.1       ]
    """
    slot = Slot(weight, grad, [history], lazy=not wd)
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.adagrad, [slot], out, by_dialect(), epsilon=epsilon, **numbers)


def ftml_update(
    weight: NDArray,
    grad: NDArray,
    d: NDArray,
    v: NDArray,
    z: NDArray,
    lr: float | None = None,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    t: int | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after step number ``t`` of FTML.

    ``optimizer.FTML`` has the formula.

    Args:
        d, v, z: the states.
        clip_grad: limits each element of the rescaled gradient, if positive.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2), nd.zeros(2)
        >>> print(nd.ftml_update(weight, grad, *states, lr=0.1, t=1).asnumpy())
        [ 0.8999994 -2.1000006]
    """
    slot = Slot(weight, grad, [d, v, z])
    numbers = common(lr, wd, rescale_grad, clip_grad)
    numbers.update(bias_corrections(beta1, beta2, t), beta1=beta1, beta2=beta2, epsilon=epsilon)
    return apply_rule(rules.ftml, [slot], out, by_dialect(), **numbers)


def ftrl_update(
    weight: NDArray,
    grad: NDArray,
    z: NDArray,
    n: NDArray,
    lr: float | None = None,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of FTRL.

    ``optimizer.Ftrl`` has the formula.

    Args:
        z, n: the states.
        lamda1: the strength of the L1 penalty.
        beta: damps the first updates.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2)
        >>> print(nd.ftrl_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.29933333 -0.6993333 ]
    """
    slot = Slot(weight, grad, [z, n], lazy=getattr(weight, "stype", "") == "row_sparse")
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.ftrl, [slot], out, lamda1=lamda1, beta=beta, **numbers)


def rmsprop_update(
    weight: NDArray,
    grad: NDArray,
    n: NDArray,
    lr: float | None = None,
    rho: float = 0.95,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    clip_weights: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    gamma1: float | None = None,
) -> NDArray:
    """The weight after a step of RMSProp. 1.x spells ``rho`` as ``gamma1``.

    ``optimizer.RMSProp`` has the formula.

    Args:
        n: the running mean of the squared gradient.
        rho, gamma1: the share of the running means that each step leaves.
        clip_weights: limits each new weight, if positive.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = [nd.zeros(2)]
        >>> print(nd.rmsprop_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.55278647 -2.4472136 ]
    """
    slot = Slot(weight, grad, [n])
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    rho = rho if gamma1 is None else gamma1
    numbers.update(rho=rho, epsilon=epsilon, clip_weights=clip_weights)
    return apply_rule(rules.rmsprop, [slot], out, by_dialect(), **numbers)


def rmspropalex_update(
    weight: NDArray,
    grad: NDArray,
    n: NDArray,
    g: NDArray,
    delta: NDArray,
    lr: float | None = None,
    rho: float = 0.95,
    momentum: float = 0.9,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    clip_weights: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    gamma1: float | None = None,
    gamma2: float | None = None,
) -> NDArray:
    """The weight after a step of centered RMSProp. ``gamma1`` and ``gamma2`` are 1.x's names.

    ``optimizer.RMSProp`` has the formula.

    Args:
        n: the running mean of the squared gradient.
        g, delta: the running mean of the gradient, and the last step.
        rho, gamma1: the share of the running means that each step leaves.
        clip_weights: limits each new weight, if positive.
        gamma2: 1.x's name for ``momentum``.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2), nd.zeros(2)
        >>> print(nd.rmspropalex_update(weight, grad, *states, lr=0.1).asnumpy())
        [ 0.5411688 -2.4588313]
    """
    slot = Slot(weight, grad, [n, g, delta])
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    rho, momentum = rho if gamma1 is None else gamma1, momentum if gamma2 is None else gamma2
    numbers.update(rho=rho, momentum=momentum, epsilon=epsilon, clip_weights=clip_weights)
    return apply_rule(rules.centered_rmsprop, [slot], out, by_dialect(), **numbers)


def signsgd_update(
    weight: NDArray,
    grad: NDArray,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step by the sign of the gradient, which is neither rescaled nor clipped.

    Returns:
        The new weight; ``out=weight`` updates it in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> print(nd.signsgd_update(weight, grad, lr=0.1).asnumpy())
        [ 0.9 -2.1]
    """
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.signum, [Slot(weight, grad)], out, wd_lh=0.0, **numbers)


def signum_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    wd_lh: float = 0.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step by the sign of the momentum.

    ``optimizer.Signum`` has the formula.

    Args:
        wd_lh: a weight decay that bypasses the sign.

    Returns:
        The new weight; ``out=weight`` updates it in place. The states are updated in place.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = [nd.zeros(2)]
        >>> print(nd.signum_update(weight, grad, *states, lr=0.1, momentum=0.9).asnumpy())
        [ 0.9 -2.1]
    """
    slot = Slot(weight, grad, [mom])
    numbers = common(lr, wd, rescale_grad, clip_gradient)
    return apply_rule(rules.signum, [slot], out, momentum=momentum, wd_lh=wd_lh, **numbers)


def lamb_update_phase1(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: int | None = None,
    bias_correction: bool = True,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The direction of step number ``t`` of LAMB.

    ``optimizer.LAMB`` has the formula.

    Examples:
        >>> weight, grad = nd.array([1, -2]), nd.array([0.5, 0.5])
        >>> states = nd.zeros(2), nd.zeros(2)
        >>> print(nd.lamb_update_phase1(weight, grad, *states, t=1, wd=0).asnumpy())
        [1.0000048 1.0000048]
    """
    numbers = switched_on({"wd": wd, "rescale_grad": rescale_grad, "clip_gradient": clip_gradient})
    numbers.update(beta1=beta1, beta2=beta2, epsilon=epsilon)
    if bias_correction:
        numbers.update(bias_corrections(beta1, beta2, t))
    arrays = (weight, grad, mean, var)
    with scope(recording=False):
        return invoke(phases.lamb_phase1, *arrays, *numbers.values(), names=tuple(numbers), out=out)


def mp_lamb_update_phase1(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: int | None = None,
    bias_correction: bool = True,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``lamb_update_phase1`` of ``weight32``, the float32 copy of ``weight``.

    ``optimizer.LAMB`` has the formula.

    Examples:
        >>> weight, grad = nd.array([1, -2], dtype="float16"), nd.array([0.5, 0.5], dtype="float16")
        >>> states = nd.zeros(2), nd.zeros(2), weight.astype("float32")
        >>> print(nd.mp_lamb_update_phase1(weight, grad, *states, t=1, wd=0).asnumpy())
        [1.0000048 1.0000048]
    """
    settings = (beta1, beta2, epsilon, t, bias_correction, wd, rescale_grad, clip_gradient)
    return lamb_update_phase1(weight32, grad, mean, var, *settings, out)


def lamb_update_phase2(
    weight: NDArray,
    g: NDArray,
    r1: NDArray,
    r2: NDArray,
    lr: float | None = None,
    lower_bound: float = -1,
    upper_bound: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The weight after a step of LAMB along ``g``, from the norms ``r1`` and ``r2`` of the two.

    Args:
        g: the direction that the first phase gave.
        r1, r2: the norms of the weight and of ``g``, each of shape ``(1,)``.

    Returns:
        ``weight - lr * r1 / r2 * g``.

    Examples:
        >>> weight, g = nd.array([3, 4]), nd.array([1, 0])
        >>> print(nd.lamb_update_phase2(weight, g, weight.norm(), g.norm(), lr=0.1).asnumpy())
        [2.5 4. ]
    """
    numbers = switched_on({"lr": lr, "lower_bound": lower_bound, "upper_bound": upper_bound})
    bounds = numbers.get("lower_bound"), numbers.get("upper_bound")
    with scope(recording=False):
        return invoke(phases.lamb_phase2, weight, g, r1, r2, lr, *bounds, out=out)


def mp_lamb_update_phase2(
    weight: NDArray,
    g: NDArray,
    r1: NDArray,
    r2: NDArray,
    weight32: NDArray,
    lr: float | None = None,
    lower_bound: float = -1,
    upper_bound: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``lamb_update_phase2`` of ``weight32``, in the dtype of ``weight``.

    Args:
        g: the direction that the first phase gave.
        r1, r2: the norms of the weight and of ``g``, each of shape ``(1,)``.

    Returns:
        ``weight32 - lr * r1 / r2 * g``.

    Examples:
        >>> master, g = nd.array([3, 4]), nd.array([1, 0])
        >>> weight, r1, r2 = master.astype("float16"), master.norm(), g.norm()
        >>> print(nd.mp_lamb_update_phase2(weight, g, r1, r2, master, lr=0.1).asnumpy())
        [2.5 4. ]
    """
    updated = lamb_update_phase2(weight32, g, r1, r2, lr, lower_bound, upper_bound)
    return invoke(CAST, updated, dtype=weight.dtype, out=out)
