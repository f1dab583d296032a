"""Learning-rate schedules: functions from the number of updates to a rate."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from gluonish._core.base.docstrings import complete_arguments
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.base.pickling import versioned

__all__ = [
    "CosineScheduler",
    "FactorScheduler",
    "LRScheduler",
    "MultiFactorScheduler",
    "PolyScheduler",
]


def _require(holds: bool, name: str, expected: str, got: object) -> None:
    if not holds:
        raise MXNetValueError(f"bad {name}.", expected=expected, got=repr(got))


_SHARED = """
base_lr: the rate after the warm-up. An optimizer's ``learning_rate`` replaces it.
warmup_steps: how many updates the warm-up lasts.
warmup_begin_lr: the rate that it starts from.
warmup_mode: ``"linear"`` rises to ``base_lr``, and ``"constant"`` stays at the start.
"""


@versioned
class LRScheduler:
    """The base of schedules. A subclass defines ``__call__(num_update)``.

    Examples:
        >>> class Inverse(lr_scheduler.LRScheduler):
        ...     def __call__(self, num_update):
        ...         if num_update < self.warmup_steps:
        ...             return self.get_warmup_lr(num_update)
        ...         return self.base_lr * self.warmup_steps / num_update
        >>> [Inverse(base_lr=1, warmup_steps=2)(update) for update in (1, 2, 4)]
        [0.5, 1.0, 0.5]
    """

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        _require(warmup_steps >= 0, "warmup_steps", "0 or more", warmup_steps)
        _require(
            warmup_begin_lr <= base_lr, "warmup_begin_lr", f"at most {base_lr}", warmup_begin_lr
        )
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps = warmup_steps
        self.warmup_begin_lr = warmup_begin_lr
        self.warmup_mode = check_choice("warmup_mode", warmup_mode, ("linear", "constant"))

    def get_warmup_lr(self, num_update: int) -> float:
        """The rate at an update within the warm-up."""
        if num_update >= self.warmup_steps:
            raise MXNetAssertionError(
                "the warm-up is over.", expected=f"less than {self.warmup_steps}", got=num_update
            )
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        rise = self.warmup_final_lr - self.warmup_begin_lr
        return self.warmup_begin_lr + rise * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        """The rate of update number ``num_update``. An optimizer's first is number 1."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, num_update)")


class FactorScheduler(LRScheduler):
    """Multiplies the rate by ``factor`` after every ``step`` updates, down to ``stop_factor_lr``.

    It lowers ``base_lr`` as it goes, so asking about an earlier update does not raise it again.

    Args:
        step: how many updates each rate lasts.
        factor: at most 1.
        stop_factor_lr: the least rate.

    Examples:
        >>> schedule = lr_scheduler.FactorScheduler(2, factor=0.5, base_lr=1)
        >>> [round(schedule(update), 4) for update in range(1, 6)]
        [1, 1, 0.5, 0.5, 0.25]
    """

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _require(step >= 1, "step", "1 or more", step)
        _require(factor <= 1, "factor", "at most 1", factor)
        self.step, self.factor, self.stop_factor_lr = step, factor, stop_factor_lr
        self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        while self.count + self.step < num_update:
            self.count += self.step
            self.base_lr = max(self.base_lr * self.factor, self.stop_factor_lr)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by ``factor`` after each of the updates listed in ``step``.

    It lowers ``base_lr`` as it goes, so asking about an earlier update does not raise it again.

    Args:
        step: a rising list of updates.
        factor: at most 1.

    Examples:
        >>> schedule = lr_scheduler.MultiFactorScheduler([1, 4], factor=0.5, base_lr=1)
        >>> [round(schedule(update), 4) for update in range(1, 6)]
        [1, 0.5, 0.5, 0.5, 0.25]
    """

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if not hasattr(step, "__len__") or len(step) == 0:
            raise MXNetAssertionError("bad step.", expected="a list of updates", got=repr(step))
        rises = step[0] >= 1 and all(a < b for a, b in itertools.pairwise(step))
        _require(rises, "step", "increasing numbers, from 1 up", step)
        _require(factor <= 1, "factor", "at most 1", factor)
        self.step, self.factor = list(step), factor
        self.cur_step_ind = self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        while self.cur_step_ind < len(self.step) and self.step[self.cur_step_ind] < num_update:
            self.count = self.step[self.cur_step_ind]
            self.cur_step_ind += 1
            self.base_lr *= self.factor
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls from the constructor's ``base_lr`` to ``final_lr``, and then keeps its last rate."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _require(max_update >= 1, "max_update", "1 or more", max_update)
        self.base_lr_orig, self.final_lr = base_lr, final_lr
        self.max_update, self.max_steps = max_update, max_update - warmup_steps

    def _remaining(self, progress: float) -> float:
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        if num_update <= self.max_update:
            progress = (num_update - self.warmup_steps) / self.max_steps if self.max_steps else 1
            fall = self.base_lr_orig - self.final_lr
            self.base_lr = self.final_lr + fall * self._remaining(progress)
        return self.base_lr


class PolyScheduler(_Annealing):
    """Falls to ``final_lr`` at ``max_update``, in proportion to ``(1 - progress) ** pwr``.

    After the warm-up, ``progress`` goes from 0 to 1, and the rate is
    ``final_lr + (base_lr - final_lr) * (1 - progress) ** pwr``.

    Args:
        max_update: the update at which it has fallen all the way.
        pwr: the power.
        final_lr: the rate from then on.

    Examples:
        >>> schedule = lr_scheduler.PolyScheduler(4, base_lr=1)
        >>> [round(schedule(update), 4) for update in range(1, 6)]
        [0.5625, 0.25, 0.0625, 0.0, 0.0]
    """

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _remaining(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """Falls to ``final_lr`` at ``max_update``, along half a period of a cosine.

    After the warm-up, ``progress`` goes from 0 to 1, and the rate is ``final_lr + (base_lr - final_lr)
    * (1 + cos(pi * progress)) / 2``.

    Args:
        max_update: the update at which it has fallen all the way.
        final_lr: the rate from then on.

    Examples:
        >>> schedule = lr_scheduler.CosineScheduler(4, base_lr=1)
        >>> [round(schedule(update), 4) for update in range(1, 6)]
        [0.8536, 0.5, 0.1464, 0.0, 0.0]
    """

    def _remaining(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


complete_arguments(globals(), _SHARED)
