"""The fused RNN operator as ONNX's RNN, LSTM and GRU, one node for each layer."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import ArrayType
from gluonish._export.onnx.builder import Builder
from gluonish._export.onnx.layers import layer
from gluonish._export.tensor import Tensor
from gluonish._ops.nn import recurrent
from gluonish._ops.nn.recurrent import Architecture

# The node, and which of our gates each of its gates is.
_KINDS = {
    "rnn_relu": ("RNN", [0]),
    "rnn_tanh": ("RNN", [0]),
    "lstm": ("LSTM", [0, 3, 1, 2]),
    "gru": ("GRU", [1, 0, 2]),
}


@layer(recurrent.pack)
def _packed(b: Builder, out: ArrayType, *matrices: Tensor) -> Tensor | None:
    if not all(x.source in b.arrays for x in matrices):
        return None
    return b.derived("rnn_param", matrices, lambda *arrays: np.concatenate(arrays, None))


def _weights(
    b: Builder, layout: Architecture, parameters: Tensor, features: int, depth: int
) -> list[Tensor]:
    """One layer's W, R and B."""
    gates, sides = _KINDS[layout.mode][1], "lr"[: layout.directions]

    def arranged(names: list[str], flat: np.ndarray) -> np.ndarray:
        matrices, parts = layout.unpack(flat.ravel(), features, np.split), []
        for name in names:
            x = np.stack([matrices[f"{side}{depth}_{name}"] for side in sides])
            parts.append(x.reshape(len(x), len(gates), -1)[:, gates].reshape(x.shape))
        return np.concatenate(parts, 1, dtype=np.float32)

    sources = {"W": ["i2h_weight"], "R": ["h2h_weight"], "B": ["i2h_bias", "h2h_bias"]}
    return [
        b.derived(f"{layout.mode}{depth}_{name}", [parameters], functools.partial(arranged, names))
        for name, names in sources.items()
    ]


@layer(recurrent.rnn)
def _rnn(
    b: Builder,
    out: ArrayType,
    data: Tensor,
    parameters: Tensor,
    state: Tensor | None,
    state_cell: Tensor | None,
    lengths: Tensor | None,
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
) -> list[Tensor] | None:
    options = projection_size, lstm_state_clip_min, lstm_state_clip_max
    if options != (None, None, None) or parameters.source not in b.arrays:
        return None
    steps, samples, features = data.shape
    sides = 2 if bidirectional else 1
    layout = Architecture(mode, state_size, num_layers, sides, None)
    attrs: dict[str, Any] = {
        "hidden_size": state_size,
        "direction": "bidirectional" if bidirectional else "forward",
        "activations": ["Relu"] * sides if mode == "rnn_relu" else None,
        "linear_before_reset": 1 if mode == "gru" else None,
    }
    if lengths:
        bounds = (b.cast(b.scalar(n), np.int32) for n in (0, steps))
        lengths = b.op("Clip", b.reshape(b.cast(lengths, np.int32), (samples,)), *bounds)
    firsts = [b.cast(given, np.float32) for given in (state, state_cell) if given]
    results: list[Any] = [((steps, sides, samples, state_size), np.float32)]
    results += [((sides, samples, state_size), np.float32)] * len(layout.state_shapes(samples))

    x, ends = b.cast(data, np.float32), []
    for depth in range(num_layers):
        starts = [b.slice(given, 0, depth * sides, (depth + 1) * sides, sides) for given in firsts]
        inputs = [x, *_weights(b, layout, parameters, features, depth), lengths, *starts]
        y, *end = b.node(_KINDS[mode][0], inputs, results, **attrs)
        x = b.reshape(b.transpose(y, (0, 2, 1, 3)) if bidirectional else y, out.shape)
        ends.append(end)
    lasts = [b.concatenate(parts, 0) for parts in zip(*ends, strict=True)] if state_outputs else []
    if lengths and firsts:  # for an empty sequence ONNX gives zeros, and not the first state
        is_empty = b.reshape(b.arithmetic("Equal", lengths, 0, dtype=bool), (samples, 1))
        lasts = [b.where(is_empty, *pair) for pair in zip(firsts, lasts, strict=False)]
    return [b.cast(y, out.dtype) for y in (x, *lasts)]
