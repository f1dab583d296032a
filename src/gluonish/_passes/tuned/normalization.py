"""Batch normalization on its kernels, with the sum and the activation that follow it."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax import Array, lax

from gluonish._core.ir.graph import Node, Port
from gluonish._kernels import batch_norm as kernels
from gluonish._kernels.epilogues import Epilogue
from gluonish._passes.relays import RELAYS
from gluonish._passes.tuned.epilogues import derive_open, with_epilogue
from gluonish._passes.tuned.operands import suit_kernels


def normalized(node: Node, image: Port) -> Node:
    """A BatchNorm node's work, on its input with the channels last."""
    attrs, vectors = node.attrs, node.inputs[1:]
    if attrs.get("output_mean_var") or not suit_kernels(image, *vectors):
        return node.derive(node.op, image, *vectors, **{**attrs, "axis": -1})
    numbers = {"eps": float(attrs["eps"]), "fix_gamma": bool(attrs["fix_gamma"])}
    momentum = attrs["momentum"] if node.call.writes else None
    return derive_open(node, _batch_norm, image, *vectors, momentum=momentum, **numbers)


@with_epilogue(
    "_batch_norm_on_cpu", 5, writes=lambda attrs: () if attrs["momentum"] is None else (3, 4)
)
def _batch_norm(
    x: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    var: Array,
    *epilogue: Any,
    eps: float,
    fix_gamma: bool,
    momentum: float | None,
    activation: Any,
    relays: bool = False,
) -> Any:
    """With no ``momentum``, the running statistics are used, and stay as they are."""
    scaling = kernels.Scaling(*lax.stop_gradient((gamma, beta)), eps, fix_gamma)
    running, moved = lax.stop_gradient((mean, var)), []
    if momentum is None:
        table = kernels.by_running(x.shape, scaling, *running)
    else:
        table, *moved = kernels.by_batch(lax.stop_gradient(x), scaling, *running, momentum)
    inputs = x, None if fix_gamma else gamma, beta, table, Epilogue(None, *epilogue)
    y, relayed = _normalized(activation, not moved, relays, *inputs)
    others = [relayed] * relays + moved
    return (y, *others) if others else y


RELAYS.add(_batch_norm)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _normalized(activation: Any, is_fixed: bool, relays: bool, *inputs: Any) -> Any:
    """Gamma and beta are in the table already, and are among the inputs for their gradients."""
    return _forward(activation, is_fixed, relays, *inputs)[0]


def _forward(activation: Any, is_fixed: bool, relays: bool, *inputs: Any) -> Any:
    x, gamma, _, table, epilogue = inputs
    y = kernels.normalized(x, table, epilogue, activation)
    return (y, x if relays else None), (x, gamma, table, epilogue)


def _backward(activation: Any, is_fixed: bool, relays: bool, saved: Any, cotangents: Any) -> Any:
    (x, gamma, table, epilogue), (dy, relayed) = saved, cotangents
    needed = epilogue if activation else Epilogue()
    dx, to_gamma, to_beta, passed = kernels.gradients(
        dy, x, table, needed, activation, is_fixed, relayed
    )
    to_residual = None if epilogue.residual is None else passed
    to_epilogue = Epilogue(None, to_residual, (None,) * len(epilogue.numbers))
    return dx, None if gamma is None else to_gamma, to_beta, None, to_epilogue


_normalized.defvjp(_forward, _backward)
