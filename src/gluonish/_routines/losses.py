"""Losses, each as one pass and a sum for each sample, and ``SoftmaxOutput``."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import Positions
from gluonish._core.ir.registry import Op
from gluonish._kernels.runtime import Replay
from gluonish._kernels.sequences import softmaxes as kernels
from gluonish._ops import losses
from gluonish._ops.common import broadcasts_to
from gluonish._ops.nn import output_layers
from gluonish._ops.reshaping import resized
from gluonish._routines.common import FLOAT32, as_readable
from gluonish._routines.elementwise import FEWEST, Pass
from gluonish._routines.lines import Softmax, costs, has_lines
from gluonish._routines.products import total

_LABEL = 3  # its position, after the predictions and two factors
_SLOPE = Op("_softmax_output_slope", output_layers.softmax_slope)


class _PerSample:
    """How a loss's values, which have ``shape``, become its result, and the pullback of that."""

    def __init__(self, call: Call, shape: Shape) -> None:
        reduce, kept = call.attrs.get("reduce", "mean"), call.attrs["batch_axis"] % len(shape)
        self._axes = [i for i, n in enumerate(shape) if reduce != "none" and i != kept and n > 1]
        self._count = math.prod(shape[i] for i in self._axes) if reduce == "mean" else 1
        self._sizes = [1 if i in self._axes else size for i, size in enumerate(shape)]
        self._result = call.outputs[0].shape

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = total(values, self._axes) / self._count if self._axes else values
        return values.reshape(self._result)

    def pull(self, dy: np.ndarray) -> np.ndarray:
        """The values' gradient, short of broadcasting."""
        return dy.reshape(self._sizes) / self._count


def _weighted(values: np.ndarray, factors: Sequence[Any]) -> np.ndarray:
    for factor in factors:
        values = values if factor is None else values * np.asarray(factor, FLOAT32)
    return values


@maker(losses.softmax_cross_entropy)
def _cross_entropy(call: Call) -> Routine | None:
    (x, *factors, _), attrs = call.inputs, call.attrs
    if not attrs["sparse_label"] or attrs["from_logits"] or not has_lines(x):
        return None
    shape = resized(x.shape, axis := attrs["axis"] % len(x.shape), 1)
    if not all(broadcasts_to(factor.shape, shape) for factor in factors):
        return None
    per_sample = _PerSample(call, shape)
    forward = Replay(functools.partial(kernels.cross_entropy, axis=axis))
    backward = Replay(lambda dy, x, at, *xs: kernels.cross_entropy_gradient(dy, x, at, xs, axis))

    def saving(x: Any, *rest: Any) -> Sequence[Any]:
        labels = as_readable(rest[-1]).reshape(shape)
        values, saved = forward(x, labels)
        return per_sample(_weighted(values, rest[:-1])), (labels, *saved)

    def pull(saved: Any, x: Any, *rest: Any) -> Sequence[Any]:
        dy = _weighted(per_sample.pull(rest[-1]), rest[:-2])
        return (backward(dy if dy.shape == shape else np.broadcast_to(dy, shape), x, *saved),)

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        return Routine(pull, *costs(x, 5)) if wrt == (0,) else None

    return Routine(lambda *xs: saving(*xs)[:1], *costs(x, 5), saving, pullback)


@maker(losses.l1, losses.l2, losses.huber, losses.hinge, losses.logistic)
@maker(losses.sigmoid_cross_entropy, losses.poisson_nll)
def _elementwise_loss(call: Call) -> Routine | None:
    x, types = call.inputs[0], list(call.inputs)
    if x.size < FEWEST or x.dtype != FLOAT32 or types[_LABEL].device is None:
        return None
    types[_LABEL] = array_type(x.shape, types[_LABEL].dtype, call.device)
    if not all(broadcasts_to(given.shape, x.shape) for given in types):
        return None
    found = Pass.of(call.op, {**call.attrs, "reduce": "none"}, types, x)
    if found is None or (forward := found.forward()) is None:
        return None
    per_sample, values = _PerSample(call, x.shape), forward.run

    def fitted(inputs: Sequence[Any]) -> Sequence[Any]:
        return *inputs[:_LABEL], inputs[_LABEL].reshape(x.shape), *inputs[_LABEL + 1 :]

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        if wrt != (0,) or (backward := found.pullback(wrt, seeded)) is None:
            return None
        run = lambda _, *xs: backward.run(None, *fitted(xs[:-1]), per_sample.pull(xs[-1]))  # noqa: E731
        return dataclasses.replace(backward, run=run)

    run = lambda *inputs: (per_sample(values(*fitted(inputs))[0]),)  # noqa: E731
    return dataclasses.replace(forward, run=run, pullback=pullback)


@maker(output_layers.softmax_output)
def _softmax_output(call: Call) -> Routine | None:
    (x, label), attrs = call.inputs, dict(call.attrs)
    is_flat = not attrs.pop("preserve_shape") and not attrs["multi_output"]
    if (is_flat and len(x.shape) != 2) or attrs.pop("out_grad") or not has_lines(x):
        return None
    attrs["is_dense"] = label.shape == x.shape
    softmax = Softmax(1 if attrs["multi_output"] else -1, log=False)

    def saving(x: Any, label: Any) -> Sequence[Any]:
        return (softmax.forward(x, None, None),) * 2

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        if wrt != (0,) or (slope := numpy_routine(specialize(_SLOPE, attrs, [x, label]))) is None:
            return None
        run = lambda chances, _, label, dy: slope.run(chances, label)  # noqa: E731
        return dataclasses.replace(slope, run=run, reads=(1,))

    return Routine(lambda *xs: saving(*xs)[:1], *costs(x, 6), saving, pullback)
