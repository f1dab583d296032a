"""Classic functions on batches of padded sequences, with time on axis 0 or 1 and batch on the other."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import sequences

_ARGUMENTS = """
data: ``(steps, batch, ...)``.
sequence_length: ``(batch,)``: each sample's number of real steps.
use_sequence_length: whether those count; if not, all steps are real.
axis: that of the steps, 0 or 1.
"""


def _lengths(sequence_length: Any, use_sequence_length: bool) -> Any:
    if (sequence_length is not None) != bool(use_sequence_length):
        raise MXNetValueError(
            "sequence_length and use_sequence_length=True go together.", fix="give both or neither"
        )
    return sequence_length


def SequenceMask(
    data: A,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy with ``value`` in every step past the end of its sequence; ``axis`` is time.

    Args:
        value: what the padding holds.

    Returns:
        An array like ``data``.

    Examples:
        >>> data, sequence_length = np.array([[1, 4], [2, 5], [3, 6]]), np.array([3, 2])
        >>> print(npx.sequence_mask(data, sequence_length, use_sequence_length=True, value=-1))
        [[ 1.  4.]
         [ 2.  5.]
         [ 3. -1.]]
    """
    lengths = _lengths(sequence_length, use_sequence_length)
    return invoke(sequences.sequence_mask, data, lengths, value, axis=axis, out=out)


def SequenceLast(
    data: A,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """The last step of each sequence; ``axis`` is time.

    Returns:
        ``(batch, ...)``.

    Examples:
        >>> data, sequence_length = np.array([[1, 4], [2, 5], [3, 6]]), np.array([3, 2])
        >>> print(npx.sequence_last(data, sequence_length, use_sequence_length=True))
        [3. 5.]
    """
    lengths = _lengths(sequence_length, use_sequence_length)
    return invoke(sequences.sequence_last, data, lengths, axis=axis, out=out)


def SequenceReverse(
    data: A,
    sequence_length: Any = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy with each sequence reversed and its padding left in place; ``axis`` is time.

    Returns:
        An array like ``data``.

    Examples:
        >>> data, sequence_length = np.array([[1, 4], [2, 5], [3, 6]]), np.array([3, 2])
        >>> print(npx.sequence_reverse(data, sequence_length, use_sequence_length=True))
        [[3. 5.]
         [2. 4.]
         [1. 6.]]
    """
    lengths = _lengths(sequence_length, use_sequence_length)
    return invoke(sequences.sequence_reverse, data, lengths, axis=axis, out=out)
