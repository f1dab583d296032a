"""Calling the update code of a user's own optimizer, in either MXNet's protocol."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gluonish._arrays.updating import scale_all
from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.engine.queue import flush
from gluonish._core.tracing import nests
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.updates import scaling

if TYPE_CHECKING:
    from gluonish.optimizer.optimizer import Optimizer


class LossScale(NamedTuple):
    """Two arrays: what the gradients were multiplied by, and whether all of them are finite."""

    factor: Any
    is_finite: Any


BoundUpdate = Callable[[LossScale | None], None]


def with_singular_keywords(update: Callable[..., None]) -> Callable[..., None]:
    """Let an ``update`` be called with 1.9's keywords, such as ``weight=``, as well as 2.0's."""
    plurals = {"index": "indices", "weight": "weights", "grad": "grads", "state": "states"}

    @functools.wraps(update)
    def renamed(*args: Any, **kwargs: Any) -> None:
        update(*args, **{plurals.get(name, name): value for name, value in kwargs.items()})

    return renamed


def as_lists(indices: Any, *columns: Any) -> list[list[Any]]:
    """The arguments of an update as new lists of one length, whether they were lists or not."""
    if not isinstance(indices, list | tuple | range):
        return [[item] for item in (indices, *columns)]
    if any(not isinstance(x, list | tuple) or len(x) != len(indices) for x in columns):
        raise MXNetValueError(
            "with a list of indices, the other arguments must be lists too.",
            expected=f"{len(indices)} items in each",
            got=", ".join(str(len(x)) if type(x) in (list, tuple) else "no list" for x in columns),
        )
    return [list(column) for column in (indices, *columns)]


def as_nd(array: Any) -> Any:
    """An array's storage as a classic array, which is what MXNet gives to optimizers."""
    return array.as_nd_ndarray() if array.stype == "default" else array


@functools.cache
def _weight_argument(method: Callable[..., Any]) -> str:
    return [*inspect.signature(method).parameters, "", "", ""][2]


def _takes_lists(optimizer: Optimizer) -> bool:
    """Whether ``update`` is written for lists: as its argument's name says, else as the dialect."""
    if optimizer._legacy and optimizer.aggregate_num > 0:
        return True
    klass = type(optimizer)
    methods = (klass.update_multi_precision, klass.update)
    own = [method for method in methods if not is_built_in(method)]
    names = set(map(_weight_argument, own))
    return "weight" not in names and ("weights" in names or not optimizer._legacy)


class OwnCodeUpdate:
    """Updates fixed arrays through the optimizer's ``update_multi_precision``."""

    def __init__(
        self,
        optimizer: Optimizer,
        indices: list[Any],
        weights: list[Any],
        grads: list[Any],
        states: list[Any],
    ) -> None:
        self._optimizer = optimizer
        self._indices, self._weights, self._grads, self._states = indices, weights, grads, states

    def __call__(self, loss_scale: LossScale | None) -> None:
        pairs = [(x, x.copy()) for x in (*self._weights, *nests.arrays_in(self._states))]
        try:
            if loss_scale is None:
                self._update(self._grads)
            else:
                self._update([_unscaled(grad, loss_scale.factor) for grad in self._grads])
                for x, old in pairs:
                    invoke(scaling.choose, loss_scale.is_finite, x._dense(), old._dense()).copyto(x)
            flush()
        except Exception:  # the engine cannot tell these writes from any others, to spare them
            for x, old in pairs:
                old.copyto(x)
            raise

    def _update(self, grads: Sequence[Any]) -> None:
        weights, grads = list(map(as_nd, self._weights)), list(map(as_nd, grads))
        for arguments in self._calls([self._indices, weights, grads, self._states]):
            self._optimizer.update_multi_precision(*arguments)

    def _calls(self, columns: list[Any]) -> Iterator[Sequence[Any]]:
        if not _takes_lists(self._optimizer):
            yield from zip(*columns, strict=True)
            return
        size = int(min(max(self._optimizer.aggregate_num, 1), len(self._indices)))
        for dtype in dict.fromkeys(weight.dtype for weight in self._weights):
            alike = [i for i, weight in enumerate(self._weights) if weight.dtype == dtype]
            for start in range(0, len(alike), size):
                yield [[column[i] for i in alike[start : start + size]] for column in columns]


def _unscaled(grad: Any, factor: Any) -> Any:
    result = grad.copy()
    scale_all([result], factor, divide=True)
    return result
