"""One direction of one RNN layer: a loop over time, with a backward pass of its own."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._ops.common import cast, widened

State = tuple[jax.Array, ...]  # the output, and then an LSTM's memory
Weights = dict[str, jax.Array]  # one direction of one layer, by names such as "i2h_weight"


def _squash(x: jax.Array, is_sigmoid: Any) -> jax.Array:
    """The sigmoid of some columns and the tanh of the others, in one pass."""
    scale = np.where(is_sigmoid, 0.5, 1).astype(widened(x).dtype)
    return cast(scale * jnp.tanh(scale * widened(x)) + (1 - scale), x.dtype)


def _squash_slope(y: jax.Array, is_sigmoid: Any) -> jax.Array:
    """The derivative of ``_squash``, from its result."""
    return (1 - y) * (y + np.where(is_sigmoid, 0, 1).astype(y.dtype))


class Cell(NamedTuple):
    """One step in two parts: the gates, which the backward pass keeps, and the new state from them."""

    mode: str
    size: int
    low: float | None  # the bounds of an LSTM's memory
    high: float | None
    clips_nan: bool

    @property
    def _is_sigmoid(self) -> Any:
        return np.repeat([True, True, False, True], self.size) if self.mode == "lstm" else False

    def gates(self, from_input: jax.Array, from_state: jax.Array) -> jax.Array:
        """For a GRU, whose last gate needs the first: reset, update, and the last's two terms."""
        if self.mode == "gru":
            (x, x_new), (h, h_new) = (
                jnp.split(v, [2 * self.size], -1) for v in (from_input, from_state)
            )
            return jnp.concatenate([_squash(x + h, True), x_new, h_new], -1)
        if self.mode == "rnn_relu":
            total = from_input + from_state
            return jnp.where(total > 0, total, 0)  # unlike MXNet's relu, its RNN makes NaN 0
        return _squash(from_input + from_state, self._is_sigmoid)

    def gates_backward(self, gates: jax.Array, grad: jax.Array) -> State:
        """The gradients of the two arguments of ``gates``; one, if they are the same."""
        if self.mode == "gru":
            both, *last = jnp.split(grad, [2 * self.size, 3 * self.size], -1)
            both = both * _squash_slope(gates[:, : 2 * self.size], True)
            return tuple(jnp.concatenate([both, term], -1) for term in last)
        if self.mode == "rnn_relu":
            return (jnp.where(gates > 0, grad, 0),)
        return (grad * _squash_slope(gates, self._is_sigmoid),)

    def advance(self, gates: jax.Array, state: State, projection: Any, is_real: Any) -> State:
        """The next state; the old one for samples whose sequence does not have this step."""
        new: State = (gates,)
        if self.mode == "gru":
            reset, update, x_new, h_new = jnp.split(gates, 4, -1)
            new = ((1 - update) * jnp.tanh(x_new + reset * h_new) + update * state[0],)
        elif self.mode == "lstm":
            admit, forget, candidate, emit = jnp.split(gates, 4, -1)
            memory = self._clipped(forget * state[1] + admit * candidate)
            output = emit * jnp.tanh(memory)
            new = output if projection is None else output @ projection.T, memory
        if is_real is None:
            return new
        return tuple(jnp.where(is_real, a, b) for a, b in zip(new, state, strict=True))

    def _clipped(self, memory: jax.Array) -> jax.Array:
        for bound, is_beyond in ((self.low, jnp.less), (self.high, jnp.greater)):
            if bound is not None:
                replaced = is_beyond(memory, bound) | (jnp.isnan(memory) & self.clips_nan)
                memory = jnp.where(replaced, bound, memory)
        return memory


def _rows(x: jax.Array) -> jax.Array:
    return x.reshape(x.shape[0] * x.shape[1], x.shape[2])


def _weight_gradient(grad: jax.Array, x: jax.Array) -> jax.Array:
    """``grad.T @ x`` over all steps. XLA's CPU product is far quicker with the transposes apart."""
    barrier = jax.lax.optimization_barrier
    return barrier(barrier(barrier(_rows(x).T) @ _rows(grad)).T)


def _forward(
    cell: Cell, reverse: bool, x: jax.Array, weights: Weights, state: State, is_real: Any
) -> tuple[tuple[jax.Array, State], Any]:
    """Each step's output and the last state; and what the backward pass needs."""
    from_inputs = (_rows(x) @ weights["i2h_weight"].T).reshape(
        *x.shape[:2], len(weights["i2h_bias"])
    )
    recurrent = jax.lax.optimization_barrier(weights["h2h_weight"].T)  # or every step transposes it

    def step(state: State, given: Any) -> tuple[State, Any]:
        from_input, is_real = given
        from_state = state[0] @ recurrent + weights["h2h_bias"]
        gates = cell.gates(from_input + weights["i2h_bias"], from_state)
        new = cell.advance(gates, state, weights.get("h2r_weight"), is_real)
        return new, (new[0], gates, state)

    last, (outputs, gates, states) = jax.lax.scan(
        step, state, (from_inputs, is_real), reverse=reverse
    )
    return (outputs, last), (x, weights, is_real, gates, states)


def _backward(cell: Cell, reverse: bool, saved: Any, grads: tuple[jax.Array, State]) -> Any:
    """Only the state's gradient needs the loop; each weight's is one product after it."""
    x, weights, is_real, gates, states = saved
    projection = weights.get("h2r_weight")

    def step(carried: Any, given: Any) -> tuple[Any, State]:
        (d_state, d_projection), (d_output, gates, state, is_real) = carried, given
        _, pull = jax.vjp(
            functools.partial(cell.advance, is_real=is_real), gates, state, projection
        )
        d_gates, d_state, term = pull((d_state[0] + d_output, *d_state[1:]))
        d_terms = cell.gates_backward(gates, d_gates)
        d_state = (d_state[0] + d_terms[-1] @ weights["h2h_weight"], *d_state[1:])
        return (d_state, jax.tree.map(jnp.add, d_projection, term)), d_terms

    d_outputs, d_last = grads
    start = d_last, jax.tree.map(lambda x: widened(jnp.zeros_like(x)), projection)
    (d_state, d_projection), d_terms = jax.lax.scan(
        step, start, (d_outputs, gates, states, is_real), reverse=not reverse
    )
    d_weights = {} if projection is None else {"h2r_weight": cast(d_projection, projection.dtype)}
    for name, grad, source in (("i2h", d_terms[0], x), ("h2h", d_terms[-1], states[0])):
        d_weights[f"{name}_weight"] = _weight_gradient(grad, source)
        d_weights[f"{name}_bias"] = jnp.ones(_rows(grad).shape[0], grad.dtype) @ _rows(grad)
    return (_rows(d_terms[0]) @ weights["i2h_weight"]).reshape(x.shape), d_weights, d_state, None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def sweep(cell: Cell, reverse: bool, *inputs: Any) -> tuple[jax.Array, State]:
    """Each step's output and the last state, from ``x, weights, state, is_real``."""
    return _forward(cell, reverse, *inputs)[0]


sweep.defvjp(_forward, _backward)
