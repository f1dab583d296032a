"""The operators whose names start with an underscore, as saved graphs and libraries spell them."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

from gluonish._arrays.conversion import exact_operand
from gluonish._arrays.operators import power
from gluonish._arrays.subscripts import with_item
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_shape, as_size, as_sizes, is_float
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import ALL_INPUTS, Kind
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import arithmetic, choosing, gathering, joining
from gluonish._ops.common import Axes
from gluonish.ndarray import (
    _creation,
    _densities,
    _gathering,
    _joining,
    _reductions,
    _sampling,
    _unary,
    random,
)
from gluonish.ndarray._composites import composite
from gluonish.ndarray._shapes import Bounds, slices_of
from gluonish.ndarray.contrib import _updates
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse import _operators as _stored

Frontend = Callable[..., Any]


def _of_arrays(op: Op) -> Frontend:
    """Unlike MXNet's, these broadcast, so that ``a * b`` means the same to arrays and symbols."""

    @composite(same_shape=ALL_INPUTS)
    def function(lhs: Any, rhs: Any, out: Any = None, name: str | None = None) -> Any:
        """The operator of each pair of elements."""
        return _stored.combined(op, lhs, rhs, out)

    return function


def _with_scalar(op: Op, *, reflected: bool = False) -> Frontend:
    compute = power if op is arithmetic.power else functools.partial(invoke, op)

    @composite(kind=Kind.ELEMENTWISE)
    def function(
        data: Any,
        scalar: float = 1.0,
        is_int: bool = True,
        out: Any = None,
        name: str | None = None,
    ) -> Any:
        """The operator of each element and a number. Without ``is_int``, integers become float64."""
        if not is_int and not is_float(data.dtype):
            data = data.astype("float64")
        lhs, rhs = (scalar, data) if reflected else (data, scalar)
        return compute(lhs, rhs, rules="nd", out=out)

    return function


_plus = _add = _Plus = _grad_add = _of_arrays(arithmetic.add)
_minus = _sub = _Minus = _of_arrays(arithmetic.subtract)
_mul = _Mul = _of_arrays(arithmetic.multiply)
_div = _Div = _of_arrays(arithmetic.divide)
_mod = _Mod = _of_arrays(arithmetic.mod)
_power = _Power = _of_arrays(arithmetic.power)
_maximum = _Maximum = _of_arrays(arithmetic.maximum)
_minimum = _Minimum = _of_arrays(arithmetic.minimum)
_hypot = _Hypot = _of_arrays(arithmetic.hypot)
_equal = _Equal = _of_arrays(arithmetic.equal)
_not_equal = _Not_Equal = _of_arrays(arithmetic.not_equal)
_greater = _Greater = _of_arrays(arithmetic.greater)
_greater_equal = _Greater_Equal = _of_arrays(arithmetic.greater_equal)
_lesser = _Lesser = _of_arrays(arithmetic.less)
_lesser_equal = _Lesser_Equal = _of_arrays(arithmetic.less_equal)
_logical_and = _Logical_And = _of_arrays(arithmetic.logical_and)
_logical_or = _Logical_Or = _of_arrays(arithmetic.logical_or)
_logical_xor = _Logical_Xor = _of_arrays(arithmetic.logical_xor)

_plus_scalar = _PlusScalar = _with_scalar(arithmetic.add)
_minus_scalar = _MinusScalar = _with_scalar(arithmetic.subtract)
_rminus_scalar = _RMinusScalar = _with_scalar(arithmetic.subtract, reflected=True)
_mul_scalar = _MulScalar = _with_scalar(arithmetic.multiply)
_div_scalar = _DivScalar = _with_scalar(arithmetic.divide)
_rdiv_scalar = _RDivScalar = _with_scalar(arithmetic.divide, reflected=True)
_mod_scalar = _ModScalar = _with_scalar(arithmetic.mod)
_rmod_scalar = _RModScalar = _with_scalar(arithmetic.mod, reflected=True)
_power_scalar = _PowerScalar = _with_scalar(arithmetic.power)
_rpower_scalar = _RPowerScalar = _with_scalar(arithmetic.power, reflected=True)
_maximum_scalar = _MaximumScalar = _with_scalar(arithmetic.maximum)
_minimum_scalar = _MinimumScalar = _with_scalar(arithmetic.minimum)
_hypot_scalar = _HypotScalar = _with_scalar(arithmetic.hypot)
_equal_scalar = _EqualScalar = _with_scalar(arithmetic.equal)
_not_equal_scalar = _NotEqualScalar = _with_scalar(arithmetic.not_equal)
_greater_scalar = _GreaterScalar = _with_scalar(arithmetic.greater)
_greater_equal_scalar = _GreaterEqualScalar = _with_scalar(arithmetic.greater_equal)
_lesser_scalar = _LesserScalar = _with_scalar(arithmetic.less)
_lesser_equal_scalar = _LesserEqualScalar = _with_scalar(arithmetic.less_equal)
_logical_and_scalar = _LogicalAndScalar = _with_scalar(arithmetic.logical_and)
_logical_or_scalar = _LogicalOrScalar = _with_scalar(arithmetic.logical_or)
_logical_xor_scalar = _LogicalXorScalar = _with_scalar(arithmetic.logical_xor)


def _device(ctx: Device | str | None) -> Any:
    """A saved graph gives a device as text, which is empty for the default one."""
    if isinstance(ctx, str) and (match := re.fullmatch(r"(\w+)\((\d+)\)", ctx)):
        return Device(match[1], int(match[2]))
    return ctx or None


def _full(
    shape: ShapeLike,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    value: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.full``."""
    if value is None:
        raise MXNetTypeError("value is missing.")
    return _creation.full(shape, value, _device(ctx), dtype, out)


def _zeros(
    shape: ShapeLike,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.zeros``."""
    return _full(shape, ctx, dtype, 0.0, out)


def _zeros_without_dtype(
    shape: ShapeLike,
    ctx: Device | str | None = None,
    dtype: Any = -1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.zeros``, where a ``dtype`` of -1 stands for the default one."""
    return _zeros(shape, ctx, None if dtype == -1 else dtype, out)


def _ones(
    shape: ShapeLike,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.ones``."""
    return _full(shape, ctx, dtype, 1.0, out)


def _eye(
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.eye``."""
    return _creation.eye(N, M, k, _device(ctx), dtype, out=out)


def _arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.arange``."""
    values = _creation.arange(start, stop, step, repeat, infer_range, _device(ctx), dtype)
    return deliver(values, out)


def _linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Device | str | None = None,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.linspace``."""
    return deliver(_creation.linspace(start, stop, num, endpoint, _device(ctx), dtype), out)


def _set_value(src: float, out: Any, name: str | None = None) -> Any:
    """Fill ``out`` with the number ``src``."""
    return _creation.full(out.shape, src, out=out)


def _copyto(data: Any, out: Any = None, name: str | None = None) -> Any:
    """A copy, or ``out`` with the elements of ``data`` in its own dtype and on its own device."""
    return data.copy() if out is None else data.copyto(out)


def _identity_with_attr_like_rhs(
    lhs: Any, rhs: Any, out: Any = None, name: str | None = None
) -> Any:
    """A copy of ``lhs`` with the storage type of ``rhs``."""
    if lhs.stype == rhs.stype:
        return _unary.identity(lhs, out)
    return deliver(lhs._dense().tostype(rhs.stype), out)


def _split_v2(
    data: Any,
    indices: ShapeLike = (),
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """So many ``sections``, or else the parts that start at ``indices``, of which the first is 0."""
    cuts: Any = as_size(sections) or as_sizes(indices)
    if not sections:
        if cuts[:1] != (0,):
            raise MXNetValueError("bad indices.", expected="positions that start with 0", got=cuts)
        cuts = cuts[1:]
    attrs = {"cuts": cuts, "axis": axis, "squeeze_axis": bool(squeeze_axis), "uneven": True}
    parts = invoke(joining.split, data, out=out, **attrs)
    return parts[0] if out is None and len(parts) == 1 else parts


def _slice_assign(
    lhs: Any,
    rhs: Any,
    begin: Bounds,
    end: Bounds,
    step: Bounds = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A copy of ``lhs`` with ``rhs`` in the place that ``nd.slice`` would read."""
    return deliver(with_item(lhs, slices_of(begin, end, step), rhs), out)


@composite(aliases=("_crop_assign_scalar",), same_shape=(0,))
def _slice_assign_scalar(
    data: Any,
    scalar: float = 0.0,
    begin: Any = None,
    end: Any = None,
    step: Any = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A copy of ``data`` with ``scalar`` in the place that ``nd.slice`` would read."""
    return _slice_assign(data, scalar, begin, end, step, out)


@composite(indices=(2,), same_shape=(0,))
def _scatter_set_nd(
    lhs: Any, rhs: Any, indices: Any, shape: ShapeLike, out: Any = None, name: str | None = None
) -> Any:
    """A copy of ``lhs`` with ``rhs`` at the places that ``nd.gather_nd`` would read."""
    if as_shape(shape) != lhs.shape:
        raise MXNetValueError("bad shape.", expected=f"that of lhs, {lhs.shape}", got=shape)
    indices = exact_operand(indices, lhs)
    in_range = _gathering.check_coordinates(indices, lhs.shape)
    return invoke(gathering.index_update, lhs, indices, rhs, in_range=in_range, out=out)


def _square_sum(
    data: Any,
    axis: Axes = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.sum`` of the squares."""
    return deliver(_stored.square_sum(data, axis, keepdims, exclude), out)


@composite(kind=Kind.ELEMENTWISE)
def _scatter_plus_scalar(
    data: Any, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """``data + scalar``, in only those places that a sparse array stores."""
    return deliver(_stored.plus_where_stored(data, scalar), out)


@composite(kind=Kind.ELEMENTWISE)
def _scatter_minus_scalar(
    data: Any, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """``data - scalar``, in only those places that a sparse array stores."""
    return _scatter_plus_scalar(data, -scalar, out=out)


@composite(same_shape=ALL_INPUTS)
def _scatter_elemwise_div(lhs: Any, rhs: Any, out: Any = None, name: str | None = None) -> Any:
    """``lhs / rhs``, in only those rows that a row-sparse ``lhs`` stores."""
    return deliver(_stored.divided_where_stored(lhs, rhs), out)


def _histogram(
    data: Any,
    bins: Any = None,
    bin_cnt: int | None = None,
    range: Any = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.histogram`` between the edges ``bins``, or in ``bin_cnt`` equal parts of ``range``."""
    if (bins is None) == (bin_cnt is None):
        raise MXNetTypeError("pass either bins, or bin_cnt and range.")
    return deliver(_reductions.histogram(data, bin_cnt if bins is None else bins, range), out)


def _adamw_update(
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0.0,
    eta: float = 1.0,
    clip_gradient: float = -1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``nd.contrib.adamw_update``, with ``eta`` in another place."""
    settings = (lr, eta, beta1, beta2, epsilon, wd, clip_gradient)
    return _updates.adamw_update(weight, grad, mean, var, rescale_grad, *settings, out)


def _sample_unique_zipfian(
    range_max: int, shape: ShapeLike, out: Any = None, name: str | None = None
) -> Any:
    """Rows of distinct classes under ``range_max``, and how many log-uniform draws each took."""
    attrs: dict[str, Any] = {"range_max": as_size(range_max), "shape": as_shape(shape)}
    return invoke(choosing.unique_zipfian, kind=NDArray, out=out, **attrs)


def __getattr__(name: str) -> Any:
    # ``image`` stands above this package and is slow to import, so it is looked up on use.
    if name not in ("_cvcopyMakeBorder", "_cvimdecode", "_cvimread", "_cvimresize"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gluonish.image"), name.removeprefix("_cv"))


_copy = _unary.identity
_crop_assign, _crop_assign_scalar = _slice_assign, _slice_assign_scalar
_rnn_param_concat = _joining.concat
_ravel_multi_index, _unravel_index = _gathering.ravel_multi_index, _gathering.unravel_index
_shuffle = random.shuffle

_random_binomial = _sampling.random_binomial
_random_exponential = _sampling.random_exponential
_random_gamma = _sampling.random_gamma
_random_generalized_negative_binomial = _sampling.random_generalized_negative_binomial
_random_negative_binomial = _sampling.random_negative_binomial
_random_normal = _sampling.random_normal
_random_poisson = _sampling.random_poisson
_random_randint = _sampling.random_randint
_random_uniform = _sampling.random_uniform

_shaped: Any = (
    random  # within the package's cycle of imports, mypy cannot tell these functions' types
)
_random_exponential_like = _shaped.exponential_like
_random_gamma_like = _shaped.gamma_like
_random_generalized_negative_binomial_like = _shaped.generalized_negative_binomial_like
_random_negative_binomial_like = _shaped.negative_binomial_like
_random_normal_like = _shaped.normal_like
_random_poisson_like = _shaped.poisson_like
_random_uniform_like = _shaped.uniform_like

_random_pdf_dirichlet = _densities.random_pdf_dirichlet
_random_pdf_exponential = _densities.random_pdf_exponential
_random_pdf_gamma = _densities.random_pdf_gamma
_random_pdf_generalized_negative_binomial = _densities.random_pdf_generalized_negative_binomial
_random_pdf_negative_binomial = _densities.random_pdf_negative_binomial
_random_pdf_normal = _densities.random_pdf_normal
_random_pdf_poisson = _densities.random_pdf_poisson
_random_pdf_uniform = _densities.random_pdf_uniform

_sample_binomial = _sampling.sample_binomial
_sample_categorical = _sampling.sample_categorical
_sample_exponential = _sampling.sample_exponential
_sample_gamma = _sampling.sample_gamma
_sample_generalized_negative_binomial = _sampling.sample_generalized_negative_binomial
_sample_multinomial = _sampling.sample_multinomial
_sample_negative_binomial = _sampling.sample_negative_binomial
_sample_normal = _sampling.sample_normal
_sample_poisson = _sampling.sample_poisson
_sample_uniform = _sampling.sample_uniform
