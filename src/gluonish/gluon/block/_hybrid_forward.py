"""Running ``hybrid_forward(F, x, **parameters)``: on arrays, in a trace, and on Symbols."""

from __future__ import annotations

from typing import Any

from gluonish import ndarray as nd
from gluonish._arrays.subgraphs import signature_of
from gluonish._core.base.built_in import is_built_in
from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.base.state import scope, thread
from gluonish._core.ir.graph import Symbolic
from gluonish._core.runtime.device import current_device
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Trace, UntraceableError
from gluonish.gluon._dialect_warning import warn_of_dialect
from gluonish.gluon.parameter._parameter import foreign_input_error


class HasHybridForward:
    """The side of ``HybridBlock`` that ``super().hybrid_forward`` reaches."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        """The computation in 1.x's style: ``F`` is ``nd`` or ``sym``, and parameters are arguments."""
        fix = "define forward(self, x), or as in Gluon 1.x, hybrid_forward(self, F, x)"
        raise UnsupportedError("this block has no computation.", fix=fix)


def _symbols() -> Any:
    """Gluon's side of Symbols, which a program that never hybridizes does not need."""
    from gluonish.gluon.block import _symbolic

    return _symbolic


def adopt_subclass(cls: Any, base: Any) -> None:
    """Let a user's ``hybrid_forward`` replace the ``forward`` of a built-in block it derives from."""
    for ancestor in cls.__mro__:
        if "forward" in vars(ancestor):
            return
        if "hybrid_forward" in vars(ancestor) and not is_built_in(ancestor):
            break
    if is_built_in(cls.forward) and cls.forward is not base.forward:
        cls.forward = forward
        # It may hand its operator another input than its own, so ask the operators first.
        if is_built_in(cls.infer_shape):
            cls._infer_built_in_shape, cls.infer_shape = cls.infer_shape, base.infer_shape


def forward(block: Any, *args: Any, **kwargs: Any) -> Any:
    """The ``forward`` of a block that defines ``hybrid_forward``."""
    first: Any = args[0] if args else None
    if not isinstance(first, Array):
        if holds_symbols((args, kwargs)):
            return _symbols().on_symbols(block, args, kwargs)
        first = _first_array((args, kwargs))
    warn_of_dialect("hybrid_forward")
    is_traced = thread.state.capture is not None
    parameters = block._reg_params
    if any(parameter._deferred_init for parameter in parameters.values()):
        _infer_shapes(block, args, kwargs, is_traced)
    device = current_device() if first is None else first._type.device
    with device:
        if is_traced:
            return _symbols().in_trace(block, args, kwargs)
        arrays = {name: parameter.data(device) for name, parameter in parameters.items()}
        return block.hybrid_forward(nd, *args, **kwargs, **arrays)


def holds_symbols(nest: Any) -> bool:
    """Whether there is a Symbol anywhere among a block's arguments."""
    return any(isinstance(x, Symbolic) for x in nests.leaves(nest))


def call_on_symbols(block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """What calling any block on Symbols gives."""
    return _symbols().call(block, args, kwargs)


def on_arrays(function: Any, symbols: Any) -> Any:
    """What a function of a nest of arrays gives for a trace's Symbols, as Symbols."""
    return _symbols().on_arrays(function, symbols)


def infer_types(block: Any, args: tuple[Any, ...]) -> None:
    """Give the parameters the dtypes that the operators ask for."""
    _symbols().infer_types(block, args)


def _first_array(arguments: Any) -> Any:
    arrays = nests.arrays_in(arguments)
    if not arrays and any(hasattr(x, "__array_interface__") and x.ndim for x in arguments[0]):
        raise foreign_input_error()
    return arrays[0] if arrays else None


def _infer_shapes(block: Any, args: Any, kwargs: Any, is_traced: bool) -> None:
    """Settle deferred parameters by a trace whose graph is dropped. A real trace does it itself."""
    built_in = getattr(block, "_infer_built_in_shape", None)
    if is_traced and built_in is None:
        return
    arrays: list[Any] = []
    structure = nests.flatten((args, kwargs), arrays)

    def run(*placeholders: Array) -> None:
        thread.state.capture.wants_only_types = True
        _symbols().in_trace(block, *nests.unflatten(structure, iter(placeholders)))

    def is_waiting() -> bool:
        return any(parameter._deferred_init for parameter in block._reg_params.values())

    signature = signature_of(arrays)
    # Some operators can be traced only for inference, and the rest may come after all weights.
    for modes in ({}, {"recording": False, "training": False}):
        try:
            with scope(**modes):
                Trace(run, signature)
            break
        except MXNetError as error:
            if not is_waiting() or built_in:
                break
            if modes or not isinstance(error, UntraceableError):
                raise
    if built_in and is_waiting():
        built_in(*args)
