"""Which operators run in half precision and which in float32, and the casts that make it so."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gluonish import _ops
from gluonish._core.array import CAST, Array, invoke
from gluonish._core.array_type import BFLOAT16, DTypeLike, as_dtype
from gluonish._core.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.registry import OPERATORS, Attrs, Op

FLOAT32 = np.dtype("float32")
HALVES = (np.dtype("float16"), BFLOAT16)
Condition = tuple[str, str, tuple[str, ...]]  # an operator, an attribute, and some of its values


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names are those of saved graphs, without the prefixes that ``unprefixed`` strips.
HALF = _names("""
    Convolution Deconvolution FullyConnected RNN batch_dot dot einsum inner
    interleaved_matmul_encdec_qk interleaved_matmul_encdec_valatt interleaved_matmul_selfatt_qk
    interleaved_matmul_selfatt_valatt matmul multi_dot tensordot
""")
# Those whose results span a wide range, or that add up many terms.
FULL = _names("""
    BilinearSampler CTCLoss GridGenerator GroupNorm InstanceNorm L2Normalization LRN LayerNorm
    MakeLoss RMSNorm SoftmaxActivation SoftmaxOutput SpatialTransformer _ctc_log_probabilities
    arccos arcsin cosh cumprod cumsum digamma erfinv exp expm1 float_power gamma gammaln log
    log10 log1p log2 log_softmax logaddexp masked_log_softmax masked_softmax mean moments
    nanmean nanprod nanstd nansum nanvar norm power power_scalar prod rcbrt reciprocal rsqrt
    sinh smooth_l1 softmax softmax_cross_entropy softmin square std sum tan var
""")
CONDITIONAL: tuple[Condition, ...] = (
    ("Activation", "act_type", ("softrelu",)),
    ("LeakyReLU", "act_type", ("elu", "selu")),
)
_FULL_TOPICS = ("losses", "metrics", "linalg")  # modules of ``_ops``
_TAKES_MIXED = ("BatchNorm", "BatchNorm_v1", "amp_multicast")


def unprefixed(name: str) -> str:
    """An operator's name without the prefix of its namespace."""
    for prefix in ("_npi_", "_npx_", "_np_", "_contrib_"):
        name = name.removeprefix(prefix)
    return name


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
    if unknown := chosen - set(map(unprefixed, OPERATORS)) - HALF - FULL:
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
        treatment = _treatment(self, op)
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
def _treatment(policy: Policy, op: Op) -> tuple[Any, list[Any], frozenset[int]] | None:
    """An operator's dtype (None for the widest), its conditions, and the inputs never to round."""
    name, topic = (
        unprefixed(op.name),
        op.fn.__module__.removeprefix("gluonish._ops.").split(".")[0],
    )
    target = None
    if name in policy.half or (name in HALF and name not in policy.full):
        target = policy.dtype
    elif name in policy.full or name in FULL or topic in _FULL_TOPICS:
        target = FLOAT32
    elif (
        OPERATORS.get(op.name) is not op
        or topic == "updates"
        or name in _TAKES_MIXED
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
