"""Normalization layers."""

from __future__ import annotations

from typing import Any

from gluonish import ndarray as nd, numpy as np
from gluonish._core.base.dialect import is_legacy
from gluonish._core.ir.array_type import DTypeLike, as_dtype, as_size
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.common import check_axis
from gluonish._ops.nn.checks import check_groups
from gluonish._ops.nn.normalization import rms_norm
from gluonish.gluon._operands import classic, in_classic, np_name
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, check_counts, deferred, prefix_follows
from gluonish.gluon.parameter import Parameter
from gluonish.ndarray.contrib import _layers as contrib


class _Normalization(HybridBlock):
    """A layer whose parameters each hold one number for each channel."""

    _kwargs: dict[str, Any]
    _axis: int
    gamma: Parameter

    def _vector(self, name: str, size: int, init: Any, learnt: bool, **options: Any) -> Parameter:
        with building(self):
            return deferred(
                self, name, (size,), init, grad_req="write" if learnt else "null", **options
            )

    def _axis_of(self, x: Any) -> int:
        return check_axis(as_size(self._axis), x.ndim)

    def infer_shape(self, x: Any, *args: Any) -> None:
        channels = x.shape[self._axis_of(x)]
        for parameter in self._reg_params.values():
            if not parameter._shape_is_known():
                parameter.shape = (channels,)

    def _described(self, **more: Any) -> str:
        settings = (f"{name}={value!r}" for name, value in {**self._kwargs, **more}.items())
        return f"{type(self).__name__}({', '.join(settings)})"

    def __repr__(self) -> str:
        return self._described(in_channels=self.gamma.shape[0])


class _BatchNorm(_Normalization):
    """The base of the batch normalizations. ``_kwargs`` are the operator's arguments."""

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        self._axis = axis
        if in_channels != 0:
            self.in_channels = in_channels

        def vector(name: str, init: Any, learnt: bool = False) -> Parameter:
            return self._vector(name, in_channels, init, learnt, differentiable=learnt)

        self.gamma = vector("gamma", gamma_initializer, scale)
        self.beta = vector("beta", beta_initializer, center)
        self.running_mean = vector("running_mean", running_mean_initializer)
        self.running_var = vector("running_var", running_variance_initializer)

    fuse_relu = False

    def _inputs(self, x: Any) -> list[Any]:
        device, parameters = x.device, (self.gamma, self.beta, self.running_mean, self.running_var)
        return [x, *[parameter.data(device) for parameter in parameters]]

    def forward(self, x: Any) -> Any:
        normalize = contrib.BatchNormWithReLU if self.fuse_relu else nd.BatchNorm
        return normalize(*self._inputs(x), **self._kwargs)

    @classic
    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        normalize = F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameters, but to float32 for half precision, too coarse for statistics."""
        super().cast("float32" if as_dtype(dtype, "float32").itemsize == 2 else dtype)

    def __repr__(self) -> str:
        return self._described(in_channels=self.gamma.shape[0] or None)


class BatchNorm(_BatchNorm):
    """Normalizes each channel: by the batch in training, and by running statistics otherwise.

    The mean and the biased variance are over all axes but ``axis``::

        y = gamma * (x - mean) / sqrt(variance + epsilon) + beta
        running = momentum * running + (1 - momentum) * statistic  # in training

    Shape:
        ``(batch, channels, ...)``, which the result keeps. Each parameter is ``(channels,)``.

    Examples:
        >>> layer = nn.BatchNorm()
        >>> layer.initialize()
        >>> with autograd.record():
        ...     y = layer(np.array([[1], [3]]))
        >>> print(y)
        [[-0.999995]
         [ 0.999995]]
        >>> print(layer.running_mean.data())
        [0.2]
    """


class BatchNormReLU(_BatchNorm):
    """``BatchNorm``, and then ``max(y, 0)``.

    Shape:
        ``(batch, channels, ...)``, which the result keeps. Each parameter is ``(channels,)``.

    Examples:
        >>> layer = nn.BatchNormReLU()
        >>> layer.initialize()
        >>> with autograd.record():
        ...     y = layer(np.array([[1], [3]]))
        >>> print(y)
        [[0.      ]
         [0.999995]]
        >>> print(layer.running_mean.data())
        [0.2]
    """

    fuse_relu = True


class _SampleNorm(_Normalization):
    """A normalization within each sample, with a factor ``gamma`` and a shift ``beta``."""

    @prefix_follows("in_channels")
    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._axis, self._epsilon, self._center, self._scale = axis, epsilon, center, scale
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def _inputs(self, x: Any) -> tuple[Any, Any, Any]:
        return x, self.gamma.data(x.device), self.beta.data(x.device)


class LayerNorm(_SampleNorm):
    """Normalizes along one axis, by default the last.

    With the mean and the biased variance along it::

        y = gamma * (x - mean) / sqrt(variance + epsilon) + beta

    Args:
        axis: the one to normalize along.
        in_channels: the length of that axis; 0 takes it from the first batch.

    Shape:
        Any shape, which the result keeps. ``gamma`` and ``beta`` are as long as that axis.

    Examples:
        >>> layer = nn.LayerNorm()
        >>> layer.initialize()
        >>> print(layer(np.array([[1, 2, 3]])))
        [[-1.2247356  0.         1.2247356]]
    """

    def forward(self, x: Any) -> Any:
        return nd.LayerNorm(*self._inputs(x), self._axis, self._epsilon)

    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        name = np_name(data, "layer_norm")
        return in_classic(
            F.LayerNorm, data, gamma, beta, axis=self._axis, eps=self._epsilon, name=name
        )


class InstanceNorm(_SampleNorm):
    """Normalizes each channel of each sample over its spatial axes.

    With the mean and the biased variance over those::

        y = gamma * (x - mean) / sqrt(variance + epsilon) + beta

    Shape:
        ``(batch, channels, ...)``, which the result keeps. Each parameter is ``(channels,)``.

    Examples:
        >>> layer = nn.InstanceNorm()
        >>> layer.initialize()
        >>> print(layer(np.array([[[1, 2, 3]]])))
        [[[-1.2247356  0.         1.2247356]]]
    """

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            axis, epsilon, center, scale, beta_initializer, gamma_initializer, in_channels, **kwargs
        )

    def forward(self, x: Any) -> Any:
        axis = self._axis_of(x)
        if axis == 1 or x.ndim < 3:
            return nd.InstanceNorm(*self._inputs(x), self._epsilon)
        swap = tuple({1: axis, axis: 1}.get(i, i) for i in range(x.ndim))
        y = nd.InstanceNorm(*self._inputs(np.transpose(x, swap)), self._epsilon)
        return np.transpose(y, swap)

    @classic
    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        def swapped(y: Any) -> Any:
            return y if self._axis == 1 else F.swapaxes(y, dim1=1, dim2=self._axis)

        return swapped(F.InstanceNorm(swapped(x), gamma, beta, eps=self._epsilon, name="fwd"))


class GroupNorm(_SampleNorm):
    """Normalizes each sample's channels, on axis 1, in ``num_groups`` groups.

    ``gamma`` and ``beta`` have one number for each channel. A layer made in the 1.9 dialect has one
    for each group instead, unless it is given ``in_channels``, which only 2.0 knew.

    With the mean and the biased variance over a group's channels and positions::

        y = gamma * (x - mean) / sqrt(variance + epsilon) + beta

    Args:
        num_groups: how many there are; it must divide the channels.

    Shape:
        ``(batch, channels, ...)``, which the result keeps.

    Examples:
        >>> layer = nn.GroupNorm(num_groups=2)
        >>> layer.initialize()
        >>> print(layer(np.array([[[1], [3], [10], [30]]]))[..., 0])
        [[-0.999995  0.999995 -1.        1.      ]]
    """

    @prefix_follows("gamma_initializer")
    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        by_group = is_legacy() and not in_channels
        with building(self):
            check_counts(num_groups=num_groups)
            check_groups(
                "num_groups", int(num_groups), max(as_size(in_channels), 0), "input channels"
            )
        size = num_groups if by_group else in_channels
        super().__init__(
            1, epsilon, center, scale, beta_initializer, gamma_initializer, size, **kwargs
        )
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self._num_groups, self._by_group = num_groups, by_group

    def forward(self, x: Any) -> Any:
        return nd.GroupNorm(*self._inputs(x), self._num_groups, self._epsilon)

    @classic
    def hybrid_forward(self, F: Any, data: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None:
        """Spread 1.9's number for each group over the group's channels."""
        repeats = self.gamma.shape[0] // self._num_groups
        for path in (f"{prefix}gamma", f"{prefix}beta"):
            if repeats > 1 and path in arrays and arrays[path].shape == (self._num_groups,):
                arrays[path] = np.repeat(arrays[path], repeats)

    def __repr__(self) -> str:
        return self._described() if self._by_group else super().__repr__()


class RMSNorm(_Normalization):
    """``gamma * x / sqrt(mean(x ** 2) + epsilon)`` along one axis: no centring, and no shift.

    Args:
        axis: the one to normalize along.
        epsilon: keeps the division finite.
        scale: whether to learn ``gamma``.
        in_channels: the length of that axis; 0 takes it from the first batch.

    Shape:
        Any shape, which the result keeps. ``gamma`` is as long as that axis.

    Examples:
        >>> layer = nn.RMSNorm()
        >>> layer.initialize()
        >>> print(layer(np.array([[3, 4]])))
        [[0.8485281 1.1313708]]
    """

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-6,
        scale: bool = True,
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"eps": epsilon, "axis": axis, "scale": scale}
        self._axis, self._epsilon = axis, epsilon
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)

    def forward(self, x: Any) -> Any:
        return invoke(rms_norm, x, self.gamma.data(x.device), axis=self._axis, eps=self._epsilon)
