"""The profiler's state: what has been recorded, and the starting and stopping of it."""

from __future__ import annotations

import atexit
import dataclasses
import json
import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import jax

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.engine.queue import waitall
from gluonish._core.runtime import backend
from gluonish.profiler import _probes, _xplane
from gluonish.profiler._tables import Totals, TraceEvent

_MOST_TIME_WRITING = 0.05  # of the time; each periodic write has all the events so far


@dataclasses.dataclass(frozen=True)
class Config:
    """The options of ``set_config``."""

    filename: PathLike = "profile.json"
    profile_all: bool = False
    profile_symbolic: bool = True
    profile_imperative: bool = True
    profile_memory: bool = True
    profile_api: bool = True
    continuous_dump: bool = True
    dump_period: float = 1

    def wants(self, kind: str) -> bool:
        """Whether to record ``"symbolic"``, ``"imperative"``, ``"memory"`` or ``"api"`` events."""
        return bool(self.profile_all or getattr(self, f"profile_{kind}"))


class Recorder:
    """Gathers our own events as they happen, and JAX's at the end of each stretch of recording."""

    def __init__(self) -> None:
        self.config, self.totals = Config(), Totals()
        self._running = self._finished = False
        self._stretch: tempfile.TemporaryDirectory[str] | None = None  # where JAX will write
        self._remove_probes = lambda: None
        self._events: list[TraceEvent] = []
        self._counted = 0  # how many of them are in the totals
        self._threads: dict[int, str] = {}
        self._origin = time.time_ns()  # JAX's events are on this clock
        self._written_at = self._writing_time = 0.0
        self._lock = threading.RLock()

    @property
    def is_recording(self) -> bool:
        """Whether it runs, and is not paused."""
        return self._stretch is not None

    def now(self) -> float:
        """The trace's time, in microseconds."""
        return (time.time_ns() - self._origin) / 1000

    def add(
        self, phase: str, category: str, name: str, at: float, track: str = "", **fields: Any
    ) -> None:
        """Record an event on ``track``, by default this thread's, if the profiler is recording."""
        if self.is_recording:
            thread = _xplane.track_id(track) if track else threading.get_native_id()
            if thread not in self._threads:
                self._threads[thread] = track or threading.current_thread().name
            event = {"ph": phase, "cat": category, "name": name, "ts": at}
            self._events.append({**event, "pid": 0, "tid": thread, **fields})

    def add_span(self, category: str, name: str, start: float, **fields: Any) -> None:
        """Record something that began at ``start`` and ends now."""
        self.add("X", category, name, start, dur=self.now() - start, **fields)

    def configure(self, config: Config) -> None:
        """Use these options from now on."""
        with self._lock:
            recording = self.is_recording
            self._end_stretch()
            self.config = config
            if recording:
                self._begin_stretch()

    def start(self) -> None:
        """Begin to record."""
        with self._lock:
            if self._finished:
                self._events, self._counted, self._finished = [], 0, False
            self._begin_stretch()
            self._running, self._written_at, self._writing_time = True, time.monotonic(), 0
            atexit.unregister(self.stop)
            atexit.register(self.stop)

    def stop(self) -> None:
        """End the recording."""
        with self._lock:
            running, self._running = self._running, False
            self._end_stretch()
            if running and self.config.continuous_dump:
                self._write()

    def pause(self) -> None:
        """Leave a gap in the recording."""
        with self._lock:
            self._end_stretch()

    def resume(self) -> None:
        """End the gap."""
        with self._lock:
            if self._running:
                self._begin_stretch()

    def catch_up(self) -> None:
        """Take in what JAX has recorded so far."""
        self.configure(self.config)

    def dump(self, finished: bool) -> None:
        """Write the trace."""
        with self._lock:
            if finished:
                self._running = False
                self._end_stretch()
            else:
                self.catch_up()
            self._write()
            self._finished = finished

    def dump_if_due(self) -> None:
        """Write our own events so far, if a period has passed since the last time.

        JAX's come later, since fetching them would interrupt the work that is being timed.
        """
        period = max(self.config.dump_period, self._writing_time / _MOST_TIME_WRITING)
        is_due = self.config.continuous_dump and time.monotonic() - self._written_at >= period
        # Whoever holds the lock may be waiting for this thread's program.
        if is_due and self._lock.acquire(blocking=False):
            try:
                self._write()
            finally:
                self._lock.release()

    def _begin_stretch(self) -> None:
        if self.is_recording:
            return
        backend.local_devices("cpu")  # or the profiler would start XLA, without our settings
        waitall()
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0  # tracing every Python call would swamp what is measured
        folder = tempfile.TemporaryDirectory(prefix="gluonish-profile-")
        try:
            jax.profiler.start_trace(folder.name, profiler_options=options)
        except RuntimeError as error:
            folder.cleanup()
            raise MXNetError(
                "the profiler cannot start.", got=error, fix="end any trace of jax.profiler first"
            ) from None
        self._stretch, self._remove_probes = folder, _probes.install(self)

    def _end_stretch(self) -> None:
        if (folder := self._stretch) is None:
            return
        try:
            waitall()
        finally:
            self._remove_probes()
            self._stretch = None
            with folder:
                jax.profiler.stop_trace()
                wanted = self.config.wants("symbolic"), self.config.wants("api")
                for path in Path(folder.name).rglob("*.xplane.pb"):
                    self._events += _xplane.read(path.read_bytes(), self._origin, *wanted)
            self.totals.add(self._events[self._counted :])
            self._counted = len(self._events)

    def _write(self) -> None:
        start = time.monotonic()
        names = [_xplane.name_event(0, None, f"gluonish (process {os.getpid()})")]
        names += [_xplane.name_event(0, *thread) for thread in list(self._threads.items())]
        with atomic_write(self.config.filename) as file:
            trace = {"traceEvents": names + self._events, "displayTimeUnit": "ms"}
            file.write(json.dumps(trace).encode())
        self._written_at = time.monotonic()
        self._writing_time = self._written_at - start


recorder = Recorder()
