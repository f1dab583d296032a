"""A Symbol bound to arrays, with its forward and backward passes."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gluonish import autograd, ndarray as nd
from gluonish._arrays.base import GRAD_REQS
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import (
    MXNetTypeError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope
from gluonish._core.engine.tape import Variable
from gluonish._core.ir.graph import Port
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.ir.traits import Kind
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.partial_shapes import is_known
from gluonish.ndarray._custom import KeptOperators
from gluonish.symbol._allocation import Allocator, Sharing, gradient_key, shape_of
from gluonish.symbol._custom import CUSTOM
from gluonish.symbol._evaluation import Runner, evaluate
from gluonish.symbol._inference import Inference
from gluonish.symbol._monitoring import monitored
from gluonish.symbol._nodes import SymbolNode, copied, node_of, variable
from gluonish.symbol._placement import Placement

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
    _grad_req: Any = None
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
        self._symbol, self._device = sym, resolve(ctx)
        self._function = nd.CachedOp(_with_distinct_names(sym))
        self._arguments, self._states = sym.list_arguments(), sym.list_auxiliary_states()
        self.arg_arrays = _listed("args", args, self._arguments)
        self.aux_arrays = _listed("aux_states", aux_states or {}, self._states)
        self.grad_arrays: Any = _listed(
            "args_grad", args_grad or {}, self._arguments, optional=True
        )
        if args_grad is None and is_legacy():
            self.grad_arrays = None
        self._grad_req, self._requests = grad_req, requests_for(grad_req, self._arguments)
        self._outputs: list[Any] = []
        self._recorded: tuple[list[Any], list[Variable]] | None = None
        self._is_train = False
        self._group2ctx, self._placement = group2ctx, Placement(sym._nodes(), ctx, group2ctx)
        self._inference = inference or self._inferred({})

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has the arrays, and nothing that refers to the graph's nodes."""
        of_nodes = ("_inference", "_placement", "_places")
        return {**{k: x for k, x in vars(self).items() if k not in of_nodes}, "_recorded": None}

    def _inferred(self, shapes: Mapping[str, Any]) -> Inference:
        """What follows from the arrays, or from their dtypes and ``shapes`` if there are any."""
        bound = [*self.arg_arrays, *self.aux_arrays]
        arrays = {port: bound[place] for port, place in self._places.items()}
        own = {port: x.shape for port, x in arrays.items()}
        given = {port: shapes[name] for port in arrays if (name := node_of(port).name) in shapes}
        return self._symbol._infer(given or own, {port: x.dtype for port, x in arrays.items()})

    @functools.cached_property
    def _places(self) -> dict[Port, int]:
        """Where each variable's array is among the arguments and then the states."""
        arguments, states = self._symbol._variables()
        places = {node: place for place, node in enumerate((*arguments, *states))}
        return {Port(node): places[node] for node in self._symbol._nodes() if node.is_variable}

    @functools.cached_property
    def _placement(self) -> Placement:
        return Placement(self._symbol._nodes(), self._device, self._group2ctx)

    @functools.cached_property
    def _passes(self) -> Passes:
        return Passes(self._symbol)

    @property
    def _ctx(self) -> Device:
        return self._device

    @property
    def _stypes(self) -> dict[str, str]:
        return {name: x.stype for name, x in zip(self._arguments, self.arg_arrays, strict=True)}

    @functools.cached_property
    def arg_dict(self) -> dict[str, Any]:
        """The arguments, by name."""
        return _by_name(self._arguments, self.arg_arrays)

    @functools.cached_property
    def grad_dict(self) -> dict[str, Any]:
        """The gradients by name, with None for an argument that has none."""
        return _by_name(self._arguments, self.grad_arrays or [None] * len(self._arguments))

    @functools.cached_property
    def aux_dict(self) -> dict[str, Any]:
        """The auxiliary states, by name."""
        return _by_name(self._states, self.aux_arrays)

    @property
    def outputs(self) -> list[Any]:
        """The results of the latest forward pass, which writes into these same arrays."""
        self._outputs = self._outputs or self._allocator().outputs()
        return self._outputs

    def _allocator(self) -> Allocator:
        inference = self._inference or self._inferred({})
        return Allocator(self._symbol, inference, self._stypes, self._placement)

    @property
    def output_dict(self) -> dict[str, Any]:
        """The outputs, by name."""
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=True))

    def _wanted(self) -> Iterator[tuple[int, Any, str]]:
        """The position, the array and the ``grad_req`` of each gradient that is asked for."""
        for i, grad in enumerate(self.grad_arrays or ()):
            if grad is not None and (request := self._requests[self._arguments[i]]) != "null":
                yield i, grad, request

    def _run(self, recording: bool, states: Sequence[Any]) -> list[Any]:
        arrays, variables = [*self.arg_arrays, *states], []
        with scope(recording=False):
            for i, grad, request in self._wanted() if recording else ():
                own = arrays[i]._variable  # a Module's parameters have theirs for good
                if own is None or own.grad is not grad or own.grad_req != request:
                    arrays[i] = _as_variable(arrays[i], grad, request)
                variables.append(arrays[i]._variable)
            if variables:  # no other gradient may be written
                allowed = {None, *variables}
                arrays = [x if x._variable in allowed else x.detach() for x in arrays]
        with scope(recording=bool(variables), training=self._is_train), self._passes.running():
            results = self._evaluate([arrays[place] for place in self._places.values()])
        self._recorded = (results, variables) if variables else None
        return results

    def _evaluate(self, inputs: list[Any]) -> list[Any]:
        callback, is_spread = self._monitor_callback, self._placement.is_spread
        if callback is None and not is_spread:
            results = self._function(*inputs, default_ctx=self._device)
            return results if isinstance(results, list) else [results]
        run: Runner = self._placement if is_spread else SymbolNode.run
        if callback is not None:
            run = monitored(lambda name, x: callback(name.encode(), x), self._monitor_all, run)
        with self._device:
            results = evaluate(
                self._symbol._ports, dict(zip(self._places, inputs, strict=True)), run
            )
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
        for name, value in kwargs.items():
            if name not in self.arg_dict:
                raise MXNetTypeError(f"there is no argument {name!r}.", expected=self._arguments)
            _copy(name, value, self.arg_dict[name])
        self._is_train = bool(is_train)
        self._passes.begin(self._device)
        results = self._run(self._is_train or not self._passes.can_repeat, self.aux_arrays)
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
            self._run(True, [x.copy() for x in self.aux_arrays])
        if self._recorded is None:
            return
        results, variables = self._recorded
        seeds = self._seeds(out_grads, results)
        # A recording would hold the old weights through their update, so it is made again instead.
        retains = not self._passes.can_repeat or self._monitor_callback is not None
        self._recorded = self._recorded if retains else None
        for leaf in variables:
            leaf.is_fresh = False
        propagate(results, seeds, retain_graph=retains, train_mode=is_train)
        with scope(recording=False):
            for leaf in variables:  # one that the pass does not reach has no gradient
                if not leaf.is_fresh and leaf.grad_req == "write":
                    leaf.grad[...] = 0

    def _seeds(self, out_grads: Any, results: Sequence[Any]) -> list[Any]:
        """A gradient or None for each output. Spare ones are dropped, and a loss needs none."""
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        given = out_grads if isinstance(out_grads, list | tuple) else [out_grads]
        if bad := [x for x in given if x is not None and not isinstance(x, Array)]:
            raise MXNetTypeError("out_grads must be arrays.", got=type(bad[0]).__name__)
        if all(x is None for x in given):
            return [None] * len(results)
        seeds = [*given, *[None] * len(results)][: len(results)]
        for i, (port, result) in enumerate(zip(self._symbol._ports, results, strict=True)):
            if _is_loss(node_of(port)):
                seeds[i] = seeds[i] if getattr(seeds[i], "shape", None) == result.shape else None
            elif i >= len(given):
                raise MXNetValueError("too few out_grads.", expected=len(results), got=len(given))
        return seeds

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
        inference = self._inferred(kwargs)
        for node in map(node_of, self._places):
            shape, old = shape_of(inference, node), own[node.name]
            if shape != old.shape and node.name not in kwargs and not partial_shaping:
                problem = f"{node.name} would change its shape from {old.shape} to {shape}."
                raise MXNetValueError(problem, fix="pass partial_shaping=True if it may")
            if math.prod(shape) > old.size and not allow_up_sizing:
                problem = f"{node.name} would grow from {old.shape} to {shape}."
                raise MXNetValueError(problem, fix="pass allow_up_sizing=True")
        requests = {self._arguments[i]: request for i, _, request in self._wanted()}
        grads = {gradient_key(self._arguments[i]): grad for i, grad, _ in self._wanted()}
        sharing = Sharing(self, (), own | grads)
        reshaped = allocated(
            symbol, self._device, inference, requests, self._stypes, sharing, self._group2ctx
        )
        reshaped._function = self._function  # whose traces serve other sizes
        reshaped._grad_req = self._grad_req
        reshaped._outputs = reshaped._allocator().outputs(self.outputs)
        return reshaped

    def get_optimized_symbol(self) -> Symbol:
        """The Symbol itself, since XLA optimizes what it computes and not its graph."""
        return self._symbol

    def debug_str(self) -> str:
        """The Symbol's ``debug_str()``, and the memory that all its operators' outputs would take.

        That is an upper bound for them, since most are fused away or share memory.
        """
        inference = self._inference or self._inferred({})
        ports = [x for node in self._symbol._nodes() if not node.is_variable for x in node.outputs]
        sizes: Any = ((inference.shape(port), inference.dtype(port).itemsize) for port in ports)
        total = sum(math.prod(shape) * itemsize for shape, itemsize in sizes if is_known(shape))
        # Programs read the third piece from the end, so MXNet's last line stays.
        totals = f"Total {total >> 20} MB allocated\nTotal 0 TempSpace resource requested\n"
        return self._symbol.debug_str() + totals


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


def _as_variable(x: Any, grad: Any, grad_req: str) -> Any:
    """``x`` for one recording, with its gradient going to ``grad``.

    A plain copy would share the data, which an optimizer could then not overwrite. This one is an
    operator in the queue, so it is gone when the step has run.
    """
    if x._is_sparse:
        (leaf := x.detach())._attach(grad, grad_req)
        return leaf
    leaf = invoke(IDENTITY, x)
    leaf._variable = leaf._value.variable = Variable(grad, grad_req)
    return leaf


def propagate(outputs: Sequence[Any], seeds: Sequence[Any], **options: bool) -> None:
    """A backward pass from those outputs that depend on anything with a gradient."""
    chosen = [i for i, y in enumerate(outputs) if y._read().is_tracked]
    if chosen:
        autograd.backward([outputs[i] for i in chosen], [seeds[i] for i in chosen], **options)


def _form(x: Any) -> tuple[Any, ...]:
    return x._type, x._is_sparse and x.stype


def _is_loss(node: SymbolNode) -> bool:
    """Whether a node may do without the gradient of its output."""
    is_named = node.op.name in ("BlockGrad", "MakeLoss", "make_loss", "zeros_like", "ones_like")
    return is_named or node.op.kind is Kind.OUTPUT_LAYER or node.op is CUSTOM


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(table := dict(zip(names, arrays, strict=True))) < len(names):
        repeated = [name for name, count in collections.Counter(names).items() if count > 1]
        raise MXNetValueError(
            "several variables have one name.",
            got=", ".join(repeated),
            fix="make each variable once, and use that Symbol wherever it is needed",
        )
    return table


def _with_distinct_names(symbol: Symbol) -> Symbol:
    """``symbol``, or a copy with numbers for names if that is what tells its variables apart."""
    variables = [node for node in symbol._nodes() if node.is_variable]
    if len({node.name for node in variables}) == len(variables):
        return symbol
    numbered = {Port(x): Port(variable(str(i), x.user_attrs)) for i, x in enumerate(variables)}
    return symbol._of(copied(symbol._ports, numbered), symbol._has_several)


def _copy(name: str, source: Any, target: Any) -> None:
    if not hasattr(source, "shape"):
        raise MXNetValueError(f"{name} must be an array.", got=type(source).__name__)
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
    if grad_req is None or isinstance(grad_req, str):
        grad_req = [grad_req or "null"] * len(names)
    if not isinstance(grad_req, Mapping):
        if len(grad_req) != len(names):
            expected = f"one for each of {', '.join(names)}"
            raise MXNetValueError("bad grad_req.", expected=expected, got=len(grad_req))
        grad_req = dict(zip(names, grad_req, strict=True))
    return {name: check_choice("grad_req", grad_req.get(name, "null"), GRAD_REQS) for name in names}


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
    allocator = Allocator(symbol, inference, stypes, Placement(symbol._nodes(), device, group2ctx))
    args, grads, aux = allocator.variables(requests_for(grad_req, symbol.list_arguments()), sharing)
    return Executor(symbol, device, args, grads, grad_req, aux, group2ctx, inference)


def evaluated(symbol: Symbol, device: Device | None, arrays: Mapping[str, Any]) -> list[Any]:
    """The outputs of one pass for inference."""
    names = symbol.list_inputs()
    with scope(recording=False, training=False), resolve(device):
        return symbol._run(dict(zip(names, _listed("eval", arrays, names), strict=True)))
