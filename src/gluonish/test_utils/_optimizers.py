"""Comparing an optimizer with a reference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import random
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import check_choice
from gluonish._core.ir.array_type import DTypeLike
from gluonish.optimizer import Optimizer
from gluonish.test_utils._comparisons import assert_almost_equal, compare_ndarray_tuple
from gluonish.test_utils._inputs import rand_ndarray

__all__ = ["compare_optimizer", "compare_optimizer_noise_seeded"]


def compare_optimizer(
    opt1: Optimizer,
    opt2: Optimizer,
    shape: Any = None,
    dtype: DTypeLike = None,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int | None = None,
    *,
    shapes: Any = None,
) -> None:
    """Raise AssertionError unless two optimizers take the same step from random weights.

    Args:
        opt1: the reference, which gets dense arrays.
        opt2: the optimizer under test, which gets the storage types ``w_stype`` and ``g_stype``.
        shape, shapes: one shape, or a list of them that ``opt2`` updates in one call.
        compare_states: compare the optimizers' states as well as the weights.
        ntensors: use only so many of the shapes.
    """
    given = shape if shapes is None else shapes
    steps = _Steps(given[:ntensors] if _are_many(given) else given, dtype, w_stype, g_stype)
    steps.compare(opt1, opt2, None, rtol, atol, compare_states)


def compare_optimizer_noise_seeded(
    opt1: Optimizer,
    opt2: Optimizer,
    shapes: Any,
    dtype: DTypeLike,
    noise_seed: int,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
) -> None:
    """``compare_optimizer`` for optimizers that draw noise; each step starts from ``noise_seed``."""
    _Steps(shapes, dtype, w_stype, g_stype).compare(
        opt1, opt2, noise_seed, rtol, atol, compare_states
    )


def _are_many(shapes: Any) -> bool:
    return isinstance(shapes, Sequence) and any(isinstance(x, Sequence) for x in shapes)


class _Steps:
    """Random weights and gradients, from which each optimizer takes a step."""

    def __init__(self, shapes: Any, dtype: DTypeLike, w_stype: str, g_stype: str) -> None:
        for stype in (w_stype, g_stype):
            check_choice("storage type", stype, ("default", "row_sparse", "csr"))
        self._are_many, self._dtype = _are_many(shapes), dtype
        shapes = shapes if self._are_many else [shapes]
        self._weights = [self._uniform(shape, w_stype, density=1) for shape in shapes]
        self._grads = [self._uniform(shape, g_stype, density=None) for shape in shapes]

    def _uniform(self, shape: Any, stype: str, density: float | None) -> Any:
        if stype == "default":
            return random.uniform(shape=shape, dtype=self._dtype)
        return rand_ndarray(shape, stype, density, self._dtype)

    def _take(self, optimizer: Optimizer, seed: int | None, *, is_reference: bool) -> Any:
        weights, grads = (
            [x.tostype("default") if is_reference else x.copy() for x in arrays]
            for arrays in (self._weights, self._grads)
        )
        indices = list(range(len(weights)))
        states = list(map(optimizer.create_state_multi_precision, indices, weights))
        if seed is not None:
            random.seed(seed)
        if not is_legacy() or (self._are_many and not is_reference):
            optimizer.update_multi_precision(indices, weights, grads, states)
        else:
            for arguments in zip(indices, weights, grads, states, strict=True):
                optimizer.update_multi_precision(*arguments)
        return weights, states

    def compare(
        self, opt1: Any, opt2: Any, seed: int | None, rtol: float, atol: float, compare_states: bool
    ) -> None:
        weights1, states1 = self._take(opt1, seed, is_reference=True)
        weights2, states2 = self._take(opt2, seed, is_reference=False)
        if compare_states:
            compare_ndarray_tuple(states1, states2, rtol, atol)
        for first, second in zip(weights1, weights2, strict=True):
            assert_almost_equal(first, second, rtol, atol, ("opt1's weight", "opt2's"))
