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
    """Removes a hook, through ``detach()`` or at the end of a ``with`` block.

    Args:
        hooks: the block's dict of hooks.
        hook: the function to put into it.

    Examples:
        >>> net = nn.Identity()
        >>> with net.register_forward_hook(lambda block, inputs, output: print(output.shape)):
        ...     y = net(np.ones(3))
        (3,)
        >>> y = net(np.ones(3))
    """

    def __init__(
        self, hooks: dict[int, Any] | None = None, hook: Callable[..., Any] | None = None
    ) -> None:
        self._hooks: dict[int, Any] = {}
        self._key = next(_hook_keys)
        if hooks is not None and hook is not None:
            self.attach(hooks, hook)

    def attach(self, hooks_dict: dict[int, Any], hook: Callable[..., Any]) -> None:
        """Enter ``hook`` in a block's dict of hooks, and remove the one that this handle had."""
        self.detach()
        while self._key in hooks_dict:  # a block from a pickle brings another process's keys
            self._key = next(_hook_keys)
        self._hooks, hooks_dict[self._key] = hooks_dict, hook

    def detach(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)
        _Edits.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
