"""Constant folding: computing a primitive on literals during export, with the host tier's rule."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host import interpreter as host
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor


def can_fold(equation: JaxprEqn, operands: Sequence[Tensor]) -> bool:
    """Whether its one result can be computed now. Whether that is worth storing is up to the target."""
    rule = host.RULES.get(equation.primitive.name)
    if rule is None or equation.primitive.multiple_results:
        return False
    if any(x.literal is None for x in operands):
        return False
    sizes = [n for var in (*equation.invars, *equation.outvars) for n in var.aval.shape]
    if any(map(is_dynamic, (*sizes, *jax.tree.leaves(equation.params)))):
        return False
    return host.understands(rule, *equation.params) and rule.applies(equation)


def fold(equation: JaxprEqn, operands: Sequence[Tensor]) -> np.ndarray:
    """The result of an equation that ``can_fold``."""
    rule = host.RULES[equation.primitive.name]
    parameters = equation.params if rule.takes_parameters else {}
    with np.errstate(all="ignore"):
        result = rule.function(*(x.literal for x in operands), **parameters)
        return np.asarray(result, equation.outvars[0].aval.dtype)
