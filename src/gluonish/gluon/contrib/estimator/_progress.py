"""The progress bar, and a log that does not tear it."""

from __future__ import annotations

import logging
import math
import sys
import time
import warnings
from typing import Any

from gluonish.gluon.contrib.estimator._events import BatchEnd, EpochBegin, EpochEnd
from gluonish.gluon.contrib.estimator.utils import _check_metrics, _numbers

_SECONDS_BETWEEN_READINGS = 1.0


def _is_watched() -> bool:
    """Whether a person sees the output as it comes: in a terminal or a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def _new_bar(**options: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a notebook without widgets gets the text bar
        from tqdm.auto import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm would leave a thread behind

    return Bar(leave=False, unit="batch", dynamic_ncols=True, miniters=1, **options)


class ProgressHandler(EpochBegin, BatchEnd, EpochEnd):
    """Shows a bar for each epoch, with the metrics so far, which it reads once a second.

    Args:
        metrics: those to show; by default the estimator's.
        disable: True for no bar, False for one anywhere, None for one in terminals and notebooks.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> handler = estimator.ProgressHandler(disable=True)
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
    """

    def __init__(
        self, metrics: Any = None, disable: bool | None = None, priority: float = -1500
    ) -> None:
        self.metrics = None if metrics is None else _check_metrics(metrics)
        self.disable, self.priority = disable, priority
        self._bar: Any = None
        self._shown: list[Any] = []
        self._read_at = 0.0

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if not _is_watched() if self.disable is None else self.disable:
            return
        if estimator._evaluated is not None:
            title, done, total = "Validation", 0, _length(estimator._evaluated)
            metrics = estimator.val_metrics
        else:
            position, metrics = estimator._run.position, estimator.train_metrics
            title, done = f"Epoch {position.epoch}", position.batch_in_epoch
            allowed = (estimator.max_batch or math.inf) - position.batch + done
            total = min(_length(estimator._run.data), allowed)
        self._shown = metrics if self.metrics is None else self.metrics
        self._bar = _new_bar(desc=title, initial=done, total=None if total == math.inf else total)
        self._read_at = time.monotonic()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self._bar is None:
            return
        if time.monotonic() - self._read_at >= _SECONDS_BETWEEN_READINGS:
            pairs = [pair for pair in _numbers(self._shown) if not math.isnan(pair[1])]
            shown = (f"{name.removeprefix('training ')} {value:.4f}" for name, value in pairs)
            self._bar.set_postfix_str(", ".join(shown), refresh=False)
            self._read_at = time.monotonic()
        self._bar.update()

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._release()

    def _release(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _length(data: Any) -> float:
    try:
        return len(data)
    except (TypeError, NotImplementedError):
        return math.inf


class Console(logging.StreamHandler):
    """Logs to whatever ``sys.stdout`` is at the time, above any bars."""

    def __init__(self) -> None:
        logging.Handler.__init__(self)

    @property
    def stream(self) -> Any:  # type: ignore[override]
        return sys.stdout

    def emit(self, record: logging.LogRecord) -> None:
        tqdm = getattr(sys.modules.get("tqdm"), "tqdm", None)
        if tqdm is not None and tqdm._instances:
            with tqdm.external_write_mode():
                super().emit(record)
        else:
            super().emit(record)
