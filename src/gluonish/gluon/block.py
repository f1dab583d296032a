"""Blocks: the parts that networks are made of."""

from __future__ import annotations

import importlib
import itertools
import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from gluonish import initializer
from gluonish._arrays import saving
from gluonish._compat.gluon1 import formats, hybrid_forward, names
from gluonish._compat.gluon1.parameter_dict import ParameterDict as ParameterDict
from gluonish._core.base.dialect import is_legacy, legacy_order
from gluonish._core.base.errors import (
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    users_stack_level,
)
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import thread
from gluonish._core.engine.queue import cut
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.ir.graph import Symbolic
from gluonish._core.runtime.device import either
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import default_kind
from gluonish.gluon import _saved_parameters
from gluonish.gluon._functional import Functional, functional
from gluonish.gluon._hybrid import TraceCache, trace_block
from gluonish.gluon._sharding import shard
from gluonish.gluon._summary import summarize
from gluonish.gluon.parameter import (
    Devices,
    Parameter,
    _Edits,
    foreign_input_error,
)

__all__ = ["Block", "HookHandle", "HybridBlock"]

_flatten, _regroup = formats.flatten, formats.regroup  # libraries import these


class HookHandle:
    """Removes a hook, through ``detach()`` or at the end of a ``with`` block."""

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self._key = hooks, next(_hook_keys)
        while self._key in hooks:  # a block from a pickle brings another process's keys
            self._key = next(_hook_keys)
        hooks[self._key] = hook
        _Edits.count += 1

    def detach(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)
        _Edits.count += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


_hook_keys = itertools.count()


class Block(names.Named):
    """The base of layers and models.

    Blocks and parameters that are assigned to attributes become its children. A subclass computes
    in ``forward``, and sets any deferred shapes of its own parameters in ``infer_shape``::

        class Model(gluon.Block):
            def __init__(self):
                super().__init__()
                self.hidden = nn.Dense(64, activation="relu")
                self.output = nn.Dense(10)

            def forward(self, x):
                return self.output(self.hidden(x))

    ``prefix`` and ``params`` are Gluon 1.x's; see ``docs/gluon-1.md``.
    """

    # Only a HybridBlock changes these.
    _active = _recomputes = False
    _traces: TraceCache
    _sharding: Any = None  # set by ``shard``

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        self._take_name(prefix, params)
        self._children: OrderedDict[str, Block] = OrderedDict()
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
            self._note_parameter(name, old, value)
            _Edits.count += 1
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._children.pop(name, None)
        self._note_parameter(name, self._reg_params.pop(name, None), None)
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

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run ``forward``, between the hooks."""
        state = thread.state
        outermost = not state.in_block
        try:
            if outermost:
                if not state.recording:
                    cut()
                state.in_block = True
            if self._forward_pre_hooks:
                for hook in list(self._forward_pre_hooks.values()):
                    hook(self, args)
            if args and isinstance(args[0], Symbolic):
                result = hybrid_forward.call_on_symbols(self, args, kwargs)
            elif state.capture is not None:
                result = self._run_traced(state.capture, args, kwargs)
            elif self._sharding is not None:
                result = self._sharding.run(self, args, kwargs)
            elif self._active or self._recomputes:
                result = self._run(args, kwargs)
            else:
                result = self._run_forward(args, kwargs)
            if self._forward_hooks:
                for hook in list(self._forward_hooks.values()):
                    hook(self, args, result)
        except MXNetError as error:
            self._locate(error)
            raise
        finally:
            if outermost:
                state.in_block = False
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
        if hybrid_forward.holds_symbols((args, kwargs)):
            return hybrid_forward.call_on_symbols(self, args, kwargs)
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
        for path, block in self._walk():
            if block is error._innermost:
                root = type(self).__name__
                error._where = f"{root}.{path} ({type(block).__name__})" if path else root
                return

    def _walk(self, path: str = "") -> Iterator[tuple[str, Block]]:
        """This block and all below it, parents first, each with its path from here."""
        yield path, self
        for name, child in self._children.items():
            yield from child._walk(f"{path}.{name}" if path else name)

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

    def apply(self, fn: Callable[[Block], Any]) -> Self:
        """Call ``fn`` on every block below this one, children first, and then on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    @property
    def params(self) -> Any:
        """This block's own parameters, without its children's; in 1.9 a ``ParameterDict``."""
        return self._own_params()

    def collect_params(self, select: str | None = None) -> Any:
        """All parameters here and below, by path, or those whose path begins with a regex match.

        In 1.9 the result is a ``ParameterDict``, and flat names stand in for the paths.
        """
        self._warn_of_hidden_blocks()
        if is_legacy():
            return names.collect_by_name(self, select)
        parameters = self._collect_params_with_prefix()
        parameters |= names.collect_pathless(self, parameters)
        if select is None:
            return parameters
        return {path: found for path, found in parameters.items() if re.match(select, path)}

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        prefix = prefix and f"{prefix}."
        parameters = {prefix + name: found for name, found in self._reg_params.items()}
        for name, child in self._children.items():
            parameters.update(child._collect_params_with_prefix(prefix + name))
        return parameters

    def _for_each_param(self, action: Callable[[Parameter], None]) -> None:
        """Act once on each parameter here and below. An error names the parameter's path."""
        for parameter, key in {p: key for key, p in self.collect_params().items()}.items():
            try:
                action(parameter)
            except MXNetError as error:
                paths = {p: path for path, p in self._collect_params_with_prefix().items()}
                error._where = f"{type(self).__name__}.{paths.get(parameter, key)}"
                raise

    def _warn_of_hidden_blocks(self) -> None:
        blocks = [block for _, block in self._walk()]
        known = set(map(id, blocks))
        for block in blocks:
            for name, value in vars(block).items():
                if isinstance(value, list | tuple | dict) and _holds_other_blocks(value, known):
                    warnings.warn(
                        f"{type(block).__name__}.{name} holds blocks in a plain "
                        f"{type(value).__name__}, so they are not initialized, trained or saved. "
                        "Keep them in nn.Sequential or nn.HybridSequential, or call register_child.",
                        stacklevel=users_stack_level(),
                    )

    def initialize(
        self,
        init: Any = None,
        device: Devices = None,
        verbose: bool = False,
        force_reinit: bool = False,
        *,
        ctx: Devices = None,
    ) -> None:
        """Initialize every parameter here and below; those with deferred shapes, at the first batch.

        Args:
            init: the initializer of parameters that have none of their own; ``Uniform()`` if None.
            device: a device or a list of them; the current one if None.
            verbose: log how each parameter is initialized.
            force_reinit: also initialize parameters that have values already.
        """
        init = initializer.Uniform() if init is None else initializer.create(init)
        if verbose:
            init.set_verbosity(True)
        device = either(device, ctx)
        self._for_each_param(lambda p: p.initialize(None, device, init, force_reinit))

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Write every parameter here and below, by path, in a file that both MXNets also read.

        Args:
            deduplicate: write a shared parameter only under the first of its paths.
        """
        _saved_parameters.save(self._collect_params_with_prefix(), filename, deduplicate)

    def load_parameters(
        self,
        filename: PathLike,
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Take the parameters in a file, initializing the network if need be.

        If anything in the file does not fit, the error lists all of it and nothing is changed.

        Args:
            device: where the parameters go; by default where they are, or the current device.
            allow_missing: leave alone the parameters that the file lacks.
            ignore_extra: pass over the arrays that the network has no parameter for.
            cast_dtype: accept arrays of another dtype, and convert to that of ``dtype_source``:
                the ``"current"`` parameter or the ``"saved"`` array.
        """
        target, saved = names.as_saved(self, saving.load(filename, default_kind()))
        options = (either(device, ctx), allow_missing, ignore_extra, cast_dtype, dtype_source)
        _saved_parameters.load(target, saved, str(filename), *options)

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        device: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Like ``load_parameters``, from a dict of our arrays or NumPy's, by path."""
        options = (either(device, ctx), allow_missing, ignore_extra, cast_dtype, dtype_source)
        target, saved = names.as_saved(self, param_dict)
        _saved_parameters.load(target, saved, "the dict", *options)

    def _convert_saved(self, prefix: str, arrays: dict[str, Any]) -> None:
        """Rewrite saved arrays under ``prefix`` that another version of this block laid out."""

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
            parameters: also divide the parameters, their gradients and the optimizer's state,
                which each device otherwise holds whole.
            batch_axis: the axis of the inputs that counts the samples.
        """
        shard(self, mesh, parameters, batch_axis)
        return self

    def cast(self, dtype: DTypeLike) -> None:
        """Convert every parameter here and below to ``dtype``."""
        for child in self._children.values():
            child.cast(dtype)
        for parameter in (*self._reg_params.values(), *self._named_params.values()):
            parameter.cast(dtype)

    def zero_grad(self) -> None:
        """Set every gradient here and below to zero."""
        self._for_each_param(lambda parameter: parameter.zero_grad())

    def reset_device(self, device: Devices) -> None:
        """Move every parameter here and below to another device, or to several."""
        self._for_each_param(lambda parameter: parameter.reset_device(device))

    def reset_ctx(self, ctx: Devices) -> None:
        """The 1.x name of ``reset_device``."""
        self.reset_device(ctx)

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as ``grad_req`` or ``lr_mult``, on every parameter here and below."""
        self._for_each_param(lambda parameter: setattr(parameter, name, value))

    def share_parameters(self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use the given parameters, as from ``collect_params()``, in place of those at their paths."""
        if shared is None:
            return self
        if not isinstance(shared, Mapping):
            raise MXNetValueError("bad parameters.", expected="a dict", got=type(shared).__name__)
        own = self._collect_params_with_prefix()
        replacements = {own[path]: shared[path] for path in shared if path in own}
        for _, block in self._walk():
            for name, parameter in list(block._reg_params.items()):
                if parameter in replacements:
                    setattr(block, name, replacements[parameter])
        for path in shared.keys() - own.keys():
            warnings.warn(f"{type(self).__name__} has no parameter {path!r} to share", stacklevel=2)
        return self


def _indent(block: Block) -> str:
    return repr(block).replace("\n", "\n  ")


def _holds_other_blocks(value: Any, known: set[int]) -> bool:
    if isinstance(value, Block):
        return id(value) not in known
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list | tuple) and any(_holds_other_blocks(x, known) for x in value)


class HybridBlock(Block, formats.Formatted, hybrid_forward.HasHybridForward):
    """A block whose ``forward`` can be traced and compiled.

    After ``hybridize()``, ``forward`` runs once for each combination of input shapes, dtypes, plain
    arguments and autograd mode, on arrays that have shapes but no values. Later calls replay it.
    Each of those runs sees the attributes as the first did, until ``hybridize()`` is called again.

    In the 1.9 dialect that holds for ``hybrid_forward``. A ``forward`` of your own runs at every
    call, unless a traced block calls it.
    """

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._active = self._recomputes = False
        self._traces = TraceCache()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        hybrid_forward.adopt_subclass(cls, HybridBlock)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Unless it is overridden, it is that of 1.x's ``hybrid_forward``."""
        is_outermost = self._active and self._traces.runs_python and thread.state.capture is None
        if is_outermost and not hybrid_forward.holds_symbols((args, kwargs)):
            return self._traces.of_hybrid_forward.call(self, args, kwargs)
        return hybrid_forward.forward(self, *args, **kwargs)

    @legacy_order(
        *("active", "backend", "clear", "static_alloc", "static_shape", "inline_limit"),
        *("forward_bulk_size", "backward_bulk_size"),
    )
    def hybridize(  # type: ignore[override]
        self,
        active: bool = True,
        partition_if_dynamic: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        *,
        backend: str | None = None,
        clear: bool = True,
    ) -> None:
        """Trace and compile this block from now on, or stop doing so.

        ``clear=False`` keeps the traces made so far. The other arguments tuned MXNet's executor;
        XLA always fuses operators, and plans memory and shapes statically.
        """
        self._active = active
        if clear:
            self._clear_cached_op()
        super().hybridize(active)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert every parameter here and below to ``dtype``, and trace afresh."""
        self._traces.clear()
        super().cast(dtype)

    def checkpoint_activations(self, active: bool = True) -> Self:
        """Save memory in training: keep only this block's inputs, and run it again in ``backward``.

        The block is traced, as by ``hybridize()``. Its second run draws the same random numbers,
        and moves no running statistics.
        """
        self._recomputes = active
        self._clear_cached_op()
        return self

    def export(
        self,
        path: PathLike | None,
        epoch: int = 0,
        remove_amp_cast: bool = True,
        *,
        format: str = "mxnet",
        target: str | None = None,
        inputs: Any = None,
        input_names: list[str] | None = None,
        dynamic_axes: Mapping[str, Any] | None = None,
    ) -> Any:
        """Write this block's computation and parameters for use without its code, at any batch size.

        Args:
            path: the files' names without their endings.
            epoch: the number in the name of MXNet's parameter file.
            remove_amp_cast: leave out the casts that ``amp.init`` adds.
            format: ``"mxnet"``, ``"onnx"`` or ``"stablehlo"``; see ``docs/export.md``.
            target: the MXNet that is to read the files, ``"1.9"`` or ``"2.0"``; by default the
                dialect's.
            inputs: an example argument or a list of them, in which a tuple of sizes stands for a
                float32 array; by default those of the last call since ``hybridize()``.
            input_names: a name for each array among them; by default ``data``, or ``data0``...
            dynamic_axes: the axes whose sizes stay free, in place of the batch axis alone, such
                as ``{"data": {0: "batch", 1: "steps"}}``.
        """
        from gluonish.gluon._export import export

        options = {"inputs": inputs, "input_names": input_names, "dynamic_axes": dynamic_axes}
        return export(self, path, epoch, format, target, remove_amp_cast=remove_amp_cast, **options)

    def _clear_cached_op(self) -> None:
        self._traces = TraceCache()
        _Edits.count += 1

    def _run_traced(self, capture: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._recomputes and thread.state.recording:
            return TraceCache().call(self, args, kwargs)  # one node of the outer trace
        return super()._run_traced(capture, args, kwargs)


def __getattr__(name: str) -> Any:
    """``SymbolBlock``, which MXNet keeps here, and which builds on this module."""
    if name != "SymbolBlock":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("gluonish.gluon._symbol_block").SymbolBlock
