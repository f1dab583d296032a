"""Callbacks that log from a training loop, or save its checkpoints.

Those that log are called with an object that has ``epoch``, ``nbatch`` and ``eval_metric``, which
may be None. They log to the root logger at the INFO level.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._module.checkpoints import save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def _positive(name: str, value: Any) -> Any:
    if not value > 0:
        raise MXNetValueError(f"bad {name}.", expected="a number above 0", got=repr(value))
    return value


def _restart(metric: Any) -> None:
    if is_legacy():
        metric.reset_local()
    else:
        metric.reset()


@versioned
class Speedometer:
    """Logs the samples a second and the metrics, every ``frequent`` batches.

    With ``auto_reset``, each line's metrics are of the batches since the line before.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent = batch_size, _positive("frequent", frequent)
        self.auto_reset = auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0
        self._timed_from = 0

    def __call__(self, param: Any) -> None:
        count, metric = param.nbatch, param.eval_metric
        goes_on = self.init and count >= self.last_count  # a lower count is a new epoch
        self.init, self.last_count = True, count
        if goes_on and count % self.frequent:
            return
        if goes_on:
            # Reading the metrics waits for the work that is being timed, so it comes first.
            pairs = [] if metric is None else metric.get_name_value()
            samples, seconds = (count - self._timed_from) * self.batch_size, time.time() - self.tic
            speed = f"Speed: {samples / seconds if seconds > 0 else math.inf:.2f} samples/sec"
            if metric is None:
                logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, count, speed)
            else:
                first = count - self.frequent if self.auto_reset else 0
                values = "".join(f"\t{name}={value:f}" for name, value in pairs)
                logging.info(
                    "Epoch[%d] Batch [%d-%d]\t%s%s", param.epoch, first, count, speed, values
                )
                if self.auto_reset:
                    _restart(metric)
        self.tic, self._timed_from = time.time(), count


@versioned
class ProgressBar:
    """Logs a bar of ``length`` characters that is full after ``total`` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = _positive("total", total), length

    def __call__(self, param: Any) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """A callback that logs the metrics every ``period`` batches, and may then reset them."""
    _positive("period", period)

    def log(param: Any) -> None:
        if param.nbatch % period or param.eval_metric is None:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            _restart(param.eval_metric)

    return log


@versioned
class LogValidationMetricsCallback:
    """Logs the metrics at the end of a validation."""

    def __call__(self, param: Any) -> None:
        if param.eval_metric is not None:
            for name, value in param.eval_metric.get_name_value():
                logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)


def do_checkpoint(prefix: PathLike, period: int = 1) -> Callable[..., None]:
    """An ``epoch_end_callback`` that saves a checkpoint every ``period`` epochs."""
    _positive("period", period)

    def save(epoch: int, symbol: Any, arg_params: Any, aux_params: Any) -> None:
        if (epoch + 1) % period == 0:
            save_checkpoint(prefix, epoch + 1, symbol, arg_params, aux_params)

    return save


def module_checkpoint(
    mod: Any, prefix: PathLike, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Like ``do_checkpoint`` for a ``Module``, which can save its optimizer's states too."""
    _positive("period", period)

    def save(epoch: int, *unused: Any) -> None:
        if (epoch + 1) % period == 0:
            mod.save_checkpoint(prefix, epoch + 1, save_optimizer_states)

    return save
