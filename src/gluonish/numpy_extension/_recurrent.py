"""The fused RNN operator."""

from __future__ import annotations

from typing import Any

from gluonish.ndarray._recurrent import RNN


def rnn(
    data: Any,
    parameters: Any,
    state: Any = None,
    state_cell: Any = None,
    sequence_length: Any = None,
    mode: str | None = None,
    state_size: int | None = None,
    num_layers: int | None = None,
    bidirectional: bool = False,
    state_outputs: bool = False,
    p: float = 0.0,
    use_sequence_length: bool | None = None,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool | None = None,
    *,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Run a stack of recurrent layers over ``(steps, samples, features)``.

    Args:
        parameters: one vector. For each layer and direction it has the input, the recurrent and any
            projection matrix; then, in the same order, the input and the recurrent bias.
        state, state_cell: the first output and, for an LSTM, memory, each
            ``(layers * directions, samples, size)``; zeros by default.
        sequence_length: the number of real steps of each sample. Later outputs are zero, and the
            reverse direction starts at the last real step.
        mode: ``"rnn_relu"``, ``"rnn_tanh"``, ``"lstm"`` or ``"gru"``.
        state_outputs: return a list of the output and the last states, not the output alone.
        p: the rate of dropout between layers, in training.
        use_sequence_length: if given, must say whether ``sequence_length`` is.
        projection_size: the size to which an LSTM projects its output.
        lstm_state_clip_min, lstm_state_clip_max: bounds on an LSTM's memory at each step.
        lstm_state_clip_nan: also replace a NaN in the memory by a bound.
    """
    return RNN(
        data,
        parameters,
        state,
        state_cell,
        sequence_length,
        state_size,
        num_layers,
        bidirectional,
        mode,
        p,
        state_outputs,
        projection_size,
        lstm_state_clip_min,
        lstm_state_clip_max,
        bool(lstm_state_clip_nan),
        use_sequence_length,
        out,
    )
