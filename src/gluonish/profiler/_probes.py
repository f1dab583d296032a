"""Timers around blocks, operators and programs. They are in place only while the profiler records."""

from __future__ import annotations

import collections
import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from gluonish._core.engine import execution
from gluonish._core.engine.fused.launch import Fused
from gluonish._core.engine.stepwise import running
from gluonish._core.engine.stepwise.planning import Plan, Step
from gluonish._core.ir.call import Call
from gluonish.gluon import Block

if TYPE_CHECKING:
    from gluonish.profiler._recorder import Recorder


class _Calls(threading.local):
    paths: dict[int, str] | None = None  # of the outermost block being called, and all below it


_calls = _Calls()


def install(recorder: Recorder) -> Callable[[], None]:
    """Put in the probes that the configuration asks for; return what takes them out."""
    probes: list[tuple[Any, str, Callable[..., Any]]] = [
        (Block, "__call__", _block),
        (Fused, "run", _program),
    ]
    if recorder.config.wants("imperative"):
        probes += [(execution, "run_on_host", _operator), (execution, "run_on_xla", _operator)]
        probes.append((running, "steps_of", _steps))
    originals = [(owner, name, vars(owner)[name]) for owner, name, _ in probes]
    for owner, name, probe in probes:
        setattr(owner, name, _wrapped(vars(owner)[name], probe, recorder))

    def remove() -> None:
        for owner, name, original in originals:
            setattr(owner, name, original)

    return remove


def _wrapped(method: Any, probe: Callable[..., Any], recorder: Recorder) -> Callable[..., Any]:
    @functools.wraps(method)
    def probed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder.dump_if_due()
        return probe(recorder, self, functools.partial(method, self, *args, **kwargs))

    return probed


def _block(recorder: Recorder, block: Block, run: Callable[[], Any]) -> Any:
    kind, outer = type(block).__name__, _calls.paths
    if outer is None:
        _calls.paths = {id(x): f"{kind}.{path}" for path, x in block._walk() if path}
    path, start = (outer or {}).get(id(block)), recorder.now()
    try:
        return run()
    finally:
        _calls.paths = outer
        if recorder.config.wants("api"):
            recorder.add_span("block", f"{path} ({kind})" if path else kind, start)


def _operator(recorder: Recorder, call: Call, run: Any) -> Any:
    start = recorder.now()
    try:
        return run()
    finally:
        tier = "NumPy" if run.func.__name__ == "run_on_host" else "XLA"
        recorder.add_span("operator", call.label, start, args={"tier": tier})


def _steps(recorder: Recorder, plan: Plan, run: Callable[[], list[Step]]) -> list[Step]:
    """A plan's steps, timed unless they lead to other probes."""

    def timed(step: Step, *inputs: Any) -> Any:
        start, label = recorder.now(), step.call.label + "_backward" * step.is_pullback
        try:
            return step.run(*inputs)
        finally:
            recorder.add_span("operator", label, start, args={"tier": "NumPy"})

    lone = {call.origin for call in plan.summary.lone_calls}
    return [
        x if x.call.block or x.call.origin in lone else x._replace(run=functools.partial(timed, x))
        for x in run()
    ]


def _program(recorder: Recorder, program: Fused, run: Callable[[], bool]) -> bool:
    start = recorder.now()
    has_passed = run()
    if recorder.config.wants("symbolic"):
        recorder.add_span("program", "fused program", start)
    if recorder.config.wants("memory"):
        used: collections.Counter[str] = collections.Counter()
        for array in jax.live_arrays(program._device.platform):
            for device in array.devices():
                used[f"{device.platform}/{device.id}"] += array.nbytes
        for name, size in used.items():
            recorder.add("C", "memory", f"Memory: {name}", recorder.now(), args={"bytes": size})
    return has_passed
