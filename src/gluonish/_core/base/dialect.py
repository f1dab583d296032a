"""Which MXNet to imitate where 1.9 and 2.0 disagree, and the ``set_np`` flags."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from gluonish._core.base.errors import check_choice
from gluonish._core.base.state import thread

DIALECTS = ("1.9", "2.0")
F = TypeVar("F", bound=Callable[..., Any])


class NpSemantics(NamedTuple):
    """The flags of ``npx.set_np``."""

    shape: bool  # 0-d and empty arrays exist
    array: bool  # Gluon hands out ``np`` arrays, not ``nd`` ones
    dtype: bool  # the default float is float64


_dialect = "2.0"
_chosen = False
_np_semantics = NpSemantics(shape=True, array=True, dtype=False)


def set_dialect(dialect: str) -> None:
    """Follow MXNet ``"1.9"`` or ``"2.0"`` wherever the same call means different things.

    This also puts the ``npx.set_np`` flags as that version has them at start-up. The default is
    ``"2.0"``, or the value of the environment variable ``GLUONISH_DIALECT``.
    """
    global _dialect, _chosen
    _dialect, _chosen = check_choice("dialect", dialect, DIALECTS), True
    modern = dialect == "2.0"
    set_np_semantics(NpSemantics(shape=modern, array=modern, dtype=False))


def get_dialect() -> str:
    """The dialect in force: ``"1.9"`` or ``"2.0"``."""
    return _dialect


def mxnet_version() -> str:
    """The version number that libraries check, for the dialect in force."""
    return "1.9.1+gluonish" if _dialect == "1.9" else "2.0.0+gluonish"


def is_legacy() -> bool:
    """Whether the dialect is 1.9."""
    return _dialect == "1.9"


def is_chosen() -> bool:
    """Whether the user picked the dialect, as opposed to getting the default."""
    return _chosen


def legacy_order(*names: str) -> Callable[[F], F]:
    """Make a method take its positional arguments in this order in the 1.9 dialect."""

    def decorate(method: F) -> F:
        @functools.wraps(method)
        def reordered(self: Any, *args: Any, **kwargs: Any) -> Any:
            if is_legacy() and len(args) <= len(names):
                return method(self, **dict(zip(names, args, strict=False)), **kwargs)
            return method(self, *args, **kwargs)

        return cast("F", reordered)

    return decorate


def np_semantics() -> NpSemantics:
    """The ``set_np`` flags in force in this thread."""
    return thread.state.np_semantics or _np_semantics


def set_np_semantics(flags: NpSemantics) -> None:
    """Set the flags until the end of this thread's open scope, or else for the process."""
    global _np_semantics
    if thread.state.np_semantics is None:
        _np_semantics = flags
    else:
        thread.state.np_semantics = flags


_FLOAT32, _FLOAT64 = np.dtype("float32"), np.dtype("float64")


def default_float() -> np.dtype:
    """The dtype of an ``np`` array made without one."""
    return _FLOAT64 if np_semantics().dtype else _FLOAT32


if _from_environment := os.environ.get("GLUONISH_DIALECT", "").strip():
    set_dialect(check_choice("GLUONISH_DIALECT", _from_environment, DIALECTS))
