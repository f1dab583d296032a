"""Print versions, devices, CPU kernels and the cache, and say why a GPU or TPU is not seen."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import jax
import numpy

import gluonish
from gluonish._core.base import tuning
from gluonish._core.engine import executables
from gluonish._core.runtime import backend
from gluonish._kernels.language import target
from gluonish._kernels.products.matrices import matmul
from gluonish._kernels.runtime import jit, obstacle, threads

_REQUIRED = ("jax", "jaxlib", "numpy", "scipy", "optax", "llvmlite")
_PLUGINS = ("jax-cuda12-plugin", "jax-cuda13-plugin", "libtpu")
_SETTINGS = ("GLUONISH_", "MXNET_", "JAX_", "XLA_", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH")
_OLDEST_DRIVER = {13: 580, 12: 525}  # by CUDA version
_SECONDS_FOR_DRIVER = 20


@dataclass(frozen=True)
class Machine:
    """What decides whether JAX finds an accelerator."""

    system: str
    environment: Mapping[str, str]
    versions: Mapping[str, str]  # of the installed packages
    driver: int | None  # the major version of NVIDIA's driver, if it has a GPU
    driver_error: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The exit status is 1 if a backend cannot start, or a device or a kernel cannot compute."
    )


def run(arguments: argparse.Namespace) -> int:
    versions = {name: found for name in (*_REQUIRED, *_PLUGINS) if (found := _version(name))}
    machine = Machine(platform.system(), dict(os.environ), versions, *_ask_driver())
    print(f"gluonish {gluonish.__version__} in {Path(gluonish.__file__).parent}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    _section("Extras", list(_extras()))
    settings = sorted(machine.environment.items())
    _section(
        "Settings", [f"{name}={value}" for name, value in settings if name.startswith(_SETTINGS)]
    )

    # Looking must not take most of a GPU's memory from a job that is running there.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    devices: dict[str, str | None] = {}
    absent: dict[str, str] = {}
    failed: dict[str, list[str]] = {}
    for kind in ("cpu", "gpu", "tpu"):
        try:
            if cause := backend.failure(kind):
                failed[kind] = [f"Its backend fails to start: {cause}"]
            found = jax.local_devices(backend=kind)
        except Exception as error:  # a backend that fails to start may raise anything
            absent[kind] = _first_line(error)
        else:
            devices |= {f"{kind}({i}): {d.device_kind}": _fault(d) for i, d in enumerate(found)}
    _section("Devices", [f"{name}, {fault or 'works'}" for name, fault in devices.items()])
    kernels, kernels_fail = _kernels()
    _section("CPU kernels", [kernels])
    caches = {"programs": executables.cache, "kernels": jit.cache}
    _section("Cache", [f"{name}: {cache.describe()}" for name, cache in caches.items()])
    if "cpu" in absent:
        _section("No CPU", [f"JAX says: {absent['cpu']}"])
    for kind, causes in (("gpu", why_no_gpu), ("tpu", why_no_tpu)):
        if kind in absent:
            known = [*failed.get(kind, []), *causes(machine)]
            _section(f"No {kind.upper()}", known or [f"JAX says: {absent[kind]}"])
    return int("cpu" in absent or any(failed) or any(devices.values()) or kernels_fail)


def why_no_gpu(machine: Machine) -> Iterator[str]:
    """Each cause that can be told from outside JAX, with its cure."""
    if machine.system != "Linux":
        cure = " Use WSL 2." if machine.system == "Windows" else ""
        yield f"JAX's CUDA plugin exists only for Linux.{cure}"
        return
    yield from _excluded(machine, "cuda", "gpu")
    visible = machine.environment.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and not re.match(r"\s*(\d|GPU-|MIG-)", visible):
        yield f"CUDA_VISIBLE_DEVICES={visible} hides every GPU. Unset it."
    if machine.driver is None:
        yield machine.driver_error or (
            "There is no nvidia-smi, so this machine has no NVIDIA GPU or no driver for it. "
            "A container must be started with access to the GPUs."
        )
        return
    usable = [cuda for cuda, oldest in _OLDEST_DRIVER.items() if machine.driver >= oldest]
    plugins = {c: v for c in _OLDEST_DRIVER if (v := machine.versions.get(f"jax-cuda{c}-plugin"))}
    if not usable:
        yield f"NVIDIA's driver {machine.driver} is too old. Install {_OLDEST_DRIVER[12]} or newer."
        return
    install = _install(f"cuda{usable[0]}")
    if not plugins:
        yield f"The driver sees a GPU, but JAX's CUDA plugin is not installed. {install}"
    elif len(plugins) > 1:
        yield "The plugins for CUDA 12 and 13 are both installed. Uninstall one."
    for cuda, version in plugins.items():
        if cuda not in usable:
            yield (
                f"CUDA {cuda} needs driver {_OLDEST_DRIVER[cuda]}, and this is {machine.driver}. "
                f"Update the driver, or uninstall jax-cuda{cuda}-plugin and jax-cuda{cuda}-pjrt. {install}"
            )
        elif version != machine.versions.get("jaxlib"):
            yield f"The CUDA plugin's version, {version}, is not jaxlib's. {_install(f'cuda{cuda}')}"


def why_no_tpu(machine: Machine) -> Iterator[str]:
    yield from _excluded(machine, "tpu")
    if "libtpu" not in machine.versions:
        yield f"libtpu is not installed. It is only of use on a Cloud TPU machine. {_install('tpu')}"


def _excluded(machine: Machine, *names: str) -> Iterator[str]:
    chosen = machine.environment.get("JAX_PLATFORMS", "")
    if chosen and set(chosen.split(",")).isdisjoint(names):
        yield f"JAX_PLATFORMS={chosen} leaves out {names[0]}. Add it, or unset the variable."


def _install(extra: str) -> str:
    return f'Run: pip install -U "jax[{extra}]"'


def _ask_driver() -> tuple[int | None, str | None]:
    """The major version of NVIDIA's driver, or else what went wrong; neither if there is none."""
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_SECONDS_FOR_DRIVER
        )
    except FileNotFoundError:
        return None, None
    except (OSError, subprocess.TimeoutExpired) as error:
        return None, f"nvidia-smi fails: {error}"
    if answer.returncode == 0 and (major := re.match(r"\d+", answer.stdout)):
        return int(major[0]), None
    return None, f"nvidia-smi fails: {_first_line(answer.stdout + answer.stderr)}"


def _fault(device: jax.Device) -> str | None:
    """What goes wrong when the device compiles and runs a matrix product, if anything."""

    def multiply() -> jax.Array:
        ones = jax.device_put(numpy.ones((4, 4), "float32"), device)
        return ones @ ones

    return _fault_of(multiply, 4)


def _fault_of(multiply: Callable[[], object], expected: int) -> str | None:
    try:
        result = numpy.asarray(multiply())
    except Exception as error:
        return f"FAILS: {_first_line(error)}"
    return None if (result == expected).all() else "FAILS: a matrix product is wrong"


def _kernels() -> tuple[str, bool]:
    """What they are compiled for or why there are none, and whether one fails."""
    if cause := obstacle() if tuning.is_tuned() else "GLUONISH_TUNED turns them off":
        return f"Not used: {cause}. XLA's plain operators serve, which are slower.", False
    ones = numpy.ones((40, 40), "float32")
    fault = _fault_of(lambda: matmul(ones, ones), 40)
    machine = f"{target().cpu}, {target().lanes} floats a vector, {threads()} threads"
    return f"{machine}, {fault or 'works'}", fault is not None


def _extras() -> Iterator[str]:
    """The packages of each optional feature, as gluonish's own metadata lists them."""
    try:
        requirements = metadata.requires("gluonish") or []
    except metadata.PackageNotFoundError:
        return
    packages: dict[str, list[str]] = {}
    for requirement in requirements:
        if match := re.match(r"([\w.-]+).*extra == ['\"]([\w-]+)", requirement):
            packages.setdefault(match[2], []).append(match[1])
    for extra, names in packages.items():
        if extra not in ("all", "dev", "docs") and "jax" not in names:
            states = (f"{name} {_version(name) or 'is not installed'}" for name in names)
            yield f"{extra}: {', '.join(states)}"


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0] or repr(message)


def _section(title: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{title}", *lines, sep="\n  ")
