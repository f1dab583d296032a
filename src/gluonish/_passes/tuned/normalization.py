"""Normalizations of images on their kernels, with the sum and the activation that follow."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Node, Port
from gluonish._kernels.common.epilogues import Epilogue
from gluonish._kernels.images import batch_norm as kernels
from gluonish._kernels.images.response_norm import scaled_by_neighbours
from gluonish._kernels.language import is_elementwise
from gluonish._ops.nn.normalization import response_factor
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


def normalized_by_image(node: Node, image: Port) -> Node | None:
    """An InstanceNorm or GroupNorm node's work, on its input with the channels last, if kernels can."""
    attrs, vectors = node.attrs, node.inputs[1:]
    if attrs.get("output_mean_var") or not suit_kernels(*vectors):
        return None
    groups = attrs.get("num_groups", image.type.shape[-1])
    return derive_open(node, _group_norm, image, *vectors, groups=groups, eps=float(attrs["eps"]))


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
    **settings: Any,
) -> Any:
    """With no ``momentum``, the running statistics are used, and stay as they are."""
    m, moved = kernels.Matrices.of(x.shape), []
    scaling = kernels.Scaling(*lax.stop_gradient((gamma, beta)), eps, fix_gamma)
    running = lax.stop_gradient((mean, var))
    if momentum is None:
        tables = kernels.given(m, scaling, *running)
    else:
        tables, *moved = kernels.measured(lax.stop_gradient(x), m, scaling, running, momentum)
    inputs = x, None if fix_gamma else gamma, beta, tables, Epilogue(None, *epilogue)
    return _results(*_normalized(_Plan(m, momentum is None, **settings), *inputs), *moved)


@with_epilogue("_group_norm_on_cpu", 3)
def _group_norm(
    x: Array, gamma: Array, beta: Array, *epilogue: Any, groups: int, eps: float, **settings: Any
) -> Any:
    channels = x.shape[-1]
    m = kernels.Matrices.of(x.shape, len(x), channels // groups)
    if len(gamma) < channels:  # one for each group, as in MXNet 1.9
        gamma, beta = jnp.repeat(gamma, m.group), jnp.repeat(beta, m.group)
    scaling = kernels.Scaling(*lax.stop_gradient((gamma, beta)), eps, fix_gamma=False)
    (tables,) = kernels.measured(lax.stop_gradient(x), m, scaling)
    inputs = x, gamma, beta, tables, Epilogue(None, *epilogue)
    return _results(*_normalized(_Plan(m, False, **settings), *inputs))


RELAYS.update((_batch_norm, _group_norm))


def _results(y: Array, *others: Array | None) -> Any:
    present = [x for x in others if x is not None]
    return (y, *present) if present else y


class _Plan(NamedTuple):
    matrices: kernels.Matrices
    is_given: bool
    activation: Any
    relays: bool = False


def _forward(plan: _Plan, *inputs: Any) -> Any:
    """Gamma and beta are in the tables already, and are among the inputs for their gradients."""
    x, gamma, _, tables, epilogue = inputs
    y = kernels.normalized(x, plan.matrices, tables, epilogue, plan.activation)
    return (y, x if plan.relays else None), (x, gamma, tables, epilogue)


def _backward(plan: _Plan, saved: Any, cotangents: Any) -> Any:
    (x, gamma, tables, epilogue), (dy, relayed) = saved, cotangents
    needed = epilogue if plan.activation else Epilogue()
    dx, to_gamma, to_beta, passed = kernels.gradients(
        dy, x, plan.matrices, tables, needed, plan.activation, plan.is_given, relayed
    )
    to_residual = None if epilogue.residual is None else passed
    to_epilogue = Epilogue(None, to_residual, (None,) * len(epilogue.numbers))
    return dx, None if gamma is None else to_gamma, to_beta, None, to_epilogue


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _normalized(plan: _Plan, *inputs: Any) -> Any:
    return _forward(plan, *inputs)[0]


_normalized.defvjp(_forward, _backward)


@functools.lru_cache(maxsize=256)
def _response_factor(**attrs: Any) -> Any:
    return functools.partial(response_factor, **attrs)


def has_a_plain_factor(call: Call) -> bool:
    """Whether ``by_neighbours`` can compute this call of LRN."""
    return is_elementwise(_response_factor(**call.attrs), 1)


def by_neighbours(x: Any, **attrs: Any) -> Any:
    """LRN on its kernel, with the channels second."""
    return scaled_by_neighbours(x, (attrs["nsize"] - 1) // 2, _response_factor(**attrs))
