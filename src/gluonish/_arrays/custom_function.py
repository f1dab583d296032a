"""Running an ``autograd.Function``: as a step on the tape, or as one operator of a traced block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._arrays.base import filled
from gluonish._arrays.subgraphs import Signature, Subgraphs, signature_of
from gluonish._core.base.errors import MXNetAssertionError, MXNetError
from gluonish._core.base.state import scope, thread
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, current_value, wrap
from gluonish._core.tracing.backward import record_custom
from gluonish._core.tracing.dispatch import conformed, twin
from gluonish._ops import control_flow as ops


def call(function: Any, inputs: Sequence[Any]) -> Any:
    """``function.forward(*inputs)``, with ``function.backward`` as its derivative."""
    state = thread.state
    arrays = [x for x in inputs if isinstance(x, Array)]
    if not state.recording or not arrays:
        with scope(recording=False):
            return function.forward(*inputs)
    if state.capture is not None:
        return _call_traced(function, inputs, arrays)
    with scope(recording=False):
        outputs, structure = _forward(function, inputs)
    # New values: forward may have returned an input, or kept its output, which would be a cycle.
    outputs = [_detached(x) for x in outputs]
    taken, given = signature_of(arrays), signature_of(outputs)
    is_array = [isinstance(x, Array) for x in inputs]
    are_sparse = [x._is_sparse for x in outputs]
    originals = list(map(_as_it_is, arrays))

    def pullback(cotangents: list[Any]) -> list[Any]:
        with scope(recording=False):
            seeds = [
                filled(kind, like.shape, 0, like.dtype, like.device)
                if cotangent is None
                else _detached(cotangent if is_sparse else cotangent._dense(), kind)
                for cotangent, (kind, like), is_sparse in zip(
                    cotangents, given, are_sparse, strict=True
                )
            ]
            gradients = [_detached(x) for x in _backward(function, seeds, is_array, taken)]
        sources = [*originals, *(x for x in cotangents if x is not None)]
        record_custom(sources, gradients, _refuse)  # only if this pass is being recorded
        return gradients

    record_custom(arrays, outputs, pullback)
    return nests.unflatten(structure, iter(outputs))


def _refuse(cotangents: list[Any]) -> list[Any]:
    raise ops.no_second_derivative()


def _as_it_is(array: Any) -> Any:
    return array.copy() if array._is_sparse else wrap(type(array), array._read())


def _detached(array: Any, kind: type[Array] | None = None) -> Any:
    if array._is_sparse:
        return array._unrecorded_copy()
    return wrap(kind or type(array), twin(current_value(array)))


def _forward(function: Any, inputs: Sequence[Any]) -> tuple[list[Any], nests.Structure]:
    outputs: list[Any] = []
    returned = function.forward(*inputs)
    structure = nests.flatten(returned, outputs)
    if not outputs:
        raise MXNetAssertionError(
            f"{type(function).__name__}.forward must return an array or a tuple of arrays.",
            got=type(returned).__name__,
        )
    return outputs, structure


def _backward(
    function: Any, seeds: Sequence[Array], is_array: Sequence[bool], taken: Signature
) -> list[Any]:
    """The user's gradients, checked: one for each array input, and of its type."""
    where = f"{type(function).__name__}.backward"
    returned = function.backward(*seeds)
    gradients = list(returned) if isinstance(returned, list | tuple) else [returned]
    if len(gradients) == len(is_array):
        gradients = [x for x, wanted in zip(gradients, is_array, strict=True) if wanted]
    if len(gradients) != len(taken):
        raise MXNetError(
            f"{where} must return one gradient for each input.",
            expected=len(taken),
            got=len(gradients),
        )
    checked = []
    for i, (gradient, (kind, like)) in enumerate(zip(gradients, taken, strict=True)):
        if gradient is None:
            gradient = filled(kind, like.shape, 0, like.dtype, like.device)
        if not isinstance(gradient, Array) or gradient._type.shape != like.shape:
            raise MXNetError(
                f"{where}: gradient {i} does not fit its input.",
                expected=f"an array of shape {like.shape}",
                got=gradient._type if isinstance(gradient, Array) else type(gradient).__name__,
            )
        checked.append(conformed(gradient, like))
    return checked


def _call_traced(function: Any, inputs: Sequence[Any], arrays: list[Array]) -> Any:
    taken, is_array = signature_of(arrays), [isinstance(x, Array) for x in inputs]
    device = arrays[0]._type.device
    both, second = Subgraphs(device), Subgraphs(device)
    structures = []

    def forward(*placeholders: Array) -> list[Any]:
        rest = iter(placeholders)
        outputs, structure = _forward(
            function, [next(rest) if isinstance(x, Array) else x for x in inputs]
        )
        structures.append(structure)
        # Traced from in here, backward's closure is whatever forward kept for it, by any means.
        second.trace(
            lambda *seeds: _backward(function, seeds, is_array, taken), signature_of(outputs)
        )
        return [*outputs, *second.closure]

    with scope(recording=False):
        returned = both.trace(forward, taken)
    (backward,) = second.parts
    if backward.written:
        raise MXNetError(
            f"{type(function).__name__}.backward changes an array in place that it did not make, "
            "which a hybridized block cannot do.",
            fix="work on a copy(), or call hybridize(False) on this block",
        )
    both.parts.append(backward)
    outputs = len(returned) - len(second.closure)
    results = both.call(ops.CUSTOM_FUNCTION, arrays, returned[:outputs], outputs=outputs)
    return nests.unflatten(structures[0], iter(results))
