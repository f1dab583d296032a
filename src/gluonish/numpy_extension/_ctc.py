"""The loss and the decoders of connectionist temporal classification."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import A, adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn import ctc
from gluonish.ndarray._recurrent import ctc_loss
from gluonish.numpy_extension._beam_search import likeliest_labels

__all__ = ["ctc_beam_decode", "ctc_greedy_decode", "ctc_loss"]

_ARGUMENTS = """
data: the scores of each frame.
data_lengths: how many frames of each sample are real; all by default.
blank_label: ``"first"`` or ``"last"``: the class of the blank.
layout: ``"TNC"`` or ``"NTC"``: the order of frames, samples and classes.
"""


def _frames_first(data: Any, layout: str) -> Any:
    check_choice("layout", layout, ("TNC", "NTC"))
    return np.swapaxes(data, 0, 1) if layout == "NTC" else data


def ctc_greedy_decode(
    data: A, data_lengths: Any = None, *, blank_label: str = "first", layout: str = "TNC"
) -> tuple[A, A]:
    """Take the best class of each frame, merge runs and drop blanks. This can be hybridized.

    The arguments are those of ``ctc_loss``. A network that was trained with the defaults of
    ``gluon.loss.CTCLoss`` needs ``blank_label="last", layout="NTC"``.

    Returns:
        The labels, ``(samples, frames)`` and padded as ``ctc_loss`` takes them, and their lengths;
        both int32.

    Examples:
        >>> scores = 9 * npx.one_hot(np.array([[1], [1], [0], [2]]), 3)
        >>> print(*npx.ctc_greedy_decode(scores))
        [[1 2 0 0]] [2]
    """
    data = _frames_first(data, layout)
    labels, lengths = invoke(ctc.greedy_decode, data, data_lengths, blank_label=blank_label)
    return labels, lengths


def ctc_beam_decode(
    data: A,
    data_lengths: Any = None,
    *,
    blank_label: str = "first",
    layout: str = "TNC",
    beam_size: int = 16,
    top_paths: int = 1,
) -> tuple[A, A, A]:
    """Find the likeliest labels, each summed over its alignments, by prefix beam search.

    This reads ``data``, which is as for ``ctc_greedy_decode``, and searches on the host.

    Args:
        beam_size: how many prefixes are kept at each frame.
        top_paths: how many labels to return for each sample, best first.

    Returns:
        The padded labels ``(samples, top_paths, frames)``; their lengths ``(samples, top_paths)``;
        and their log-probabilities over the alignments that the search kept. Where a sample has
        fewer labels than ``top_paths``, the rest are empty and have -inf.

    Examples:
        >>> scores = 9 * npx.one_hot(np.array([[1], [1], [0], [2]]), 3)
        >>> labels, lengths, log_p = npx.ctc_beam_decode(scores)
        >>> print(labels, lengths)
        [[[1 2 0 0]]] [[2]]
    """
    if not 1 <= top_paths <= beam_size:
        expected = "1 <= top_paths <= beam_size"
        raise MXNetValueError("bad beam.", expected=expected, got=f"{top_paths=}, {beam_size=}")
    with scope(recording=False):
        results = invoke(ctc.log_probabilities, _frames_first(data, layout), data_lengths)
    log_p, is_real = (x._host() for x in results)
    if onp.isnan(log_p).any():
        raise MXNetValueError("the predictions hold NaN or +inf, so no label is the likeliest.")
    frames, samples, classes = log_p.shape
    blank, padding = ctc.conventions(blank_label, classes)
    labels = onp.full((samples, top_paths, frames), padding, "int32")
    lengths = onp.zeros((samples, top_paths), "int32")
    scores = onp.full((samples, top_paths), -onp.inf, log_p.dtype)
    for i in range(samples):
        found = likeliest_labels(log_p[is_real[:, i], i], blank, beam_size)
        for rank, (label, score) in enumerate(found[:top_paths]):
            labels[i, rank, : len(label)] = label
            lengths[i, rank], scores[i, rank] = len(label), score
    device, kind = results[0].device, type(results[0])
    return adopt(labels, device, kind), adopt(lengths, device, kind), adopt(scores, device, kind)
