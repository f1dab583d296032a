"""Building an ONNX graph from typed tensors, whose sizes may be symbolic."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, Shape
from gluonish._export.errors import InexpressibleError
from gluonish._export.sizes import compute, is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops.common import broadcast_shape

INT64 = np.dtype("int64")
END = np.iinfo(INT64).max
# onnxruntime computes these in float32 at most.
_SINGLE_ONLY = {
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erf", "Sinh", "Tan"),
    *("AveragePool", "Conv", "ConvTranspose"),
}
_ON_SIZES = {"add": "Add", "sub": "Sub", "mul": "Mul", "mod": "Mod", "min": "Min", "max": "Max"}


class _NodeWithReads(NamedTuple):
    node: onnx.NodeProto
    reads: set[str]  # its subgraphs' included


class Subgraph(NamedTuple):
    """A graph, and the names that it reads from outside itself."""

    proto: onnx.GraphProto
    reads: set[str]


class Builder:
    """Collects nodes and constants. Whatever no output needs is left out in the end."""

    def __init__(self) -> None:
        self.scope = ""  # begins the names of new nodes
        self.arrays: dict[str, np.ndarray] = {}  # weights and literals
        self._nodes: list[_NodeWithReads] = []
        self._outermost = self._nodes
        self._names: set[str] = set()
        self._counter = itertools.count()
        self._literals: dict[Any, Tensor] = {}
        self._derived: dict[Any, Tensor] = {}
        self._sizes: dict[Any, Tensor] = {}

    def name(self, wanted: str) -> str:
        """A name that nothing else has."""
        name = wanted
        while name in self._names:
            name = f"{wanted}_{next(self._counter)}"
        self._names.add(name)
        return name

    def input(self, name: str, shape: Shape, dtype: DTypeLike) -> Tensor:
        """An input of the model. Dynamic dimensions are read from the first input that has them."""
        x = Tensor(self.name(name), shape, np.dtype(dtype))
        for axis, size in enumerate(shape):
            if is_dynamic(size) and str(size) not in self._sizes:
                self._sizes[str(size)] = self.op(
                    "Shape", x, shape=(1,), dtype=INT64, start=axis, end=axis + 1
                )
        return x

    def weight(self, name: str, data: np.ndarray) -> Tensor:
        """An array that is stored under its own name."""
        x = Tensor(self.name(name), data.shape, data.dtype)
        self.arrays[x.source] = data
        return x

    def derived(self, name: str, sources: Sequence[Tensor], make: Callable[..., Any]) -> Tensor:
        """The weight that ``make`` computes from others; stored once, however often a layer runs."""
        key = name, *sources
        if key not in self._derived:
            data = make(*(self.arrays[x.source] for x in sources))
            self._derived[key] = self.weight(f"{self.scope}.{name}", data)
        return self._derived[key]

    def literal(self, value: Any, dtype: DTypeLike = None) -> Tensor:
        """A constant; equal ones are stored once."""
        data = np.asarray(value, dtype)
        key = data.dtype, data.shape, data.tobytes()
        if key not in self._literals:
            self._literals[key] = dataclasses.replace(self.weight("literal", data), literal=data)
        return self._literals[key]

    def node(
        self, kind: str, inputs: Sequence[Tensor | None], results: Sequence[Any], **attrs: Any
    ) -> list[Tensor]:
        """Add a node, whose outputs have the ``(shape, dtype)`` pairs in ``results``."""
        name = self.name(f"{self.scope}/{kind}")
        outputs = [
            Tensor(self.name(f"{name}:{i}"), tuple(shape), np.dtype(dtype))
            for i, (shape, dtype) in enumerate(results)
        ]
        dtypes = [x.dtype for x in (*inputs, *outputs) if x]
        if kind != "Shape" and any(x == BFLOAT16 or x.kind == "c" for x in dtypes):
            raise InexpressibleError("onnxruntime computes with no bfloat16 or complex numbers")
        if kind in _SINGLE_ONLY and np.float64 in dtypes:
            raise InexpressibleError(f"onnxruntime has no {kind} in float64")
        reads = {x.source for x in inputs if x}
        for key, value in attrs.items():
            if isinstance(value, Subgraph):
                attrs[key], reads = value.proto, reads | value.reads
        sources, targets = [x.source if x else "" for x in inputs], [x.source for x in outputs]
        self._nodes.append(
            _NodeWithReads(helper.make_node(kind, sources, targets, name, **attrs), reads)
        )
        return outputs

    def op(
        self,
        kind: str,
        x: Tensor,
        *others: Tensor | None,
        shape: Any = None,
        dtype: DTypeLike = None,
        **attrs: Any,
    ) -> Tensor:
        """Add a node with one output, by default of the type of its first input."""
        result = x.shape if shape is None else shape, x.dtype if dtype is None else dtype
        return self.node(kind, [x, *others], [result], **attrs)[0]

    def arithmetic(
        self, kind: str, *operands: Any, dtype: DTypeLike = None, **attrs: Any
    ) -> Tensor:
        """An elementwise node on tensors of one dtype, and numbers."""
        given = next(x.dtype for x in operands if isinstance(x, Tensor))
        tensors = [x if isinstance(x, Tensor) else self.literal(x, given) for x in operands]
        shape = broadcast_shape(*(x.shape for x in tensors))
        y = self.op(kind, *map(self.widened, tensors), shape=shape, dtype=dtype, **attrs)
        return self.cast(y, given if dtype is None else dtype)

    def where(self, condition: Tensor, x: Any, y: Any) -> Tensor:
        """``np.where``. One of ``x`` and ``y`` may be a number."""
        dtype = (x if isinstance(x, Tensor) else y).dtype
        x, y = (self.signed(v if isinstance(v, Tensor) else self.literal(v, dtype)) for v in (x, y))
        shape = broadcast_shape(condition.shape, x.shape, y.shape)
        return self.cast(self.op("Where", condition, x, y, shape=shape, dtype=x.dtype), dtype)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        """``x`` in another dtype."""
        if x.dtype == dtype:
            return x
        if x.literal is not None:
            return self.literal(x.literal.astype(dtype))
        return self.op("Cast", x, dtype=dtype, to=element_type(dtype))

    def widened(self, x: Tensor) -> Tensor:
        """Bools and short integers as int32, since runtimes have little arithmetic for them."""
        return self.cast(x, np.int32) if x.dtype.kind in "biu" and x.dtype.itemsize < 4 else x

    def signed(self, x: Tensor) -> Tensor:
        """``x`` in a dtype that every kind of node takes: a float, int32 or int64."""
        x = self.widened(x)
        return self.cast(x, INT64) if x.dtype.kind == "u" else x

    def sizes(self, sizes: Sequence[Any]) -> Tensor:
        """An int64 vector of integers, symbolic sizes and tensors of one element."""
        parts: list[Tensor] = []
        sizes = [_known(x) for x in sizes]
        for varies, group in itertools.groupby(
            sizes, lambda x: isinstance(x, Tensor) or is_dynamic(x)
        ):
            run = list(group)
            parts += map(self._size, run) if varies else [self.literal(run, INT64)]
        if len(parts) > 1:
            return self.op("Concat", *parts, shape=(len(sizes),), axis=0)
        return parts[0] if parts else self.literal([], INT64)

    def scalar(self, size: Any) -> Tensor:
        """An integer or a symbolic size as an int64 tensor without axes."""
        return self.reshape(self.sizes([size]), ())

    def _size(self, size: Any) -> Tensor:
        if isinstance(size, Tensor):
            return self.reshape(self.cast(size, INT64), (1,))

        def leaf(x: str | int) -> Tensor:
            return self._sizes[x] if isinstance(x, str) else self.literal([x], INT64)

        def apply(name: str, a: Tensor, b: Tensor) -> Tensor:
            if (name, a, b) not in self._sizes:
                self._sizes[name, a, b] = (
                    self.op("Div", apply("sub", a, apply("mod", a, b)), b)  # Div rounds towards 0
                    if name == "floordiv"
                    else self.op(_ON_SIZES[name], a, b)
                )
            return self._sizes[name, a, b]

        # Sizes are computed in the outermost graph, where every subgraph sees them.
        inner, self._nodes = self._nodes, self._outermost
        try:
            return compute(size, leaf, apply)
        finally:
            self._nodes = inner

    def reshape(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        """The elements of ``x`` in another shape."""
        shape = tuple(shape)
        if x.shape == shape:
            return x
        if x.literal is not None and not any(map(is_dynamic, shape)):
            return self.literal(x.literal.reshape(shape))
        if 0 not in shape and sum(map(is_dynamic, shape)) <= 1:
            return self.op(
                "Reshape", x, self.sizes([-1 if is_dynamic(n) else n for n in shape]), shape=shape
            )
        return self.op("Reshape", x, self.sizes(shape), shape=shape, allowzero=1)

    def merge(self, x: Tensor, *counts: int) -> Tensor:
        """``x`` with runs of so many axes made into one each, and any further axes as they are."""
        bounds = [0, *itertools.accumulate(counts)]
        merged = [math.prod(x.shape[i:j]) for i, j in itertools.pairwise(bounds)]
        return self.reshape(x, (*merged, *x.shape[bounds[-1] :]))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        """``x`` with its axes in this order."""
        order = [int(axis) for axis in order]
        if order == sorted(order):
            return x
        return self.op("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)

    def untranspose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        """The inverse of ``transpose``."""
        return self.transpose(x, np.argsort(order).tolist())

    def expand(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        """``x`` broadcast to ``shape``."""
        if x.shape == tuple(shape):
            return x
        return dataclasses.replace(self.op("Expand", x, self.sizes(shape), shape=shape), core=x)

    def slice(
        self, x: Tensor, axis: int, start: Any, stop: Any, size: Any, step: int = 1
    ) -> Tensor:
        """``x[start:stop:step]`` along an axis, which leaves ``size`` elements there."""
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        bounds = (self.sizes([n]) for n in (start, stop, axis, step))
        return self.op("Slice", x, *bounds, shape=shape)

    def flip(self, x: Tensor, axis: int) -> Tensor:
        """``x`` reversed along an axis."""
        return self.slice(x, axis, -1, -END, x.shape[axis], -1)

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """The parts joined along an axis."""
        shape = list(parts[0].shape)
        shape[axis] = sum(x.shape[axis] for x in parts)
        return self.op("Concat", *parts, shape=shape, axis=axis) if parts[1:] else parts[0]

    def subgraph(self, types: Sequence[Any], body: Callable[..., Sequence[Tensor]]) -> Subgraph:
        """The graph of ``body``, whose arguments have these ``(shape, dtype)`` pairs."""
        inputs = [Tensor(self.name(f"{self.scope}/argument"), x, np.dtype(y)) for x, y in types]
        outer, self._nodes = self._nodes, []
        try:
            outputs = [self.op("Identity", x) for x in body(*inputs)]
            return self.finish(self.name(f"{self.scope}/body"), inputs, outputs)
        finally:
            self._nodes = outer

    def output(self, name: str, x: Tensor) -> Tensor:
        """``x`` under the name of one of the model's outputs, which ``name`` has reserved."""
        node = helper.make_node("Identity", [x.source], [name], self.name(f"{name}/Identity"))
        self._nodes.append(_NodeWithReads(node, {x.source}))
        return Tensor(name, x.shape, x.dtype)

    def finish(self, name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Subgraph:
        """The nodes so far that the outputs need, as a graph without its constants."""
        needed, nodes = {x.source for x in outputs}, []
        for node, reads in reversed(self._nodes):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed |= reads
        taken, given = ([_described(x) for x in side] for side in (inputs, outputs))
        return Subgraph(helper.make_graph(nodes[::-1], name, taken, given), needed)


def _known(x: Any) -> Any:
    return x.literal.item() if isinstance(x, Tensor) and x.literal is not None else x


def element_type(dtype: DTypeLike) -> int:
    """ONNX's code for a dtype."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _described(x: Tensor) -> onnx.ValueInfoProto:
    shape = [str(n) if is_dynamic(n) else int(n) for n in x.shape]
    return helper.make_tensor_value_info(x.source, element_type(x.dtype), shape)
