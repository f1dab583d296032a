"""Recurrent layers. Those that ``nd.RNN`` covers run on it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish import ndarray as nd, numpy as np
from gluonish._ops.common import positions
from gluonish._ops.nn.activations import ACTIVATIONS
from gluonish.symbol._onnx.indexing import reversed_steps
from gluonish.symbol._onnx.rules import in_jax, rule
from gluonish.symbol._onnx.shapes import reshaped

_USUAL = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
_OUR_GATES = {
    "RNN": (0,),
    "GRU": (1, 0, 2),
    "LSTM": (0, 2, 3, 1),
}  # by their places in ONNX's order
_FUNCTIONS = {name.title(): ACTIVATIONS[name] for name in ("relu", "tanh", "sigmoid", "softsign")}


class _Known:
    """The lists of activations that can be run."""

    def __contains__(self, names: Any) -> bool:
        return set(names) <= _FUNCTIONS.keys()


def _flat(w: jax.Array, r: jax.Array, bias: Any, *, cell: str) -> jax.Array:
    """The weights as the one vector that ``nd.RNN`` takes."""

    def reordered(x: jax.Array) -> jax.Array:
        gates = jnp.split(x, len(_OUR_GATES[cell]))
        return jnp.concatenate([gates[i].ravel() for i in _OUR_GATES[cell]])

    biases = jnp.zeros((len(w), 2 * w.shape[1]), w.dtype) if bias is None else bias
    matrices = [x for pair in zip(w, r, strict=True) for x in pair]
    return jnp.concatenate([*map(reordered, [*matrices, *biases.reshape(-1, w.shape[1])])])


_parameters = in_jax(_flat, prepacks=True)


def _recurrent(
    cell: str,
    x: Any,
    w: Any,
    r: Any,
    /,
    bias: Any = None,
    lengths: Any = None,
    h: Any = None,
    c: Any = None,
    peepholes: Any = None,
    *,
    hidden_size: int | None = None,
    direction: str = "forward",
    layout: int = 0,
    activations: Sequence[str] = (),
    clip: float | None = None,
    input_forget: int = 0,
    linear_before_reset: int = 0,
) -> list[Any]:
    if layout:
        x, h, c = (given if given is None else np.swapaxes(given, 0, 1) for given in (x, h, c))
    count, usual = w.shape[0], _USUAL[cell]
    shape = count, x.shape[1], r.shape[2]
    blank = np.zeros(shape, x._type.dtype).as_nd_ndarray()
    states = [blank if given is None else given for given in (h, c)[: 1 + (cell == "LSTM")]]
    activations = tuple(activations[: count * len(usual)]) or usual * count
    is_usual = activations == usual * count and direction != "reverse" and clip is None
    if is_usual and peepholes is lengths is None and (cell != "GRU" or linear_before_reset):
        mode = {"RNN": "rnn_tanh"}.get(cell, cell.lower())
        attrs = {"state_size": shape[2], "num_layers": 1, "bidirectional": count == 2, "mode": mode}
        layer: Any = nd.RNN
        y, *states = layer(
            x, _parameters(w, r, bias, cell=cell), *states, **attrs, state_outputs=True
        )
        y = np.swapaxes(reshaped(y, (*x.shape[:2], count, shape[2])), 1, 2)
    else:
        options = cell, direction, activations, clip, linear_before_reset
        y, *states = _step_by_step(x, w, r, bias, lengths, peepholes, *states, options=options)
    if layout:
        return [np.moveaxis(y, 2, 0), *(np.swapaxes(state, 0, 1) for state in states)]
    return [y, *states]


def _sweep(
    x: Any, w: Any, r: Any, bias: Any, peepholes: Any, lengths: Any, first: Any, options: Any
) -> Any:
    cell, functions, clip, resets_after = options
    f, g = [
        lambda x, name=name: _FUNCTIONS[name](x if clip is None else jnp.clip(x, -clip, clip))
        for name in (functions * 2)[:2]
    ]
    to_input, to_state = jnp.split(bias, 2)

    def new_states(given: jax.Array, h: jax.Array, c: Any = None) -> list[jax.Array]:
        own = h @ r.T + to_state
        if cell == "RNN":
            return [f(given + own)]
        if cell == "GRU":
            update, reset = jnp.split(f((given + own)[:, : 2 * h.shape[1]]), 2, 1)
            new: Any = slice(2 * h.shape[1], None)
            kept = reset * own[:, new] if resets_after else (reset * h) @ r[new].T + to_state[new]
            return [(1 - update) * g(given[:, new] + kept) + update * h]
        (i, o, forget, new), peeps = jnp.split(given + own, 4, 1), jnp.split(peepholes, 3)
        c = f(forget + peeps[2] * c) * c + f(i + peeps[0] * c) * g(new)
        return [f(o + peeps[1] * c) * _FUNCTIONS[functions[2]](c), c]

    def step(states: Any, inputs: Any) -> Any:
        is_real, new = (inputs[1] < lengths)[:, None], new_states(inputs[0], *states)
        kept = [jnp.where(is_real, a, b) for a, b in zip(new, states, strict=True)]
        return kept, jnp.where(is_real, new[0], 0)

    return jax.lax.scan(step, first, (x @ w.T + to_input, positions(x.shape[:1])))


@in_jax
def _step_by_step(
    x: Any, w: Any, r: Any, bias: Any, lengths: Any, peepholes: Any, *states: Any, options: Any
) -> Any:
    (cell, direction, activations, *rest), count = options, len(w)
    bias = jnp.zeros((count, 2 * w.shape[1]), x.dtype) if bias is None else bias
    peepholes = jnp.zeros((count, 3 * r.shape[2]), x.dtype) if peepholes is None else peepholes
    lengths = jnp.full(x.shape[1], x.shape[0]) if lengths is None else lengths
    reverse = functools.partial(reversed_steps.__wrapped__, lengths=lengths)  # type: ignore[attr-defined]
    results, each = [], len(_USUAL[cell])
    for i in range(count):
        turn = reverse if i or direction == "reverse" else lambda x: x
        own = cell, activations[i * each : (i + 1) * each], *rest
        weights = w[i], r[i], bias[i], peepholes[i]
        last, y = _sweep(turn(x), *weights, lengths, [state[i] for state in states], own)
        results.append((turn(y), *last))
    y, *last = zip(*results, strict=True)
    return jnp.stack(y, 1), *map(jnp.stack, last)


for _cell in _USUAL:
    _CHOICES: dict[str, Any] = {"activations": _Known(), "input_forget": (0,)}
    rule(_cell, direction=("forward", "reverse", "bidirectional"), **_CHOICES)(
        functools.partial(_recurrent, _cell)
    )
