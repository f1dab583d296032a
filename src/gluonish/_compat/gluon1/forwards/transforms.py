"""The transforms of images."""

from __future__ import annotations

import functools
from typing import Any

from gluonish._arrays.images import apply
from gluonish._compat.gluon1.builtin_forwards import forward_of
from gluonish._compat.gluon1.operands import as_step, classic, is_symbol
from gluonish.gluon.data.vision import transforms

_CLASSIC = (
    *("to_tensor", "normalize", "crop", "resize", "random_flip_left_right"),
    *("random_flip_top_bottom", "random_brightness", "random_contrast", "random_saturation"),
    *("random_hue", "random_color_jitter", "random_lighting"),
)


@forward_of(transforms.Cast)
@classic
def _cast(self: Any, F: Any, x: Any) -> Any:
    return F.cast(x, dtype=self._dtype.name)


@forward_of(transforms._Operators)
@classic
def _operators(self: Any, F: Any, x: Any) -> Any:
    if not is_symbol(x):
        return transforms._Operators.forward(self, x)
    for op, numbers, attrs in self._steps:
        name = op.name.removeprefix("_image_")
        if name in _CLASSIC:
            # 1.9's flips have no p: it is always a half.
            given = {key: value for key, value in attrs.items() if (key, value) != ("p", 0.5)}
            x = getattr(F.image, name)(x, **given)
        else:
            x = as_step(functools.partial(apply, op, **attrs), name, x, *numbers)
    return x
