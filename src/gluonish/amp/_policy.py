"""Which operators run in half precision and which in float32, and the casts that make it so."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gluonish import _ops
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, as_dtype
from gluonish._core.ir.registry import OPERATORS, Attrs, Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import CAST, invoke
from gluonish._ops.arithmetic import divide

FLOAT32 = np.dtype("float32")
HALVES = (np.dtype("float16"), BFLOAT16)
Condition = tuple[str, str, tuple[str, ...]]  # an operator, an attribute, and some of its values


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names are those of saved graphs, without the prefixes that ``unprefixed`` strips.
HALF = _names("Convolution Deconvolution FullyConnected RNN")
# Those whose results span a wide range, or that add up many terms.
FULL = _names("""
    BilinearSampler CTCLoss Custom DeformablePSROIPooling GridGenerator GroupNorm InstanceNorm
    L2Normalization LRN LayerNorm MakeLoss RMSNorm SpatialTransformer _ctc_log_probabilities
    arccos arcsin arctanh argsort average cosh cumprod cumsum digamma erfinv exp expm1 float_power
    gamma gammaln khatri_rao ldexp log log10 log1p log2 logaddexp mean moments nancumprod nancumsum
    nanmean nanprod nanstd nansum nanvar norm polyval power power_scalar prod rcbrt reciprocal rsqrt
    sinh smooth_l1 square std sum tan topk trace var
""")
# Likewise every operator of these modules of ``_ops``.
FULL_TOPICS = _names("""
    blas decompositions detection.multibox hawkes losses metrics nn.deformable nn.output_layers
    nn.sliding_attention nn.softmaxes norms sketching solving
""")
# Where the two MXNets differ: what only 2.0 runs in half precision, and only 1.9 in float32.
MODERN_HALF = _names("_linalg_gemm _linalg_gemm2 einsum matmul")
LEGACY_FULL = _names("hypot")
CONDITIONAL: tuple[Condition, ...] = (
    ("Activation", "act_type", ("softrelu",)),
    ("LeakyReLU", "act_type", ("elu", "selu")),
)
TAKES_MIXED = ("BatchNorm", "BatchNorm_v1", "amp_multicast")


def unprefixed(name: str) -> str:
    """An operator's name without the prefix of its namespace."""
    for prefix in ("_npi_", "_npx_", "_np_", "_contrib_"):
        name = name.removeprefix(prefix)
    return name


def topic_of(op: Op) -> str:
    """The module of ``_ops`` that defines an operator."""
    return op.fn.__module__.removeprefix("gluonish._ops.")


def default_dtype(op: Op, half: np.dtype, legacy: bool) -> np.dtype | None:
    """What an operator runs in unless the user chooses: ``half``, float32, or None for either."""
    name = unprefixed(op.name)
    if name in HALF or (name in MODERN_HALF and not legacy):
        return half
    is_full = name in FULL or topic_of(op) in FULL_TOPICS or (name in LEGACY_FULL and legacy)
    return FLOAT32 if is_full else None


def operators_in(dtype: np.dtype, half: np.dtype) -> list[str]:
    """The names of the operators that run in ``dtype`` by default, in the present dialect."""
    _ops.load_all()
    found = (op for op in OPERATORS.values() if default_dtype(op, half, is_legacy()) is dtype)
    return sorted({unprefixed(op.name) for op in found})


def half_dtype(target_dtype: DTypeLike, *others: np.dtype) -> np.dtype:
    """A user's ``target_dtype``, which must be a half-precision type or one of ``others``."""
    dtype = as_dtype(target_dtype, object)
    if dtype not in (*HALVES, *others):
        expected = " or ".join(x.name for x in (*HALVES, *others))
        raise MXNetAssertionError("bad target_dtype.", expected=expected, got=dtype.name)
    return dtype


def _known(names: Iterable[str] | None) -> frozenset[str]:
    chosen = frozenset(map(unprefixed, [names] if isinstance(names, str) else names or ()))
    if chosen:
        _ops.load_all()
    if unknown := chosen - {*map(unprefixed, OPERATORS), "Custom"}:
        raise MXNetValueError(
            "unknown operator.",
            expected="names from saved graphs, such as 'FullyConnected' or 'tanh'",
            got=", ".join(sorted(unknown)),
        )
    return chosen


@dataclasses.dataclass(frozen=True)
class Policy:
    """Casts an operator's inputs: to ``dtype``, to float32, or else to the widest among them.

    ``half``, ``full`` and ``conditional`` are the user's choices, which come before the defaults.
    """

    dtype: np.dtype
    half: frozenset[str] = frozenset()
    full: frozenset[str] = frozenset()
    conditional: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, dtype: np.dtype, half: Any, full: Any, conditional: Any) -> Policy:
        """A policy from a user's lists, any of which may be None."""
        half, full = _known(half), _known(full)
        if both := half & full:
            raise MXNetValueError("an operator cannot run in both precisions.", got=sorted(both))
        conditions = tuple(
            (*_known(name), attribute, tuple(map(str, values)))
            for name, attribute, values in conditional or ()
        )
        return cls(dtype, half, full, conditions)  # type: ignore[arg-type]

    def __call__(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        treatment = _treatment(self, op, is_legacy())
        if treatment is None:
            return inputs
        target, conditions, exact = treatment
        floats = {}
        for position, x in enumerate(inputs):
            if isinstance(x, Array):
                if x._is_sparse:
                    return inputs  # sparse arrays have operators of their own
                if x._type.is_float and position not in exact:
                    floats[position] = x._type.dtype
        dtypes = set(floats.values())
        if any(str(attrs.get(name)) in values for name, values in conditions):
            target = FLOAT32
        elif op is divide and attrs.get("rules") == "nd" and not isinstance(inputs[0], Array):
            # A reciprocal, which MXNet has as an operator of its own.
            target = FLOAT32 if target is None else target
        if np.dtype("float64") in dtypes:
            if dtypes.isdisjoint(HALVES):
                return inputs
            target = np.dtype("float64")
        elif target is None:
            if len(dtypes) < 2:
                return inputs
            target = FLOAT32
        written = op.writes(attrs)
        return [
            invoke(CAST, x, dtype=target)
            if floats.get(i, target) != target and i not in written
            else x
            for i, x in enumerate(inputs)
        ]


@functools.lru_cache(maxsize=4096)
def _treatment(
    policy: Policy, op: Op, legacy: bool
) -> tuple[Any, list[Any], frozenset[int]] | None:
    """An operator's dtype (None for the widest), its conditions, and the inputs never to round."""
    name, target = unprefixed(op.name), default_dtype(op, policy.dtype, legacy)
    if name in policy.half or name in policy.full:
        target = policy.dtype if name in policy.half else FLOAT32
    elif target is None and (
        OPERATORS.get(op.name) is not op
        or topic_of(op).startswith("updates")
        or name in TAKES_MIXED
        or "assign" in name
    ):
        return None
    conditions = [rest for owner, *rest in (*policy.conditional, *CONDITIONAL) if owner == name]
    # Lengths and positions may come as floats, and half precision cannot count far.
    arguments = enumerate(inspect.signature(op.fn).parameters)
    exact = frozenset(
        i for i, x in arguments if any(s in x for s in ("length", "index", "indices"))
    )
    return target, conditions, exact
