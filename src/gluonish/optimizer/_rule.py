"""How a built-in optimizer describes itself: a pure rule, its numbers, and its initial state.

``_builtin`` applies such a description in place, and ``_to_optax`` makes a transformation of it.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, ClassVar

from gluonish._ops.updates.rules import Rule
from gluonish.optimizer.optimizer import Index, Optimizer

Columns = dict[str, list[Any]]  # numbers by name, with one for each parameter


class StateInit(enum.Enum):
    """What one array of a state holds at first."""

    ZEROS = enum.auto()
    ZERO_PER_ROW = enum.auto()
    WEIGHT = enum.auto()

    def shape(self, weight: Any) -> tuple[int, ...]:
        return (*weight.shape[:1], 1) if self is StateInit.ZERO_PER_ROW else weight.shape


class RuleOptimizer(Optimizer):
    """An optimizer whose arithmetic is a pure rule for one parameter."""

    _settings: ClassVar[tuple[str, ...]] = ()  # attributes that the rule reads, unless None
    _counts_late: ClassVar[bool] = False  # whether the rate is looked up before the count moves
    _has_sparse_state: ClassVar[bool] = False  # for a row-sparse weight; lazy_update overrides it

    def _rule(self, fused: bool) -> tuple[Rule, dict[str, Any]]:
        """The rule, and its static arguments."""
        raise NotImplementedError

    def _state(self) -> Any:
        """A parameter's state, with a ``StateInit`` in place of each array."""
        return None

    def _is_lazy(self, weight: Any) -> bool:
        """Whether a row-sparse gradient leaves this weight's other rows alone."""
        return getattr(self, "lazy_update", False)

    def _columns(self, indices: Sequence[Index], counts: Sequence[Any], rate: Any) -> Columns:
        """The rule's numbers that depend on the parameter or its count, besides lr and wd."""
        return {}

    def _shared(self) -> dict[str, Any]:
        """The rule's numbers that are the same for all parameters."""
        numbers = {"rescale_grad": self.rescale_grad}
        if self.clip_gradient is not None and self.clip_gradient > 0:
            numbers["clip_gradient"] = self.clip_gradient
        for name in self._settings:
            if (value := getattr(self, name)) is not None:
                numbers[name] = value
        return numbers
