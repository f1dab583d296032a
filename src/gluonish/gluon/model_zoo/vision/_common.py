"""What all families share: their outline, and how they get pretrained weights."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.files import PathLike
from gluonish._core.runtime.device import either
from gluonish.gluon import nn
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.block._names import ours
from gluonish.gluon.contrib.nn import HybridConcurrent
from gluonish.gluon.model_zoo import _timm, model_store
from gluonish.gluon.parameter import Devices

N = TypeVar("N", bound=HybridBlock, covariant=True)


# Old code cuts networks apart by the names of their layers, so every prefix here is 1.9's.


def chain(*blocks: Block, prefix: str | None = "") -> nn.HybridSequential:
    """Blocks that run one after another."""
    with ours():
        sequence = nn.HybridSequential(prefix)
    sequence.add(*blocks)
    return sequence


def side_by_side(*branches: Block, prefix: str = "") -> nn.HybridSequential:
    """Blocks that get the same input, and whose outputs' channels are joined."""
    with ours():
        joined = (HybridConcurrent if is_legacy() else nn.HybridConcatenate)(1, prefix)
    joined.add(*branches)
    return joined


def filled(
    container: nn.HybridSequential, build: Callable[..., Iterable[Block]], *settings: Any
) -> nn.HybridSequential:
    """``container`` with the blocks of ``build(*settings)``, which are named after it."""
    with container._own_scope(is_ours=True):
        container.add(*build(*settings))
    return container


def norm_relu(**options: Any) -> list[Block]:
    """Batch normalization, then ReLU."""
    return [nn.BatchNorm(**options), nn.Activation("relu")]


def imagenet_stem(channels: int) -> list[Block]:
    """The first layers of ResNet and DenseNet, which shrink an image fourfold."""
    return [nn.Conv2D(channels, 7, 2, 3, use_bias=False), *norm_relu(), nn.MaxPool2D(3, 2, 1)]


class Classifier(HybridBlock):
    """``output(features(x))``. Fine-tuning keeps the first part and replaces the second."""

    features: nn.HybridSequential
    output: HybridBlock

    def forward(self, x: Any) -> Any:
        return self.output(self.features(x))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return Classifier.forward(self, x)


class Model(Protocol[N]):
    """A function that builds one network of the zoo."""

    def __call__(
        self,
        pretrained: bool = False,
        device: Devices = None,
        root: PathLike | None = None,
        *,
        ctx: Devices = None,
        **kwargs: Any,
    ) -> N: ...


MODELS: dict[str, Model[HybridBlock]] = {}


def model(name: str, build: Callable[..., N], *settings: Any, **fixed: Any) -> Model[N]:
    """A ``builder`` that ``get_model`` finds as ``name``."""
    MODELS[name] = found = builder(name, build, *settings, **fixed)
    return found


def builder(name: str, build: Callable[..., N], *settings: Any, **fixed: Any) -> Model[N]:
    """The function that calls ``build(*settings, **fixed)`` and can load the weights of ``name``."""

    def get(
        pretrained: bool = False,
        device: Devices = None,
        root: PathLike | None = None,
        *,
        ctx: Devices = None,
        **kwargs: Any,
    ) -> N:
        net = build(*settings, **{**fixed, **kwargs})
        if pretrained:
            saved_as = f"{name}_bn" if kwargs.get("batch_norm") and not fixed else name
            _load_weights(net, saved_as, either(device, ctx), root)
        return net

    get.__name__ = get.__qualname__ = name.replace(".", "_")
    get.__doc__ = f"""The network ``{name}``; further keywords, such as ``classes``, go to its class.

    Args:
        pretrained: load ImageNet weights, from MXNet's file in ``root`` or else from timm.
        device: where those weights go.
        root: by default, ``models`` under ``MXNET_HOME``.
    """
    return get


def _load_weights(net: Block, name: str, device: Devices, root: PathLike | None) -> None:
    try:
        path = model_store.get_model_file(name, root)
    except FileNotFoundError:
        if name not in _timm.REPOSITORIES:
            raise
        source = _timm.REPOSITORIES[name]
        print(f"{name}: MXNet's weights are not here, so using {source}", file=sys.stderr)
        net.load_dict(_timm.weights(name), device)
    else:
        net.load_parameters(path, device)
