"""Switching mixed precision on, for a process or for one block, and scaling the loss."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from gluonish import _ops
from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError, check_choice
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import process, scope
from gluonish._core.ir.array_type import BFLOAT16, DTypeLike
from gluonish._core.ir.registry import OPERATORS
from gluonish._core.ir.traits import Kind, Precision
from gluonish._core.runtime.device import Device, either
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish.amp._graphs import (
    Conditions,
    Names,
    convert_model as convert_model,
    convert_symbol as convert_symbol,
)
from gluonish.amp._loss_scaler import LossScaler
from gluonish.amp._policy import (
    FLOAT32,
    HALVES,
    Policy,
    conditions_of,
    half_dtype,
    operators_in,
    operators_of_one_array,
)
from gluonish.gluon import Block, Trainer, nn
from gluonish.gluon.nn.conv_layers import _Conv

bfloat16 = BFLOAT16
float_types_cpu, float_types_gpu = (BFLOAT16, FLOAT32.type), (HALVES[0].type, FLOAT32.type)
_amp_initialized = False  # GluonNLP reads this


def init(
    target_dtype: DTypeLike = "float16",
    target_precision_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    fp32_ops: Names = None,
    layout_optimization: bool = False,
) -> None:
    """From now on, run products and convolutions in half precision, and what needs it in float32.

    Args:
        target_dtype: ``"float16"`` or ``"bfloat16"``; ``"float32"`` switches it off again.
        target_precision_ops: more operators to run in half precision, by name.
        conditional_fp32_ops: ``(operator, attribute, values)`` for those that run in float32 when
            the attribute has one of the values.
        fp32_ops: more operators to run in float32.
        layout_optimization: a hint with no effect, since layouts are always chosen for you.
    """
    global _amp_initialized
    dtype = half_dtype(target_dtype, FLOAT32)
    policy = Policy.of(dtype, target_precision_ops, fp32_ops, conditional_fp32_ops)
    _amp_initialized = dtype != FLOAT32
    process.casts = policy.over_edited_lists() if _amp_initialized else None


def warn_if_model_exists() -> None:
    """MXNet's warning that ``init`` comes too late. Here it never does: it reaches every block."""


def init_trainer(
    optimizer_or_trainer: Trainer, loss_scaler: LossScaler | None = None
) -> LossScaler:
    """Give a Trainer dynamic loss scaling, and return the scaler.

    A step whose gradients overflow then leaves the weights and the optimizer's arrays alone.
    """
    if not isinstance(loss_scaler, LossScaler | None):
        raise MXNetTypeError("bad loss_scaler.", expected="a LossScaler", got=repr(loss_scaler))
    trainer = _checked(optimizer_or_trainer)
    trainer._amp_loss_scaler = loss_scaler or trainer._amp_loss_scaler or LossScaler()
    return trainer._amp_loss_scaler


def _checked(trainer: Any) -> Trainer:
    if not isinstance(trainer, Trainer):
        raise MXNetTypeError("loss scaling needs a gluon.Trainer.", got=type(trainer).__name__)
    return trainer


def _scaler(trainer: Any) -> LossScaler:
    if _checked(trainer)._amp_loss_scaler is None:
        raise MXNetAssertionError(
            "this Trainer has no loss scaling.", fix="call amp.init_trainer(trainer) first"
        )
    return trainer._amp_loss_scaler


@contextlib.contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Give the loss, or a list of losses, multiplied by the loss scale: call ``backward`` on that.

    The Trainer's next step divides the gradients by the same factor.
    """
    scaler = _scaler(optimizer_or_trainer)
    losses = loss if isinstance(loss, list | tuple) else [loss]
    if not all(isinstance(x, Array) for x in losses):
        raise MXNetTypeError("bad loss.", expected="an array or a list of them", got=repr(loss))
    with scope(recording=True):
        scaled = list(map(scaler._scaled, losses))
    yield scaled if losses is loss else scaled[0]


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Divide the gradients by the loss scale now, so that they can be clipped or read."""
    scaler = _scaler(optimizer_or_trainer)
    scaler._unscale([grad for x in optimizer_or_trainer._params for grad in x._grad or ()])


@tagged("gluonish.amp:casting hook")
class _Casting:
    """Replaces a block's ``forward``, and runs that under a policy."""

    def __init__(self, block: Block, policy: Policy) -> None:
        self._block, self._policy = block, policy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with scope(casts=self._policy):
            result = type(self._block).forward(self._block, *args, **kwargs)
        return nests.map_arrays(lambda x: x.astype(FLOAT32) if x.dtype in HALVES else x, result)


def convert_hybrid_block(
    block: Block,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Conditions = None,
    excluded_sym_names: Names = None,
    device: Device | None = None,
    cast_optional_params: bool = False,
    *,
    ctx: Device | None = None,
) -> Block:
    """A hybridized copy of ``block`` that runs in mixed precision, and takes and gives float32.

    Args:
        target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops: as for ``init``.
        excluded_sym_names: the paths of children to leave in float32, such as ``"features.0"``.
        device: where to put the copy; by default where ``block`` is.
        cast_optional_params: store dense and convolution layers' parameters in half precision.
    """
    if not isinstance(block, Block):
        raise MXNetTypeError("only a block can be converted.", got=type(block).__name__)
    policy = Policy.of(half_dtype(target_dtype), target_dtype_ops, fp32_ops, conditional_fp32_ops)
    result = copy.deepcopy(block)
    children = dict(result._walk())
    vars(result)["forward"] = _Casting(result, policy)
    excluded: set[int] = set()
    for path in excluded_sym_names or ():
        child = children[check_choice("child in excluded_sym_names", path, list(children)[1:])]
        vars(child)["forward"] = _Casting(child, Policy(FLOAT32))
        excluded.update(id(part) for _, part in child._walk())
    if cast_optional_params:
        for child in children.values():
            if isinstance(child, nn.Dense | _Conv) and id(child) not in excluded:
                operator = "FullyConnected" if isinstance(child, nn.Dense) else child._op_name
                if operator not in policy.full:
                    child.cast(policy.dtype)
    if (device := either(device, ctx)) is not None:
        result.reset_device(device)
    result.hybridize()
    return result


def list_lp16_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in half precision."""
    half_dtype(target_dtype)
    return operators_in(Precision.HALF)


def list_fp32_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in float32."""
    half_dtype(target_dtype)
    return operators_in(Precision.FULL)


def list_conditional_fp32_ops(target_dtype: DTypeLike) -> list[tuple[str, str, list[str]]]:
    """``(operator, attribute, values)`` for the operators that run in float32 at those values."""
    half_dtype(target_dtype)
    _ops.load_all()
    conditions = sorted(conditions_of(OPERATORS.values()))
    return [(name, attribute, list(values)) for name, attribute, values in conditions]


def list_lp16_fp32_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that take their inputs in whatever precision they come."""
    half_dtype(target_dtype)
    return sorted({*operators_in(Precision.UNCHANGED), *operators_of_one_array()})


def list_widest_type_cast(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in the widest precision among their inputs."""
    half_dtype(target_dtype)
    return sorted(set(operators_in(Precision.WIDEST)) - operators_of_one_array())


def list_loss_output_functions(target_dtype: DTypeLike) -> list[str]:
    """The output layers, whose gradient is that of a loss."""
    half_dtype(target_dtype)
    _ops.load_all()
    return sorted({op.name for op in OPERATORS.values() if op.kind is Kind.OUTPUT_LAYER})


def list_lp16_use_fp32_params(target_dtype: DTypeLike) -> dict[str, list[str]] | None:
    """By operator, the inputs that stay float32 beside bfloat16 data; None for float16, as in MXNet."""
    if half_dtype(target_dtype) != bfloat16:
        return None
    inputs = ["", "gamma", "beta", "moving_mean", "moving_var"]
    return {name: list(inputs) for name in ("BatchNorm", "BatchNormWithReLU")}
