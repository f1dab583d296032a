"""Dynamic loss scaling, kept on the device so that a step stays one program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.updating import on_each_device, scale_all
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import CPU, Device
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.updates import scaling
from gluonish.ndarray.ndarray import NDArray
from gluonish.optimizer._protocol import LossScale

_LIMITS = (2.0**-24, 2.0**24)


@versioned
class LossScaler:
    """The factor that keeps small float16 gradients from vanishing.

    It starts at ``init_scale``, halves after each step that overflows, and doubles after
    ``scale_window`` steps in a row that do not, up to ``2**24``.
    """

    def __init__(self, init_scale: float = 2.0**16, scale_window: int = 2000) -> None:
        if not _LIMITS[0] <= init_scale <= _LIMITS[1] or scale_window < 1:
            raise MXNetValueError(
                "bad loss scaling.",
                expected="init_scale from 2**-24 to 2**24, and scale_window from 1 up",
                got=f"{init_scale} and {scale_window}",
            )
        self._factor = adopt(np.array(init_scale, np.float32), CPU, NDArray)
        self._streak = adopt(np.zeros((), np.int32), CPU, NDArray)
        self._window = int(scale_window)
        self._is_applied = False  # whether the gradients now carry the factor

    @property
    def loss_scale(self) -> float:
        """The factor now. Reading it waits for the last step."""
        return self._factor._host().item()

    def has_overflow(self, params: Iterable[Any]) -> bool:
        """Whether a gradient of these Parameters is not finite. The factor moves as after a step.

        This is for loops that update by hand: a Trainer under ``init_trainer`` asks for itself.
        """
        grads = [x for p in params if p.grad_req != "null" for x in p.list_grad()]
        self._unscale(grads)  # a later step would divide by the factor that has moved
        return bool(grads) and not self._judge(grads).is_finite._host().item()

    # MXNet's names for the same state, by which programs save and restore it.
    @property
    def _loss_scale(self) -> float:
        return self.loss_scale

    @_loss_scale.setter
    def _loss_scale(self, factor: float) -> None:
        self._factor = adopt(np.array(factor, np.float32), self._factor.device, NDArray)

    _next_loss_scale = _loss_scale

    @property
    def _unskipped(self) -> int:
        return self._streak._host().item()

    @_unskipped.setter
    def _unskipped(self, steps: int) -> None:
        self._streak = adopt(np.array(steps, np.int32), self._streak.device, NDArray)

    @property
    def _scale_seq_len(self) -> int:
        return self._window

    @_scale_seq_len.setter
    def _scale_seq_len(self, steps: int) -> None:
        self._window = int(steps)

    def _move_to(self, device: Device) -> None:
        with scope(recording=False):
            self._factor, self._streak = (x.to_device(device) for x in (self._factor, self._streak))

    def _scaled(self, loss: Any) -> Any:
        self._is_applied = True
        self._move_to(loss.device)
        return invoke(scaling.scale_loss, loss, self._factor)

    def _unscale(self, grads: Sequence[Any]) -> None:
        if self._is_applied:
            with scope(recording=False):
                scale_all(grads, self._factor, divide=True)
        self._is_applied = False

    def _judge(self, grads: Sequence[Any]) -> LossScale:
        """What a step needs to know of these gradients. The factor moves on."""
        self._move_to(grads[0].device)
        factor, is_finite = invoke(
            scaling.adjust_loss_scale,
            self._factor,
            self._streak,
            *on_each_device(scaling.all_finite, grads),
            window=self._window,
            limits=_LIMITS,
            is_applied=self._is_applied,
        )
        self._is_applied = False
        return LossScale(factor, is_finite)
