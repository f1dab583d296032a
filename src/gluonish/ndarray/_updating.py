"""What the update operators of ``nd`` and ``nd.contrib`` share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gluonish._arrays.updating import Batch, Slot, check_arrays
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.tracing.array import Array
from gluonish._ops.updates.rules import Rule

# A negative value switches these off.
_OPTIONAL = ("clip_gradient", "clip_weights", "lower_bound", "upper_bound")


def by_dialect() -> dict[str, Any]:
    """The static arguments of a rule that differs between the dialects."""
    return {"legacy": is_legacy()}


def common(lr: Any, wd: Any, rescale_grad: Any, clip_gradient: Any) -> dict[str, Any]:
    """The numbers that every rule takes."""
    return {"lr": lr, "wd": wd, "rescale_grad": rescale_grad, "clip_gradient": clip_gradient}


def switched_on(numbers: Mapping[str, Any]) -> dict[str, Any]:
    """``numbers`` without the limits that are off; any other must be given."""
    kept = {k: x for k, x in numbers.items() if k not in _OPTIONAL or (x is not None and x >= 0)}
    if missing := [name for name, x in kept.items() if x is None]:
        raise MXNetTypeError(f"this update needs {' and '.join(missing)}.")
    return kept


def bias_corrections(beta1: float, beta2: float, t: Any) -> dict[str, Any]:
    """The rules' ``c1`` and ``c2`` for one count of updates, or for a list of counts."""
    switched_on({"t": t})
    if not hasattr(t, "__len__"):
        return {"c1": 1 - beta1**t, "c2": 1 - beta2**t}
    return {"c1": [1 - beta1**n for n in t], "c2": [1 - beta2**n for n in t]}


def apply_rule(
    rule: Rule,
    slots: Sequence[Slot],
    out: Any,
    flags: Mapping[str, Any] | None = None,
    **numbers: Any,
) -> Any:
    """Update the states in place, and give the new weights: in ``out``, or else as new arrays.

    Each of ``numbers`` is one number, a list with one for each weight, or an array of either.
    """
    targets: Any = (
        [None] * len(slots) if out is None else out if type(out) in (list, tuple) else [out]
    )
    check_arrays(*(slot.weight for slot in slots), *([] if out is None else targets))
    shared, own, live = {}, {}, {}
    for name, value in switched_on(numbers).items():
        if isinstance(value, Array):
            live[name] = value
        elif getattr(value, "ndim", isinstance(value, list | tuple)):
            own[name] = list(value)
        else:
            shared[name] = value
    for name, column in {"out": targets, **own}.items():
        if len(column) != len(slots):
            raise MXNetValueError(
                f"bad {name}.", expected=f"one for each of {len(slots)} weight(s)", got=len(column)
            )
    with scope(recording=False):
        results = [
            slot.weight if target is slot.weight else slot.weight.copy()
            for slot, target in zip(slots, targets, strict=True)
        ]
        working = [slot._replace(weight=x) for slot, x in zip(slots, results, strict=True)]
        Batch(working).update(rule, flags or {}, shared, own, live)
        if out is not None:
            for result, target in zip(results, targets, strict=True):
                if result is not target:
                    result.copyto(target)
            results = list(targets)
    return results[0] if len(results) == 1 else results


def interleaved(data: Sequence[Any], count: int, states: int, has_master: bool) -> list[Slot]:
    """The slots of ``weight, grad, *states, master`` repeated ``count`` times."""
    size = 2 + states + has_master
    if count < 1 or len(data) != size * count:
        raise MXNetValueError(
            "the number of arrays does not fit the number of weights.",
            expected=f"{size} for each of {count}",
            got=len(data),
            fix="pass num_weights=",
        )
    groups = (data[i : i + size] for i in range(0, len(data), size))
    return [Slot(w, g, rest[:states], rest[-1] if has_master else None) for w, g, *rest in groups]
