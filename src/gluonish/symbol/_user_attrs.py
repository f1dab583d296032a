"""A node's user attributes: writing what users give, and reading what inference needs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from gluonish import attribute
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import as_dtype
from gluonish._formats import attributes
from gluonish._formats.array_list import DTYPES, STORAGE_TYPES

# Stored with double underscores, and found with or without them.
HINTS = ("ctx_group", "force_mirroring", "lr_mult", "mirror_stage", "profiler_scope", "wd_mult")


def is_user_attr(key: str) -> bool:
    """Whether a keyword argument is a user attribute of the node, and not one for its operator."""
    return key in HINTS or (key.startswith("__") and key.endswith("__"))


def stored_key(key: str) -> str:
    return f"__{key}__" if key in HINTS else key


def gathered(attr: Mapping[str, Any] | None, **more: Any) -> dict[str, str]:
    """The user attributes of a new node: those of the open ``AttrScope``, then ``attr``, then ``more``."""
    given = [*attribute.current().get(attr).items(), *more.items()]
    return {stored_key(key): as_text(value) for key, value in given if value is not None}


def listed(user_attrs: Mapping[str, str]) -> dict[str, str]:
    """Attributes as users see them, with each hint under both its keys."""
    return {
        **user_attrs,
        **{key: user_attrs[f"__{key}__"] for key in HINTS if f"__{key}__" in user_attrs},
    }


def as_text(value: Any) -> str:
    """An attribute's value as MXNet shows it."""
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    return str(value)


def dtype_flag(dtype: Any) -> int:
    """The number that ``__dtype__`` gives a dtype."""
    return DTYPES.index(as_dtype(dtype))


def dtype_of(user_attrs: Mapping[str, str]) -> np.dtype | None:
    """The dtype that a variable declares."""
    text = user_attrs.get("__dtype__", "-1")
    if text.isdecimal() and len(text) < 3 and int(text) < len(DTYPES):
        return DTYPES[int(text)]
    return None if text == "-1" else as_dtype(text)


def shape_of(user_attrs: Mapping[str, str]) -> tuple[int, ...] | None:
    """The shape that a variable declares, with its marks for unknown sizes."""
    text = user_attrs.get("__shape__", "None")
    if (shape := attributes.parse(text)) is None:
        return None
    sizes = shape if isinstance(shape, tuple) else (shape,)
    if not all(type(size) is int and abs(size) < 2**63 for size in sizes):
        raise MXNetValueError("bad __shape__.", expected="a tuple of integers", got=text[:80])
    return sizes


def storage_flag(stype: str) -> int:
    """The number that ``__storage_type__`` gives a storage type, which is that of array files."""
    return STORAGE_TYPES.index(check_choice("stype", stype, STORAGE_TYPES))


def storage_type_of(user_attrs: Mapping[str, str]) -> str:
    """The storage type that a variable declares."""
    by_flag = {str(flag): stype for flag, stype in enumerate(STORAGE_TYPES)}
    return by_flag.get(user_attrs.get("__storage_type__", ""), "default")
