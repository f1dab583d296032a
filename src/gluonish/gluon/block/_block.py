"""The base of blocks: its children, and what happens when it is called."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Never, ParamSpec, Protocol, Self, TypeVar, overload

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, UnsupportedError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import cut
from gluonish._core.ir.graph import Symbolic
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, adopt
from gluonish.gluon._derived import Derived
from gluonish.gluon.block import _hybrid_forward
from gluonish.gluon.block._functional import Functional, functional
from gluonish.gluon.block._hooks import HookHandle
from gluonish.gluon.block._mxnet_names import _BlockScope
from gluonish.gluon.block._parameters import ParameterTree
from gluonish.gluon.block._shard import shard
from gluonish.gluon.block._summary import summarize
from gluonish.gluon.block._traces import TraceCache, trace_block
from gluonish.gluon.block._watching import Watch
from gluonish.gluon.parameter import Parameter
from gluonish.gluon.parameter._parameter import UsuallyArray, _Edits, foreign_input_error

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class _Forward(Protocol[P, R]):
    def forward(self, *args: P.args, **kwargs: P.kwargs) -> R: ...


@versioned
class Block(ParameterTree):
    """The base of layers and models.

    Blocks and parameters that are assigned to attributes become its children. A subclass computes in
    ``forward``, and sets any deferred shapes of its own parameters in ``infer_shape``.

    Examples:
        >>> class Model(gluon.Block):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.hidden, self.output = nn.Dense(64, activation="relu"), nn.Dense(10)
        ...
        ...     def forward(self, x):
        ...         return self.output(self.hidden(x))
        >>> net = Model()
        >>> net.initialize()
        >>> net(np.ones((2, 5))).shape
        (2, 10)
        >>> list(net.collect_params())
        ['hidden.weight', 'hidden.bias', 'output.weight', 'output.bias']
    """

    # Only a HybridBlock changes these.
    _active = _recomputes = False
    _traces: TraceCache
    _sharding: Any = None  # set by ``shard``
    _is_symbol_block = False
    _reads_inputs = False  # whether it is quicker for that, so that only its children are traced
    _scope = Derived(_BlockScope)

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        self._take_name(prefix, params)
        self._children = OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[int, Any] = {}
        self._forward_pre_hooks: dict[int, Any] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(old, Block | Parameter):
            kind = Block if isinstance(old, Block) else Parameter
            if not isinstance(value, kind):
                raise MXNetTypeError(
                    f"cannot change what kind of thing {type(self).__name__}.{name} is.",
                    expected=f"a {kind.__name__}",
                    got=type(value).__name__,
                    fix=f"remove it first, with `del self.{name}`",
                )
        if isinstance(value, Block | Parameter) and "_children" not in vars(self):
            raise MXNetError(
                f"{type(self).__name__} is not set up to hold {name!r} yet.",
                fix="call super().__init__() first in its __init__",
            )
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
            self._update_names(name, old, value)
            _Edits.count += 1
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._children.pop(name, None)
        self._update_names(name, self._reg_params.pop(name, None), None)
        _Edits.count += 1

    def __repr__(self) -> str:
        rows = (f"  ({name}): {_indent(child)}" for name, child in self._shown_children())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(rows))

    def _shown_children(self) -> Iterator[tuple[str, Block]]:
        children = self._children if self._is_container else vars(self)
        return ((name, child) for name, child in children.items() if isinstance(child, Block))

    @property
    def _is_container(self) -> bool:
        """Whether it is a mere list of blocks, as the Sequentials are."""
        return hasattr(self, "add") and hasattr(self, "__getitem__")

    # A call has the type of ``forward``. Where that says nothing, an editor offers an array's methods.
    @overload
    def __call__(self: _Forward[..., Never], *args: Any, **kwargs: Any) -> UsuallyArray: ...

    @overload
    def __call__(self: _Forward[P, R], *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __call__(self, *args: Any, **kwargs: Any) -> UsuallyArray:
        """Run ``forward``, between the hooks."""
        state = thread.state
        outermost, observers = not state.in_block, state.observers
        try:
            if observers:
                state.blocks.append(self)
            if outermost:
                if kwargs or not Array._classes.issuperset(map(type, args)):
                    args, kwargs = _from_jax(self, (args, kwargs))
                if not state.recording:
                    cut()
                state.in_block = True
            if self._forward_pre_hooks:
                for hook in list(self._forward_pre_hooks.values()):
                    hook(self, args)
            if args and isinstance(args[0], Symbolic):
                result = _hybrid_forward.call_on_symbols(self, args, kwargs)
            elif state.capture is not None:
                result = self._run_traced(state.capture, args, kwargs)
            elif self._sharding is not None:
                result = self._sharding.run(self, args, kwargs)
            elif self._active or self._recomputes:
                result = self._run(args, kwargs)
            else:
                result = self._run_forward(args, kwargs)
            for observer in observers:
                result = observer.returned(self, result)
            if self._forward_hooks:
                for hook in list(self._forward_hooks.values()):
                    hook(self, args, result)
        except MXNetError as error:
            self._locate(error)
            raise
        finally:
            if outermost:
                state.in_block = False
            if observers:
                state.blocks.pop()
        return result

    def _run_forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for parameter in self._reg_params.values():
            if parameter._deferred_init:
                self._settle_shapes(args)
                break
        return self.forward(*args, **kwargs)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The forward pass of a hybridized block."""
        return self._traces.call(self, args, kwargs)

    def _run_traced(self, capture: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _hybrid_forward.holds_symbols((args, kwargs)):
            return _hybrid_forward.call_on_symbols(self, args, kwargs)
        outer = capture.scope
        capture.scope = capture.paths.get(id(self), outer)
        try:
            return self._run_forward(args, kwargs)
        finally:
            capture.scope = outer

    def _settle_shapes(self, args: tuple[Any, ...]) -> None:
        if args and isinstance(args[0], np.ndarray):
            raise foreign_input_error()
        if type(self).infer_shape is not Block.infer_shape or "infer_shape" in vars(self):
            self.infer_shape(*args)
        for parameter in self._reg_params.values():
            if parameter._shape_is_known():
                parameter._finish_deferred_init()

    def _locate(self, error: MXNetError) -> None:
        """Name, in an error on its way out, the path from this block to the one that raised it."""
        if error._innermost is None:
            error._innermost = self
        error._where = self._name_of(error._innermost) or error._where

    def _name_of(self, inner: Block) -> str:
        """What messages call this block or one below it; nothing for any other."""
        for path, block in self._walk():
            if block is inner:
                root = type(self).__name__
                return f"{root}.{path} ({type(block).__name__})" if path else root
        return ""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the block itself, not this."""
        raise UnsupportedError("this block has no computation.", fix="define forward(self, x)")

    def infer_shape(self, *args: Any, **kwargs: Any) -> None:
        """Set the deferred shapes of this block's own parameters from its first inputs.

        Unless it is overridden, it settles all shapes here and below by tracing ``forward``.
        """
        if type(self).infer_shape is Block.infer_shape:
            arrays: list[Any] = []
            structure = nests.flatten((args, kwargs), arrays)
            trace_block(self, structure, [(type(x), x._type) for x in arrays])

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make ``block`` a child under ``name``, by default its position."""
        if not isinstance(block, Block):
            raise MXNetTypeError(
                "a child must be a block.",
                got=repr(block),
                fix="pass an instance, such as nn.Flatten(); wrap a function in nn.HybridLambda",
            )
        self._children[str(len(self._children)) if name is None else name] = block
        _Edits.count += 1

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call ``hook(block, inputs)`` before each forward; inside a hybridized block, each trace."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call ``hook(block, inputs, output)`` after each forward, or each trace likewise."""
        return HookHandle(self._forward_hooks, hook)

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        """Have each hybridized block here and below show what its operators compute.

        Such a block then runs operator by operator, which is slower. None removes the hook.

        Args:
            callback: is given an array's name, its operator's name and a copy of the array, for
                each output and each gradient. In 1.9 the names are bytes.
            monitor_all: show it each operator's inputs too.
        """
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def watch(self, *blocks: str | Block) -> Watch:
        """A ``with`` block that keeps the outputs of inner blocks and their gradients, hybridized or not.

        Args:
            *blocks: blocks below this one, or their paths, in which ``*`` stands for anything. By
                default, all of them.

        Returns:
            An object whose ``outputs`` and ``gradients`` are dicts by path.
        """
        return Watch(self, blocks)

    def save(self, prefix: PathLike) -> None:
        """Write ``<prefix>-model.params``, and the blocks and their graphs to ``<prefix>-model.json``."""
        from gluonish.gluon.block import _model_file  # which imports ``symbol``

        _model_file.save(self, prefix)

    def load(self, prefix: PathLike) -> None:
        """Take what ``save`` wrote of a network with the same blocks.

        A block that was hybridized is so again, and runs the saved graph until the next
        ``hybridize()``. In 1.9, blocks and parameters get back their names.
        """
        from gluonish.gluon.block import _model_file  # which imports ``symbol``

        _model_file.load(self, prefix)

    def apply(self, fn: Callable[[Block], Any]) -> Self:
        """Call ``fn`` on every block below this one, children first, and then on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def functional(self) -> Functional:
        """This block as a pure JAX function: ``(apply, params, state)``; see ``docs/jax.md``."""
        return functional(self)

    def summary(self, *inputs: Any) -> None:
        """Run the block on ``inputs``, and print each layer's output shape and parameter count."""
        print(summarize(self, inputs))

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize every ``HybridBlock`` here and below, or undo that."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def shard(self, mesh: Any = None, *, parameters: bool = False, batch_axis: int = 0) -> Self:
        """Run this block on several devices at once, with the same loop and the same results.

        Each batch is divided between the devices; one that does not divide runs on all of them.

        Args:
            mesh: a ``jax.sharding.Mesh`` or a list of devices. By default, all of this process's
                devices of the kind that the block is on; before ``initialize``, its accelerators.
                A distributed store means those of all its workers. Each then passes its own
                samples, and gets their results.
            parameters: also divide the parameters, their gradients and the optimizer's state,
                which each device otherwise holds whole.
            batch_axis: the axis of the inputs that counts the samples.
        """
        shard(self, mesh, parameters, batch_axis)
        return self


def _from_jax(block: Block, arguments: Any) -> Any:
    """The arguments, with JAX's arrays as ours on the block's device."""
    if not any(isinstance(x, jax.Array) for x in nests.leaves(arguments)):
        return arguments
    placed = (x for x in block._collect_params_with_prefix().values() if x._is_placed())
    device = next((x.list_device()[0] for x in placed), None)

    def converted(x: Any) -> Any:
        if isinstance(x, jax.core.Tracer):
            fix = "inside jit, grad or vmap of JAX, call the function that net.functional() gives"
            raise MXNetTypeError("the input is being traced by JAX.", fix=fix)
        return adopt(x, device) if isinstance(x, jax.Array) else x

    return nests.map_leaves(converted, arguments)


def _indent(block: Block) -> str:
    return repr(block).replace("\n", "\n  ")
