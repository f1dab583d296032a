"""Devices as users name them, and the physical devices behind the names."""

from __future__ import annotations

import copyreg
import functools
import operator
from typing import Any, ClassVar

from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import thread
from gluonish._core.runtime import backend


class _DefaultDevice:
    """This thread's default device, as an attribute that can be read and assigned."""

    def __get__(self, instance: object, owner: object = None) -> Device:
        return current_device()

    def __set__(self, instance: object, device: Device) -> None:
        thread.state.devices[-1:] = [resolve(device)]


class _DefaultHolder:
    value = _DefaultDevice()


class _DeviceType(type):
    default_ctx = _DefaultDevice()  # only a metaclass sees an assignment to the class


@versioned
class Device(metaclass=_DeviceType):
    """A place where arrays live, such as ``cpu(0)`` or ``gpu(1)``.

    ``with device:`` makes it the default for new arrays. Naming a device never fails; putting an
    array on one that the machine lacks does. ``cpu(1)``, ``cpu(2)`` and so on always exist.
    ``Context.default_ctx`` is this thread's default, and can be assigned.

    Args:
        device_type: ``"cpu"``, ``"gpu"``, ``"tpu"``, ``"cpu_pinned"`` or ``"cpu_shared"``; or a device
            to copy.
        device_id: its number, from 0.

    Examples:
        >>> with mx.Device("cpu", 1):
        ...     print(np.ones(2).device)
        cpu(1)
    """

    devtype2str: ClassVar = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared", 7: "tpu"}
    devstr2type: ClassVar = {name: code for code, name in devtype2str.items()}
    default_ctx = _DefaultDevice()
    _default_ctx = _DefaultHolder()

    def __init__(self, device_type: str | Device, device_id: int = 0) -> None:
        if isinstance(device_type, Device):
            device_id, device_type = device_type.device_id, device_type.device_type
        self.device_type: str = check_choice("device type", device_type, self.devstr2type)
        self.device_id: int = operator.index(device_id)
        if self.device_id < 0:
            raise MXNetValueError("bad device id.", expected="0 or more", got=device_id)

    @property
    def device_typeid(self) -> int:
        """The number that stands for the device type in saved files."""
        return self.devstr2type[self.device_type]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Device)
            and self.device_type == other.device_type
            and self.device_id == other.device_id
        )

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The alias renames this class, and a pickle must open without the alias too.
        if type(self) is Device:
            return _unpickled, (self.device_type, self.device_id)
        return copyreg.__newobj__, (type(self),), vars(self)  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "device_typeid" in state:  # as MXNet pickles it
            self.device_type = self.devtype2str[vars(self).pop("device_typeid")]

    def __enter__(self) -> Device:
        thread.state.devices.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        thread.state.devices.pop()

    def empty_cache(self) -> None:
        """A hint that has no effect here: XLA manages its own memory pool."""


@tagged("gluonish:device")
def _unpickled(device_type: str, device_id: int) -> Device:
    return Device(device_type, device_id)


def cpu(device_id: int = 0) -> Device:
    """A CPU device. Those with different ids behave as separate devices, on any machine.

    Args:
        device_id: its number, from 0.

    Examples:
        >>> npx.cpu(1)
        cpu(1)
    """
    return Device("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Device:
    """A CPU device under the name that MXNet gives to page-locked memory.

    Args:
        device_id: its number, from 0.

    Examples:
        >>> npx.cpu_pinned(1)
        cpu_pinned(1)
    """
    return Device("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Device:
    """One of this process's GPUs.

    Args:
        device_id: its number, from 0.

    Examples:
        >>> npx.gpu(1)
        gpu(1)
    """
    return Device("gpu", device_id)


def tpu(device_id: int = 0) -> Device:
    """One of this process's TPU cores.

    Args:
        device_id: its number, from 0.

    Examples:
        >>> npx.tpu(1)
        tpu(1)
    """
    return Device("tpu", device_id)


def num_gpus() -> int:
    """How many GPUs this process has. If their backend fails to start, this raises the cause.

    Examples:
        >>> device = npx.gpu() if npx.num_gpus() else npx.cpu()
    """
    return len(backend.local_devices("gpu"))


def num_tpus() -> int:
    """How many TPU cores JAX sees in this process.

    Examples:
        >>> device = npx.tpu() if npx.num_tpus() else npx.cpu()
    """
    return len(backend.local_devices("tpu"))


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """The free and total bytes of a GPU's memory pool.

    Args:
        device_id: its number, from 0.

    Examples:
        >>> if npx.num_gpus():
        ...     free, total = npx.gpu_memory_info(0)
    """
    usage = physical(gpu(device_id)).jax_device.memory_stats()
    return usage["bytes_limit"] - usage["bytes_in_use"], usage["bytes_limit"]


CPU = cpu()


def current_device() -> Device:
    """The device of the innermost ``with device:`` scope in this thread, or ``cpu(0)``.

    Examples:
        >>> with mx.cpu(1):
        ...     print(npx.current_device())
        cpu(1)
    """
    devices = thread.state.devices
    return devices[-1] if devices else CPU


def either(device: Any, ctx: Any) -> Any:
    """The one of ``device=`` and its older spelling ``ctx=`` that was given, if any."""
    if device is not None and ctx is not None:
        raise MXNetTypeError("got both device= and ctx=.", fix="pass one; they mean the same")
    return ctx if device is None else device


def resolve(device: Any, ctx: Any = None) -> Device:
    """The device that ``device=`` and ``ctx=`` ask for, by default the current one."""
    device = either(device, ctx)
    if device is None:
        return current_device()
    if not isinstance(device, Device):
        raise MXNetTypeError(
            "not a device.", expected="cpu(), gpu(0) or the like", got=repr(device)
        )
    return device


class Physical:
    """A piece of hardware. Several CPU devices may share one, and with it one program."""

    def __init__(self, platform: str, index: int) -> None:
        self.platform, self.index = platform, index
        # Otherwise NumPy data stays on the host until a program needs it.
        self.uploads_at_once = platform != "cpu"

    @functools.cached_property
    def jax_device(self) -> Any:
        return backend.local_devices(self.platform)[self.index]


_physical = functools.cache(Physical)


def physical(device: Device) -> Physical:
    """The hardware behind ``device``; an error if the machine has none."""
    platform, index = device.device_type, device.device_id
    if platform.startswith("cpu"):
        # Work on cpu(0) may never need XLA, so it must not start the backend.
        return _physical("cpu", index and index % len(backend.local_devices("cpu")))
    found = len(backend.local_devices(platform))
    if index >= found:
        plugin = "jax[cuda13]" if platform == "gpu" else "jax[tpu]"
        raise MXNetError(
            f"there is no device {device}.",
            expected=f"at least {index + 1} {platform.upper()}(s)",
            got=f"{found} visible to JAX",
            fix=f"use {platform}(0) to {platform}({found - 1}); each worker of a job numbers its own from 0"
            if found
            else f'use cpu(), or install the plugin for your hardware: pip install "{plugin}"',
        )
    return _physical(platform, index)
