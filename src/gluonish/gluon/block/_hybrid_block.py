"""The block that can be traced, compiled and exported."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

from gluonish._core.base.backends import check_backend
from gluonish._core.base.dialect import is_legacy, legacy_order
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.state import scope, thread
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.tracing.families import remember
from gluonish.gluon.block import _formats, _hybrid_forward
from gluonish.gluon.block._block import Block
from gluonish.gluon.block._mxnet_names import CachedGraph
from gluonish.gluon.block._traces import TraceCache
from gluonish.gluon.parameter._parameter import _Edits


class HybridBlock(Block, _formats.Formatted, _hybrid_forward.HasHybridForward, CachedGraph):
    """A block whose ``forward`` can be traced and compiled.

    After ``hybridize()``, ``forward`` runs once for each combination of input shapes, dtypes, plain
    arguments and autograd mode, on arrays that have shapes but no values. Later calls replay it.
    Each of those runs sees the attributes as the first did, until ``hybridize()`` is called again.

    In the 1.9 dialect that holds for ``hybrid_forward``. A ``forward`` of your own runs at every
    call, unless a traced block calls it.

    Examples:
        >>> class Twice(gluon.HybridBlock):
        ...     def forward(self, x):
        ...         print("tracing")
        ...         return 2 * x
        >>> net = Twice()
        >>> net.hybridize()
        >>> print(net(np.ones(2)))
        tracing
        [2. 2.]
        >>> print(net(np.zeros(2)))
        [0. 0.]
    """

    _callback: Callable[..., Any] | None = None  # of ``register_op_hook``
    _monitor_all = False

    def __init__(self, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self._active = self._recomputes = False
        self._traces = TraceCache()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _hybrid_forward.adopt_subclass(cls, HybridBlock)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Unless it is overridden, it is that of 1.x's ``hybrid_forward``."""
        is_outermost = self._active and self._traces.runs_python and thread.state.capture is None
        if is_outermost and not _hybrid_forward.holds_symbols((args, kwargs)):
            return self._traces.of_hybrid_forward.call(self, args, kwargs)
        return _hybrid_forward.forward(self, *args, **kwargs)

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
        **kwargs: Any,
    ) -> None:
        """Trace and compile this block from now on, or stop doing so.

        ``clear=False`` keeps the traces made so far. The other arguments tuned MXNet's executor;
        XLA always fuses operators, and plans memory and shapes statically.
        """
        if kwargs and not is_legacy():
            raise MXNetTypeError("hybridize() has no such argument.", got=", ".join(kwargs))
        self._active = active
        if clear:
            self._clear_cached_op()
        super().hybridize(active)

    def optimize_for(
        self,
        x: Any,
        *args: Any,
        backend: str | None = None,
        clear: bool = False,
        partition_if_dynamic: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Hybridize this block and trace it for these inputs, so that ``export`` can follow.

        Args:
            backend: one of MXNet's, such as ``"MKLDNN"``. All give the same, since XLA fuses every
                graph; the other arguments, which tuned them, have no effect.
            clear: drop the traces made so far.
        """
        if backend is None and is_legacy():
            raise MXNetValueError("optimize_for needs a backend.", fix='pass backend="MKLDNN"')
        if backend is not None:
            check_backend(backend)
        self.hybridize(clear=clear)
        self._trace_for(x, *args)

    def infer_type(self, *args: Any) -> None:
        """Check the parameters' dtypes against these inputs, and in 1.9 fill in those that are None."""
        if is_legacy():
            _hybrid_forward.infer_types(self, args)
        else:
            with scope(recording=False, training=False):
                TraceCache().call(self, args, {})

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        self._callback, self._monitor_all = callback, bool(monitor_all)
        super().register_op_hook(callback, monitor_all)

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
            dynamic_axes: the dynamic dimensions, in place of the batch axis alone, such
                as ``{"data": {0: "batch", 1: "steps"}}``.
        """
        from gluonish.gluon.block._export import export  # slow to import, and few programs need it

        options = {"inputs": inputs, "input_names": input_names, "dynamic_axes": dynamic_axes}
        block = self._traces.saved_graph or self
        return export(
            block, path, epoch, format, target, remove_amp_cast=remove_amp_cast, **options
        )

    def _trace_for(self, *args: Any, **kwargs: Any) -> None:
        """Trace for inference. Nobody reads the result, so it is not computed."""
        with scope(recording=False, training=False):
            self._traces.call(self, args, kwargs)

    def _as_symbol_block(self) -> Any:
        """The ``SymbolBlock`` that computes what the last hybridized call did; None before one."""
        traces = vars(self).get("_traces") or TraceCache()  # it has none before ``__init__``
        if traces.saved_graph is not None or traces.last_call is None:
            return traces.saved_graph
        structure, signature = traces.last_call
        if (key := (structure, *signature)) not in traces.graphs:
            from gluonish.gluon.block._graph import traced_graph  # which imports ``symbol``

            remember(traces.graphs, key, traced_graph(self))
        return traces.graphs[key]

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._callback is None or not self._traces._is_traced(self):
            return self._traces.call(self, args, kwargs)
        from gluonish.gluon.block._op_hook import run_monitored  # which imports ``symbol``

        return run_monitored(self, args, kwargs)

    def _clear_cached_op(self) -> None:
        self._traces = TraceCache()
        _Edits.count += 1

    def _run_traced(self, capture: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._recomputes and thread.state.recording:
            return TraceCache().call(self, args, kwargs)  # one node of the outer trace
        return super()._run_traced(capture, args, kwargs)
