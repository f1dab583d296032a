"""The RNN operator on kernels: one product for all steps' inputs, and then one launch for the sweep."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, NamedTuple

import jax
from jax import Array

from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Attrs, Op
from gluonish._kernels.common import pointwise
from gluonish._kernels.common.lists import joined
from gluonish._kernels.language import is_elementwise
from gluonish._kernels.products.matrices import matmul
from gluonish._kernels.runtime import Slice
from gluonish._kernels.sequences import recurrent
from gluonish._ops.nn.recurrent import Architecture, layers, rnn
from gluonish._ops.nn.sweeps import GATES, Cell, State
from gluonish._passes.tuned.dropout import drop


class _Matrix(NamedTuple):
    """A weight or a bias. Kernels read it where it is ``stored``, so ``value`` is never computed."""

    value: Any  # which gets the gradient
    stored: Any


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _split(flat: Array, shapes: tuple[Shape, ...]) -> list[Array]:
    parts = jax.lax.split(flat, list(map(math.prod, shapes)))
    return [x.reshape(shape) for x, shape in zip(parts, shapes, strict=True)]


_split.defvjp(lambda *xs: (_split(*xs), None), lambda shapes, _, grads: (joined(grads),))


def _matrices(parameters: tuple[Array, ...], shapes: tuple[Shape, ...]) -> list[_Matrix]:
    if len(parameters) > 1:
        return [
            _Matrix(*[x.reshape(shape)] * 2) for x, shape in zip(parameters, shapes, strict=True)
        ]
    flat, starts = (
        parameters[0].reshape(-1),
        itertools.accumulate(map(math.prod, shapes), initial=0),
    )
    stored = (Slice(flat, start, shape) for start, shape in zip(starts, shapes, strict=False))
    return list(map(_Matrix, _split(flat, shapes), stored))


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _forward(
    cell: Cell, reverse: bool, x: Array, weights: dict[str, _Matrix], state: State, is_real: Any
) -> tuple[tuple[Array, State], Any]:
    i2h, h2h = weights["i2h_weight"].stored, weights["h2h_weight"].stored
    biases = weights["i2h_bias"].stored, weights["h2h_bias"].stored
    from_inputs = matmul(_rows(x), i2h, transpose_b=True)
    y, last, trace = recurrent.forward(cell, reverse, from_inputs, h2h, biases, state, is_real)
    return (y, tuple(last)), (x, i2h, h2h, trace, is_real)


def _backward(cell: Cell, reverse: bool, saved: Any, grads: tuple[Array, State]) -> Any:
    x, i2h, h2h, trace, is_real = saved
    d_terms, d_state = recurrent.backward(cell, reverse, h2h, trace, is_real, *grads)
    sums = [pointwise.pulled_back(grad, None, (), None)[1] for grad in d_terms]
    d_weights = {}
    for name, i, source in (("i2h", 0, _rows(x)), ("h2h", -1, trace.states[0])):
        d_weights[f"{name}_weight"] = _Matrix(matmul(d_terms[i], source, transpose_a=True), None)
        d_weights[f"{name}_bias"] = _Matrix(sums[i], None)
    return matmul(d_terms[0], i2h).reshape(x.shape), d_weights, tuple(d_state), None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _sweep(cell: Cell, reverse: bool, *inputs: Any) -> tuple[Array, State]:
    return _forward(cell, reverse, *inputs)[0]


_sweep.defvjp(_forward, _backward)


def cell_of(attrs: Attrs) -> Cell:
    """That of an RNN node."""
    low, high, nan = (attrs.get(f"lstm_state_clip_{name}") for name in ("min", "max", "nan"))
    return Cell(attrs["mode"], low, high, bool(nan))


@functools.lru_cache(maxsize=64)
def has_kernel(cell: Cell) -> bool:
    """Whether kernels know each primitive that this version of JAX makes of the cell."""

    def both_ways(x: Array) -> Any:
        terms, state = [x] * GATES[cell.mode], (x,) * (2 if cell.mode == "lstm" else 1)
        gates = cell.gates(terms, terms)
        return cell.advance(gates, state, x != 0), cell.retreat(gates, state, state, x != 0)[:2]

    return is_elementwise(both_ways, 1)


def _rnn(
    data: Array,
    state: Any,
    memory: Any,
    lengths: Any,
    *parameters: Array,
    key: Any = None,
    **attrs: Any,
) -> Any:
    architecture = Architecture.of(attrs)
    shapes = architecture.shapes(data.shape[2])
    matrices = dict(zip(shapes, _matrices(parameters, tuple(shapes.values())), strict=True))
    sweep = functools.partial(_sweep, cell_of(attrs))
    inputs = data, matrices, state, memory, lengths
    dropped = lambda x, key: drop(x, attrs["p"], jax.random.key_data(key))  # noqa: E731
    results = layers(sweep, dropped, architecture, *inputs, key)
    return results if attrs.get("state_outputs") else results[0]


# Its parameters come last: the flat vector, or each of the matrices in that.
rnn_on_cpu = Op("_rnn_on_cpu", _rnn, draws=rnn.draws)
