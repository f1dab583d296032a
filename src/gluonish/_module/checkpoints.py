"""Checkpoints as MXNet's symbolic API wrote them: ``prefix-symbol.json`` and ``prefix-0007.params``."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any

from gluonish import symbol as sym
from gluonish._arrays import saving
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.tracing.array import default_kind

Arrays = dict[str, Any]


def numbered(prefix: PathLike, epoch: int, suffix: str = "params") -> str:
    """The file of an epoch."""
    return f"{os.fspath(prefix)}-{epoch:04d}.{suffix}"


def save_tagged(path: PathLike, arguments: Mapping[str, Any], states: Mapping[str, Any]) -> None:
    """Write parameters under names that start with ``arg:`` or ``aux:``."""
    tagged = {f"arg:{name}": x for name, x in arguments.items()}
    saving.save_parameters(path, tagged | {f"aux:{name}": x for name, x in states.items()})


def load_tagged(path: PathLike) -> tuple[Arrays, Arrays]:
    """The arguments and the auxiliary states that ``save_tagged`` wrote."""
    saved = saving.load(path, default_kind()) or {}
    if not isinstance(saved, dict) or not all(k.startswith(("arg:", "aux:")) for k in saved):
        raise MXNetValueError(
            f"{os.fspath(path)} is not a checkpoint's parameter file.",
            expected="names that start with arg: or aux:",
            fix="read a file of save_parameters with the network's load_parameters",
        )
    arguments = {name[4:]: x for name, x in saved.items() if name.startswith("arg:")}
    return arguments, {name[4:]: x for name, x in saved.items() if name.startswith("aux:")}


def save_checkpoint(
    prefix: PathLike,
    epoch: int,
    symbol: sym.Symbol | None,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    remove_amp_cast: bool = True,
) -> None:
    """Write the parameters of an epoch and, unless it is None, the Symbol."""
    if symbol is not None:
        symbol.save(f"{os.fspath(prefix)}-symbol.json", remove_amp_cast)
    save_tagged(numbered(prefix, epoch), arg_params, aux_params)
    logging.getLogger().info('Saved checkpoint to "%s"', numbered(prefix, epoch))


def load_params(prefix: PathLike, epoch: int) -> tuple[Arrays, Arrays]:
    """The arguments and the auxiliary states of an epoch, by name."""
    return load_tagged(numbered(prefix, epoch))


def load_checkpoint(prefix: PathLike, epoch: int) -> tuple[sym.Symbol, Arrays, Arrays]:
    """The Symbol, with the arguments and the auxiliary states of an epoch."""
    return sym.load(f"{os.fspath(prefix)}-symbol.json"), *load_params(prefix, epoch)
