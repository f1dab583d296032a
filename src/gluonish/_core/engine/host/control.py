"""Rules for the primitives that hold jaxprs of their own: branches and loops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.interpreter import rule
from gluonish._core.engine.host.translation import translate

_translated: Callable[[Any], Any] = functools.lru_cache(256)(translate)


_USUAL_TURNS = 32  # of a loop whose end depends on values


def _calling(primitive: str, bodies: Callable[[Any], Any]) -> Any:
    def work(equation: JaxprEqn) -> float:
        turns = equation.params.get("length", _USUAL_TURNS if primitive == "while" else 1)
        return 1000 * turns * (2 + max(_translated(x).cost() for x in bodies(equation.params)))

    return rule(primitive, work=work, applies=lambda e: all(map(_translated, bodies(e.params))))


@_calling("cond", lambda parameters: parameters["branches"])
def _branch(index: np.ndarray, *operands: np.ndarray, branches: Any, **_: Any) -> Any:
    return _translated(branches[index])(operands)


@_calling("while", lambda given: [given["cond_jaxpr"], given["body_jaxpr"]])
def _while(
    *operands: np.ndarray, cond_jaxpr: Any, cond_nconsts: int, body_jaxpr: Any, body_nconsts: int
) -> Any:
    goes_on, step = _translated(cond_jaxpr), _translated(body_jaxpr)
    start = cond_nconsts + body_nconsts
    state = operands[start:]
    # Under ``vmap`` there is a verdict for each element of the batch.
    while (verdicts := goes_on([*operands[:cond_nconsts], *state])[0]).any():
        stepped = step([*operands[cond_nconsts:start], *state])
        state = tuple(
            np.where(verdicts.T, new.T, old.T).T if verdicts.ndim else new
            for new, old in zip(stepped, state, strict=True)
        )
    return state


@_calling("scan", lambda parameters: [parameters["jaxpr"]])
def _scan(
    *operands: np.ndarray,
    jaxpr: Any,
    length: int,
    num_consts: int,
    num_carry: int,
    reverse: bool,
    unroll: int,
) -> Any:
    step, start = _translated(jaxpr), num_consts + num_carry
    constants, state, sequences = (
        operands[:num_consts],
        operands[num_consts:start],
        operands[start:],
    )
    rows = []
    for i in reversed(range(length)) if reverse else range(length):
        results = step([*constants, *state, *(x[i] for x in sequences)])
        state = results[:num_carry]
        rows.append(results[num_carry:])
    if not rows:
        return [*state, *(np.empty((0, *x.shape)) for x in jaxpr.out_avals[num_carry:])]
    return [*state, *map(np.stack, zip(*(rows[::-1] if reverse else rows), strict=True))]
