"""Recording computations and differentiating them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._anomalies import detect_anomaly
from gluonish._arrays import custom_function
from gluonish._arrays.base import GRAD_REQS, run_backward
from gluonish._core.base.errors import MXNetAssertionError, MXNetError, MXNetTypeError, check_choice
from gluonish._core.base.pickling import publish, versioned
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.queue import cut
from gluonish._core.tracing import backward as _backward
from gluonish._core.tracing.array import Array, wrap
from gluonish._transforms import hessian, jacobian, jvp, per_sample_grad, vmap

__all__ = [
    "Function",
    "backward",
    "detect_anomaly",
    "get_symbol",
    "grad",
    "hessian",
    "is_recording",
    "is_training",
    "jacobian",
    "jvp",
    "mark_variables",
    "pause",
    "per_sample_grad",
    "predict_mode",
    "record",
    "set_recording",
    "set_training",
    "train_mode",
    "vmap",
]


def is_recording() -> bool:
    """Whether this thread is recording operators for ``backward``.

    Examples:
        >>> with autograd.record():
        ...     print(autograd.is_recording())
        True
        >>> autograd.is_recording()
        False
    """
    return thread.state.recording


def is_training() -> bool:
    """Whether Dropout, BatchNorm and their kin are in training mode in this thread.

    Examples:
        >>> with autograd.record():
        ...     print(autograd.is_training())
        True
        >>> autograd.is_training()
        False
    """
    return thread.state.training


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off, and return what it was.

    Args:
        is_recording: the new state.

    Examples:
        >>> autograd.set_recording(True), autograd.set_recording(False)
        (False, True)
    """
    state = thread.state
    before = state.recording
    if is_recording and not before and not state.in_block:
        cut()
        state.turn += 1
    state.recording = bool(is_recording)
    return before


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off, and return what it was.

    Args:
        train_mode: the new state.

    Examples:
        >>> autograd.set_training(True), autograd.set_training(False)
        (False, True)
    """
    state = thread.state
    before, state.training = state.training, bool(train_mode)
    return before


class _Scope:
    """Sets the two flags for a ``with`` block; None leaves one as it is."""

    __slots__ = ("_before", "_recording", "_training")

    def __init__(self, recording: bool | None, training: bool) -> None:
        self._recording, self._training = recording, training

    def __enter__(self) -> None:
        state = thread.state
        self._before = state.recording, state.training
        if self._recording is not None:
            set_recording(self._recording)
        state.training = bool(self._training)

    def __exit__(self, *exception: object) -> None:
        state = thread.state
        if self._recording is not None:
            state.recording = self._before[0]
        state.training = self._before[1]


def record(train_mode: bool = True) -> _Scope:
    """A ``with`` block whose operators are recorded for ``backward``, by default in training mode.

    Args:
        train_mode: whether Dropout, BatchNorm and their kin are in training mode inside.

    Examples:
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = x * x
        >>> y.backward()
        >>> print(x.grad)
        [2. 4.]
    """
    return _Scope(True, train_mode)


def pause(train_mode: bool = False) -> _Scope:
    """A ``with`` block whose operators are not recorded, by default in prediction mode.

    Args:
        train_mode: whether Dropout, BatchNorm and their kin are in training mode inside.

    Examples:
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     with autograd.pause():
        ...         constant = x * x
        ...     y = constant * x
        >>> y.backward()
        >>> print(x.grad)
        [1. 4.]
    """
    return _Scope(False, train_mode)


def train_mode() -> _Scope:
    """A ``with`` block in training mode, recording or not as before.

    Examples:
        >>> with autograd.train_mode():
        ...     print(autograd.is_training(), autograd.is_recording())
        True False
    """
    return _Scope(None, True)


def predict_mode() -> _Scope:
    """A ``with`` block in prediction mode, recording or not as before.

    Examples:
        >>> with autograd.record(), autograd.predict_mode():
        ...     print(autograd.is_training(), autograd.is_recording())
        False True
    """
    return _Scope(None, False)


def _arrays(given: Any, name: str) -> list[Any]:
    arrays = list(given) if isinstance(given, list | tuple) else [given]
    for array in arrays:
        if not isinstance(array, Array):
            raise MXNetTypeError(
                f"{name} must be an array or a list of arrays.", got=type(array).__name__
            )
    if not arrays:
        raise MXNetAssertionError(f"{name} cannot be empty.")
    return arrays


def _heads_and_seeds(heads: Any, head_grads: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    heads = _arrays(heads, "heads")
    if head_grads is None:
        return heads, [None] * len(heads)
    seeds = head_grads if isinstance(head_grads, list | tuple) else [head_grads]
    if len(heads) != len(seeds):
        raise MXNetAssertionError(
            "there must be one head gradient for each head.", expected=len(heads), got=len(seeds)
        )
    return heads, seeds


def backward(
    heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Compute, in one pass, the gradient of the heads' sum with respect to every variable.

    Args:
        heads: a recorded array, or a list of them.
        head_grads: the gradient of each head itself; ones by default.
        retain_graph: keep the recording for another backward pass.
        train_mode: what ``is_training()`` says in a ``Function``'s ``backward``. Operators are always
            differentiated in the mode that they ran in.

    Examples:
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     heads = [x * x, 10 * x]
        >>> autograd.backward(heads)
        >>> print(x.grad)
        [12. 14.]
    """
    run_backward(*_heads_and_seeds(heads, head_grads), retain_graph, train_mode)


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> list[Any]:
    """The gradients of the heads' sum, as a list of new arrays. No ``.grad`` changes.

    Args:
        heads, head_grads, train_mode: as for ``backward``.
        variables: an array with a gradient attached, or a list of them.
        retain_graph: keep the recording for another pass; by default as ``create_graph``.
        create_graph: record this pass, so that its results can be differentiated in their turn.

    Examples:
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     (slope,) = autograd.grad([x**3], [x], create_graph=True)
        >>> slope.backward()
        >>> print(slope, x.grad)
        [ 3. 12.] [ 6. 12.]
    """
    heads, seeds = _heads_and_seeds(heads, head_grads)
    variables = _arrays(variables, "variables")
    for i, array in enumerate(variables):
        if array._variable is None or array._variable.grad_req == "null":
            raise MXNetError(
                f"variable {i} has no gradient attached.",
                fix="call attach_grad() on it before it is used in the recording",
            )
    keeps = create_graph if retain_graph is None else retain_graph
    with scope(recording=bool(create_graph), training=bool(train_mode)):
        found = _backward.gradients(heads, seeds, keeps)
        results = []
        for i, array in enumerate(variables):
            gradient: Any = found.get(array._variable)
            if gradient is None:
                raise MXNetError(
                    f"the heads do not depend on variable {i}.",
                    fix="leave it out, or call attach_grad() before it is used in the recording",
                )
            gradient = gradient.copy()  # a variable may be listed twice
            if gradient.stype == "default":
                kind = type(array) if array.stype == "default" else Array._frontends["nd"]
                gradient = wrap(kind, gradient._value)
            stype = array.grad.stype
            results.append(gradient if gradient.stype == stype else gradient.tostype(stype))
    return results


def mark_variables(
    variables: Any, gradients: Any, grad_reqs: str | Sequence[str] = "write"
) -> None:
    """``attach_grad`` with buffers of one's own: ``backward`` writes into ``gradients``.

    Args:
        variables: an array, or a list of them.
        gradients: an array of the same shape for each.
        grad_reqs: ``"write"``, ``"add"`` or ``"null"``, for all or in a list.

    Examples:
        >>> x, total = np.array([1, 2]), np.array([100, 100])
        >>> autograd.mark_variables([x], [total], "add")
        >>> with autograd.record():
        ...     y = x * x
        >>> y.backward()
        >>> print(total)
        [102. 104.]
    """
    variables, gradients = _arrays(variables, "variables"), _arrays(gradients, "gradients")
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else list(grad_reqs)
    if not len(variables) == len(gradients) == len(requests):
        raise MXNetAssertionError(
            "there must be one gradient and one grad_req for each variable.",
            got=f"{len(variables)} variables, {len(gradients)} gradients, {len(requests)} grad_reqs",
        )
    for array, buffer, request in zip(variables, gradients, requests, strict=True):
        check_choice("grad_req", request, GRAD_REQS)
        if array.shape != buffer.shape:
            raise MXNetError(
                "a gradient must have its variable's shape.", expected=array.shape, got=buffer.shape
            )
    for array, buffer, request in zip(variables, gradients, requests, strict=True):
        array._attach(buffer, request)


def get_symbol(x: Any) -> Any:
    """The Symbol of what has been recorded for the array ``x``, for the shapes that it had.

    Its variables are numbered from 0 in the order of ``list_inputs()``. They are named ``var0`` and
    so on if their arrays have a gradient attached, and else ``null0`` and so on.

    Args:
        x: an array that was computed under ``record()``.

    Examples:
        >>> x = nd.ones(2)
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = nd.exp(x)
        >>> autograd.get_symbol(y).list_inputs()
        ['var0']
    """
    from gluonish._export.recorded import symbol_of  # Symbols lie above autograd

    if not isinstance(x, Array):
        raise MXNetAssertionError("get_symbol needs an array.", got=type(x).__name__)
    return symbol_of(x)


@versioned
class Function:
    """A computation with a gradient of one's own: subclass it and write both passes.

    Make a new instance for each call, since ``forward`` keeps on it what ``backward`` needs.
    Imperatively, both may be any Python. In a hybridized block, both are traced and compiled.

    Examples:
        >>> class Reversed(autograd.Function):
        ...     def forward(self, x):
        ...         return x.copy()
        ...
        ...     def backward(self, dy):
        ...         return -dy
        >>> x = np.array([1, 2])
        >>> x.attach_grad()
        >>> with autograd.record():
        ...     y = Reversed()(x)
        >>> y.backward()
        >>> print(x.grad)
        [-1. -1.]
    """

    saved_tensors: tuple[Any, ...] = ()
    _used = False

    def save_for_backward(self, *args: Any) -> None:
        """Keep arrays for ``backward``, which finds them in ``saved_tensors``."""
        self.saved_tensors = args

    def __call__(self, *inputs: Any) -> Any:
        if self._used:
            raise MXNetAssertionError(
                f"this {type(self).__name__} has been called already.",
                fix=f"make an instance for each call: {type(self).__name__}()(x)",
            )
        self._used = True
        return custom_function.call(self, inputs)

    def forward(self, *inputs: Any) -> Any:
        """The result: an array, or a tuple of them. Nothing is recorded while this runs."""
        raise NotImplementedError(f"{type(self).__name__} must define forward(self, *inputs)")

    def backward(self, *output_grads: Any) -> Any:
        """One gradient for each input, from one for each output."""
        raise NotImplementedError(
            f"{type(self).__name__} must define backward(self, *output_grads)"
        )


publish(globals())
