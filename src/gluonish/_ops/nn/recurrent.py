"""The fused RNN operator: one loop over time for each layer and direction."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import Shape, is_float
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape, Precision
from gluonish._ops.joining import part_shapes
from gluonish._ops.nn.checks import check_same_dtype
from gluonish._ops.nn.dropping import check_rate, drop
from gluonish._ops.nn.sweeps import GATES, Cell, State, Weights, sweep
from gluonish._ops.partial_shapes import Shapes, computed, from_data
from gluonish._ops.sequences import real_steps


@tagged("gluonish.gluon.rnn:architecture")
class Architecture(NamedTuple):
    """Which matrices an RNN has, and where they lie in its flat vector of parameters."""

    mode: str
    state_size: int
    num_layers: int
    directions: int
    projection_size: int | None

    @classmethod
    def of(cls, attrs: Attrs) -> Architecture:
        """That of the operator with these attributes."""
        directions = 2 if attrs.get("bidirectional") else 1
        sizes = attrs["state_size"], attrs["num_layers"], directions, attrs.get("projection_size")
        return cls(attrs["mode"], *sizes)

    def checked(self) -> Architecture:
        """This architecture, if such an RNN can exist."""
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


def _matrices(architecture: Architecture, data: jax.Array, parameters: jax.Array) -> Weights:
    check_sequence(data)
    if not is_float(parameters.dtype):
        raise MXNetError("the parameters must be floats.", got=parameters.dtype)
    features = data.shape[2]
    if parameters.size != architecture.size(features):
        if fitting := architecture.input_size(parameters.size):
            raise MXNetError(
                "wrong number of input features.",
                expected=fitting,
                got=features,
                fix=f"give the input {fitting} features, or build a new layer for this size",
            )
        raise MXNetError(
            "wrong number of parameters.", expected=architecture.size(features), got=parameters.size
        )
    return architecture.unpack(parameters.reshape(-1), features)


def _first_states(
    architecture: Architecture, data: jax.Array, *given: jax.Array | None
) -> list[jax.Array]:
    shapes = architecture.state_shapes(data.shape[1])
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


def _drops(attrs: Attrs) -> int:
    return int(attrs["training"] and attrs.get("p", 0) > 0 and (attrs["num_layers"] or 0) > 1)


@from_data
def _input_shapes(data: PartialShape, attrs: Attrs) -> Shapes:
    architecture = Architecture.of(attrs)
    return {
        "parameters": (computed(architecture.size, data[2]),),
        "sequence_length": (data[1],),
        **dict(zip(("state", "state_cell"), architecture.state_shapes(data[1]), strict=False)),
    }


def _outputs(attrs: Attrs) -> list[str]:
    count = (3 if attrs.get("mode") == "lstm" else 2) if attrs.get("state_outputs") else 1
    return ["output", "state_output", "statecell_output"][:count]


@op(
    "RNN",
    modal=True,
    draws=_drops,
    keeps_residuals=True,
    precision=Precision.HALF,
    indices=(4,),
    optional_inputs={"state_cell": lambda attrs: attrs.get("mode") == "lstm"},
    outputs=_outputs,
    input_shapes=_input_shapes,
)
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
    architecture = Architecture(
        mode, state_size, num_layers, 2 if bidirectional else 1, projection_size
    ).checked()
    check_rate(p)
    check_clipping(mode, lstm_state_clip_min, lstm_state_clip_max)
    check_same_dtype(data, parameters)
    matrices = _matrices(architecture, data, parameters)
    cell = Cell(mode, lstm_state_clip_min, lstm_state_clip_max, bool(lstm_state_clip_nan))
    inputs = data, matrices, state, state_cell, sequence_length
    dropped = lambda x, key: drop(x, p, key)  # noqa: E731
    results = layers(functools.partial(sweep, cell), dropped, architecture, *inputs, key)
    return results if state_outputs else results[0]


def layers(
    sweep: Callable[..., tuple[jax.Array, State]],
    dropped: Callable[[jax.Array, jax.Array], jax.Array],
    architecture: Architecture,
    data: jax.Array,
    matrices: Weights,
    state: jax.Array | None,
    state_cell: jax.Array | None,
    sequence_length: jax.Array | None,
    key: jax.Array | None,
) -> tuple[jax.Array, ...]:
    """The output and the last states, with ``sweep`` for each direction, and ``dropped`` between layers."""
    first = _first_states(architecture, data, state, state_cell)
    is_real = None
    if sequence_length is not None:
        is_real = real_steps(sequence_length, *data.shape[:2])[..., None]

    def without_padding(x: jax.Array) -> jax.Array:
        return x if is_real is None else jnp.where(is_real, x, 0)

    x, last = without_padding(data), list[State]()  # a NaN in the padding must reach no gradient
    for layer in range(architecture.num_layers):
        if layer and key is not None:
            x = dropped(x, jax.random.fold_in(key, layer))
        outputs = []
        for side in "lr"[: architecture.directions]:
            prefix = f"{side}{layer}_"
            weights = {
                k.removeprefix(prefix): v for k, v in matrices.items() if k.startswith(prefix)
            }
            start = tuple(states[len(last)] for states in first)
            # Padding leaves the state alone, so the reverse sweep begins at the last real step.
            output, end = sweep(side == "r", x, weights, start, is_real)
            outputs.append(output)
            last.append(end)
        x = without_padding(jnp.concatenate(outputs, -1))
    return x, *map(jnp.stack, zip(*last, strict=True))


def check_sequence(data: Any) -> None:
    """Refuse an input that is no batch of sequences."""
    if data.ndim != 3:
        expected = "three axes, for the steps, the samples and the features"
        raise MXNetError("bad input.", expected=expected, got=f"shape {data.shape}")


def check_clipping(mode: str, low: float | None, high: float | None) -> None:
    """Refuse bounds on the memory that cannot work."""
    is_bounded = low is not None or high is not None
    if is_bounded and mode != "lstm":
        raise MXNetValueError("only an LSTM clips its state.", got=mode)
    if low is not None and high is not None and low > high:
        expected = "a maximum that is no smaller than the minimum"
        raise MXNetValueError(
            "bad bounds for clipping the state.", expected=expected, got=(low, high)
        )


@op("_rnn_param_concat", input_shapes=functools.partial(part_shapes, evenly=True))
def pack(*matrices: jax.Array) -> jax.Array:
    return jnp.concatenate([x.reshape(-1) for x in matrices])
