"""Working out the shapes and dtypes in a graph from those of some of its variables."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.state import scope
from gluonish._core.ir.array_type import ArrayType, array_type, as_dtype, as_sizes, is_float
from gluonish._core.ir.graph import Port
from gluonish._core.ir.traits import Kind, PartialShape
from gluonish._core.runtime.device import CPU
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Capture, UntraceableError
from gluonish._ops.partial_shapes import Unknown, broadcast_shape, is_known
from gluonish.symbol import _user_attrs
from gluonish.symbol._agenda import Agenda
from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._open_shapes import literal_shape, open_shape_of
from gluonish.symbol._operators import Operator

_FLOAT32 = np.dtype("float32")


def open_sizes(shape: Any) -> PartialShape | None:
    """A shape as users write it, in which 0 (-1 under ``set_np``) marks an unknown size."""
    least = 0 if np_semantics().shape else 1
    if shape is None or (least and not as_sizes(shape)):
        return None
    return tuple(Unknown() if type(n) is int and n < least else n for n in as_sizes(shape))


def infer_dtypes(
    nodes: Sequence[SymbolNode], given: Mapping[Port, np.dtype]
) -> dict[Port, np.dtype]:
    """The dtypes that follow without any shapes: most operators keep theirs throughout."""
    dtypes = dict(given)
    for node in nodes:
        if node.is_variable and (declared := _user_attrs.dtype_of(node.user_attrs)) is not None:
            dtypes.setdefault(Port(node), declared)
    agenda = Agenda(nodes)
    for node in agenda:
        missing = [port for port in (*node.inputs, *node.outputs) if port not in dtypes]
        _spread_dtypes(node, dtypes)
        if all(port in dtypes for port in missing):
            agenda.finish(node)
        for port in missing:
            if port in dtypes:
                agenda.wake(port)
    return dtypes


def _spread_dtypes(node: SymbolNode, dtypes: dict[Port, np.dtype]) -> None:
    op, attrs, inputs, outputs = node.op, node.attrs, node.inputs, node.outputs
    rule = op.dtypes(attrs) if callable(op.dtypes) else op.dtypes
    if rule.outputs:
        pairs = *zip(inputs, rule.inputs, strict=False), *zip(outputs, rule.outputs, strict=False)
        dtypes.update({x: as_dtype(dtype) for x, dtype in pairs if dtype and x not in dtypes})
        return
    own = attrs.get("dtype") or rule.own or (None if inputs else _FLOAT32)
    if rule.typed_input is not None:
        dtypes.setdefault(inputs[rule.typed_input], as_dtype(own, _FLOAT32))
    alike = [port for i, port in enumerate(inputs) if i not in rule.unrelated]
    for i, port in enumerate(outputs):
        if own is None or i in rule.like_inputs:
            alike.append(port)
        else:
            dtypes.setdefault(port, as_dtype(own))
    positions = op.index_positions(attrs) if isinstance(op, Operator) else ()
    ignored = [] if rule.follows_indices else [inputs[i] for i in positions]
    sources = (dtypes.get(port) for port in alike if port not in ignored)
    if (dtype := next((found for found in sources if found is not None), None)) is None:
        return
    is_coarse = is_float(dtype) and dtype.itemsize == 2
    for port in alike:
        is_statistic = rule.wide_statistics and port not in (inputs[0], outputs[0])
        dtypes.setdefault(port, _FLOAT32 if is_statistic and is_coarse else dtype)


def _input_names(node: SymbolNode) -> Sequence[str]:
    return node.op.input_names(node.attrs) if isinstance(node.op, Operator) else ()


def _shaped_like_output(node: SymbolNode) -> Sequence[Port]:
    """The inputs that have the shape of the node's first output."""
    if node.op.kind is Kind.ELEMENTWISE and len(node.inputs) == 1:
        return node.inputs
    return [port for i, port in enumerate(node.inputs) if i in node.op.same_shape]


class _Offset(NamedTuple):
    """An output's size, ``follower``, that is an input's ``size`` plus ``offset``."""

    size: Unknown
    follower: Unknown
    offset: int


class Inference:
    """The shapes of all ports of ``nodes``, as far as they follow from the given ones.

    An output's shape comes from running its operator on placeholders. The operator's
    ``input_shapes`` leads the other way, from data to weights and from outputs to data. A node is
    visited again only when one of its own shapes has gained something, so time grows with the graph.
    """

    def __init__(
        self,
        nodes: Sequence[SymbolNode],
        shapes: Mapping[Port, PartialShape | None],
        dtypes: Mapping[Port, np.dtype],
    ) -> None:
        self._shapes: dict[Port, PartialShape] = {}
        self._holders: dict[Unknown, list[Port]] = {}  # the ports in whose shapes each size occurs
        self._agenda = Agenda(nodes)
        self._known_types: dict[Any, list[Any]] = {}
        self._probed: dict[SymbolNode, tuple[list[PartialShape], list[_Offset]]] = {}
        self.dtypes = infer_dtypes(nodes, dtypes)
        for port, shape in shapes.items():
            self.learn(port, shape)
        sources = [node for node in nodes if not node.inputs]
        for node in sources:
            if node.is_variable:
                self.learn(Port(node), open_sizes(_user_attrs.shape_of(node.user_attrs)))
            else:
                self.learn(Port(node), open_shape_of(node.op.name, node.attrs) or None)
        self._work()
        waiting = [node for node in sources if not is_known(self.shape(Port(node)))]
        if not any(node.is_variable for node in waiting):
            for node in waiting:
                self.learn(Port(node), literal_shape(node))
            self._work()

    def _work(self) -> None:
        for node in self._agenda:
            if self._solve(node):
                self._agenda.finish(node)

    @classmethod
    def from_arrays(cls, nodes: Sequence[SymbolNode], arrays: Mapping[Port, Any]) -> Inference:
        """What follows from the arrays, real or traced, at some ports."""
        shapes = {port: x._type.shape for port, x in arrays.items()}
        return cls(nodes, shapes, {port: x._type.dtype for port, x in arrays.items()})

    def shape(self, port: Port) -> PartialShape | None:
        """What is known of a port's shape."""
        shape = self._shapes.get(port)
        return None if shape is None else tuple(map(_resolved, shape))

    def dtype(self, port: Port) -> np.dtype:
        """A port's dtype, which is float32 unless something says otherwise."""
        return self.dtypes.get(port, _FLOAT32)

    def learn(self, port: Port, shape: PartialShape | None) -> None:
        """Fill in what ``shape`` adds. A contradiction is left for the operator to report."""
        if shape is None:
            return
        if (own := self._shapes.get(port)) is None:
            self._shapes[port] = shape
            self._agenda.wake(port)
            for size in map(_resolved, shape):
                if type(size) is Unknown:
                    self._holders.setdefault(size, []).append(port)
        elif len(own) == len(shape):
            for a, b in zip(own, shape, strict=True):
                self._equate(_resolved(a), _resolved(b))

    def _equate(self, a: Any, b: Any) -> None:
        if a is b or Unknown not in (type(a), type(b)):
            return
        if type(a) is type(b):
            a, b = sorted((a, b), key=lambda size: len(self._holders.get(size, ())))
            self._holders.setdefault(b, []).extend(self._holders.pop(a, ()))
        else:
            a, b = (a, b) if type(a) is Unknown else (b, a)
            for port in self._holders.pop(a, ()):
                self._agenda.wake(port)
        a.equals = b

    def _apply_rules(self, node: SymbolNode) -> None:
        if rule := getattr(node.op, "infer_inputs", None):
            rule(self, node)
        first, alike = Port(node), _shaped_like_output(node)
        for port in alike:
            self.learn(first, self.shape(port))
        for port in alike:
            self.learn(port, self.shape(first))
        if node.op.input_shapes is None:
            return
        shapes = [self.shape(port) for port in node.inputs]
        # Data of the wrong rank, or a missing attribute, is for the operator to report.
        with contextlib.suppress(IndexError, KeyError, TypeError, ZeroDivisionError):
            found = node.op.input_shapes(shapes, self.shape(first), node.attrs)
            names = dict(enumerate(_input_names(node)))
            for i, port in enumerate(node.inputs):
                self.learn(port, found.get(i, found.get(names.get(i))))
            self.learn(first, found.get("output"))

    def _solve(self, node: SymbolNode) -> bool:
        """Learn what the inputs say about the outputs, and tell whether that is final."""
        if not node.inputs and open_shape_of(node.op.name, node.attrs) is not None:
            return True
        if not all(is_known(self.shape(port)) for port in node.inputs):
            self._apply_rules(node)
        shapes: list[Any] = [self.shape(port) for port in node.inputs]
        if None in shapes:
            return False
        if not all(map(is_known, shapes)):
            self._probe(node, shapes)
            return False
        with contextlib.suppress(UntraceableError):  # its shapes depend on values
            for port, given in zip(node.outputs, self._types(node, shapes), strict=False):
                self.learn(port, given.shape)
                self._shapes[port], self.dtypes[port] = given.shape, given.dtype
        return True

    def _types(self, node: SymbolNode, shapes: Sequence[PartialShape]) -> list[Any]:
        """The types of a node's outputs. Inputs without a dtype are float32 if it takes that."""
        try:
            return self._types_with(node, shapes, _FLOAT32)
        except MXNetTypeError:
            with contextlib.suppress(MXNetError):
                return self._types_with(node, shapes, np.dtype("int32"))
            raise

    def _types_with(
        self, node: SymbolNode, shapes: Sequence[PartialShape], default: np.dtype
    ) -> list[Any]:
        """An unrolled graph asks the same at every step, so the answers are kept."""
        inputs = [
            array_type(tuple(shape), self.dtypes.get(port, default), CPU)
            for port, shape in zip(node.inputs, shapes, strict=True)
        ]
        if not _has_plain_attributes(node):
            return _traced_types(node, inputs)
        key = node.op, node.is_np, repr(node.attrs), *inputs
        if key not in self._known_types:
            self._known_types[key] = _traced_types(node, inputs)
        return self._known_types[key]

    def _probe(self, node: SymbolNode, shapes: list[PartialShape]) -> None:
        """Run a node with two guesses for each unknown size, and see which sizes follow them."""
        if node not in self._probed or self._probed[node][0] != shapes:
            self._probed[node] = shapes, self._follow_guesses(node, shapes)
        for size, follower, offset in self._probed[node][1]:
            if type(found := _resolved(follower)) is int and found > offset:
                self._equate(_resolved(size), found - offset)

    def _follow_guesses(self, node: SymbolNode, shapes: list[PartialShape]) -> list[_Offset]:
        unknowns = list({size: 0 for shape in shapes for size in shape if type(size) is Unknown})
        guesses = {size: (120 + 24 * i, 360 + 48 * i) for i, size in enumerate(unknowns)}
        try:
            trials = [
                self._types(node, [[guesses.get(n, (n, n))[i] for n in shape] for shape in shapes])
                for i in (0, 1)
            ]
        except MXNetError:  # the guesses clash with one another, or with known sizes
            if node.op.kind is Kind.ELEMENTWISE:
                self.learn(Port(node), broadcast_shape(shapes))
            return []
        by_growth = {b - a: size for size, (a, b) in guesses.items()}
        offsets = []

        def size_of(a: Any, b: Any) -> Any:
            if a == b:
                return a
            if type(a) is not int or (size := by_growth.get(b - a)) is None:
                return Unknown()
            if offset := a - guesses[size][0]:  # as a convolution takes a few off each side
                offsets.append(_Offset(size, Unknown(), offset))
            return offsets[-1].follower if offset else size

        for port, first, second in zip(node.outputs, *trials, strict=False):
            self.learn(port, list(map(size_of, first.shape, second.shape)))
            self.dtypes[port] = first.dtype
        return offsets

    def unresolved(self, ports: Sequence[Port]) -> list[str]:
        """Those of ``ports`` whose shapes are not wholly known, each with what is."""
        return [
            f"{node_of(port).name}: {as_users_see(self.shape(port))}"
            for port in ports
            if not is_known(self.shape(port))
        ]


def _has_plain_attributes(node: SymbolNode) -> bool:
    """Whether the text of its attributes says all there is to them."""
    return type(node.op) is Operator and all(
        isinstance(x, int | float | str | tuple | None) for x in node.attrs.values()
    )


def _traced_types(node: SymbolNode, inputs: Sequence[ArrayType]) -> list[ArrayType]:
    capture = Capture(CPU)
    capture.wants_only_types = True
    with scope(capture=capture, recording=False, training=False), CPU:
        arrays = [capture.add_input(Array._frontends["nd"], given) for given in inputs]
        return [x._type for x in node.run(arrays)]


def _resolved(size: Any) -> Any:
    end = size
    while type(end) is Unknown and end.equals is not None:
        end = end.equals
    if end is not size:
        size.equals = end  # keeps long chains from being walked twice
    return end


def as_users_see(shape: PartialShape | None) -> Any:
    """The inverse of ``open_sizes``."""
    mark = -1 if np_semantics().shape else 0
    if shape is None:
        return None if mark else ()
    return tuple(mark if type(size) is Unknown else size for size in shape)
