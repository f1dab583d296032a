"""Dense layers and embeddings whose weights are kept in int8."""

from __future__ import annotations

import math
import re
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime import allocator
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.quantized.products import weight_only_dense
from gluonish._ops.quantized.ranges import LEAST_FILTER
from gluonish.gluon.block import Block
from gluonish.gluon.block._symbolic import on_arrays
from gluonish.gluon.nn.basic_layers import Dense, Embedding
from gluonish.gluon.parameter import Parameter
from gluonish.ndarray._quantization import dense_by_rows

_ROWS_TOGETHER = 1024  # so that converting a large table needs little memory


class _InIntegers(Block):
    """Has ``integers * steps[:, None]`` in the place of a ``weight``."""

    integers: Parameter
    steps: Parameter
    _is_dynamic = False

    @property
    def _float_parameter(self) -> Parameter:
        return self.steps

    def _times_weight(self, x: Any, bias: Any, flatten: bool) -> Any:
        operands = x, self.integers.data(x.device), self.steps.data(x.device), bias
        if self._is_dynamic and not thread.state.recording:  # rounded inputs have no gradient
            return dense_by_rows(*operands, flatten=flatten)
        return invoke(weight_only_dense, *operands, flatten=flatten)

    def infer_shape(self, *args: Any) -> None:
        """Its shapes are known."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **parameters: Any) -> Any:
        return on_arrays(self.forward, x)


@versioned
class Int8Dense(_InIntegers, Dense):
    """What ``quantize_weights`` makes of a ``Dense``."""

    def forward(self, x: Any) -> Any:
        y = self._times_weight(x, self.bias and self.bias.data(x.device), self._flatten)
        return y if self.act is None else self.act(y)

    def __repr__(self) -> str:
        units, inputs = self.integers.shape
        return f"{type(self).__name__}({inputs} -> {units}, {self.act or 'linear'})"


@versioned
class Int8Embedding(_InIntegers, Embedding):
    """What ``quantize_weights`` makes of an ``Embedding``."""

    def forward(self, x: Any) -> Any:
        steps = self.steps.data(x.device)
        rows = nd.Embedding(x, self.integers.data(x.device), dtype="int8")
        return rows.astype(steps.dtype) * nd.Embedding(x, steps.reshape(-1, 1))


def _in_integers(weight: Parameter) -> tuple[Parameter, Parameter]:
    floats = weight._reduce()._host()
    integers, steps = np.empty(floats.shape, np.int8), np.empty(len(floats), np.float32)
    for first in range(0, len(floats), _ROWS_TOGETHER):
        rows = slice(first, first + _ROWS_TOGETHER)
        steps[rows] = np.maximum(np.abs(floats[rows]).max(1), LEAST_FILTER) / 127
        integers[rows] = np.rint(floats[rows] / steps[rows, None])
    made = []
    for name, x in ("integers", integers), ("steps", steps):
        made.append(Parameter(name, "null", x.shape, x.dtype, differentiable=False))
        made[-1]._load_init(adopt(x, CPU), weight.list_device())
    return made[0], made[1]


def _check(path: str, layer: Any) -> None:
    if getattr(layer, "_is_adapted", False):
        raise MXNetValueError(f"{path} has an adapter.", fix="call lora.merge first")
    if layer.weight._data is None:
        fix = "initialize or load the network, and pass one batch through it if shapes are deferred"
        raise MXNetValueError(f"{path} has no weight yet.", fix=fix)
    if (dtype := as_dtype(layer.weight.dtype)) != np.float32:
        raise MXNetValueError(f"{path} is not in float32.", got=dtype, fix='call cast("float32")')
    if not np.isfinite(layer.weight._reduce()._host()).all():
        raise MXNetValueError(f"the weight of {path} is not finite.")


def quantize_weights(net: Block, dynamic: bool = False, exclude: Sequence[str] = ()) -> list[str]:
    """Keep the weights of a network's ``Dense`` and ``Embedding`` layers in int8, each row with a scale.

    The network is changed, and keeps its methods. Each such layer gets the parameters ``integers`` and
    ``steps`` in the place of its ``weight``. Subclasses of those layers are left as they are.

    Args:
        net: a network that has its parameters, in float32.
        dynamic: also round each row of a dense layer's input to int8, and multiply integers. That is
            faster for many rows, as in an encoder. Without it only the weights are rounded, which is
            as fast for a few rows, as in decoding, and more accurate.
        exclude: regular expressions that are found in the paths of the layers to leave.

    Returns:
        The paths of the layers that were changed.
    """
    patterns = [exclude] if isinstance(exclude, str) else exclude
    kinds = {Dense: Int8Dense, Embedding: Int8Embedding}
    layers: dict[str, Any] = {path: x for path, x in net._walk() if type(x) in kinds}
    if unused := [x for x in patterns if not any(re.search(x, path) for path in layers)]:
        raise MXNetValueError(f"{unused[0]!r} matches no Dense or Embedding layer.")
    left = {x for path, x in layers.items() if any(re.search(y, path) for y in patterns)}
    layers = {path: x for path, x in layers.items() if x not in left}
    if not layers:
        raise MXNetValueError(f"{type(net).__name__} has no Dense or Embedding layer in floats.")
    for path, layer in layers.items():
        _check(path or type(layer).__name__, layer)
    shared: weakref.WeakKeyDictionary[Parameter, Any] = weakref.WeakKeyDictionary()
    for layer in dict.fromkeys(layers.values()):
        if layer.weight not in shared:
            shared[layer.weight] = _in_integers(layer.weight)
        layer.integers, layer.steps = shared[layer.weight]
        layer._named_params._params.update({x._flat_name: x for x in shared[layer.weight]})
        del layer.weight
        layer.__class__, layer._is_dynamic = kinds[type(layer)], dynamic
    allocator.tidy(sum(math.prod(x.integers.shape) for x in layers.values()))
    return list(layers)
