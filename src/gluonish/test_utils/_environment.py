"""The surroundings of a test: its device, its environment variables and its attempts."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError
from gluonish._core.runtime.device import Device, current_device, num_gpus
from gluonish.util import getenv, setenv, use_np

__all__ = [
    "default_context",
    "default_device",
    "discard_stderr",
    "environment",
    "get_im2rec_path",
    "has_tvm_ops",
    "is_aarch64_run",
    "is_cd_run",
    "is_op_runnable",
    "list_gpus",
    "retry",
    "set_default_context",
    "set_default_device",
    "use_np",
]


def default_device() -> Device:
    """The device that new arrays go to."""
    return current_device()


def set_default_device(device: Device) -> None:
    """Make ``device`` this thread's default, until the end of any open ``with device:`` block."""
    Device.default_ctx = device


def default_context() -> Device:
    """The 1.x name of ``default_device``."""
    return default_device()


def set_default_context(ctx: Device) -> None:
    """The 1.x name of ``set_default_device``."""
    set_default_device(ctx)


def list_gpus() -> range:
    """The ids of this process's GPUs."""
    return range(num_gpus())


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """A ``with`` block under ``(name, value)``, or a dict of them. None unsets a variable."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise MXNetTypeError("expected a name and a value, or one dict.", got=args)
    wanted = dict([args] if len(args) == 2 else args[0])
    before = {name: getenv(name) for name in wanted}
    try:
        for name, value in wanted.items():
            setenv(name, value)
        yield
    finally:
        for name, value in before.items():
            setenv(name, value)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """A decorator that lets a test of random results fail its assertions ``n - 1`` times."""
    if n < 1:
        raise MXNetAssertionError("bad number of attempts.", expected="1 or more", got=n)

    def decorate(test: Callable[..., Any]) -> Callable[..., None]:
        @functools.wraps(test)
        def retried(*args: Any, **kwargs: Any) -> None:
            for _ in range(n - 1):
                with contextlib.suppress(AssertionError):
                    test(*args, **kwargs)
                    return
            test(*args, **kwargs)

        return retried

    return decorate


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """A ``with`` block in which nothing reaches the standard error stream, not even from C."""
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            with contextlib.redirect_stderr(nowhere):
                yield
        finally:
            os.dup2(original.fileno(), 2)


def is_cd_run() -> bool:
    """Whether the variable ``CD_JOB`` marks this as a run of continuous delivery."""
    return getenv("CD_JOB") == "1"


def is_aarch64_run() -> bool:
    """Whether the processor is a 64-bit ARM."""
    return platform.machine() == "aarch64"


def has_tvm_ops() -> bool:
    """False, since XLA compiles every operator."""
    return False


def is_op_runnable() -> bool:
    """True: every operator runs on every device. In MXNet some needed TVM."""
    return True


def get_im2rec_path(home_env: str = "MXNET_HOME") -> str:
    """A script that does ``gluonish im2rec``, unless the folder in ``home_env`` has ``tools/im2rec.py``."""
    theirs = Path(getenv(home_env) or os.devnull, "tools", "im2rec.py")
    return str(theirs if theirs.is_file() else Path(__file__).with_name("_im2rec.py"))
