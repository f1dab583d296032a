"""Quantizing a Symbol with its arrays."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gluonish import symbol
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import Device, cpu, either
from gluonish._ops.partial_shapes import is_known
from gluonish.contrib.quantization import _calibration
from gluonish.contrib.quantization._fusing import Choices, fused
from gluonish.contrib.quantization._graphs import for_inference
from gluonish.contrib.quantization._ranging import calibrated
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import in_order, name_of

Arrays = dict[str, Any]
Model = tuple[Any, Arrays, Arrays]


def _collector(mode: str | None, dtype: str, own: Any) -> Any:
    modes = "none", "naive", "entropy", "custom", "customize"
    is_own = check_choice("calib_mode", mode or "none", modes).startswith("custom")
    if is_own != (own is not None):
        raise MXNetValueError('calib_mode="custom" and a LayerOutputCollector go together.')
    if mode == "entropy":
        return _calibration.Histograms(is_signed=dtype == "int8")
    return _calibration.Extremes() if mode == "naive" else own


def _ranges(collector: Any) -> Mapping[str, Any]:
    return getattr(collector, "post_collect", lambda: collector.min_max_dict)()


def _model(like: Any, ports: Sequence[Port], arrays: Mapping[str, Any]) -> Model:
    """A Symbol, with those of the arrays that it reads."""
    made = like._of(ports)
    names = made.list_arguments(), made.list_auxiliary_states()
    return made, *({name: arrays[name] for name in x if name in arrays} for x in names)  # type: ignore[return-value]


def _loaded(sym: Any, arg_params: Any, aux_params: Any) -> tuple[Any, Arrays]:
    sym = symbol.load(sym) if isinstance(sym, str) else sym
    if not isinstance(sym, symbol.Symbol):
        raise MXNetTypeError("bad sym.", expected="a Symbol", got=type(sym).__name__)
    return sym, {**arg_params, **aux_params}


def quantized(
    sym: Any,
    arrays: Arrays,
    example: Mapping[str, Any],
    data: Iterable[Sequence[Any]] | None,
    choices: Choices,
    calibration: tuple[str | None, Any],
    device: Device | None,
    logger: Any,
) -> Model:
    """Both steps. ``example`` has an array for each input, or None, and ``data`` the batches."""
    collector = _collector(calibration[0], choices.dtype, calibration[1])
    if collector is not None and data is None:
        fix = 'pass a few hundred examples, or calib_mode="none"'
        raise MXNetValueError(f"calib_mode={calibration[0]!r} needs calib_data.", fix=fix)
    ports = for_inference(sym._ports, rename=True)
    nodes, given = in_order(ports), {**arrays, **example}
    known = {Port(x): given.get(x.name) for x in nodes if x.is_variable}
    shapes = Inference.from_arrays(nodes, {k: x for k, x in known.items() if x is not None})
    outputs, weights, observed = fused(
        ports,
        arrays,
        choices,
        lambda port: (is_known(shape := shapes.shape(port)) and shape) or None,
    )
    if collector is not None and data is not None:
        collector.include_layers = list(map(name_of, observed))
        count = _calibration.observe(observed, arrays, [*example], data, collector, device or cpu())
        if not count:
            raise MXNetValueError("calib_data has no batches.")
        outputs = calibrated(outputs, _ranges(collector), choices)
        if logger is not None:
            logger.info("Calibrated %d arrays on %d batches", len(observed), count)
    return _model(sym, outputs, arrays | weights)


def peeked(data: Any, examples: int | None, count: int | None) -> tuple[list[Any], Any]:
    """The first batch of ``calib_data``, and all that are to be used."""
    if data is None:
        return [], None
    batches = _calibration.limited(_calibration.batches(data), examples, count)
    if (first := next(batches, None)) is None:
        raise MXNetValueError("calib_data has no batches.")
    return first, itertools.chain([first], batches)


def quantize_model(
    sym: Any,
    arg_params: Arrays,
    aux_params: Arrays,
    data_names: Sequence[str] = ("data",),
    label_names: Sequence[str] | None = ("softmax_label",),
    ctx: Device | None = None,
    excluded_sym_names: Sequence[str] | None = None,
    excluded_op_names: Sequence[str] | None = None,
    calib_mode: str = "entropy",
    calib_data: Any = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "tensor-wise",
    logger: Any = None,
    *,
    device: Device | None = None,
    num_calib_batches: int | None = None,
) -> Model:
    """A model whose convolutions and dense layers multiply integers, for inference.

    Args:
        sym, arg_params, aux_params: the model, as ``load_checkpoint`` gives it. It is not changed.
        data_names: its inputs, in the order of a batch's arrays.
        label_names: its labels, which calibration has no use for.
        excluded_sym_names, excluded_op_names: as ``exclude_layers`` and ``exclude_operators`` of
            ``quantize_net``, which describes the other arguments too.

    Returns:
        The new Symbol, its arguments and its auxiliary states.
    """
    choices = quantized_dtype, quantize_mode, quantize_granularity
    first, data = peeked(calib_data, num_calib_examples, num_calib_batches)
    names = [data_names] if isinstance(data_names, str) else data_names
    return quantized(
        *_loaded(sym, arg_params, aux_params),
        dict.fromkeys(names) | dict(zip(names, first, strict=False)),
        data,
        Choices(*choices, excluded_sym_names, excluded_op_names),
        (calib_mode, None),
        either(device, ctx),
        logger,
    )


quantize_model_mkldnn = quantize_model_onednn = quantize_model


def quantize_graph(
    sym: Any,
    arg_params: Arrays,
    aux_params: Arrays,
    ctx: Device | None = None,
    excluded_sym_names: Sequence[str] | None = None,
    excluded_op_names: Sequence[str] | None = None,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    LayerOutputCollector: Any = None,
    logger: Any = None,
    *,
    device: Device | None = None,
) -> tuple[Any, Arrays, Arrays, Any]:
    """The first half of ``quantize_model``, for those who run the calibration themselves.

    The arguments are those of ``quantize_model`` and ``quantize_net``. The result suits any device.

    Returns:
        A model that finds its ranges as it runs, and a collector. Make that one's ``collect`` the
        monitor of the float model, with ``monitor_all=True``, run some batches, and call ``calib_graph``.
    """
    kinds = quantized_dtype, quantize_mode, quantize_granularity
    choices = Choices(*kinds, excluded_sym_names, excluded_op_names)
    collector = _collector(calib_mode, quantized_dtype, LayerOutputCollector)
    sym, arrays = _loaded(sym, arg_params, aux_params)
    ports = for_inference(sym._ports, rename=False)
    outputs, weights, observed = fused(ports, arrays, choices, lambda port: None)
    if collector is not None:
        collector.include_layers, collector._choices = list(map(name_of, observed)), choices
    return *_model(sym, outputs, arrays | weights), collector


def calib_graph(
    qsym: Any,
    arg_params: Arrays,
    aux_params: Arrays,
    collector: Any,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    logger: Any = None,
) -> Model:
    """The second half of ``quantize_model``.

    Args:
        qsym, arg_params, aux_params, collector: what ``quantize_graph`` gave, once the collector has
            seen some batches.
        calib_mode, quantized_dtype: what that was given, which the collector remembers.
        logger: gets a line of progress.

    Returns:
        The calibrated Symbol, its arguments and its auxiliary states.
    """
    if calib_mode in (None, "none") or not hasattr(collector, "_choices"):
        raise MXNetValueError("calib_graph needs the collector and the mode of quantize_graph.")
    outputs = calibrated(qsym._ports, ranges := _ranges(collector), collector._choices)
    if logger is not None:
        logger.info("Calibrated %d arrays", len(ranges))
    return _model(qsym, outputs, {**arg_params, **aux_params})
