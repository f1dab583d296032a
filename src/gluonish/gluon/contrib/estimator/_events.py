"""The six events, a mixin for each, and the sending of them to handlers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned


@versioned
class EventHandler:
    """The base of handlers. They run in the order of their ``priority``, which is 0 if absent.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Early(estimator.BatchEnd):
        ...     priority = -3000  # before the update
        ...
        ...     def batch_end(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Early()
        >>> fitter.fit(data, epochs=1, event_handlers=[handler])
        0
        1
    """

    _counters: tuple[str, ...] = ()  # the attributes that a resumed run takes over

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run needs of this handler: numbers, text, arrays and nests of them."""
        return {name: getattr(self, name) for name in self._counters}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from what ``state_dict`` gave; by default, set each entry as an attribute."""
        for name in self.state_dict().keys() & state.keys():
            setattr(self, name, state[name])

    def _release(self) -> None:
        """Let go of what is open. This is called however the run ends."""


class TrainBegin(EventHandler):
    """A handler of the start of ``fit``.

    A subclass defines ``train_begin``.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.TrainBegin):
        ...     def train_begin(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        0
    """

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called before the first epoch."""


class TrainEnd(EventHandler):
    """A handler of the end of ``fit``.

    A subclass defines ``train_end``.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.TrainEnd):
        ...     def train_end(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        4
    """

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called after the last epoch."""


class EpochBegin(EventHandler):
    """A handler of the start of each epoch.

    A subclass defines ``epoch_begin``.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.EpochBegin):
        ...     def epoch_begin(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        0
        2
    """

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called before the epoch's first batch."""


class EpochEnd(EventHandler):
    """A handler of the end of each epoch.

    A subclass defines ``epoch_end``. If that returns True, the training ends.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.EpochEnd):
        ...     def epoch_end(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        2
        4
    """

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called after the epoch's last batch. Return True to end the training."""
        return False


class BatchBegin(EventHandler):
    """A handler of the start of each batch.

    A subclass defines ``batch_begin``.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.BatchBegin):
        ...     def batch_begin(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=1, event_handlers=[handler])
        0
        1
    """

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called with ``batch=`` before the forward pass."""


class BatchEnd(EventHandler):
    """A handler of the end of each batch.

    A subclass defines ``batch_end``. If that returns True, the training ends.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Steps(estimator.BatchEnd):
        ...     def batch_end(self, estimator, *args, **kwargs):
        ...         print(estimator.trainer.optimizer.num_update)
        >>> handler = Steps()
        >>> fitter.fit(data, epochs=1, event_handlers=[handler])
        1
        2
    """

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called with ``batch=``, ``pred=``, ``label=`` and ``loss=``. Return True to end the epoch."""
        return False


_MIXINS = {
    "train_begin": TrainBegin,
    "epoch_begin": EpochBegin,
    "batch_begin": BatchBegin,
    "batch_end": BatchEnd,
    "epoch_end": EpochEnd,
    "train_end": TrainEnd,
}


def listed_handlers(handlers: Any) -> list[EventHandler]:
    """A new list from None, one handler or several."""
    if not isinstance(handlers, list | tuple):
        handlers = [] if handlers is None else [handlers]
    for handler in handlers:
        if not isinstance(handler, EventHandler):
            raise MXNetValueError(
                "bad event_handlers.",
                expected="a handler or a list of them",
                got=repr(handler),
                fix="pass instances of classes that derive from EpochEnd, BatchEnd or the like",
            )
    return list(handlers)


class Events:
    """The handlers of one ``fit`` or ``evaluate``, in their order."""

    def __init__(self, estimator: Any, handlers: Iterable[EventHandler]) -> None:
        self.handlers = sorted(handlers, key=lambda handler: getattr(handler, "priority", 0))
        self._estimator = estimator
        self._listeners = {
            event: [getattr(x, event) for x in self.handlers if isinstance(x, mixin)]
            for event, mixin in _MIXINS.items()
        }

    def send(self, event: str, **details: Any) -> bool:
        """Call every handler of ``event``; return whether any asked to stop."""
        answers = [listener(self._estimator, **details) for listener in self._listeners[event]]
        return event in ("batch_end", "epoch_end") and any(answers)

    def release(self) -> None:
        """Have the handlers let go of what they opened."""
        for handler in self.handlers:
            handler._release()


def is_due(count: int, period: int | None) -> bool:
    """Whether something that happens every ``period`` times, or never, happens at ``count``."""
    return bool(period) and count % period == 0  # type: ignore[operator]


def checked_count(name: str, value: Any, least: int = 0) -> Any:
    """``value`` as an int if it is a whole number from ``least`` up; None stays None."""
    if value is None:
        return None
    if not hasattr(value, "__index__") or value < least:
        expected = f"a whole number, {least} or more"
        raise MXNetValueError(f"bad {name}.", expected=expected, got=repr(value))
    return int(value)
