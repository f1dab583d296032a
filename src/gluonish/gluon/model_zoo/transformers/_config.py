"""Reading the settings of ``config.json``, and refusing those that no model here implements."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from gluonish._core.base.errors import MXNetValueError, UnsupportedError

_ACTIVATIONS = {"gelu": "gelu", "relu": "relu", "silu": "silu", "swish": "silu", "tanh": "tanh"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu_tanh")
_MOST = {"layers": 1024, "size": 1 << 24}  # so that a small file cannot ask for endless work


class Settings:
    """A table of settings. A key that is missing or null has the default that it is asked for with."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.table = table

    def _checked(self, key: str, default: Any, fits: Any, expected: str) -> Any:
        if (value := self.table.get(key)) is None and (value := default) is ...:
            raise MXNetValueError(f"config.json lacks {key}.")
        if value is not None and not fits(value):
            raise MXNetValueError(f"bad {key} in config.json.", expected=expected, got=repr(value))
        return value

    def count(self, key: str, default: Any = ..., least: int = 1) -> Any:
        most = _MOST["layers" if "layer" in key else "size"]
        fits = lambda x: type(x) is int and least <= x <= most  # noqa: E731
        return self._checked(key, default, fits, f"an integer from {least} to {most}")

    def number(self, key: str, default: Any = ...) -> Any:
        fits = lambda x: type(x) in (int, float) and 0 <= x < math.inf  # noqa: E731
        return self._checked(key, default, fits, "a number, 0 or more")

    def flag(self, key: str, default: bool) -> bool:
        return self._checked(key, default, lambda x: type(x) is bool, "true or false")

    def part(self, key: str) -> Settings:
        return Settings(self._checked(key, {}, lambda x: type(x) is dict, "a table"))

    def choice(self, key: str, default: Any, *others: Any) -> Any:
        """A setting that is implemented only for these values."""
        value = default if self.table.get(key) is None else self.table[key]
        if value not in (choices := (default, *others)):
            raise UnsupportedError(
                f"the setting {key} of config.json is not implemented for this value.",
                expected=" or ".join(map(repr, choices)),
                got=repr(value)[:200],
            )
        return value

    def activation(self, key: str, default: str) -> str:
        """Its name for ``FeedForward``."""
        return _ACTIVATIONS[self.choice(key, default, *_ACTIVATIONS.keys() - {default})]

    @property
    def labels(self) -> int:
        return len(self.part("id2label").table) or self.count("num_labels", 2)
