"""``Monitor``: statistics of the arrays inside executors and Modules, every so many batches."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import Array

__all__ = ["Monitor"]


@tagged("gluonish.monitor:root mean square")
class _RootMeanSquare:
    def __call__(self, x: Any) -> Any:
        return nd.norm(x) / math.sqrt(x.size)


@versioned
class Monitor:
    """Collects a statistic of each output, gradient, argument and auxiliary state.

    Call ``tic`` before a batch and ``toc`` after it, or pass the monitor to ``Module.fit``.

    Args:
        interval: how many batches lie between those that are looked at.
        stat_func: from an array to an array or a list of them; by default the root mean square.
        pattern: a regular expression that the start of an array's name must match.
        sort: give the results by name, and not in the order in which they were computed.
        monitor_all: look at each operator's inputs too.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[Any], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.stat_func = stat_func or _RootMeanSquare()
        self.interval, self.sort, self.monitor_all = interval, sort, monitor_all
        self.re_prog = re.compile(pattern)
        self.queue: list[tuple[int, str, Any]] = []
        self.exes: list[Any] = []
        self._is_activated, self.step = False, 0

    @property
    def activated(self) -> bool:
        """Whether this batch is looked at. The others run as fast as without a monitor."""
        return self._is_activated

    @activated.setter
    def activated(self, is_activated: bool) -> None:
        self._is_activated = is_activated
        for exe in getattr(self, "exes", ()):  # a subclass may set this first
            self._connect(exe)

    def _connect(self, exe: Any) -> None:
        exe.set_monitor_callback(self.stat_helper if self.activated else None, self.monitor_all)

    def stat_helper(self, name: str | bytes, array: Any) -> None:
        """Note the statistic of ``array``, if this batch and this ``name`` are looked at."""
        name = name.decode() if isinstance(name, bytes) else name
        if self.activated and self.re_prog.match(name):
            with scope(recording=False):
                self.queue.append((self.step, name, self.stat_func(array)))

    def install(self, exe: Any) -> None:
        """Watch the executor ``exe``, beside any others."""
        self._connect(exe)
        self.exes.append(exe)

    def tic(self) -> None:
        """Begin a batch."""
        if self.step % self.interval == 0:
            self.queue, self.activated = [], True
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """End a batch, and give its number, each array's name and its statistic as text."""
        if not self.activated:
            return []
        for exe in self.exes:
            for name, array in (*exe.arg_dict.items(), *exe.aux_dict.items()):
                self.stat_helper(name, array)
        noted, self.queue, self.activated = self.queue, [], False
        if self.sort:
            noted.sort(key=lambda entry: entry[1])
        return [(step, name, _as_text(statistic)) for step, name, statistic in noted]

    def toc_print(self) -> None:
        """End a batch, and log what ``toc`` gives to the root logger at the INFO level."""
        for step, name, text in self.toc():
            logging.info("Batch: %7d %-30s %s", step, name, text)


def _as_text(statistic: Any) -> str:
    arrays: Any = statistic if isinstance(statistic, list) else [statistic]
    if not all(isinstance(x, Array) for x in arrays):
        raise MXNetAssertionError(
            "stat_func must give an array or a list of arrays.", got=type(statistic).__name__
        )
    return "".join(f"{x.asnumpy()[0] if x.shape == (1,) else x.asnumpy()!s}\t" for x in arrays)
