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
    """``MaxPool2D`` over sequences, in layout ``"NCW"`` or ``"NWC"``."""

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
    """The maximum of each window of an image, in layout ``"NCHW"`` or ``"NHWC"``.

    Args:
        strides: by default ``pool_size``, so that windows do not overlap.
        ceil_mode: keep a last window that overhangs the padding.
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
    """``MaxPool2D`` over volumes, in layout ``"NCDHW"`` or ``"NDHWC"``."""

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
    """``AvgPool2D`` over sequences, in layout ``"NCW"`` or ``"NWC"``."""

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
    """The mean of each window of an image; see ``MaxPool2D``.

    Args:
        count_include_pad: whether padding counts as zeros. What overhangs it never counts.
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
    """``AvgPool2D`` over volumes, in layout ``"NCDHW"`` or ``"NDHWC"``."""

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
    """The maximum of each channel of a sequence; the pooled axis stays, with length 1."""

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool2D(_Pooling):
    """The maximum of each channel of an image; the pooled axes stay, with length 1."""

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool3D(_Pooling):
    """The maximum of each channel of a volume; the pooled axes stay, with length 1."""

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalAvgPool1D(_Pooling):
    """The mean of each channel of a sequence; the pooled axis stays, with length 1."""

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool2D(_Pooling):
    """The mean of each channel of an image; the pooled axes stay, with length 1."""

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool3D(_Pooling):
    """The mean of each channel of a volume; the pooled axes stay, with length 1."""

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "avg", layout, **kwargs)
