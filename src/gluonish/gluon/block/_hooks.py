"""Attaching and removing the functions that run around a block's ``forward``."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, Self

from gluonish._core.base.pickling import versioned
from gluonish.gluon.parameter._parameter import _Edits

_hook_keys = itertools.count()


@versioned
class HookHandle:
    """Removes a hook, through ``detach()`` or at the end of a ``with`` block."""

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self._key = hooks, next(_hook_keys)
        while self._key in hooks:  # a block from a pickle brings another process's keys
            self._key = next(_hook_keys)
        hooks[self._key] = hook
        _Edits.count += 1

    def detach(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)
        _Edits.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
