"""MXNet's update rules, each a pure function of one parameter.

A rule takes ``(weight, grad, state, numbers)`` and gives the change of the weight and the new
state. ``legacy`` selects MXNet 1.9's arithmetic where 2.0's differs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.ir.rounding import rounded

State = tuple[Array, ...]
Result = tuple[Array, State]
Rule = Callable[..., Result]


class Numbers(dict[str, Any]):
    """One update's run-time inputs, as attributes. Those that are switched off are absent.

    Most are the optimizer's arguments. ``lr`` and ``wd`` include their multipliers, ``c1`` and
    ``c2`` are the bias corrections ``1 - beta**t``, ``key`` is a random key, and ``whole`` is the
    entire weight where the rule sees only some of its rows. Where it sees single elements,
    ``total`` gives the sum of a term over all.
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def _within(x: Array, limit: Array | None) -> Array:
    return x if limit is None else jnp.clip(x, -limit, limit)


def _scaled(grad: Array, h: Numbers) -> Array:
    return _within(h.rescale_grad * grad, h.get("clip_gradient"))


def _decayed(weight: Array, grad: Array, h: Numbers, before_clipping: bool = False) -> Array:
    if before_clipping:
        return _within(h.rescale_grad * grad + h.wd * weight, h.get("clip_gradient"))
    return _scaled(grad, h) + h.wd * weight


def _average(old: Array, new: Array, beta: Array) -> Array:
    return beta * old + (1 - beta) * new


def _moments(state: State, x: Array, h: Numbers) -> tuple[Array, Array]:
    mean, var = state
    return _average(mean, x, h.beta1), _average(var, x * x, h.beta2)


def _corrected_rate(h: Numbers) -> Array:
    # MXNet corrects the rate and not the moments, so epsilon weighs more early on than in optax.
    return h.lr * jnp.sqrt(h.c2) / h.c1 if "c1" in h else h.lr


def _norm(x: Array, h: Numbers) -> Array:
    return jnp.sqrt(h.get("total", jnp.sum)(x * x))


def _ratio(a: Array, b: Array, otherwise: float) -> Array:
    return jnp.where((a == 0) | (b == 0), otherwise, a / jnp.where(b == 0, 1, b))


def _with_momentum(change: Array, state: State, h: Numbers) -> Result:
    if not state:
        return change, ()
    (velocity,) = state
    velocity = h.momentum * velocity + change
    return velocity, (velocity,)


def bounded(weight: Array, h: Numbers) -> Array:
    """An updated weight within ``clip_weights``, for the rules that have that."""
    return _within(weight, h.get("clip_weights"))


def sgd(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    return _with_momentum(-h.lr * _decayed(weight, grad, h), state, h)


def nag(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    descent = -h.lr * _decayed(weight, grad, h)
    if not state:
        return descent, ()
    velocity, _ = _with_momentum(descent, state, h)
    change = h.momentum * velocity + descent
    # 1.9 decays the stored velocity by the weight as it is after the step.
    return change, (velocity - h.lr * h.wd * change if legacy else velocity,)


def signum(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    if not state:
        return -h.lr * ((h.wd + h.wd_lh) * weight + jnp.sign(grad)), ()
    (velocity,) = state
    velocity = _average(velocity, -_decayed(weight, grad, h), h.momentum)
    return h.lr * (jnp.sign(velocity) - h.wd_lh * weight), (velocity,)


def sgld(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    noise = jax.random.normal(h.key, weight.shape, weight.dtype)
    return jnp.sqrt(h.lr) * noise - h.lr / 2 * _decayed(weight, grad, h), ()


def dcasgd(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    decayed = _decayed(weight, grad, h)
    x = _scaled(grad, h) if legacy else decayed
    compensation = h.lamda * x * x * (weight - state[-1])
    change, velocity = _with_momentum(-h.lr * (decayed + compensation), state[:-1], h)
    return change, (*velocity, weight)


def adam(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    mean, var = _moments(state, _decayed(weight, grad, h, legacy), h)
    return -_corrected_rate(h) * mean / (jnp.sqrt(var) + h.epsilon), (mean, var)


def adamw(weight: Array, grad: Array, state: State, h: Numbers, *, fused: bool = True) -> Result:
    mean, var = _moments(state, _scaled(grad, h), h)
    rate = _corrected_rate(h)
    direction = h.get("gain", 1) * mean / (jnp.sqrt(var) + h.epsilon)
    decaying = weight if fused else weight - rate * direction
    return -rate * (direction + h.wd * decaying), (mean, var)


def adabelief(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    x = _decayed(weight, grad, h, before_clipping=True)
    mean, var = state
    mean = _average(mean, x, h.beta1)
    var = _average(var, (x - mean) ** 2, h.beta2) + h.epsilon
    rate = _corrected_rate(h) * h.get("gain", 1)
    return -rate * mean / (jnp.sqrt(var) + h.epsilon), (mean, var)


def adamax(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _decayed(weight, grad, h, legacy)
    mean, peak = state
    mean, peak = _average(mean, x, h.beta1), jnp.maximum(h.beta2 * peak, jnp.abs(x))
    return -h.lr / h.c1 * _ratio(mean, peak + h.epsilon, 0), (mean, peak)


def nadam(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _decayed(weight, grad, h, legacy)
    mean, var = _moments(state, x, h)
    ahead = h.grad_share * x + h.mean_share * mean
    return -h.lr * ahead / (jnp.sqrt(var / h.c2) + h.epsilon), (mean, var)


def ftml(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _decayed(weight, grad, h, legacy)
    before, var, z = state
    var = _average(var, x * x, h.beta2)
    d = h.c1 / h.lr * (jnp.sqrt(var / h.c2) + h.epsilon)
    z = _average(z, x, h.beta1) - (d - h.beta1 * before) * weight
    return -z / d - weight, (d, var, z)


def adagrad(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _scaled(grad, h) if legacy else _decayed(weight, grad, h)
    (history,) = state
    history += x * x
    direction = x / _root(history, h, legacy)
    return -h.lr * (direction + h.wd * weight if legacy else direction), (history,)


def _root(x: Array, h: Numbers, legacy: bool) -> Array:
    return jnp.sqrt(x + h.epsilon) if legacy else jnp.sqrt(x) + h.epsilon


def group_adagrad(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    if weight.ndim != 2:
        raise MXNetAssertionError("GroupAdaGrad needs 2-D weights.", got=f"shape {weight.shape}")
    x = _scaled(grad, h)
    (history,) = state
    history += jnp.mean(x * x, axis=1).reshape(history.shape)
    return -h.lr * x / _root(history, h, legacy).reshape(-1, 1), (history,)


def adadelta(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _scaled(grad, h) if legacy else _decayed(weight, grad, h)
    var, moved = state
    var = _average(var, x * x, h.rho)
    delta = jnp.sqrt(moved + h.epsilon) / jnp.sqrt(var + h.epsilon) * x
    change = -(delta + h.wd * weight) if legacy else -h.lr * delta
    return change, (var, _average(moved, delta * delta, h.rho))


def rmsprop(weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool) -> Result:
    x = _decayed(weight, grad, h, legacy)
    (var,) = state
    var = _average(var, x * x, h.rho)
    return -h.lr * x / _root(var, h, legacy), (var,)


def centered_rmsprop(
    weight: Array, grad: Array, state: State, h: Numbers, *, legacy: bool
) -> Result:
    x = _decayed(weight, grad, h, legacy)
    first, second, velocity = state
    var, mean = (first, second) if legacy else (second, first)
    var, mean = _average(var, x * x, h.rho), _average(mean, x, h.rho)
    velocity = h.momentum * velocity - h.lr * x / jnp.sqrt(var - rounded(mean * mean) + h.epsilon)
    return velocity, (var, mean, velocity) if legacy else (mean, var, velocity)


def ftrl(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    x = _scaled(grad, h)
    z, before = state
    total = before + x * x
    z += x - (jnp.sqrt(total) - jnp.sqrt(before)) * weight / h.lr
    shrunk = jnp.sign(z) * jnp.maximum(jnp.abs(z) - h.lamda1, 0)
    return -_ratio(shrunk, (h.beta + jnp.sqrt(total)) / h.lr + h.wd, 0) - weight, (z, total)


def _normalized(x: Array, var: Array, weight: Array, h: Numbers) -> Array:
    return x / (jnp.sqrt(var / h.get("c2", 1)) + h.epsilon) + h.wd * weight


def lamb_direction(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    """The first half of LAMB: where to go, and the new moments."""
    mean, var = _moments(state, _scaled(grad, h), h)
    return _normalized(mean / h.get("c1", 1), var, weight, h), (mean, var)


def lamb_rate(weight_norm: Array, direction_norm: Array, h: Numbers) -> Array:
    """The second half of LAMB: how far to go."""
    trusted = jnp.clip(weight_norm, h.get("lower_bound"), h.get("upper_bound"))
    return h.lr * _ratio(trusted, direction_norm, 1)


def lamb(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    direction, state = lamb_direction(weight, grad, state, h)
    return -lamb_rate(_norm(weight, h), _norm(direction, h), h) * direction, state


def lans(weight: Array, grad: Array, state: State, h: Numbers, *, fused: bool = True) -> Result:
    scaled = h.rescale_grad * grad
    unit = _within(_ratio(scaled, _norm(scaled, h), 0), h.get("clip_gradient"))
    mean, var = _moments(state, unit, h)

    def along(direction: Array) -> Array:
        return -lamb_rate(_norm(weight, h), _norm(direction, h), h) * direction

    change = h.beta1 * along(_normalized(mean / h.c1, var, weight, h))
    decaying = weight if fused else weight + change
    return change + (1 - h.beta1) * along(_normalized(unit, var, decaying, h)), (mean, var)


def lars_factor(weight_norm: Array, grad_norm: Array, h: Numbers) -> Array:
    """What LARS multiplies a layer's rate by."""
    factor = h.eta * weight_norm / (grad_norm + h.wd * weight_norm + h.epsilon)
    return jnp.where((weight_norm > 0) & (grad_norm > 0), factor, 1)


def lars(weight: Array, grad: Array, state: State, h: Numbers) -> Result:
    factor = lars_factor(_norm(h.get("whole", weight), h), _norm(h.rescale_grad * grad, h), h)
    rate = h.lr * jnp.where(h.is_scaled > 0, factor, 1)
    momentum = h.momentum
    if "last_lr" in h:
        momentum *= jnp.where(h.last_lr == 0, 1, _ratio(h.cur_lr, h.last_lr, 0))
    return sgd(weight, grad, state, Numbers(h, lr=rate, momentum=momentum))


def lbsgd(
    weight: Array, grad: Array, state: State, h: Numbers, *, accumulates: bool, by_norms: bool
) -> Result:
    velocity, total = (state[:-1], state[-1] + grad) if accumulates else (state, grad)
    mean = total / h.batch_scale
    factor = h.warmup
    if by_norms:
        squares = jnp.sum(weight * weight)
        factor = jnp.sqrt(squares / (jnp.sum(mean * mean) + h.wd * squares + 1e-18))
        factor = jnp.clip(factor, 0.01, 100)
    change, moved = sgd(weight, mean, velocity, Numbers(h, lr=h.lr * factor))
    if not accumulates:
        return change, moved
    due = h.is_due > 0
    kept = [jnp.where(due, new, old) for new, old in zip(moved, velocity, strict=True)]
    return jnp.where(due, change, 0), (*kept, jnp.where(due, 0, total))


RANDOM = frozenset({sgld})  # the rules that need ``key``
# Those in which an element's change may depend on other elements.
POOLING = frozenset({group_adagrad, lamb, lans, lars, lbsgd})
# Those of them that pool by norms alone: how many each takes, and how deeply they depend on each other.
NORMS: dict[Rule, tuple[int, int]] = {lamb: (2, 1), lans: (5, 3), lars: (2, 1)}
