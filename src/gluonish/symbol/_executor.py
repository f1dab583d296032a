"""A Symbol bound to arrays, with its forward and backward passes."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gluonish import autograd
from gluonish import ndarray as nd
from gluonish._arrays.base import GRAD_REQS, zeros_now
from gluonish._core.base.errors import (
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope
from gluonish._core.engine.tape import Variable
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.graph import Port
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.views import as_view
from gluonish.ndarray._custom import KeptOperators
from gluonish.symbol._custom import CUSTOM
from gluonish.symbol._evaluation import Runner, evaluate_by_name
from gluonish.symbol._inference import Inference
from gluonish.symbol._monitoring import monitored
from gluonish.symbol._nodes import SymbolNode, node_of
from gluonish.symbol._placement import Placement
from gluonish.symbol._storage import Storage

if TYPE_CHECKING:
    from gluonish.symbol.symbol import Symbol


@versioned
class Executor:
    """Runs a Symbol on the arrays that ``bind`` or ``simple_bind`` gave it.

    Attributes:
        arg_arrays, grad_arrays, aux_arrays: in the order of the Symbol's own lists.
    """

    __module__ = "gluonish.executor"

    _group2ctx: Mapping[str, Device] | None = None
    _monitor_callback: Callable[[bytes, Any], Any] | None = None
    _monitor_all = False
    _inference: Inference | None = None

    def __init__(
        self,
        sym: Symbol,
        ctx: Device,
        args: Any,
        args_grad: Any,
        grad_req: Any,
        aux_states: Any,
        group2ctx: Mapping[str, Device] | None = None,
        inference: Inference | None = None,
    ) -> None:
        self._symbol, self._device, self._function = sym, resolve(ctx), nd.CachedOp(sym)
        self._arguments, self._states = sym.list_arguments(), sym.list_auxiliary_states()
        self.arg_arrays = _listed("args", args, self._arguments)
        self.aux_arrays = _listed("aux_states", aux_states or {}, self._states)
        self.grad_arrays = _listed("args_grad", args_grad or {}, self._arguments, optional=True)
        self._requests = requests_for(grad_req, self._arguments)
        self._outputs: list[Any] = []
        self._recorded: tuple[list[Any], list[Variable]] | None = None
        self._is_train = False
        self._group2ctx = group2ctx
        self._placement  # noqa: B018  (a missing group is refused now)
        self._inference = inference or self._inferred()

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has the arrays, and nothing that refers to the graph's nodes."""
        kept = {k: x for k, x in vars(self).items() if k not in ("_inference", "_placement")}
        return {**kept, "_recorded": None}

    def _inferred(self) -> Inference:
        return self._symbol._infer(*_described(self._symbol, {**self.arg_dict, **self.aux_dict}))

    @functools.cached_property
    def _placement(self) -> Placement:
        return Placement(self._symbol._nodes(), self._device, self._group2ctx)

    @functools.cached_property
    def _passes(self) -> Passes:
        return Passes(self._symbol)

    @property
    def arg_dict(self) -> dict[str, Any]:
        """The arguments, by name."""
        return dict(zip(self._arguments, self.arg_arrays, strict=True))

    @property
    def grad_dict(self) -> dict[str, Any]:
        """The gradients by name, with None for an argument that has none."""
        return dict(zip(self._arguments, self.grad_arrays, strict=True))

    @property
    def aux_dict(self) -> dict[str, Any]:
        """The auxiliary states, by name."""
        return dict(zip(self._states, self.aux_arrays, strict=True))

    @property
    def outputs(self) -> list[Any]:
        """The results of the latest forward pass, which writes into these same arrays."""
        if not self._outputs:
            symbol, inference = self._symbol, self._inference or self._inferred()
            storage = Storage(symbol._ports, inference, _stypes_of(self.arg_dict))
            for port in symbol._ports:
                shape: Any = inference.shape(port) or (0,)
                device = self._placement.device_of(node_of(port))
                stype, dtype = storage.stype(port), inference.dtype(port)
                self._outputs.append(_zeros(symbol, stype, shape, dtype, device))
        return self._outputs

    @property
    def output_dict(self) -> dict[str, Any]:
        """The outputs, by name."""
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=True))

    def _wanted(self) -> dict[str, Any]:
        pairs = self.grad_dict.items()
        return {k: grad for k, grad in pairs if grad is not None and self._requests[k] != "null"}

    def _run(self, recording: bool, states: dict[str, Any]) -> list[Any]:
        arrays, leaves = {**self.arg_dict, **states}, {}
        if recording:
            with scope(recording=False):
                for name, grad in self._wanted().items():
                    arrays[name] = leaves[name] = arrays[name].copy()
                    leaves[name]._attach(grad, self._requests[name])
        with scope(recording=bool(leaves), training=self._is_train), self._passes.running():
            results = self._evaluate(arrays)
        variables = [leaf._variable for leaf in leaves.values()]
        self._recorded = (results, variables) if leaves else None
        return results

    def _evaluate(self, arrays: dict[str, Any]) -> list[Any]:
        callback, is_spread = self._monitor_callback, self._placement.is_spread
        if callback is None and not is_spread:
            inputs = (arrays[name] for name in self._function._names)
            results = self._function(*inputs, default_ctx=self._device)
            return results if isinstance(results, list) else [results]
        run: Runner = self._placement if is_spread else SymbolNode.run
        if callback is not None:
            run = monitored(lambda name, x: callback(name.encode(), x), self._monitor_all, run)
        results = evaluate_by_name(self._symbol._ports, arrays, run)
        return list(map(self._symbol._conformed, results))

    def set_monitor_callback(
        self, callback: Callable[[bytes, Any], Any], monitor_all: bool = False
    ) -> None:
        """Have each pass show its arrays, which makes it run operator by operator.

        Args:
            callback: is given the name, as bytes, and a copy of each output and each gradient.
            monitor_all: show it each operator's inputs too.
        """
        self._monitor_callback, self._monitor_all = callback, bool(monitor_all)

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[Any]:
        """Copy the given arrays into the arguments of those names, run, and return ``outputs``."""
        arguments = self.arg_dict
        for name, value in kwargs.items():
            if name not in arguments:
                raise MXNetTypeError(f"there is no argument {name!r}.", expected=self._arguments)
            _copy(name, value, arguments[name])
        self._is_train = bool(is_train)
        self._passes.begin(self._device)
        results = self._run(self._is_train or not self._passes.can_repeat, self.aux_dict)
        with scope(recording=False):
            if list(map(_form, self._outputs)) != list(map(_form, results)):
                self._outputs = [x.copy() for x in results]
            else:
                for result, output in zip(results, self._outputs, strict=True):
                    result.copyto(output)
        return self._outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Write the gradients of the latest forward pass, given those of its outputs or else ones."""
        if self._recorded is None:  # a pass for inference keeps nothing, so make it again
            self._run(True, {name: x.copy() for name, x in self.aux_dict.items()})
        if self._recorded is None:
            return
        results, variables = self._recorded
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        seeds = [out_grads] if isinstance(out_grads, Array) else out_grads or [None] * len(results)
        if len(seeds) != len(results):
            raise MXNetValueError(
                "wrong number of out_grads.", expected=len(results), got=len(seeds)
            )
        # A recording would hold the old weights through their update, so it is made again instead.
        retains = not self._passes.can_repeat or self._monitor_callback is not None
        self._recorded = self._recorded if retains else None
        for variable in variables:
            variable.is_fresh = False
        propagate(results, seeds, retain_graph=retains, train_mode=is_train)
        with scope(recording=False):
            for variable in variables:  # one that the pass does not reach has no gradient
                if not variable.is_fresh and variable.grad_req == "write":
                    variable.grad[...] = 0

    def copy_params_from(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy arrays into the arguments and the auxiliary states of their names."""
        pairs = [(arg_params, self.arg_dict), (aux_params or {}, self.aux_dict)]
        extra = [name for given, own in pairs for name in given if name not in own]
        if extra and not allow_extra_params:
            raise MXNetValueError(
                "the Symbol has no such parameters.", got=extra, fix="pass allow_extra_params=True"
            )
        for given, own in pairs:
            for name in given.keys() & own.keys():
                _copy(name, given[name], own[name])

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
    ) -> Executor:
        """An executor for these shapes, which shares the memory of every array that does not grow.

        Args:
            partial_shaping: let arguments that are not named change their shapes too.
            allow_up_sizing: let arrays grow.
        """
        symbol, own = self._symbol, {**self.arg_dict, **self.aux_dict}
        inference = symbol._infer(symbol._by_port((), kwargs), _described(symbol, own)[1])
        for node in (node for nodes in symbol._variables() for node in nodes):
            shape, old = _shape_of(inference, node), own[node.name]
            if shape != old.shape and node.name not in kwargs and not partial_shaping:
                problem = f"{node.name} would change its shape from {old.shape} to {shape}."
                raise MXNetValueError(problem, fix="pass partial_shaping=True if it may")
            if np.prod(shape) > old.size and not allow_up_sizing:
                problem = f"{node.name} would grow from {old.shape} to {shape}."
                raise MXNetValueError(problem, fix="pass allow_up_sizing=True")
        requests = {name: self._requests[name] for name in self._wanted()}
        sharing = Sharing(self, list(own), None)
        reshaped = allocated(
            symbol, self._device, inference, requests, _stypes_of(own), sharing, self._group2ctx
        )
        reshaped._function = self._function  # whose traces serve other sizes
        return reshaped

    def debug_str(self) -> str:
        """The Symbol's ``debug_str()``."""
        return self._symbol.debug_str()


@tagged("gluonish.symbol:passes of an executor")
class Passes:
    """What ties a bound graph's forward passes together, and to their backward passes.

    Attributes:
        can_repeat: whether ``backward`` may run the latest pass again, in place of a recording.
    """

    def __init__(self, symbol: Symbol) -> None:
        self.can_repeat = all(node.op is not CUSTOM for node in symbol._nodes())
        self._seed: list[int] = []
        self._operators = KeptOperators()

    def begin(self, device: Device) -> None:
        """Start a pass with random draws of its own."""
        self._seed = rng.stream(resolve(device)).take().tolist()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Within this the latest pass is run, with the same draws each time."""
        with rng.private_stream(*self._seed), self._operators.in_use():
            yield


def propagate(outputs: Sequence[Any], seeds: Sequence[Any], **options: bool) -> None:
    """A backward pass from those outputs that depend on anything with a gradient."""
    chosen = [i for i, y in enumerate(outputs) if y._read().is_tracked]
    if chosen:
        autograd.backward([outputs[i] for i in chosen], [seeds[i] for i in chosen], **options)


def _form(x: Any) -> tuple[Any, ...]:
    return x._type, x._is_sparse and x.stype


def _stypes_of(arrays: Mapping[str, Any]) -> dict[str, str]:
    return {name: x.stype if x._is_sparse else "default" for name, x in arrays.items()}


def _zeros(symbol: Symbol, stype: str, shape: Shape, dtype: np.dtype, device: Device) -> Any:
    if stype != "default":
        return nd.sparse.zeros(stype, shape, device, dtype)
    return zeros_now(Array._frontends[symbol._frontend], shape, dtype, device)


def _copy(name: str, source: Any, target: Any) -> None:
    if tuple(source.shape) != target.shape:
        raise MXNetValueError(
            f"{name} has the wrong shape.",
            expected=target.shape,
            got=source.shape,
            fix="bind again, or call reshape()",
        )
    with scope(recording=False):
        if isinstance(source, Array):
            source.copyto(target)  # type: ignore[attr-defined]
        else:
            target[...] = source


def _listed(what: str, given: Any, names: Sequence[str], optional: bool = False) -> list[Any]:
    if isinstance(given, Mapping):
        if missing := [name for name in names if name not in given and not optional]:
            raise MXNetValueError(f"{what} lacks some arrays.", expected=", ".join(missing))
        given = [given.get(name) for name in names]
    if not isinstance(given, list | tuple) or len(given) != len(names):
        expected = f"a dict, or a list for {', '.join(names)}"
        raise MXNetValueError(f"bad {what}.", expected=expected)
    for name, x in zip(names, given, strict=True):
        if not isinstance(x, Array) and not (optional and x is None):
            raise MXNetTypeError(f"{name} must be an array.", got=type(x).__name__)
    return list(given)


def requests_for(grad_req: Any, names: Sequence[str]) -> dict[str, str]:
    """The ``grad_req`` of each argument, from one for all, a list or a dict."""
    if isinstance(grad_req, str):
        grad_req = [grad_req] * len(names)
    if not isinstance(grad_req, Mapping):
        grad_req = dict(zip(names, grad_req, strict=True))
    return {name: check_choice("grad_req", grad_req.get(name, "null"), GRAD_REQS) for name in names}


def _described(symbol: Symbol, arrays: Mapping[str, Any]) -> tuple[Any, Any]:
    by_port = symbol._by_port((), arrays)
    return {p: x.shape for p, x in by_port.items()}, {p: x.dtype for p, x in by_port.items()}


def check_one_device(device: Device, group2ctx: Mapping[str, Device] | None) -> None:
    """Refuse to place the parts of one graph on different devices."""
    if any(other != resolve(device) for other in (group2ctx or {}).values()):
        raise UnsupportedError(
            "group2ctx is not supported: an executor runs on one device.",
            fix="bind a Symbol for each device, and move the arrays between them",
        )


class Sharing(NamedTuple):
    """The arrays that ``simple_bind`` may take over in place of making its own."""

    executor: Executor | None
    names: Sequence[str]
    buffer: dict[str, Any] | None


def _shape_of(inference: Inference, node: SymbolNode) -> Any:
    if unknown := inference.unresolved([Port(node)]):
        raise MXNetError(
            "a shape does not follow from the given ones.",
            got=unknown[0],
            fix=f"pass it by name, as in {node.name}=(2, 3)",
        )
    return inference.shape(Port(node))


def allocated(
    symbol: Symbol,
    device: Device,
    inference: Inference,
    grad_req: Any,
    stypes: Mapping[str, str],
    sharing: Sharing,
    group2ctx: Mapping[str, Device] | None = None,
) -> Executor:
    """An executor on arrays of zeros with the inferred shapes and dtypes."""
    arguments, states = symbol._variables()
    requests = requests_for(grad_req, [node.name for node in arguments])
    other, buffer = sharing.executor, {} if sharing.buffer is None else sharing.buffer
    if other is None:
        shared, gradients = {}, {}
    else:
        shared = {k: x for k, x in other.arg_dict.items() if k in sharing.names} | other.aux_dict
        gradients = {k: x for k, x in other.grad_dict.items() if k in sharing.names}

    storage = Storage(symbol._ports, inference, stypes)
    placement = Placement(symbol._nodes(), device, group2ctx)

    def array_for(node: SymbolNode, candidate: Any, stype_of: Any = storage.stype) -> Any:
        shape, dtype = _shape_of(inference, node), inference.dtype(Port(node))
        stype = stype_of(Port(node))
        is_alike = candidate is not None and getattr(candidate, "stype", "default") == stype
        if is_alike and np.dtype(candidate.dtype) == dtype:
            if candidate.shape == shape:
                return candidate
            if not candidate._is_sparse and 0 < math.prod(shape) <= candidate.size:
                return _start_of(candidate, shape)
        return _zeros(symbol, stype, shape, dtype, placement.device_of(node))

    args = {s.name: array_for(s, shared.get(s.name, buffer.get(s.name))) for s in arguments}
    for name, x in args.items():
        if name not in sharing.names and (name not in buffer or x._view is None):
            buffer[name] = x  # a view's larger array stays, for a later executor of that size
    wanted = [node for node in arguments if requests[node.name] != "null"]
    grads = {x.name: array_for(x, gradients.get(x.name), storage.gradient_stype) for x in wanted}
    aux = {node.name: array_for(node, shared.get(node.name)) for node in states}
    return Executor(symbol, device, args, grads, requests, aux, group2ctx, inference)


def _start_of(x: Any, shape: Shape) -> Any:
    """A view of the first elements of ``x``."""
    with scope(recording=False):
        return as_view(x.reshape(-1)[: math.prod(shape)].reshape(shape).copy(), x)


def evaluated(symbol: Symbol, device: Device | None, arrays: Mapping[str, Any]) -> list[Any]:
    """The outputs of one pass for inference."""
    names = symbol.list_inputs()
    with scope(recording=False, training=False), resolve(device):
        return symbol._run(dict(zip(names, _listed("eval", arrays, names), strict=True)))
