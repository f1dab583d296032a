"""Batch normalization across the devices of a data-parallel loop."""

from __future__ import annotations

import uuid
from typing import Any

from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.base.jax_internals import distributed_state
from gluonish._core.base.state import thread
from gluonish.gluon._operands import classic, has_array
from gluonish.gluon.nn._common import building, check_counts
from gluonish.gluon.nn._normalization import BatchNorm
from gluonish.ndarray.contrib import _layers as contrib


class SyncBatchNorm(BatchNorm):
    """``BatchNorm`` over axis 1, by the statistics of a batch that is split between devices.

    In training, no device's result can be read until every device's forward pass has been called,
    and likewise no gradient.

    Args:
        num_devices: how many devices pool their statistics; by default, all that the layer is on.

    Shape:
        ``(batch, channels, ...)``, which the result keeps. Each parameter is ``(channels,)``.

    Examples:
        >>> devices = [mx.cpu(0), mx.cpu(1)]
        >>> layer = nn.SyncBatchNorm()
        >>> layer.initialize(device=devices)
        >>> with autograd.record():
        ...     ys = [layer(x) for x in gluon.utils.split_and_load(np.array([[1], [3]]), devices)]
        >>> print(ys[0].item(), ys[1].item())
        -0.9999949932098389 0.9999949932098389
    """

    _pools_all = False

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            1,
            momentum,
            epsilon,
            center,
            scale,
            use_global_stats,
            beta_initializer,
            gamma_initializer,
            running_mean_initializer,
            running_variance_initializer,
            in_channels,
            **kwargs,
        )
        if num_devices is not None:
            with building(self):
                check_counts(num_devices=num_devices)
        self._pools_all = num_devices is None
        del self._kwargs["axis"]
        self._kwargs.update(ndev=num_devices or 1, key=uuid.uuid4())

    def forward(self, x: Any) -> Any:
        inputs = self._inputs(x)
        return contrib.SyncBatchNorm(*inputs, **{**self._kwargs, "ndev": self._device_count()})

    @classic
    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        options = {**self._kwargs, "key": self._prefix, "name": "fwd"}
        if has_array(x):
            options["ndev"] = self._device_count()
        return F.contrib.SyncBatchNorm(x, gamma, beta, running_mean, running_var, **options)

    def _device_count(self) -> int:
        """How many calls make up one batch."""
        state, copies = thread.state, len(self.gamma.list_device())
        wanted = copies if self._pools_all else self._kwargs["ndev"]
        if not state.training or self._kwargs["use_global_stats"]:
            return wanted
        reach = state.mesh.size if state.mesh else copies
        if state.mesh and state.mesh.spans_workers:
            return wanted
        if (self._pools_all or wanted > reach) and distributed_state().num_processes > 1:
            raise UnsupportedError(
                "batch statistics cannot be pooled over several processes.",
                fix=f"pass num_devices={reach}, which pools them within each process",
            )
        if not state.mesh and copies % wanted:
            raise MXNetValueError(
                "num_devices does not fit the devices that the layer is on.",
                expected=f"a multiple of {wanted} devices",
                got=self.gamma.list_device(),
                fix="initialize the network on all of them, or leave num_devices out",
            )
        return wanted
