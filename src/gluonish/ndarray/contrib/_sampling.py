"""Candidate sampling."""

from __future__ import annotations

from gluonish._core.ir.array_type import as_shape, as_size
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import choosing
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy._drawing import placement


def rand_zipfian(
    true_classes: NDArray,
    num_sampled: int,
    range_max: int,
    ctx: Device | None = None,
    *,
    device: Device | None = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """Draw classes under ``range_max``, with replacement, by the weights ``log((k + 2) / (k + 1))``.

    Args:
        true_classes: a vector of classes.
        num_sampled: how many to draw.
        range_max: the number of classes.

    Returns:
        The classes, then how often each of ``true_classes`` and each drawn class is expected in
        a draw of this size.

    Examples:
        >>> true_classes = nd.array([0, 3])
        >>> [x.shape for x in nd.contrib.rand_zipfian(true_classes, num_sampled=5, range_max=100)]
        [(5,), (2,), (5,)]
    """
    (count,) = as_shape(num_sampled)
    return tuple(
        invoke(
            choosing.zipfian,
            true_classes,
            num_sampled=count,
            range_max=as_size(int(range_max) if isinstance(range_max, float) else range_max),
            device=placement(device, ctx),
        )
    )
