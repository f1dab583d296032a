"""The casts that give each operator its precision: its own, or the one that the user chose."""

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
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, as_dtype
from gluonish._core.ir.registry import OPERATORS, Attrs, Op, unprefixed
from gluonish._core.ir.traits import ByDialect, FullIf, Precision
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import cast_for_amp
from gluonish._ops.arithmetic import divide
from gluonish.amp._edits import edits

FLOAT32 = np.dtype("float32")
HALVES = (np.dtype("float16"), BFLOAT16)
Condition = tuple[str, str, tuple[str, ...]]  # an operator, an attribute, and some of its values


def short_name(name: str) -> str:
    """An operator's name in the lists, which do not say what namespace it is in."""
    return unprefixed(name).removeprefix("_contrib_")


def default_precision(op: Op, legacy: bool) -> Precision:
    """What an operator runs in unless the user chooses, or one of its attributes does."""
    if isinstance(op.precision, ByDialect):
        return op.precision.legacy if legacy else op.precision.modern
    return Precision.WIDEST if isinstance(op.precision, FullIf) else op.precision


def operators_in(precision: Precision) -> list[str]:
    """The names of the operators that have ``precision`` by default, in the present dialect."""
    _ops.load_all()
    found = (op for op in OPERATORS.values() if default_precision(op, is_legacy()) is precision)
    return sorted({short_name(op.name) for op in found})


def operators_of_one_array() -> set[str]:
    """The names of those for which the widest input's precision is simply their input's."""

    _ops.load_all()

    def arrays(op: Op) -> list[Any]:
        return [
            p.kind for p in inspect.signature(op.fn).parameters.values() if p.kind < p.KEYWORD_ONLY
        ]

    one = [inspect.Parameter.POSITIONAL_OR_KEYWORD]
    several = {short_name(op.name) for op in OPERATORS.values() if arrays(op) != one}
    return set(operators_in(Precision.WIDEST)) - several


def conditions_of(ops: Iterable[Op]) -> list[Condition]:
    """When those of ``ops`` whose precision depends on an attribute run in float32."""
    return [(short_name(op.name), *op.precision) for op in ops if isinstance(op.precision, FullIf)]


def half_dtype(target_dtype: DTypeLike, *others: np.dtype) -> np.dtype:
    """A user's ``target_dtype``, which must be a half-precision type or one of ``others``."""
    dtype = as_dtype(target_dtype, object)
    if dtype not in (*HALVES, *others):
        expected = " or ".join(x.name for x in (*HALVES, *others))
        raise MXNetAssertionError("bad target_dtype.", expected=expected, got=dtype.name)
    return dtype


def _known(names: Iterable[str] | None) -> frozenset[str]:
    chosen = frozenset(map(short_name, [names] if isinstance(names, str) else names or ()))
    if chosen:
        _ops.load_all()
    if unknown := chosen - {*map(short_name, OPERATORS), "Custom"}:
        raise MXNetValueError(
            "unknown operator.",
            expected="names from saved graphs, such as 'FullyConnected' or 'tanh'",
            got=", ".join(sorted(unknown)),
        )
    return chosen


@tagged("gluonish.amp:policy")
@dataclasses.dataclass(frozen=True)
class Policy:
    """Casts an operator's inputs: to ``dtype``, to float32, or else to the widest among them.

    ``half``, ``full`` and ``conditional`` are the user's choices, which come before the defaults.
    The operators in ``freed`` have no default.
    """

    dtype: np.dtype
    half: frozenset[str] = frozenset()
    full: frozenset[str] = frozenset()
    conditional: tuple[Condition, ...] = ()
    freed: frozenset[str] = frozenset()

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

    def over_edited_lists(self) -> Policy:
        """This policy, with what a program has changed in ``amp.lists`` where it does not choose."""
        half, not_half = edits(self.dtype.name, "half")
        full, not_full = edits(self.dtype.name, "full")
        conditions, dropped = edits(self.dtype.name, "conditional")
        edited = self.of(self.dtype, half, full, conditions)
        return Policy(
            self.dtype,
            self.half | (edited.half - self.full),
            self.full | (edited.full - self.half),
            self.conditional + edited.conditional,
            frozenset((*not_half, *not_full, *(name for name, _, _ in dropped))),
        )

    def target_for(self, op: Op, attrs: Attrs) -> np.dtype | None:
        """The dtype for the inputs of a Symbol's node, unless they decide it themselves."""
        treatment = _treatment(self, OPERATORS.get(op.name, op), is_legacy())
        target, conditions = treatment or (None, ())
        return FLOAT32 if _any_holds(conditions, attrs) else target

    def __call__(self, op: Op, inputs: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        treatment = _treatment(self, op, is_legacy())
        if treatment is None:
            return inputs
        target, conditions = treatment
        floats = {}
        for position, x in enumerate(inputs):
            if isinstance(x, Array):
                if x._is_sparse:
                    return inputs  # sparse arrays have operators of their own
                if x._type.is_float and position not in op.indices:
                    floats[position] = x._type.dtype
        dtypes = set(floats.values())
        if _any_holds(conditions, attrs):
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
            cast_for_amp(x, target) if floats.get(i, target) != target and i not in written else x
            for i, x in enumerate(inputs)
        ]


def _any_holds(conditions: Iterable[Any], attrs: Attrs) -> bool:
    return any(str(attrs.get(name)) in values for name, values in conditions)


@functools.lru_cache(maxsize=4096)
def _treatment(policy: Policy, op: Op, legacy: bool) -> tuple[Any, list[Any]] | None:
    """An operator's dtype (None for the widest) and its conditions, if it is cast at all."""
    name, precision = short_name(op.name), default_precision(op, legacy)
    if name in policy.freed:
        precision = Precision.WIDEST
    if name in policy.half or name in policy.full:
        precision = Precision.HALF if name in policy.half else Precision.FULL
    is_internal = OPERATORS.get(op.name) is not op
    if precision is Precision.UNCHANGED or (precision is Precision.WIDEST and is_internal):
        return None
    target = {Precision.HALF: policy.dtype, Precision.FULL: FLOAT32}.get(precision)
    conditions = (*policy.conditional, *conditions_of([] if name in policy.freed else [op]))
    return target, [rest for owner, *rest in conditions if owner == name]
