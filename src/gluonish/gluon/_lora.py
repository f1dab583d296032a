"""Low-rank adapters (Hu et al., 2021) on ``Dense`` layers."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as onp

from gluonish import initializer
from gluonish._arrays import saving
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import as_dtype
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import adopt, default_kind
from gluonish._ops.nn.dropping import check_rate
from gluonish.gluon._operands import is_np
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.nn import Dense, Dropout
from gluonish.gluon.nn._common import check_counts
from gluonish.gluon.parameter import Parameter, _saved


class Adapter(HybridBlock):
    """``scale * up(down(dropout(x)))``, which a ``Dense`` adds to its product as its child ``lora``.

    ``up`` starts at zero. ``scale`` is a parameter that is saved and not learnt.

    Args:
        layer: the ``Dense``, whose shape must be known.
        rank, scale, dropout: as for ``add``, with ``alpha / rank`` as the scale.

    Shape:
        ``(..., in_units)`` to ``(..., units)``, as the layer.

    Examples:
        >>> layer = nn.Dense(8, in_units=4)
        >>> adapter = gluon.lora.Adapter(layer, rank=2, scale=1.0, dropout=0.0)
        >>> adapter.initialize()
        >>> print(abs(adapter(np.ones((3, 4)))).max())
        0.0
    """

    def __init__(self, layer: Dense, rank: int, scale: float, dropout: float) -> None:
        with layer._own_scope(is_ours=True):
            super().__init__(prefix="lora_")
        (outputs, inputs), dtype = layer.weight.shape, layer.weight.dtype
        first = initializer.Uniform(1 / math.sqrt(inputs))
        with self._own_scope(is_ours=True):
            self.dropout = Dropout(dropout)
            self.down = Dense(rank, None, False, layer._flatten, dtype, first, in_units=inputs)
            self.up = Dense(outputs, None, False, False, dtype, "zeros", in_units=rank)
        fixed = {"init": initializer.Constant(scale), "differentiable": False}
        self.scale = self._new_parameter("scale", shape=(1,), dtype=dtype, **fixed)

    def forward(self, x: Any) -> Any:
        return self.up(self.down(self.dropout(x)) * self.scale.data(x.device))

    def hybrid_forward(self, F: Any, x: Any, scale: Any) -> Any:
        narrow = self.down(self.dropout(x))
        return self.up(narrow * scale if is_np(narrow) else F.broadcast_mul(narrow, scale))


def _dense_layers(net: Block) -> dict[str, Dense]:
    blocks = dict(net._walk())
    inner = {child for x in blocks.values() if isinstance(x, Adapter) for child in (x.down, x.up)}
    return {path: x for path, x in blocks.items() if isinstance(x, Dense) and x not in inner}


def _adapted(net: Block) -> dict[str, Dense]:
    found = {path: x for path, x in _dense_layers(net).items() if x._is_adapted}
    if not found:
        raise MXNetValueError(f"{type(net).__name__} has no adapters.", fix="call lora.add first")
    return found


def _adapter(path: str, layer: Dense, rank: int, scale: float, dropout: float) -> Adapter:
    if type(layer).forward is not Dense.forward:
        raise MXNetValueError(f"{path} has a forward of its own, which would not use an adapter.")
    if hasattr(layer, "lora"):
        raise MXNetValueError(f"{path} has an adapter already.", fix="call lora.merge first")
    if layer.weight._data is None:
        fix = "initialize or load the network, and pass one batch through it if shapes are deferred"
        raise MXNetValueError(f"{path} has no weight yet.", fix=fix)
    adapter = Adapter(layer, rank, scale, dropout)
    adapter.initialize(device=layer.weight.list_device())
    return adapter


def _train_only(net: Block, names: Any) -> None:
    """Freeze all but the adapters and the parameters at these paths."""
    parameters = net._collect_params_with_prefix()
    kept = {parameters[name] for name in names}
    kept.update(x for layer in _adapted(net).values() for x in layer.lora.collect_params().values())
    for parameter in parameters.values():
        if parameter not in kept:
            parameter.grad_req = "null"
        elif parameter.grad_req == "null":
            parameter.grad_req = "write"


def _matching(pattern: str, paths: Any, what: str) -> list[str]:
    if not (found := [path for path in paths if re.search(pattern, path)]):
        examples = ", ".join(dict.fromkeys(re.sub(r"\d+", "0", path) for path in paths))
        raise MXNetValueError(f"{pattern!r} matches no {what}.", expected=f"part of: {examples}")
    return found


def add(
    net: Block,
    pattern: str,
    rank: int = 8,
    alpha: float | None = None,
    dropout: float = 0.0,
    train: str | None = None,
) -> list[str]:
    """Give some ``Dense`` layers adapters, and freeze the rest. Make the ``Trainer`` afterwards.

    Args:
        net: a network that has its parameters.
        pattern: a regular expression that is found in the paths of those layers.
        rank: the features between an adapter's two matrices.
        alpha: an adapter's output is scaled by ``alpha / rank``; by default it is ``rank``.
        dropout: the rate for an adapter's input.
        train: one that is found in the paths of other parameters to learn. A head that
            ``from_pretrained`` has made anew is learnt in any case.

    Returns:
        The paths of the layers.
    """
    check_counts(rank=rank)
    layers, scale = _dense_layers(net), 1 if alpha is None else alpha / rank
    paths = _matching(pattern, layers, "Dense layer")
    others = _matching(train, net._collect_params_with_prefix(), "parameter") if train else []
    is_first = not any(x._is_adapted for x in layers.values())
    others += [
        path
        for path, x in net._collect_params_with_prefix().items()
        if x.grad_req != "null" and (x._is_new or not is_first)
    ]
    adapters = [_adapter(x, layers[x], rank, scale, check_rate(dropout)) for x in paths]
    for path, adapter in zip(paths, adapters, strict=True):
        layers[path].lora, layers[path]._is_adapted = adapter, True
    _train_only(net, others)
    return paths


def save(net: Block, filename: PathLike) -> None:
    """Write the adapters, and whatever else training changes, in the format of the file's ending.

    Args:
        net: a network with adapters.
        filename: such as ``"adapters.safetensors"``.
    """
    scales = {layer.lora.scale for layer in _adapted(net).values()}
    statistics = {
        parameter
        for _, block in net._walk()
        for name, parameter in block._reg_params.items()
        if name.startswith("running_")
    }
    changing = scales | statistics
    parameters = net._collect_params_with_prefix().items()
    kept = {path: x for path, x in parameters if x.grad_req != "null" or x in changing}
    _saved.save(kept, filename, deduplicate=False)


def load(net: Block, filename: PathLike) -> None:
    """Take what ``save`` wrote, adding the adapters that the network lacks, and freeze as ``add`` did.

    Args:
        net: the network that was adapted, with its original weights. If the file does not fit, it
            is left as it was.
        filename: the file.
    """
    saved = saving.load(filename, default_kind())
    layers, ending = _dense_layers(net), "lora.down.weight"
    names = [name for name in saved if isinstance(name, str) and name.endswith(ending)]
    ranks = {name.removesuffix(ending).rstrip("."): len(saved[name]) for name in names}
    if not ranks:
        raise MXNetValueError(f"{filename} holds no adapters.", fix="write it with lora.save")
    new = {
        layer: _adapter(path, layer, ranks[path], 1, 0)
        for path, layer in layers.items()
        if path in ranks and not layer._is_adapted
    }
    for layer, adapter in new.items():
        layer.lora, layer._is_adapted = adapter, True
    try:
        net.load_dict(saved, allow_missing=True, cast_dtype=True)
    except Exception:
        for layer in new:
            del layer.lora, layer._is_adapted
        raise
    _train_only(net, saved)


def merged_weight(layer: Dense) -> onp.ndarray:
    """The weight with which a layer computes the same without its adapter."""
    own = layer.weight, layer.lora.up.weight, layer.lora.down.weight, layer.lora.scale
    weight, up, down, scale = (x._reduce()._host() for x in own)
    wide = onp.promote_types(weight.dtype, "float32")
    change = up.astype(wide) @ (down.astype(wide) * scale.astype(wide))
    return (weight + change).astype(weight.dtype)


def merge(net: Block) -> None:
    """Add each adapter into its layer's weight, and remove it. Frozen parameters stay frozen.

    Args:
        net: a network with adapters. A layer whose weight is shared gets one of its own.
    """
    uses = [x for block in {x for _, x in net._walk()} for x in block._reg_params.values()]
    for layer in dict.fromkeys(_adapted(net).values()):
        merged, weight = adopt(merged_weight(layer), CPU), layer.weight
        if uses.count(weight) > 1:
            layer.weight = Parameter("weight", weight.grad_req, dtype=as_dtype(weight.dtype))
        layer.weight._load_init(merged, weight.list_device())
        del layer.lora, layer._is_adapted
