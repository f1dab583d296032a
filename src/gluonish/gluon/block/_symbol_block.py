"""A Symbol as a block."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import initializer, symbol as sym
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetTypeError
from gluonish._core.base.files import PathLike
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import either
from gluonish.gluon.block import _formats
from gluonish.gluon.block._hybrid_block import HybridBlock
from gluonish.gluon.parameter import Devices, Parameter, ParameterDict
from gluonish.symbol import _calls, _user_attrs
from gluonish.symbol._evaluation import Runner, evaluate_by_name
from gluonish.symbol._inference import infer_dtypes
from gluonish.symbol._nodes import SymbolNode, copied, node_of


class SymbolBlock(HybridBlock):
    """A block that computes ``outputs`` from ``inputs``; every other variable is a parameter.

    Args:
        outputs: a Symbol, or a list of them.
        inputs: a variable, or a list of them.
        params: the parameters to use for the variables of their names, as ``collect_params()`` of the
            network that made the Symbol gives them.

    Examples:
        >>> x = sym.var("x")
        >>> net = gluon.SymbolBlock(sym.FullyConnected(x, num_hidden=3, name="fc"), x)
        >>> net.initialize()
        >>> net(nd.ones((2, 5))).shape
        (2, 3)
    """

    __module__ = "gluonish.gluon.block"

    _is_symbol_block = True
    _dynamic_axes: list[list[int]] | None = None  # those of each input, if its file has told them

    def __init__(self, outputs: Any, inputs: Any, params: Any = None) -> None:
        super().__init__()
        self._prefix = ""
        self._params = ParameterDict("", _by_variable_name(params))
        if isinstance(inputs, sym.Symbol) and len(inputs._ports) == 1:
            inputs = [inputs]
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            outputs = outputs[0]
        variables, self._in_format = _formats.flatten(inputs, "input")
        results, self._out_format = _formats.flatten(outputs, "output")
        self._input_names = _names_of(variables)
        self._symbol = sym.Group(results)
        self._parameter_names = self._make_parameters()
        self._active = True

    def _make_parameters(self) -> dict[str, str]:
        """Register a parameter for each further variable, and give its key by that one's name."""
        arguments, states = self._symbol._variables()
        nodes = {s.name: s for s in (*arguments, *states) if s.name not in self._input_names}
        dtypes = infer_dtypes(self._symbol._nodes(), {})
        # 1.9 keys them, in saved files too, without what all their names start with.
        start = len(os.path.commonprefix(list(nodes))) if is_legacy() else 0  # noqa: RUF071
        is_state = set(states).__contains__
        for name, node in nodes.items():
            parameter = self._params._get_impl(name)
            if parameter is None:
                parameter = _parameter_for(node, dtypes.get(Port(node)), is_state(node))
                self._params[name] = parameter
            elif is_state(node):
                parameter._differentiable, parameter.grad_req = False, "null"
            self._reg_params[name[start:]] = parameter
        return {name: name[start:] for name in nodes}

    @staticmethod
    def imports(
        symbol_file: PathLike,
        input_names: str | Sequence[str],
        param_file: PathLike | None = None,
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        *,
        ctx: Devices = None,
    ) -> SymbolBlock:
        """The network in the files that ``export`` or ``save_checkpoint`` wrote.

        Args:
            input_names: the variables that are its arguments, such as ``"data"``.
            allow_missing, ignore_extra: as for ``load_parameters``.
        """
        symbol = sym.load(symbol_file)
        names = [input_names] if isinstance(input_names, str) else list(input_names)
        block = SymbolBlock(symbol, [sym.var(name) for name in names])
        if param_file is not None:
            try:
                block._params.load(
                    param_file,
                    either(device, ctx),
                    allow_missing,
                    ignore_extra,
                    cast_dtype=True,
                    dtype_source="saved",
                )
            except MXNetAssertionError as error:
                hint = f"a variable that is no parameter, such as a label, belongs in {names}"
                error._details.setdefault("fix", hint)
                raise
        return block

    def __repr__(self) -> str:
        counts = len(self._input_names), len(self._symbol._ports)
        return "{}(\n{} : {} -> {}\n)".format(type(self).__name__, self._symbol, *counts)

    def _by_name(self, args: Any) -> dict[str, Any]:
        given = [x for x in _formats.flatten(args, "input")[0] if x is not None]
        if len(given) != len(self._input_names):
            raise MXNetAssertionError(
                "wrong number of inputs.", expected=self._input_names, got=len(given)
            )
        return dict(zip(self._input_names, given, strict=True))

    def _parameters(self) -> dict[str, Parameter]:
        return {name: self._reg_params[key] for name, key in self._parameter_names.items()}

    def infer_shape(self, *args: Any) -> None:
        """Set the parameters' shapes from those of the inputs."""
        symbol, parameters = self._symbol, self._parameters()
        known = {**parameters, **self._by_name(args)}
        by_port = symbol._by_port((), {name: known[name] for name in symbol.list_inputs()})
        inference = symbol._infer(
            {port: x.shape for port, x in by_port.items()},
            {port: x.dtype for port, x in by_port.items()},
        )
        waiting = [port for port, x in by_port.items() if getattr(x, "_deferred_init", None)]
        if unknown := inference.unresolved(waiting):
            raise MXNetError(
                "the operators do not tell the shapes of some parameters.",
                got=", ".join(unknown),
                fix="set their shapes, load them, or list them among the inputs",
            )
        for port in waiting:
            by_port[port].shape = inference.shape(port)

    def forward(self, *args: Any) -> Any:
        given = self._by_name(args)
        if isinstance(next(iter(given.values()), None), sym.Symbol):
            return _formats.regroup(self._composed(given), self._out_format)
        return self._evaluate(given)

    def _evaluate(self, given: dict[str, Any], run: Runner = SymbolNode.run) -> Any:
        first = next(iter(given.values()), None)
        device = None if first is None else first.device
        arrays = {name: p.data(device) for name, p in self._parameters().items()}
        results = evaluate_by_name(self._symbol._ports, {**arrays, **given}, run)
        if first is not None and not first._is_sparse:
            results = [x if x._is_sparse else x._as_frontend(type(first)) for x in results]
        return _formats.regroup(results, self._out_format)

    def _as_symbol_block(self) -> SymbolBlock:
        return self

    def _as_symbols(self) -> tuple[list[Any], Any]:
        return [sym.var(name) for name in self._input_names], self._symbol

    def _overrides_forward(self) -> bool:
        return type(self).forward is not SymbolBlock.forward

    def _composed(self, given: dict[str, Any]) -> list[Any]:
        first = next(iter(given.values()))
        is_traced = _calls.are_traced(list(given.values()))
        if is_traced:
            given = {**{name: p.var() for name, p in self._parameters().items()}, **given}
        replacements = {
            Port(node): _calls.single_port(given[node.name], is_traced, type(self).__name__)
            for node in self._symbol._nodes()
            if node.is_variable and node.name in given
        }
        ports = copied(self._symbol._ports, replacements, is_traced=is_traced)
        return [first._of([port]) for port in ports]


def _by_variable_name(params: Any) -> ParameterDict | None:
    if params is None or isinstance(params, ParameterDict):
        return params
    if not isinstance(params, Mapping):
        raise MXNetTypeError("bad params.", expected="a dict", got=type(params).__name__)
    shared = ParameterDict()
    shared._params.update({**params, **{p._flat_name: p for p in params.values()}})
    return shared


def _names_of(variables: Sequence[Any]) -> list[str]:
    nodes = [node_of(port) for x in _calls.symbols_in(variables) for port in x._ports]
    if len(nodes) < len(variables) or not all(node.is_variable for node in nodes):
        raise MXNetAssertionError("a SymbolBlock's inputs must be variables.", got=variables)
    return [node.name for node in nodes]


def _parameter_for(node: SymbolNode, dtype: Any, is_state: bool) -> Parameter:
    parameter = Parameter(
        node.name,
        "null" if is_state else "write",
        _user_attrs.shape_of(node.user_attrs) or None,
        np.float32 if dtype is None else dtype.type,
        init=_initializer(node),
        allow_deferred_init=True,
        differentiable=not is_state,
    )
    parameter._flat_name = node.name
    return parameter


def _initializer(node: SymbolNode) -> Any:
    """The initializer that a variable names, unless that was a class of its author's own."""
    try:
        return initializer.create(node.user_attrs["__init__"])
    except (MXNetError, KeyError, TypeError, ValueError):
        return None
