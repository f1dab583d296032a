"""One parameter: its shape, its initialization, and its arrays on each device."""

from __future__ import annotations

import functools
import uuid
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Union

import numpy as np

from gluonish import initializer, ndarray as nd
from gluonish._arrays.base import GRAD_REQS, STORAGE_TYPES, zeros_now
from gluonish._core.base.dialect import is_legacy, np_semantics
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    check_choice,
    users_stack_level,
)
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope, untraced
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_dtype, as_sizes
from gluonish._core.ir.graph import Symbolic
from gluonish._core.runtime.device import CPU, Device, current_device, either, physical, resolve
from gluonish._core.tracing.array import Array, adopt, default_kind
from gluonish.gluon._derived import Derived
from gluonish.numpy import ndarray

Devices = Device | Sequence[Device] | None
# For a result that may be anything, on which an editor should still offer an array's methods.
UsuallyArray = Union[ndarray, Any]  # noqa: UP007  (jedi does not follow `| Any`)


class DeferredInitializationError(MXNetError):
    """A parameter was used before its shape was known."""


class _Edits:
    """Counts changes to any network's make-up, so that hybridized blocks know when to look."""

    count = 0


@tagged("gluonish.gluon:deferred initialization")
class _Deferred(NamedTuple):
    """How to initialize a parameter once its shape is known."""

    init: Any
    devices: list[Device]
    default_init: Any
    data: Any = None


def foreign_input_error() -> MXNetError:
    return MXNetTypeError(
        "the input is a NumPy array, not one of ours.",
        fix="convert it with np.array(x) or nd.array(x)",
    )


def _device_list(devices: Devices) -> list[Device]:
    listed = devices if isinstance(devices, list | tuple) else [devices]
    result = [resolve(device) for device in listed]
    for device in result:
        physical(device)  # a missing device is reported now, not at the first batch
    return result


def _device_map(devices: list[Device]) -> list[list[int | None]]:
    """Each device's position in ``devices``, by the parity of its type and then by its number."""
    table: list[list[int | None]] = [[], []]
    for position, device in enumerate(devices):
        row = table[device.device_typeid % 2]
        row += [None] * (device.device_id + 1 - len(row))
        row[device.device_id] = position
    return table


@versioned
class Parameter:
    """An array that a block learns, with a copy and a gradient on each of its devices.

    Args:
        name: a label for messages and initializers.
        grad_req: whether ``backward`` should ``"write"`` the gradient, ``"add"`` to it, or leave it out
            (``"null"``).
        shape: its sizes; 0 or -1 marks one that is not known yet.
        dtype: that of its elements.
        lr_mult, wd_mult: multipliers of the learning rate and the weight decay.
        init: its own initializer, which beats the one given to ``Block.initialize``.
        allow_deferred_init: let ``initialize`` wait until the shape is known.
        differentiable: if False, ``grad_req`` is always ``"null"``.
        stype, grad_stype: how the array and its gradient are stored.

    Examples:
        >>> weight = gluon.Parameter("weight", shape=(2,), init=init.Constant(3))
        >>> weight.initialize()
        >>> with autograd.record():
        ...     y = (weight.data() ** 2).sum()
        >>> y.backward()
        >>> print(weight.data(), weight.grad())
        [3. 3.] [6. 6.]
    """

    _is_new = False  # whether it is a random part of a network that is otherwise pretrained
    _job_sharding: Any = None  # what keeps it on a mesh over several workers

    # What Gluon 1.x code knows a parameter by, or reads from it.
    _flat_name = ""
    _claims_name = False  # whether another parameter of that name is a mistake
    _var: Any = None
    _trainer: Any = None
    _ctx_map = Derived(lambda self: self._ctx_list and _device_map(self._ctx_list))
    # 2.0's names.
    _device_list = Derived(lambda self: self._ctx_list)
    _device_map = _ctx_map
    _uuid = functools.cached_property(lambda self: str(uuid.uuid4()))

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: ShapeLike = None,
        dtype: DTypeLike = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        self._name = name
        self._shape: Any = None if shape is None else as_sizes(shape)
        self._dtype = dtype
        self.lr_mult, self.wd_mult = lr_mult, wd_mult
        self.init = initializer.create(init) if isinstance(init, str) else init
        self._allow_deferred_init = allow_deferred_init
        self._differentiable = differentiable
        self._stype = check_choice("stype", stype, STORAGE_TYPES, MXNetAssertionError)
        self._grad_stype = check_choice(
            "grad_stype", grad_stype, STORAGE_TYPES, MXNetAssertionError
        )
        self._data: Any = None  # one array for each device of _ctx_list, once initialized
        self._grad: Any = None
        self._ctx_list: Any = None
        self._deferred_init: Any = ()
        self._grad_req = ""
        self.grad_req = grad_req

    def __repr__(self) -> str:
        return self._shown_as("Parameter")

    def _shown_as(self, kind: str) -> str:
        title = f"{kind} {self.name}" if is_legacy() else kind
        return f"{title} (shape={self.shape}, dtype={self.dtype})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _claims_name=False)  # a copy may join its original in a network
        vars(self).pop("_uuid", None)
        if self._data is not None:
            self._ctx_list = [array.device for array in self._data]
        for array, grad in zip(self._data or (), self._grad or (), strict=False):
            array._attach(grad, self._grad_req)

    @property
    def name(self) -> str:
        """The label that it was given; in 1.9, after its block's prefix."""
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = self._flat_name = name

    @property
    def dtype(self) -> Any:
        """The type of its elements. Setting it casts the parameter."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self.cast(dtype)

    @property
    def shape(self) -> Any:
        """Its sizes, with -1 (0 in 1.9) for unknown ones. Setting it fills those in."""
        if self._shape is None or self._data is not None:
            return self._shape
        unknown = -1 if np_semantics().shape else 0
        return tuple(size if size > 0 else unknown for size in self._shape)

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        new = as_sizes(shape)
        if not self._admits(new):
            raise MXNetAssertionError(
                f"parameter {self.name!r} cannot change its shape.",
                expected=self.shape,
                got=new,
                fix="give inputs of the size that the layer was built for, or build a new layer",
            )
        old = new if self._shape is None else self._shape
        self._shape = tuple(a if a > 0 else b for a, b in zip(old, new, strict=True))

    def _admits(self, shape: Shape) -> bool:
        own = self._shape
        return own is None or (
            len(own) == len(shape)
            and all(a == b or a <= 0 or b < 0 for a, b in zip(own, shape, strict=True))
        )

    def _shape_is_known(self) -> bool:
        return self._shape is not None and all(size > 0 for size in self._shape)

    @property
    def grad_req(self) -> str:
        """What ``backward`` does with the gradient: ``"write"``, ``"add"`` or ``"null"``."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, grad_req: str) -> None:
        check_choice("grad_req", grad_req, GRAD_REQS, MXNetAssertionError)
        grad_req = grad_req if self._differentiable else "null"
        if grad_req != self._grad_req:
            self._grad_req = grad_req
            if self._data is not None:
                self._init_grad()

    def initialize(
        self,
        init: Any = None,
        device: Devices = None,
        default_init: Any = None,
        force_reinit: bool = False,
        *,
        ctx: Devices = None,
    ) -> None:
        """Give the parameter its first value on each device, now or when its shape is known.

        The initializer is ``init``, else the parameter's own, else ``default_init``, else
        ``Uniform()``. An initialized parameter is left alone unless ``force_reinit``.
        """
        if self._data is not None and not force_reinit:
            message = f"parameter {self.name!r} is initialized already; pass force_reinit=True"
            warnings.warn(f"{message} to initialize it again", stacklevel=users_stack_level())
            return
        devices = _device_list(either(device, ctx))
        if not self._shape_is_known() and not self._allow_deferred_init:
            raise MXNetValueError(
                f"parameter {self.name!r} cannot be initialized without its shape.",
                got=self.shape,
                fix="give the whole shape, or pass allow_deferred_init=True",
            )
        default_init = initializer.Uniform() if default_init is None else default_init
        self._data = self._grad = None
        self._deferred_init = _Deferred(self.init if init is None else init, devices, default_init)
        if self._shape_is_known():
            self._finish_deferred_init()

    def _finish_deferred_init(self) -> None:
        if not self._deferred_init:
            return
        if not self._shape_is_known():
            raise self._unavailable()
        init, devices, default_init, data = self._deferred_init
        if data is None:
            with untraced(), scope(on_host=True):
                data = zeros_now(
                    default_kind(), self._shape, as_dtype(self._dtype, np.float32), CPU
                )
                chosen = initializer.create(default_init if init is None else init)
                description = initializer.InitDesc(self.name, {"__init__": chosen}, default_init)
                chosen(description, data)
        self._init_impl(data, devices)

    def _init_impl(self, data: Any, devices: list[Device]) -> None:
        """Replace the arrays by copies of ``data`` on ``devices``."""
        with untraced():
            dense = data.tostype("default") if data.stype != "default" else data
            host = dense._host().astype(as_dtype(self._dtype, np.float32), copy=False)
            arrays = [adopt(host, device) for device in devices]
            if self._stype != "default":
                arrays = [array.as_nd_ndarray().tostype(self._stype) for array in arrays]
        self._data, self._ctx_list = arrays, [array.device for array in arrays]
        self._deferred_init = ()
        self._init_grad()
        if self._job_sharding is not None:  # at once, since a whole model may not fit this host
            self._job_sharding.settle(self)
        _Edits.count += 1

    def _join(self, job_sharding: Any) -> None:
        """Be kept on a mesh over several workers; or, given None, leave that."""
        self._job_sharding = job_sharding
        self._grad = self._grad and list(self._grad)  # which makes a Trainer look again
        if job_sharding is None and self._data is not None:
            self._init_impl(self._data[0], self._ctx_list)

    def _init_grad(self) -> None:
        with untraced():
            grads = [None if self._grad_req == "null" else self._zeros_like(x) for x in self._data]
            for array, grad in zip(self._data, grads, strict=True):
                array._attach(grad, self._grad_req)
        self._grad = None if self._grad_req == "null" else grads

    def _zeros_like(self, array: Any) -> Any:
        if self._grad_stype == "default":
            kind = type(array) if array.stype == "default" else Array._frontends["nd"]
            return zeros_now(kind, array.shape, array.dtype, array.device)
        return nd.sparse.zeros(self._grad_stype, array.shape, array.device, array.dtype)

    def _unavailable(self) -> MXNetError:
        if self._deferred_init:
            return DeferredInitializationError(
                f"parameter {self.name!r} is waiting for its shape, which is {self.shape} so far.",
                fix="pass one batch through the network first, or give in_units or in_channels; "
                "a block of your own sets its parameters' shapes in infer_shape(self, *inputs)",
            )
        return MXNetError(
            f"parameter {self.name!r} has not been initialized.",
            fix="call initialize() or load_parameters() on the network first; a block kept in a "
            "plain list is not part of it, so keep blocks in a Sequential",
        )

    def _is_placed(self) -> bool:
        """Whether it has its devices: it is initialized, or only waits for its shape."""
        return self._data is not None or bool(self._deferred_init)

    def _ready(self) -> list[Any]:
        if self._data is None:
            if not (self._deferred_init and self._shape_is_known()):
                raise self._unavailable()
            self._finish_deferred_init()
        return self._data

    def _check_and_get(self, arrays: list[Any] | None, device: Any) -> Any:
        """The one of ``arrays`` that is on ``device``, or all of them if that is ``list``."""
        if arrays is None:
            raise self._unavailable()
        if device is list:
            return arrays
        if len(arrays) == 1 and (device is None or device is self._ctx_list[0]):
            return arrays[0]
        device = device or current_device()
        if isinstance(device, str):  # which is what a NumPy array's ``device`` is
            raise foreign_input_error()
        if device not in self._ctx_list:
            raise MXNetError(
                f"parameter {self.name!r} is not on {device}.",
                expected=f"one of {self._ctx_list}",
                fix=f"move the input with .to_device(), or the network with .reset_device({device})",
            )
        return arrays[self._ctx_list.index(device)]

    def data(self, device: Device | None = None, *, ctx: Device | None = None) -> UsuallyArray:
        """The array on ``device``. It is the same array from step to step, and follows updates."""
        if self._stype != "default":
            raise self._not_dense()
        if self._data and device is self._ctx_list[0]:  # as each layer asks in each step
            return self._data[0]
        if (device or ctx) is Symbolic._NO_DEVICE:
            return self.var()
        return self._check_and_get(self._data or self._ready(), device or ctx)

    def var(self) -> Any:
        """The Symbol that stands for this parameter in a graph."""
        from gluonish.gluon.parameter._variables import variable  # which imports ``symbol``

        return variable(self)

    def list_data(self) -> list[Any]:
        """The arrays on all its devices."""
        if self._stype != "default":
            raise self._not_dense()
        return list(self._ready())

    def _not_dense(self) -> MXNetError:
        problem = f"parameter {self.name!r} is stored as {self._stype}."
        return MXNetError(problem, fix="ask for its rows with row_sparse_data(row_id)")

    def row_sparse_data(self, row_id: Any) -> Any:
        """The rows ``row_id`` of a ``row_sparse`` parameter, on the device of ``row_id``."""
        return self._rows(self._check_and_get(self._ready(), row_id.device), row_id)

    def list_row_sparse_data(self, row_id: Any) -> list[Any]:
        """The rows ``row_id`` of a ``row_sparse`` parameter, on all its devices."""
        return [self._rows(array, row_id.to_device(array.device)) for array in self._ready()]

    def _rows(self, array: Any, row_id: Any) -> Any:
        if self._stype != "row_sparse":
            raise MXNetError(f"parameter {self.name!r} is not row_sparse.", fix="call data()")
        return array.retain(row_id)

    def grad(self, device: Device | None = None, *, ctx: Device | None = None) -> UsuallyArray:
        """The gradient on ``device``."""
        return self._check_and_get(self.list_grad(), either(device, ctx))

    def list_grad(self) -> list[Any]:
        """The gradients on all its devices."""
        self._ready()
        if self._grad is None:
            raise MXNetError(f"parameter {self.name!r} has no gradient: its grad_req is 'null'.")
        return list(self._grad)

    def list_device(self) -> list[Device]:
        """The devices that it is, or will be, initialized on."""
        if self._data is not None:
            return list(self._ctx_list)
        if self._deferred_init:
            return list(self._deferred_init[1])
        raise self._unavailable()

    list_ctx = list_device

    def set_data(self, data: Any) -> None:
        """Copy ``data`` into the arrays on all its devices."""
        if not self._is_placed():
            raise self._unavailable()
        if not isinstance(data, Array):
            data = adopt(np.array(data, as_dtype(self._dtype, np.float32)), CPU)
        self.shape = data.shape
        if self._data is None:
            self._init_impl(data, self._deferred_init[1])
            return
        with scope(recording=False):
            for array in self._data:
                data.copyto(array)

    def _load_init(
        self,
        data: Any,
        device: Devices = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        *,
        ctx: Devices = None,
    ) -> None:
        """Take a saved array, initializing the parameter if it is not yet."""
        device = either(device, ctx)
        if mismatch := self._mismatch(data, cast_dtype):
            raise MXNetAssertionError(f"cannot load parameter {self.name!r}: {mismatch}.")
        if cast_dtype and dtype_source == "saved":
            self.cast(data.dtype)
        self._shape = data.shape
        if device is not None and (self._data is None or _device_list(device) != self._ctx_list):
            self._init_impl(data, _device_list(device))
        elif self._is_placed():
            self.set_data(data)
        else:
            self._init_impl(data, [current_device()])

    def _mismatch(self, data: Any, cast_dtype: bool) -> str:
        """Why a saved array does not fit, if it does not."""
        if not self._admits(data.shape):
            return f"its shape is {self.shape}, but the saved one's is {data.shape}"
        own, saved = as_dtype(self._dtype, np.float32), as_dtype(data.dtype)
        if own != saved and not cast_dtype:
            return f"it is {own}, but the saved one is {saved} (pass cast_dtype=True)"
        return ""

    def _reduce(self) -> Any:
        """One array that stands for all the copies: their mean, on the CPU."""
        first, *others = self._ready()
        if not others or first.stype != "default":
            return first.copyto(CPU)
        mean = np.mean([array._host() for array in self._data], axis=0, dtype=np.float64)
        return adopt(np.asarray(mean).astype(first.dtype), CPU, type(first))

    def zero_grad(self) -> None:
        """Set the gradient to zero, as ``grad_req="add"`` needs between steps."""
        with scope(recording=False):
            for grad in self._grad or ():
                grad[...] = 0

    def reset_device(self, device: Devices) -> None:
        """Move the parameter to another device, or to several."""
        if self._data is not None:
            self._init_impl(self._reduce(), _device_list(device))
        elif self._deferred_init:
            self._deferred_init = _Deferred(*self._deferred_init)._replace(
                devices=_device_list(device)
            )
        else:
            raise MXNetValueError(
                f"parameter {self.name!r} has not been initialized, so it cannot be moved.",
                fix="pass the device to initialize()",
            )

    def reset_ctx(self, ctx: Devices) -> None:
        """The 1.x name of ``reset_device``."""
        self.reset_device(ctx)

    def cast(self, dtype: DTypeLike) -> None:
        """Convert the parameter and its gradient to ``dtype``."""
        changes = as_dtype(dtype, np.float32) != as_dtype(self._dtype, np.float32)
        self._dtype = dtype
        if changes and self._data is not None:
            grads = self._grad or ()
            self._init_impl(self._reduce(), self._ctx_list)
            with untraced(), scope(on_host=True):
                for old, new in zip(grads, self._grad or (), strict=True):
                    old.astype(new.dtype).copyto(new)


class Constant(Parameter):
    """A parameter that keeps a given value: it is saved and moved, but never learnt.

    It is made as ``Constant(value)``, or as in 1.x, ``Constant(name, value)``.

    Args:
        *args: the value, or the name and the value.
        name: a label for messages.
        value: an array or nested lists, which give its shape and dtype.

    Examples:
        >>> table = gluon.Constant(np.array([1, 2]))
        >>> table.initialize()
        >>> print(table.data(), table.grad_req)
        [1. 2.] null
    """

    def __init__(self, *args: Any, name: str = "const", value: Any = None) -> None:
        if args and isinstance(args[0], str):
            name, args = args[0], args[1:]
        if len(args) + (value is not None) != 1:
            raise MXNetTypeError("a Constant takes one value, after its name if it has one.")
        value = args[0] if args else value
        if not isinstance(value, Array):
            value = adopt(np.array(value, np.float32), CPU)
        self.value = value
        init = initializer.Constant(value)
        super().__init__(name, "null", value.shape, value.dtype, init=init, differentiable=False)

    def __repr__(self) -> str:
        return self._shown_as("Constant")
