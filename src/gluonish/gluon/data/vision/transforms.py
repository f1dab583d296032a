"""Transforms of images, as blocks.

Images are (height, width, channels) before ``ToTensor``, and (channels, height, width) after it.
Sizes are (width, height). A transform also takes a batch, and passes further arguments through.
In a dataset it runs in NumPy; in a network it can be hybridized and differentiated.

``interpolation`` is 0 for nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos, or 9 to choose by the sizes.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as onp

from gluonish import numpy as np
from gluonish._arrays.images import apply, as_image, is_plain, like, plain
from gluonish._core.base.docstrings import complete_arguments
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.ir.registry import Op
from gluonish._core.runtime import rng
from gluonish._ops.image import color, geometry
from gluonish.gluon._arguments import TRANSFORMS
from gluonish.gluon._operands import as_node, classic, is_symbol
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.data._whole import BatchTransform, batch_transform, stacked
from gluonish.gluon.nn import HybridSequential, Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "HybridCompose",
    "HybridRandomApply",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomCrop",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomGray",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

_Size = int | Sequence[int]

# The operators that 1.9 has for Symbols, with their functions in ``F.image``.
_IN_F_IMAGE = {
    color.normalize: "normalize",
    color.random_brightness: "random_brightness",
    color.random_color_jitter: "random_color_jitter",
    color.random_contrast: "random_contrast",
    color.random_hue: "random_hue",
    color.random_lighting: "random_lighting",
    color.random_saturation: "random_saturation",
    color.to_tensor: "to_tensor",
    geometry.crop: "crop",
    geometry.random_flip_left_right: "random_flip_left_right",
    geometry.random_flip_top_bottom: "random_flip_top_bottom",
    geometry.resize: "resize",
}
# The others, with the names of the nodes that they become.
_NODE_NAMES = {
    geometry.border: "_cvcopyMakeBorder",
    color.random_gray: "random_gray",
    geometry.center_crop: "center_crop",
    geometry.random_crop: "random_crop",
    geometry.random_resized_crop: "random_resized_crop",
    geometry.random_rotate: "random_rotate",
    geometry.rotate: "rotate",
}

_ARGUMENTS = """
zoom_in: enlarge it so that no border shows.
zoom_out: shrink it so that nothing is cut off.
"""


def _with_rest(x: Any, rest: tuple[Any, ...]) -> Any:
    return (x, *rest) if rest else x


def _width_and_height(size: _Size) -> dict[str, int]:
    sides = onp.ravel(size).tolist()
    if len(sides) not in (1, 2) or min(sides) < 1:
        raise MXNetValueError("bad size.", expected="one side, or (width, height)", got=size)
    return {"width": sides[0], "height": sides[-1]}


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise MXNetValueError("bad probability.", expected="a number from 0 to 1", got=p)
    return p


def _run_step(
    op: Op, numbers: Sequence[float], attrs: Any, x: onp.ndarray, **key: Any
) -> onp.ndarray:
    return op(x, *numbers, **attrs, **key)


class _Operators(HybridBlock):
    """A transform that is a fixed sequence of image operators."""

    # How many samples to transform at a time, where a whole batch would not stay in the cache.
    _at_a_time: ClassVar[int | None] = None

    def __init__(self) -> None:
        super().__init__()
        self._steps: list[tuple[Op, tuple[float, ...], dict[str, Any]]] = []

    def _then(self, op: Op, /, *numbers: float, **attrs: Any) -> None:
        self._steps.append((op, numbers, {name: plain(value) for name, value in attrs.items()}))

    def forward(self, x: Any, *args: Any) -> Any:
        for op, numbers, attrs in self._steps:
            x = apply(op, x, *numbers, **attrs)
        return _with_rest(x, args)

    @classic
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if not is_symbol(x):
            return _Operators.forward(self, x)
        for op, numbers, attrs in self._steps:
            if op in _IN_F_IMAGE:
                # 1.9's flips have no p: it is always a half.
                given = {key: value for key, value in attrs.items() if (key, value) != ("p", 0.5)}
                x = getattr(F.image, _IN_F_IMAGE[op])(x, **given)
            else:
                x = as_node(functools.partial(apply, op, **attrs), _NODE_NAMES[op], x, *numbers)
        return x

    def _batch_transform(self) -> BatchTransform:
        return self._on_batch

    def _on_batch(self, batch: Any) -> Any:
        for op, numbers, attrs in self._steps:
            step = functools.partial(_run_step, op, numbers, attrs)
            if op is color.to_tensor and not isinstance(batch, onp.ndarray):
                # Stacking bytes, already channels first in memory, moves the least data.
                batch = stacked(x.transpose(2, 0, 1) for x in batch).transpose(0, 2, 3, 1)
            if isinstance(batch, onp.ndarray) and batch.ndim != 4:
                raise ValueError("the samples are not single images")
            if op.draws(attrs):
                batch = map(functools.partial(step, key=rng.host_generator()), batch)
            elif not isinstance(batch, onp.ndarray):
                batch = map(step, batch)
            elif count := self._at_a_time:
                batch = onp.concatenate(
                    [step(batch[i : i + count]) for i in range(0, len(batch), count)]
                )
            else:
                batch = step(batch)
        return batch

    def __repr__(self) -> str:
        shown = [repr(number) for _, numbers, _ in self._steps for number in numbers]
        shown += [f"{name}={value}" for *_, attrs in self._steps for name, value in attrs.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


class _Function(Block):
    """A plain function among the blocks of a ``Compose``. It sees the image alone."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self._function = function

    def forward(self, x: Any, *args: Any) -> Any:
        return _with_rest(self._function(x), args)


def _blocks(transforms: Any) -> Iterable[Block]:
    for step in [transforms] if callable(transforms) else transforms:
        is_function = callable(step) and not isinstance(step, Block | type)
        yield _Function(step) if is_function else step


def _chained(blocks: Iterable[Block]) -> BatchTransform | None:
    parts: list[Any] = list(map(batch_transform, blocks))
    return (lambda batch: functools.reduce(lambda x, f: f(x), parts, batch)) if all(parts) else None


class Compose(Sequential):
    """Transforms, or plain functions of an image, one after another.

    Args:
        transforms: a list of them, in order.

    Shape:
        From the first one's input to the last one's output.

    Examples:
        >>> prepare = transforms.Compose([transforms.Resize(4), transforms.ToTensor()])
        >>> prepare(np.zeros((6, 8, 3), "uint8")).shape
        (3, 4, 4)
    """

    def __init__(self, transforms: Iterable[Any] = ()) -> None:
        super().__init__()
        self.add(*_blocks(transforms))

    def _batch_transform(self) -> BatchTransform | None:
        return _chained(self._children.values())


class HybridCompose(HybridSequential):
    """``Compose`` as a hybrid block.

    Args:
        transforms: a list of them, in order.

    Shape:
        From the first one's input to the last one's output.

    Examples:
        >>> prepare = transforms.HybridCompose([transforms.Resize(4), transforms.ToTensor()])
        >>> prepare(np.zeros((6, 8, 3), "uint8")).shape
        (3, 4, 4)
    """

    def __init__(self, transforms: Iterable[Any] = ()) -> None:
        super().__init__()
        self.add(*_blocks(transforms))

    def _batch_transform(self) -> BatchTransform | None:
        return _chained(self._children.values())


def _traced_choice(changed: Any, x: Any, p: float) -> Any:
    if (changed.shape, changed.dtype) != (x.shape, x.dtype):
        raise MXNetError(
            "in a hybridized block, a transform that is applied at random must keep the type.",
            expected=f"{onp.dtype(x.dtype)} {x.shape}",
            got=f"{onp.dtype(changed.dtype)} {changed.shape}",
            fix="apply it in the dataset's transform instead",
        )
    taken = np.random.uniform(size=(), device=x.device) < p
    chosen = np.where(taken, changed.as_np_ndarray(), x.as_np_ndarray())
    return chosen if isinstance(x, np.ndarray) else chosen.as_nd_ndarray()


class RandomApply(Sequential):
    """A transform, or a list of them, applied with probability ``p``.

    Args:
        transforms: a transform, or a list of them.

    Shape:
        As those have it.

    Examples:
        >>> sometimes = transforms.RandomApply(transforms.RandomBrightness(0.5), p=0.3)
        >>> sometimes(np.ones((6, 8, 3))).shape
        (6, 8, 3)
    """

    def __init__(self, transforms: Any = (), p: float = 0.5) -> None:
        super().__init__()
        self.add(*_blocks(transforms))
        self.p = _probability(p)

    def forward(self, x: Any, *args: Any) -> Any:
        if thread.state.capture is not None:
            return _with_rest(_traced_choice(super().forward(x), x, self.p), args)
        if rng.python_generator().random() < self.p:
            return super().forward(x, *args)
        return _with_rest(x, args)


class HybridRandomApply(RandomApply, HybridSequential):
    """``RandomApply`` as a hybrid block. Hybridized, the transform must keep shape and dtype.

    Args:
        transforms: a transform, or a list of them.

    Shape:
        As those have it.

    Examples:
        >>> sometimes = transforms.HybridRandomApply(transforms.RandomBrightness(0.5), p=0.3)
        >>> sometimes(np.ones((6, 8, 3))).shape
        (6, 8, 3)
    """


class Cast(HybridBlock):
    """Converts each of its inputs to ``dtype``.

    Args:
        dtype: the new one.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(transforms.Cast("float16")(np.ones(2)).dtype)
        float16
    """

    def __init__(self, dtype: DTypeLike = "float32") -> None:
        super().__init__()
        self._dtype = as_dtype(dtype)

    def forward(self, x: Any, *args: Any) -> Any:
        x, *rest = map(self._converted, (x, *args))
        return _with_rest(x, tuple(rest))

    @classic
    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.cast(x, dtype=self._dtype.name)

    def _converted(self, x: Any) -> Any:
        x = as_image(onp.asarray(x) if onp.isscalar(x) else x)
        return like(x._host().astype(self._dtype), x) if is_plain(x) else x.astype(self._dtype)

    def _batch_transform(self) -> BatchTransform:
        cast = operator.methodcaller("astype", self._dtype)
        return lambda batch: cast(batch) if isinstance(batch, onp.ndarray) else map(cast, batch)


class ToTensor(_Operators):
    """From (height, width, channels) in 0 to 255, to float32 (channels, height, width) in 0 to 1.

    Shape:
        ``(height, width, channels)``, or a batch of such, with the channels moved before the height.

    Examples:
        >>> print(transforms.ToTensor()(np.array([[[0], [255]]], "uint8")))
        [[[0. 1.]]]
    """

    def __init__(self) -> None:
        super().__init__()
        self._then(color.to_tensor)


class Normalize(_Operators):
    """``(x - mean) / std`` after ``ToTensor``, with one value or one for each channel.

    Args:
        mean, std: each a number, or one for each channel.

    Shape:
        ``(channels, height, width)`` in floats, or a batch of such, which the result keeps.

    Examples:
        >>> print(transforms.Normalize(0.5, 0.25)(np.array([[[0, 1]]])))
        [[[-2.  2.]]]
    """

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__()
        self._then(color.normalize, mean=mean, std=std)


class Resize(_Operators):
    """Resizes to ``size``. One number is both sides, or with ``keep_ratio`` the shorter.

    Args:
        keep_ratio: take one number as the shorter side, and scale the other alike.

    Shape:
        ``(height, width, channels)``, or a batch of such, to the new height and width.

    Examples:
        >>> transforms.Resize(3, keep_ratio=True)(np.zeros((6, 8, 3), "uint8")).shape
        (3, 4, 3)
    """

    _at_a_time = 16

    def __init__(self, size: _Size, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__()
        _width_and_height(size)
        self._then(geometry.resize, size=size, keep_ratio=keep_ratio, interp=interpolation)


class CenterCrop(_Operators):
    """The middle of the image. An image that is too small is cropped in proportion and enlarged.

    Shape:
        ``(height, width, channels)``, or a batch of such, to the new height and width.

    Examples:
        >>> transforms.CenterCrop((4, 2))(np.zeros((6, 8, 3), "uint8")).shape
        (2, 4, 3)
    """

    def __init__(self, size: _Size, interpolation: int = 1) -> None:
        super().__init__()
        self._then(geometry.center_crop, **_width_and_height(size), interp=interpolation)


class CropResize(_Operators):
    """The part whose top left corner is at ``(x, y)``, resized to ``size`` if that is given.

    Args:
        x, y: the corner's column and row.
        width, height: those of the part.

    Shape:
        ``(height, width, channels)``, or a batch of such, to the new height and width.

    Examples:
        >>> transforms.CropResize(1, 1, width=4, height=2)(np.zeros((6, 8, 3), "uint8")).shape
        (2, 4, 3)
    """

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: _Size | None = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__()
        self._then(geometry.crop, x=x, y=y, width=width, height=height)
        if size is not None:
            self._then(
                geometry.resize, size=size, interp=1 if interpolation is None else interpolation
            )


class RandomCrop(_Operators):
    """A part at a random place, after padding.

    Args:
        pad: one width, or ``(top, bottom, left, right)``.
        pad_value: what the padding holds.

    Shape:
        ``(height, width, channels)``, or a batch of such, to the new height and width.

    Examples:
        >>> transforms.RandomCrop(6, pad=2)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 6, 3)
    """

    def __init__(
        self, size: _Size, pad: _Size | None = None, pad_value: float = 0, interpolation: int = 1
    ) -> None:
        super().__init__()
        if pad is not None:
            widths = onp.ravel(pad).tolist()
            # MXNet's longer tuples have pairs of zeros for the channel and batch axes too.
            sides = {1: widths * 4, 4: widths, 6: widths[:4], 8: widths[2:6]}.get(len(widths))
            if sides is None or (len(widths) > 4 and sum(sides) != sum(widths)):
                raise MXNetValueError(
                    "bad pad.", expected="one width, or (top, bottom, left, right)", got=pad
                )
            top, bot, left, right = sides
            self._then(geometry.border, top=top, bot=bot, left=left, right=right, values=pad_value)
        self._then(geometry.random_crop, **_width_and_height(size), interp=interpolation)


class RandomResizedCrop(_Operators):
    """A part with a random share ``scale`` of the area and a random aspect ``ratio``, resized.

    Args:
        scale: the least and the greatest share of the area.
        ratio: the least and the greatest width over height.

    Shape:
        ``(height, width, channels)``, or a batch of such, to the new height and width.

    Examples:
        >>> transforms.RandomResizedCrop(4)(np.zeros((6, 8, 3), "uint8")).shape
        (4, 4, 3)
    """

    def __init__(
        self,
        size: _Size,
        scale: float | Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        self._then(
            geometry.random_resized_crop,
            **_width_and_height(size),
            area=scale if onp.ndim(scale) else (scale, 1.0),
            ratio=ratio,
            interp=interpolation,
        )


class RandomFlipLeftRight(_Operators):
    """Mirrors left to right with probability ``p``.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> print(transforms.RandomFlipLeftRight(p=1)(np.array([[[1], [2]]]))[..., 0])
        [[2. 1.]]
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self._then(geometry.random_flip_left_right, p=_probability(p))


class RandomFlipTopBottom(_Operators):
    """Mirrors top to bottom with probability ``p``.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> print(transforms.RandomFlipTopBottom(p=1)(np.array([[[1]], [[2]]]))[..., 0])
        [[2.]
         [1.]]
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self._then(geometry.random_flip_top_bottom, p=_probability(p))


class Rotate(_Operators):
    """Turns counter-clockwise, after ``ToTensor``.

    Args:
        rotation_degrees: the angle.

    Shape:
        ``(channels, height, width)`` in floats, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.Rotate(30)(np.ones((3, 6, 8))).shape
        (3, 6, 8)
    """

    _at_a_time = 16

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._then(geometry.rotate, rotation_degrees, zoom_in=zoom_in, zoom_out=zoom_out)


class RandomRotation(_Operators):
    """``Rotate`` by an angle between ``angle_limits``, with probability ``rotate_with_proba``.

    Args:
        angle_limits: the least and the greatest angle, in degrees.
        rotate_with_proba: the chance that it turns at all.

    Shape:
        ``(channels, height, width)`` in floats, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomRotation((-10, 10))(np.ones((3, 6, 8))).shape
        (3, 6, 8)
    """

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if onp.shape(angle_limits) != (2,) or angle_limits[0] > angle_limits[1]:
            raise MXNetValueError("bad angle_limits.", expected="(low, high)", got=angle_limits)
        self._then(
            geometry.random_rotate,
            limits=angle_limits,
            zoom_in=zoom_in,
            zoom_out=zoom_out,
            p=_probability(rotate_with_proba),
        )


def _check_jitter(*amounts: float) -> None:
    if min(amounts) < 0:
        raise MXNetValueError("bad amount of jitter.", expected="0 or more", got=min(amounts))


def _around_one(reach: float) -> dict[str, float]:
    _check_jitter(reach)
    return {"min_factor": max(1 - reach, 0), "max_factor": 1 + reach}


class RandomBrightness(_Operators):
    """Scales the brightness by a factor within ``brightness`` of 1.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomBrightness(0.2)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 8, 3)
    """

    def __init__(self, brightness: float) -> None:
        super().__init__()
        self._then(color.random_brightness, **_around_one(brightness))


class RandomContrast(_Operators):
    """Scales the contrast by a factor within ``contrast`` of 1.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomContrast(0.2)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 8, 3)
    """

    def __init__(self, contrast: float) -> None:
        super().__init__()
        self._then(color.random_contrast, **_around_one(contrast))


class RandomSaturation(_Operators):
    """Scales the saturation by a factor within ``saturation`` of 1.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomSaturation(0.2)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 8, 3)
    """

    def __init__(self, saturation: float) -> None:
        super().__init__()
        self._then(color.random_saturation, **_around_one(saturation))


class RandomHue(_Operators):
    """Turns the colour wheel by up to ``hue`` of a full turn, either way.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomHue(0.2)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 8, 3)
    """

    def __init__(self, hue: float) -> None:
        super().__init__()
        self._then(color.random_hue, **_around_one(hue))


class RandomColorJitter(_Operators):
    """Random changes of brightness, contrast, saturation and hue, in a random order.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomColorJitter(brightness=0.2, hue=0.1)(
        ...     np.zeros((6, 8, 3), "uint8")
        ... ).shape
        (6, 8, 3)
    """

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__()
        _check_jitter(brightness, contrast, saturation, hue)
        self._then(
            color.random_color_jitter,
            brightness=brightness,
            contrast=contrast,
            saturation=saturation,
            hue=hue,
        )


class RandomLighting(_Operators):
    """AlexNet's noise along the principal components of colour, with deviation ``alpha``.

    Args:
        alpha: the standard deviation of each component's weight; AlexNet's is 0.1.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> transforms.RandomLighting(0.1)(np.zeros((6, 8, 3), "uint8")).shape
        (6, 8, 3)
    """

    def __init__(self, alpha: float) -> None:
        super().__init__()
        self._then(color.random_lighting, alpha_std=alpha)


class RandomGray(_Operators):
    """Converts to float32 and, with probability ``p``, makes all three channels grey.

    Shape:
        ``(height, width, channels)``, or a batch of such, which the result keeps.

    Examples:
        >>> print(transforms.RandomGray(p=1)(np.array([[[100, 0, 0]]])))
        [[[29.9 29.9 29.9]]]
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self._then(color.random_gray, p=_probability(p))


complete_arguments(globals(), TRANSFORMS)
