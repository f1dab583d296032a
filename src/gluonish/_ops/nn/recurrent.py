"""The fused RNN operator: one loop over time for each layer and direction."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.array_type import Shape, is_float
from gluonish._core.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.registry import Attrs, op
from gluonish._ops.common import as_indices, cast, widened
from gluonish._ops.nn.activations import check_rate, drop
from gluonish._ops.nn.checks import check_same_dtype

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
State = tuple[jax.Array, ...]  # the output, and then an LSTM's memory
Weights = dict[str, jax.Array]  # one direction of one layer, by names such as "i2h_weight"


class Layout(NamedTuple):
    """Which matrices an RNN has, and where they lie in its flat vector of parameters."""

    mode: str
    state_size: int
    num_layers: int
    directions: int
    projection_size: int | None

    def checked(self) -> Layout:
        """This layout, if such an RNN can exist."""
        check_choice("mode", self.mode, GATES)
        sizes = {"the hidden size": self.state_size, "num_layers": self.num_layers}
        if self.projection_size is not None:
            sizes["projection_size"] = self.projection_size
            if self.mode != "lstm":
                raise MXNetValueError("only an LSTM takes projection_size.", got=self.mode)
        for name, size in sizes.items():
            if not isinstance(size, int | np.integer) or size < 1:
                raise MXNetValueError(f"{name} must be a positive integer.", got=repr(size))
        return self

    @property
    def output_size(self) -> int:
        """The number of outputs in each direction."""
        return self.projection_size or self.state_size

    def shapes(self, input_size: int) -> dict[str, Shape]:
        """The shapes by 1.9's names, such as ``r0_h2h_bias``, in the order of the flat vector."""
        rows = GATES[self.mode] * self.state_size
        weights: dict[str, Shape] = {}
        biases: dict[str, Shape] = {}
        for layer in range(self.num_layers):
            for side in "lr"[: self.directions]:
                inputs = self.directions * self.output_size if layer else input_size
                weights[f"{side}{layer}_i2h_weight"] = (rows, inputs)
                weights[f"{side}{layer}_h2h_weight"] = (rows, self.output_size)
                if self.projection_size:
                    weights[f"{side}{layer}_h2r_weight"] = (self.projection_size, self.state_size)
                biases[f"{side}{layer}_i2h_bias"] = biases[f"{side}{layer}_h2h_bias"] = (rows,)
        return weights | biases

    def size(self, input_size: int) -> int:
        """The length of the flat vector."""
        return sum(map(math.prod, self.shapes(input_size).values()))

    def input_size(self, size: int) -> int | None:
        """The number of inputs for which the flat vector has this length, if there is one."""
        inputs, rest = divmod(size - self.size(0), self.size(1) - self.size(0))
        return inputs if inputs > 0 and not rest else None

    def state_shapes(self, batch_size: Any) -> list[Shape]:
        """The shapes of the states."""
        sizes = [self.output_size, self.state_size][: 2 if self.mode == "lstm" else 1]
        return [(self.num_layers * self.directions, batch_size, size) for size in sizes]

    def unpack(self, flat: Any, input_size: int, split: Callable[..., Any] = jnp.split) -> Weights:
        """The matrices of a flat vector, by name. ``split`` is that of the vector's library."""
        shapes = self.shapes(input_size)
        parts = split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
        return {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}


def _squash(x: jax.Array, is_sigmoid: Any) -> jax.Array:
    """The sigmoid of some columns and the tanh of the others, in one pass."""
    scale = np.where(is_sigmoid, 0.5, 1).astype(widened(x).dtype)
    return cast(scale * jnp.tanh(scale * widened(x)) + (1 - scale), x.dtype)


def _squash_slope(y: jax.Array, is_sigmoid: Any) -> jax.Array:
    """The derivative of ``_squash``, from its result."""
    return (1 - y) * (y + np.where(is_sigmoid, 0, 1).astype(y.dtype))


class _Cell(NamedTuple):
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
            return jax.nn.relu(from_input + from_state)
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
    cell: _Cell, reverse: bool, x: jax.Array, weights: Weights, state: State, is_real: Any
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


def _backward(cell: _Cell, reverse: bool, saved: Any, grads: tuple[jax.Array, State]) -> Any:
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
    start = d_last, jax.tree.map(jnp.zeros_like, projection)
    (d_state, d_projection), d_terms = jax.lax.scan(
        step, start, (d_outputs, gates, states, is_real), reverse=not reverse
    )
    d_weights = {} if projection is None else {"h2r_weight": d_projection}
    for name, grad, source in (("i2h", d_terms[0], x), ("h2h", d_terms[-1], states[0])):
        d_weights[f"{name}_weight"] = _weight_gradient(grad, source)
        d_weights[f"{name}_bias"] = jnp.ones(_rows(grad).shape[0], grad.dtype) @ _rows(grad)
    return (_rows(d_terms[0]) @ weights["i2h_weight"]).reshape(x.shape), d_weights, d_state, None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _sweep(cell: _Cell, reverse: bool, *inputs: Any) -> tuple[jax.Array, State]:
    return _forward(cell, reverse, *inputs)[0]


_sweep.defvjp(_forward, _backward)


def _matrices(layout: Layout, data: jax.Array, parameters: jax.Array) -> Weights:
    check_sequence(data)
    if not is_float(parameters.dtype):
        raise MXNetError("the parameters must be floats.", got=parameters.dtype)
    features = data.shape[2]
    if parameters.size != layout.size(features):
        if fitting := layout.input_size(parameters.size):
            raise MXNetError(
                "wrong number of input features.",
                expected=fitting,
                got=features,
                fix=f"give the input {fitting} features, or build a new layer for this size",
            )
        raise MXNetError(
            "wrong number of parameters.", expected=layout.size(features), got=parameters.size
        )
    return layout.unpack(parameters.reshape(-1), features)


def _first_states(layout: Layout, data: jax.Array, *given: jax.Array | None) -> list[jax.Array]:
    shapes = layout.state_shapes(data.shape[1])
    if all(state is None for state in given):
        return [jnp.zeros(shape, data.dtype) for shape in shapes]
    states = [state for state in given if state is not None]
    if [state.shape for state in states] != shapes:
        raise MXNetValueError(
            "bad recurrent state.",
            expected=f"{shapes}, each (layers * directions, samples, size) whatever the layout",
            got=[state.shape for state in states],
            fix=f"start from begin_state({data.shape[1]})",
        )
    check_same_dtype(data, *states)
    return states


def real_steps(lengths: jax.Array, steps: Any, samples: Any) -> jax.Array:
    """For each step and sample, whether the step is within the sample's length."""
    if lengths.size != samples:
        raise MXNetError(
            "bad lengths.",
            expected=f"one for each of {samples} samples",
            got=f"shape {lengths.shape}",
        )
    return jnp.arange(steps, dtype=np.int32)[:, None] < as_indices(lengths).reshape(-1)


def _drops(attrs: Attrs) -> int:
    return int(attrs["training"] and attrs.get("p", 0) > 0 and (attrs["num_layers"] or 0) > 1)


@op("RNN", modal=True, draws=_drops, keeps_residuals=True)
def rnn(
    data: jax.Array,
    parameters: jax.Array,
    state: jax.Array | None,
    state_cell: jax.Array | None,
    sequence_length: jax.Array | None,
    *,
    mode: str,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array | tuple[jax.Array, ...]:
    layout = Layout(
        mode, state_size, num_layers, 2 if bidirectional else 1, projection_size
    ).checked()
    check_rate(p)
    check_clipping(mode, lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan)
    cell = _Cell(
        mode, state_size, lstm_state_clip_min, lstm_state_clip_max, bool(lstm_state_clip_nan)
    )
    check_same_dtype(data, parameters)
    matrices = _matrices(layout, data, parameters)
    first = _first_states(layout, data, state, state_cell)
    is_real = None
    if sequence_length is not None:
        is_real = real_steps(sequence_length, *data.shape[:2])[..., None]

    def without_padding(x: jax.Array) -> jax.Array:
        return x if is_real is None else jnp.where(is_real, x, 0)

    x, last = without_padding(data), list[State]()  # a NaN in the padding must reach no gradient
    for layer in range(num_layers):
        if layer and key is not None:
            x = drop(x, p, jax.random.fold_in(key, layer))
        outputs = []
        for side in "lr"[: layout.directions]:
            prefix = f"{side}{layer}_"
            weights = {
                k.removeprefix(prefix): v for k, v in matrices.items() if k.startswith(prefix)
            }
            start = tuple(states[len(last)] for states in first)
            # Padding leaves the state alone, so the reverse sweep begins at the last real step.
            output, end = _sweep(cell, side == "r", x, weights, start, is_real)
            outputs.append(output)
            last.append(end)
        x = without_padding(jnp.concatenate(outputs, -1))
    return (x, *map(jnp.stack, zip(*last, strict=True))) if state_outputs else x


def check_sequence(data: Any) -> None:
    """Refuse an input that is no batch of sequences."""
    if data.ndim != 3:
        expected = "three axes, for the steps, the samples and the features"
        raise MXNetError("bad input.", expected=expected, got=f"shape {data.shape}")


def check_clipping(mode: str, low: float | None, high: float | None, nan: Any) -> None:
    """Refuse bounds on the memory that cannot work."""
    is_bounded = low is not None or high is not None
    if is_bounded and mode != "lstm":
        raise MXNetValueError("only an LSTM clips its state.", got=mode)
    if (nan and not is_bounded) or (low is not None and high is not None and low > high):
        expected = "a minimum, a maximum that is no smaller, or both"
        raise MXNetValueError(
            "bad bounds for clipping the state.", expected=expected, got=(low, high)
        )


@op("_rnn_param_concat")
def pack(*matrices: jax.Array) -> jax.Array:
    return jnp.concatenate([x.reshape(-1) for x in matrices])
