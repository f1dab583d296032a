"""Reading what JAX's profiler wrote, with each of XLA's kernels named after its block.

A kernel's event has only the name of an HLO instruction. The instruction's ``op_name``, which holds
our ``named_scope``s, is in the same file, but JAX's reader does not give it out; so that much of
the protocol buffer is read here.
"""

from __future__ import annotations

import re
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import jax

from gluonish.profiler._tables import TraceEvent

# Field numbers, from the outer message inward.
_PLANES, _PLANE_NAME = 1, 2
_PROGRAMS, _PROGRAM_NAME = (4, 2), 2  # XPlane.event_metadata, its map's values
_INSTRUCTIONS = (5, 6, 1, 3, 2)  # stats, bytes_value, hlo_module, computations, instructions
_INSTRUCTION_NAME, _OP_NAME = 1, (7, 2)

_NOISE = ("ThreadpoolListener::", "end: ")
_TRANSFORM = re.compile(r"\b(?:jvp|transpose|vmap)\(")
_JIT = re.compile(r"\bp?jit\([^()]*\)/?")


def read(data: bytes, origin: int, kernels: bool, runtime: bool) -> list[TraceEvent]:
    """The ``kernels`` and the ``runtime``'s other work as Chrome events, timed from ``origin``."""
    # JAX's reader warns as it makes its iterators, and aborts the process if warnings are errors.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return _events(data, origin, kernels, runtime)


def _events(data: bytes, origin: int, kernels: bool, runtime: bool) -> list[TraceEvent]:
    planes = list(jax.profiler.ProfileData.from_serialized_xspace(data).planes)
    facts = {name: value for plane in planes for name, value in plane.stats}
    offset = int(facts.get("profile_start_time", origin)) - origin
    scopes = _scopes(memoryview(data)) if kernels else {}
    events: list[TraceEvent] = []
    for plane in planes:
        for line in plane.lines:
            place = {"pid": track_id(plane.name), "tid": track_id(line.name)}
            before = len(events)
            for event in line.events:
                if event.name.startswith(_NOISE):
                    continue
                stats = dict(event.stats)
                if not (kernels if "hlo_op" in stats else runtime):
                    continue
                span = {"ts": (offset + event.start_ns) / 1000, "dur": event.duration_ns / 1000}
                events.append({"ph": "X", **place, **span, **_named(event.name, stats, scopes)})
            if len(events) > before:
                events.append(name_event(place["pid"], None, f"XLA {plane.name}"))
                events.append(name_event(place["pid"], place["tid"], line.name))
    return events


def name_event(process: int, thread: int | None, name: str) -> TraceEvent:
    """The event that gives a process or a thread its name in the viewer."""
    kind = "process_name" if thread is None else "thread_name"
    return {"ph": "M", "name": kind, "pid": process, "tid": thread or 0, "args": {"name": name}}


def track_id(name: str) -> int:
    """A number for the process or the thread of this name."""
    return zlib.crc32(name.encode()) >> 1


def _named(name: str, stats: dict[str, Any], scopes: dict[tuple[str, str], str]) -> TraceEvent:
    if name == "backend_compile_and_load":
        return {"cat": "program", "name": "compilation"}
    if "hlo_op" not in stats:
        return {"cat": "runtime", "name": name}
    program = f"{stats.get('hlo_module')}({stats.get('program_id')})"
    scope = scopes.get((program, stats["hlo_op"]), "")
    title = _title(scope) or re.sub(r"[.\d]+$", "", name)
    return {"cat": "kernel", "name": title, "args": {"kernel": name, "scope": scope}}


def _title(scope: str) -> str:
    """``body.0/dot_general (backward)`` from ``jit(step)/transpose(jvp(body.0))/dot_general``."""
    plain = _TRANSFORM.sub("", _JIT.sub("", scope)).replace(")", "")
    title = "/".join(dict.fromkeys(filter(None, plain.split("/"))))
    return f"{title} (backward)" if title and "transpose(" in scope else title


def _scopes(space: memoryview) -> dict[tuple[str, str], str]:
    """The ``op_name`` of each instruction, by its program's name and its own."""
    return {
        (program_name, _text(instruction, _INSTRUCTION_NAME)): _text(instruction, *_OP_NAME)
        for plane in _fields(space, _PLANES)
        if _text(plane, _PLANE_NAME) == "/host:metadata"
        for program in _fields(plane, *_PROGRAMS)
        for program_name in [_text(program, _PROGRAM_NAME)]
        for instruction in _fields(program, *_INSTRUCTIONS)
    }


def _text(message: memoryview, *path: int) -> str:
    return str(next(_fields(message, *path), b""), "utf-8", "replace")


def _fields(message: memoryview, wanted: int, *deeper: int) -> Iterator[memoryview]:
    """The strings or messages at a path of field numbers."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 == 0:
            _, at = _varint(message, at)
        elif key & 7 == 2:
            size, at = _varint(message, at)
            if key >> 3 == wanted:
                field = message[at : at + size]
                yield from _fields(field, *deeper) if deeper else [field]
            at += size
        else:
            at += 8 if key & 7 == 1 else 4


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] & 0x80:
        value |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | message[at] << shift, at + 1
