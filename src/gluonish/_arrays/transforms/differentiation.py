"""Forward and reverse derivatives of a function at one point, and the Jacobians made of them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gluonish._arrays.transforms.batching import mapped
from gluonish._arrays.transforms.traced import Traced, arrays_of
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import untuned
from gluonish._core.ir.derivatives import (
    ACCUMULATE,
    PULLBACK,
    SEED,
    ZEROS,
    Positions,
    differentiable_outputs,
)
from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.traits import Kind, Precision
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish._ops.transforms import BASIS, KEYS, PUSHFORWARD, RESHAPE
from gluonish._ops.unary import make_loss

_Variables = tuple[tuple[ArrayType, Positions], ...]


class _Linearized:
    """A function that has run once, ready for its derivatives there.

    Args:
        variables: for each, its type and its positions among the function's inputs.

    Attributes:
        outputs: the function's arrays.
    """

    def __init__(self, traced: Traced, variables: _Variables) -> None:
        self.traced, self._types = traced, [given for given, _ in variables]
        self._sources = [[traced.graph.inputs[i] for i in found] for _, found in variables]
        self._path = _path(traced, {port for ports in self._sources for port in ports})
        inputs = traced.inputs
        if traced.draws:
            (keys,) = traced.call(KEYS, [], samples=1, each=traced.draws)
            inputs = [*inputs, *traced.call(RESHAPE, [keys], shape=(2,))]
        # The derivatives must see what the function saw, whatever it has written since.
        inputs = [x.copy() if i in traced.writes else x for i, x in enumerate(inputs)]
        self._values = traced.evaluate(inputs, lambda x, xs: traced.apply(x.call, xs, x.recorded))
        self.outputs = [traced.as_result(i, self._values[x]) for i, x in enumerate(traced.results)]
        for i, port in traced.writes.items():
            traced.inputs[i]._assign(self._values[port].copy())

    def filled(self, op: Any, like: ArrayType) -> Any:
        return self.traced.call(op, [], like=like)[0]

    def push(self, given: Mapping[int, Any]) -> list[Any]:
        """The outputs' tangents, from those of the variables at some positions."""
        tangents = {port: x for i, x in given.items() for port in self._sources[i]}
        for node in self._path:
            if wrt := tuple(i for i, port in enumerate(node.inputs) if port in tangents):
                operands = [
                    *map(self._values.get, node.inputs),
                    *(tangents[node.inputs[i]] for i in wrt),
                ]
                found = self.traced.call(PUSHFORWARD, operands, inner=untuned(node.call), wrt=wrt)
                ports = [Port(node, i) for i in differentiable_outputs(node.call)]
                tangents.update(zip(ports, found, strict=True))
        ends = self.traced.results
        return [tangents[x] if x in tangents else self.filled(ZEROS, x.type) for x in ends]

    def push_one(self, position: int, tangent: Any) -> list[Any]:
        return self.push({position: tangent})

    def pull(self, position: int, cotangent: Any) -> list[Any]:
        """The variables' gradients, from the cotangent of one output."""
        terms = {self.traced.results[position]: [cotangent]}

        def total(found: list[Any]) -> Any:
            return found[0] if len(found) == 1 else self.traced.call(ACCUMULATE, found)[0]

        for node, wrt in reversed(self._path.items()):
            if seeded := tuple(i for i in differentiable_outputs(node.call) if (node, i) in terms):
                operands = [
                    *map(self._values.get, node.inputs),
                    *(total(terms.pop(Port(node, i))) for i in seeded),
                ]
                # Apart, a batch of them can keep the weights out of the data's gradient.
                for part in [(i,) for i in wrt] if node.op.precision is Precision.HALF else [wrt]:
                    attrs = {"call": untuned(node.call), "wrt": part, "seeded": seeded}
                    for i, x in zip(
                        part, self.traced.call(PULLBACK, operands, **attrs), strict=True
                    ):
                        terms.setdefault(node.inputs[i], []).append(x)
        found = ([x for port in ports for x in terms.get(port, ())] for ports in self._sources)
        pairs = zip(found, self._types, strict=True)
        return [total(own) if own else self.filled(ZEROS, given) for own, given in pairs]


def _selected(wrt: Any, args: Sequence[Any], traced: Traced) -> tuple[Any, _Variables]:
    """The nest of arrays that ``wrt`` stands for, and where each of them is among the inputs."""
    chosen = wrt if isinstance(wrt, tuple | list) else (wrt,)
    if all(type(x) is int for x in chosen):
        if not all(0 <= x < len(args) for x in chosen):
            raise MXNetValueError("bad wrt.", expected=f"positions below {len(args)}", got=wrt)
        firsts = [len(nests.arrays_in(args[:i])) for i in chosen]
        sizes = [len(arrays_of(args[i], f"argument {i}")) for i in chosen]
        variables = args[wrt] if type(wrt) is int else tuple(args[i] for i in chosen)
        positions = [[first + i] for first, n in zip(firsts, sizes, strict=True) for i in range(n)]
    else:
        variables = _arrays_for(wrt, traced)
        arrays = nests.arrays_in(variables)
        positions = [[i for i, x in enumerate(traced.inputs) if x is own] for own in arrays]
        if arrays and not any(positions):
            raise MXNetValueError("the function reads none of the arrays in wrt.")
    if not positions:
        raise MXNetValueError("wrt has no array, or only parameters whose grad_req is 'null'.")
    for x in nests.leaves(variables):
        if not isinstance(x, Array) or not x._type.is_float:
            got = x._type.dtype if isinstance(x, Array) else type(x).__name__
            raise MXNetTypeError("derivatives are taken with respect to arrays of floats.", got=got)
    types = (x._type for x in nests.arrays_in(variables))
    return variables, tuple(zip(types, map(tuple, positions), strict=True))


def _arrays_for(wrt: Any, traced: Traced) -> Any:
    wrt = wrt.collect_params() if hasattr(wrt, "collect_params") else wrt
    if hasattr(wrt, "items"):
        wrt = {key: x for key, x in wrt.items() if getattr(x, "grad_req", "") != "null"}
    return nests.map_leaves(lambda x: x.data(traced.device) if hasattr(x, "list_data") else x, wrt)


def _path(traced: Traced, sources: set[Port]) -> dict[Node, Positions]:
    """The nodes that gradients flow through from some ports, in order, with those inputs."""
    active, path = set(sources), {}
    for node in traced.graph.nodes:
        wrt = tuple(i for i, port in enumerate(node.inputs) if port in active)
        if wrt and node.recorded and (outputs := differentiable_outputs(node.call)):
            if node.op.kind is Kind.OUTPUT_LAYER or node.op is make_loss:
                raise MXNetError(
                    f"the gradient of {node.call.label} is that of a loss, and not of its output.",
                    fix="differentiate the array that goes into it",
                )
            active.update(Port(node, i) for i in outputs)
            path[node] = wrt
    return path


def pushed(function: Callable[..., Any], args: Sequence[Any], tangents: Any, wrt: Any) -> Any:
    """The function's results, and their tangents."""
    traced = Traced(function, args, {}, recording=True)
    nest, variables = _selected(wrt, args, traced)
    if isinstance(nest, dict) and isinstance(tangents, Mapping):
        if wrong := sorted(tangents.keys() ^ nest.keys()):
            raise MXNetValueError("there must be one tangent for each parameter.", got=wrong)
        tangents = [tangents[key] for key in nest]
    given = arrays_of(tangents, "a tangent")
    wanted, got = [x for x, _ in variables], [x._type for x in given]
    if [(x.shape, x.dtype) for x in wanted] != [(x.shape, x.dtype) for x in got]:
        raise MXNetValueError("each tangent must be like its array.", expected=wanted, got=got)
    return traced.transformed(_pushed, variables, given=given)


def _pushed(traced: Traced, variables: _Variables, *tangents: Any) -> tuple[Any, Any]:
    point = _Linearized(traced, variables)
    found = [traced.as_result(i, x) for i, x in enumerate(point.push(dict(enumerate(tangents))))]
    return traced.returned(point.outputs), traced.returned(found)


def jacobian_of(function: Callable[..., Any], args: Any, kwargs: dict[str, Any], wrt: Any) -> Any:
    """For each output, its derivative with respect to each variable."""
    traced = Traced(function, args, kwargs, recording=True)
    nest, variables = _selected(wrt, args, traced)
    return traced.transformed(_jacobian, variables, nests.flatten(nest, []))


def _jacobian(traced: Traced, variables: _Variables, structure: nests.Structure) -> Any:
    """By forward mode if that takes fewer passes, and if no user's ``backward`` is in the way."""
    point = _Linearized(traced, variables)
    inputs, outputs = [x for x, _ in variables], [y._type for y in point.outputs]

    def over_basis(function: Any, position: int, like: ArrayType, axis: int) -> list[Any]:
        if like.size == 1:
            return function(position, point.filled(SEED, like))
        return mapped(
            functools.partial(function, position), [point.filled(BASIS, like)], {}, 0, axis
        )

    rows: Any = None
    if sum(x.size for x in inputs) < sum(y.size for y in outputs):
        with contextlib.suppress(MXNetError):  # any other fault shows again below
            columns = [over_basis(point.push_one, i, x, -1) for i, x in enumerate(inputs)]
            rows = zip(*columns, strict=True)
    rows = rows or [over_basis(point.pull, i, y, 0) for i, y in enumerate(outputs)]
    results = []
    for i, (y, row) in enumerate(zip(outputs, rows, strict=True)):
        pairs = zip(row, inputs, strict=True)
        parts = [traced.call(RESHAPE, [part], shape=(*y.shape, *x.shape))[0] for part, x in pairs]
        results.append(nests.unflatten(structure, (traced.as_result(i, x) for x in parts)))
    return traced.returned(results)
