"""The ``Symbol`` class, and making variables and groups."""

from __future__ import annotations

import functools
import numbers
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from gluonish import ndarray as nd
from gluonish._core.base.backends import check_backend
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetIndexError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
)
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_dtype, as_sizes
from gluonish._core.ir.graph import Port
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._formats import attributes
from gluonish.base import NotImplementedForSymbol
from gluonish.ndarray.ndarray import NDArray
from gluonish.symbol import _calls, _creation, _executor, _json, _tracing, _user_attrs
from gluonish.symbol._arithmetic import Arithmetic
from gluonish.symbol._base import SymbolBase, kind_of
from gluonish.symbol._evaluation import evaluate_by_name
from gluonish.symbol._inference import Inference, as_users_see, infer_dtypes, open_sizes
from gluonish.symbol._nodes import Function, SymbolNode, copied, node_of, variable
from gluonish.symbol._open_shapes import has_dynamic_shape
from gluonish.symbol._operators import Operator

__all__ = ["Group", "Symbol", "Variable", "var"]


def method(name: str, is_np: bool) -> Callable[..., Any]:
    """The arrays' own method or attribute ``name`` as a method of Symbols."""

    def call(array: Any, *args: Any, **kwargs: Any) -> Any:
        found = getattr(array, name)
        return found(*args, **kwargs) if callable(found) else found

    function = Function(f"{'np.ndarray' if is_np else 'nd.NDArray'}.{name}", call)
    return lambda *args, **kwargs: _calls.call_function(function, args, kwargs, is_np)


@tagged("gluonish.symbol:attribute of arrays")
class _BelongsToArrays(NotImplementedForSymbol, AttributeError):
    """MXNet's error for ``asnumpy`` and its kin, with which ``hasattr`` still tells arrays apart."""


@versioned
class Symbol(Arithmetic, is_np=False):
    """Outputs of a computation on variables, which runs once arrays are bound to those.

    Make one with ``sym.var`` and the functions of ``sym``, or by calling a block on one. In a
    hybridized ``hybrid_forward``, Symbols also have the attributes of arrays, ``shape`` among them.
    """

    __slots__ = ()
    _frontend = "nd"

    def __init__(self, handle: Symbol | None = None) -> None:
        if not isinstance(handle, Symbol):
            fix = "use sym.var, sym.Group or sym.load"
            raise MXNetTypeError("Symbol takes only the handle of another.", fix=fix)
        self._ports, self._has_several = handle._ports, handle._has_several

    @property
    def handle(self) -> Self:
        """What ``Symbol(handle)`` takes, with which subclasses wrap a Symbol. It is no pointer."""
        return self

    def _conformed(self, array: Any) -> Any:
        return array if array._is_sparse else array._as_frontend(Array._frontends[self._frontend])

    def _variables(self) -> tuple[list[SymbolNode], list[SymbolNode]]:
        """Its arguments and its auxiliary states."""
        nodes = self._nodes()
        states = {
            node.inputs[position].node
            for node in nodes
            if node.inputs
            for position in node.op.state_positions(node.attrs)  # type: ignore[attr-defined]
        }
        variables = [node for node in nodes if node.is_variable]
        return [v for v in variables if v not in states], [v for v in variables if v in states]

    def _run(self, arrays: Mapping[str, Any]) -> list[Any]:
        """Its outputs, given an array for each variable's name."""
        return evaluate_by_name(self._ports, arrays)

    @property
    def name(self) -> str | None:
        """The name of the operator or variable that gives its outputs; None for a group."""
        nodes = {node_of(port) for port in self._ports}
        return nodes.pop().name if len(nodes) == 1 else None

    def list_arguments(self) -> list[str]:
        """The names of the variables that it needs, other than auxiliary states."""
        return [node.name for node in self._variables()[0]]

    def list_auxiliary_states(self) -> list[str]:
        """The names of the variables that a forward pass updates, such as running means."""
        return [node.name for node in self._variables()[1]]

    def list_inputs(self) -> list[str]:
        """The names of all its variables."""
        return [node.name for node in self._nodes() if node.is_variable]

    def list_outputs(self) -> list[str]:
        """The names of its outputs."""
        return [_output_name(port) for port in self._ports]

    def get_inputs(self) -> Self:
        """A group of all its variables."""
        return self._of([Port(node) for node in self._nodes() if node.is_variable], True)

    def get_internals(self) -> Self:
        """A group of every variable and every output on the way to its own."""
        return self._of([port for node in self._nodes() for port in node.outputs], True)

    def get_children(self) -> Self | None:
        """A group of the inputs of the operators that give its outputs; None for a variable."""
        ports = [
            port for node in dict.fromkeys(p.node for p in self._ports) for port in node.inputs
        ]
        return self._of(ports, True) if ports else None

    def _only_node(self) -> SymbolNode:
        if self.name is None:
            raise MXNetError("a group has no attributes of its own.", fix="call attr_dict()")
        return node_of(self._ports[0])

    def attr(self, key: str) -> str | None:
        """One attribute of its operator or variable, as a string; None if there is no such."""
        return None if self.name is None else self.list_attr().get(key)

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of its operator or variable, as strings."""
        if recursive:
            raise UnsupportedError("list_attr is not recursive.", fix="call attr_dict()")
        return {} if self.name is None else _attributes(self._only_node())

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every operator and variable that has any, by its name."""
        return {node.name: found for node in self._nodes() if (found := _attributes(node))}

    def _set_attr(self, **kwargs: str) -> None:
        node = self._only_node()
        for key, value in kwargs.items():
            if key == "name":
                node.name = value
            elif isinstance(node.op, Operator) and key in node.op.parameters:
                node.attrs = {**node.attrs, key: attributes.parse(str(value))}
            else:
                node.user_attrs[_user_attrs.stored_key(key)] = str(value)

    def _by_port(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[Port, Any]:
        """What was given for the arguments in order, or for any variables by name."""
        arguments, states = self._variables()
        if args and kwargs:
            raise MXNetValueError("give the arguments either by position or by name, not both.")
        known = [node.name for node in (*arguments, *states)]
        if len(args) > len(arguments) or (unknown := kwargs.keys() - set(known)):
            raise MXNetError(
                "this Symbol has no such variable.",
                expected=", ".join(known[:20]) + (", ..." if len(known) > 20 else ""),
                got=f"{len(args)} arguments" if args else ", ".join(sorted(unknown)),
            )
        given = dict(zip(arguments, args, strict=False))
        given.update(
            {node: kwargs[node.name] for node in (*arguments, *states) if node.name in kwargs}
        )
        return {Port(node): value for node, value in given.items() if value is not None}

    def _for_variables(self, given: Mapping[str, Any]) -> dict[Port, Any]:
        """What was given by name, less any that is for no variable."""
        return self._by_port((), {name: given[name] for name in given.keys() & self.list_inputs()})

    def _groups(self) -> list[list[Port]]:
        arguments, states = self._variables()
        return [list(map(Port, arguments)), list(self._ports), list(map(Port, states))]

    def _infer(self, shapes: Mapping[Port, Any], dtypes: Mapping[Port, Any]) -> Inference:
        return Inference(
            self._nodes(),
            {port: open_sizes(shape) for port, shape in shapes.items()},
            {port: as_dtype(dtype) for port, dtype in dtypes.items()},
        )

    def infer_shape_partial(self, *args: ShapeLike, **kwargs: ShapeLike) -> tuple[Any, Any, Any]:
        """Like ``infer_shape``, with 0 for each size that does not follow, or ``()`` for them all."""
        inference = self._infer(self._by_port(args, kwargs), {})
        return _for_each(self._groups(), lambda port: as_users_see(inference.shape(port)))

    def infer_shape(self, *args: ShapeLike, **kwargs: ShapeLike) -> tuple[Any, Any, Any]:
        """The shapes of its arguments, outputs and auxiliary states, from those of some arguments.

        If any does not follow, it warns and gives three Nones.
        """
        inference, groups = self._infer(self._by_port(args, kwargs), {}), self._groups()
        if unknown := inference.unresolved([*groups[0], *groups[2], *groups[1]]):
            return _undecided("shapes", unknown)
        return _for_each(groups, inference.shape)

    def _infer_shape_impl(self, partial: bool, *args: ShapeLike, **kwargs: ShapeLike) -> Any:
        return (self.infer_shape_partial if partial else self.infer_shape)(*args, **kwargs)

    def _infer_type_impl(self, partial: bool, *args: DTypeLike, **kwargs: DTypeLike) -> Any:
        return (self.infer_type_partial if partial else self.infer_type)(*args, **kwargs)

    def infer_type_partial(self, *args: DTypeLike, **kwargs: DTypeLike) -> tuple[Any, Any, Any]:
        """Like ``infer_type``, with None for each dtype that does not follow."""
        given = {port: as_dtype(dtype) for port, dtype in self._by_port(args, kwargs).items()}
        dtypes = infer_dtypes(self._nodes(), given)
        return _for_each(self._groups(), lambda port: dtypes[port].type if port in dtypes else None)

    def infer_type(self, *args: DTypeLike, **kwargs: DTypeLike) -> tuple[Any, Any, Any]:
        """The dtypes of its arguments, outputs and auxiliary states, from those of some arguments.

        If any does not follow, it warns and gives three Nones.
        """
        found = self.infer_type_partial(*args, **kwargs)
        pairs = zip(self.list_arguments(), found[0], strict=True)
        unknown = [name for name, dtype in pairs if dtype is None]
        return _undecided("dtypes", unknown) if unknown else found

    def bind(
        self,
        ctx: Device,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Mapping[str, Device] | None = None,
        shared_exec: Any = None,
        static_alloc: bool = False,
    ) -> _executor.Executor:
        """An executor on these very arrays, given as lists in order or as dicts by name.

        Args:
            args_grad: the arrays that ``backward`` writes gradients into.
            grad_req: ``"write"``, ``"add"`` or ``"null"``, for all arguments or for each.
            group2ctx: the device on which the nodes of each ``ctx_group`` run.
            shared_exec, static_alloc: hints about memory, which XLA plans by itself.
        """
        return _executor.Executor(self, ctx, args, args_grad, grad_req, aux_states, group2ctx)

    def simple_bind(
        self,
        ctx: Device,
        grad_req: Any = "write",
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Device] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Any = None,
        shared_buffer: dict[str, Any] | None = None,
        **kwargs: ShapeLike,
    ) -> _executor.Executor:
        """An executor on new arrays of zeros, whose shapes follow from those given by name.

        The auxiliary states and ``shared_arg_names`` are the arrays of ``shared_exec``, and other
        arguments those of ``shared_buffer`` that have their name, or the start of them.
        """
        shapes, dtypes = self._for_variables(kwargs), self._for_variables(type_dict or {})
        sharing = _executor.Sharing(shared_exec, shared_arg_names or (), shared_buffer)
        inference = self._infer(shapes, dtypes)
        stypes = stype_dict or {}
        return _executor.allocated(self, ctx, inference, grad_req, stypes, sharing, group2ctx)

    _bind, _simple_bind = bind, simple_bind

    def eval(self, ctx: Device | None = None, **kwargs: Any) -> list[Any]:
        """Its outputs, given an array for each variable by name."""
        return _executor.evaluated(self, ctx, kwargs)

    def has_dynamic_shape_op(self) -> bool:
        """Whether it has an operator whose shapes follow from values, as ``boolean_mask``'s do."""
        return any(map(has_dynamic_shape, self._nodes()))

    def get_backend_symbol(self, backend: str) -> Self:
        """A copy for one of MXNet's back ends, such as ``"MKLDNN"``. XLA fuses it when it runs."""
        check_backend(backend)
        return self._of(copied(self._ports, {}), self._has_several)

    def optimize_for(
        self,
        backend: str,
        args: Mapping[str, Any] | None = None,
        aux: Mapping[str, Any] | None = None,
        ctx: Device | None = None,
        shape_dict: Mapping[str, ShapeLike] | None = None,
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        skip_infer: bool = False,
        **kwargs: Any,
    ) -> Self:
        """``get_backend_symbol(backend)``, once the given shapes are found to fit.

        Args:
            args, aux: arrays for some variables, by name.
            shape_dict, type_dict: the shapes and dtypes of others.
            skip_infer: leave the shapes unchecked.
            ctx, stype_dict, kwargs: hints for the back end, which XLA does not need.
        """
        if not all(isinstance(given, Mapping | None) for given in (args, aux)):
            raise MXNetAssertionError("bad args or aux.", expected="a dict of arrays by name")
        if not skip_infer:
            arrays = {**(args or {}), **(aux or {})}.items()
            shapes = {**(shape_dict or {}), **{name: x.shape for name, x in arrays}}
            dtypes = {**(type_dict or {}), **{name: x.dtype for name, x in arrays}}
            self._infer(self._for_variables(shapes), self._for_variables(dtypes))
        return self.get_backend_symbol(backend)

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """Its graph in MXNet's JSON."""
        return _json.dumps(self, remove_amp_cast)

    def save(self, fname: PathLike, remove_amp_cast: bool = True) -> None:
        """Write ``tojson()`` to a file, which ``sym.load`` reads."""
        _json.save(self, fname, remove_amp_cast)

    def debug_str(self) -> str:
        """Its outputs, and then each variable and operator with its inputs and attributes."""
        lines = ["Symbol Outputs:"]
        lines += (f"\toutput[{i}]={_reference(port)}" for i, port in enumerate(self._ports))
        for node in self._nodes():
            if node.is_variable:
                lines.append(f"Variable:{node.name}")
                continue
            lines += ("-" * 20, f"Op:{node.op.name}, Name={node.name}", "Inputs:")
            lines += (f"\targ[{i}]={_reference(port)}" for i, port in enumerate(node.inputs))
            if texts := _attributes(node):
                lines += ("Attrs:", *(f"\t{key}={texts[key]}" for key in sorted(texts)))
        return "\n".join(lines) + "\n"

    def as_np_ndarray(self) -> Any:
        """The same outputs with NumPy's interface."""
        return kind_of(True)._of(self._ports, self._has_several)

    def as_nd_ndarray(self) -> Symbol:
        """The same outputs with the classic interface."""
        return Symbol._of(self._ports, self._has_several)

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Self:
        """A copy in which other Symbols take the places of variables, in order or by name."""
        replacements = {
            port: _calls.single_port(x, False, "composition")
            for port, x in self._by_port(args, kwargs).items()
        }
        result = self._of(copied(self._ports, replacements), self._has_several)
        if name is not None:
            result._only_node().name = name
        return result

    def _compose(self, *args: Symbol, **kwargs: Any) -> None:
        self._ports = self(*args, **kwargs)._ports

    def __copy__(self) -> Any:
        return self.copy() if self._is_traced else self()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.tojson(), self._frontend)

    def __getstate__(self) -> dict[str, str]:
        return {"handle": self.tojson()}

    def __setstate__(self, state: Mapping[str, str]) -> None:
        """Take the state that MXNet pickles."""
        Symbol.__init__(self, _json.loads(state["handle"]))

    @property
    def _selects(self) -> bool:
        """Whether a subscript picks outputs, and not elements."""
        return self._has_several or not self._is_traced

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._of([self._ports[self._position_of(key)]])
        if isinstance(key, float) and self._selects:
            raise MXNetTypeError("bad index.", expected="an integer, a slice or a name", got=key)
        if not self._selects or (len(self._ports) == 1 and not _picks_outputs(key)):
            return method("__getitem__", self._frontend == "np")(self, key)
        if isinstance(key, slice):
            return self._of(self._ports[key], True)
        first = -len(self._ports) if self._has_several else 0
        if not first <= operator.index(key) < len(self._ports):
            raise MXNetIndexError(
                f"there is no output {key}.",
                expected=f"an index below {len(self._ports)}",
                fix="to take elements, use slice_axis() or slice()",
            )
        return self._of([self._ports[key]])

    def _position_of(self, name: str) -> int:
        outputs = self.list_outputs()
        if outputs.count(name) != 1:
            problem = "several outputs are" if name in outputs else "no output is"
            raise MXNetValueError(f"{problem} named {name!r}.", fix="see list_outputs()")
        return outputs.index(name)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not _calls.can_run([self, *_calls.symbols_in((key, value))]):
            raise MXNetTypeError("a Symbol cannot be written to.", fix="use where() or concat()")
        self._arrays()[_calls.as_arrays(key)] = _calls.as_arrays(value)

    def __len__(self) -> int:
        return len(self._ports) if self._selects else len(self._arrays())

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        if self._is_traced:
            return bool(self._arrays())
        raise NotImplementedForSymbol(
            "a Symbol is neither true nor false.",
            fix="use where() or contrib.cond(); to test for None, use `is`",
        )

    def __hash__(self) -> int:
        return object.__hash__(self)

    def __repr__(self) -> str:
        names = ", ".join(node_of(port).name for port in self._ports)
        return f"<{type(self).__name__} {f'group [{names}]' if self.name is None else self.name}>"

    @property
    def device(self) -> Device:
        """Where its traced array is."""
        has_array = self._is_traced and _tracing.settle(self._ports[:1])
        return _tracing.array_at(self._ports[0]).device if has_array else self._NO_DEVICE

    def __getattr__(self, name: str) -> Any:
        """In a trace, whatever else its array has."""
        kind = Array._frontends[self._frontend]
        if name.startswith("__") or name in SymbolBase.__slots__ or not hasattr(kind, name):
            raise AttributeError(f"a Symbol has no attribute {name!r}")
        if not self._is_traced or len(self._ports) != 1:
            raise _BelongsToArrays(
                f"a Symbol has no {name!r}, which belongs to arrays: see infer_shape() and eval()"
            )
        if callable(getattr(kind, name)):
            return lambda *args, **kwargs: method(name, self._frontend == "np")(
                self, *args, **kwargs
            )
        return _calls.as_symbols(getattr(self._arrays(), name))

    def _intercept(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        """Take over an operator that an array function was about to apply to this Symbol."""
        if attrs["device"] is self._NO_DEVICE:
            attrs["device"] = None
        function = Function(f"op.{op.name}", functools.partial(invoke, op))
        return _calls.call_function(function, inputs, attrs, self._frontend == "np")

    def astype(self, dtype: DTypeLike, copy: bool = True, **kwargs: Any) -> Any:
        """See ``sym.cast``."""
        return _calls.call_named("cast", self, dtype=dtype, **kwargs)

    def copy(self) -> Any:
        """See ``sym.identity``."""
        return _calls.call_named("identity", self)

    def detach(self) -> Any:
        """See ``sym.stop_gradient``."""
        return _calls.call_named("stop_gradient", self)

    @property
    def T(self) -> Any:
        """See ``sym.transpose``."""
        return _calls.call_named("transpose", self)

    def reshape(self, *sizes: Any, **kwargs: Any) -> Any:
        """See ``sym.reshape``. The shape may also be given as separate sizes."""
        if len(sizes) > 1 and not isinstance(sizes[0], tuple | list):
            sizes = (sizes,)
        return _calls.call_named("reshape", self, *sizes, **kwargs)

    def split_v2(self, *args: Any, **kwargs: Any) -> Any:
        """See ``sym.split_v2``."""
        return _creation.split_v2(self, *args, **kwargs)

    def broadcast_to(self, shape: ShapeLike, **kwargs: Any) -> Any:
        """See ``sym.broadcast_to``."""
        if _calls.can_run([self]):  # the arrays' method may also add axes
            return method("broadcast_to", False)(self, shape, **kwargs)
        return _calls.call_named("broadcast_to", self, shape, **kwargs)


def _fluent(name: str) -> Callable[..., Any]:
    def call(self: Symbol, *args: Any, **kwargs: Any) -> Any:
        if name in ("expand_dims", "flatten", "squeeze"):  # for arrays, ``inplace`` gives a view
            args = args[: name != "flatten"]
            kwargs.pop("inplace", None)
        return _calls.call_named(name, self, *args, **kwargs)

    call.__name__, call.__qualname__, call.__doc__ = name, f"Symbol.{name}", f"See ``sym.{name}``."
    return call


for _name in vars(NDArray).keys() & vars(nd).keys() - vars(Symbol).keys():
    if not _name.startswith("_"):
        setattr(Symbol, _name, _fluent(_name))


def _picks_outputs(key: Any) -> bool:
    return isinstance(key, slice | numbers.Integral)


def _output_name(port: Port) -> str:
    node = node_of(port)
    if node.is_variable:
        return node.name
    suffixes = node.op.output_names(node.attrs, node.count)  # type: ignore[attr-defined]
    return f"{node.name}_{suffixes[port.position]}"


def _reference(port: Port) -> str:
    return f"{node_of(port).name}({port.position})"


def _attributes(node: SymbolNode) -> dict[str, str]:
    arguments = node.attrs["kwargs"] if isinstance(node.op, Function) else node.attrs
    texts = {key: _user_attrs.as_text(x) for key, x in arguments.items() if key != "subgraphs"}
    return {**texts, **_user_attrs.listed(node.user_attrs)}


def _for_each(groups: list[list[Port]], lookup: Callable[[Port], Any]) -> Any:
    return tuple([lookup(port) for port in group] for group in groups)


def _undecided(what: str, unknown: Sequence[str]) -> tuple[None, None, None]:
    listing = "".join(f"\n  {item}" for item in unknown[:10])
    warnings.warn(f"these {what} do not follow from the given ones:{listing}", stacklevel=3)
    return None, None, None


@tagged("gluonish.symbol:symbol")
def _unpickled(text: str, frontend: str) -> Symbol:
    symbol = _json.loads(text)
    return symbol.as_np_ndarray() if frontend == "np" else symbol.as_nd_ndarray()


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: ShapeLike = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """A variable: a place in a computation where an array will be given.

    Args:
        attr, kwargs: attributes of your own. Keywords must look like ``__key__``.
        shape, dtype: what inference starts from; 0 marks a size that is not known.
        lr_mult, wd_mult, init: how it is trained and initialized, if it is a parameter.
    """
    if not isinstance(name, str):
        raise MXNetTypeError("a variable's name must be a string.", got=repr(name))
    if bad := [key for key in kwargs if not _user_attrs.is_user_attr(key)]:
        raise MXNetValueError(f"var has no argument {bad[0]!r}.", fix=f"write __{bad[0]}__")
    if stype is not None:
        kwargs["__storage_type__"] = _user_attrs.storage_flag(stype)
    declared = {
        "__shape__": None if shape is None else as_sizes(shape),
        "__dtype__": None if dtype is None else _user_attrs.dtype_flag(dtype),
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
    }
    user_attrs = _user_attrs.gathered(
        attr, **{**declared, "lr_mult": lr_mult, "wd_mult": wd_mult, **kwargs}
    )
    return Symbol._of([Port(variable(name, user_attrs))])


Variable = var


def Group(symbols: Sequence[Symbol], create_fn: type[Symbol] | None = None) -> Symbol:
    """One Symbol with the outputs of all of ``symbols``, of the class ``create_fn``."""
    symbols = list(symbols)
    if not symbols or not all(isinstance(x, Symbol) for x in symbols):
        raise MXNetTypeError("Group needs a list of Symbols.", got=repr(symbols))
    kind = create_fn or type(symbols[0])
    return kind._of([port for symbol in symbols for port in symbol._ports], True)
