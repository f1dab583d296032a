"""Where the time goes: a Chrome trace and a table of blocks, operators and XLA's kernels.

::

    profiler.set_config(filename="profile.json")
    profiler.set_state("run")
    ...
    profiler.set_state("stop")
    print(profiler.dumps())
    profiler.dump()
"""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.base.pickling import publish as _publish, tagged
from gluonish.profiler import _tables
from gluonish.profiler._marks import Counter, Domain, Event, Frame, Marker, Task, scope
from gluonish.profiler._recorder import recorder as _recorder

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dump_profile",
    "dumps",
    "pause",
    "profiler_set_config",
    "profiler_set_state",
    "resume",
    "scope",
    "set_config",
    "set_state",
]


def set_config(**kwargs: Any) -> None:
    """Choose what is recorded and where it goes. What is not given returns to its default.

    Args:
        filename: where ``dump`` writes; ``"profile.json"``.
        profile_imperative: record operators that run one by one; True.
        profile_symbolic: record fused programs and XLA's kernels; True.
        profile_api: record calls of blocks, and JAX's and XLA's own work on the host; True.
        profile_memory: count the bytes in live device arrays after each fused program; True.
        profile_all: record all four, whatever they are set to; False.
        continuous_dump: also write the file on ``set_state("stop")`` and at exit; True.
        dump_period: with that, the least seconds between writes while it runs; 1.
        aggregate_stats: made MXNet keep the totals for ``dumps``, which are always kept here.
    """
    _check_process(kwargs.pop("profile_process", "worker"))
    kwargs.pop("aggregate_stats", None)
    for name in kwargs:
        check_choice("option", name, (field.name for field in dataclasses.fields(_recorder.config)))
    config = type(_recorder.config)(**{name: x for name, x in kwargs.items() if x is not None})
    if not config.dump_period > 0:
        raise MXNetValueError("bad dump_period.", expected="seconds", got=config.dump_period)
    _recorder.configure(config)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start recording with ``"run"``, or end it with ``"stop"``. Both first finish pending work."""
    _check_process(profile_process)
    if check_choice("state", state, ("run", "stop"), _UnknownState) == "run":
        _recorder.start()
    else:
        _recorder.stop()


@tagged("gluonish.profiler:unknown state error")
class _UnknownState(MXNetValueError, KeyError):
    """MXNet raises a ``KeyError`` for it."""


def pause(profile_process: str = "worker") -> None:
    """Record nothing until ``resume``."""
    _check_process(profile_process)
    _recorder.pause()


def resume(profile_process: str = "worker") -> None:
    """Record again after ``pause``."""
    _check_process(profile_process)
    _recorder.resume()


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the trace to the configured file, for Perfetto or ``chrome://tracing``.

    With ``finished`` the profiler stops, and its next run begins a new trace.
    """
    _check_process(profile_process)
    _recorder.dump(finished)


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """The counts and times of all that was recorded, by category and name.

    Args:
        reset: start the totals afresh afterwards.
        format: ``"table"`` or ``"json"``.
        sort_by: ``"total"``, ``"avg"``, ``"min"``, ``"max"`` or ``"count"``.
    """
    check_choice("format", format, ("table", "json"), MXNetAssertionError)
    check_choice("sort_by", sort_by, ("total", "avg", "min", "max", "count"), MXNetAssertionError)
    _recorder.catch_up()
    summary = _recorder.totals.summary(sort_by.title(), ascending)
    if reset:
        _recorder.totals = _tables.Totals()
    return json.dumps(summary, indent=2) if format == "json" else _tables.as_text(summary)


def profiler_set_config(mode: str = "symbolic", filename: str = "profile.json") -> None:
    """The older form of ``set_config``, whose ``mode`` is ``"symbolic"`` or ``"all"``."""
    everything = check_choice("mode", mode, ("symbolic", "all")) == "all"
    set_config(filename=filename, profile_imperative=everything)


def profiler_set_state(state: str = "stop") -> None:
    """The older name of ``set_state``."""
    set_state(state)


def dump_profile() -> None:
    """The older name of ``dump``."""
    dump()


def _check_process(process: str) -> None:
    if check_choice("profile_process", process, ("worker", "server")) == "server":
        raise UnsupportedError(
            "there are no parameter servers to profile.", fix="leave profile_process out"
        )


_publish(globals())
