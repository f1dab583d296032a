"""The threads that share a kernel's parallel loops.

They are the system's threads and never run Python. Each starts on its own run of a loop's turns, and
then takes turns from the others' runs. So a thread that is asleep or has lost its core delays
nothing, and since a turn's result does not depend on who takes it, results repeat. An idle thread
spins briefly, then offers its core to others for a few milliseconds, and then sleeps.
"""

from __future__ import annotations

import ctypes
import functools
import math
import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gluonish._kernels.language.control import SCRATCH_BYTES, Var, loop, while_
from gluonish._kernels.language.module import defining, emit, writing
from gluonish._kernels.language.target import target
from gluonish._kernels.language.values import Bool, Int, Pointer, as_value, call, named, value, when

_MOST_THREADS = 64
_SPINS, _YIELDS = 500, 20_000
# The pool's state is 64-bit words, in groups that are far enough apart to share no cache line.
_GROUP = 16
_LAUNCH_LOCK, _SLEEP_LOCK, _WAKE_UP, _SETTINGS, _JOB, _UNFINISHED, _RUNS = range(
    0, 7 * _GROUP, _GROUP
)
_THREADS, _SCRATCH, _SLEEPERS = range(_SETTINGS, _SETTINGS + 3)
_GENERATION, _BODY, _CLOSURE = range(_JOB, _JOB + 3)
_HUGE_PAGE = 2 << 20
_SCRATCH_STRIDE = SCRATCH_BYTES + _HUGE_PAGE  # the rest is a gap that nothing may touch
STATE_BYTES = 8 * (_RUNS + _MOST_THREADS * _GROUP)


@functools.cache
def threads() -> int:
    """How many threads work on a loop: one for each core that this process is allowed."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1, _MOST_THREADS]
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdigit():
        limits.append(max(int(asked), 1))
    return min(*limits, *quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")))


def quotas(groups: Path, membership: Path) -> list[int]:
    """The limits on cores that a container or a scheduler has set through Linux's control groups."""

    def words(path: Path) -> list[str]:
        return path.read_text().split() if os.access(path, os.R_OK) else []

    own = [Path(line[3:].lstrip("/")) for line in words(membership) if line.startswith("0::")]
    folders = {groups, *(groups / part for path in own for part in (path, *path.parents))}
    limits = [words(folder / "cpu.max") for folder in folders]
    limits.append(words(groups / "cpu/cpu.cfs_quota_us") + words(groups / "cpu/cpu.cfs_period_us"))
    return [math.ceil(int(x[0]) / int(x[1])) for x in limits if len(x) == 2 and x[0].isdigit()]


def start(state: mmap.mmap, worker: int) -> Any:
    """Set up the state and start the threads. The result must be kept for as long as they live."""
    libc, count = ctypes.CDLL(None), threads()
    state[:] = bytes(STATE_BYTES)
    words = (ctypes.c_int64 * (STATE_BYTES // 8)).from_buffer(state)
    for word in (_LAUNCH_LOCK, _SLEEP_LOCK):
        libc.pthread_mutex_init(ctypes.byref(words, 8 * word), None)
    libc.pthread_cond_init(ctypes.byref(words, 8 * _WAKE_UP), None)
    memory = mmap.mmap(-1, count * _SCRATCH_STRIDE + _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    first = -(-ctypes.addressof(ctypes.c_char.from_buffer(memory)) // _HUGE_PAGE) * _HUGE_PAGE
    words[_THREADS], words[_SCRATCH] = count, first
    for i in range(count):
        own = first + i * _SCRATCH_STRIDE
        libc.mprotect(ctypes.c_void_p(own + SCRATCH_BYTES), ctypes.c_size_t(_HUGE_PAGE), 0)
        if advice := getattr(mmap, "MADV_HUGEPAGE", 0):
            libc.madvise(ctypes.c_void_p(own), ctypes.c_size_t(SCRATCH_BYTES), advice)
        if i:  # if the system refuses a thread, the others take its turns
            handle = ctypes.byref(ctypes.c_void_p())
            libc.pthread_create(handle, None, ctypes.c_void_p(worker), ctypes.c_void_p(i))
    return memory


def define() -> None:
    """Write the pool's functions: ``SELF_launch``, ``SELF_parallel`` and ``SELF_worker``.

    The first takes a kernel, its buffers and its numbers. The first number is the position of a
    buffer whose first integer must be nonzero for the kernel to run, or else -1.
    """
    writing.module.declarations["gluonish_pool"] = "@gluonish_pool = external global i64"
    with defining("SELF_launch", ["ptr"] * 3):
        buffers, numbers, is_wanted = Pointer("%1", "ptr"), Pointer("%2", "i64"), Var(True)
        with when(numbers.item() >= 0):
            is_wanted.value = buffers.item(numbers.item()).of("i32").item() != 0
        with when(is_wanted.value):
            call("pthread_mutex_lock", _word(_LAUNCH_LOCK), result="i32")  # callers take turns
            restore = _flush_subnormals()
            call(Pointer("%0"), buffers, numbers)
            restore()
            call("pthread_mutex_unlock", _word(_LAUNCH_LOCK), result="i32")
    with defining("SELF_parallel", ["ptr", "ptr", "i64"]):
        _share(Pointer("%0"), Pointer("%1"), named("%2", "i64"))
    with defining("SELF_worker", ["ptr"], "ptr"):
        _serve(Pointer("%0").address)


def _word(index: Any) -> Pointer:
    return Pointer("@gluonish_pool", "i64") + index


def _read(index: Any) -> Int:
    return value(f"load atomic i64, {_word(index)} seq_cst, align 8", "i64")


def _add(index: Any, amount: Any) -> Int:
    return value(f"atomicrmw add {_word(index)}, {as_value(amount)} seq_cst", "i64")


def _address(index: int) -> Pointer:
    return _word(index).of("ptr").item()


def _share(body: Pointer, closure: Pointer, turns: Int) -> None:
    count = _word(_THREADS).item()
    is_shared = (turns > 1) & (count > 1)
    with when(~is_shared):
        for turn in loop(turns):
            call(body, closure, turn, _address(_SCRATCH))
    with when(is_shared):
        for index, x in ((_BODY, body), (_CLOSURE, closure), (_UNFINISHED, turns)):
            _word(index).put(0, x)
        for i in loop(count):  # a run is one word: its end, above its next turn
            run = (turns * (i + 1) // count) << 32 | turns * i // count
            emit(f"store atomic {run}, {_word(_RUNS + i * _GROUP)} release, align 8")
        _add(_GENERATION, 1)
        with when(_read(_SLEEPERS) > 0):
            call("pthread_mutex_lock", _word(_SLEEP_LOCK), result="i32")
            call("pthread_mutex_unlock", _word(_SLEEP_LOCK), result="i32")
            call("pthread_cond_broadcast", _word(_WAKE_UP), result="i32")
        _take_turns(0)
        _wait(lambda waited: _read(_UNFINISHED) > 0)


def _take_turns(thread: Any) -> None:
    count, taken = _word(_THREADS).item(), Var(0)
    memory = _address(_SCRATCH).of("i8") + thread * _SCRATCH_STRIDE

    def has_turn(run: Int) -> Bool:
        return run & 0xFFFFFFFF < run >> 32

    for i in loop(count):
        index = _RUNS + (thread + i) % count * _GROUP
        with while_(functools.partial(lambda index: has_turn(_read(index)), index)):
            run = _add(index, 1)
            # The loop cannot end while this turn is unfinished, so the job that is read is its own.
            with when(has_turn(run)):
                call(_address(_BODY), _address(_CLOSURE), run & 0xFFFFFFFF, memory)
                taken.value += 1
    with when(taken.value > 0):
        _add(_UNFINISHED, -taken.value)


def _serve(thread: Int) -> None:
    _flush_subnormals()
    seen = Var(0)

    def is_idle() -> Bool:
        return _read(_GENERATION) == seen.value

    with while_(lambda: True):
        _wait(lambda waited: is_idle() & (waited < _SPINS + _YIELDS))
        with when(is_idle()):
            call("pthread_mutex_lock", _word(_SLEEP_LOCK), result="i32")
            _add(_SLEEPERS, 1)
            with while_(is_idle):
                call("pthread_cond_wait", _word(_WAKE_UP), _word(_SLEEP_LOCK), result="i32")
            _add(_SLEEPERS, -1)
            call("pthread_mutex_unlock", _word(_SLEEP_LOCK), result="i32")
        seen.value = _read(_GENERATION)
        _take_turns(thread)


def _wait(goes_on: Callable[[Int], Bool]) -> None:
    waited = Var(0)
    with while_(lambda: goes_on(waited.value)):
        if target().is_x86:
            call("llvm.x86.sse2.pause")
        else:
            call("llvm.aarch64.isb", as_value(15, "i32"))
        with when(waited.value >= _SPINS):
            call("sched_yield", result="i32")
        waited.value += 1


def _flush_subnormals() -> Callable[[], None]:
    """Treat them as 0 on this thread, as XLA does. The result writes the code that undoes that."""
    if not target().is_x86:
        before = call("llvm.aarch64.get.fpcr", result="i64")
        call("llvm.aarch64.set.fpcr", before | 1 << 24)
        return lambda: call("llvm.aarch64.set.fpcr", before)
    modes = Pointer(writing.function.assign("alloca i32, i32 2", first=True), "i32")
    call("llvm.x86.sse.stmxcsr", modes)
    modes.put(1, modes.item() | 0x8040)
    call("llvm.x86.sse.ldmxcsr", modes + 1)
    return lambda: call("llvm.x86.sse.ldmxcsr", modes)
