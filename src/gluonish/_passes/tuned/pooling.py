"""Pooling and nearest upsampling on kernels, for images whose channels come last."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array

from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.images import pooling as kernels
from gluonish._kernels.images.stencils import fits
from gluonish._kernels.images.windows import Slide, Window
from gluonish._ops.nn.pooling import cover, norm
from gluonish._ops.nn.windows import spatial_shape

_MOST_PIXELS = 1 << 24  # that a float can number


def has_kernel(call: Call) -> bool:
    """Whether ``pooled`` takes this call, given that its arrays suit kernels."""
    shape, layout = call.inputs[0].shape, call.attrs["layout"]
    if call.attrs.get("global_pool"):
        return math.prod(spatial_shape(shape, layout)) <= _MOST_PIXELS
    return all(fits(Window([Slide(k, k)]), shape[layout.index("C")]) for k in call.attrs["kernel"])


def is_tunable(node: Node) -> bool:
    """Whether it is also worth moving the channels for."""
    is_plain_sum = node.attrs.get("global_pool") and node.attrs.get("pool_type", "max") != "max"
    return has_kernel(node.call) and (node.attrs["layout"].endswith("C") or not is_plain_sum)


def pooled(node: Node, image: Port) -> Node:
    """A pooling node's work, on its input with the channels last."""
    return node.derive(_POOLING, image, steps=pooling_steps(node.call), power=power_of(node.call))


def up_sampled(node: Node, image: Port) -> Node | None:
    """An UpSampling node's work, on its input with the channels last, if it only repeats pixels."""
    step = repeating_step(node.call)
    return node.derive(_UP_SAMPLING, image, step=step) if step else None


class Step(Protocol):
    """A function of an image, and its gradient. If it ``saves``, it may give winners for that."""

    def forward(self, x: Any, saves: bool) -> tuple[Any, Any]: ...

    def backward(self, winners: Any, dy: Any) -> Any: ...


def power_of(call: Call) -> int:
    """That to which pooling raises each pixel before its steps."""
    return call.attrs["p_value"] if call.attrs.get("pool_type") == "lp" else 1


def pooling_steps(call: Call) -> tuple[Step, ...]:
    """Those that a pooling call takes in turn."""
    attrs, shape, layout = call.attrs, call.inputs[0].shape, call.attrs["layout"]
    size, channels = spatial_shape(shape, layout), shape[layout.index("C")]
    kind, sliding, pad = (
        attrs.get("pool_type", "max"),
        (attrs["kernel"], attrs["stride"]),
        attrs["pad"],
    )
    if attrs.get("global_pool"):
        divisor = {"max": None, "avg": math.prod(size)}.get(kind, 1)
        return (_OverImage((shape[0], *size, channels), divisor),)
    _, overhang = cover(size, *sliding, pad, attrs.get("pooling_convention", "valid"))
    edges = [(p, p + extra) for p, extra in zip(pad, overhang, strict=True)]
    window = Window.over(size, *sliding, [1] * len(size), edges)
    windows = kernels.passes(window, channels)
    if kind != "max":
        return tuple(
            _Total(x, kind == "avg", attrs.get("count_include_pad", True)) for x in windows
        )
    # A window that lies wholly outside the input holds the least finite number.
    has_empty = any(axis.after >= axis.kernel for axis in window)
    floor = float(np.finfo(np.float32).min) if has_empty else -math.inf
    return (*map(_Largest, windows[:-1]), _Largest(windows[-1], floor))


def repeating_step(call: Call) -> Step | None:
    """That of an UpSampling call, if it only repeats pixels."""
    if call.attrs["sample_type"] != "nearest" or len(call.inputs) > 1:
        return None
    (_, channels, *sizes), scale = call.outputs[0].shape, call.attrs["scale"]
    window = Window(Slide(size, scale, scale) for size in sizes)
    return _Repeated(_Total(window)) if fits(window, channels) else None


@dataclasses.dataclass(frozen=True)
class _Largest:
    window: Window
    floor: float = -math.inf

    def forward(self, x: Any, saves: bool) -> tuple[Any, Any]:
        found = kernels.largest(x, self.window, self.floor, has_winners=saves)
        return tuple(found) if saves else (found, None)

    def backward(self, winners: Any, dy: Any) -> Any:
        return kernels.to_winners(dy, winners, self.window)


@dataclasses.dataclass(frozen=True)
class _Total:
    window: Window
    is_mean: bool = False
    counts_padding: bool = False

    def _divisors(self, axis: Slide) -> np.ndarray:
        """What overhangs the padding is never counted."""
        if not self.is_mean:
            return np.ones(axis.count)
        start = np.arange(axis.count) * axis.stride - axis.before
        margin = axis.before if self.counts_padding else 0
        inside = np.minimum(start + axis.kernel, axis.size + margin) - np.maximum(start, -margin)
        return np.maximum(inside, 1)

    def forward(self, x: Any, saves: bool) -> tuple[Any, Any]:
        return kernels.total(x, self.window, list(map(self._divisors, self.window))), None

    def backward(self, winners: None, dy: Any) -> Any:
        return kernels.to_terms(dy, self.window, list(map(self._divisors, self.window)))


@dataclasses.dataclass(frozen=True)
class _OverImage:
    shape: tuple[int, ...]
    divisor: int | None

    def forward(self, x: Any, saves: bool) -> tuple[Any, Any]:
        found = kernels.over_image(x, self.divisor)
        return tuple(found) if self.divisor is None else (found, None)

    def backward(self, winners: Any, dy: Any) -> Any:
        return kernels.to_image(dy, self.shape, self.divisor, winners)


@dataclasses.dataclass(frozen=True)
class _Repeated:
    """The transpose of pooling by sums."""

    total: _Total

    def forward(self, x: Any, saves: bool) -> tuple[Any, Any]:
        return self.total.backward(None, x), None

    def backward(self, winners: None, dy: Any) -> Any:
        return self.total.forward(dy, False)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _after(x: Array, step: Step) -> Array:
    return step.forward(x, False)[0]


_after.defvjp(
    lambda x, step: step.forward(x, True), lambda step, winners, dy: (step.backward(winners, dy),)
)
_POOLING = Op(
    "_pooling_on_cpu",
    lambda x, *, steps, power: norm(x, lambda x: functools.reduce(_after, steps, x), power),
)
_UP_SAMPLING = Op("_up_sampling_on_cpu", lambda x, *, step: _after(x, step))
