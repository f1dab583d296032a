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
        data: ``(steps, samples, features)``.
        sequence_length: the number of real steps of each sample. Later outputs are zero, and the
            reverse direction starts at the last real step.
        mode: ``"rnn_relu"``, ``"rnn_tanh"``, ``"lstm"`` or ``"gru"``.
        p: the rate of dropout between layers, in training.
        use_sequence_length: if given, must say whether ``sequence_length`` is.

    Returns:
        ``(steps, samples, directions * state_size)``.

    Examples:
        >>> parameters = np.array([1, 1, 0, 0])  # two weights, and two biases
        >>> options = {"mode": "rnn_relu", "state_size": 1, "num_layers": 1}
        >>> data, state = np.ones((3, 1, 1)), np.zeros((1, 1, 1))
        >>> print(npx.rnn(data, parameters, state, **options).reshape(-1))
        [1. 2. 3.]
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
