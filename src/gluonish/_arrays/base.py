"""What ``np`` and ``nd`` arrays have in common: reading, copying, moving and gradients."""

from __future__ import annotations

import builtins
import copyreg
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np

from gluonish._arrays import handles, interchange, iteration, subscripts
from gluonish._arrays.operators import Operators, power as power
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.queue import engine
from gluonish._core.engine.tape import Variable
from gluonish._core.engine.value import Failure, Value
from gluonish._core.ir.array_type import DTypeLike, Shape, array_type, as_dtype
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import CPU, Device, either, physical, resolve
from gluonish._core.runtime.mesh import mesh_of, whole
from gluonish._core.tracing import backward
from gluonish._core.tracing.array import Array, adopt, current_value, wrap
from gluonish._core.tracing.capture import Capture, UntraceableError
from gluonish._core.tracing.dispatch import CAST, conformed, invoke, twin
from gluonish._core.tracing.views import as_view
from gluonish._formats import array_list
from gluonish._ops import creation

GRAD_REQS = ("write", "add", "null")
STORAGE_TYPES = ("default", "csr", "row_sparse")


def filled(kind: type[Any], shape: Shape, value: Any, dtype: np.dtype, device: Device) -> Any:
    """A new array that holds one value throughout."""
    return invoke(creation.full, value, shape=shape, dtype=dtype, device=device, kind=kind)


def zeros_now(kind: type[Any], shape: Shape, dtype: np.dtype, device: Device) -> Any:
    """Zeros that exist at once, so that the first training step is the same program as the rest."""
    return adopt(np.zeros(shape, dtype), device, kind)


def one_or_many(sizes: tuple[Any, ...]) -> Any:
    """The shape that ``f((2, 3))`` and ``f(2, 3)`` both mean."""
    return sizes[0] if len(sizes) == 1 else sizes


def run_backward(
    heads: Sequence[Array], seeds: Sequence[Array | None], retain_graph: bool, train_mode: bool
) -> None:
    """A backward pass, during which ``autograd.is_training()`` says ``train_mode``."""
    state = thread.state
    before, state.training = state.training, bool(train_mode)
    try:
        backward.backward(heads, seeds, retain_graph)
    finally:
        state.training = before


class BaseArray(Operators):
    """A dense array on a device. Its value is computed when it is first read."""

    __slots__ = ()

    _as_parameter_ = property(handles.handle_of)

    def __init__(self, handle: Any = None, writable: bool = True) -> None:
        if (lent := handles.array_of(handle)) is not None:
            self._value, self._view, self._variable = twin(current_value(lent._dense())), None, None
            return
        # MXNet's pickles call the class with None, and then set its state.
        if handle is not None:
            raise MXNetTypeError(
                f"{type(self).__name__} cannot be called to make an array.",
                fix="use np.array, np.zeros, nd.array or the like",
            )
        self._value, self._view, self._variable = Value(_EMPTY, np.zeros(0, "f")), None, None

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        value = self._value
        return (self._type if value is None else value.type).shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._type.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._type.size

    @property
    def dtype(self) -> Any:
        """The type of the elements."""
        return self._type.dtype

    @property
    def device(self) -> Device:
        """Where the array lives."""
        value = self._value
        return (self._type if value is None else value.type).device

    ctx = context = device

    @property
    def stype(self) -> str:
        """The storage type: ``"default"`` for a dense array."""
        return "default"

    @property
    def writable(self) -> bool:
        """Whether the array can be written to, as every array can."""
        return True

    def asnumpy(self) -> np.ndarray:
        """A copy as a NumPy array, once the value has been computed."""
        return np.array(self._host(), order="C")

    def to_numpy(self) -> np.ndarray:
        """``asnumpy`` under the name that matplotlib looks for."""
        return self.asnumpy()

    def asjax(self) -> jax.Array:
        """The elements as a JAX array on the same device. Later writes do not change it."""
        return interchange.to_jax(self)

    def item(self, *args: Any) -> Any:
        """The one element, or that at a flat or full index, as a Python number."""
        if not args and self._type.size != 1:
            raise self._not_a_number(MXNetValueError)
        return self._host().item(*args)

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._host().tolist()

    def _not_a_number(self, error: type[MXNetError]) -> MXNetError:
        return error(
            "only an array of one element can become a Python number.",
            got=f"shape {self.shape}",
            fix="reduce it first, with sum() or mean(), or use asnumpy()",
        )

    def _host(self) -> np.ndarray:
        """The elements in NumPy, perhaps in the array's own memory: for reading only."""
        return current_value(self).to_numpy()

    def _is_traced(self) -> bool:
        """Whether the array stands for the values that a hybridized block will see."""
        if self._is_sparse:
            return False
        value = self._value or self._view.value
        if type(value.producer) is Capture:
            return value.data is None
        return thread.state.capture is not None

    def wait_to_read(self) -> None:
        """Wait until the value has been computed, and raise any error in computing it."""
        try:
            jax.block_until_ready(current_value(self).compute())
        except jax.errors.JaxRuntimeError as error:
            raise Failure(error).error from error

    def copy(self) -> Self:
        """A new array with the same elements."""
        if thread.state.recording:
            return invoke(IDENTITY, self)
        return wrap(type(self), twin(current_value(self)))

    def _converted(self, dtype: DTypeLike, copy: bool) -> Self:
        dtype = as_dtype(dtype, np.float32)
        if dtype != self._type.dtype:
            return invoke(CAST, self, dtype=dtype)
        return self.copy() if copy else self

    def to_device(self, device: Device) -> Self:
        """This array if it is on ``device``, and otherwise a copy there. Gradients follow it."""
        own = self._type
        if device is own.device or (device := resolve(device)) == own.device:
            return self
        target = physical(device)
        if target is own.physical:
            return invoke(IDENTITY, self, device=device)
        if thread.state.capture is not None:  # its block then runs as plain Python
            raise UntraceableError(
                "one program cannot span two devices.", got=f"{own.device} and {device}"
            )
        data = current_value(self).compute()
        if (mesh := mesh_of(data)) and mesh.spans_workers and mesh.platform == target.platform:
            data = mesh.put(data, data.sharding, copy=True)
        elif target.uploads_at_once or type(data) is not np.ndarray:
            data = backend.transfer(whole(data), target.jax_device, copy=True)
        else:
            data = data.copy()
        moved = wrap(type(self), Value(array_type(own.shape, own.dtype, device), data))
        backward.record_custom([self], [moved], lambda grads: [grads[0].to_device(own.device)])
        return moved

    def as_in_context(self, context: Device) -> Self:
        """An older name of ``to_device``."""
        return self.to_device(context)

    def as_in_ctx(self, ctx: Device | None = None, *, device: Device | None = None) -> Self:
        """An older name of ``to_device``."""
        return self.to_device(either(device, ctx))

    def copyto(self, other: Any) -> Any:
        """Copy the elements into the array ``other``, or to a new array on the device ``other``."""
        if not isinstance(other, Array | Device):
            raise MXNetTypeError(
                "cannot copy to this.", expected="an array or a device", got=type(other).__name__
            )
        device = other if isinstance(other, Device) else other._type.device
        result = self.copy() if device == self.device else self.to_device(device)
        if isinstance(other, Device):
            return result
        other._assign(conformed(result, other._type))
        return other

    def _as_frontend(self, kind: type[Any]) -> Any:
        if type(self) is kind:
            return self
        with engine.writing:
            return as_view(self._in_frontend(kind), self)

    def _in_frontend(self, kind: type[Any]) -> Any:
        if thread.state.capture is not None:
            return invoke(IDENTITY, self, kind=kind)
        # As in MXNet, the other frontend stays on the tape even if nothing is being recorded.
        value = self._read()
        if value.is_tracked and value.node is not None:
            with scope(recording=True):
                return invoke(IDENTITY, self, kind=kind)
        result = wrap(kind, twin(value))
        result._variable, result._value.variable = self._variable, value.variable
        return result

    def as_np_ndarray(self) -> Any:
        """This array's storage as an ``np.ndarray``, with the same gradient."""
        return self._as_frontend(Array._frontends["np"])

    def as_nd_ndarray(self) -> Any:
        """This array's storage as a classic ``NDArray``, with the same gradient."""
        return self._as_frontend(Array._frontends["nd"])

    def to_dlpack_for_read(self) -> Any:
        """A DLPack capsule of the elements, for another library to read."""
        return interchange.to_dlpack_for_read(self)

    def to_dlpack_for_write(self) -> Any:
        """A DLPack capsule of this array's memory, for another library to write."""
        return interchange.to_dlpack_for_write(self)

    def _attach(self, grad: Array | None, grad_req: str) -> None:
        """Make this array a variable whose gradient is written into ``grad``."""
        variable = Variable(grad, check_choice("grad_req", grad_req, GRAD_REQS))
        value = self._read()
        # 2.0 lets gradients flow on through an intermediate result. Else the past must not reach it.
        if is_legacy() or value.node is None or not value.is_tracked:
            value = twin(value)
        self._variable = variable
        value.variable = None if grad_req == "null" else variable
        if self._view is None:
            self._value = value
        else:
            self._view.value = value

    def attach_grad(self, grad_req: str = "write") -> None:
        """Give the array a gradient, which ``backward`` overwrites, adds to or leaves alone."""
        if thread.state.capture is not None:
            raise MXNetError(
                "attach_grad() cannot be called inside the forward of a hybridized block.",
                fix="call it outside, or call hybridize(False) on this block",
            )
        own = self._type
        self._attach(zeros_now(type(self), own.shape, own.dtype, own.device), grad_req)

    def drop_grad(self) -> None:
        """Undo ``attach_grad``, and free the gradient."""
        if self._variable is not None:
            self._variable = self._read().variable = None

    @property
    def _fresh_grad(self) -> int:
        """MXNet's flag for a gradient that no update has used yet, which custom trainers clear."""
        return int(self._variable is not None and bool(self._variable.is_fresh))

    @_fresh_grad.setter
    def _fresh_grad(self, is_fresh: bool) -> None:
        if self._variable is not None:
            self._variable.is_fresh = bool(is_fresh)

    @property
    def grad(self) -> Self | Any:
        """The gradient buffer, or None before ``attach_grad`` and after a pass with ``"null"``."""
        variable = self._variable
        grad = None if variable is None or variable.is_dropped else variable.grad
        if self._view is None or grad is None or grad.stype != "default":
            return grad
        return grad._as_frontend(type(self))  # this array may be a variable's other frontend

    def backward(
        self, out_grad: Array | None = None, retain_graph: bool = False, train_mode: bool = True
    ) -> None:
        """Compute this array's gradient with respect to every variable that it was recorded from.

        Args:
            out_grad: the gradient of this array itself; ones by default.
            retain_graph: keep the recording for another backward pass.
            train_mode: what ``autograd.is_training()`` says in a ``Function``'s ``backward``.
        """
        run_backward([self], [out_grad], retain_graph, train_mode)

    def detach(self) -> Self:
        """This array's storage, cut off from the recording."""
        with engine.writing:
            return as_view(wrap(type(self), twin(current_value(self))), self, detached=True)

    def slice_assign(
        self, rhs: Any, begin: Sequence[Any], end: Sequence[Any], step: Sequence[Any]
    ) -> Self:
        """``self[begin[0]:end[0]:step[0], ...] = rhs``; returns this array."""
        bounds = itertools.zip_longest(begin, end, step or ())
        self[tuple(itertools.starmap(builtins.slice, bounds))] = rhs
        return self

    def slice_assign_scalar(
        self, value: float, begin: Sequence[Any], end: Sequence[Any], step: Sequence[Any]
    ) -> Self:
        """``slice_assign`` of one number."""
        return self.slice_assign(value, begin, end, step)

    def _element_shape(self) -> Shape:
        """The shape that indexing gives to a single element."""
        return ()

    def __getitem__(self, key: Any) -> Self:
        return subscripts.get_item(self, key, self._element_shape())

    def __setitem__(self, key: Any, value: Any) -> None:
        subscripts.set_item(self, key, value)

    def __len__(self) -> int:
        shape = self.shape
        if not shape:
            raise MXNetTypeError("a 0-d array has no length.", fix="use item() for its value")
        return shape[0]

    def __iter__(self) -> Iterator[Self]:
        if self._is_sparse:
            return map(self.__getitem__, range(len(self)))
        return iteration.rows(self, len(self), self._element_shape())

    def __contains__(self, value: Any) -> bool:
        matches = self == value
        return isinstance(matches, BaseArray) and bool(matches._host().any())

    def __bool__(self) -> bool:
        if self._type.size > 1:
            raise MXNetValueError(
                "the truth of an array of several elements is ambiguous.",
                got=f"shape {self.shape}",
                fix="reduce it first, as with any() or all(); to test for None, use `is`",
            )
        return bool(self._host().any())

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            return np.asarray(interchange.read_only(self), dtype, copy=False)
        return np.array(self._host(), dtype, order="C")

    def __dlpack__(self, stream: Any = None, **options: Any) -> Any:
        return interchange.exported(self).__dlpack__(stream=stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return interchange.dlpack_device(self)

    def __copy__(self) -> Self:
        with scope(recording=False):
            return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"version": 1, "data": self.asnumpy(), "device": self.device}
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._view = self._variable = None
        if "handle" in state:  # MXNet's own pickle
            state = {"data": array_list.read_record(state["handle"]), "device": CPU}
        data, device = state["data"], state["device"]
        try:
            physical(device)
        except MXNetError:
            device = CPU  # as with files, what was saved on a GPU can be read without one
        self._value = adopt(data, device, type(self))._value


_EMPTY = array_type((0,), np.dtype("float32"), CPU)
