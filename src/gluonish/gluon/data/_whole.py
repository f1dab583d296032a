"""The loader's fast path: a whole batch fetched and transformed in NumPy, with no sample arrays.

A dataset offers it through ``_gatherer`` and a transform through ``_batch_transform``. Both return a
function, or None if they cannot promise the results of the sample-by-sample path.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from gluonish._core.base.threads import map_ahead
from gluonish._core.tracing.array import Array, default_kind

# From indices to the samples: one field, or a tuple of them. A field is an array of stacked
# samples, or an iterator of images that may differ in size and are too large to hold at once.
Gatherer = Callable[[np.ndarray], Any]
# From a field to its results. It may raise, to ask for the slower path.
BatchTransform = Callable[[Any], Any]


# Set by the loader for the batch that this thread is making: ``stopped``, the event of its epoch's
# end; ``threads``, how many it may start; and ``cleanup``, an ExitStack that ends with the batch.
current_batch = threading.local()

_BYTES_WORTH_A_THREAD = 16_000


def decoded(
    decode: Callable[[Any], np.ndarray], sources: Iterable[Any], size: int
) -> Iterator[Any]:
    """``map(decode, sources)``, ahead in other threads if an encoded ``size`` makes that pay."""
    if not (threads := current_batch.threads) or size < _BYTES_WORTH_A_THREAD:
        return map(decode, sources)
    images = map_ahead(decode, zip(sources), threads, 2 * threads)
    return current_batch.cleanup.enter_context(contextlib.closing(images))


def stacked(field: Any) -> np.ndarray:
    """A field as one array. It gives up between two images once its epoch has been left."""
    if isinstance(field, np.ndarray):
        return field
    images = []
    for image in field:
        if current_batch.stopped.is_set():
            raise CancelledError
        images.append(image)
    return np.array(images, order="C")


def _still_applies(owner: Any, shortcut: str, *methods: str) -> bool:
    """Whether no subclass or attribute has replaced the methods that ``shortcut`` bypasses."""
    for holder in (owner, *type(owner).__mro__):
        names = getattr(holder, "__dict__", ())
        if shortcut in names:
            return True
        if any(method in names for method in methods):
            break
    return False


def gatherer(source: Any) -> Gatherer | None:
    """How to fetch whole batches from a dataset or an array, if that is possible."""
    if type(source) in (np.ndarray, np.memmap):
        return (
            (lambda indices: np.asarray(source[indices])) if source.dtype.kind in "biuf" else None
        )
    if isinstance(source, Array):
        plain: Any = source
        on_cpu = plain.stype == "default" and repr(plain.device) == "cpu(0)"
        # Without np shapes, the samples of a vector have shape (1,).
        fits = on_cpu and type(plain) is default_kind() and plain.ndim > 1
        return (lambda indices: plain._host()[indices]) if fits else None
    return source._gatherer() if _still_applies(source, "_gatherer", "__getitem__") else None


def batch_transform(transform: Any) -> BatchTransform | None:
    """How to apply a transform to each sample of a whole batch, if that is possible."""
    if getattr(transform, "_forward_hooks", None) or getattr(transform, "_forward_pre_hooks", None):
        return None
    replaced = ("__call__", "forward", "hybrid_forward")
    return (
        transform._batch_transform()
        if _still_applies(transform, "_batch_transform", *replaced)
        else None
    )
