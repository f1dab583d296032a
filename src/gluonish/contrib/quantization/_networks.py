"""Quantizing a block, by way of its graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.runtime.device import Device, either
from gluonish._core.tracing.array import default_kind
from gluonish.contrib.quantization._fusing import Choices
from gluonish.contrib.quantization._models import peeked, quantized
from gluonish.gluon import HybridBlock, Parameter, SymbolBlock
from gluonish.gluon.block._graph import graph_block
from gluonish.io import DataDesc


def quantize_net(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    exclude_layers: Sequence[str] | None = None,
    exclude_layers_match: Sequence[str] | None = None,
    exclude_operators: Sequence[str] | None = None,
    calib_data: Any = None,
    data_shapes: Sequence[Any] | None = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Device | None = None,
    logger: Any = None,
    *,
    quantize_granularity: str = "tensor-wise",
    num_calib_batches: int | None = None,
    LayerOutputCollector: Any = None,
    device: Device | None = None,
) -> SymbolBlock:
    """A copy of a network whose convolutions and dense layers multiply integers, for inference.

    Args:
        network: a block that has its parameters. It is hybridized, and otherwise not changed.
        quantized_dtype: what the layers' inputs become: ``"int8"``, ``"uint8"``, or ``"auto"`` for uint8
            where nothing is negative.
        quantize_mode: ``"full"`` takes every such layer. ``"smart"`` leaves those in floats whose
            filters read fewer than 32 numbers, such as a first convolution of 3×3.
        exclude_layers: the layers to leave in floats, by the names of their nodes or their blocks' paths.
        exclude_layers_match: the same, as regular expressions that are found in those.
        exclude_operators: the same, by operator, such as ``"FullyConnected"``.
        calib_data: a ``DataLoader``, a ``DataIter`` or a list of batches. Labels are passed over.
        data_shapes: a ``DataDesc`` or a shape for each input, if there is no ``calib_data``.
        calib_mode: how the range of each array is chosen. ``"naive"`` takes its extremes on
            ``calib_data``, ``"entropy"`` the range that loses least information there, and ``"none"``
            its extremes in each batch that the network runs. ``"custom"`` asks ``LayerOutputCollector``.
        num_calib_examples, num_calib_batches: how much of ``calib_data`` is enough; by default all.
        ctx, device: where the calibration runs and the result lies; by default where the network is.
        logger: gets a line of progress.
        quantize_granularity: ``"channel-wise"`` gives each row of a dense layer's weight its own scale,
            and ``"tensor-wise"`` one to all. A convolution's filters always have their own.
        LayerOutputCollector: a ``CalibrationCollector``.

    Returns:
        A block with the same inputs and outputs, which ``export`` saves.
    """
    if not isinstance(network, HybridBlock):
        raise MXNetTypeError("bad network.", expected="a HybridBlock", got=type(network).__name__)
    kinds = quantized_dtype, quantize_mode, quantize_granularity
    choices = Choices(*kinds, exclude_layers, exclude_operators, exclude_layers_match)
    first, data = peeked(calib_data, num_calib_examples, num_calib_batches)
    placed = (x for x in network.collect_params().values() if x._data is not None)
    home = next((x.list_device()[0] for x in placed), None)
    example = first[: len(data_shapes or first)] or list(map(_zeros, data_shapes or ()))
    graph, example = _graph_of(network, [x.as_in_context(home or x.device) for x in example])
    arrays = {name: x._reduce() for name, x in graph._parameters().items()}
    device = either(device, ctx) or home
    sym, arguments, states = quantized(
        graph._symbol,
        arrays,
        dict(zip(graph._input_names, example, strict=True)),
        data,
        choices,
        (calib_mode, LayerOutputCollector),
        device,
        logger,
    )
    parameters = {}
    for name, x in (arguments | states).items():
        parameters[name] = Parameter(name, "null", x.shape, x.dtype, differentiable=False)
        parameters[name]._flat_name = name
        parameters[name]._load_init(x, device)
    return graph_block(sym, graph._input_names, parameters, graph._out_format)


def _zeros(description: Any) -> Any:
    is_named = isinstance(description, DataDesc) or isinstance(description[0], str)
    shape, dtype = description[1] if is_named else description, getattr(description, "dtype", None)
    return nd.zeros(shape, dtype=dtype or "float32")._as_frontend(default_kind())


def _graph_of(network: HybridBlock, batch: list[Any]) -> tuple[SymbolBlock, list[Any]]:
    """The network's graph, and those of a batch's first arrays that it takes."""
    if not batch:
        raise MXNetValueError("the inputs are not known.", fix="pass calib_data or data_shapes")
    network.hybridize()
    while True:
        try:
            with scope(recording=False, training=False):
                network(*batch)
        except (TypeError, MXNetError):  # the last may be a label
            if not (batch := batch[:-1]):
                raise
        else:
            break
    if (graph := network._as_symbol_block()) is None:
        fix = "quantize its hybridizable parts, or use quantize_weights"
        raise MXNetValueError(f"{type(network).__name__} cannot be traced into a graph.", fix=fix)
    return graph, batch


def quantize_net_v2(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    exclude_layers: Sequence[str] | None = None,
    exclude_layers_match: Sequence[str] | None = None,
    exclude_operators: Sequence[str] | None = None,
    calib_data: Any = None,
    data_shapes: Sequence[Any] | None = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Device | None = None,
    LayerOutputCollector: Any = None,
    logger: Any = None,
) -> SymbolBlock:
    """``quantize_net``, with the arguments in another order."""
    return quantize_net(**locals())
