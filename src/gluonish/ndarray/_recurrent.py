"""The fused RNN operator and the CTC loss."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import ctc, recurrent


def _check_flag(name: str, lengths: Any, flag: bool | None) -> None:
    """Refuse lengths whose ``use_`` flag is off, and a flag without its lengths."""
    if flag is not None and bool(flag) != (lengths is not None):
        raise MXNetError(
            f"use_{name} is {flag}, but {name} was {'not ' if flag else ''}given.",
            fix=f"pass {name} together with use_{name}=True, or neither",
        )


def RNN(
    data: Any,
    parameters: Any,
    state: Any = None,
    state_cell: Any = None,
    sequence_length: Any = None,
    state_size: int | None = None,
    num_layers: int | None = None,
    bidirectional: bool = False,
    mode: str | None = None,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Run a stack of recurrent layers over a sequence. ``gluon.rnn`` has their formulas.

    Args:
        data: ``(steps, samples, features)``.
        sequence_length: the number of real steps of each sample.
        mode: ``"rnn_relu"``, ``"rnn_tanh"``, ``"lstm"`` or ``"gru"``.
        p: the rate of dropout between layers, in training.
        use_sequence_length: if given, must say whether ``sequence_length`` is.

    Returns:
        ``(steps, samples, directions * state_size)``.

    Examples:
        >>> parameters = nd.array([1, 1, 0, 0])  # two weights, and two biases
        >>> options = {"mode": "rnn_relu", "state_size": 1, "num_layers": 1}
        >>> data, state = nd.ones((3, 1, 1)), nd.zeros((1, 1, 1))
        >>> print(nd.RNN(data, parameters, state, **options).reshape(-1).asnumpy())
        [1. 2. 3.]
    """
    if mode != "lstm" and use_sequence_length and sequence_length is None:
        state_cell, sequence_length = None, state_cell  # MXNet takes the inputs in use, in order
    _check_flag("sequence_length", sequence_length, use_sequence_length)
    return invoke(
        recurrent.rnn,
        data,
        parameters,
        state,
        state_cell,
        sequence_length,
        mode=mode,
        state_size=state_size,
        num_layers=num_layers,
        bidirectional=bidirectional,
        p=p,
        state_outputs=state_outputs,
        projection_size=projection_size,
        lstm_state_clip_min=lstm_state_clip_min,
        lstm_state_clip_max=lstm_state_clip_max,
        lstm_state_clip_nan=lstm_state_clip_nan,
        out=out,
    )


def ctc_loss(
    data: A,
    label: Any,
    data_lengths: Any = None,
    label_lengths: Any = None,
    use_data_lengths: bool | None = None,
    use_label_lengths: bool | None = None,
    blank_label: str = "first",
    out: Any = None,
    name: str | None = None,
) -> A:
    """For each sample, minus the log-probability of its label, summed over all alignments.

    A label that needs more frames than its sample has gives 0, and a symbol that is no class, NaN.

    Args:
        data: ``(frames, samples, classes)``, before the softmax.
        label: ``(samples, longest label)``.
        data_lengths: how many frames of each sample are real; all by default.
        label_lengths: how many symbols of each label are; by default, those before any padding.
        use_data_lengths, use_label_lengths: if given, must say whether those lengths are.
        blank_label: with ``"first"`` the blank is class 0 and labels are padded with 0; with ``"last"``
            it is the last class and they are padded with -1.

    Returns:
        ``(samples,)``.

    Examples:
        >>> print(npx.ctc_loss(np.zeros((2, 1, 2)), np.array([[1]])))
        [0.2876821]
    """
    if use_label_lengths and not use_data_lengths and label_lengths is None:
        data_lengths, label_lengths = None, data_lengths  # MXNet takes the inputs in use, in order
    _check_flag("data_lengths", data_lengths, use_data_lengths)
    _check_flag("label_lengths", label_lengths, use_label_lengths)
    inputs = data, label, data_lengths, label_lengths
    return invoke(ctc.ctc_loss, *inputs, blank_label=blank_label, out=out)


CTCLoss = ctc_loss
