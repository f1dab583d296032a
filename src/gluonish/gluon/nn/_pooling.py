"""Pooling layers."""

from __future__ import annotations

from typing import Any, ClassVar

from gluonish import ndarray as nd
from gluonish._core.ir.array_type import ShapeLike
from gluonish.gluon._operands import in_classic
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building
from gluonish.gluon.nn._windows import checked_layout, sizes


class _Pooling(HybridBlock):
    """The base of pooling layers. ``_kwargs`` are the operator's arguments."""

    _hint = "pool"
    _rank: ClassVar[int | None] = None  # the number of spatial axes; None leaves it to the window

    def __init__(
        self,
        pool_size: ShapeLike,
        strides: ShapeLike,
        padding: ShapeLike,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str,
        count_include_pad: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with building(self):
            rank = self._rank or len(pool_size)
            self._kwargs = {
                "kernel": sizes("pool_size", pool_size, rank),
                "stride": sizes("strides", pool_size if strides is None else strides, rank),
                "pad": sizes("padding", padding, rank, 0),
                "global_pool": global_pool,
                "pool_type": pool_type,
                "layout": checked_layout(layout, rank),
                "pooling_convention": "full" if ceil_mode else "valid",
            }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def forward(self, x: Any) -> Any:
        return nd.Pooling(x, **self._kwargs)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.Pooling, x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        ceil_mode = self._kwargs["pooling_convention"] == "full"
        return (
            "{}(size={kernel}, stride={stride}, padding={pad}, ceil_mode={ceil_mode}, "
            "global_pool={global_pool}, pool_type={pool_type}, layout={layout})"
        ).format(type(self).__name__, ceil_mode=ceil_mode, **self._kwargs)


class MaxPool1D(_Pooling):
    """The maximum of each window of each channel of sequences.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, channels, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> print(nn.MaxPool1D(2)(np.array([[[1, 3, 2, 6]]])))
        [[[3. 6.]]]
    """

    _rank = 1

    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool2D(_Pooling):
    """The maximum of each window of each channel of images.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, channels, height, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> layer = nn.MaxPool2D(2)
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 3, 4, 4)
    """

    _rank = 2

    def __init__(
        self,
        pool_size: ShapeLike = (2, 2),
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        layout: str = "NCHW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool3D(_Pooling):
    """The maximum of each window of each channel of volumes.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, channels, depth, height, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> layer = nn.MaxPool3D(2)
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 3, 4, 4, 4)
    """

    _rank = 3

    def __init__(
        self,
        pool_size: ShapeLike = (2, 2, 2),
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Any,
    ) -> None:
        super().__init__(pool_size, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class AvgPool1D(_Pooling):
    """The mean of each window of each channel of sequences.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, channels, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> print(nn.AvgPool1D(2)(np.array([[[1, 3, 2, 6]]])))
        [[[2. 4.]]]
    """

    _rank = 1

    def __init__(
        self,
        pool_size: ShapeLike = 2,
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            pool_size,
            strides,
            padding,
            ceil_mode,
            False,
            "avg",
            layout,
            count_include_pad,
            **kwargs,
        )


class AvgPool2D(_Pooling):
    """The mean of each window of each channel of images.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, channels, height, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> layer = nn.AvgPool2D(2)
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 3, 4, 4)
    """

    _rank = 2

    def __init__(
        self,
        pool_size: ShapeLike = (2, 2),
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        ceil_mode: bool = False,
        layout: str = "NCHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            pool_size,
            strides,
            padding,
            ceil_mode,
            False,
            "avg",
            layout,
            count_include_pad,
            **kwargs,
        )


class AvgPool3D(_Pooling):
    """The mean of each window of each channel of volumes.

    Args:
        strides: the distance between windows; by default ``pool_size``, so that they do not overlap.
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, channels, depth, height, width)``, in which an axis of length ``n`` becomes
        ``(n + 2 * padding - pool_size) // strides + 1``. With ``ceil_mode`` that division rounds up.

    Examples:
        >>> layer = nn.AvgPool3D(2)
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 3, 4, 4, 4)
    """

    _rank = 3

    def __init__(
        self,
        pool_size: ShapeLike = (2, 2, 2),
        strides: ShapeLike = None,
        padding: ShapeLike = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            pool_size,
            strides,
            padding,
            ceil_mode,
            False,
            "avg",
            layout,
            count_include_pad,
            **kwargs,
        )


class GlobalMaxPool1D(_Pooling):
    """The maximum of each whole channel of sequences.

    Args:
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, channels, width)`` to ``(batch, channels, 1)``.

    Examples:
        >>> layer = nn.GlobalMaxPool1D()
        >>> layer(np.ones((2, 3, 8))).shape
        (2, 3, 1)
    """

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool2D(_Pooling):
    """The maximum of each whole channel of images.

    Args:
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, channels, height, width)`` to ``(batch, channels, 1, 1)``.

    Examples:
        >>> layer = nn.GlobalMaxPool2D()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 3, 1, 1)
    """

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool3D(_Pooling):
    """The maximum of each whole channel of volumes.

    Args:
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, channels, depth, height, width)`` to ``(batch, channels, 1, 1, 1)``.

    Examples:
        >>> layer = nn.GlobalMaxPool3D()
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 3, 1, 1, 1)
    """

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalAvgPool1D(_Pooling):
    """The mean of each whole channel of sequences.

    Args:
        layout: ``"NCW"`` for channels first, or ``"NWC"`` for channels last.

    Shape:
        ``(batch, channels, width)`` to ``(batch, channels, 1)``.

    Examples:
        >>> layer = nn.GlobalAvgPool1D()
        >>> layer(np.ones((2, 3, 8))).shape
        (2, 3, 1)
    """

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool2D(_Pooling):
    """The mean of each whole channel of images.

    Args:
        layout: ``"NCHW"`` for channels first, or ``"NHWC"`` for channels last.

    Shape:
        ``(batch, channels, height, width)`` to ``(batch, channels, 1, 1)``.

    Examples:
        >>> layer = nn.GlobalAvgPool2D()
        >>> layer(np.ones((2, 3, 8, 8))).shape
        (2, 3, 1, 1)
    """

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool3D(_Pooling):
    """The mean of each whole channel of volumes.

    Args:
        layout: ``"NCDHW"`` for channels first, or ``"NDHWC"`` for channels last.

    Shape:
        ``(batch, channels, depth, height, width)`` to ``(batch, channels, 1, 1, 1)``.

    Examples:
        >>> layer = nn.GlobalAvgPool3D()
        >>> layer(np.ones((2, 3, 8, 8, 8))).shape
        (2, 3, 1, 1, 1)
    """

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "avg", layout, **kwargs)
