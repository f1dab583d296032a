"""Writing a block's parameters to a file, and giving it saved ones: all of them or none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from gluonish._arrays import saving
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array, adopt
from gluonish.gluon.parameter._parameter import Devices, Parameter, _device_list


class Loadable(Protocol):
    """The little of a block that loading needs."""

    def _walk(self) -> Iterator[tuple[str, Loadable]]: ...

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None: ...

    def _collect_params_with_prefix(self) -> dict[str, Parameter]: ...


def save(parameters: Mapping[str, Parameter], path: PathLike, deduplicate: bool) -> None:
    """Write parameters under their paths; a shared one under its last alone if ``deduplicate``."""
    if deduplicate:
        last_paths = {parameter: name for name, parameter in parameters.items()}
        parameters = {name: parameter for parameter, name in last_paths.items()}
    arrays = {}
    for name, parameter in parameters.items():
        try:
            arrays[name] = parameter._reduce()
        except MXNetError as error:
            error._where = f"cannot save {name}"
            raise
    saving.save_parameters(path, arrays)


def load(
    block: Loadable,
    saved: Any,
    source: str,
    device: Devices,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Check ``saved`` against the parameters, and only then give each its array."""
    check_choice("dtype_source", dtype_source, ("current", "saved"), MXNetAssertionError)
    if device is not None:
        device = _device_list(device)
    if not isinstance(saved, Mapping) and (not isinstance(saved, list) or saved):
        raise MXNetValueError(f"cannot load {source}: its arrays have no names.")
    arrays = {unprefixed(name): _as_array(x) for name, x in dict(saved).items() if x is not None}
    for path, part in block._walk():
        part._convert_saved(path and f"{path}.", arrays)
    parameters = block._collect_params_with_prefix()
    matched = {name: parameter for name, parameter in parameters.items() if name in arrays}
    served = set(matched.values())  # any one path of a shared parameter will do
    missing = [name for name, parameter in parameters.items() if parameter not in served]
    unfit = [
        f"{name}: {reason}"
        for name, parameter in matched.items()
        if (reason := parameter._mismatch(arrays[name], cast_dtype))
    ]
    problems = {
        "missing (allow_missing=True skips these)": [] if allow_missing else missing,
        "extra (ignore_extra=True skips these)": [] if ignore_extra else [*arrays.keys() - matched],
        "unfit": unfit,
    }
    if any(problems.values()):
        error = MXNetAssertionError if unfit or (missing and not allow_missing) else MXNetValueError
        lists = (_listing(title, sorted(items)) for title, items in problems.items() if items)
        raise error(f"{source} does not match the network, which is unchanged.{''.join(lists)}")
    for name, parameter in matched.items():
        parameter._load_init(arrays[name], device, cast_dtype, dtype_source)


def unprefixed(name: str) -> str:
    return name[4:] if name.startswith(("arg:", "aux:")) else name


def _as_array(data: Any) -> Any:
    if isinstance(data, Array):
        return data
    data = np.asarray(data)
    return adopt(np.array(data, as_dtype(data.dtype)), CPU)


def _listing(title: str, items: list[str]) -> str:
    return "\n    ".join([f"\n  {title}:", *items])
