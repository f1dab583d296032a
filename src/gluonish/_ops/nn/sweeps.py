"""One direction of one RNN layer: a loop over time, with a backward pass of its own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gluonish._ops.common import cast, widened

State = tuple[jax.Array, ...]  # the output, and then an LSTM's memory
Gates = tuple[jax.Array, ...]
Weights = dict[str, Any]  # one direction of one layer, by names such as "i2h_weight"

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


class _Function(NamedTuple):
    """A gate's function, and the gradient of its argument from its result and that's gradient."""

    apply: Callable[[jax.Array], jax.Array]
    pull: Callable[[jax.Array, jax.Array], jax.Array]


_TANH = _Function(
    lambda x: cast(jnp.tanh(widened(x)), x.dtype), lambda y, dy: dy * ((1 - y) * (1 + y))
)
_SIGMOID = _Function(
    lambda x: cast(0.5 * jnp.tanh(0.5 * widened(x)) + 0.5, x.dtype),
    lambda y, dy: dy * ((1 - y) * y),
)
# Unlike MXNet's relu, its RNN makes NaN 0.
_RELU = _Function(lambda x: jnp.where(x > 0, x, 0), lambda y, dy: jnp.where(y > 0, dy, 0))
_FUNCTIONS = {
    "rnn_relu": (_RELU,),
    "rnn_tanh": (_TANH,),
    "lstm": (_SIGMOID, _SIGMOID, _TANH, _SIGMOID),
    "gru": (_SIGMOID, _SIGMOID),  # its last gate needs the first
}


class Cell(NamedTuple):
    """One step in two parts: the gates, which the backward pass keeps, and the new state from them.

    Without a projection both are elementwise.
    """

    mode: str
    low: float | None = None  # the bounds of an LSTM's memory
    high: float | None = None
    clips_nan: bool = False

    def gates(self, from_input: Sequence[jax.Array], from_state: Sequence[jax.Array]) -> Gates:
        """For a GRU: reset, update, and the two terms of the last."""
        terms = zip(_FUNCTIONS[self.mode], from_input, from_state, strict=False)
        gates = tuple(function.apply(x + h) for function, x, h in terms)
        return *gates, *from_input[len(gates) :], *from_state[len(gates) :]

    def advance(self, gates: Gates, state: State, is_real: Any, projection: Any = None) -> State:
        """The next state; the old one for samples whose sequence does not have this step."""
        new: State = gates
        if self.mode == "gru":
            reset, update, x_new, h_new = gates
            new = ((1 - update) * jnp.tanh(x_new + reset * h_new) + update * state[0],)
        elif self.mode == "lstm":
            admit, forget, candidate, emit = gates
            memory = self._clipped(forget * state[1] + admit * candidate)
            output = emit * jnp.tanh(memory)
            new = output if projection is None else output @ projection.T, memory
        if is_real is None:
            return new
        return tuple(jnp.where(is_real, a, b) for a, b in zip(new, state, strict=True))

    def retreat(
        self, gates: Gates, state: State, grads: State, is_real: Any, projection: Any = None
    ) -> tuple[list[Gates], State, Any]:
        """From the gradients of the next state, those of the terms, the state and the projection.

        The terms are the two arguments of ``gates``, or one if their gradients are the same. The
        state's gradient leaves out what passes through them.
        """
        _, pull = jax.vjp(lambda g, s, p: self.advance(g, s, is_real, p), gates, state, projection)
        d_gates, d_state, d_projection = pull(grads)
        pairs = zip(_FUNCTIONS[self.mode], gates, d_gates, strict=False)
        shared = tuple(function.pull(gate, grad) for function, gate, grad in pairs)
        d_terms = [(*shared, grad) for grad in d_gates[len(shared) :]]
        return d_terms or [shared], d_state, d_projection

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
        terms = from_input + weights["i2h_bias"], from_state
        gates = cell.gates(*(jnp.split(x, GATES[cell.mode], -1) for x in terms))
        new = cell.advance(gates, state, is_real, weights.get("h2r_weight"))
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
        d_new = d_state[0] + d_output, *d_state[1:]
        by_gate, d_state, term = cell.retreat(gates, state, d_new, is_real, projection)
        d_terms = tuple(jnp.concatenate(x, -1) for x in by_gate)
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
